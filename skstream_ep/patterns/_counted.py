"""Classifiers that value a pattern by its supports, which later blocks keep counting."""

from abc import abstractmethod
from typing import Any

import numpy as np

from skstream_ep._rows import Block
from skstream_ep.patterns._base import SUPPORT, PatternClassifier
from skstream_ep.patterns._miner import mine


class CountedClassifier(PatternClassifier):
    """Base of classifiers in which a pattern speaks only for its own class."""

    _parameter_constraints: dict[str, list[Any]] = {
        **PatternClassifier._parameter_constraints,
        "min_support": [SUPPORT],
    }
    min_support: float
    max_length: int | None
    max_candidates: int

    @abstractmethod
    def _min_growth(self) -> float:
        """The growth rate that a pattern must reach."""

    @abstractmethod
    def _values(self, block: Block) -> np.ndarray:
        """What each pattern adds to its class's score, once `block` has been counted."""

    def _mine(self, block: Block) -> None:
        mined = mine(
            block,
            self._items(block, self.min_support),
            np.array([self.min_support], dtype=np.float64),
            np.array([self._min_growth()], dtype=np.float64),
            max_length=self.max_length,
            max_candidates=self.max_candidates,
            complements=False,
        )
        self._patterns = mined.patterns(0, np.zeros(len(mined.classes), dtype=np.int64))
        self.truncated_, self.n_candidates_ = mined.truncated, mined.n_candidates
        self._credits = own_credits(self._values(block))

    def _revalue(self, block: Block) -> None:
        self._patterns = self._patterns.recounted(block)
        self._credits = own_credits(self._values(block))


def own_credits(values: np.ndarray) -> np.ndarray:
    """Credits that give nothing to the class that a pattern speaks against."""
    return np.column_stack([values, np.zeros(len(values))])
