"""Classifiers that remember concepts and recognise them when they return."""
