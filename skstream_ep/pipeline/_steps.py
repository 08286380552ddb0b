"""Taking rows through a pipeline's transformers and samplers."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import check_array, get_tags

from skstream_ep._data.table import MAX_COLUMNS
from skstream_ep._data.training_rows import TrainingRows
from skstream_ep._utils.internals import InvalidParameterError
from skstream_ep.pipeline._metadata import for_transform, options

Steps = list[tuple[str, Any]]


def active(steps: Any) -> Steps:
    """The steps without those that are None, "passthrough" or "drop"."""
    return [(name, step) for name, step, *_ in steps if not isinstance(step, str | None)]


def is_sampler(step: Any) -> bool:
    return hasattr(step, "fit_resample")


def transformed(front: Steps, classifier: Any, X: Any, metadata: dict[str, Any]) -> Any:
    """Rows that are not to be learned, as the classifier gets them."""
    for _, step in front:
        if not is_sampler(step):
            X = step.transform(X, **for_transform(step, metadata))
    return as_taken_by(classifier, X)


def as_taken_by(classifier: Any, X: Any) -> Any:
    """Encoders give sparse output by default, which some classifiers do not take."""
    if not sparse.issparse(X) or get_tags(classifier).input_tags.sparse:
        return X
    if X.shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"The transformers give {X.shape[1]:,} sparse columns, and the classifier needs dense "
            f"ones; the limit is {MAX_COLUMNS:,}."
        )
    return X.toarray()


class Passage(NamedTuple):
    """One way of taking training rows through the steps before the classifier."""

    fits: bool  # the transformers start from these rows
    updates: bool = False  # those that have `partial_fit` go on learning
    classes: Any = None  # as declared to `partial_fit`

    def through(
        self, front: Steps, rows: TrainingRows, edges: list[int] | None = None
    ) -> tuple[TrainingRows, list[str]]:
        """Return the rows as the classifier gets them, and why samplers let blocks through.

        Samplers work on the blocks between the `edges`, or else on all the rows.
        """
        edges = edges or [0, len(rows)]
        refusals: dict[int, str] = {}
        for name, step in front:
            if not is_sampler(step):
                learn = self._fit if self.fits else self._learn
                rows = replace(rows, X=learn(name, step, rows))
                continue
            blocks = [rows.take(slice(start, stop)) for start, stop in pairwise(edges)]
            for i, block in enumerate(blocks):
                blocks[i], refusal = _resampled(step, block)
                if refusal:
                    refusals[i] = refusal
            rows, edges = TrainingRows.join(blocks), np.cumsum([0, *map(len, blocks)]).tolist()
        return rows, list(refusals.values())

    def learns(self, step: Any) -> bool:
        """Whether a step changes once it is fitted."""
        methods = ("partial_fit_transform", "partial_fit")[: 1 + self.updates]
        parts = [part for part in leaves(step) if not isinstance(part, FrozenEstimator)]
        return any(hasattr(part, method) for part in parts for method in methods)

    def _fit(self, name: str, step: Any, rows: TrainingRows) -> Any:
        X, y, metadata = rows.X, rows.y, rows.metadata
        if self.classes is not None and hasattr(step, "partial_fit_transform"):
            return self._learn(name, step, rows)
        if hasattr(step, "fit_transform"):
            return step.fit_transform(X, y, **options(name, step, "fit_transform", metadata))
        step.fit(X, y, **options(name, step, "fit", metadata))
        return step.transform(X, **for_transform(step, rows.metadata))

    def _learn(self, name: str, step: Any, rows: TrainingRows) -> Any:
        if not self.learns(step):
            return step.transform(rows.X, **for_transform(step, rows.metadata))
        if hasattr(step, "partial_fit_transform"):
            keywords = {} if self.classes is None else {"classes": self.classes}
            return step.partial_fit_transform(rows.X, rows.y, **keywords)
        if isinstance(step, Pipeline):
            for inner_name, inner in active(step.steps):
                rows = replace(rows, X=self._learn(f"{name}__{inner_name}", inner, rows))
            return rows.X
        if isinstance(step, ColumnTransformer | FeatureUnion):
            # A copy with stand-ins picks the columns and joins the outputs as the step would.
            step = copy(step)
            listing = "transformer_list" if isinstance(step, FeatureUnion) else "transformers_"
            stand_ins = [
                (n, s if isinstance(s, str) else _Learning(self, f"{name}__{n}", s, rows), *columns)
                for n, s, *columns in getattr(step, listing)
            ]
            vars(step).update({listing: stand_ins, "n_jobs": 1})  # workers would teach copies
        else:
            step.partial_fit(rows.X, rows.y, **options(name, step, "partial_fit", rows.metadata))
        return step.transform(rows.X, **for_transform(step, rows.metadata))


class _Learning:
    """Stands in for a nested transformer, and teaches it the rows that it is asked to transform."""

    def __init__(self, passage: Passage, name: str, step: Any, rows: TrainingRows) -> None:
        self._passage, self._name, self._step, self._rows = passage, name, step, rows

    def __getattr__(self, name: str) -> Any:
        return getattr(self._step, name)

    def transform(self, X: Any, **_: Any) -> Any:
        return self._passage._learn(self._name, self._step, replace(self._rows, X=X))


def leaves(step: Any) -> Iterator[Any]:
    """The transformers that do the work of a step, however deeply they are nested."""
    if isinstance(step, ColumnTransformer):
        inner = [*step.transformers, ("remainder", step.remainder)]
    elif isinstance(step, FeatureUnion | Pipeline):
        inner = step.transformer_list if isinstance(step, FeatureUnion) else step.steps
    else:
        yield step
        return
    for _, part in active(inner):
        yield from leaves(part)


def check_values(X: Any, step: Any) -> np.ndarray:
    """Raise if a step could not take these values however many rows there were.

    It needs no fitted step, and so tells bad rows from too few. The blank result lets it stand
    in for a transformer.
    """
    if isinstance(step, ColumnTransformer):
        parts = [*step.transformers, ("remainder", step.remainder)]
        checks = {
            n: FunctionTransformer(check_values, kw_args={"step": s}) for n, s in active(parts)
        }
        ColumnTransformer(list(step.transformers)).set_params(**checks).set_output(
            transform="default"
        ).fit(X)
    elif isinstance(step, FeatureUnion | Pipeline):
        parts = active(step.transformer_list if isinstance(step, FeatureUnion) else step.steps[:1])
        for _, part in parts:
            check_values(X, part)
    elif hasattr(step, "__sklearn_tags__"):
        tags = get_tags(step).input_tags
        if tags.two_d_array and not (tags.string or tags.categorical or _takes_text(step)):
            finite: Any = "allow-nan" if tags.allow_nan else True
            check_array(X, accept_sparse=True, ensure_all_finite=finite, input_name="X")
    return np.empty((np.shape(X)[0] if hasattr(X, "shape") else len(X), 0))


def _takes_text(step: Any) -> bool:
    """These may, though their tags do not say so."""
    is_imputer = getattr(step, "strategy", None) in ("most_frequent", "constant")
    return is_imputer or not get_tags(step).requires_fit or hasattr(step, "categorical_features")


def _resampled(sampler: Any, block: TrainingRows) -> tuple[TrainingRows, str]:
    """Return the sampled rows, or else the block and the sampler's reason for refusing it."""
    # imbalanced-learn takes a polars frame for one of pandas, and drops an Arrow table's names.
    X = block.X.to_pandas() if hasattr(block.X, "to_pandas") else block.X
    try:
        X, y = sampler.fit_resample(X, block.y)[:2]
    except (ValueError, RuntimeError) as error:
        if isinstance(error, InvalidParameterError) or not _may_refuse_the_mix(sampler, block.y):
            raise
        check_values(X, sampler)
        return block, str(error)
    if not len(y):
        return block, "It returned no rows."
    # Samplers return rows grouped by class, which a stream learner would take for drift.
    place = getattr(sampler, "sample_indices_", ())
    if len(place) != len(y):  # some rows are invented: spread each class evenly
        place = pd.Series(np.arange(len(y))).groupby(y).rank(pct=True)
    elif getattr(sampler, "shrinkage", None) is None:  # the rows are unchanged, types and all
        return block.take(np.sort(place)), ""
    sampled = TrainingRows(_like(block.X, X), y, by_call=block.by_call)
    return sampled.take(np.argsort(np.asarray(place), kind="stable")), ""


def _may_refuse_the_mix(sampler: Any, y: np.ndarray) -> bool:
    """Whether other shares of the classes might suit it. Samplers have no error type for that."""
    n_classes = len(pd.unique(y))
    is_users_code = not type(sampler).__module__.startswith("imblearn.") or hasattr(sampler, "func")
    is_binary = isinstance(getattr(sampler, "sampling_strategy", None), Real)
    return n_classes == 1 or not (is_users_code or (is_binary and n_classes > 2))


def _like(original: Any, frame: Any) -> Any:
    if not hasattr(original, "to_pandas"):
        return frame
    if hasattr(original, "from_pandas"):  # Arrow
        return original.from_pandas(frame, preserve_index=False)
    return type(original)(frame)
