"""Split sources into several tables."""
