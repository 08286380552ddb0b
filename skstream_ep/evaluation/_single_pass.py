"""One pass over one stream, shared by any number of models."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from tqdm import tqdm

from skstream_ep.evaluation._learner import Learner, Prediction, describe
from skstream_ep.evaluation._protocol import Protocol
from skstream_ep.evaluation._reader import StreamReader
from skstream_ep.evaluation._schedule import PredictStep, Schedule, ScoreStep, Step
from skstream_ep.evaluation._scoreboard import Scoreboard
from skstream_ep.evaluation._workers import completed
from skstream_ep.evaluation.result import PrequentialResult

# Models travel to their workers and back once a batch, so a batch must be worth the trip.
_BATCH_VALUES, _BATCH_STEPS = 2_000_000, 2000

Predictions = list[Prediction | None]


class PredictedBlock(NamedTuple):
    """What `prequential` passes to `on_block`.

    Attributes
    ----------
    start : int
        Position of the block's first row.
    X, y : array or data frame
        The block, as the models got it.
    predictions : dict
        Each model's labels for it. Empty until the models have learned something.
    probabilities : dict
        A pair ``(classes, probabilities)`` for each model that has `predict_proba`.
    time : Timestamp, number or None
        The start of its period, or else the time of its first row.
    """

    start: int
    X: Any
    y: np.ndarray
    predictions: dict[str, np.ndarray]
    probabilities: dict[str, tuple[np.ndarray, np.ndarray]]
    time: Any = None


def single_pass(
    models: Mapping[str, Any],
    stream: Any,
    protocol: Protocol,
    seed: int | None = None,
    n_jobs: int | None = 1,
    progress: bool | None = False,
    on_block: Callable[[PredictedBlock], Any] | None = None,
) -> PrequentialResult:
    """Evaluate the models; raise the first model's error only if they all fail."""
    reader = StreamReader(stream, protocol, seed or 0)
    schedule = Schedule(reader, protocol)
    learners = {name: Learner(model, protocol, reader, seed) for name, model in models.items()}
    board = Scoreboard(learners, reader, protocol)

    with progress_bar(progress, reader.n_rows, " rows") as bar:
        for step, predictions in _taken(schedule, learners, n_jobs):
            if isinstance(step, ScoreStep):
                board.add(step)
            elif isinstance(step, PredictStep):
                if step.is_tested:
                    board.predictions.append(predictions)
                if on_block:
                    on_block(_predicted_block(step, predictions, learners, reader))
                if not any(predictions):
                    _raise_if_all_failed(learners)
                bar.update(len(step.y))
    _raise_if_all_failed(learners)

    scores, pos_label = board.close()
    return PrequentialResult(
        names=list(models),
        errors={name: describe(each.error) for name, each in learners.items() if each.error},
        n_rows=reader.n_read,
        classes=reader.labels.classes,
        pos_label=pos_label,
        drift_points=reader.drift_points,
        metrics={name: replace(each, function=None) for name, each in board.metrics.items()},
        period=protocol.period and protocol.period.name,
        _first_metric=next(iter(protocol.metrics), None),
        label_note=protocol.label_note(reader.labels_arrive_by_time),
        _scores=scores,
        _learned=schedule.learned,
        _recent_rows=reader.recent_rows(),
    )


def progress_bar(progress: bool | None, total: int | None, unit: str) -> tqdm:
    hidden = None if progress is None else not progress
    return tqdm(total=total, unit=unit, unit_scale=unit == " rows", disable=hidden, leave=False)


def _raise_if_all_failed(learners: Mapping[str, Learner]) -> None:
    errors = [each.error for each in learners.values() if each.error]
    if len(errors) == len(learners):
        raise errors[0]


def _taken(
    steps: Iterable[Step], learners: dict[str, Learner], n_jobs: int | None
) -> Iterator[tuple[Step, Predictions]]:
    """Have the learners take each step. One that goes to a worker is replaced by its copy."""
    if len(learners) == 1 or effective_n_jobs(n_jobs) == 1:
        for step in steps:
            yield step, [learner.take(step) for learner in learners.values()]
        return
    steps = iter(steps)
    while batch := _next_batch(steps):
        calls = {name: partial(_take_all, each, batch) for name, each in learners.items()}
        done = dict(completed(calls, n_jobs, max_nbytes=None))  # models stay writable
        learners.update({name: learner for name, (learner, _) in done.items()})
        for i, step in enumerate(batch):
            yield step, [done[name][1][i] for name in learners]


def _take_all(learner: Learner, steps: list[Step]) -> tuple[Learner, Predictions]:
    return learner, [learner.take(step) for step in steps]


def _next_batch(steps: Iterator[Step]) -> list[Step]:
    batch: list[Step] = []
    n_values = 0
    while n_values < _BATCH_VALUES and len(batch) < _BATCH_STEPS and (step := next(steps, None)):
        batch.append(step)
        if not isinstance(step, ScoreStep):
            n_values += step.X.nnz if sparse.issparse(step.X) else np.prod(np.shape(step.X))
    return batch


def _predicted_block(
    step: PredictStep, said: Predictions, learners: Mapping[str, Learner], reader: StreamReader
) -> PredictedBlock:
    time = None if step.time is None else reader.timeline.shown(step.time)
    block = PredictedBlock(step.start, step.X, step.y, {}, {}, time)
    for name, prediction in zip(learners, said, strict=True):
        if prediction is not None:
            classes, scores, labels, _ = prediction
            block.predictions[name] = classes[scores.argmax(axis=1)] if labels is None else labels
            if learners[name].has_proba:
                block.probabilities[name] = classes, scores
    return block
