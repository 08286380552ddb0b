"""Classification based on predictive association rules (Yin and Han 2003)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parameters import COUNT, OPEN_FRACTION, POSITIVE
from skstream_ep.patterns._base import Opinion, PatternClassifier, as_shares
from skstream_ep.patterns._bits import rows_by_class
from skstream_ep.patterns._foil import grow_rules
from skstream_ep.patterns._items import by_column, evenly_sampled
from skstream_ep.patterns._levels import padded
from skstream_ep.patterns._pattern_set import PatternSet
from skstream_ep.patterns._rules import first_matches

MAX_GROWTH_ROWS = 20_000  # rules are grown on a sample of a larger table, and counted on all of it


class CPARClassifier(PatternClassifier):
    """Classification based on predictive association rules, grown greedily as in FOIL.

    Each class's rules grow one item at a time, and the rows that a rule covers lose weight rather
    than leave. A class's score is the mean Laplace accuracy of its best few matched rules. `fit`
    or the first block gives the rules; later blocks update their accuracies.

    Parameters
    ----------
    n_rules : int, default=5
        How many of each class's best matched rules count.
    min_gain : float, default=0.7
        The least gain, by FOIL's measure in nats, for which a rule takes another item.
    decay : float, default=2/3
        The factor on a row's weight each time that a rule covers it.
    max_length : int or None, default=None
        The most items in a rule. None sets no limit.
    discretizer : {"hybrid", "mdlp", "quantile", "snapped"}, default="hybrid"
        Where numeric columns are cut. "hybrid" takes MDLP's best few cuts, and quantiles in the
        columns that MDLP leaves whole. "snapped" takes quantiles, and moves the nearest two
        onto MDLP's best cuts.
    n_bins : int, default=3
        Bins of a column that is cut at quantiles.
    one_sided : bool, default=False
        Whether a numeric item is one side of a cut, rather than the bin between two.
    max_candidates : int, default=5_000_000
        The work budget: the most gains of items to work out, shared equally among the classes.
    block_size : int, default=None
        Rows in a block. None makes a block of each `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    patterns_ : data frame
        Columns `pattern`, `class`, `support`, `growth_rate` and `weight`, which is the Laplace
        accuracy. The most accurate come first.
    truncated_ : bool
        Whether the work budget left candidates uncounted, so that patterns may be missing.
    n_candidates_ : int
        How much of the work budget was used.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    X. Yin and J. Han, "CPAR: Classification based on Predictive Association Rules", SDM, 2003.

    Examples
    --------
    >>> from skstream_ep import CPARClassifier
    >>> from skstream_ep.streams import Stagger
    >>> X, y = Stagger(1).take(500)
    >>> model = CPARClassifier().fit(X, y)
    >>> model.score(X, y)
    1.0
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **PatternClassifier._parameter_constraints,
        "n_rules": [COUNT],
        "min_gain": [POSITIVE],
        "decay": [OPEN_FRACTION],
        "max_length": [COUNT, None],
    }
    _adjustable = ("n_rules",)
    _is_ranked = True
    n_rules: int
    min_gain: float
    decay: float
    max_length: int | None

    def __init__(
        self,
        *,
        n_rules: int = 5,
        min_gain: float = 0.7,
        decay: float = 2 / 3,
        max_length: int | None = None,
        discretizer: str = "hybrid",
        n_bins: int = 3,
        one_sided: bool = False,
        max_candidates: int = 5_000_000,
        block_size: int | None = None,
        categorical_features: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _mine(self, block: Block) -> None:
        sample, items = evenly_sampled(block, MAX_GROWTH_ROWS), self._items(block, 1e-300)
        bits, members = items.bits(by_column(sample.X)), rows_by_class(sample.y, block.n_classes)
        everyone, classes = np.bitwise_or.reduce(members), np.unique(block.y)
        max_steps = max(1, self.max_candidates // (len(classes) * max(1, len(bits))))
        limits = (self.min_gain, self.decay, self.max_length or len(bits), max_steps)
        itemsets, own, steps = [np.empty((0, 1))], [], []
        for c in classes:
            rules, n_steps = grow_rules(bits, members[c], everyone, *limits)
            itemsets += [np.array([rule]) for rule in rules]
            own += [c] * len(rules)
            steps.append(n_steps)
        self.truncated_, self.n_candidates_ = max(steps) >= max_steps, sum(steps) * len(bits)
        uncounted = PatternSet.of_classes(
            items, padded(itemsets), np.array(own, np.int64), np.zeros((len(own), 2)), block.y
        )
        self._patterns = uncounted._replace(sizes=uncounted.hits).without_unused_items()
        self._revalue(block)

    def _revalue(self, block: Block) -> None:
        rules = self._patterns.recounted(block)
        accuracy = (rules.hits[:, 0] + 1) / (rules.hits.sum(axis=1) + block.n_classes)
        order = np.argsort(-accuracy, kind="stable")
        self._patterns = rules.take(order)
        self._weigh_rules(accuracy[order])

    def _used(self, bits: np.ndarray) -> np.ndarray:
        return first_matches(self._patterns, bits, self._patterns.own, self.n_rules)

    def _opinion(self, bits: np.ndarray, n_rows: int, n_classes: int) -> Opinion:
        used = self._used(bits)
        sums, n_used = (
            self._patterns.scores_of(used, self._credits, weight, n_classes)
            for weight in (self._weight, np.ones(len(used)))
        )
        return as_shares(sums / n_used.clip(1), self._class_counts, n_rows)
