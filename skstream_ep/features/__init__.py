"""What is read from times, identifiers and text."""
