"""Turning coded rows into bounded numbers for the experts that multiply."""

import numpy as np

from skstream_ep._utils.compiling import kernel
from skstream_ep.features.checks import check_indices

SCALE_SAMPLE = 512  # rows to which the scales are fitted
MAX_FLAGS = 160
MISSING = 64  # a column's place for its gap flag; the places before it are for categories
LINEAR_RANGE = 2.0  # in robust standard deviations; beyond it values grow as their logarithm
MAX_VALUE = 8.0
SPREAD = 1.5  # a normal standard deviation, in median distances from the median


class Inputs:
    """Scaled numbers, then one flag for each early category and each column with gaps.

    Flags are only ever added at the end, so weights learned before stay in place.
    """

    def __init__(self) -> None:
        self.places = np.empty(0, dtype=np.int32)  # of each feature's number
        self.flags = np.empty((0, MISSING + 1), dtype=np.int32)
        self.width = 0

    def refit(self, columns: np.ndarray, arity: np.ndarray) -> None:
        """Fit to a sample of rows, transposed, and give flags to new categories and gaps."""
        columns = columns.astype(np.float64, copy=False)
        n_new = len(columns) - len(self.places)
        self.places = np.append(self.places, self.width + np.arange(n_new, dtype=np.int32))
        self.flags = (
            np.pad(self.flags, [(0, n_new), (0, 0)], constant_values=-1) if n_new else self.flags
        )
        self.width += n_new
        self.is_number = arity <= 2
        centre, distance = centre_and_distance(columns)
        self.centre, self.scale = np.nan_to_num(centre), SPREAD * distance
        wanted = np.arange(MISSING + 1) < np.where(self.is_number, 0, arity)[:, None]
        wanted[:, MISSING] = np.isnan(columns).any(axis=1)
        codes, owners = np.nonzero(np.roll((wanted & (self.flags < 0)).T, 1, axis=0))
        codes = (codes - 1) % (MISSING + 1)  # gaps come first, and then the earliest categories
        n_new = min(len(codes), len(arity) + MAX_FLAGS - self.width)
        self.flags[owners[:n_new], codes[:n_new]] = self.width + np.arange(n_new)
        self.width += n_new

    def _check_state(self) -> None:
        check_indices(self.places, self.width, self)
        check_indices(self.flags + 1, self.width + 1, self)

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the inputs of each row."""
        Z = np.zeros((len(X), self.width), dtype=np.float32)
        _fill(
            X.astype(np.float64, copy=False),
            self.centre,
            self.scale,
            self.is_number,
            self.places,
            self.flags,
            Z,
        )
        return Z


def centre_and_distance(
    columns: np.ndarray, centre: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each line's median, unless its `centre` is given, and its median distance from that.

    Values at the centre are left out, or a mostly constant line would have no spread.
    """
    medians = _medians(columns)
    centre = medians if centre is None else np.where(np.isnan(centre), medians, centre)
    distance = np.abs(columns - centre[:, None])
    distance[distance == 0] = np.nan
    return centre, np.nan_to_num(_medians(distance))


def _medians(columns: np.ndarray) -> np.ndarray:
    n_known = np.count_nonzero(~np.isnan(columns), axis=1)
    return np.sort(columns, axis=1)[np.arange(len(columns)), n_known // 2]


@kernel
def _fill(
    X: np.ndarray,
    centre: np.ndarray,
    scale: np.ndarray,
    is_number: np.ndarray,
    places: np.ndarray,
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
                z = value - centre[j]
                z = z / scale[j] if scale[j] else np.sign(z) / SPREAD
                if abs(z) > LINEAR_RANGE:
                    size = LINEAR_RANGE + np.log(abs(z) - LINEAR_RANGE + 1)
                    z = np.copysign(min(size, MAX_VALUE), z)
                Z[row, places[j]] = z
            elif value < MISSING and flags[j, int(value)] >= 0:
                Z[row, flags[j, int(value)]] = 1
