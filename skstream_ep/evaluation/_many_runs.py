"""Every model on every stream with every seed, through joblib."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

from skstream_ep.evaluation._learner import describe, portable
from skstream_ep.evaluation._protocol import Protocol
from skstream_ep.evaluation._single_pass import progress_bar, single_pass
from skstream_ep.evaluation._workers import completed
from skstream_ep.evaluation.comparison import Comparison
from skstream_ep.evaluation.result import PrequentialResult

Run = tuple[Any, int | None, str]  # stream, seed, model
Outcome = PrequentialResult | Exception


def many_runs(
    models: Mapping[str, Any],
    streams: Mapping[Any, Any],
    seeds: Sequence[int | None],
    protocol: Protocol,
    n_jobs: int | None,
    progress: bool | None,
) -> Comparison:
    """Evaluate every combination; raise the first error only if they all fail."""
    one_shot = [name for name, stream in streams.items() if isinstance(stream, Iterator)]
    if one_shot and len(seeds) > 1:
        raise ValueError(
            f"Stream {one_shot[0]!r} can be read only once, but there are {len(seeds)} seeds. "
            "Pass a function that takes a seed and returns the stream."
        )
    jobs = {
        (stream, seed, name): partial(
            _attempt, {name: models[name]}, streams[stream], protocol, seed
        )
        for stream, seed, name in product(streams, seeds, models)
        if stream not in one_shot
    }
    outcomes: dict[Run, Outcome] = {}
    with progress_bar(progress, len(jobs) + len(one_shot), " runs") as bar:
        for run, outcome in _surviving_crashes(jobs, n_jobs):
            outcomes[run] = outcome
            bar.update()
        for stream in one_shot:
            outcome = _attempt(models, streams[stream], protocol, seeds[0], n_jobs)
            outcomes |= dict.fromkeys(product([stream], seeds, models), outcome)
            bar.update()

    comparison = Comparison(list(models), list(streams), list(seeds), {}, {})
    for stream, seed in product(streams, seeds):
        scores: dict[str, Any] = {}
        errors, result = {}, None
        for name in models:
            if isinstance(outcome := outcomes[stream, seed, name], Exception):
                errors[name] = describe(outcome)
            else:
                errors, scores, result = errors | outcome.errors, scores | outcome._scores, outcome
        comparison.errors |= {(stream, seed, name): error for name, error in errors.items()}
        if result:
            merged = replace(result, names=comparison.names, errors=errors, _scores=scores)
            comparison.results[stream, seed] = merged
    if not comparison.results:
        raise next(error for error in outcomes.values() if isinstance(error, Exception))
    return comparison


def _attempt(
    models: Any, stream: Any, protocol: Protocol, seed: int | None, n_jobs: Any = 1
) -> Outcome:
    try:
        stream = stream(seed or 0) if callable(stream) else stream
        return single_pass(models, stream, protocol, seed, n_jobs)
    except Exception as error:
        return portable(error)


def _surviving_crashes(jobs: dict[Any, Any], n_jobs: int | None) -> Iterator[tuple[Run, Outcome]]:
    """A worker that dies breaks the whole pool, so the runs left are then tried in halves."""
    left = dict(jobs)
    try:
        for run, outcome in completed(jobs, n_jobs):
            del left[run]
            yield run, outcome
    except Exception as error:  # each backend has its own errors for a lost or unpicklable run
        if len(jobs) == 1:
            yield next(iter(jobs)), error
            return
        runs = list(left.items())
        for half in filter(None, [runs[::2], runs[1::2]]):
            yield from _surviving_crashes(dict(half), n_jobs)
