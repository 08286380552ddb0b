"""Honest scores for the rows of a first call, which no earlier model could score."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import clone

from skstream_ep._data.labels import Labels, interleaving
from skstream_ep._data.training_rows import TrainingRows
from skstream_ep.threshold._goals import MAX_ROWS

MIN_ROWS = 20  # many estimators cannot learn half of fewer
N_BLOCKS = 5


def rehearsal(
    estimator: Any, method: str, rows: TrainingRows, classes: np.ndarray
) -> Iterator[tuple[Any, TrainingRows, np.ndarray]]:
    """Yield a copy of the estimator, the rows it has just learned, and the next rows' positions.

    It first learns half of the rows by `method`, which is "fit" or "partial_fit".
    """
    if len(rows) < MIN_ROWS:
        return
    labels, codes = Labels.empty().learn(rows.y)
    order = interleaving(codes) if method == "fit" else None
    order = np.arange(len(rows)) if order is None else order
    start = len(rows) - min(len(rows) // 2, MAX_ROWS)
    scout, learned = clone(estimator), rows.take(order[:start])
    if len(np.unique(codes[order[:start]])) < len(labels.codes):  # `fit` would shut some out
        method = "partial_fit"
    for coming in np.array_split(order[start:], N_BLOCKS):
        keywords = learned.metadata | ({"classes": classes} if method == "partial_fit" else {})
        if np.any(keywords.get("sample_weight", 1)):
            getattr(scout, method)(learned.X, learned.y, **keywords)
        if hasattr(scout, "classes_"):
            yield scout, learned, coming
        learned, method = rows.take(coming), "partial_fit"
