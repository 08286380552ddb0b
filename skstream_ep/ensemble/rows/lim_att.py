"""Stacked trees on limited attributes (Bifet, Frank, Holmes and Pfahringer 2010)."""

import math
from itertools import combinations
from typing import Any

import numpy as np

from skstream_ep._data.block import widened
from skstream_ep._utils.parameters import COUNT
from skstream_ep.ensemble.rows._crew import RESET_WORST, Policy
from skstream_ep.ensemble.rows._stacking import FIRST_STEP, stack_rows, stacked_proba
from skstream_ep.ensemble.rows.loop import RowEnsemble
from skstream_ep.trees.incremental.forest import new_scratch

MAX_MEMBERS = 10_000


class LimAttClassifier(RowEnsemble):
    """One tree for each small subset of the features, joined by a sigmoid unit for each class.

    The units learn from the trees' log-odds. When a tree's error rises, the worst tree starts
    afresh and the units' learning rate goes back up.

    Parameters
    ----------
    subset_size : int, default=1
        The features that each tree sees. There may be at most 10,000 subsets.
    drift_delta : float, default=0.002
        ADWIN's confidence for an alarm; smaller is more cautious.
    grace_period, delta, tie_threshold, criterion, leaf_prediction
        Of the trees, as in `HoeffdingTreeClassifier`.
    max_memory_mb, categorical_features, n_jobs
        As in `OzaBagClassifier`.

    Attributes
    ----------
    estimators_, weights_, drift_points_, n_rows_
        As in `OzaBagClassifier`.
    n_nodes_, n_leaves_, depth_, feature_importances_
        As in `OzaBagClassifier`.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **RowEnsemble._parameter_constraints,
        "subset_size": [COUNT],
    }
    _kernel = staticmethod(stack_rows)
    subset_size: int

    def __init__(
        self,
        *,
        subset_size: int = 1,
        drift_delta: float = 0.002,
        grace_period: float = 200,
        delta: float = 1e-7,
        tie_threshold: float = 0.05,
        criterion: str = "entropy",
        leaf_prediction: str = "adaptive",
        max_memory_mb: float = 32,
        categorical_features: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _policy(self) -> Policy:
        return Policy(RESET_WORST, self.drift_delta)

    def _member_subsets(self) -> np.ndarray:
        size = min(self.subset_size, self.n_features_in_)
        count = math.comb(self.n_features_in_, size)
        if count > MAX_MEMBERS:
            raise ValueError(
                f"subset_size={size} makes {count:,} trees of {self.n_features_in_} features; "
                f"the limit is {MAX_MEMBERS:,}."
            )
        return np.array(list(combinations(range(self.n_features_in_), size)))

    def _start(self) -> None:
        super()._start()
        self._units = np.zeros((len(self._crews[0].members) + 1, 0))  # the last row is the bias
        self._step, self._mean_weight = np.array([FIRST_STEP]), np.zeros(1)

    def _widen(self, n_classes: int, widths: np.ndarray) -> None:
        n_known = self._n_classes
        super()._widen(n_classes, widths)
        self._units = widened(self._units, n_classes)
        self._units[:-1, n_known:] = 1 / (len(self._units) - 1)

    def _settings(self) -> tuple[np.ndarray, ...]:
        odds, outputs = np.empty_like(self._units), np.empty(self._n_classes)
        return self._units, self._step, self._mean_weight, odds, outputs

    def _votes(self, members: np.ndarray) -> np.ndarray:
        return np.abs(self._units[:-1]).mean(axis=1)

    def _vote(self, X: np.ndarray) -> np.ndarray:
        forest, proba = self._forests[0], np.empty((len(X), self._n_classes))
        stacked_proba(
            forest, new_scratch(forest), self._units, np.empty_like(self._units), X, proba
        )
        return proba
