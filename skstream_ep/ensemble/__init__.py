"""Ensembles that learn by blocks or by rows."""
