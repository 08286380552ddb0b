"""Classifiers built on emerging patterns."""
