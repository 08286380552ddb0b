"""Trees that grow row by row."""
