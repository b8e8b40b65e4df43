"""Tables in HTML."""
