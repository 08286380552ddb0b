"""Classification by essential emerging patterns (Chen 2007)."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import COUNT, Interval, StrOptions
from skstream_ep.base import reads_model
from skstream_ep.patterns._base import GROWTH, SUPPORT, Opinion, PatternClassifier, as_shares
from skstream_ep.patterns._display import target_names
from skstream_ep.patterns._items import Items, by_column, evenly_sampled
from skstream_ep.patterns._logistic import descend, first_logits, softmax_of
from skstream_ep.patterns._miner import Mined, mine
from skstream_ep.patterns._pattern_set import PatternSet, for_own_class
from skstream_ep.patterns._search import Choice, climb
from skstream_ep.patterns._weights import reweighted

SUPPORTS = np.array([0.01, 0.04, 0.1, 0.2])
GROWTHS = np.array([1.5, 2.2, 3.5, 7, 20, np.inf])  # a finer grid overfits the folds
GRID_CANDIDATES, FIXED_CANDIDATES = 20_000, 1_000_000
MAX_SEARCH_ROWS = 20_000
MAX_SEARCH_VOTES = 2_000_000  # rows times classes times pairs of thresholds
ROWS_AN_ITEM = 10  # a longer pattern needs more rows behind it, or it is likely to be chance
MANY_CLASSES = 50  # above this, the search is coarser and common to all classes


class CEEPClassifier(PatternClassifier):
    """Classification by essential emerging patterns: short rules that you can read.

    A pattern is essential when it reaches both thresholds and none of its subsets does. Each
    pattern that a row matches adds its weight times GR/(GR+1) to the score of its class, where
    GR is its growth rate. `fit` or the first block gives the patterns; later blocks adjust their
    weights. `min_growth="auto"` is the method of the thesis.

    Parameters
    ----------
    min_support : float or "auto", default="auto"
        The least share of a class's rows that a pattern of that class covers. "auto" chooses by
        cross-validation. When `min_growth` is "all" it is 0.01, and ten rows for each item after
        the first, or a quarter of the class if that is less.
    min_growth : float, "auto" or "all", default="all"
        The least growth rate, above 1: support in the class over support in the rest. "auto"
        chooses by cross-validation. "all" pools the patterns of 1.5, 2.2, 3.5, 7, 20 and infinity.
    max_length : int, "auto" or None, default=None
        The most items in a pattern. "auto" is the greatest length, at least 2, for which
        `max_candidates` covers every itemset. None sets no limit.
    per_class : bool, default=True
        Whether "auto" may choose another growth rate for each class.
    n_folds : int, default=10
        Folds of the threshold search.
    weight_rule : {"auto", "logistic", "thesis"}, default="auto"
        "logistic" takes the scores as logits, and moves the weights down the log loss. "thesis"
        only raises the patterns of misclassified rows, also adds 1/(GR+1) to the class that a
        pattern speaks against, and gives the scores' shares as probabilities. "auto" is
        "logistic" when `min_growth` is "all".
    delta : float, default=4
        The size of the first round's change in pattern weights.
    max_rounds : int, default=20
        The most rounds of weighting on a block; the logistic rule takes one on each block after
        the first. 0 leaves the weights as they start.
    discretizer : {"hybrid", "mdlp", "quantile", "snapped"}, default="hybrid"
        Where numeric columns are cut. "hybrid" takes MDLP's best few cuts, and quantiles in the
        columns that MDLP leaves whole. "snapped" takes quantiles, and moves the nearest two
        onto MDLP's best cuts.
    n_bins : int, default=3
        Bins of a column that is cut at quantiles.
    one_sided : bool, default=False
        Whether a numeric item is one side of a cut, rather than the bin between two.
    max_candidates : int or "auto", default="auto"
        The work budget: the most itemsets of two or more items to count. Past it, only the
        strongest itemsets are extended. "auto" is 1,000,000 when both thresholds are numbers,
        and otherwise 20,000.
    block_size : int, default=None
        Rows in a block. None makes a block of each `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    random_state : int or RandomState, default=None
        Shuffles the rows for the folds and the logistic rule. None takes a fixed order.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    patterns_ : data frame
        Columns `pattern`, `class`, `support`, `growth_rate` and `weight`, strongest first. Among
        three or more classes, the thesis's rule adds patterns of complements, as "not LABEL".
    min_support_ : float
        The support threshold in use.
    min_growth_ : dict
        The least growth threshold in use for each value of the `class` column.
    truncated_ : bool
        Whether the work budget left candidates uncounted, so that patterns may be missing.
    n_candidates_ : int
        How much of the work budget was used.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    Chen Chongchao, "Research on Data Stream Classification Algorithms Based on Emerging
    Patterns" (in Chinese), master's thesis, Zhengzhou University, 2007.

    Examples
    --------
    >>> from skstream_ep import CEEPClassifier
    >>> from skstream_ep.streams import Stagger
    >>> X, y = Stagger(1).take(500)
    >>> model = CEEPClassifier().fit(X, y)
    >>> model.score(X, y)
    1.0
    >>> model.explain(X[y == 1][:1], max_patterns=1)["pattern"].item()
    'colour = green'
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **PatternClassifier._parameter_constraints,
        "min_support": [SUPPORT, StrOptions({"auto"})],
        "min_growth": [GROWTH, StrOptions({"auto", "all"})],
        "per_class": ["boolean"],
        "n_folds": [Interval(Integral, 2, 100, closed="both")],
        "weight_rule": [StrOptions({"auto", "logistic", "thesis"})],
        "delta": [Interval(Real, 0, 1e6, closed="right")],
        "max_rounds": [Interval(Integral, 0, None, closed="left")],
        "max_candidates": [COUNT, StrOptions({"auto"})],
        "random_state": ["random_state"],
    }
    _adjustable = ("delta", "max_rounds")
    min_growth: float | str
    per_class: bool
    n_folds: int
    weight_rule: str
    delta: float
    max_rounds: int
    random_state: Any
    _intercept: np.ndarray | None  # of each class's logit; None under the thesis's rule

    def __init__(
        self,
        *,
        min_support: float | str = "auto",
        min_growth: float | str = "all",
        max_length: int | str | None = None,
        per_class: bool = True,
        n_folds: int = 10,
        weight_rule: str = "auto",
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
    @reads_model
    def min_growth_(self) -> dict[Any, float]:
        names = target_names(self._targets, self._labels).tolist()
        return dict(zip(names, self._growths.tolist(), strict=True))

    def _mine(self, block: Block) -> None:
        self._find_patterns(block, must_judge=False)
        if self._intercept is not None:  # the rows may be sorted, which misleads gradient descent
            block = block.take(self._generator().permutation(len(block)))
        self._adjust(self._bits(by_column(block.X)), block, is_first=True)

    def _revalue(self, block: Block) -> None:
        if self.max_rounds:
            self._adjust(self._bits(by_column(block.X)), block, is_first=False)

    def _opinion(self, bits: np.ndarray, n_rows: int, n_classes: int) -> Opinion:
        return self._opinion_from(self._scores(bits, n_classes), n_rows)

    def _opinion_from(self, scores: np.ndarray, n_rows: int) -> Opinion:
        if self._intercept is None:
            return as_shares(scores, self._class_counts, n_rows)
        return Opinion(*softmax_of(scores, self._intercept, n_rows))

    def _adjust(
        self, bits: np.ndarray, block: Block, is_first: bool, scores: np.ndarray | None = None
    ) -> None:
        """Fit the weights to a block, whose `scores` under the present ones may be known."""
        model = (self._patterns, self._credits, self._weight)
        delta, n_rounds = float(self.delta), self.max_rounds
        if self._intercept is not None:
            n_rounds = n_rounds if is_first else min(n_rounds, 1)
            self._weight, self._intercept = descend(
                *model, self._intercept, bits, block, delta, n_rounds
            )
        elif n_rounds:
            scores = self._scores(bits, block.n_classes) if scores is None else scores
            self._weight = reweighted(
                *model, bits, scores, block.y, self._class_counts, delta, n_rounds
            )

    def _find_patterns(self, block: Block, must_judge: bool) -> float:
        """Set the patterns and their first weights. If asked, return their held-out error."""
        is_pooled, (supports, growths) = self.min_growth == "all", self._grid(block)
        items, n_pairs = self._items(block, supports[0]), len(supports) * len(growths)
        must_search = n_pairs > 1 and not is_pooled
        has_folds = must_search or must_judge
        sample = self._search_rows(block, n_pairs) if has_folds else block
        judged = mined = self._mined(sample, items, supports, growths, has_folds)
        choice = Choice(0, np.zeros(len(mined.credited), dtype=np.int64), np.nan)
        if must_search or (must_judge and not self._is_logistic()):
            choice = climb(mined, self.per_class and mined.problem.n_classes <= MANY_CLASSES)
        support, growth = choice.support, choice.growth * (not is_pooled)
        self.min_support_, self._growths = float(supports[support]), growths[growth]
        if len(sample) < len(block):
            if not is_pooled:
                growths, growth = np.unique(self._growths, return_inverse=True)
            mined, support = self._mined(block, items, supports[[support]], growths, False), 0
        self._note(mined.search)
        self._targets = mined.credited
        if is_pooled:
            scale = self._set_patterns(*self._pooled(mined), block)
        else:
            scale = self._set_patterns(mined.patterns(support, growth), 1, block)
        if self._intercept is None or not must_judge:
            return choice.error
        scores = judged.held_out_scores(choice.support, None if is_pooled else choice.growth)
        intercept = self._intercept[judged.credited[:, 0]]
        proba, _ = softmax_of(scores * np.float32(scale), intercept, len(sample))
        return float(np.mean((1 - proba[judged.y, np.arange(len(sample))]) ** 2))

    def _set_patterns(self, patterns: PatternSet, n_votes: np.ndarray | int, block: Block) -> float:
        """Start each pattern's weight at its number of votes times a scale, which is returned."""
        self._patterns, self._credits = patterns, patterns.odds
        weight, scale, self._intercept = np.ones(len(patterns.hits)) * n_votes, 1.0, None
        if self._is_logistic():
            self._credits = for_own_class(self._credits[:, 0])
            scale, self._intercept = first_logits(patterns, self._credits, weight, block)
        self._weight = scale * weight
        return scale

    def _pooled(self, mined: Mined) -> tuple[PatternSet, np.ndarray]:
        """The patterns under any growth threshold, and under how many each is one."""
        patterns, n_votes = mined.every_pattern()
        if self.min_support != "auto":
            return patterns, n_votes
        enough = np.minimum(ROWS_AN_ITEM * (patterns.lengths - 1), patterns.sizes[:, 0] / 4)
        kept = np.flatnonzero(patterns.hits[:, 0] >= enough)
        return patterns.take(kept).without_unused_items(), n_votes[kept]

    def _is_logistic(self) -> bool:
        rule = self.weight_rule
        return self.min_growth == "all" if rule == "auto" else rule == "logistic"

    def _grid(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The support and growth thresholds to mine under."""
        supports = SUPPORTS if self.min_support == "auto" else np.array([self.min_support], float)
        growth = self.min_growth
        growths = GROWTHS if isinstance(growth, str) else np.array([growth], float)
        if np.count_nonzero(block.class_weights()) > MANY_CLASSES:
            return supports[:1], growths[::-2][::-1].copy()
        return (supports[:1] if growth == "all" else supports), growths

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(0) if self.random_state is None else self._rng()

    def _search_rows(self, block: Block, n_pairs: int) -> Block:
        """The rows to cross-validate on: all, or a sample that holds every class."""
        if self.random_state is not None:
            block = block.take(self._rng().permutation(len(block)))
        n_classes = int(np.count_nonzero(np.bincount(block.y)))
        return evenly_sampled(block, min(MAX_SEARCH_ROWS, MAX_SEARCH_VOTES // n_classes // n_pairs))

    def _mined(
        self, block: Block, items: Items, supports: np.ndarray, growths: np.ndarray, has_folds: bool
    ) -> Mined:
        budget = self.max_candidates
        if budget == "auto":
            is_grid = isinstance(self.min_support, str) or isinstance(self.min_growth, str)
            budget = GRID_CANDIDATES if is_grid else FIXED_CANDIDATES
        return mine(
            block,
            items,
            supports,
            growths,
            max_length=self.max_length,
            max_candidates=int(budget),
            n_folds=int(self.n_folds) if has_folds else 1,
            complements=not self._is_logistic(),
        )
