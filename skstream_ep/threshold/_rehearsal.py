"""Honest scores for the rows of a first call, which no earlier model could score."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from skstream_ep._data.labels import Labels, interleaving
from skstream_ep._data.slicing import n_rows_of, take_rows
from skstream_ep.threshold._goals import MAX_ROWS

MIN_ROWS = 20  # many estimators cannot learn half of fewer
N_BLOCKS = 5


def rehearsal(
    estimator: Any, method: str, X: Any, y: np.ndarray, params: dict[str, Any], classes: np.ndarray
) -> Iterator[tuple[Any, np.ndarray]]:
    """Yield a copy of the estimator, and the positions of the next rows that it will learn.

    It first learns half of the rows by `method`, which is "fit" or "partial_fit".
    """
    if len(y) < MIN_ROWS:
        return
    labels, codes = Labels.empty().learn(y)
    order = interleaving(codes) if method == "fit" else None
    order = np.arange(len(y)) if order is None else order
    start = len(y) - min(len(y) // 2, MAX_ROWS)
    scout, rows = clone(estimator), order[:start]
    if len(np.unique(codes[rows])) < len(labels.codes):  # `fit` would shut out the later classes
        method = "partial_fit"
    for block in np.array_split(order[start:], N_BLOCKS):
        keywords = {name: _picked(value, rows, len(y)) for name, value in params.items()}
        if method == "partial_fit":
            keywords["classes"] = classes
        if np.any(keywords.get("sample_weight", 1)):
            getattr(scout, method)(take_rows(X, rows), y[rows], **keywords)
        if hasattr(scout, "classes_"):
            yield scout, block
        rows, method = block, "partial_fit"


def _picked(value: Any, rows: np.ndarray, n_rows: int) -> Any:
    is_array = isinstance(value, list) or getattr(value, "shape", ())
    return take_rows(value, rows) if is_array and n_rows_of(value) == n_rows else value
