"""Classification based on multiple association rules (Li, Han and Pei 2001)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import COUNT, FRACTION
from skstream_ep.patterns._base import PatternClassifier
from skstream_ep.patterns._pattern_set import PatternSet
from skstream_ep.patterns._rules import covering, mine_rules

SIGNIFICANT = 3.841  # chi-squared with one degree of freedom, at 5%


class CMARClassifier(PatternClassifier):
    """Classification based on multiple association rules, which vote by weighted chi-squared.

    A rule is kept if it is more confident than its generalisations, is significantly and
    positively correlated with its class, and gets right a row that few better rules cover. `fit`
    or the first block gives the rules; later blocks update their weights.

    Parameters
    ----------
    min_support : float, default=0.01
        The least share of all the rows that a rule covers and gets right. A quarter of the rule's
        class is always enough.
    min_confidence : float, default=0.5
        The least share of the rows that a rule covers that it gets right.
    coverage : int, default=4
        How many kept rules must cover a training row before it stops counting.
    max_length : int, "auto" or None, default=None
        The most items in a pattern. "auto" is the greatest length, at least 2, for which
        `max_candidates` covers every itemset. None sets no limit.
    discretizer : {"hybrid", "mdlp", "quantile", "snapped"}, default="hybrid"
        Where numeric columns are cut. "hybrid" takes MDLP's best few cuts, and quantiles in the
        columns that MDLP leaves whole. "snapped" takes quantiles, and moves the nearest two
        onto MDLP's best cuts.
    n_bins : int, default=3
        Bins of a column that is cut at quantiles.
    one_sided : bool, default=False
        Whether a numeric item is one side of a cut, rather than the bin between two.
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
        Columns `pattern`, `class`, `support` (within the class), `growth_rate` and `weight`, which
        is the square of the rule's chi-squared over the greatest that its margins allow.
    truncated_ : bool
        Whether the work budget left candidates uncounted, so that patterns may be missing.
    n_candidates_ : int
        How much of the work budget was used.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    W. Li, J. Han and J. Pei, "CMAR: Accurate and Efficient Classification Based on Multiple
    Class-Association Rules", ICDM, 2001.

    Examples
    --------
    >>> from skstream_ep import CMARClassifier
    >>> from skstream_ep.streams import Stagger
    >>> X, y = Stagger(1).take(500)
    >>> model = CMARClassifier().fit(X, y)
    >>> model.score(X, y)
    1.0
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **PatternClassifier._parameter_constraints,
        "min_confidence": [FRACTION],
        "coverage": [COUNT],
    }
    min_confidence: float
    coverage: int

    def __init__(
        self,
        *,
        min_support: float = 0.01,
        min_confidence: float = 0.5,
        coverage: int = 4,
        max_length: int | str | None = None,
        discretizer: str = "hybrid",
        n_bins: int = 3,
        one_sided: bool = False,
        max_candidates: int = 80_000,
        block_size: int | None = None,
        categorical_features: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _mine(self, block: Block) -> None:
        items = self._items(block, self.min_support)
        rules, search = mine_rules(
            block,
            items,
            self.min_support,
            self.min_confidence,
            self.max_length,
            self.max_candidates,
        )
        self._note(search)
        rules = rules.take(_chi_squared(rules, rules.hits[:, 0]) >= SIGNIFICANT)
        self._set_rules(covering(rules, block, self.coverage))

    def _revalue(self, block: Block) -> None:
        self._set_rules(self._patterns.recounted(block))

    def _set_rules(self, rules: PatternSet) -> None:
        most_hits = np.minimum(rules.hits.sum(axis=1), rules.sizes[:, 0])
        actual, greatest = _chi_squared(rules, rules.hits[:, 0]), _chi_squared(rules, most_hits)
        self._patterns = rules
        self._weigh_rules(actual**2 / greatest.clip(1e-300))


def _chi_squared(rules: PatternSet, hits: np.ndarray) -> np.ndarray:
    """Of rules with their own margins and so many hits; 0 unless the correlation is positive."""
    n_covered, n_rows = rules.hits.sum(axis=1), rules.sizes.sum(axis=1)
    excess = np.maximum(hits * n_rows - n_covered * rules.sizes[:, 0], 0)
    margins = n_covered * (n_rows - n_covered) * rules.sizes.prod(axis=1)
    return n_rows * excess**2 / margins.clip(1)
