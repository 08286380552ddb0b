"""Putting columns on one footing, whatever their units and outliers."""

import numpy as np

from skstream_ep._utils.compiling import kernel

NORMAL_RANGE = 2.56  # standard deviations from the 10th to the 90th percentile


def centre_and_spread(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and a spread that is 1 for a standard normal. NaN is passed over.

    A mostly constant column takes its spread from its whole range; a constant one has infinity.
    """
    centre, spread = np.zeros((2, X.shape[1]))
    _locate(np.sort(X.T), centre, spread)
    return centre, spread


@kernel
def _locate(ordered: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> None:
    for j in range(len(ordered)):
        line, n = ordered[j], ordered.shape[1]
        while n > 0 and np.isnan(line[n - 1]):
            n -= 1
        centre[j], spread[j] = line[n // 2] if n else 0.0, np.inf
        if n > 0 and line[0] < line[n - 1]:
            width = line[n - 1 - n // 10] - line[n // 10]
            spread[j] = (width if width > 0 else line[n - 1] - line[0]) / NORMAL_RANGE
