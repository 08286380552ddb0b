"""Scoring all the models of one pass, and the two baselines."""

import warnings
from array import array
from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np

from skstream_ep._utils.compiling import kernel
from skstream_ep.evaluation._functions import FunctionScores
from skstream_ep.evaluation._learner import Learner, Prediction
from skstream_ep.evaluation._protocol import Protocol
from skstream_ep.evaluation._ranking import UNWEIGHTED
from skstream_ep.evaluation._reader import StreamReader
from skstream_ep.evaluation._schedule import LearnStep, PredictStep
from skstream_ep.evaluation._score_sheet import LabelledBatch, ModelScores, ScoreSheet
from skstream_ep.evaluation.metrics import STANDARD

BASELINES = ("majority", "last_label")
# Blocks are scored in batches, since scoring a small one alone costs more than predicting it.
_BATCH_SCORES, _BATCH_BLOCKS = 2**16, 1024


class Scoreboard:
    def __init__(
        self, learners: Mapping[str, Learner], reader: StreamReader, protocol: Protocol
    ) -> None:
        self.metrics = STANDARD | protocol.metrics
        self._reader = reader
        label = protocol.pos_label
        self._named_positive = None if label is None else int(reader.code([label])[0])
        self._sheets = {name: ScoreSheet(self.metrics) for name in [*learners, *BASELINES]}
        self._has_proba = {name: learner.has_proba for name, learner in learners.items()}
        self._is_weighted = protocol.sample_weight is not None
        self._functions = {
            name: FunctionScores(self.metrics, self._is_weighted)
            for name, learner in learners.items()
            if learner.has_proba and any(metric.function for metric in self.metrics.values())
        }
        self._starts, self._stops, self._sizes = array("q"), array("q"), array("q")
        self._times: list[Any] = []
        self._seconds_before = {name: array("d") for name in learners}
        self._taught = np.zeros(2)  # labels given to the models before this batch, by class code
        self._last_taught = 0
        self._previous = -1  # the label of the last labelled row before this batch
        self._start_batch()

    @property
    def has_scores(self) -> bool:
        return bool(self._starts)

    def teach(self, step: LearnStep) -> None:
        self._lessons.append((len(self._blocks), step.truth))

    def add(self, step: PredictStep, predictions: Mapping[str, Prediction | None]) -> None:
        truth = step.rows.truth
        if self._reader.has_missing_labels and truth.max() < 0:
            return
        if not step.is_tested:
            self._previous = int(truth[truth >= 0][-1])
            return
        start, n_classes = step.rows.position.item(0), len(self._reader.labels.codes)
        self._starts.append(start)
        self._stops.append(start + len(truth))
        if step.time is not None:
            self._times.append(step.time)
        self._blocks.append((truth, step.rows.weight))
        for name, prediction in predictions.items():
            self._predictions[name].append(prediction)
        self._n_rows += len(truth)
        if self._n_rows * n_classes >= _BATCH_SCORES or len(self._blocks) == _BATCH_BLOCKS:
            self._score_batch()

    def close(self, learners: Mapping[str, Learner]) -> tuple[dict[str, ModelScores], Any]:
        """Return the scores of these models and of the baselines, and the positive label."""
        if self._blocks:
            self._score_batch()
        self._count_taught()
        positive, classes = self._positive(), list(self._reader.labels.codes)
        blocks: dict[str, Any] = {"start": self._starts, "stop": self._stops, "rows": self._sizes}
        blocks = {column: np.array(values) for column, values in blocks.items()}
        if self._times:
            blocks = {"time": self._reader.timeline.shown(np.array(self._times))} | blocks
        found = {}
        for name in [*learners, *BASELINES]:
            found[name] = scores = self._sheets[name].close(positive, classes)
            self._complete(name, scores, learners.get(name), positive)
            scores.per_block = blocks | scores.per_block
        if positive is None:
            return found, None
        in_scored_rows = found["majority"].confusion[self._reader.labels.positions[positive]].any()
        if self._named_positive is not None and not in_scored_rows:
            warnings.warn(f"No scored row has pos_label={classes[positive]!r}.", stacklevel=2)
        return found, classes[positive]

    def _complete(
        self, name: str, scores: ModelScores, learner: Learner | None, positive: int | None
    ) -> None:
        """Add the user's metrics, the times and the model, and put the classes in order."""
        labels = self._reader.labels
        order = labels.positions.argsort()
        scores.confusion = scores.confusion[np.ix_(order, order)]
        if not self._is_weighted:
            scores.confusion = scores.confusion.astype(np.int64)
        scores.overall["rows"] = sum(self._sizes)
        if name in self._functions:
            overall, per_block = self._functions[name].close(labels, positive)
            scores.overall |= overall
            scores.per_block |= per_block
        if learner is not None:
            scores.model, scores.has_proba = learner.model, learner.has_proba
            scores.n_learned_before = learner.n_learned_before
            speed = self._reader.n_read / learner.seconds
            scores.overall |= {"seconds": learner.seconds, "rows_per_second": speed}
            marks = [0, *self._seconds_before[name][1:], learner.seconds]
            scores.per_block["seconds"] = np.diff(marks)

    def _start_batch(self) -> None:
        self._blocks: list[tuple[np.ndarray, Any]] = []  # class codes and weights
        self._lessons: list[tuple[int, np.ndarray]] = []  # the block that follows, and class codes
        self._predictions: dict[str, list[Any]] = {name: [] for name in self._has_proba}
        self._n_rows = 0

    def _score_batch(self) -> None:
        # Coding comes first, since a model may know classes that no row has had yet.
        coded = {name: self._coded(each) for name, each in self._predictions.items() if all(each)}
        taught, last_taught = self._count_taught()
        rows, known = self._scored_rows(len(self._taught))
        self._sizes.extend(np.diff(rows.edges))
        n_classes, positive = len(self._reader.labels.codes), self._positive()
        for name, (predicted, scores) in coded.items():
            if scores is not None:
                scores = scores[:, known]
                if len(scores) < len(self._taught):
                    scores = np.pad(scores, [(0, len(self._taught) - len(scores)), (0, 0)])
                scores = np.ascontiguousarray(scores)
            self._sheets[name].add_scores(rows, predicted[known], scores, self._has_proba[name])
            self._seconds_before[name].extend(p.seconds_before for p in self._predictions[name])
            if name in self._functions and scores is not None:
                self._functions[name].add(rows, scores, self._reader.labels, positive)
        taught[~taught.any(axis=1)] = 1
        self._sheets["majority"].add_guesses(rows, taught / taught.sum(axis=1, keepdims=True))
        self._sheets["last_label"].add_answers(rows, last_taught)
        if n_classes > 2:  # with two, the positive class is known only at the end
            for sheet in self._sheets.values():
                sheet.settle(positive, n_classes)
        self._start_batch()

    def _coded(self, predictions: list[Prediction]) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the code of each predicted label, and the scores with a row for each code."""
        runs = [list(run) for _, run in groupby(predictions, lambda each: each.classes.tolist())]
        layouts = [self._reader.code(run[0].classes) for run in runs]
        labels = [each.labels for each in predictions if each.labels is not None]
        highest = np.empty(self._n_rows, dtype=np.int64)
        predicted = self._reader.code(np.concatenate(labels)) if labels else highest
        if predictions[0].scores is None:
            return predicted, None
        scores, stop = np.zeros((len(self._reader.labels.codes), self._n_rows)), 0
        for run, codes in zip(runs, layouts, strict=True):
            part = np.concatenate([each.scores for each in run])
            start, stop = stop, stop + len(part)
            _arrange(np.ascontiguousarray(part), codes, start, scores, highest)
        return predicted, scores

    def _scored_rows(self, n_classes: int) -> tuple[LabelledBatch, Any]:
        """Return the batch's labelled rows, and where they are among all its rows."""
        truths, weights = zip(*self._blocks, strict=True)
        truth = np.concatenate(truths)
        edges = np.cumsum([0, *map(len, truths)])
        weight = np.concatenate(weights) if self._is_weighted else UNWEIGHTED
        known: Any = slice(None)
        if self._reader.has_missing_labels:
            known = np.flatnonzero(truth >= 0)
            truth, edges = truth[known], known.searchsorted(edges)
            weight = weight[known] if self._is_weighted else weight
        rows = LabelledBatch(truth, weight, edges, *np.zeros((2, len(truths), n_classes)))
        self._previous = _count_labels(*rows, self._previous)
        return rows, known

    def _count_taught(self) -> tuple[np.ndarray, np.ndarray]:
        """Return what the baselines knew before each block: the class counts and the last label."""
        shape = len(self._blocks) + 1, max(2, len(self._reader.labels.codes))
        following, lessons = zip((0, np.empty(0, np.int64)), *self._lessons, strict=True)
        block = np.repeat(following, [len(each) for each in lessons])
        codes = np.concatenate([[self._last_taught], *lessons])
        counts = np.bincount(block * shape[1] + codes[1:], minlength=shape[0] * shape[1])
        taught = counts.reshape(shape).cumsum(axis=0, dtype=float)
        taught[:, : len(self._taught)] += self._taught
        last = codes[block.searchsorted(np.arange(shape[0]), "right")]
        self._taught, self._last_taught, self._lessons = taught[-1].copy(), last[-1], []
        return taught[:-1], last[:-1]

    def _positive(self) -> int | None:
        codes = self._reader.labels.codes
        if self._named_positive is not None or len(codes) != 2:
            return self._named_positive
        for one in (1, "1"):
            if one in codes:
                return codes[one]
        by_label = (codes[label] for label in sorted(codes, reverse=True))
        return min(by_label, key=self._taught.__getitem__)


@kernel
def _arrange(
    part: np.ndarray, codes: np.ndarray, start: int, scores: np.ndarray, highest: np.ndarray
) -> None:
    """Copy a model's columns to the rows of their codes, noting each row's first highest."""
    for i in range(len(part)):
        top, winner = part[i, 0], codes[0]
        for column in range(len(codes)):
            score = scores[codes[column], start + i] = part[i, column]
            top, winner = max(top, score), codes[column] if score > top else winner
        highest[start + i] = winner


@kernel
def _count_labels(
    truth: np.ndarray,
    weight: np.ndarray,
    edges: np.ndarray,
    actual: np.ndarray,
    repeats: np.ndarray,
    previous: int,
) -> int:
    for block in range(len(edges) - 1):
        for i in range(edges[block], edges[block + 1]):
            row_weight = weight[i] if len(weight) else 1.0
            actual[block, truth[i]] += row_weight
            repeats[block, truth[i]] += row_weight * (truth[i] == previous)
            previous = truth[i]
    return previous
