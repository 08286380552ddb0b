"""Any scikit-learn classifier or pipeline, behind the interface of our own members."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from skstream_ep._data.block import Block
from skstream_ep._data.columns import COLUMNS_IN_USE, Columns
from skstream_ep._data.labels import Labels
from skstream_ep._utils.estimators import input_form, takes_missing_values
from skstream_ep._utils.internals import InvalidParameterError
from skstream_ep._utils.parallel import MIN_PARALLEL_SECONDS
from skstream_ep.base import StreamClassifier

# Many estimators refuse a handful of rows (five neighbours of three rows, say).
FEW_ROWS = 20
MAX_ONE_HOT = 100  # indicator columns for one nominal column


class EstimatorAdapter(StreamClassifier):
    """Feeds coded rows to the user's estimator in a form that it takes.

    A pipeline that picks or encodes columns gets the user's own values, and a booster that
    splits on categories gets pandas categories. Anything else gets numbers: nominal columns
    one-hot, and missing values at the mean unless it handles them.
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
        self._choose_features(estimator, rows, keeps_learning=method == "partial_fit")
        options = {}
        if method == "partial_fit":
            options["classes"] = np.sort(self._labels.decode(np.arange(rows.n_classes)))
        else:
            estimator = _suited_to_classes(estimator, self._labels, rows)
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

    def _choose_features(self, estimator: Any, rows: Block, keeps_learning: bool) -> None:
        """Decide what to feed an estimator, from it and the estimators nested in it."""
        self._form = input_form(estimator)
        self._means, self._indicators, self._levels = None, {}, {}
        nominal = np.flatnonzero(rows.arity).tolist()
        if self._form == "categories":
            values, limit = (
                COLUMNS_IN_USE.get(self._columns).values,
                getattr(estimator, "max_bins", None),
            )
            for j in nominal:
                codes = _commonest(rows.X[:, j], rows.arity[j], False, limit)
                self._levels[j] = _in_order([values(j)[code] for code in codes])
        elif self._form == "numbers":
            if not takes_missing_values(estimator):
                n_present = np.maximum((~np.isnan(rows.X)).sum(axis=0), 1)
                self._means = np.nansum(rows.X, axis=0) / n_present
            self._indicators = {
                j: _commonest(rows.X[:, j], rows.arity[j], keeps_learning, MAX_ONE_HOT)
                for j in nominal
            }

    def _with_categories(self, X: np.ndarray, columns: Columns) -> pd.DataFrame:
        """The rows with the categories that were learned as pandas categories."""
        features: dict[int, Any] = dict(enumerate(X.T))
        for j, levels in self._levels.items():
            known = columns.categories[j]
            level_of = np.full(len(known) + 1, -1)
            codes = known.lookup(levels)[0][:-1]
            level_of[codes[codes >= 0].astype(np.intp)] = np.flatnonzero(codes >= 0)
            indices = level_of[np.fmax(X[:, j], -1).astype(np.intp)]
            features[j] = pd.Categorical.from_codes(indices, levels, validate=False)
        frame, names = pd.DataFrame(features), columns.names or []
        # LightGBM refuses names with punctuation.
        takes_any = hasattr(self.estimator, "categorical_features")
        is_taken = all(isinstance(n, str) and (takes_any or n.isidentifier()) for n in names)
        return frame.set_axis(names, axis=1) if names and is_taken else frame

    def _features(self, X: np.ndarray) -> Any:
        columns = COLUMNS_IN_USE.get(self._columns)
        if self._form == "values":
            return columns.decode(X)
        if self._form == "categories":
            return self._with_categories(X, columns) if self._levels or columns.names else X
        filled = X.copy() if self._means is None else np.where(np.isnan(X), self._means, X)
        if not self._indicators:
            return filled
        one_hot = [X[:, [j]] == codes for j, codes in self._indicators.items()]
        features = np.hstack([np.delete(filled, list(self._indicators), axis=1), *one_hot])
        return features if features.shape[1] else np.zeros((len(X), 1))


@contextmanager
def _failing_by_name(estimator: Any) -> Iterator[None]:
    try:
        yield
    except ValueError, MemoryError, Warning:
        raise
    except Exception as error:
        raise ValueError(f"The estimator {estimator!r} failed: {error!r}") from error


def _suited_to_classes(estimator: Any, labels: Labels, rows: Block) -> Any:
    """Cut settings that list every class down to the classes that these rows hold."""
    present = np.sort(labels.decode(np.unique(rows.y)))
    changes = {}
    for name, value in estimator.get_params().items():
        setting = name.split("__")[-1]
        if setting in ("class_weight", "sampling_strategy") and isinstance(value, dict):
            if all(isinstance(label, str) == isinstance(present[0], str) for label in value):
                changes[name] = {label: value[label] for label in value if label in present}
        elif setting in ("priors", "class_prior") and np.size(value) > len(present):
            if len(value) != len(labels.classes):
                raise ValueError(
                    f"{name} lists {len(value)} classes, but {len(labels.classes)} are known. "
                    "Pass them all to partial_fit as classes."
                )
            shares = np.asarray(value)[np.searchsorted(labels.classes, present)]
            changes[name] = shares / shares.sum()
    return estimator.set_params(**changes)


def _commonest(codes: np.ndarray, arity: int, with_absent: bool, limit: int | None) -> np.ndarray:
    counts = np.bincount(codes[~np.isnan(codes)].astype(np.intp), minlength=arity)
    n_kept = arity if with_absent else int(np.count_nonzero(counts))
    return np.sort(np.argsort(-counts, kind="stable")[:n_kept][:limit])


def _in_order(values: list[Any]) -> list[Any]:
    """Categories sorted as pandas would sort them, also when they mix types."""
    return pd.Categorical(pd.Series(values, dtype=object)).categories.tolist()


def resampled(rows: Block) -> Block:
    """As many rows, each repeated in proportion to its weight, for a learner that takes none."""
    edges = np.cumsum(rows.weight)
    picked = np.searchsorted(edges, (np.arange(len(rows)) + 0.5) * edges[-1] / len(rows))
    return replace(rows.take(picked), weight=np.ones(len(rows)))
