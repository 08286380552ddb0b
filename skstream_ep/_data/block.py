"""Coded rows: the only form in which learners see data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

StaleCodes = dict[int, np.ndarray]  # by column, the category codes that pass to new values


class Retirement(NamedTuple):
    """From `row` on, these codes of a column no longer stand for the values that they did."""

    row: int
    column: int
    codes: np.ndarray


@dataclass(slots=True, eq=False)
class Block:
    """Labelled rows in stream order. Learners may keep a block, and never write to it.

    Attributes
    ----------
    X : ndarray of shape (n_rows, n_features)
        float64 in C order. NaN is missing, and a nominal column holds codes from 0.
    y : ndarray of shape (n_rows,)
        int64 class codes below `n_classes`, of which any may be absent.
    weight : ndarray of shape (n_rows,)
        How many rows each row counts as; positive.
    n_classes : int
        The classes so far. It never falls from one block to the next.
    arity : ndarray of shape (n_features,)
        The codes so far in each column, 0 unless it is nominal. It never falls.

    Examples
    --------
    >>> import numpy as np
    >>> rows = Block(np.eye(3), np.array([0, 1, 1]), np.ones(3), 2, np.zeros(3, dtype=int))
    >>> rows.take(slice(1, None)).class_weights()
    array([0., 2.])
    """

    X: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    n_classes: int
    arity: np.ndarray
    # The base classes act on these before any hook runs.
    retirements: Sequence[Retirement] = field(default=(), kw_only=True)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: slice | np.ndarray) -> Block:
        """Return the rows picked by a slice without a step, by indices or by a mask."""
        return Block(self.X[rows], self.y[rows], self.weight[rows], self.n_classes, self.arity)

    def class_weights(self) -> np.ndarray:
        """Return the total weight of each class."""
        return np.bincount(self.y, self.weight, self.n_classes)

    def without_categories(self, stale: StaleCodes) -> Block:
        """Return the rows with these codes, listed by column, made missing."""
        return replace(self, X=without_codes(self.X, stale))

    def _check_state(self) -> None:
        is_aligned = self.X.shape == (len(self.y), len(self.arity)) and len(self.weight) == len(
            self
        )
        if not (is_aligned and ((self.y >= 0) & (self.y < self.n_classes)).all()):
            raise ValueError("stored rows do not match their labels")

    @staticmethod
    def join(blocks: Sequence[Block]) -> Block:
        """Return the rows of several blocks in order, as new arrays."""
        return Block(
            np.concatenate([block.X for block in blocks]),
            np.concatenate([block.y for block in blocks]),
            np.concatenate([block.weight for block in blocks]),
            max(block.n_classes for block in blocks),
            np.maximum.reduce([block.arity for block in blocks]),
        )


def without_codes(X: np.ndarray, stale: StaleCodes) -> np.ndarray:
    """A copy of coded rows in which these codes are missing."""
    X = X.copy()
    for column, codes in stale.items():
        X[np.isin(np.fmax(X[:, column], -1).astype(np.intp), codes, kind="table"), column] = np.nan
    return X


def settled(rows: Block, retirements: Sequence[Retirement]) -> tuple[Block, StaleCodes]:
    """Return rows in which each code has one meaning, its last, and all the codes retired."""
    X, stale = rows.X.copy(), {}
    for column in {retirement.column for retirement in retirements}:
        own = [retirement for retirement in retirements if retirement.column == column]
        stale[column] = np.unique(np.concatenate([retirement.codes for retirement in own]))
        codes = np.fmax(X[:, column], -1).astype(np.intp)
        retired_at = np.zeros(max(codes.max(initial=0), stale[column][-1]) + 2, dtype=np.int64)
        for retirement in own:
            retired_at[retirement.codes] = retirement.row
        X[retired_at[codes] > np.arange(len(X)), column] = np.nan
    return replace(rows, X=X), stale


def widened(by_class: np.ndarray, n_classes: int) -> np.ndarray:
    """Pad a last axis with zeros for the classes that arrived after it was made."""
    if by_class.shape[-1] == n_classes:
        return by_class
    padded = np.zeros((*by_class.shape[:-1], n_classes), dtype=by_class.dtype)
    padded[..., : by_class.shape[-1]] = by_class
    return padded
