"""Checks of loaded state, which kernels would index without looking."""

import numpy as np


def check(holds: object, owner: object) -> None:
    """Raise unless the condition holds."""
    if not holds:
        raise ValueError(f"The arrays of a {type(owner).__name__} do not fit together.")


def check_indices(indices: np.ndarray, size: int, owner: object) -> None:
    """Raise unless all the indices lie in an array of this size."""
    check(not indices.size or (indices.min() >= 0 and indices.max() < size), owner)
