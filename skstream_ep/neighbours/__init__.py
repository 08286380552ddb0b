"""A bounded memory of each class's newest rows, and a Parzen window over it."""
