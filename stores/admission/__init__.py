"""Which rows of a run's inputs a table still lacks. `rules.py` decides, with the help of the others."""
