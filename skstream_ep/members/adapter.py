"""Any scikit-learn classifier or pipeline, behind the interface of our own members."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import InputTags, get_tags
from sklearn.utils._param_validation import InvalidParameterError
from sklearn.utils.validation import has_fit_parameter

from skstream_ep._data.block import Block
from skstream_ep._utils.parallel import MIN_PARALLEL_SECONDS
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
        return MIN_PARALLEL_SECONDS  # its cost is unknown, so `n_jobs` is taken at its word

    def _learn_all(self, rows: Block) -> None:
        self._train_new(rows, "fit")

    def _learn(self, rows: Block) -> None:
        if self.estimator_ is None:
            self._train_new(rows, "partial_fit")
            return
        # Its classes were fixed at its first call; younger members learn the later ones.
        rows = rows.take(np.isin(rows.y, self._class_codes))
        if len(rows):
            self._arity = rows.arity
            self.estimator_ = self._trained(copy.deepcopy(self.estimator_), "partial_fit", rows)

    def _proba(self, X: np.ndarray) -> np.ndarray:
        if self.estimator_ is None:
            return np.tile(self._shares, (len(X), 1))
        estimator, features = self.estimator_, self._features(X)
        with _failing_by_name(estimator):
            if hasattr(estimator, "predict_proba"):
                known = np.nan_to_num(estimator.predict_proba(features))
            else:
                known = np.reshape(estimator.predict(features), (-1, 1)) == estimator.classes_
        proba = np.zeros((len(X), len(self._shares)))
        proba[:, self._class_codes] = known
        proba[proba.sum(axis=1) == 0] = self._shares
        return proba / proba.sum(axis=1, keepdims=True)

    def _train_new(self, rows: Block, method: str) -> None:
        self._shares = rows.class_weights() / rows.weight.sum()
        if np.count_nonzero(self._shares) < 2:
            return
        estimator = clone(self.estimator)
        parameters = estimator.get_params()
        unseeded = [
            name
            for name, value in parameters.items()
            if name.split("__")[-1] == "random_state" and value is None
        ]
        estimator.set_params(**dict.fromkeys(unseeded, self._seed))
        parts = [part for part in parameters.values() if isinstance(part, BaseEstimator)]
        self._choose_features([estimator, *parts], rows, keeps_learning=method == "partial_fit")
        options = {}
        if method == "partial_fit":
            options["classes"] = np.sort(self._labels.decode(np.arange(rows.n_classes)))
        try:
            estimator = self._trained(estimator, method, rows, **options)
            if estimator is not None and len(rows) < FEW_ROWS:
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
                rows = resampled(rows)
                if method == "fit" and rows.y.min() == rows.y.max():
                    return None
        features, labels = self._features(rows.X), self._labels.decode(rows.y)
        with _failing_by_name(estimator):
            getattr(estimator, method)(features, labels, **options)
        return estimator

    def _choose_features(self, parts: list[Any], rows: Block, keeps_learning: bool) -> None:
        """Decide what to feed an estimator, from it and the estimators nested in it."""
        self._arity = rows.arity
        self._takes_own_values = any(map(_reads_columns, parts))
        self._means = None
        if not _takes_missing_values(parts):
            n_present = np.maximum((~np.isnan(rows.X)).sum(axis=0), 1)
            self._means = np.nansum(rows.X, axis=0) / n_present
        self._indicators = {
            j: _commonest(rows.X[:, j], rows.arity[j], keeps_learning)
            for j in np.flatnonzero(rows.arity)
        }

    def _features(self, X: np.ndarray) -> Any:
        if self._takes_own_values:
            # Whether later categories are known yet depends on how the calls were cut.
            limits = np.full(X.shape[1], np.inf)
            nominal = list(self._columns.categories)
            limits[nominal] = self._arity[nominal]
            return self._columns.decode(np.where(limits > X, X, np.nan))
        filled = X.copy() if self._means is None else np.where(np.isnan(X), self._means, X)
        if not self._indicators:
            return filled
        one_hot = [X[:, [j]] == codes for j, codes in self._indicators.items()]
        return np.hstack([np.delete(filled, list(self._indicators), axis=1), *one_hot])


@contextmanager
def _failing_by_name(estimator: Any) -> Iterator[None]:
    try:
        yield
    except (ValueError, MemoryError, Warning):
        raise
    except Exception as error:
        raise ValueError(f"The estimator {estimator!r} failed: {error!r}") from error


def _reads_columns(part: Any) -> bool:
    """Whether an estimator picks columns by name or position, or encodes categories itself."""
    if isinstance(part, ColumnTransformer | FunctionTransformer):
        return True
    if not isinstance(getattr(part, "categorical_features", None), str | None):
        return True
    return hasattr(part, "transform") and not _is_pipeline(part) and _input_tags(part).categorical


def _takes_missing_values(parts: list[Any]) -> bool:
    if any(type(part).__name__.endswith("Imputer") for part in parts):
        return True
    return all(_input_tags(part).allow_nan for part in parts if not _is_pipeline(part))


def _is_pipeline(part: Any) -> bool:
    return hasattr(part, "steps")


def _input_tags(part: Any) -> InputTags:
    return get_tags(part).input_tags if hasattr(part, "__sklearn_tags__") else InputTags()


def _commonest(codes: np.ndarray, arity: int, with_absent: bool) -> np.ndarray:
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=arity)
    n_kept = arity if with_absent else max(1, int(np.count_nonzero(counts)))
    return np.sort(np.argsort(-counts, kind="stable")[: min(n_kept, MAX_ONE_HOT)])


def resampled(rows: Block) -> Block:
    """As many rows, each repeated in proportion to its weight, for a learner that takes none."""
    edges = np.cumsum(rows.weight)
    picked = np.searchsorted(edges, (np.arange(len(rows)) + 0.5) * edges[-1] / len(rows))
    return replace(rows.take(picked), weight=np.ones(len(rows)))
