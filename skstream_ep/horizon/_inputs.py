"""Turning coded rows into bounded numbers for the experts that multiply."""

import numpy as np

from skstream_ep._jit import borrowing_kernel

MAX_FLAGS = 192
MAX_FLAGS_A_COLUMN = 32
LINEAR_RANGE = 2.0  # in robust standard deviations; beyond it values grow as their logarithm
MAX_VALUE = 10.0
MISSING = MAX_FLAGS_A_COLUMN


class Inputs:
    """Scaled numbers, then one flag for each early category and each column with gaps.

    Flags are only ever added at the end, so weights learned before stay in place.
    """

    def __init__(self, n_columns: int) -> None:
        self.centre, self.inverse_scale = np.zeros(n_columns), np.zeros(n_columns)
        self.is_number = np.ones(n_columns, dtype=bool)
        self.flags = np.full((n_columns, MISSING + 1), -1, dtype=np.int32)
        self.width = n_columns

    def note(self, X: np.ndarray, arity: np.ndarray) -> None:
        """Give flags to new categories and gaps."""
        n_columns = len(arity)
        self.is_number = arity <= 2
        room = n_columns + MAX_FLAGS - self.width
        wanted = np.arange(MISSING + 1) < np.where(self.is_number, 0, arity)[:, None]
        wanted[:, MISSING] = np.isnan(X.sum(axis=0))
        codes, columns = np.nonzero((wanted & (self.flags < 0)).T)
        codes, columns = codes[:room], columns[:room]
        self.flags[columns, codes] = self.width + np.arange(len(codes))
        self.width += len(codes)

    def rescale(self, columns: np.ndarray) -> None:
        """Centre on the median; scale by the median distance of the values that differ from it."""
        self.centre = _medians(columns, 0.0)
        distance = np.abs(columns - self.centre[:, None])
        distance[distance < 1e-300] = np.nan
        self.inverse_scale = 1 / (1.5 * _medians(distance, 1e-300))

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the inputs of each row."""
        Z = np.zeros((len(X), self.width), dtype=np.float32)
        _fill(X, self.centre, self.inverse_scale, self.is_number, self.flags, Z)
        return Z


def _medians(columns: np.ndarray, default: float) -> np.ndarray:
    n_known = np.count_nonzero(~np.isnan(columns), axis=1)
    middle = np.sort(columns, axis=1)[np.arange(len(columns)), n_known // 2]
    return np.where(n_known > 0, middle, default)


@borrowing_kernel
def _fill(
    X: np.ndarray,
    centre: np.ndarray,
    inverse_scale: np.ndarray,
    is_number: np.ndarray,
    flags: np.ndarray,
    Z: np.ndarray,
) -> None:
    for row in range(len(X)):
        for j in range(X.shape[1]):
            value = X[row, j]
            if np.isnan(value):
                if flags[j, MISSING] >= 0:
                    Z[row, flags[j, MISSING]] = 1
            elif is_number[j]:
                z = (value - centre[j]) * inverse_scale[j]
                if abs(z) > LINEAR_RANGE:
                    size = LINEAR_RANGE + np.log(abs(z) - LINEAR_RANGE + 1)
                    z = np.copysign(min(size, MAX_VALUE), z)
                Z[row, j] = z
            elif value < MISSING and flags[j, int(value)] >= 0:
                Z[row, flags[j, int(value)]] = 1
