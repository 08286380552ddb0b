"""Bayesian classification by emerging patterns (Fan and Ramamohanarao 2003)."""

from numbers import Integral
from typing import Any

import numpy as np

from skstream_ep._data.block import Block, widened
from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.maths import softmax
from skstream_ep._utils.parameters import COUNT, POSITIVE, Interval
from skstream_ep.patterns._base import GROWTH, Opinion, PatternClassifier
from skstream_ep.patterns._bits import WORD, covered, lowest_bit, rows_by_class
from skstream_ep.patterns._items import by_column
from skstream_ep.patterns._pattern_set import PatternSet, hits_by_class
from skstream_ep.patterns._rules import covering

MIN_HITS = 5  # rows of its class that a pattern must cover


class BCEPClassifier(PatternClassifier):
    """Bayesian classification by emerging patterns: naive Bayes with patterns as factors.

    A row's items are covered by the strongest essential patterns that it matches, and what is left
    by single items. Each contributes the probability of its new items, given the class and its
    items already covered. `fit` or the first block gives the patterns; later blocks add to the
    counts.

    Parameters
    ----------
    min_support : float, default=0.01
        The least share of a class's rows that a pattern of that class covers. It must also cover
        five rows.
    min_growth : float, default=5
        The least growth rate, above 1: support in the class over support in the rest.
    coverage : int, default=4
        A pattern is kept only if it covers a row of its class that fewer than this many stronger
        patterns cover.
    smoothing : float, default=1
        How many rows, shared among the classes by their sizes, are added to each itemset's count.
    max_length : int, default=2
        The most items in a pattern, up to 8.
    discretizer : {"hybrid", "mdlp", "quantile", "snapped"}, default="hybrid"
        Where numeric columns are cut. "hybrid" takes MDLP's best few cuts, and quantiles in the
        columns that MDLP leaves whole. "snapped" takes quantiles, and moves the nearest two
        onto MDLP's best cuts.
    n_bins : int, default=3
        Bins of a column that is cut at quantiles.
    max_candidates : int, default=80_000
        The work budget: the most itemsets of two or more items to count. Past it, only the
        strongest itemsets are extended.
    block_size : int, default=None
        Rows in a block. None makes a block of each `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    patterns_ : data frame
        The patterns and then the single items, in the order in which they are tried. The columns
        are `pattern`, `class`, `support`, `growth_rate` and `weight`, which is the strength:
        support * GR/(GR+1), where GR is the growth rate.
    truncated_ : bool
        Whether the work budget left candidates uncounted, so that patterns may be missing.
    n_candidates_ : int
        How much of the work budget was used.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    H. Fan and K. Ramamohanarao, "A Bayesian Approach to Use Emerging Patterns for
    Classification", Australasian Database Conference, 2003.

    Examples
    --------
    >>> from skstream_ep import BCEPClassifier
    >>> from skstream_ep.streams import Stagger
    >>> X, y = Stagger(1).take(500)
    >>> model = BCEPClassifier().fit(X, y)
    >>> model.score(X, y)
    1.0
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **PatternClassifier._parameter_constraints,
        "min_growth": [GROWTH],
        "coverage": [COUNT],
        "smoothing": [POSITIVE],
        "max_length": [Interval(Integral, 1, 8, closed="both")],
    }
    _adjustable = ("smoothing",)
    _is_ranked = True
    min_growth: float
    coverage: int
    smoothing: float

    def __init__(
        self,
        *,
        min_support: float = 0.01,
        min_growth: float = 5.0,
        coverage: int = 4,
        smoothing: float = 1.0,
        max_length: int = 2,
        discretizer: str = "hybrid",
        n_bins: int = 3,
        max_candidates: int = 80_000,
        block_size: int | None = None,
        categorical_features: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _mine(self, block: Block) -> None:
        items = self._items(block, self.min_support)
        found = self._emerging(block, items, self.min_growth)
        found = _by_strength(found.take((found.hits[:, 0] >= MIN_HITS) & (found.lengths > 1)))
        found = covering(found, block, self.coverage)
        singles = np.arange(len(items.column), dtype=np.int32)[:, None]
        members = rows_by_class(block.y, block.n_classes)
        hits = hits_by_class(items.bits(by_column(block.X)), singles, members)
        own = (hits / block.class_weights().clip(1)).argmax(axis=1)
        inside = hits[singles[:, 0], own]
        counts = np.column_stack([inside, hits.sum(axis=1) - inside])
        alone = PatternSet.of_classes(items, singles, own, counts, block.y).take(inside > 0)
        self._patterns = PatternSet.join([found, _by_strength(alone)]).with_distinct_items()
        self._parts, self._part_of = _parts(self._patterns.itemsets)
        self._part_counts = np.zeros((len(self._parts), 0))
        self._counted = np.zeros(0)  # the rows of each class behind those counts
        self._count_parts(block)

    def _revalue(self, block: Block) -> None:
        self._patterns = self._patterns.recounted(block)
        self._count_parts(block)

    def _count_parts(self, block: Block) -> None:
        members = rows_by_class(block.y, block.n_classes)
        hits = hits_by_class(self._bits(by_column(block.X)), self._parts, members)
        counts = self._part_counts = widened(self._part_counts, block.n_classes) + hits
        sizes = self._counted = widened(self._counted, block.n_classes) + block.class_weights()
        # P(part | class) is P(class | part) / P(class) but for a factor that all classes share.
        lift = counts * sizes.sum() / sizes.clip(1) + self.smoothing
        self._log_support = np.log(np.vstack([lift, np.ones(len(sizes))]))  # last: of no item
        self._weigh_rules(_strength(self._patterns))

    def _keep(self, chosen: np.ndarray) -> None:
        super()._keep(chosen)
        self._part_of = self._part_of[chosen]

    def _product(self, bits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log of each padded row's probability with each class, and where patterns count."""
        logs = np.tile(np.log(self._class_counts + 1), (bits.shape[1] * WORD, 1))
        used = np.empty((len(self._weight), bits.shape[1]), dtype=np.int64)
        taken = np.empty((len(bits), 1), dtype=np.int64)
        _multiply(
            bits, self._patterns.itemsets, self._part_of, self._log_support, taken, used, logs
        )
        return logs, used

    def _used(self, bits: np.ndarray) -> np.ndarray:
        return self._product(bits)[1]

    def _opinion(self, bits: np.ndarray, n_rows: int, n_classes: int) -> Opinion:
        return Opinion(softmax(self._product(bits)[0][:n_rows].T, axis=0), np.ones(n_rows))


def _strength(patterns: PatternSet) -> np.ndarray:
    return patterns.supports[:, 0] * patterns.odds[:, 0]


def _by_strength(patterns: PatternSet) -> PatternSet:
    return patterns.take(np.lexsort((patterns.lengths, -_strength(patterns))))


def _parts(itemsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The itemsets' distinct subsets, and which each mask of an itemset's places picks, or -1."""
    width = itemsets.shape[1]
    is_picked = np.arange(2**width)[:, None] >> np.arange(width) & 1
    subsets = -np.sort(-np.where(is_picked, itemsets[:, None], -1), axis=2).reshape(-1, width)
    parts, index = np.unique(subsets, axis=0, return_inverse=True)  # the empty one comes first
    return parts[1:], index.reshape(len(itemsets), 2**width) - 1


@kernel
def _multiply(
    bits: np.ndarray,
    itemsets: np.ndarray,
    part_of: np.ndarray,
    log_support: np.ndarray,
    taken: np.ndarray,
    used: np.ndarray,
    logs: np.ndarray,
) -> None:
    """Add log P(pattern | class) - log P(its covered items | class) where it covers a new item."""
    for w in range(bits.shape[1]):
        for item in range(len(taken)):
            taken[item, 0] = 0
        for i in range(len(itemsets)):
            rows = used[i, w] = covered(bits, itemsets, i, w) & ~covered(taken, itemsets, i, 0)
            while rows:
                b, mask = lowest_bit(rows), 0
                rows &= rows - 1
                for place, item in enumerate(itemsets[i]):
                    if item >= 0:
                        mask |= (taken[item, 0] >> b & 1) << place
                        taken[item, 0] |= 1 << b
                whole, given = part_of[i, -1], part_of[i, mask]
                for c in range(logs.shape[1]):
                    logs[w * WORD + b, c] += log_support[whole, c] - log_support[given, c]
