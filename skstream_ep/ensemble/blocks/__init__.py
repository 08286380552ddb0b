"""Ensembles that train one new member on each block."""
