"""Read from a store only the rows that a table lacks, by a column that shows which those are."""
