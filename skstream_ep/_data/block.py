"""Coded rows: the only form in which learners see data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True)
class Block:
    """Labelled rows in stream order. Learners may keep the arrays, and never write to them."""

    X: np.ndarray  # float64, C order; NaN is missing; a nominal column holds codes
    y: np.ndarray  # int64 codes below n_classes, of which any may be absent
    weight: np.ndarray  # positive
    n_classes: int  # never falls from one block to the next
    arity: np.ndarray  # categories so far of each column, 0 unless nominal; never falls

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: slice | np.ndarray) -> "Block":
        """The rows picked by a slice without a step, by indices or by a mask."""
        return Block(self.X[rows], self.y[rows], self.weight[rows], self.n_classes, self.arity)

    def class_weights(self) -> np.ndarray:
        """The total weight of each class."""
        return np.bincount(self.y, self.weight, self.n_classes)

    @staticmethod
    def join(blocks: Sequence["Block"]) -> "Block":
        """The rows of several blocks in order, as new arrays."""
        return Block(
            np.concatenate([block.X for block in blocks]),
            np.concatenate([block.y for block in blocks]),
            np.concatenate([block.weight for block in blocks]),
            max(block.n_classes for block in blocks),
            np.maximum.reduce([block.arity for block in blocks]),
        )


def widened(by_class: np.ndarray, n_classes: int) -> np.ndarray:
    """Pad a last axis with zeros for the classes that arrived after it was made."""
    if by_class.shape[-1] == n_classes:
        return by_class
    padded = np.zeros((*by_class.shape[:-1], n_classes), dtype=by_class.dtype)
    padded[..., : by_class.shape[-1]] = by_class
    return padded
