"""What a database says of a table that is there, and what rowmill remembers of it."""
