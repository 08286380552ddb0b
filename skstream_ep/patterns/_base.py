"""What the classifiers that mine their patterns share: when to mine, scoring, and showing."""

from abc import abstractmethod
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skstream_ep._data.block import Block, StaleCodes, widened
from skstream_ep._data.buffer import FIT_BLOCK_ROWS, copied
from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.parameters import COUNT, Interval, StrOptions
from skstream_ep.base import BlockClassifier, reads_model, without_sample_weight
from skstream_ep.patterns._display import Voter
from skstream_ep.patterns._items import Items, by_column, evenly_sampled, find_items, spans
from skstream_ep.patterns._levels import LevelSearch
from skstream_ep.patterns._miner import mine
from skstream_ep.patterns._pattern_set import PatternSet, for_own_class
from skstream_ep.patterns.explanation import explanation, pattern_table

SUPPORT = Interval(Real, 0, 1, closed="right")
GROWTH = Interval(Real, 1, np.inf, closed="right")
TIE_BREAK = 1e-12  # the class shares' part in the probabilities of a row that matches a pattern
SAMPLE_ROWS = 5000  # of the mined rows, kept to mine again when a class arrives late
SAMPLE_CELLS = 200_000
FEW_ROWS = 20  # too few of a class to settle its patterns


class Opinion(NamedTuple):
    """What a classifier makes of some rows."""

    proba: np.ndarray  # (classes, rows)
    total: np.ndarray  # (rows,), the matched patterns' score; at 0 the classifier abstains


@without_sample_weight
class PatternClassifier(BlockClassifier):
    """Base of classifiers that mine patterns from `fit` or the first block, then revalue them.

    By default a class's score is the sum of credit times weight over the matched patterns.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **BlockClassifier._parameter_constraints,
        "min_support": [SUPPORT],
        "max_length": [COUNT, StrOptions({"auto"}), None],
        "max_candidates": [COUNT],
        "discretizer": [StrOptions({"hybrid", "mdlp", "quantile", "snapped"})],
        "n_bins": [Interval(Integral, 2, 256, closed="both")],
        "one_sided": ["boolean"],
    }
    _fits_in_one_block = True
    _is_ranked = False  # whether the patterns are kept in order of precedence
    max_length: int | str | None
    min_support: Any
    max_candidates: Any
    discretizer: str
    n_bins: int
    _patterns: PatternSet
    _credits: np.ndarray  # (n, 2), what a pattern of weight 1 adds to its credited classes
    _weight: np.ndarray

    @abstractmethod
    def _mine(self, block: Block) -> None:
        """Set the patterns, their credits and their weights from scratch."""

    @abstractmethod
    def _revalue(self, block: Block) -> None:
        """Update the credits or weights from a later block."""

    def _used(self, bits: np.ndarray) -> np.ndarray:
        """The rows for which each pattern counts, from the rows that hold each item."""
        return self._patterns.matches(bits)

    def _opinion(self, bits: np.ndarray, n_rows: int, n_classes: int) -> Opinion:
        return as_shares(self._scores(bits, n_classes), self._class_counts, n_rows)

    @property
    @reads_model
    def patterns_(self) -> pd.DataFrame:
        return pattern_table([self._voter()], self._columns, self._labels)

    @reads_model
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
        voters, rows = [self._voter()], self._encode(X)
        return explanation(
            voters, self._votes, rows, max_patterns, self._columns, self._labels, self._used
        )

    def _start(self) -> None:
        self._class_counts = self._mined_counts = np.zeros(0)
        self._sample: Block | None = None  # of the rows that the patterns were mined from

    def _learn_block(self, block: Block) -> None:
        self._count(block.class_weights())
        if not self._must_mine(block):
            self._revalue(block)
            return
        rows = block if self._sample is None else Block.join([self._sample, block])
        self._mine(rows)
        self._mined_counts = rows.class_weights()
        if self._is_settled():
            room = max(FIT_BLOCK_ROWS, min(SAMPLE_ROWS, SAMPLE_CELLS // rows.X.shape[1]))
            self._sample = evenly_sampled(rows, room)
        else:
            self._sample = copied(rows, max(0, len(rows) - FIT_BLOCK_ROWS), len(rows))

    def _is_settled(self) -> bool:
        """Rows of one class, or without a pattern, would fix a model that can never learn."""
        return bool(len(self._weight) and np.count_nonzero(self._mined_counts) > 1)

    def _must_mine(self, block: Block) -> bool:
        if self._sample is None:  # an ensemble's members keep none, and never mine again
            return not self.n_blocks_
        mined = widened(self._mined_counts, block.n_classes)
        is_new = (mined < FEW_ROWS) & (block.class_weights() > mined)
        return bool(is_new.any()) or not self._is_settled()

    def _count(self, counts: np.ndarray) -> None:
        self._class_counts = widened(self._class_counts, len(counts)) + counts

    def _seconds_to_learn(self, rows: Block) -> float:
        return 2e-7 * rows.X.size + (0 if self.n_blocks_ else 0.02)

    def _forget_categories(self, stale: StaleCodes) -> None:
        if self._sample is not None:
            self._sample = self._sample.without_categories(stale)
        if len(self._class_counts) and (is_stale := self._patterns.mention(stale)).any():
            self._keep(~is_stale)

    def _keep(self, chosen: np.ndarray) -> None:
        self._patterns = self._patterns.take(chosen)
        self._credits, self._weight = self._credits[chosen], self._weight[chosen]

    def _items(self, block: Block, min_support: float) -> Items:
        one_sided = getattr(self, "one_sided", False)
        return find_items(block, self.discretizer, self.n_bins, one_sided, min_support)

    def _emerging(self, block: Block, items: Items, min_growth: float) -> PatternSet:
        """The essential patterns of each class, under `min_support` and this growth rate."""
        mined = mine(
            block,
            items,
            *np.array([[self.min_support], [min_growth]], dtype=np.float64),
            max_length=self.max_length,
            max_candidates=int(self.max_candidates),
            complements=False,
        )
        self._note(mined.search)
        return mined.every_pattern()[0]

    def _note(self, search: LevelSearch) -> None:
        self.truncated_, self.n_candidates_ = search.truncated, search.n_candidates

    def _weigh_rules(self, weight: np.ndarray) -> None:
        """Let each pattern add its weight to the score of its own class."""
        self._credits, self._weight = for_own_class(np.ones(len(weight))), weight

    def _bits(self, tiles: Iterable[np.ndarray]) -> np.ndarray:
        return self._patterns.items.bits(tiles)

    def _scores(self, bits: np.ndarray, n_classes: int) -> np.ndarray:
        return self._patterns.scores(bits, self._credits, self._weight, n_classes)

    def _proba(self, X: np.ndarray) -> np.ndarray:
        return np.concatenate([self._votes(X[rows])[0].T for rows in spans(len(X))])

    def _votes(self, X: np.ndarray) -> np.ndarray:
        return self._opinion(self._bits(by_column(X)), len(X), len(self._class_counts)).proba[None]

    def _voter(self, share: float = 1.0) -> Voter:
        return Voter(self._patterns, self._credits, self._weight, share, self._is_ranked)


def as_shares(scores: np.ndarray, class_counts: np.ndarray, n_rows: int) -> Opinion:
    """The opinion whose probabilities are the shares of scores of shape (classes, padded rows)."""
    opinion = Opinion(np.empty((len(scores), n_rows)), np.zeros(n_rows))
    _normalise(scores, class_counts, opinion.total, opinion.proba)
    return opinion


@kernel
def _normalise(
    scores: np.ndarray, class_counts: np.ndarray, total: np.ndarray, proba: np.ndarray
) -> None:
    """The class shares break ties, and answer where nothing matched."""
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
