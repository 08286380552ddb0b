"""Explicit features whose inner products are the Gaussian kernel of mixed rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

CHUNK_CELLS = 2**20  # kernel values held at once
WIDTH_SAMPLE = 150  # rows of each side whose distances set the kernel's width
DIRECTION_SAMPLE = 2500  # rows whose spread picks the directions to keep
LANDMARKS_PER_RANK = 2  # from each side


@dataclass(frozen=True)
class Points:
    """Rows made comparable: standardised numbers, and codes that are equal or not."""

    numbers: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray, arity: np.ndarray) -> Points:
        """A missing number is put at the mean, and being missing counts as a category."""
        numbers = X[:, arity == 0]
        missing = np.isnan(numbers)
        codes = np.hstack([np.nan_to_num(X[:, arity > 0], nan=-1), missing[:, missing.any(axis=0)]])
        low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
        varies = high > low
        numbers = (numbers[:, varies] - low[varies]) / (high - low)[varies]
        numbers = (numbers - np.nanmean(numbers, axis=0)) / np.nanstd(numbers, axis=0)
        codes = codes[:, np.ptp(codes, axis=0) > 0].astype(np.int16)
        return cls(np.nan_to_num(numbers), codes)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | np.ndarray) -> Points:
        return Points(self.numbers[rows], self.codes[rows])

    def squared_distances(self, other: Points) -> np.ndarray:
        """Unequal codes add 2, which is what a standardised column adds on average."""
        squares = self.numbers @ (-2 * other.numbers.T)
        squares += (self.numbers**2).sum(axis=1)[:, None]
        squares += (other.numbers**2).sum(axis=1)
        if self.codes.size:
            unequal = np.zeros(squares.shape, np.int32)
            for mine, theirs in zip(self.codes.T, other.codes.T.copy(), strict=True):
                unequal += mine[:, None] != theirs
            squares += 2 * unequal
        return np.maximum(squares, 0, out=squares)

    def median_gamma(self) -> float:
        """The gamma of a kernel as wide as twice the median distance between unequal rows."""
        squares = self.squared_distances(self)
        apart = squares[squares > 1e-9]
        return 0.25 / float(np.median(apart)) if len(apart) else 1.0

    def kernel_times(self, other: Points, gamma: float, matrix: np.ndarray) -> np.ndarray:
        """The kernel matrix with `other`, times `matrix`."""
        return np.concatenate([rows @ matrix for rows in self._kernel_rows(other, gamma)])

    def mean_kernel(self, other: Points, gamma: float) -> np.ndarray:
        """The mean kernel value of these points with each of `other`."""
        totals = (rows.sum(axis=0) for rows in self._kernel_rows(other, gamma))
        return sum(totals, np.zeros(len(other))) / len(self)

    def _kernel_rows(self, other: Points, gamma: float) -> Iterator[np.ndarray]:
        step = max(1, CHUNK_CELLS // len(other))
        for start in range(0, len(self), step):
            yield np.exp(-gamma * self[start : start + step].squared_distances(other))


def kernel_features(
    source: np.ndarray, target: np.ndarray, arity: np.ndarray, rank: int | None, gamma: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """The features of each source row, and the mean features of the target rows.

    Without a rank, their inner products are exact.
    """
    points = Points.of(np.concatenate([source, target]), arity)
    sources, targets = points[: len(source)], points[len(source) :]

    def from_both_sides(n: int) -> Points:
        return points[np.append(_some(len(source), n), len(source) + _some(len(target), n))]

    gamma = gamma or from_both_sides(WIDTH_SAMPLE).median_gamma()
    landmarks = sources if rank is None else from_both_sides(LANDMARKS_PER_RANK * rank)
    to_features = _whitening(landmarks, gamma)
    mean_kernel = targets.mean_kernel(landmarks, gamma)
    if rank is not None:
        sample = sources[_some(len(source), DIRECTION_SAMPLE)]
        spread = sample.kernel_times(landmarks, gamma, to_features)
        # The gap between the means is kept, however little the source rows vary along it.
        gap = mean_kernel @ to_features - spread.mean(axis=0)
        widest = np.linalg.eigh(spread.T @ spread)[1][:, ::-1]
        to_features = to_features @ np.linalg.qr(np.column_stack([gap, widest[:, : rank - 1]]))[0]
    return sources.kernel_times(landmarks, gamma, to_features), mean_kernel @ to_features


def _whitening(landmarks: Points, gamma: float) -> np.ndarray:
    """The matrix that turns kernel values with the landmarks into features (Nystroem)."""
    values, vectors = np.linalg.eigh(np.exp(-gamma * landmarks.squared_distances(landmarks)))
    kept = values > 1e-13 * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])


def _some(n_rows: int, n: int) -> np.ndarray:
    """At most n of the positions, spread at random but the same on every call."""
    if n_rows <= n:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, n, replace=False))
