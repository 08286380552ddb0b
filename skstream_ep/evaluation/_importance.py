"""Which columns a fitted model's answers depend on."""

from typing import Any

import numpy as np
import pandas as pd

from skstream_ep._data.slicing import n_rows_of
from skstream_ep.evaluation._rows import column_names, without_columns


def feature_importances(model: Any, recent: Any) -> pd.Series:
    """The model's own figures if it has one for each column; otherwise the effect of shuffling."""
    names = getattr(model, "feature_names_in_", None)
    values = getattr(model, "feature_importances_", None)
    # A tree that has not split reports zeros, though its leaves may use every column.
    if values is None or len(values) != getattr(model, "n_features_in_", None) or not any(values):
        if names is not None and column_names(recent):  # the model may not have seen the times
            recent = without_columns(
                recent, [n for n in column_names(recent) or () if n not in names]
            )
        values = [] if recent is None else _effects_of_shuffling(model, recent)
        names = column_names(recent)
    names = [f"x{j}" for j in range(len(values))] if names is None else names
    shares = pd.Series(values, pd.Index(names, name="feature"), float, "importance")
    return (shares / (shares.sum() or 1)).sort_values(ascending=False, kind="stable")


def _effects_of_shuffling(model: Any, X: Any) -> list[float]:
    def answers(X: Any) -> np.ndarray:
        if hasattr(model, "predict_proba"):
            return np.asarray(model.predict_proba(X))
        return np.reshape(model.predict(X), (-1, 1)) == model.classes_

    X = np.asarray(X, dtype=object) if isinstance(X, list) else X
    order, usual = np.random.default_rng(0).permutation(n_rows_of(X)), 1.0 * answers(X)
    return [np.abs(answers(_shuffled(X, j, order)) - usual).sum() for j in range(X.shape[1])]


def _shuffled(X: Any, j: int, order: np.ndarray) -> Any:
    if isinstance(X, pd.DataFrame):
        X = X.copy(deep=False)
        X.isetitem(j, X.iloc[order, j].set_axis(X.index))
    elif isinstance(X, np.ndarray):
        X = X.copy()
        X[:, j] = X[order, j]
    elif hasattr(X, "with_columns"):
        X = X.with_columns(X.to_series(j).gather(order))
    else:
        X = X.set_column(j, X.field(j), X.column(j).take(order))
    return X
