"""Bytes to Arrow columns: one module per format or store."""
