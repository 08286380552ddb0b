"""One model going through test-then-train steps."""

import pickle
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

from skstream_ep.base import StreamClassifier
from skstream_ep.ensemble.windows.sliding_window import SlidingWindowClassifier
from skstream_ep.evaluation._clock import working_seconds
from skstream_ep.evaluation._protocol import Protocol
from skstream_ep.evaluation._reader import StreamReader
from skstream_ep.evaluation._rows import without_dates
from skstream_ep.evaluation._schedule import LearnStep, ScoreStep, Step
from skstream_ep.evaluation.metrics import takes_weights

# Elsewhere `predict` may apply a threshold or a tie rule of its own, so it has to be asked.
_PREDICTS_BY_ARGMAX = (StreamClassifier.predict, GaussianNB.predict)


class Prediction(NamedTuple):
    """What a model said about one block."""

    classes: np.ndarray
    scores: Any  # in [0, 1], a column for each class; None if the model has none
    labels: np.ndarray | None  # None when they are the classes with the highest scores
    seconds_before: float  # all the time inside the model until it was asked


class Learner:
    """A copy of a model with its settings; small enough to travel to a worker and back."""

    def __init__(
        self, model: Any, protocol: Protocol, reader: StreamReader, seed: int | None
    ) -> None:
        self.model = model = _prepared(model, protocol, seed)
        self.error: Exception | None = None
        self.seconds = 0.0
        self.has_proba = hasattr(model, "predict_proba")
        self.n_learned_before = getattr(model, "_n_rows_seen", 0)
        needs_classes = not isinstance(_final_step(model), StreamClassifier)
        self._classes = protocol.classes
        if self._classes is None and needs_classes and not protocol.warm_start:
            self._classes = reader.known_classes()
        self._lacks_classes = self._classes is None and needs_classes
        self._adapts = protocol.adapt and hasattr(model, "adapt")
        self._by_argmax = type(_final_step(model)).predict in _PREDICTS_BY_ARGMAX
        reads_dates = not type(model).__module__.startswith("sklearn.")
        self._unread = None if reads_dates else protocol.column_keys().get("time")
        self._takes_weights = protocol.sample_weight is not None and takes_weights(
            model.partial_fit
        )

    def take(self, step: Step) -> Prediction | None:
        """Take a step. After its first error, which is kept, the model does nothing."""
        if self.error is not None or isinstance(step, ScoreStep):
            return None
        started, prediction = working_seconds(), None
        try:
            X = step.X if self._unread is None else without_dates(step.X, self._unread)
            if isinstance(step, LearnStep):
                self._learn(X, step)
            elif step.is_tested:
                prediction = self._predict(X, len(step.y))
        except Exception as error:
            self.error = portable(error)
        self.seconds += working_seconds() - started
        return prediction

    def _predict(self, X: Any, n_rows: int) -> Prediction:
        model, scores = self.model, None
        if self._adapts:
            model.adapt(X)
        if self.has_proba:
            scores = np.array(model.predict_proba(X), dtype=np.float64)
        elif hasattr(model, "decision_function"):
            scores = _squashed(model.decision_function(X))
        classes = np.asarray(model.classes_)
        if scores is not None and scores.shape != (n_rows, len(classes)):
            raise ValueError(
                f"The model gave scores of {scores.shape} for {n_rows} rows and "
                f"{len(classes)} classes."
            )
        labels = None if self._by_argmax else np.array(model.predict(X)).reshape(n_rows)
        return Prediction(classes, scores, labels, self.seconds)

    def _learn(self, X: Any, step: LearnStep) -> None:
        options = {"sample_weight": step.weight} if self._takes_weights else {}
        if self._classes is not None:
            options["classes"], self._classes = self._classes, None
        elif self._lacks_classes and not hasattr(self.model, "classes_"):
            options["classes"] = step.classes
        elif self._lacks_classes:
            known = np.asarray(self.model.classes_).tolist()
            if not set(pd.unique(step.y).tolist()) <= set(known):
                raise ValueError(
                    f"A new class arrived after {known}, and this model must know them all at the "
                    "start. Pass classes= to prequential."
                )
        self.model.partial_fit(X, step.y, **options)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def portable(error: Exception) -> Exception:
    """Return the error, or a stand-in if it could not come back from a worker."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(describe(error))
    return error


def _prepared(model: Any, protocol: Protocol, seed: int | None) -> Any:
    model = deepcopy(model) if protocol.warm_start else clone(model)
    if seed is not None and not protocol.warm_start:
        names = [name for name in model.get_params() if name.split("__")[-1] == "random_state"]
        model.set_params(**dict.fromkeys(names, seed))
    last = _final_step(model)
    if protocol.period and isinstance(last, SlidingWindowClassifier) and last.block_size is None:
        last.set_params(block_size="call")  # refitted after every period, however few its rows
    return model


def _final_step(model: Any) -> Any:
    return _final_step(model.steps[-1][1]) if hasattr(model, "steps") else model


def _squashed(margins: np.ndarray) -> np.ndarray:
    """Map margins into [0, 1] in order; a sigmoid would round large ones to ties."""
    margins = np.asarray(margins, dtype=np.float64)
    if margins.ndim == 1:
        margins = np.column_stack([-margins, margins])
    return 0.5 + 0.5 * margins / (1 + np.abs(margins))
