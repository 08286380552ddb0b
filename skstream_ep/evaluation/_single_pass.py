"""One pass over one stream, shared by any number of models."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from scipy import sparse
from tqdm import tqdm

from skstream_ep.evaluation._learner import Learner, Prediction
from skstream_ep.evaluation._protocol import Protocol
from skstream_ep.evaluation._reader import StreamReader
from skstream_ep.evaluation._schedule import LearnStep, PredictStep, Schedule, Step
from skstream_ep.evaluation._scoreboard import Scoreboard
from skstream_ep.evaluation._workers import completed
from skstream_ep.evaluation.result import PrequentialResult

# Models travel to their workers and back once a batch, so a batch must be worth the trip.
_BATCH_VALUES, _BATCH_STEPS = 2_000_000, 2000

Predictions = dict[str, Prediction | None]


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

    is_parallel = len(models) > 1 and effective_n_jobs(n_jobs) > 1
    taken = _on_workers(schedule, learners, n_jobs) if is_parallel else _here(schedule, learners)
    with progress_bar(progress, reader.n_rows, " rows") as bar:
        for step, predictions in taken:
            if isinstance(step, LearnStep):
                board.teach(step)
                continue
            board.add(step, predictions)
            if on_block:
                on_block(_predicted_block(step, predictions, learners, reader))
            bar.update(len(step.rows.y))
            if not any(predictions.values()):
                _raise_if_all_failed(learners)
    _raise_if_all_failed(learners)

    if not board.has_scores:
        raise ValueError(
            f"None of the {reader.n_read:,} rows could be scored: the models must learn some "
            "labelled rows first. Use smaller blocks or periods, a shorter delay or more rows."
        )
    scores, pos_label = board.close({n: each for n, each in learners.items() if not each.error})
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


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def warn_of_failures(errors: Mapping[Any, str]) -> None:
    for run, error in errors.items():
        warnings.warn(f"{run!r} failed and has no scores. {error}", RuntimeWarning, stacklevel=3)


def _raise_if_all_failed(learners: Mapping[str, Learner]) -> None:
    errors = [each.error for each in learners.values() if each.error]
    if len(errors) == len(learners):
        raise errors[0]


def _here(
    steps: Iterable[Step], learners: dict[str, Learner]
) -> Iterator[tuple[Step, Predictions]]:
    for step in steps:
        yield step, {name: learner.take(step) for name, learner in learners.items()}


def _on_workers(
    steps: Iterable[Step], learners: dict[str, Learner], n_jobs: int | None
) -> Iterator[tuple[Step, Predictions]]:
    """Replaces each of `learners` by the copy that comes back from its worker."""
    for batch in _batches(steps):
        calls = {name: partial(each.take_all, batch) for name, each in learners.items()}
        done = dict(completed(calls, n_jobs, max_nbytes=None))  # models stay writable
        learners.update({name: learner for name, (learner, _) in done.items()})
        for i, step in enumerate(batch):
            yield step, {name: done[name][1][i] for name in learners}


def _batches(steps: Iterable[Step]) -> Iterator[list[Step]]:
    batch, n_values = [], 0
    for step in steps:
        batch.append(step)
        n_values += step.X.nnz if sparse.issparse(step.X) else np.prod(np.shape(step.X))
        if n_values >= _BATCH_VALUES or len(batch) == _BATCH_STEPS:
            yield batch
            batch, n_values = [], 0
    if batch:
        yield batch


def _predicted_block(
    step: PredictStep, said: Predictions, learners: Mapping[str, Learner], reader: StreamReader
) -> PredictedBlock:
    time = None if step.time is None else reader.timeline.shown(step.time)
    block = PredictedBlock(step.rows.position.item(0), step.X, step.rows.y, {}, {}, time)
    for name, prediction in said.items():
        if prediction is not None:
            block.predictions[name] = prediction.predicted()
            if learners[name].has_proba and prediction.scores is not None:
                block.probabilities[name] = (prediction.classes, prediction.scores)
    return block
