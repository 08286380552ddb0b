"""Correcting for shifted inputs by kernel mean matching."""
