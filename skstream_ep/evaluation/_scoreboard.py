"""Scoring all the models of one pass, and the two baselines."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from skstream_ep.evaluation import _ranking
from skstream_ep.evaluation._batches import LabelledBatch, ModelBatch, count_labels
from skstream_ep.evaluation._learner import Learner, Prediction
from skstream_ep.evaluation._protocol import Protocol
from skstream_ep.evaluation._reader import StreamReader
from skstream_ep.evaluation._schedule import ScoreStep
from skstream_ep.evaluation._score_sheet import ModelScores, ScoreSheet
from skstream_ep.evaluation.metrics import BASELINES, STANDARD

_BATCH_SCORES, _BATCH_BLOCKS = 2**17, 4096


class Scoreboard:
    """Scores blocks in batches, since scoring a small one alone costs more than predicting it."""

    def __init__(
        self, learners: Mapping[str, Learner], reader: StreamReader, protocol: Protocol
    ) -> None:
        self.metrics = STANDARD | protocol.metrics
        self.predictions: list[list[Prediction | None]] = []  # by tested block and model
        self._learners, self._reader, self._protocol = learners, reader, protocol
        self._sheets = {name: ScoreSheet(self.metrics) for name in [*learners, *BASELINES]}
        self._steps: list[ScoreStep] = []
        self._n_waiting = self._n_done = 0  # rows of the stream
        self._places: list[dict[str, np.ndarray]] = []  # of each batch's scored blocks
        self._n_learned = np.zeros(2)  # labels given to the models so far, by class code
        self._last_learned, self._last_label = 0, -1

    def add(self, step: ScoreStep) -> None:
        self._steps.append(step)
        self._n_waiting += len(step.truth)
        n_scores = self._n_waiting * len(self._reader.labels.codes)
        n_blocks = max(len(self._steps), len(self.predictions))
        if n_scores >= _BATCH_SCORES or n_blocks >= _BATCH_BLOCKS:
            self._score_batch(is_last=False)

    def close(self) -> tuple[dict[str, ModelScores], Any]:
        """Return the scores of the baselines and the sound models, and the positive label."""
        if self._steps:
            self._score_batch(is_last=True)
        if not self._places:
            raise ValueError(
                f"None of the {self._reader.n_read:,} rows could be scored: the models must learn "
                "some labelled rows first. Use smaller blocks or periods, a shorter delay or more "
                "rows."
            )
        places = {key: np.concatenate([p[key] for p in self._places]) for key in self._places[0]}
        if "time" in places:
            places["time"] = self._reader.timeline.shown(places["time"])
        labels, positive, found = self._reader.labels, self._positive(), {}
        for name, sheet in self._sheets.items():
            learner = self._learners.get(name)
            if learner is None or not learner.error:
                found[name] = scores = sheet.close(labels, positive, learner, self._reader.n_read)
                scores.per_block |= places
                scores.overall["rows"] = int(places["rows"].sum())
        if positive is None:
            return found, None
        label = list(labels.codes)[positive]
        is_scored = found["majority"].confusion[labels.positions[positive]].any()
        if self._protocol.pos_label is not None and not is_scored:
            warnings.warn(f"No scored row has pos_label={label!r}.", stacklevel=2)
        return found, label

    def _score_batch(self, is_last: bool) -> None:
        steps, self._steps, predictions, self.predictions = self._steps, [], self.predictions, []
        start, self._n_done, self._n_waiting = self._n_done, self._n_done + self._n_waiting, 0
        # Coding comes first, since a model may know classes that no row has had yet.
        by_model = dict(zip(self._learners, zip(*predictions, strict=True), strict=False))
        coded = {name: self._coded(each) for name, each in by_model.items() if all(each)}
        n_classes = max(2, len(self._reader.labels.codes))
        shares, last_learned = self._baselines(steps, n_classes)
        edges = np.cumsum([0, *(b - a for step in steps for a, b in pairwise(step.edges))])
        rows, is_scored, known = self._scored_rows(steps, edges, len(predictions), n_classes)
        if not is_scored.any():
            return
        places = {"start": start + edges[:-1], "stop": start + edges[1:]}
        if times := [time for step in steps for time in step.times[:-1]]:
            places["time"] = np.array(times)
        places = {key: values[is_scored] for key, values in places.items()}
        self._places.append(places | {"rows": np.diff(rows.edges)})

        labels, positive = self._reader.labels, self._positive()
        # Ranking is most of the work, so other classes are ranked only if they may yet count.
        is_certain = positive is not None and (is_last or self._knows_positive)
        ranked = [code for code in range(n_classes) if code == positive or not is_certain]
        for name, said in coded.items():
            sheet, has_proba = self._sheets[name], self._learners[name].has_proba
            said = said.take(known)
            sheet.add_model(rows, said, has_proba, ranked)
            if has_proba:
                sheet.functions.add(rows, said, labels, positive)
            seconds = np.array([prediction.seconds_before for prediction in by_model[name]])
            sheet.seconds_before.append(seconds[is_scored[-len(seconds) :]])
        self._sheets["majority"].add_shares(rows, shares[is_scored])
        self._sheets["last_label"].add_answers(rows, last_learned[is_scored])
        if n_classes > 2:  # with two, the positive class is known only at the end
            for sheet in self._sheets.values():
                sheet.settle(positive, n_classes)

    def _coded(self, predictions: Sequence[Any]) -> ModelBatch:
        code, predicted = self._reader.code, np.empty(0, dtype=np.int64)
        if predictions[0].labels is not None:
            predicted = code(np.concatenate([each.labels for each in predictions]))
        if predictions[0].scores is None:
            return ModelBatch(predicted, np.empty((len(predicted), 0)), predicted[:0])
        runs = groupby(predictions, lambda each: each.classes.tolist())
        parts = [(code(key), np.concatenate([each.scores for each in run])) for key, run in runs]
        codes, scores = parts[-1]
        if len(parts) > 1:  # a class scored 0 until the model knew it
            earlier = [ModelBatch(predicted, part, known) for known, part in parts]
            scores = np.vstack([np.column_stack([*map(each.of, codes)]) for each in earlier])
        return ModelBatch(predicted, np.ascontiguousarray(scores), codes)

    def _scored_rows(
        self, steps: list[ScoreStep], edges: np.ndarray, n_tested: int, n_classes: int
    ) -> tuple[LabelledBatch, np.ndarray, Any]:
        """Return the tested rows with labels, their blocks, and their places among those tested."""
        truth = np.concatenate([step.truth for step in steps])
        weights = [step.weight for step in steps if step.weight is not None]
        weight = np.concatenate(weights) if weights else _ranking.UNWEIGHTED
        first = len(edges) - 1 - n_tested
        known: Any = slice(None)
        if self._reader.has_missing_labels:
            labelled, known = np.flatnonzero(truth >= 0), truth[edges[first] :] >= 0
            truth, edges = truth[labelled], labelled.searchsorted(edges)
            weight = weight[labelled] if weights else weight
        actual, repeats = np.zeros((2, len(edges) - 1, n_classes))
        rows = LabelledBatch(truth, weight, edges, actual, repeats)
        self._last_label = count_labels(rows, self._last_label)
        is_scored, start = np.diff(edges) > 0, edges[first]
        is_scored[:first] = False
        edges = np.append(0, edges[1:][is_scored] - start)
        sums = actual[is_scored], repeats[is_scored]
        return LabelledBatch(truth[start:], weight[start:], edges, *sums), is_scored, known

    def _baselines(self, steps: list[ScoreStep], n_classes: int) -> tuple[np.ndarray, np.ndarray]:
        """Return what the baselines knew before each block: the class shares and the last label."""
        codes = np.concatenate([[self._last_learned], *(step.learned for step in steps)])
        cuts, n_learned = [], 0
        for step in steps:
            cuts += [n_learned + count for count in step.n_learned[:-1]]
            n_learned += len(step.learned)
        counts, edges = np.zeros((2, len(cuts) + 1, n_classes)), np.array([0, *cuts, n_learned])
        count_labels(LabelledBatch(codes[1:], _ranking.UNWEIGHTED, edges, *counts), 0)
        counts[0, 0, : len(self._n_learned)] += self._n_learned
        known = counts[0].cumsum(axis=0)
        self._n_learned, self._last_learned = known[-1].copy(), codes[-1]
        known[~known.any(axis=1)] = 1
        return (known / known.sum(axis=1, keepdims=True))[:-1], codes[cuts]

    @cached_property
    def _knows_positive(self) -> bool:
        """Whether no later row can change which class is the positive one."""
        if self._protocol.pos_label is not None:
            return True
        known = self._reader.known_classes()
        return known is not None and len(known) == 2 and not {1, "1"}.isdisjoint(known)

    def _positive(self) -> int | None:
        codes = self._reader.labels.codes
        if self._protocol.pos_label is not None or len(codes) != 2:
            return codes.get(self._protocol.pos_label)
        by_label = (codes[label] for label in sorted(codes, reverse=True))
        return codes.get(1, codes.get("1", min(by_label, key=self._n_learned.__getitem__)))
