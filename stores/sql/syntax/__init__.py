"""Names, columns and types, as far as they are known without a connection."""
