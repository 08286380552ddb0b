"""From the user's table to a `Block`: columns, labels, weights and the block buffer."""
