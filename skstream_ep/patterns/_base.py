"""What the pattern classifiers share: scoring rows by patterns, and showing the patterns."""

from abc import abstractmethod
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skstream_ep._data.block import Block, widened
from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.parameters import COUNT, Interval, StrOptions
from skstream_ep.base import FIT_BLOCK_ROWS, StructureFirstClassifier, UnweightedClassifier
from skstream_ep.patterns._display import Catalogue, Voter
from skstream_ep.patterns._explanation import explanation
from skstream_ep.patterns._items import Items, by_column, find_items, spans
from skstream_ep.patterns._pattern_set import PatternSet

SUPPORT = Interval(Real, 0, 1, closed="right")
GROWTH = Interval(Real, 1, np.inf, closed="right")
MINING_CONSTRAINTS: dict[str, list[Any]] = {
    "max_length": [COUNT, StrOptions({"auto"}), None],
    "max_candidates": [COUNT],
    "discretizer": [StrOptions({"hybrid", "mdlp", "quantile"})],
    "n_bins": [Interval(Integral, 2, 256, closed="both")],
    "one_sided": ["boolean"],
}
TIE_BREAK = 1e-12  # the class shares' part in the probabilities of a row that matches a pattern


class PatternModel(UnweightedClassifier):
    """Base of models whose predictions are made of patterns, and can be shown as such."""

    @abstractmethod
    def _voters(self) -> list[Voter]:
        """The sets of patterns that have a say."""

    @abstractmethod
    def _parts(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities (classes, rows), and each voter's part of them."""

    @property
    def patterns_(self) -> pd.DataFrame:
        self._check_fitted()
        return Catalogue(self._voters()).table(self._columns, self._labels, slice(None))

    def explain(self, X: ArrayLike, max_patterns: int | None = 10) -> pd.DataFrame:
        """Return the patterns behind each row's prediction, the weightiest first.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_features)
            The rows to explain.
        max_patterns : int or None, default=10
            The most patterns to list for a row. None lists all.

        Returns
        -------
        data frame
            One line a row and pattern: `row` (its position in X), `prediction`, the columns of
            `patterns_`, and `contribution`, the pattern's part of the predicted class's
            probability. A row that no pattern decides has one line, with the pattern missing.
        """
        rows = self._encode(X)
        return explanation(
            self._voters(), self._parts, rows, max_patterns, self._columns, self._labels
        )


class PatternClassifier(StructureFirstClassifier, PatternModel):
    """Base of classifiers that mine their patterns once and later only revalue them."""

    _parameter_constraints: dict[str, list[Any]] = {
        **StructureFirstClassifier._parameter_constraints,
        **MINING_CONSTRAINTS,
    }
    max_length: int | str | None
    discretizer: str
    n_bins: int
    one_sided: bool
    _patterns: PatternSet
    _credits: np.ndarray  # as in `Voter`
    _weight: np.ndarray

    @abstractmethod
    def _mine(self, block: Block) -> None:
        """Set the patterns, their credits and their weights from scratch."""

    @abstractmethod
    def _revalue(self, block: Block) -> None:
        """Update the credits or weights from a later block."""

    def _start(self) -> None:
        self._class_counts = np.zeros(0)
        self._unmined: list[Block] | None = []  # None once the patterns are fixed

    def _learn_block(self, block: Block) -> None:
        self._count(block)
        if self._unmined is None:
            self._revalue(block)
            return
        rows = Block.join([*self._unmined, block]) if self._unmined else block
        self._mine(rows)
        # Rows of one class, or without a pattern, would fix a model that can never learn.
        is_final = len(self._weight) > 0 and rows.y.min() < rows.y.max()
        self._unmined = (
            None if is_final else [Block.join([rows.take(slice(-FIT_BLOCK_ROWS, None))])]
        )

    def _seconds_to_learn(self, rows: Block) -> float:
        return 2e-7 * rows.X.size + (0 if self._unmined is None else 0.02)

    def _count(self, block: Block) -> None:
        self._class_counts = widened(self._class_counts, block.n_classes) + block.class_weights()

    def _items(self, block: Block, min_support: float) -> Items:
        return find_items(block, self.discretizer, self.n_bins, self.one_sided, min_support)

    def _scores(self, tiles: Iterable[np.ndarray], n_classes: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that hold each item, and the scores of shape (classes, padded rows)."""
        bits = self._patterns.items.bits(tiles)
        return bits, self._patterns.scores(bits, self._credits, self._weight, n_classes)

    def _opinion(self, scores: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """The probabilities (classes, rows), and each row's total score; at 0 it abstains."""
        proba, total = np.empty((len(scores), n_rows)), np.zeros(n_rows)
        _normalise(scores, self._class_counts, total, proba)
        return proba, total

    def _proba(self, X: np.ndarray) -> np.ndarray:
        return np.concatenate([self._parts(X[rows])[0].T for rows in spans(len(X))])

    def _voters(self) -> list[Voter]:
        return [Voter(self._patterns, self._credits, self._weight, 1.0)]

    def _parts(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        proba, _ = self._opinion(self._scores(by_column(X), len(self._class_counts))[1], len(X))
        return proba, proba[None]


@kernel
def _normalise(
    scores: np.ndarray, class_counts: np.ndarray, total: np.ndarray, proba: np.ndarray
) -> None:
    """Turn scores into shares. The class shares break ties, and answer where nothing matched."""
    n_learned = 0.0
    for count in class_counts:
        n_learned += count
    for c in range(len(proba)):
        for row in range(len(total)):
            total[row] += scores[c, row]
    for c in range(len(proba)):
        prior = class_counts[c] / n_learned if c < len(class_counts) else 0.0
        for row in range(len(total)):
            share = (1 - TIE_BREAK) * scores[c, row] / total[row] + TIE_BREAK * prior
            proba[c, row] = share if total[row] > 0 else prior
