"""Detection of frequency-based concept drift (Hou, Li, Zhao and Wu)."""

from collections import Counter
from math import ceil
from numbers import Integral
from typing import Any

import numpy as np

from skstream_ep._utils.history import MAX_HISTORY
from skstream_ep._utils.parameters import FRACTION, POSITIVE, Interval
from skstream_ep.base import reads_model
from skstream_ep.recurring.repro import ReProClassifier


class FCDClassifier(ReProClassifier):
    """Frequency-based concept drift: RePro, used only while concepts do recur.

    A concept's frequency is its count among the last `max_history` active concepts, divided by
    the number of distinct ones. While some repeated concept's frequency passes the threshold, the
    next concept is predicted as in RePro. Otherwise a trigger just starts a new model, no
    transitions are counted, and only enough concepts are stored to notice a later recurrence.

    Parameters
    ----------
    estimator : classifier or pipeline, default=None
        The model of a concept. By default `C45Classifier()`.
    frequency_threshold : float, default=0.3
        The frequency above which drift is frequency-based.
    max_history : int, default=40
        How many of the last active concepts the frequencies and transitions are counted over.
    max_error : float in [0, 1], default=0.4
        Drift is frequency-based only while the error rate over that history is below this.
    trigger_threshold : float, default=18.0
        The log-likelihood ratio at which a window's error counts as a rise. Lower reacts sooner;
        each unit less makes false alarms about 2.7 times as frequent.
    stable_size : int, default=200
        Rows after a change from which a concept is learned. Shorter ones are not stored.
    equivalence_threshold : float in [0, 1], default=0.85
        Two models are one concept above this mean of +1 for agreeing on a row and -1 otherwise.
    max_concepts : int, default=30
        The most concepts stored. The one longest out of use gives way.
    max_train_size : int, default=5000
        The most rows that a model learns from, and the most between two refits.
    block_size : int or None, default=25
        Rows gathered before they are learned. Changes are located to the row in any case.
        None makes a block one `partial_fit` call of at least 100 rows.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    random_state : int or RandomState, default=None
        Seeds the models that draw random numbers.

    Attributes
    ----------
    is_frequency_based_ : bool
        The verdict on the history so far.
    frequencies_ : ndarray of shape (n_concepts_,)
        The frequency of each of `concepts_`.
    error_rate_ : float
        The share of rows misclassified over that history, each before it was learned.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    n_concepts_, n_concepts_found_ : int
        The concepts stored, and those ever found. They are numbered from 0 as they are found.
    concepts_ : ndarray of shape (n_concepts_,)
        The numbers of those stored, ascending.
    estimators_ : list of classifiers
        Their models.
    estimator_ : classifier
        The model that predicts at present.
    current_concept_ : int or None
        The active concept; None for the `stable_size` rows after a change.
    concept_history_ : list of int
        The concepts in order of activity, the last 10,000 at most.
    concept_spans_ : ndarray of shape (len(concept_history_), 2)
        The row at which each started, and the row before which it stopped.
    transition_matrix_ : ndarray of shape (n_concepts_, n_concepts_)
        How often, over that history, each of `concepts_` (row) was followed by each (column); all
        zero while successors are not predicted.
    drift_points_ : list of int
        The positions of the rows at which the trigger fired.
    n_fits_ : int
        Models trained so far, those of cross-validation included.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.

    References
    ----------
    C. Hou, Y. Li, J. Zhao and Y. Wu, a paper in Chinese on detecting frequency-based concept drift.

    Examples
    --------
    >>> from skstream_ep import FCDClassifier
    >>> from skstream_ep.streams import ConceptSequence, Stagger
    >>> stream = ConceptSequence([Stagger(0), Stagger(1)], length=1000)
    >>> FCDClassifier().fit(*stream.take(4000)).is_frequency_based_
    True
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **ReProClassifier._parameter_constraints,
        "frequency_threshold": [POSITIVE],
        "max_history": [Interval(Integral, 2, MAX_HISTORY, closed="both")],
        "max_error": [FRACTION],
    }
    _adjustable = (*ReProClassifier._adjustable, "frequency_threshold", "max_history", "max_error")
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
    @reads_model
    def frequencies_(self) -> np.ndarray:
        counts = (self.concepts_[:, None] == self._recent_visits()["concept"]).sum(axis=1)
        return counts / len(self._counts())

    @property
    @reads_model
    def error_rate_(self) -> float:
        oldest = self._recent_visits()[0]
        return float(
            (self._n_mistakes - oldest["mistakes"]) / max(self._run.stop - oldest["seen"], 1)
        )

    @property
    @reads_model
    def is_frequency_based_(self) -> bool:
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
