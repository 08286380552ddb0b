"""Classifiers that value a pattern by its supports, which later blocks keep counting."""

from abc import abstractmethod
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep.patterns._base import SUPPORT, PatternClassifier
from skstream_ep.patterns._miner import mine


class CountedClassifier(PatternClassifier):
    """Base of classifiers in which a pattern speaks only for its own class."""

    _parameter_constraints: dict[str, list[Any]] = {
        **PatternClassifier._parameter_constraints,
        "min_support": [SUPPORT],
    }
    min_support: float
    max_candidates: int

    @abstractmethod
    def _min_growth(self) -> float:
        """The growth rate that a pattern must reach."""

    @abstractmethod
    def _values(self) -> np.ndarray:
        """What each pattern adds to its class's score."""

    def _mine(self, block: Block) -> None:
        mined = mine(
            block,
            self._items(block, self.min_support),
            np.array([self.min_support], dtype=np.float64),
            np.array([self._min_growth()], dtype=np.float64),
            max_length=self.max_length,
            max_candidates=int(self.max_candidates),
            complements=False,
        )
        self._patterns = mined.patterns(0, np.zeros(len(mined.credited), dtype=np.int64))
        self.truncated_, self.n_candidates_ = mined.truncated, mined.n_candidates
        self._set_credits(block)

    def _revalue(self, block: Block) -> None:
        self._patterns = self._patterns.recounted(block)
        self._set_credits(block)

    def _set_credits(self, block: Block) -> None:
        values = self._values()
        self._credits = np.column_stack([values, np.zeros(len(values))])
        self._weight = np.ones(len(values))
