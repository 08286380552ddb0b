"""Running members' work through joblib, where that pays."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs

Result = TypeVar("Result")

# joblib starts its threads anew and polls for results every 10 ms, so less work runs faster here.
MIN_PARALLEL_SECONDS = 0.04


def n_workers(n_jobs: int | None, seconds: float) -> int:
    """How many workers should share work that takes about `seconds` on one."""
    return 1 if seconds < MIN_PARALLEL_SECONDS else effective_n_jobs(n_jobs)


def run_tasks(
    function: Callable[..., Result],
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    seconds: float,
) -> list[Result]:
    """Return `function(*task)` for each task; `seconds` is a rough guess at their total time.

    A process backend works on copies, so `function` must return whatever it changes.
    """
    workers = min(n_workers(n_jobs, seconds), len(tasks))
    if workers <= 1:
        return [function(*task) for task in tasks]
    parallel = Parallel(n_jobs=workers, prefer="threads", max_nbytes=None)
    return parallel(delayed(function)(*task) for task in tasks)
