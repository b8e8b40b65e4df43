"""Find the inputs of a table, and narrow one to some of its rows."""
