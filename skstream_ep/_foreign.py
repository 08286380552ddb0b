"""Any scikit-learn classifier or pipeline, behind the interface of our own members."""

import copy
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags
from sklearn.utils._param_validation import InvalidParameterError
from sklearn.utils.validation import has_fit_parameter

from skstream_ep._rows import Block
from skstream_ep.base import StreamClassifier

# Many estimators refuse a handful of rows (five neighbours of three rows, say).
FEW_ROWS = 20
MAX_ONE_HOT = 100  # indicator columns for one nominal column


class ForeignMember(StreamClassifier):
    """Feeds coded rows to the user's estimator in a form that it takes.

    A pipeline that picks or encodes columns gets the user's own values. Anything else gets
    numbers: nominal columns one-hot, and missing values at the mean unless it handles them.
    Where the estimator cannot be fitted (one class, a few rows), class shares stand in.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def _start(self) -> None:
        self.estimator_: Any = None
        self._shares = np.ones(1)

    def _seconds_to_learn(self, rows: Block) -> float:
        return 3e-3 + 5e-7 * rows.X.size

    def _learn_all(self, rows: Block) -> None:
        self._train_new(rows, "fit")

    def _learn(self, rows: Block) -> None:
        if self.estimator_ is None:
            self._train_new(rows, "partial_fit")
            return
        # Its classes were fixed at its first call; younger members learn the later ones.
        rows = rows.take(np.isin(rows.y, self._class_codes))
        if len(rows):
            self.estimator_ = self._trained(copy.deepcopy(self.estimator_), "partial_fit", rows)

    def _proba(self, X: np.ndarray) -> np.ndarray:
        if self.estimator_ is None:
            return np.tile(self._shares, (len(X), 1))
        if hasattr(self.estimator_, "predict_proba"):
            known = np.nan_to_num(self.estimator_.predict_proba(self._features(X)))
        else:
            known = self.estimator_.predict(self._features(X))[:, None] == self.estimator_.classes_
        proba = np.zeros((len(X), len(self._shares)))
        proba[:, self._class_codes] = known
        proba[proba.sum(axis=1) == 0] = self._shares
        return proba / proba.sum(axis=1, keepdims=True)

    def _train_new(self, rows: Block, method: str) -> None:
        self._shares = rows.class_weights() / rows.weight.sum()
        if np.count_nonzero(self._shares) < 2:
            return
        estimator = clone(self.estimator)
        seeds = [name for name in estimator.get_params() if name.split("__")[-1] == "random_state"]
        estimator.set_params(**dict.fromkeys(seeds, self._seed))
        self._choose_features(rows)
        options = {}
        if method == "partial_fit":
            options["classes"] = np.sort(self._labels.decode(np.arange(rows.n_classes)))
        try:
            estimator = self._trained(estimator, method, rows, **options)
            if len(rows) < FEW_ROWS:
                estimator.predict(self._features(rows.X))
        except ValueError as error:
            if len(rows) >= FEW_ROWS or isinstance(error, InvalidParameterError):
                raise
            return
        if estimator is not None:
            self.estimator_ = estimator
            labels = np.asarray(estimator.classes_).tolist()
            self._class_codes = np.array([self._labels.codes[label] for label in labels])

    def _trained(self, estimator: Any, method: str, rows: Block, **options: Any) -> Any:
        if (rows.weight != 1).any():
            if has_fit_parameter(estimator, "sample_weight"):
                options["sample_weight"] = rows.weight.copy()
            else:
                rows = rows.take(_resampled(rows.weight))
                if method == "fit" and rows.y.min() == rows.y.max():
                    return None
        try:
            getattr(estimator, method)(
                self._features(rows.X), self._labels.decode(rows.y), **options
            )
        except (ValueError, MemoryError, Warning):
            raise
        except Exception as error:
            raise ValueError(f"The estimator {estimator!r} failed: {error!r}") from error
        return estimator

    def _choose_features(self, rows: Block) -> None:
        steps = _steps(self.estimator)
        tags = [get_tags(step).input_tags for step in steps]
        self._takes_own_values = any(
            isinstance(step, ColumnTransformer | FunctionTransformer) for step in steps
        ) or (len(steps) > 1 and any(tag.categorical for tag in tags))
        imputes = any(type(step).__name__.endswith("Imputer") for step in steps)
        self._means = None
        if not (imputes or all(tag.allow_nan for tag in tags)):
            n_present = np.maximum((~np.isnan(rows.X)).sum(axis=0), 1)
            self._means = np.nansum(rows.X, axis=0) / n_present
        self._indicators = {
            j: _commonest(rows.X[:, j], rows.arity[j]) for j in np.flatnonzero(rows.arity)
        }

    def _features(self, X: np.ndarray) -> Any:
        if self._takes_own_values:
            return self._columns.decode(X.copy())
        filled = X.copy() if self._means is None else np.where(np.isnan(X), self._means, X)
        if not self._indicators:
            return filled
        one_hot = [X[:, [j]] == codes for j, codes in self._indicators.items()]
        return np.hstack([np.delete(filled, list(self._indicators), axis=1), *one_hot])


def _steps(estimator: Any) -> list[Any]:
    if not hasattr(estimator, "steps"):
        return [estimator]
    active = [step for _, step in estimator.steps if step not in (None, "passthrough")]
    return [inner for step in active for inner in _steps(step)]


def _commonest(codes: np.ndarray, arity: int) -> np.ndarray:
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=arity)
    return np.sort(np.argsort(-counts, kind="stable")[:MAX_ONE_HOT])


def _resampled(weight: np.ndarray) -> np.ndarray:
    """As many row indices as rows, each repeated in proportion to its weight."""
    edges = np.cumsum(weight)
    return np.searchsorted(edges, (np.arange(len(weight)) + 0.5) * edges[-1] / len(weight))
