"""Arrow columns to a destination, all or nothing: one module per destination."""
