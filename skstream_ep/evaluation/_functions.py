"""Metrics that the user wrote, which need the rows themselves."""

import warnings
from itertools import pairwise
from typing import Any

import numpy as np

from skstream_ep._data.block import widened
from skstream_ep._data.labels import Labels
from skstream_ep.evaluation import _ranking
from skstream_ep.evaluation._batches import LabelledBatch, ModelBatch
from skstream_ep.evaluation.metrics import Metric, takes_weights


class FunctionScores:
    """Holds one model's scores for the user's functions; on a long stream, a uniform sample.

    A row of the tables here holds the class code, the weight, and the score of each class.
    """

    def __init__(self, metrics: dict[str, Metric]) -> None:
        self._functions = {name: each.function for name, each in metrics.items() if each.function}
        self._weighted: set[str] = set()  # the functions that get weights
        self._per_block: dict[str, list[float]] = {name: [] for name in self._functions}
        self._pending: list[tuple[np.ndarray, np.ndarray]] = []
        self._sample, self._rate = np.empty((0, 2)), 1.0
        self._rng = np.random.default_rng(0)

    def add(self, rows: LabelledBatch, said: ModelBatch, labels: Labels, positive: Any) -> None:
        if not self._functions:
            return
        weight = rows.weight if len(rows.weight) else np.ones(len(rows.truth))
        if len(rows.weight):
            self._weighted = {name for name, each in self._functions.items() if takes_weights(each)}
        scores = map(said.of, range(len(labels.codes)))
        self._pending.append((np.column_stack([rows.truth, weight, *scores]), rows.edges))
        if sum(table[:, 2:].size for table, _ in self._pending) > _ranking.MAX_EXACT_SCORES:
            self._settle(labels, positive)
            while self._sample[:, 2:].size > _ranking.MAX_EXACT_SCORES:
                self._sample, self._rate = self._thinned(self._sample, 0.5), self._rate / 2

    def close(self, labels: Labels, positive: Any, overall: dict, per_block: dict) -> None:
        """Enter each function's value overall, and in each block."""
        self._settle(labels, positive)
        for name, values in self._per_block.items() if len(self._sample) else ():
            per_block[name] = np.array(values)
            try:
                overall[name] = self._value(name, self._sample, labels, positive)
            except Exception as error:  # the other scores may have taken hours
                given = "a column for each class" if positive is None else "of the positive class"
                warnings.warn(
                    f"Metric {name!r} failed. {type(error).__name__}: {error}\nIt is given the "
                    f"labels and the probabilities ({given}), and must return one number.",
                    RuntimeWarning,
                    stacklevel=2,
                )

    def _settle(self, labels: Labels, positive: Any) -> None:
        parts = [self._sample]
        with warnings.catch_warnings(action="ignore"):
            for table, edges in self._pending:
                for start, stop in pairwise(edges):
                    for name, values in self._per_block.items():
                        try:
                            values.append(self._value(name, table[start:stop], labels, positive))
                        except Exception:  # many are undefined on a block that lacks a class
                            values.append(np.nan)
                parts.append(self._thinned(table, self._rate))
        width = max(part.shape[1] for part in parts)
        self._sample, self._pending = np.concatenate([widened(p, width) for p in parts]), []

    def _thinned(self, table: np.ndarray, rate: float) -> np.ndarray:
        return table if rate == 1 else table[self._rng.random(len(table)) < rate]

    def _value(self, name: str, table: np.ndarray, labels: Labels, positive: Any) -> float:
        truth, n_classes = table[:, 0].astype(np.int64), len(labels.codes)
        scores = widened(table[:, 2 : 2 + n_classes], n_classes)
        if positive is None:
            arguments = labels.decode(truth), labels.by_class(scores)
        else:
            arguments = (truth == positive).astype(np.int64), scores[:, positive].copy()
        options = {"sample_weight": table[:, 1].copy()} if name in self._weighted else {}
        return float(self._functions[name](*arguments, **options))
