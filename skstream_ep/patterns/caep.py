"""Classification by aggregating emerging patterns (Dong, Zhang, Wong and Li 1999)."""

from typing import Any

import numpy as np

from skstream_ep._rows import Block, widened
from skstream_ep.patterns._base import GROWTH
from skstream_ep.patterns._counted import CountedClassifier, own_credits


class CAEPClassifier(CountedClassifier):
    """Sums support * GR/(GR+1) over a class's matched patterns, relative to its typical row."""

    _parameter_constraints: dict[str, list[Any]] = {
        **CountedClassifier._parameter_constraints,
        "min_growth": [GROWTH],
    }

    def __init__(
        self,
        *,
        min_support: float = 0.01,
        min_growth: float = 5.0,
        max_length: int | None = None,
        discretizer: str = "quantile_thresholds",
        n_bins: int = 4,
        max_candidates: int = 200_000,
        block_size: int | None = None,
        categorical_features: Any = None,
    ) -> None:
        self.min_support = min_support
        self.min_growth = min_growth
        self.max_length = max_length
        self.discretizer = discretizer
        self.n_bins = n_bins
        self.max_candidates = max_candidates
        self.block_size = block_size
        self.categorical_features = categorical_features

    def _min_growth(self) -> float:
        return self.min_growth

    def _mine(self, block: Block) -> None:
        self._median_sums = np.zeros(0)
        super()._mine(block)

    def _values(self, block: Block) -> np.ndarray:
        patterns, own = self._patterns, self._patterns.credited[:, 0]
        values = patterns.supports[:, 0] * patterns.odds[:, 0]
        sums = widened(self._median_sums, block.n_classes).copy()
        scores = patterns.scores(block.X, own_credits(values), block.n_classes)
        for c in np.unique(block.y):
            of_class = scores[c, block.y == c]
            # The median is 0 when patterns cover under half of the class.
            sums[c] += len(of_class) * (np.median(of_class) or of_class.mean())
        self._median_sums = sums
        self._patterns = patterns._replace(weight=self._class_counts[own] / sums[own])
        return values * self._patterns.weight
