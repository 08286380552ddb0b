"""Classification by jumping emerging patterns (Li, Dong and Ramamohanarao 2000)."""

from typing import Any

import numpy as np

from skstream_ep._rows import Block
from skstream_ep.patterns._counted import CountedClassifier


class JEPClassifier(CountedClassifier):
    """Sums the supports of the matched minimal patterns that occur in one class only."""

    def __init__(
        self,
        *,
        min_support: float = 0.01,
        max_length: int | None = None,
        discretizer: str = "quantile_thresholds",
        n_bins: int = 4,
        max_candidates: int = 200_000,
        block_size: int | None = None,
        categorical_features: Any = None,
    ) -> None:
        self.min_support = min_support
        self.max_length = max_length
        self.discretizer = discretizer
        self.n_bins = n_bins
        self.max_candidates = max_candidates
        self.block_size = block_size
        self.categorical_features = categorical_features

    def _min_growth(self) -> float:
        return np.inf

    def _values(self, block: Block) -> np.ndarray:
        return self._patterns.supports[:, 0]
