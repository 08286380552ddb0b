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
    max_length, discretizer, n_bins, one_sided, max_candidates, block_size, categorical_features
        As in `CAEPClassifier`.

    Attributes
    ----------
    patterns_ : data frame
        Columns `pattern`, `class`, `support`, `growth_rate` and `weight`, which is always 1.
    classes_, truncated_, n_candidates_, n_blocks_, n_rows_
        As in `CAEPClassifier`.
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
