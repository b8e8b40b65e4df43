"""Rows on their way into a table, and all that changes with them."""
