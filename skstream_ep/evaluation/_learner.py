"""One model going through test-then-train steps."""

import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.naive_bayes import GaussianNB

from skstream_ep.base import StreamClassifier
from skstream_ep.evaluation._clock import working_seconds
from skstream_ep.evaluation._schedule import Step
from skstream_ep.evaluation._source import distinct_labels

# Elsewhere `predict` may apply a threshold or a tie rule of its own, so it has to be asked.
_PREDICTS_BY_ARGMAX = (StreamClassifier.predict, GaussianNB.predict)


class Answer(NamedTuple):
    """What a model said about one block."""

    classes: np.ndarray
    scores: np.ndarray | None  # in [0, 1], a column for each class
    labels: np.ndarray | None  # None when they are the classes with the highest scores
    seconds: float  # predicting this block, and all learning since the last answer

    def best_columns(self) -> np.ndarray:
        assert self.scores is not None
        return self.scores.argmax(axis=1)

    def predicted(self) -> np.ndarray:
        return self.classes[self.best_columns()] if self.labels is None else self.labels


class Learner:
    """A model with its settings; small enough to travel to a worker and back."""

    def __init__(self, model: Any, classes: Any, adapt: bool) -> None:
        self.model = model
        self.error: Exception | None = None
        self.seconds = self._seconds_answered = 0.0
        self._classes = classes
        self._lacks_classes = classes is None and needs_classes(model)
        self._adapts = adapt and hasattr(model, "adapt")
        self._by_argmax = type(_final_step(model)).predict in _PREDICTS_BY_ARGMAX
        self.has_proba = hasattr(model, "predict_proba")
        self._has_margin = hasattr(model, "decision_function")

    def advance(self, steps: Sequence[Step]) -> tuple[Self, list[Answer | None]]:
        """Go through the steps, stopping at the model's first error."""
        answers: list[Answer | None] = []
        try:
            for step in steps:
                started = working_seconds()
                said = self._predict(step.X) if step.tested else None
                if step.lesson is not None:
                    self._learn(step.lesson.X, step.lesson.y)
                self.seconds += working_seconds() - started
                answers.append(said and Answer(*said, self.seconds - self._seconds_answered))
                if said:
                    self._seconds_answered = self.seconds
        except Exception as error:
            self.error = portable(error)
        return self, answers

    def _predict(self, X: Any) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
        model, scores = self.model, None
        if self._adapts:
            model.adapt(X)
        if self.has_proba:
            scores = np.ascontiguousarray(model.predict_proba(X), dtype=np.float64)
        elif self._has_margin:
            scores = _squashed(model.decision_function(X))
        classes = np.asarray(model.classes_)
        if scores is not None and scores.shape[1:] != classes.shape:
            raise ValueError(f"The model has {len(classes)} classes, but scores of {scores.shape}.")
        return classes, scores, None if self._by_argmax else np.asarray(model.predict(X))

    def _learn(self, X: Any, y: np.ndarray) -> None:
        if self._classes is not None:
            self.model.partial_fit(X, y, classes=self._classes)
            self._classes = None
        elif not self._lacks_classes:
            self.model.partial_fit(X, y)
        elif not hasattr(self.model, "classes_"):
            self.model.partial_fit(X, y, classes=distinct_labels(y))
        elif not set(distinct_labels(y).tolist()) <= set(self.model.classes_.tolist()):
            raise ValueError(
                f"A new class arrived after {self.model.classes_.tolist()}, and this model must "
                "know them all at the start. Pass classes= to prequential."
            )
        else:
            self.model.partial_fit(X, y)


def needs_classes(model: Any) -> bool:
    return not isinstance(_final_step(model), StreamClassifier)


def portable(error: Exception) -> Exception:
    """Return the error, or a stand-in if it could not come back from a worker."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error


def _final_step(model: Any) -> Any:
    return _final_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def _squashed(margins: np.ndarray) -> np.ndarray:
    """Map margins into [0, 1] in order; a sigmoid would round large ones to ties."""
    margins = np.asarray(margins, dtype=np.float64)
    if margins.ndim == 1:
        margins = np.column_stack([-margins, margins])
    return np.ascontiguousarray(0.5 + 0.5 * margins / (1 + np.abs(margins)))
