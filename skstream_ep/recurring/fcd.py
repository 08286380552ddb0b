"""Detection of frequency-based concept drift (Hou, Li, Zhao and Wu)."""

from collections import Counter
from math import ceil
from numbers import Integral
from typing import Any

import numpy as np

from skstream_ep._utils.parameters import FRACTION, POSITIVE, Interval
from skstream_ep.base import MAX_HISTORY
from skstream_ep.recurring.repro import ReProClassifier


class FCDClassifier(ReProClassifier):
    """RePro with a test of whether concepts recur often enough for its machinery to pay.

    A concept's frequency is its count among the last `max_history` active concepts, divided by
    the number of distinct ones. While some repeated concept's frequency passes the threshold, the
    next concept is predicted as in RePro. Otherwise a trigger just starts a new model, no
    transitions are counted, and only enough concepts are stored to notice a later recurrence.

    Parameters
    ----------
    estimator : classifier or pipeline, optional
        The model of a concept. By default `C45Classifier()`.
    frequency_threshold : float, default=0.3
        The frequency above which drift is frequency-based.
    max_history : int, default=40
        How many of the last active concepts the frequencies and transitions are counted over.
    max_error : float in [0, 1], default=0.4
        Drift is frequency-based only while the error rate over that history is below this.
    trigger_threshold, stable_size, equivalence_threshold, max_concepts, max_train_size
        As in `ReProClassifier`.
    block_size, categorical_features, random_state
        As in `ReProClassifier`.

    Attributes
    ----------
    is_frequency_based_ : bool
        The verdict on the history so far.
    frequencies_ : ndarray of shape (n_concepts_,)
        The frequency of each of `concepts_`.
    error_rate_ : float
        The share of rows misclassified over that history, each before it was learned.
    transition_matrix_ : ndarray of shape (n_concepts_, n_concepts_)
        As in `ReProClassifier`, over that history; all zero while successors are not predicted.
    classes_, n_concepts_, n_concepts_found_, concepts_, estimators_, estimator_, current_concept_
        As in `ReProClassifier`.
    concept_history_, concept_spans_, drift_points_, n_fits_, n_blocks_, n_rows_
        As in `ReProClassifier`.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **ReProClassifier._parameter_constraints,
        "frequency_threshold": [POSITIVE],
        "max_history": [Interval(Integral, 2, MAX_HISTORY, closed="both")],
        "max_error": [FRACTION],
    }
    frequency_threshold: float
    max_history: int
    max_error: float

    def __init__(
        self,
        estimator: Any = None,
        *,
        frequency_threshold: float = 0.3,
        max_history: int = 40,
        max_error: float = 0.4,
        trigger_threshold: float = 18.0,
        stable_size: int = 200,
        equivalence_threshold: float = 0.85,
        max_concepts: int = 30,
        max_train_size: int = 5000,
        block_size: int | None = 25,
        categorical_features: Any = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    @property
    def frequencies_(self) -> np.ndarray:
        counts = (self.concepts_[:, None] == self._recent_visits()["concept"]).sum(axis=1)
        return counts / len(self._counts())

    @property
    def error_rate_(self) -> float:
        self._check_fitted()
        oldest = self._recent_visits()[0]
        return float(
            (self._n_mistakes - oldest["mistakes"]) / max(self._position - oldest["seen"], 1)
        )

    @property
    def is_frequency_based_(self) -> bool:
        self._check_fitted()
        counts = self._counts()
        # Among three concepts or fewer, a count of 1 would pass the threshold with no repeat.
        repeats = max(counts, default=0) > max(1, self.frequency_threshold * len(counts))
        return bool(repeats and self.error_rate_ < self.max_error)

    def _recent_visits(self) -> np.ndarray:
        return self._archive.visits[-self.max_history :]

    def _counts(self) -> list[int]:
        return list(Counter(self._recent_visits()["concept"].tolist()).values())

    def _consults_history(self) -> bool:
        # It is too early to say no while the first return of any concept would turn the verdict.
        counts = self._counts()
        is_early = max(counts, default=0) < 2 and self.frequency_threshold * len(counts) < 2
        return bool(is_early or self.is_frequency_based_)

    def _counted_visits(self) -> np.ndarray:
        return self._recent_visits() if self._consults_history() else self._archive.visits[:0]

    def _capacity(self) -> int:
        """If drift is not frequency-based, the longest cycle of concepts that would make it so."""
        if self._consults_history():
            return self.max_concepts
        lengths = range(1, min(self.max_concepts, self.max_history - 1) + 1)
        passing = (n for n in lengths if ceil(self.max_history / n) > self.frequency_threshold * n)
        return max(passing, default=1)
