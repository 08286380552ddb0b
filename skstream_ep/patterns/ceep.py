"""Classification by essential emerging patterns (Chen 2007)."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import COUNT, Interval, StrOptions
from skstream_ep.patterns._base import GROWTH, SUPPORT, PatternClassifier
from skstream_ep.patterns._display import target_names
from skstream_ep.patterns._items import Items, by_column, evenly_sampled
from skstream_ep.patterns._miner import Mined, mine
from skstream_ep.patterns._search import climb
from skstream_ep.patterns._weights import reweighted

AUTO = StrOptions({"auto"})
CEEP_CONSTRAINTS: dict[str, list[Any]] = {
    "min_support": [SUPPORT, AUTO],
    "min_growth": [GROWTH, AUTO],
    "per_class": ["boolean"],
    "n_folds": [Interval(Integral, 2, 100, closed="both")],
    "delta": [Interval(Real, 0, 1e6, closed="right")],
    "max_rounds": [Interval(Integral, 0, None, closed="left")],
    "max_candidates": [COUNT, AUTO],
    "random_state": ["random_state"],
}
SUPPORTS = np.array([0.01, 0.04, 0.1, 0.2])
GROWTHS = np.array([1.5, 2.2, 3.5, 7, 20, np.inf])  # a finer grid overfits the folds
SEARCH_CANDIDATES, FIXED_CANDIDATES = 20_000, 1_000_000
MAX_SEARCH_ROWS = 20_000
MAX_SEARCH_VOTES = 2_000_000  # rows times classes times pairs of thresholds
MANY_CLASSES = 50  # above this, the search is coarser and common to all classes


class CEEPClassifier(PatternClassifier):
    """Scores each class by the essential emerging patterns that a row matches.

    A pattern is essential when it reaches both thresholds and none of its subsets does. It
    adds GR/(GR+1) to the score of its class, and 1/(GR+1) to that of the class it speaks
    against, both times its weight. A row that matches nothing gets the class shares.
    `fit` or the first block fixes the patterns; later blocks adjust their weights.

    Parameters
    ----------
    min_support : float or "auto", default="auto"
        The least share of a class's rows that a pattern of that class covers. "auto" chooses
        by cross-validation.
    min_growth : float or "auto", default="auto"
        The least growth rate, above 1: support in the class over support in the rest.
    max_length : int or "auto", optional
        The most items in a pattern. "auto" is the greatest length, at least 2, for which
        `max_candidates` covers every itemset.
    per_class : bool, default=True
        Whether "auto" may choose another growth rate for each class.
    n_folds : int, default=10
        Folds of the threshold search.
    delta : float, default=4
        The size of the first round's rise in pattern weights.
    max_rounds : int, default=20
        The most rounds of weighting on a block. 0 leaves every weight at 1.
    discretizer : {"hybrid", "mdlp", "quantile"}, default="hybrid"
        Where numeric columns are cut. "hybrid" takes MDLP's best few cuts, and quantiles in the
        columns that MDLP leaves whole.
    n_bins : int, default=3
        Bins of a column that is cut at quantiles.
    one_sided : bool, default=False
        Whether a numeric item is one side of a cut, rather than the bin between two.
    max_candidates : int or "auto", default="auto"
        The work budget: the most itemsets of two or more items to count. Past it, only the
        strongest itemsets are extended. "auto" is 1,000,000 when both thresholds are numbers,
        and otherwise 20,000.
    block_size : int, optional
        Rows in a block. By default a block is one `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, optional
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    random_state : int or RandomState, optional
        Shuffles the rows before they are dealt to the folds. By default they are dealt in order.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    patterns_ : data frame
        Columns `pattern`, `class`, `support`, `growth_rate` and `weight`, strongest first. With
        three or more classes it includes the patterns of complements, as class "not LABEL".
    min_support_ : float
        The support threshold in use.
    min_growth_ : dict
        The growth threshold in use for each value of the `class` column.
    truncated_ : bool
        Whether the work budget left candidates uncounted, so that patterns may be missing.
    n_candidates_ : int
        How much of the work budget was used.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **PatternClassifier._parameter_constraints,
        **CEEP_CONSTRAINTS,
    }
    min_support: float | str
    min_growth: float | str
    per_class: bool
    n_folds: int
    delta: float
    max_rounds: int
    max_candidates: int | str
    random_state: Any

    def __init__(
        self,
        *,
        min_support: float | str = "auto",
        min_growth: float | str = "auto",
        max_length: int | str | None = None,
        per_class: bool = True,
        n_folds: int = 10,
        delta: float = 4.0,
        max_rounds: int = 20,
        discretizer: str = "hybrid",
        n_bins: int = 3,
        one_sided: bool = False,
        max_candidates: int | str = "auto",
        block_size: int | None = None,
        categorical_features: Any = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def min_growth_(self) -> dict[Any, float]:
        self._check_fitted()
        names = target_names(self._targets, self._labels).tolist()
        return dict(zip(names, self._growths.tolist(), strict=True))

    def _mine(self, block: Block) -> None:
        self._mine_and_judge(block, always_judge=False)

    def _mine_and_judge(self, block: Block, always_judge: bool) -> float:
        """Return the cross-validated mean squared error, or NaN if nothing called for folds."""
        supports = SUPPORTS if self.min_support == "auto" else np.array([self.min_support], float)
        growths = GROWTHS if self.min_growth == "auto" else np.array([self.min_growth], float)
        has_many_classes = np.count_nonzero(block.class_weights()) > MANY_CLASSES
        if has_many_classes:
            supports, growths = supports[:1], growths[::-2][::-1].copy()
        items, error = self._items(block, supports[0]), np.nan
        if always_judge or len(supports) * len(growths) > 1:
            sample = self._search_rows(block, len(supports) * len(growths))
            mined = self._mined(sample, items, supports, growths, self.n_folds)
            support, growth, error = climb(mined, self.per_class and not has_many_classes)
            if len(sample) < len(block):
                supports, support = supports[support : support + 1], 0
                growths, growth = np.unique(growths[growth], return_inverse=True)
                mined = self._mined(block, items, supports, growths, 1)
        else:
            mined = self._mined(block, items, supports, growths, 1)
            support, growth = 0, np.zeros(len(mined.credited), dtype=np.int64)
        self._patterns = mined.patterns(support, growth)
        self._credits, self._weight = self._patterns.odds, np.ones(len(self._patterns.hits))
        self._targets, self._growths = mined.credited, growths[growth]
        self.min_support_ = float(supports[support])
        self.truncated_, self.n_candidates_ = mined.truncated, mined.n_candidates
        self._revalue(block)
        return error

    def _search_rows(self, block: Block, n_pairs: int) -> Block:
        """The rows to cross-validate on: all, or a sample that holds every class."""
        if self.random_state is not None:
            block = block.take(self._rng().permutation(len(block)))
        n_classes = int(np.count_nonzero(np.bincount(block.y)))
        return evenly_sampled(block, min(MAX_SEARCH_ROWS, MAX_SEARCH_VOTES // n_classes // n_pairs))

    def _mined(
        self, block: Block, items: Items, supports: np.ndarray, growths: np.ndarray, n_folds: int
    ) -> Mined:
        budget = self.max_candidates
        if isinstance(budget, str):
            is_searching = "auto" in (self.min_support, self.min_growth)
            budget = SEARCH_CANDIDATES if is_searching else FIXED_CANDIDATES
        return mine(
            block,
            items,
            supports,
            growths,
            max_length=self.max_length,
            max_candidates=int(budget),
            n_folds=int(n_folds),
        )

    def _revalue(self, block: Block) -> None:
        if self.max_rounds:
            self._adjust(*self._scores(by_column(block.X), block.n_classes), block.y)

    def _adjust(self, bits: np.ndarray, scores: np.ndarray, y: np.ndarray) -> None:
        self._weight = reweighted(
            self._patterns,
            self._credits,
            self._weight,
            bits,
            scores,
            y,
            self._class_counts,
            float(self.delta),
            self.max_rounds,
        )

    def _learn_as_candidate(self, block: Block) -> float:
        """Learn an ensemble's block as the first; return the cross-validated error on it."""
        self._count(block)
        error = self._mine_and_judge(block, always_judge=True)
        self._unmined, self.n_blocks_, self.n_rows_ = None, 1, len(block)
        return error

    def _learn_as_member(
        self, block: Block, tiles: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Adjust to an ensemble's block; return the opinion on it from before the adjustment."""
        bits, scores = self._scores(tiles, block.n_classes)
        opinion = self._opinion(scores, len(block))
        self._count(block)
        self._adjust(bits, scores, block.y)
        self.n_blocks_ += 1
        self.n_rows_ += len(block)
        return opinion
