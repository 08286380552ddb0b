"""Streams made of other streams."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skstream_ep._utils.parameters import COUNT
from skstream_ep.streams.base import WHOLE, Drawn, FeatureValues, Stream

# A class that shows in none of these many draws in a row is taken not to exist.
_MAX_FAILED_DRAWS = 1_000_000
_MIN_DRAWS_PER_ROUND = 1024


@dataclass(frozen=True)
class ConceptSequence(Stream):
    """Concepts that take turns, abruptly or gradually. After the last, the first returns.

    A concept that returns brings new rows. One that moves has gone on moving while it was away.

    Parameters
    ----------
    concepts : list of Stream
        Streams with the same columns. List one twice to make it recur.
    length : int or list of int, default=10000
        Rows in each turn.
    width : int, default=0
        Rows over which the next concept's share rises in a line from 0 to 1, centred on the drift
        point. 0 is abrupt. At most the shortest turn.
    noise : float, default=0.0
        Share of labels replaced by another class, on top of the concepts' own noise.
    random_state : int or None, default=0
        Seed of the rows, together with the concepts' seeds.

    Examples
    --------
    >>> from skstream_ep.streams import SEA, ConceptSequence
    >>> stream = ConceptSequence([SEA(0), SEA(3)], length=5000, width=1000)
    >>> stream.drift_points(12_000)
    [5000, 10000]
    """

    concepts: Sequence[Stream]
    length: int | Sequence[int] = 10_000
    width: int = 0

    _constraints = {"concepts": [list, tuple], "length": [COUNT, "array-like"], "width": [WHOLE]}

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "concepts", tuple(self.concepts))
        if not self.concepts or not all(isinstance(each, Stream) for each in self.concepts):
            raise ValueError("concepts must be a list of one or more streams.")
        if any(concept.columns != self.columns for concept in self.concepts):
            raise ValueError("All concepts must have the same columns.")
        lengths = np.asarray(self.length)
        if lengths.shape not in [(), (len(self.concepts),)] or lengths.dtype.kind not in "iu":
            raise ValueError(f"length must be an integer, or one for each concept: {self.length}.")
        if lengths.min() < max(1, self.width):
            raise ValueError(f"Each length must be positive and at least width={self.width}.")

    @property
    def columns(self) -> FeatureValues:
        return self.concepts[0].columns

    @property
    def classes(self) -> np.ndarray:
        return max((concept.classes for concept in self.concepts), key=len)

    def concept_at(self, positions: np.ndarray) -> np.ndarray:
        """Return the index in `concepts` of the concept whose turn it is at each position."""
        return np.searchsorted(self._ends, np.asarray(positions) % self._ends[-1], side="right")

    def drift_points(self, n_rows: int) -> list[int]:
        points: set[int] = set()
        for turn, concept in enumerate(self.concepts):
            if concept != self.concepts[(turn + 1) % len(self.concepts)]:
                points.update(range(self._ends[turn], n_rows, self._ends[-1]))
            inner = np.array(concept.drift_points(n_rows), dtype=int)
            points.update(inner[self.concept_at(inner) == turn].tolist())
        return sorted(points)

    @cached_property
    def _ends(self) -> np.ndarray:
        return np.broadcast_to(self.length, len(self.concepts)).cumsum()

    @cached_property
    def _seeds(self) -> list[int]:
        return [self._seed, *(seed for concept in self.concepts for seed in concept._seeds)]

    def _draw_noiseless(self, positions: np.ndarray, rng: np.random.Generator) -> Drawn:
        blurred = positions + self.width * rng.uniform(-0.5, 0.5, len(positions))
        turns = self.concept_at(np.maximum(blurred, 0))
        X, y = np.empty((len(positions), len(self.columns))), np.empty_like(positions)
        for turn in np.unique(turns):
            rows = np.flatnonzero(turns == turn)
            X[rows], y[rows] = self.concepts[turn]._draw(positions[rows], rng)
        return X, y


@dataclass(frozen=True)
class Imbalanced(Stream):
    """Another stream with its classes in chosen shares. Its drifts stay at the same rows.

    Each row is drawn again until it has the class picked for it, so no row is a copy.

    Parameters
    ----------
    stream : Stream
        The stream to draw from.
    shares : list of float, default=(0.95, 0.05)
        Each class's share of the rows, in any unit: ``[19, 1]`` is the default too.
    noise : float, default=0.0
        Share of labels replaced by another class afterwards, which evens the shares out. The inner
        stream's own noise does not.
    random_state : int or None, default=0
        Seed of the rows, together with the inner stream's seed.

    Examples
    --------
    >>> from skstream_ep.streams import SEA, Imbalanced
    >>> X, y = Imbalanced(SEA(), shares=[98, 2]).take(20_000)
    >>> round(float(y.mean()), 2)
    0.02
    """

    stream: Stream
    shares: Sequence[float] = (0.95, 0.05)

    _constraints = {"stream": [Stream], "shares": ["array-like"]}

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "shares", tuple(self.shares))
        shares = np.asarray(self.shares, dtype=float)
        if shares.shape != self.classes.shape or shares.min() < 0 or not 0 < shares.sum() < np.inf:
            raise ValueError(
                f"shares must hold a non-negative number for each of the {len(self.classes)} "
                f"classes; got {self.shares}."
            )

    @property
    def columns(self) -> FeatureValues:
        return self.stream.columns

    @property
    def classes(self) -> np.ndarray:
        return self.stream.classes

    def drift_points(self, n_rows: int) -> list[int]:
        return self.stream.drift_points(n_rows)

    @cached_property
    def _seeds(self) -> list[int]:
        return [self._seed, *self.stream._seeds]

    def _draw_noiseless(self, positions: np.ndarray, rng: np.random.Generator) -> Drawn:
        y = rng.choice(self.classes, len(positions), p=np.divide(self.shares, sum(self.shares)))
        X, filled = np.empty((len(y), len(self.columns))), np.zeros(len(y), dtype=bool)
        n_failed = 0
        while len(missing := np.flatnonzero(~filled)):
            if n_failed > _MAX_FAILED_DRAWS:
                raise ValueError(
                    f"The stream gives no row of class {y[missing[0]]} at row "
                    f"{positions[missing[0]]}, but shares asks for some."
                )
            tried = np.resize(missing, max(len(missing), _MIN_DRAWS_PER_ROUND))
            drawn_X, drawn_y = self.stream._draw(positions[tried], rng)
            hits = np.flatnonzero(drawn_y == y[tried])
            rows, first = np.unique(tried[hits], return_index=True)
            X[rows], filled[rows] = drawn_X[hits[first]], True
            n_failed = 0 if len(rows) else n_failed + len(tried)
        return X, y
