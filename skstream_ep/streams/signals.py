"""Noisy signals among irrelevant features (Breiman, Friedman, Olshen and Stone 1984)."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from skstream_ep._utils.parameters import FRACTION, Interval
from skstream_ep.streams.base import WHOLE, Drawn, FeatureValues, Stream, numeric_columns

# Top, upper left, upper right, middle, lower left, lower right, bottom.
_DIGITS = "1110111 0010010 1011101 1011011 0111010 1101011 1101111 1010010 1111111 1111011"
_SEGMENTS = np.array([[lit == "1" for lit in digit] for digit in _DIGITS.split()])
_TRIANGLES = np.maximum(0, 6 - np.abs(np.arange(21) - np.array([[6], [14], [10]])))
_TRIANGLES_OF_CLASS = np.array([[0, 1], [0, 2], [1, 2]])


@dataclass(frozen=True, kw_only=True)
class _Signal(Stream):
    n_features: int
    n_swapped: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if 2 * self.n_swapped > self.n_features:
            raise ValueError(
                f"n_swapped={self.n_swapped} exceeds half of n_features={self.n_features}."
            )

    @property
    def columns(self) -> FeatureValues:
        return numeric_columns(self.n_features)

    def _swap(self, X: np.ndarray) -> np.ndarray:
        first = np.arange(self.n_swapped)
        X[:, first], X[:, -1 - first] = X[:, -1 - first], X[:, first]
        return X


@dataclass(frozen=True, kw_only=True)
class LED(_Signal):
    """The ten digits on a faulty seven-segment display, as features of 0 and 1.

    Parameters
    ----------
    n_features : int, default=24
        The seven segments, then random bits.
    n_swapped : int, default=0
        How many of the first features trade places with the last, to make another concept.
    fault_rate : float, default=0.1
        Probability that a segment is inverted. At 0.1 the best accuracy is 74%.
    noise : float, default=0.0
        Share of labels replaced by another class.
    random_state : int or None, default=0
        Seed of the rows.

    References
    ----------
    L. Breiman, J. Friedman, R. Olshen and C. Stone, "Classification and Regression Trees",
    Wadsworth, 1984.

    Examples
    --------
    >>> from skstream_ep.streams import LED
    >>> X, y = LED(n_features=7, fault_rate=0).take(100)
    >>> X[y == 1][0].tolist()  # the digit 1 lights the two segments on the right
    [0.0, 0.0, 1.0, 0.0, 0.0, 1.0, 0.0]
    """

    n_features: int = 24
    fault_rate: float = 0.1

    _constraints = {
        "n_features": [Interval(Integral, 7, None, closed="left")],
        "n_swapped": [WHOLE],
        "fault_rate": [FRACTION],
    }

    @property
    def classes(self) -> np.ndarray:
        return np.arange(10)

    def _draw_noiseless(self, positions: np.ndarray, rng: np.random.Generator) -> Drawn:
        y = rng.integers(10, size=len(positions))
        X = rng.integers(2, size=(len(y), self.n_features), dtype=bool)
        X[:, :7] = _SEGMENTS[y] ^ (rng.random((len(y), 7)) < self.fault_rate)
        return self._swap(X), y


@dataclass(frozen=True, kw_only=True)
class Waveform(_Signal):
    """Three classes, each a random blend of two of three triangular waves, plus normal noise.

    The best accuracy is 86%.

    Parameters
    ----------
    n_features : int, default=21
        The wave's 21 samples, then pure noise. The other usual value is 40.
    n_swapped : int, default=0
        How many of the first features trade places with the last, to make another concept.
    noise : float, default=0.0
        Share of labels replaced by another class.
    random_state : int or None, default=0
        Seed of the rows.

    References
    ----------
    L. Breiman, J. Friedman, R. Olshen and C. Stone, "Classification and Regression Trees",
    Wadsworth, 1984.

    Examples
    --------
    >>> from skstream_ep.streams import Waveform
    >>> X, y = Waveform(n_features=40).take(500)
    >>> X.shape, sorted(set(y.tolist()))
    ((500, 40), [0, 1, 2])
    """

    n_features: int = 21

    _constraints = {
        "n_features": [Interval(Integral, 21, None, closed="left")],
        "n_swapped": [WHOLE],
    }

    @property
    def classes(self) -> np.ndarray:
        return np.arange(3)

    def _draw_noiseless(self, positions: np.ndarray, rng: np.random.Generator) -> Drawn:
        y = rng.integers(3, size=len(positions))
        first, second = _TRIANGLES[_TRIANGLES_OF_CLASS[y].T]
        X = rng.standard_normal((len(y), self.n_features))
        X[:, :21] += second + rng.random((len(y), 1)) * (first - second)
        return self._swap(X), y
