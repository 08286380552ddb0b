"""Making calls on the workers of whichever joblib backend is active."""

import os
import platform
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config


def completed(
    calls: Mapping[Any, Callable[[], Any]], n_jobs: int | None, **options: Any
) -> Iterator[tuple[Any, Any]]:
    """Yield each key with its call's result, as they finish; the workers' warnings are issued here.

    A call that cannot travel, or a worker that dies, raises the backend's own error.
    """
    tasks = [partial(_call, key, call, _process(), get_config()) for key, call in calls.items()]
    backend = get_active_backend()[0]
    if type(backend).__name__ == "DaskDistributedBackend" and n_jobs != 1:
        outcomes = _on_dask(backend, tasks)
    else:
        order = "generator_unordered" if backend.supports_return_generator else "list"
        pool = Parallel(n_jobs=n_jobs, return_as=order, **options)
        outcomes = pool(delayed(task)() for task in tasks)
    for key, result, caught in outcomes:
        for text, category in caught:
            warnings.warn(text, category, stacklevel=2)
        yield key, result


def _on_dask(backend: Any, tasks: Sequence[Callable[[], Any]]) -> Iterator[Any]:
    """joblib would wait for ever on a task that Dask cannot send or that kills its workers."""
    from distributed import as_completed

    futures = [backend.client.submit(task, pure=False, **backend.submit_kwargs) for task in tasks]
    lost = []
    for future in as_completed(futures):
        if future.status == "finished":
            yield future.result()
        else:
            lost.append(future)
    yield from backend.client.gather(lost)


def _call(
    key: Any, call: Callable[[], Any], caller: tuple[str, int], config: dict[str, Any]
) -> tuple[Any, Any, list]:
    with config_context(**config):  # scikit-learn keeps its configuration for each thread
        if _process() == caller:
            return key, call(), []
        with warnings.catch_warnings(record=True, action="default") as caught:
            result = call()
    return key, result, list(dict.fromkeys((str(w.message), w.category) for w in caught))


def _process() -> tuple[str, int]:
    return platform.node(), os.getpid()
