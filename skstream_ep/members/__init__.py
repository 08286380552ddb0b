"""Making, training and judging the members of an ensemble."""
