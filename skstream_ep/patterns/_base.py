"""What the pattern classifiers share: scoring rows by patterns, and showing the patterns."""

from abc import abstractmethod
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skstream_ep._blocks import StructureFirstClassifier
from skstream_ep._parameters import COUNT, Interval, StrOptions
from skstream_ep._rows import Block, widened
from skstream_ep.base import UnweightedClassifier
from skstream_ep.patterns._display import pattern_table
from skstream_ep.patterns._items import Items, find_items
from skstream_ep.patterns._pattern_set import PatternSet

SUPPORT = Interval(Real, 0, 1, closed="right")
GROWTH = Interval(Real, 1, np.inf, closed="right")
MINING_CONSTRAINTS: dict[str, list[Any]] = {
    "max_length": [COUNT, None],
    "max_candidates": [COUNT],
    "discretizer": [StrOptions({"mdlp", "quantile", "mdlp_thresholds", "quantile_thresholds"})],
    "n_bins": [Interval(Integral, 2, 256, closed="both")],
}


class PatternClassifier(StructureFirstClassifier, UnweightedClassifier):
    """Base of classifiers that mine their patterns once and later only revalue them."""

    _parameter_constraints: dict[str, list[Any]] = {
        **StructureFirstClassifier._parameter_constraints,
        **MINING_CONSTRAINTS,
    }
    discretizer: str
    n_bins: int
    _patterns: PatternSet
    _credits: np.ndarray  # (n, 2), what each pattern adds to the score of its credited classes

    @abstractmethod
    def _mine(self, block: Block) -> None:
        """Set the patterns and their credits from scratch."""

    @abstractmethod
    def _revalue(self, block: Block) -> None:
        """Update the credits from a later block."""

    @property
    def patterns_(self) -> pd.DataFrame:
        self._check_fitted()
        table = pattern_table(self._patterns, self._columns, self._labels)
        table = table.sort_values(["growth_rate", "support"], ascending=False, kind="stable")
        return table.reset_index(drop=True)

    def explain(self, X: ArrayLike, max_patterns: int | None = 10) -> pd.DataFrame:
        """Return the patterns behind each row's prediction."""
        raise NotImplementedError

    def _start(self) -> None:
        self._class_counts = np.zeros(0)

    def _learn_block(self, block: Block) -> None:
        # Rows of one class hold no contrast, so the structure waits for a block with two.
        if np.count_nonzero(self._class_counts) < 2:
            self._class_counts = block.class_weights()
            self._mine(block)
        else:
            self._count(block)
            self._revalue(block)

    def _count(self, block: Block) -> None:
        self._class_counts = widened(self._class_counts, block.n_classes) + block.class_weights()

    def _items(self, block: Block, min_support: float) -> Items:
        return find_items(block, self.discretizer, self.n_bins, min_support)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return self._patterns.scores(X, self._credits, len(self._class_counts))

    def _proba(self, X: np.ndarray) -> np.ndarray:
        return shares(self._scores(X), self._class_counts).T


def shares(scores: np.ndarray, class_counts: np.ndarray) -> np.ndarray:
    """Scores (classes, rows) as probabilities; the class shares break ties and fill blanks."""
    prior = (class_counts / class_counts.sum())[:, None]
    total = scores.sum(axis=0)
    scores = scores + prior * np.where(total > 0, 1e-12 * total, 1)
    return scores / scores.sum(axis=0)
