"""Concepts that move a little on every row."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np

from skstream_ep._utils.parameters import COUNT, FRACTION, NOT_NEGATIVE, Interval
from skstream_ep.streams.base import WHOLE, Drawn, FeatureValues, Stream, numeric_columns

_TWO_OR_MORE = Interval(Integral, 2, None, closed="left")
_PERIODS_PER_SEGMENT = 1024


@dataclass(frozen=True, kw_only=True)
class Hyperplane(Stream):
    """A hyperplane that turns through the centre of the unit cube.

    Weights ``a`` start uniform in [0, 1]. A row is positive when ``a @ x >= sum(a) / 2``.

    Parameters
    ----------
    n_features : int, default=10
        Features, each uniform in [0, 1].
    n_drifting : int, default=2
        How many weights move.
    magnitude : float, default=0.1
        How far a weight moves in one period. 0 gives a stationary stream.
    period : int, default=1000
        Rows between two chances to reverse.
    reversal : float, default=0.1
        Probability that a weight reverses its direction after a period.
    n_values : int or None, default=None
        If given, each feature is nominal: the number of the equal-width bin that its value falls
        in. Labels come from the values before binning.
    noise : float, default=0.05
        Share of labels flipped.
    random_state : int or None, default=0
        Seed of the rows and the weights.

    References
    ----------
    G. Hulten, L. Spencer and P. Domingos, "Mining Time-Changing Data Streams", KDD 2001.

    Examples
    --------
    >>> from skstream_ep.streams import Hyperplane
    >>> stream = Hyperplane(n_features=3, n_drifting=1, magnitude=0.5)
    >>> before, after = stream.weights([0, 1000])
    >>> abs(after - before).round(2).tolist()
    [0.5, 0.0, 0.0]
    """

    n_features: int = 10
    n_drifting: int = 2
    magnitude: float = 0.1
    period: int = 1000
    reversal: float = 0.1
    n_values: int | None = None
    noise: float = 0.05

    _constraints = {
        "n_features": [COUNT],
        "n_drifting": [WHOLE],
        "magnitude": [NOT_NEGATIVE],
        "period": [COUNT],
        "reversal": [FRACTION],
        "n_values": [_TWO_OR_MORE, None],
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_drifting > self.n_features:
            raise ValueError(f"n_drifting={self.n_drifting} exceeds n_features={self.n_features}.")

    @property
    def columns(self) -> FeatureValues:
        values = tuple(range(self.n_values)) if self.n_values else None
        return dict.fromkeys(numeric_columns(self.n_features), values)

    def weights(self, positions: np.ndarray) -> np.ndarray:
        """Return the weights at each row position, with shape (n_positions, n_features)."""
        period, within = np.divmod(np.asarray(positions), self.period)
        segment, step = np.divmod(period, _PERIODS_PER_SEGMENT)
        weights = np.tile(self._concept_rng().random(self.n_features), (len(segment), 1))
        for number in np.unique(segment).tolist():
            while len(self._segment_starts) <= number:
                travelled, heading = self._segment(len(self._segment_starts) - 1)
                self._segment_starts.append((travelled[-1].copy(), heading[-1].copy()))
            travelled, heading = self._segment(number)
            rows = np.flatnonzero(segment == number)
            moved = travelled[step[rows]] + heading[step[rows]] * within[rows, None] / self.period
            weights[rows, : self.n_drifting] += self.magnitude * moved
        return weights

    @cached_property
    def _segment_starts(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Checkpoints of the walk, so that a late row costs no more than an early one."""
        heading = self._concept_rng(1).choice([-1, 1], self.n_drifting)
        return [(np.zeros_like(heading), heading)]

    def _segment(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Net periods travelled, and the direction, at the start of each period of one segment."""
        travelled, heading = self._segment_starts[number]
        turns = self._concept_rng(2 + number).random((_PERIODS_PER_SEGMENT, self.n_drifting))
        headings = np.vstack([heading, np.where(turns < self.reversal, -1, 1)]).cumprod(axis=0)
        return travelled + headings.cumsum(axis=0) - headings, headings

    def _draw_noiseless(self, positions: np.ndarray, rng: np.random.Generator) -> Drawn:
        X = rng.random((len(positions), self.n_features))
        y = np.einsum("ij,ij->i", X - 0.5, self.weights(positions)) >= 0
        return np.floor(X * self.n_values) if self.n_values else X, y


@dataclass(frozen=True, kw_only=True)
class RBF(Stream):
    """Blobs of rows around centres that move in straight lines and bounce off the unit cube.

    Each centre has a class, a share of the rows and a spread, uniform in [0, 1]. A row lies in a
    random direction from its centre, at a normal distance with that spread.

    Parameters
    ----------
    n_features : int, default=10
        Number of features.
    n_classes : int, default=2
        Number of classes, dealt to the centres in turn.
    n_centres : int, default=50
        Number of centres, at least `n_classes`.
    speed : float, default=1e-5
        How far a centre moves on each row. 0 gives a stationary stream.
    noise : float, default=0.0
        Share of labels replaced by another class.
    random_state : int or None, default=0
        Seed of the rows and the centres.

    References
    ----------
    A. Bifet, G. Holmes, B. Pfahringer, R. Kirkby and R. Gavaldà, "New Ensemble Methods for Evolving
    Data Streams", KDD 2009.

    Examples
    --------
    >>> from skstream_ep.streams import RBF
    >>> X, y = RBF(n_features=4, n_classes=3).take(500)
    >>> X.shape, sorted(set(y.tolist()))
    ((500, 4), [0, 1, 2])
    """

    n_features: int = 10
    n_classes: int = 2
    n_centres: int = 50
    speed: float = 1e-5

    _constraints = {
        "n_features": [COUNT],
        "n_classes": [_TWO_OR_MORE],
        "n_centres": [COUNT],
        "speed": [NOT_NEGATIVE],
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_classes > self.n_centres:
            raise ValueError(f"n_classes={self.n_classes} exceeds n_centres={self.n_centres}.")

    @property
    def columns(self) -> FeatureValues:
        return numeric_columns(self.n_features)

    @property
    def classes(self) -> np.ndarray:
        return np.arange(self.n_classes)

    @cached_property
    def _centres(self) -> tuple[np.ndarray, ...]:
        rng, shape = self._concept_rng(), (self.n_centres, self.n_features)
        share, spread = rng.random((2, self.n_centres))
        return rng.random(shape), _directions(shape, rng), share / share.sum(), spread

    def _draw_noiseless(self, positions: np.ndarray, rng: np.random.Generator) -> Drawn:
        origin, heading, share, spread = self._centres
        centre = rng.choice(self.n_centres, len(positions), p=share)
        unbounded = origin[centre] + heading[centre] * (self.speed * positions[:, None])
        bounced = np.abs(unbounded - 2 * np.rint(unbounded / 2))
        distance = spread[centre] * rng.standard_normal(len(positions))
        X = bounced + distance[:, None] * _directions(bounced.shape, rng)
        return X, centre % self.n_classes


def _directions(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    vectors = rng.standard_normal(shape)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
