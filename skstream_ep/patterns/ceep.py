"""Classification by essential emerging patterns (Chen 2007)."""

from numbers import Integral
from typing import Any

import numpy as np

from skstream_ep._parameters import POSITIVE, Interval, StrOptions
from skstream_ep._rows import Block
from skstream_ep.patterns._base import GROWTH, SUPPORT, PatternClassifier
from skstream_ep.patterns._miner import mine
from skstream_ep.patterns._search import GROWTHS, SUPPORTS, climb
from skstream_ep.patterns._weights import reweighted

CEEP_CONSTRAINTS: dict[str, list[Any]] = {
    "min_support": [SUPPORT, StrOptions({"auto"})],
    "min_growth": [GROWTH, StrOptions({"auto"})],
    "per_class": ["boolean"],
    "n_folds": [Interval(Integral, 2, 100, closed="both")],
    "delta": [POSITIVE],
    "max_rounds": [Interval(Integral, 0, None, closed="left")],
}


class CEEPClassifier(PatternClassifier):
    """Classification by essential emerging patterns."""

    _parameter_constraints: dict[str, list[Any]] = {
        **PatternClassifier._parameter_constraints,
        **CEEP_CONSTRAINTS,
    }

    def __init__(
        self,
        *,
        min_support: float | str = "auto",
        min_growth: float | str = "auto",
        max_length: int | None = None,
        per_class: bool = True,
        n_folds: int = 10,
        delta: float = 0.5,
        max_rounds: int = 5,
        discretizer: str = "quantile_thresholds",
        n_bins: int = 4,
        max_candidates: int = 20_000,
        block_size: int | None = None,
        categorical_features: Any = None,
    ) -> None:
        self.min_support = min_support
        self.min_growth = min_growth
        self.max_length = max_length
        self.per_class = per_class
        self.n_folds = n_folds
        self.delta = delta
        self.max_rounds = max_rounds
        self.discretizer = discretizer
        self.n_bins = n_bins
        self.max_candidates = max_candidates
        self.block_size = block_size
        self.categorical_features = categorical_features

    def _mine(self, block: Block) -> None:
        supports = SUPPORTS if self.min_support == "auto" else np.array([self.min_support], float)
        growths = GROWTHS if self.min_growth == "auto" else np.array([self.min_growth], float)
        mined = mine(
            block,
            self._items(block, supports[0]),
            supports,
            growths,
            max_length=self.max_length,
            max_candidates=self.max_candidates,
            n_folds=self.n_folds,
        )
        choice = climb(mined, self.per_class)
        self._choice = choice
        self._patterns = mined.patterns(choice.support, choice.growth)
        self._credits = self._patterns.odds
        self.truncated_, self.n_candidates_ = mined.truncated, mined.n_candidates
        self._revalue(block)

    def _revalue(self, block: Block) -> None:
        bits = self._patterns.items.bits(block.X)
        scores = self._patterns.scores_of_bits(bits, self._credits, block.n_classes)
        by_size = np.argsort(-self._class_counts, kind="stable")
        self._patterns = reweighted(
            self._patterns, bits, block.y, scores, by_size, self.delta, self.max_rounds
        )
        self._credits = self._patterns.odds * self._patterns.weight[:, None]
