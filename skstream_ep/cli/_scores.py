"""The table that `predict` writes: kept columns, prediction, probabilities and reasons."""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from inspect import signature
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from skstream_ep._data.slicing import join_rows
from skstream_ep.base import StreamClassifier
from skstream_ep.cli._model_file import SavedModel
from skstream_ep.cli._terminal import listed
from skstream_ep.io.files import FileStream
from skstream_ep.threshold.classifier import ThresholdClassifier

# The columns of `explain`, and their names in the scores.
_REASON_COLUMNS = {
    "feature": "reason",
    "pattern": "reason",
    "value": "value",
    "contribution": "contribution",
}


class ScoredRows(NamedTuple):
    X: pd.DataFrame
    kept: pa.Table
    proba: np.ndarray

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.X.take(rows), self.kept.take(rows), self.proba[rows])


class Scorer:
    """Scores blocks, and lays them out in columns that are the same for all."""

    def __init__(self, saved: SavedModel, stream: FileStream, arguments: Namespace) -> None:
        self.n_rows = 0
        self._saved, self._stream, self._model = saved, stream, saved.model
        self._classes = pa.array(saved.model.classes_.tolist())
        self._n_reasons = arguments.explain or 0
        self._numbers_rows = bool(arguments.top) and not arguments.keep
        if self._n_reasons and not hasattr(saved.learner, "explain"):
            raise ValueError(
                f"--explain: {type(saved.learner).__name__} gives no reasons; the default model "
                "and those with patterns do"
            )
        self._sample = saved.monitor.new_batch() if saved.monitor else None
        self._has_proba = hasattr(saved.model, "predict_proba")
        if arguments.top and not self._has_proba:
            raise ValueError("--top needs a model that gives probabilities")
        self._adapts = arguments.adapt
        if self._adapts and not hasattr(saved.model, "adapt"):
            raise ValueError("--adapt needs a model with an alert rate, or wsec")
        self._is_risky = self._risky_classes(arguments) if arguments.top else None

    def score(self, X: pd.DataFrame) -> ScoredRows:
        kept = self._stream.kept
        if self._numbers_rows:
            kept = pa.table({"row": np.arange(len(X)) + self.n_rows})
        self.n_rows += len(X)
        if self._sample is not None:
            self._sample.add(X)
        rows = self._saved.as_learned(X)
        if self._adapts:
            self._model.adapt(rows)
        proba = self._model.predict_proba(rows) if self._has_proba else np.empty((len(X), 0))
        return ScoredRows(X, kept, proba)

    def drift_reasons(self) -> dict[str, str]:
        """How each drifted column of the rows scored differs from those learned."""
        if self._saved.monitor is None or not self.n_rows:
            return {}
        report = self._saved.monitor.report(self._sample)
        return report.loc[report["drifted"], "reason"].to_dict()

    def risk(self, rows: ScoredRows) -> np.ndarray:
        return rows.proba[:, self._is_risky].sum(axis=1)

    def table(self, rows: ScoredRows) -> pa.Table:
        columns = [*zip(rows.kept.column_names, rows.kept.columns, strict=True)]
        columns.append(("prediction", self._predictions(rows)))
        for j, label in enumerate(self._model.classes_ if self._has_proba else []):
            columns.append((f"probability_{label}", pa.array(rows.proba[:, j], pa.float64())))
        columns += self._reasons(rows) if self._n_reasons else []
        names, arrays = zip(*columns, strict=True)
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"--keep: the scores have their own column {listed(repeated)}")
        return pa.table(list(arrays), list(names))

    def empty_table(self) -> pa.Table:
        kept = pa.table({"row": np.arange(0)}) if self._numbers_rows else self._stream.kept
        return self.table(ScoredRows(pd.DataFrame(), kept, np.empty((0, len(self._classes)))))

    def _predictions(self, rows: ScoredRows) -> pa.Array:
        """Score a second time only for a model whose rule is unknown, such as a pipeline."""
        model, X = self._model, self._saved.as_learned(rows.X)
        if isinstance(model, StreamClassifier) or not len(X):
            return self._classes.take(rows.proba.argmax(axis=1))
        is_threshold = isinstance(model, ThresholdClassifier)
        labels = model.decide(X, rows.proba) if is_threshold else model.predict(X)
        return self._classes.take(np.searchsorted(model.classes_, labels))

    def _reasons(self, rows: ScoredRows) -> Iterator[tuple[str, pa.Array]]:
        """A reason is a column with its value, or a pattern."""
        has_patterns = hasattr(type(self._saved.learner), "patterns_")
        what = ["pattern"] if has_patterns else ["feature", "value"]
        found = pd.DataFrame(columns=["row", *what, "contribution"])
        if len(rows.X):
            X = self._saved.as_learned(rows.X)
            found = self._model.explain(X, self._n_reasons, **self._class_to_explain())
        fields = [field for field in _REASON_COLUMNS if field in found]
        rank = found.groupby("row").cumcount()
        for place in range(self._n_reasons):
            line = found[rank == place].set_index("row").reindex(range(len(rows.X)))
            for field in fields:
                column = _as_column(line[field], field == "contribution")
                yield f"{_REASON_COLUMNS[field]}_{place + 1}", column

    def _class_to_explain(self) -> dict[str, Any]:
        """The riskiest rows get the reasons for their risk, whatever is predicted for them."""
        risky = [] if self._is_risky is None else self._model.classes_[self._is_risky]
        takes_label = "label" in signature(self._saved.learner.explain).parameters
        return {"label": risky[0]} if takes_label and len(risky) == 1 else {}

    def _risky_classes(self, arguments: Namespace) -> np.ndarray:
        classes, counts = self._model.classes_.tolist(), self._saved.class_counts
        if arguments.pos_label is not None:
            risky = [self._stream.label(arguments.pos_label)]
            if risky[0] not in classes:
                raise ValueError(
                    f"--pos-label {arguments.pos_label!r} is not a class; they are "
                    f"{listed(classes)}"
                )
        elif isinstance(self._model, ThresholdClassifier):
            risky = list(self._model.alert_classes_)
        elif classes == [0, 1]:
            risky = [1]
        elif counts:
            risky = list(counts.keys() - {max(counts, key=counts.__getitem__)})
        else:
            raise ValueError(f"--top needs --pos-label, one of {listed(classes)}")
        return np.array([label in risky for label in classes])


def _as_column(values: pd.Series, is_number: bool) -> pa.Array:
    if is_number:
        return pa.array(values.astype(float), from_pandas=True)
    return pa.array([None if pd.isna(value) else _as_text(value) for value in values], pa.string())


def _as_text(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def riskiest(
    blocks: Iterable[ScoredRows], risk: Callable[[ScoredRows], np.ndarray], n_rows: int
) -> list[ScoredRows]:
    """Return the riskiest rows as one block, or no block; of equals, the earlier comes first."""

    def best(parts: Sequence[ScoredRows]) -> ScoredRows:
        rows = ScoredRows(*map(join_rows, zip(*parts, strict=True)))
        return rows.take(np.argsort(-risk(rows), kind="stable")[:n_rows])

    held: list[ScoredRows] = []
    n_held, bar = 0, -np.inf
    for block in blocks:
        if len(chosen := np.flatnonzero(risk(block) > bar)):
            held.append(block.take(chosen))
            n_held += len(chosen)
        if n_held > 2 * n_rows:
            held, n_held = [best(held)], n_rows
            bar = risk(held[0])[-1]
    return [best(held)] if held else []
