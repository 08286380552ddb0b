"""Scoring all the models of one pass, and the two baselines."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from skstream_ep.evaluation._learner import Answer, Learner
from skstream_ep.evaluation._schedule import Schedule, Step
from skstream_ep.evaluation._tally import Record, Tally

BASELINES = ("majority", "last_label")


class Scoreboard:
    def __init__(self, names: Iterable[str], schedule: Schedule, pos_label: Any) -> None:
        self._schedule = schedule
        self._positive = None if pos_label is None else int(schedule.code([pos_label])[0])
        self._tallies = {name: Tally(self._positive) for name in [*names, *BASELINES]}
        self._layouts: dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}
        self._taught = np.zeros(1, dtype=np.int64)  # labels given to the models, by class code
        self._last_taught = 0
        self._previous = -1  # the label of the last labelled row
        self.n_scored = 0

    def add(self, step: Step, answers: Mapping[str, Answer]) -> None:
        rows = slice(None) if step.truth.min() >= 0 else np.flatnonzero(step.truth >= 0)
        truth = step.truth[rows]
        if step.tested and len(truth):
            self._score(step, answers, rows, truth)
        if len(truth):
            self._previous = truth[-1]
        if step.lesson is not None:
            taught = np.bincount(step.lesson.codes, minlength=len(self._taught))
            taught[: len(self._taught)] += self._taught
            self._taught, self._last_taught = taught, step.lesson.codes[-1]

    def _score(self, step: Step, answers: Mapping[str, Answer], rows: Any, truth: Any) -> None:
        self.n_scored += len(truth)
        repeats = int(np.count_nonzero(truth[1:] == truth[:-1])) + int(truth[0] == self._previous)
        facts = (step.start, step.start + len(step.truth), len(truth), repeats)
        for name, answer in answers.items():
            predicted = None if answer.labels is None else self._schedule.code(answer.labels)
            codes, columns = self._layout(name, answer.classes)
            predicted = (codes[answer.best_columns()] if predicted is None else predicted)[rows]
            scored = None if answer.scores is None else (answer.scores[rows], columns)
            self._tallies[name].add(
                (*facts, answer.seconds), len(columns), truth, predicted, scored
            )
        n_classes = len(self._schedule.labels.codes)
        for name, code in zip(BASELINES, [self._taught.argmax(), self._last_taught], strict=True):
            self._tallies[name].add((*facts, np.nan), n_classes, truth, np.full(len(truth), code))

    def _layout(self, name: str, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the code of each of a model's columns, and the column of each code."""
        known = self._layouts.get(name)
        if not known or known[0] is not classes or len(known[2]) < len(self._schedule.labels.codes):
            codes = self._schedule.code(classes)
            columns = np.full(len(self._schedule.labels.codes), -1)
            columns[codes] = np.arange(len(codes))
            known = self._layouts[name] = (classes, codes, columns)
        return known[1:]

    def close(self, learners: Mapping[str, Learner]) -> tuple[dict[str, Record], Any]:
        """Return the records of these models and of the baselines, and the positive label."""
        labels, positive = self._schedule.labels, self._positive_code()
        speeds = dict.fromkeys(BASELINES, np.nan)
        speeds = {name: learner.seconds for name, learner in learners.items()} | speeds
        records = {
            name: self._tallies[name].close(
                labels,
                positive,
                learners[name].model if name in learners else None,
                {"seconds": seconds, "rows_per_second": self._schedule.n_rows / seconds},
            )
            for name, seconds in speeds.items()
        }
        if positive is None:
            return records, None
        label = list(labels.codes)[positive]
        in_scored_rows = records["majority"].confusion.iloc[labels.positions[positive]].any()
        if self._positive is not None and not in_scored_rows:
            warnings.warn(f"No scored row has pos_label={label!r}.", stacklevel=2)
        return records, label

    def _positive_code(self) -> int | None:
        codes = self._schedule.labels.codes
        if self._positive is not None or len(codes) != 2:
            return self._positive
        for one in (1, "1"):
            if one in codes:
                return codes[one]
        taught = np.append(self._taught, 0)
        return min((codes[label] for label in sorted(codes, reverse=True)), key=taught.__getitem__)
