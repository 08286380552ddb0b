"""Which labels the models get, and when."""

from collections.abc import Iterable, Iterator
from heapq import heappop, heappush
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skstream_ep._data.labels import Labels
from skstream_ep._data.slicing import join_rows, take_rows


class Lesson(NamedTuple):
    """Rows whose labels have arrived."""

    X: Any
    y: np.ndarray
    codes: np.ndarray


class Step(NamedTuple):
    """One block: predict `X` if `tested`, then learn `lesson` if there is one."""

    start: int
    X: Any
    y: np.ndarray
    truth: np.ndarray  # class codes; -1 where the label is missing
    tested: bool
    lesson: Lesson | None


class Schedule:
    """Turns blocks into steps, holding rows back until their labels arrive."""

    def __init__(self, delay: Any, labelled: Any, seed: int, fitted: bool) -> None:
        self.labels = Labels.empty()
        self.n_rows = 0
        self._delay, self._labelled = checked_delay(delay), checked_labelled(labelled)
        self._prompt = np.ndim(delay) == np.ndim(labelled) == 0 and delay == 0 and labelled == 1
        self._rng = np.random.default_rng(seed)
        self._fitted = fitted
        # A heap by earliest arrival: (that arrival, the block's start, all arrivals, the rows).
        self._waiting: list[tuple[float, int, np.ndarray, Lesson]] = []

    def code(self, labels: Any) -> np.ndarray:
        """Return the code of each label, giving new labels new codes."""
        self.labels, codes = self.labels.learn(labels)
        return codes

    def check_length(self, n_rows: int, complete: bool) -> None:
        for name, values in [("delay", self._delay), ("labelled", self._labelled)]:
            if values.ndim and (len(values) < n_rows or (complete and len(values) > n_rows)):
                raise ValueError(
                    f"{name} has {len(values)} entries, but the stream has "
                    f"{'' if complete else 'at least '}{n_rows} rows."
                )

    def steps(self, blocks: Iterable[tuple[Any, np.ndarray]]) -> Iterator[Step]:
        for X, y in blocks:
            start, self.n_rows = self.n_rows, self.n_rows + len(y)
            if y.dtype.kind in "fO" and not (known := ~pd.isna(y)).all():
                truth = np.full(len(y), -1)
                truth[known] = self.code(y[known])
                lesson = self._arrivals(start, Lesson(X, y, truth))
            else:
                whole = Lesson(X, y, truth := self.code(y))
                lesson = whole if self._prompt else self._arrivals(start, whole)
            if lesson is not None and lesson.y.dtype != self.labels.classes.dtype:
                # Gaps turn whole numbers into objects, which scikit-learn does not take as labels.
                lesson = lesson._replace(y=self.labels.decode(lesson.codes))
            yield Step(start, X, y, truth, self._fitted, lesson)
            self._fitted |= lesson is not None

    def _arrivals(self, start: int, block: Lesson) -> Lesson | None:
        """Queue a block; return the rows whose labels are in by its end, in order of arrival."""
        stop = self.n_rows
        self.check_length(stop, complete=False)
        delay = self._delay[start:stop] if self._delay.ndim else self._delay
        arrival = np.arange(start, stop) + delay
        if self._labelled.ndim:
            given = self._labelled[start:stop]
        else:
            given = self._rng.random(stop - start) < self._labelled
        self._hold(start, arrival, block, given & (block.codes >= 0) & np.isfinite(arrival))

        due = []
        while self._waiting and self._waiting[0][0] < stop:
            _, first, arrival, rows = heappop(self._waiting)
            ready = arrival < stop
            due.append((first, arrival[ready], rows if ready.all() else _take(rows, ready)))
            self._hold(first, arrival, rows, ~ready)
        if not due:
            return None
        _, arrivals, parts = zip(*sorted(due, key=lambda part: part[0]), strict=True)
        lesson = Lesson(*map(join_rows, zip(*parts, strict=True)))
        arrival = np.concatenate(arrivals)
        in_order = (arrival[1:] >= arrival[:-1]).all()
        return lesson if in_order else _take(lesson, arrival.argsort(kind="stable"))

    def _hold(self, start: int, arrival: np.ndarray, rows: Lesson, kept: np.ndarray) -> None:
        if kept.any():
            heappush(self._waiting, (arrival[kept].min(), start, arrival[kept], _take(rows, kept)))


def _take(rows: Lesson, chosen: np.ndarray) -> Lesson:
    positions = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
    return Lesson(*(take_rows(part, positions) for part in rows))


def checked_delay(delay: Any) -> np.ndarray:
    values = np.asarray(delay)
    if values.dtype.kind not in "iuf" or values.ndim > 1 or not (values >= 0).all():
        raise ValueError("delay must be a number of rows, or one for each row, and not negative.")
    return values.astype(float)


def checked_labelled(labelled: Any) -> np.ndarray:
    values = np.asarray(labelled)
    is_share = values.ndim == 0 and values.dtype.kind in "iuf" and 0 < values <= 1
    if not is_share and (values.ndim != 1 or values.dtype != bool):
        raise ValueError("labelled must be a share in (0, 1], or one boolean for each row.")
    return values
