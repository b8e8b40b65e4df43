"""The one loop that loads tables, and the steps of an attempt. Start at `load.py`."""
