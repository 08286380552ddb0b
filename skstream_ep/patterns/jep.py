"""Classification by jumping emerging patterns (Li, Dong and Ramamohanarao 2000)."""

from typing import Any

import numpy as np

from skstream_ep.patterns._counted import CountedClassifier


class JEPClassifier(CountedClassifier):
    """Sums the supports of the matched minimal patterns that occur in one class only.

    `fit` or the first block fixes the patterns; later blocks update their supports.

    Parameters
    ----------
    min_support : float, default=0.001
        The least share of a class's rows that a pattern of that class covers.
    max_length : int or "auto", optional
        The most items in a pattern.
    discretizer, n_bins, one_sided
        How numeric columns become items, as in `CEEPClassifier`.
    max_candidates : int, default=200_000
        The work budget: the most itemsets of two or more items to count. Past it, only the
        strongest itemsets are extended.
    block_size : int, optional
        Rows in a block. By default a block is one `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, optional
        Numeric columns to treat as nominal. Text, category and boolean columns always are.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    patterns_ : data frame
        Columns `pattern`, `class`, `support`, `growth_rate` and `weight`, strongest first.
    truncated_ : bool
        Whether the work budget left candidates uncounted, so that patterns may be missing.
    n_candidates_ : int
        How much of the work budget was used.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.
    """

    def __init__(
        self,
        *,
        min_support: float = 0.001,
        max_length: int | str | None = None,
        discretizer: str = "hybrid",
        n_bins: int = 3,
        one_sided: bool = False,
        max_candidates: int = 200_000,
        block_size: int | None = None,
        categorical_features: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _min_growth(self) -> float:
        return np.inf

    def _values(self) -> np.ndarray:
        return self._patterns.supports[:, 0]
