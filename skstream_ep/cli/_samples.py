"""Bounded sets of a stream's labelled rows, to mine patterns from."""

from collections import deque

import numpy as np
import pandas as pd

from skstream_ep._data.slicing import join_rows
from skstream_ep.cli._input import labelled_rows
from skstream_ep.io.files import Rows

MAX_SAMPLE_ROWS, MAX_SAMPLE_CELLS = 200_000, 5_000_000
_NEWEST_ROWS, _NEWEST_CELLS = 5000, 1_000_000


class RandomRows:
    """A uniform sample in the stream's order: the rows that draw the smallest keys."""

    def __init__(self, n_features: int, seed: int) -> None:
        self.n_seen = 0
        self._size = min(MAX_SAMPLE_ROWS, MAX_SAMPLE_CELLS // n_features)
        self._rng = np.random.default_rng(seed)
        self._parts: list[tuple[pd.DataFrame, np.ndarray, np.ndarray]] = []
        self._n_held, self._bar = 0, 1.0

    def add(self, X: pd.DataFrame, y: np.ndarray) -> None:
        X, y = labelled_rows(X, y)
        keys = self._rng.random(len(y))
        self.n_seen += len(y)
        if (chosen := keys <= self._bar).any():
            self._parts.append((_taken(X, chosen), y[chosen], keys[chosen]))
            self._n_held += int(chosen.sum())
        if self._n_held > 1.5 * self._size:
            self._thin()

    def rows(self) -> Rows:
        if not self._parts:
            raise ValueError("No row has a label")
        self._thin()
        X, y, _ = self._parts[0]
        return X, y

    def _thin(self) -> None:
        X, y, keys = map(join_rows, zip(*self._parts, strict=True))
        if len(keys) > self._size:
            self._bar = np.partition(keys, self._size - 1)[self._size - 1]
        kept = keys <= self._bar
        self._parts, self._n_held = [(_taken(X, kept), y[kept], keys[kept])], int(kept.sum())


class NewestRows:
    """The end of the stream, whose patterns a report shows if no model has any."""

    def __init__(self, n_features: int) -> None:
        self._size = min(_NEWEST_ROWS, _NEWEST_CELLS // n_features)
        self._parts: deque[Rows] = deque()
        self._n_held = 0

    def add(self, X: pd.DataFrame, y: np.ndarray) -> None:
        X, y = labelled_rows(X, y)
        if len(y):
            self._parts.append((X, y))
            self._n_held += len(y)
        while self._parts and self._n_held - len(self._parts[0][1]) >= self._size:
            self._n_held -= len(self._parts.popleft()[1])

    def rows(self) -> Rows:
        X, y = (join_rows(part)[-self._size :] for part in zip(*self._parts, strict=True))
        return X, y


def _taken(X: pd.DataFrame, chosen: np.ndarray) -> pd.DataFrame:
    """Leave the other rows' categories behind too: an identifier has one a row."""
    X = X[chosen].copy()
    for name in X.select_dtypes("category"):
        if len(X[name].cat.categories) > len(X):
            X[name] = X[name].cat.remove_unused_categories()
    return X
