"""An open database, and one transaction on it."""
