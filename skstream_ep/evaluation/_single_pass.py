"""One pass over one stream, shared by any number of models."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import clone
from tqdm import tqdm

from skstream_ep.evaluation._learner import Answer, Learner, needs_classes
from skstream_ep.evaluation._schedule import Schedule, Step
from skstream_ep.evaluation._scoreboard import Scoreboard
from skstream_ep.evaluation._source import open_source
from skstream_ep.evaluation._workers import completed
from skstream_ep.evaluation.result import PrequentialResult

# Models travel to their workers and back once a batch, so a batch must be worth the trip.
_BATCH_VALUES, _BATCH_STEPS = 1_000_000, 1000


class PredictedBlock(NamedTuple):
    """What `prequential` passes to `on_block`.

    Attributes
    ----------
    start : int
        Position of the block's first row.
    X, y : array or data frame
        The block.
    predictions : dict
        Each model's labels for it. Empty until the models have learned something.
    probabilities : dict
        A pair ``(classes, probabilities)`` for each model that has `predict_proba`.
    """

    start: int
    X: Any
    y: np.ndarray
    predictions: dict[str, np.ndarray]
    probabilities: dict[str, tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Protocol:
    """The arguments of `prequential` that hold for every model and stream."""

    block_size: int | None
    delay: Any
    labelled: Any
    classes: Any
    pos_label: Any
    adapt: bool
    warm_start: bool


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
    source = open_source(stream, protocol.block_size, any(map(needs_classes, models.values())))
    schedule = Schedule(protocol.delay, protocol.labelled, seed or 0, protocol.warm_start)
    if source.n_rows is not None:
        schedule.check_length(source.n_rows, complete=True)
    learners = {
        name: _learner(each, protocol, source.classes, seed) for name, each in models.items()
    }
    board = Scoreboard(models, schedule, protocol.pos_label)
    errors: dict[str, Exception] = {}

    parallel = len(models) > 1 and effective_n_jobs(n_jobs) > 1
    steps = schedule.steps(source.blocks)
    with progress_bar(progress, source.n_rows, " rows") as bar:
        for batch in _batches(steps) if parallel else ([step] for step in steps):
            calls = {name: partial(each.advance, batch) for name, each in learners.items()}
            if parallel:
                finished = dict(completed(calls, n_jobs, max_nbytes=None))  # models stay writable
                done = {name: finished[name] for name in calls}
            else:
                done = {name: call() for name, call in calls.items()}
            for i, step in enumerate(batch):
                answers = {name: a[i] for name, (_, a) in done.items() if i < len(a) and a[i]}
                board.add(step, answers)
                if on_block:
                    on_block(_predicted_block(step, answers, learners))
                bar.update(len(step.y))
            errors |= {name: each.error for name, (each, _) in done.items() if each.error}
            learners = {name: each for name, (each, _) in done.items() if not each.error}
            if not learners:
                raise next(iter(errors.values()))

    if not board.n_scored:
        raise ValueError(
            f"None of the {schedule.n_rows:,} rows could be scored: the models must learn some "
            "labelled rows first. Use smaller blocks, a shorter delay or more rows."
        )
    records, pos_label = board.close(learners)
    return PrequentialResult(
        names=list(models),
        errors={name: describe(error) for name, error in errors.items()},
        n_rows=schedule.n_rows,
        classes=schedule.labels.classes,
        pos_label=pos_label,
        drift_points=source.drift_points,
        _records=records,
    )


def progress_bar(progress: bool | None, total: int | None, unit: str) -> tqdm:
    hidden = None if progress is None else not progress
    return tqdm(total=total, unit=unit, unit_scale=unit == " rows", disable=hidden, leave=False)


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def warn_of_failures(errors: Mapping[Any, str]) -> None:
    for run, error in errors.items():
        warnings.warn(f"{run!r} failed and has no scores. {error}", RuntimeWarning, stacklevel=3)


def _learner(model: Any, protocol: Protocol, known_classes: Any, seed: int | None) -> Learner:
    model = deepcopy(model) if protocol.warm_start else clone(model)
    if seed is not None:
        names = [name for name in model.get_params() if name.split("__")[-1] == "random_state"]
        model.set_params(**dict.fromkeys(names, seed))
    classes = protocol.classes
    if classes is None and needs_classes(model) and not protocol.warm_start:
        classes = known_classes
    return Learner(model, classes, protocol.adapt)


def _batches(steps: Iterable[Step]) -> Iterator[list[Step]]:
    batch, n_values = [], 0
    for step in steps:
        batch.append(step)
        n_values += len(step.y) * np.prod(np.shape(step.X)[1:])
        if n_values >= _BATCH_VALUES or len(batch) == _BATCH_STEPS:
            yield batch
            batch, n_values = [], 0
    if batch:
        yield batch


def _predicted_block(
    step: Step, answers: Mapping[str, Answer], learners: Mapping[str, Learner]
) -> PredictedBlock:
    block = PredictedBlock(step.start, step.X, step.y, {}, {})
    for name, answer in answers.items():
        block.predictions[name] = answer.predicted()
        if learners[name].has_proba and answer.scores is not None:
            block.probabilities[name] = (answer.classes, answer.scores)
    return block
