"""Running members' work through joblib, where that pays."""

from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import Any

import numpy as np
from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

# joblib starts its threads anew and polls for results every 10 ms, so less work runs faster here.
MIN_PARALLEL_SECONDS = 0.04
TILE_ROWS = 4096  # that all members predict in turn, while those rows are in the processor's cache


def run_tasks[Result](
    function: Callable[..., Result],
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    seconds: float,
    on_threads: bool = False,
) -> list[Result]:
    """Return `function(*task)` for each task; `seconds` is a rough guess at their total time.

    A process backend works on copies, so `function` must return whatever it changes. Work
    that is cheaper than those copies runs `on_threads`, whatever the backend.
    """
    require, workers = "sharedmem" if on_threads else None, 1
    if seconds >= MIN_PARALLEL_SECONDS and len(tasks) > 1:
        backend, configured_jobs = get_active_backend(prefer="threads", require=require)
        workers = backend.effective_n_jobs(n_jobs or configured_jobs or 1)
    if workers <= 1:
        return [function(*task) for task in tasks]
    workers = min(workers, len(tasks))
    parallel = Parallel(n_jobs=workers, prefer="threads", require=require, max_nbytes=None)
    if on_threads:  # as in the calling thread, context variables stay in view
        return parallel(delayed(copy_context().run)(function, *task) for task in tasks)
    return parallel(delayed(function)(*task) for task in tasks)


def in_tiles(
    vote: Callable[[np.ndarray], np.ndarray], X: np.ndarray, n_jobs: int | None, seconds: float
) -> np.ndarray:
    """Return `vote(X)`, worked out some thousands of rows at a time."""
    if len(X) <= TILE_ROWS:
        return vote(X)
    tiles = [(X[start : start + TILE_ROWS],) for start in range(0, len(X), TILE_ROWS)]
    return np.concatenate(run_tasks(vote, tiles, n_jobs, seconds, on_threads=True))
