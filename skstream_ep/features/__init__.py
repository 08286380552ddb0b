"""What is read from times, identifiers, text and sparse rows."""
