"""Classifiers that refit one model on the latest blocks."""
