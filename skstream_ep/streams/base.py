"""What all generators share: any row can be drawn again from its position and the seed."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from skstream_ep._utils.internals import validate_parameter_constraints
from skstream_ep._utils.parameters import COUNT, FRACTION, Interval

Drawn = tuple[np.ndarray, np.ndarray]  # X, with nominal features as codes, and y
FeatureValues = dict[str, tuple | None]

WHOLE = Interval(Integral, 0, None, closed="left")

# Rows are drawn a page at a time, each page from its own seed, so that they depend on neither
# the block size nor the row at which reading starts.
_PAGE_ROWS = 4096


def numeric_columns(n_features: int) -> FeatureValues:
    return {f"x{j}": None for j in range(n_features)}


@dataclass(frozen=True, kw_only=True)
class Stream(ABC):
    """An endless, seeded stream of labelled rows.

    A stream holds no reading position: the same call always gives the same rows.

    Parameters
    ----------
    noise : float, default=0.0
        Share of labels replaced by another class.
    random_state : int or None, default=0
        Seed of the rows and of the concept's random parts. None draws one.

    Examples
    --------
    >>> from skstream_ep.streams import SEA
    >>> X, y = SEA().take(10, start=995)
    >>> [len(labels) for _, labels in SEA().blocks(1000, n_rows=2500)]
    [1000, 1000, 500]
    """

    noise: float = 0.0
    random_state: int | None = 0
    _seed: int = field(init=False, repr=False)

    _constraints: ClassVar[dict[str, list]] = {}

    def __post_init__(self) -> None:
        constraints = {"noise": [FRACTION], "random_state": [WHOLE, None], **self._constraints}
        validate_parameter_constraints(constraints, vars(self), type(self).__name__)
        object.__setattr__(self, "_seed", np.random.SeedSequence(self.random_state).entropy)

    @property
    @abstractmethod
    def columns(self) -> FeatureValues:
        """Each feature's name, with its categories, or None if it is numeric."""

    @property
    def classes(self) -> np.ndarray:
        """The labels that can occur: 0, 1, and so on."""
        return np.arange(2)

    def drift_points(self, n_rows: int) -> list[int]:
        """Return the positions below `n_rows` at which one concept gives way to another.

        A concept that moves on every row has none.
        """
        return []

    def take(
        self, n_rows: int, start: int = 0, as_frame: bool | None = None
    ) -> tuple[Any, np.ndarray]:
        """Return consecutive rows.

        Parameters
        ----------
        n_rows : int
            Number of rows.
        start : int, default=0
            Position of the first.
        as_frame : bool or None, default=None
            Whether `X` is a pandas frame. By default it is one when a feature is nominal.
            An array holds nominal features as codes.

        Returns
        -------
        X : ndarray or DataFrame of shape (n_rows, n_features)
        y : ndarray of shape (n_rows,)
        """
        validate_parameter_constraints({"n_rows": [COUNT], "start": [WHOLE]}, locals(), "take")
        return next(self._cut(start, start + n_rows, n_rows, as_frame))

    def blocks(
        self, block_size: int, n_rows: int | None = None, as_frame: bool | None = None
    ) -> Blocks:
        """Return the stream as an iterable of ``(X, y)`` blocks, drawn as they are needed.

        Parameters
        ----------
        block_size : int
            Rows in each block but the last.
        n_rows : int or None, default=None
            Rows in all. None never ends.
        as_frame : bool or None, default=None
            Whether `X` is a pandas frame. None makes it one if a feature is nominal.

        Returns
        -------
        Blocks
        """
        constraints = {"block_size": [COUNT], "n_rows": [COUNT, None]}
        validate_parameter_constraints(constraints, locals(), "blocks")
        return Blocks(self, block_size, n_rows, as_frame)

    @abstractmethod
    def _draw_noiseless(self, positions: np.ndarray, rng: np.random.Generator) -> Drawn:
        """Draw one row from the concept that holds at each position."""

    def _draw(self, positions: np.ndarray, rng: np.random.Generator) -> Drawn:
        X, y = self._draw_noiseless(positions, rng)
        y, n_classes = y.astype(np.int64), len(self.classes)
        wrong = np.flatnonzero(rng.random(len(y)) < self.noise)
        y[wrong] = (y[wrong] + rng.integers(1, n_classes, len(wrong))) % n_classes
        return X, y

    @cached_property
    def _seeds(self) -> list[int]:
        return [self._seed]

    def _concept_rng(self, part: int = 0) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self._seeds, spawn_key=(0, part)))

    def _page(self, number: int) -> Drawn:
        rng = np.random.default_rng(np.random.SeedSequence(self._seeds, spawn_key=(1, number)))
        return self._draw(number * _PAGE_ROWS + np.arange(_PAGE_ROWS), rng)

    def _cut(
        self, start: int, stop: float, size: int, as_frame: bool | None
    ) -> Iterator[tuple[Any, np.ndarray]]:
        columns, loaded = self.columns, -1
        dtypes = {name: values and pd.CategoricalDtype(values) for name, values in columns.items()}
        if as_frame is None:
            as_frame = any(columns.values())
        while start < stop:
            n_rows = int(min(size, stop - start))
            X, y = np.empty((n_rows, len(columns))), np.empty(n_rows, dtype=np.int64)
            filled = 0
            while filled < n_rows:
                number, offset = divmod(start + filled, _PAGE_ROWS)
                if number != loaded:
                    (page_X, page_y), loaded = self._page(number), number
                count = min(n_rows - filled, _PAGE_ROWS - offset)
                X[filled : filled + count] = page_X[offset : offset + count]
                y[filled : filled + count] = page_y[offset : offset + count]
                filled += count
            yield _frame(X, dtypes, start) if as_frame else X, y
            start += n_rows


def _frame(X: np.ndarray, dtypes: dict[str, Any], start: int) -> pd.DataFrame:
    data = {
        name: values
        if dtype is None
        else pd.Categorical.from_codes(values.astype(int), dtype=dtype)
        for (name, dtype), values in zip(dtypes.items(), X.T, strict=True)
    }
    return pd.DataFrame(data, index=pd.RangeIndex(start, start + len(X)))


@dataclass(frozen=True)
class Blocks:
    """A generator's rows as ``(X, y)`` blocks. Each iteration starts at row 0.

    Parameters
    ----------
    stream : Stream
        Where the rows come from.
    block_size : int
        Rows in each block but the last.
    n_rows : int or None
        Rows in all. None never ends.
    as_frame : bool or None
        Whether `X` is a pandas frame. None makes it one if a feature is nominal.
    """

    stream: Stream
    block_size: int
    n_rows: int | None
    as_frame: bool | None

    def __iter__(self) -> Iterator[tuple[Any, np.ndarray]]:
        return self.stream._cut(0, self.n_rows or np.inf, self.block_size, self.as_frame)

    @property
    def classes(self) -> np.ndarray:
        """The labels that can occur."""
        return self.stream.classes

    @property
    def drift_points(self) -> list[int]:
        """Where the concept changes. Endless blocks list none: ask the stream."""
        return self.stream.drift_points(self.n_rows or 0)
