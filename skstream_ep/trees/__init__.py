"""Decision trees on shared node arrays."""
