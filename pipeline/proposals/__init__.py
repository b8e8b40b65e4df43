"""Propose the keys and references of several tables."""
