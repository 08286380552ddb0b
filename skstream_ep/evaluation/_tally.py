"""Keeping one model's score as the blocks go by."""

from array import array
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skstream_ep._data.labels import Labels
from skstream_ep._utils.compiling import allocating_kernel
from skstream_ep.evaluation._ranking import Ranking
from skstream_ep.evaluation.metrics import ACTUAL, HITS, METRICS, PREDICTED, WINS, from_counts


@dataclass
class Record:
    """How one model did on one stream."""

    overall: dict[str, float]
    per_block: pd.DataFrame
    confusion: pd.DataFrame
    model: Any


class Tally:
    """Counts for each block. `positive` is the code of the class the user named, if any."""

    def __init__(self, positive: int | None) -> None:
        self._positive = positive
        self._confusion = np.zeros((0, 0), dtype=np.int64)
        self._counts = np.zeros((64, 4, 0))
        self._n_counted = 0
        self._facts = array("d")  # start, stop, rows, repeats and seconds of each block
        self._metrics: list[np.ndarray] = []  # of the blocks no longer in `_counts`
        self._ranking: Ranking | None = Ranking()

    def add(
        self,
        facts: tuple[int, int, int, int, float],
        n_classes: int,
        truth: np.ndarray,
        predicted: np.ndarray,
        scored: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        """Count a block's labelled rows; `scored` is the scores and each code's column in them."""
        self._widen(n_classes)
        if self._n_counted == len(self._counts):
            self._make_room()
        counts = self._counts[self._n_counted]
        self._n_counted += 1
        self._facts.extend(facts)
        _count(truth, predicted, counts, self._confusion)
        if not (scored and self._ranking and self._ranking.add(*scored, truth, counts[WINS])):
            self._ranking, counts[WINS] = None, np.nan

    def close(
        self, labels: Labels, positive: int | None, model: Any, speed: dict[str, float]
    ) -> Record:
        self._widen(len(labels.codes))
        self._settle(positive)
        start, stop, rows, repeats, seconds = np.reshape(self._facts, (-1, 5)).T
        per_block = pd.DataFrame({"start": start, "stop": stop, "rows": rows}).astype(np.int64)
        per_block[list(METRICS)] = np.concatenate(self._metrics)
        per_block["seconds"] = seconds

        confusion = self._confusion
        totals = np.full((4, len(confusion)), np.nan)
        totals[HITS], totals[ACTUAL] = confusion.diagonal(), confusion.sum(axis=1)
        totals[PREDICTED] = confusion.sum(axis=0)
        if self._ranking:
            totals[WINS] = self._ranking.wins(len(confusion))
        values = from_counts(totals[None], repeats.sum(keepdims=True), positive)[0]
        overall = {**dict(zip(METRICS, values, strict=True)), "rows": int(rows.sum()), **speed}

        by_class = labels.positions.argsort()
        table = pd.DataFrame(
            confusion[np.ix_(by_class, by_class)],
            index=pd.Index(labels.classes, name="true"),
            columns=pd.Index(labels.classes, name="predicted"),
        )
        return Record(overall, per_block, table, model)

    def _widen(self, n_classes: int) -> None:
        if added := n_classes - len(self._confusion):
            self._confusion = np.pad(self._confusion, (0, added))
            self._counts = np.pad(self._counts, [(0, 0), (0, 0), (0, added)])

    def _make_room(self) -> None:
        # With two classes the positive one is known only at the end, and the counts are few.
        if len(self._confusion) > 2:
            self._settle(self._positive)
        else:
            self._counts = np.concatenate([self._counts, np.zeros_like(self._counts)])

    def _settle(self, positive: int | None) -> None:
        """Turn the blocks counted so far into metrics."""
        repeats = np.array(self._facts[len(self._facts) - 5 * self._n_counted + 3 :: 5])
        self._metrics.append(from_counts(self._counts[: self._n_counted], repeats, positive))
        self._counts, self._n_counted = np.zeros_like(self._counts[:64]), 0


@allocating_kernel
def _count(
    truth: np.ndarray, predicted: np.ndarray, counts: np.ndarray, confusion: np.ndarray
) -> None:
    for i in range(len(truth)):
        counts[HITS, truth[i]] += truth[i] == predicted[i]
        counts[ACTUAL, truth[i]] += 1
        counts[PREDICTED, predicted[i]] += 1
        confusion[truth[i], predicted[i]] += 1
