"""What a pipeline predicts with until its first block is full."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from skstream_ep._data.slicing import join_rows, slice_rows
from skstream_ep._data.training_rows import TrainingRows
from skstream_ep._utils.internals import InvalidParameterError
from skstream_ep.pipeline._checks import check_rows
from skstream_ep.pipeline._metadata import options
from skstream_ep.pipeline._steps import Passage, Steps, as_taken_by, check_values, transformed


class PipelineDraft(NamedTuple):
    """Copies of the steps fitted on the rows so far, and the class shares for when those fail."""

    steps: Steps  # empty if the rows are too few for some transformer
    counts: np.ndarray
    classes: np.ndarray
    first_row: Any

    @classmethod
    def of(cls, steps: Steps, rows: TrainingRows, classes: np.ndarray) -> PipelineDraft:
        """Draft a pipeline, or raise if the rows could not be learned however many there were."""
        *front, (name, classifier) = copies = [(n, clone(s, safe=False)) for n, s in steps]
        counts = np.bincount(np.searchsorted(classes, rows.y), minlength=len(classes))
        shares = cls([], counts, classes, slice_rows(rows.X, 0, 1))
        with warnings.catch_warnings(action="ignore"):  # of constant columns, in a row or two
            for pair in front:
                try:
                    rows, _ = Passage(True, classes=classes).through([pair], rows)
                except InvalidParameterError:
                    raise
                except ValueError:
                    check_values(rows.X, pair[1])
                    return shares
            keywords = options(name, classifier, "partial_fit", rows.metadata)
            X = as_taken_by(classifier, rows.X)
            classifier.partial_fit(X, rows.y, classes=classes, **keywords)
        return shares._replace(steps=copies)

    def takes(self, rows: TrainingRows, classes: np.ndarray) -> bool:
        """Whether it could learn these rows. If not, a new draft either can or raises the cause."""
        if not self.steps or len(classes) != len(self.classes):
            return False
        try:
            check_rows(self.steps, rows)
        except ValueError:
            return False
        return True

    def prepare(self, steps: Steps, X: Any, metadata: dict[str, Any]) -> tuple[Any, Any]:
        """Return the classifier that is to answer for these rows, and its input."""
        if self.steps:
            *front, (_, classifier) = self.steps
            try:
                return classifier, transformed(front, classifier, X, metadata)
            except ValueError:  # a draft's encoder knows few of the categories
                pass
        join_rows([self.first_row, slice_rows(X, 0, 1)])  # checks the columns
        check_values(X, steps[0][1])
        return _ClassShares().fit(self.classes, self.classes, self.counts), X


class _ClassShares(DummyClassifier):
    def decision_function(self, X: Any) -> np.ndarray:
        proba = self.predict_proba(X)
        return proba[:, 1] - proba[:, 0] if proba.shape[1] == 2 else proba
