"""Ensembles whose members all learn row by row."""
