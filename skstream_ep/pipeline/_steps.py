"""Taking training rows through a pipeline's transformers and samplers."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import _safe_indexing

from skstream_ep._data.labels import checked_weights
from skstream_ep._data.slicing import join_rows, label_vector, slice_rows, take_rows

# How samplers refuse a block for its mix of classes. They have no error type of their own for it.
_UNSUITABLE_MIX = re.compile(
    r"more than 1 class|n_neighbors <= n_samples|should be >= n_clusters|The specified ratio|"
    r"not present in the data|number of samples in a class should|No samples will be generated|"
    r"belong to the majority|No clusters found|considered as noise|n_splits=\d+"
)


class Rows(NamedTuple):
    """Training rows, in whatever type the user or the last step gave them."""

    X: Any
    y: np.ndarray
    weight: np.ndarray | None = None

    @classmethod
    def of(cls, X: Any, y: Any, weight: Any) -> "Rows":
        y = label_vector(X, y)
        if not len(y):
            raise ValueError("Found array with 0 sample(s) while a minimum of 1 is required.")
        return cls(X, y, None if weight is None else checked_weights(weight, len(y)))

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        X, y, weights = zip(*parts, strict=True)
        if all(weight is None for weight in weights):
            return cls(join_rows(X), join_rows(y))
        weight = np.concatenate([checked_weights(part.weight, len(part.y)) for part in parts])
        return cls(join_rows(X), join_rows(y), weight)

    def cut(self, start: int, stop: int) -> "Rows":
        if stop - start == len(self.y):
            return self
        weight = None if self.weight is None else self.weight[start:stop]
        return Rows(slice_rows(self.X, start, stop), self.y[start:stop], weight)

    def take(self, positions: np.ndarray) -> "Rows":
        weight = None if self.weight is None else self.weight[positions]
        return Rows(take_rows(self.X, positions), self.y[positions], weight)

    def copy(self) -> "Rows":
        return self.take(np.arange(len(self.y)))

    def weight_option(self) -> dict[str, Any]:
        return {} if self.weight is None else {"sample_weight": self.weight}


def is_sampler(step: Any) -> bool:
    return hasattr(step, "fit_resample")


def is_active(step: Any) -> bool:
    return step is not None and not isinstance(step, str)


def can_update(step: Any) -> bool:
    nested = step.get_params().values() if hasattr(step, "get_params") else ()
    return any(hasattr(each, "partial_fit") for each in [step, *nested])


def prepared(
    steps: Sequence[Any], rows: Rows, size: int, transformers: Literal["fit", "update", "keep"]
) -> tuple[Rows, int]:
    """Return the rows as the classifier gets them, and how many blocks a sampler let through.

    Samplers work on blocks of `size` rows; a shorter tail joins the last one.
    """
    edges, unsampled = [*range(0, max(1, len(rows.y) - size + 1), size), len(rows.y)], set()
    for step in steps:
        if is_sampler(step):
            blocks = [rows.cut(start, stop) for start, stop in pairwise(edges)]
            sampled = [_resampled(step, block) for block in blocks]
            unsampled |= {i for i, block in enumerate(blocks) if sampled[i] is block}
            rows, edges = Rows.join(sampled), np.cumsum([0, *(len(b.y) for b in sampled)]).tolist()
        elif transformers == "fit" and hasattr(step, "fit_transform"):
            rows = rows._replace(X=step.fit_transform(rows.X, rows.y))
        else:
            if transformers == "fit":
                step.fit(rows.X, rows.y)
            elif transformers == "update":
                _update(step, rows.X, rows.y)
            rows = rows._replace(X=step.transform(rows.X))
    return rows, len(unsampled)


def _resampled(sampler: Any, block: Rows) -> Rows:
    """Samplers return rows grouped by class, which a stream learner would take for drift."""
    try:
        sampled = Rows(*sampler.fit_resample(block.X, block.y)[:2])
    except (ValueError, RuntimeError) as error:
        if not _UNSUITABLE_MIX.search(str(error)):
            raise
        return block
    if not len(sampled.y):
        return block
    place = getattr(sampler, "sample_indices_", ())
    if len(place) != len(sampled.y):  # some rows are invented: spread each class evenly
        place = pd.Series(np.arange(len(sampled.y))).groupby(sampled.y).rank(pct=True)
    return sampled.take(np.argsort(np.asarray(place), kind="stable"))


def _update(step: Any, X: Any, y: np.ndarray) -> None:
    if not can_update(step):
        return
    if isinstance(step, ColumnTransformer):
        for name, inner, columns in step.transformers_:
            output = step.output_indices_[name]
            if output.stop > output.start:  # one that was given no columns was never fitted
                _update(inner, _safe_indexing(X, columns, axis=1), y)
    elif isinstance(step, FeatureUnion):
        for _, inner in step.transformer_list:
            _update(inner, X, y)
    elif isinstance(step, Pipeline):
        prepared(
            [inner for _, inner in step.steps if is_active(inner)], Rows(X, y), len(y), "update"
        )
    elif hasattr(step, "partial_fit"):
        step.partial_fit(X, y)
