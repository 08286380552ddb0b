"""What a threshold remembers: recent scores, and which class raises no alert."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_object_dtype
from scipy import sparse

from skstream_ep._data.block import widened
from skstream_ep._data.buffer import BlockBuffer
from skstream_ep._data.labels import Labels

REVIEW_SHARE = 32  # the threshold is reviewed once the new scores are a 32nd of the old
CLEARLY_COMMONER = 1.5  # times the rows of the usual class, to take its place
SETTLING_ROWS = 200


@dataclass(frozen=True, slots=True)
class ScoredRows:
    """Rows' scores, each made before its label was learned, and whether they were positive."""

    scores: np.ndarray
    is_positive: np.ndarray

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, rows: slice) -> ScoredRows:
        return ScoredRows(self.scores[rows], self.is_positive[rows])

    @staticmethod
    def join(parts: Sequence[ScoredRows]) -> ScoredRows:
        scores = np.concatenate([part.scores for part in parts])
        return ScoredRows(scores, np.concatenate([part.is_positive for part in parts]))


@dataclass(frozen=True, slots=True)
class ScoreLog:
    """The scores that the threshold rests on, and those that have come since it was set."""

    old: ScoredRows = field(default_factory=lambda: ScoredRows(np.empty(0), np.empty(0, bool)))
    new: BlockBuffer = field(default_factory=BlockBuffer)

    def added(self, scores: np.ndarray, is_positive: np.ndarray | None = None) -> ScoreLog:
        rows = ScoredRows(
            scores, np.zeros(len(scores), bool) if is_positive is None else is_positive
        )
        return ScoreLog(self.old, self.new.added(rows)) if len(scores) else self

    def is_due(self) -> bool:
        """Reviewing after every row would cost far more than learning it."""
        return self.new.n_rows * REVIEW_SHARE > len(self.old)

    def rows(self) -> ScoredRows:
        return ScoredRows.join([self.old, *self.new.parts])

    def unreviewed(self) -> ScoreLog:
        """The same scores, all counted as new."""
        rows = self.rows()
        return ScoreLog().added(rows.scores, rows.is_positive)

    @staticmethod
    def of_latest(rows: ScoredRows, n_rows: int) -> ScoreLog:
        return ScoreLog(ScoredRows.join([rows.take(slice(-n_rows, None))]))


@dataclass(frozen=True, slots=True)
class ClassCounts:
    """How often each class has come, and the usual one, against which the others raise alerts."""

    labels: Labels = field(default_factory=Labels.empty)
    counts: np.ndarray = field(default_factory=lambda: np.zeros(0))  # by code
    usual: Any = None

    def learn(self, y: np.ndarray, classes: np.ndarray | None) -> tuple[ClassCounts, np.ndarray]:
        """Return the counts with these rows', and each row's position in `labels.classes`."""
        labels, codes = self.labels.learn(y, classes)
        counts = widened(self.counts, len(labels.codes)) + np.bincount(
            codes, None, len(labels.codes)
        )
        counted = ClassCounts(labels, counts, self.usual if self.is_settled() else None)
        return counted.with_usual(labels.by_class(counts)), labels.positions[codes]

    def is_settled(self) -> bool:
        return bool(self.counts.sum() >= SETTLING_ROWS)

    def with_usual(self, by_class: np.ndarray) -> ClassCounts:
        """The counts with the usual class chosen by these sizes of the classes."""
        names = self.labels.classes.tolist()
        usual = 0 if self.usual is None else names.index(self.usual)
        if names in ([0, 1], [-1, 1]):  # as in scikit-learn, 1 and True are positive
            usual = 0
        elif by_class.max() > CLEARLY_COMMONER * by_class[usual]:
            usual = int(by_class.argmax())
        return ClassCounts(self.labels, self.counts, names[usual])

    def alert_classes(self, pos_label: Any, is_complete: bool) -> np.ndarray:
        """The classes that raise alerts. Unless the classes are complete, others may yet come."""
        classes = self.labels.classes
        names = classes.tolist()
        if pos_label is None:
            return classes[[name != self.usual for name in names]]
        wanted = np.atleast_1d(np.asarray(pos_label, dtype=object)).tolist()
        for label in wanted or [None]:
            could_come = label is not None and isinstance(label, str) == isinstance(names[0], str)
            if label not in names and (is_complete or not could_come):
                raise ValueError(f"pos_label={pos_label!r} is not among the classes, {names}.")
        return classes[[name in wanted for name in names]]


def row_draws(X: Any, seed: int) -> np.ndarray:
    """A number in [0, 1) for each row that depends only on its values and the seed."""
    if sparse.issparse(X):
        rows = X.tocsr()
        X = sparse.csr_array(
            (rows.data * np.sin(rows.indices + 1.0), rows.indices, rows.indptr), rows.shape
        ).sum(axis=1)
    if isinstance(X, np.ndarray) and X.dtype.kind in "fiub":  # a frame would cost ten times more
        cells = pd.util.hash_array(X.astype(float).ravel()).reshape(len(X), -1)
        hashes = cells @ np.arange(1, 2 * cells.shape[1], 2, dtype=np.uint64)
    else:
        frame = pd.DataFrame(X.to_pandas() if hasattr(X, "to_pandas") else X)
        nested = {name: str for name, dtype in frame.dtypes.items() if is_object_dtype(dtype)}
        hashes = pd.util.hash_pandas_object(frame.astype(nested), index=False).to_numpy()
    return (pd.util.hash_array(hashes + np.uint64(seed)) >> np.uint64(11)) * 2.0**-53
