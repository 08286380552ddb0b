"""Classification based on associations (Liu, Hsu and Ma 1998)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block, widened
from skstream_ep._utils.parameters import FRACTION
from skstream_ep.patterns._base import Opinion, PatternClassifier
from skstream_ep.patterns._bits import rows_by_class
from skstream_ep.patterns._items import by_column
from skstream_ep.patterns._pattern_set import PatternSet, hits_by_class
from skstream_ep.patterns._rules import (
    by_precedence,
    confidence,
    covering,
    first_matches,
    mine_rules,
)

LEAST_BELIEF = 0.501  # in the deciding rule's class, so that it is the prediction


class CBAClassifier(PatternClassifier):
    """Classification based on associations: a list of rules, of which the first match decides.

    Rules are ranked by confidence and then support. One joins the list if it gets right a row
    that no earlier rule covers, and the list ends where its training error is least. `fit` or
    the first block gives the rules; later blocks update their confidences, and so their order.

    Parameters
    ----------
    min_support : float, default=0.01
        The least share of all the rows that a rule covers and gets right. A quarter of the rule's
        class is always enough.
    min_confidence : float, default=0.5
        The least share of the rows that a rule covers that it gets right.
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
        The list in order, with columns `pattern`, `class`, `support` (within the class),
        `growth_rate` and `weight`, which is the confidence.
    truncated_ : bool
        Whether the work budget left candidates uncounted, so that patterns may be missing.
    n_candidates_ : int
        How much of the work budget was used.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    B. Liu, W. Hsu and Y. Ma, "Integrating Classification and Association Rule Mining", KDD, 1998.

    Examples
    --------
    >>> from skstream_ep import CBAClassifier
    >>> from skstream_ep.streams import Stagger
    >>> X, y = Stagger(1).take(500)
    >>> model = CBAClassifier().fit(X, y)
    >>> model.score(X, y)
    1.0
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **PatternClassifier._parameter_constraints,
        "min_confidence": [FRACTION],
    }
    _is_ranked = True
    min_confidence: float

    def __init__(
        self,
        *,
        min_support: float = 0.01,
        min_confidence: float = 0.5,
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
        self._patterns = rules = covering(rules, block, depth=1)
        decided, each = self._decided(block), np.arange(len(rules.hits))
        left = block.class_weights() - np.cumsum(np.vstack([np.zeros(block.n_classes), decided]), 0)
        n_right = np.append(0, np.cumsum(decided[each, rules.own])) + left.max(axis=1)
        n_rules = int(n_right.argmax())
        self._undecided = left[n_rules]  # the rows of each class that match no rule
        self._set_rules(rules.take(each[:n_rules]).without_unused_items())

    def _revalue(self, block: Block) -> None:
        undecided = block.class_weights() - self._decided(block).sum(axis=0)
        self._undecided = widened(self._undecided, block.n_classes) + undecided
        self._set_rules(by_precedence(self._patterns.recounted(block)))

    def _set_rules(self, rules: PatternSet) -> None:
        self._patterns = rules
        self._weigh_rules(confidence(rules))

    def _decided(self, block: Block) -> np.ndarray:
        """How many rows of each class each rule is the first to match."""
        used = self._used(self._bits(by_column(block.X)))
        each = np.arange(len(used), dtype=np.int32)[:, None]
        return hits_by_class(used, each, rows_by_class(block.y, block.n_classes))

    def _used(self, bits: np.ndarray) -> np.ndarray:
        one_group = np.zeros(len(self._patterns.hits), dtype=np.int64)
        return first_matches(self._patterns, bits, one_group, depth=1)

    def _opinion(self, bits: np.ndarray, n_rows: int, n_classes: int) -> Opinion:
        """The rule's class gets its smoothed confidence, and the others share the rest by size."""
        hits, shares = self._patterns.hits, self._class_counts / self._class_counts.sum()
        belief = np.maximum((hits[:, 0] + 1) / (hits.sum(axis=1) + 2), LEAST_BELIEF)
        own = self._patterns.scores_of(self._used(bits), self._credits, belief, n_classes)
        own = own[:, :n_rows].astype(np.float64)
        total, others = own.sum(axis=0), (own == 0) * shares[:, None]
        ruled = own + (1 - total) * others / others.sum(axis=0).clip(1e-300)
        proba = np.where(total > 0, ruled, (self._undecided + shares)[:, None])
        return Opinion(proba / proba.sum(axis=0), total)
