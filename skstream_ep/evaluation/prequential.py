"""Test-then-train evaluation."""

from collections.abc import Callable, Iterable, Mapping
from numbers import Integral
from typing import Any

from skstream_ep.evaluation._many_runs import many_runs
from skstream_ep.evaluation._scoreboard import BASELINES
from skstream_ep.evaluation._single_pass import (
    PredictedBlock,
    Protocol,
    single_pass,
    warn_of_failures,
)


def prequential(
    models: Any,
    X: Any,
    y: Any = None,
    *,
    block_size: int | None = None,
    delay: Any = 0,
    labelled: Any = 1.0,
    classes: Any = None,
    pos_label: Any = None,
    adapt: bool = True,
    warm_start: bool = False,
    seeds: int | Iterable[int] | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_block: Callable[[PredictedBlock], Any] | None = None,
) -> Any:
    """Score models on a stream: predict each block whole, then learn it.

    Blocks that come before the first label is learned are not scored. The models passed in are
    left as they are. A model that raises an error gets a warning and NaN scores while the others
    go on; if all fail, the first error is raised.

    Parameters
    ----------
    models : classifier, list or dict
        Classifiers with `partial_fit`. A dict names them; otherwise their classes do.
    X : array, data frame, iterable of (X, y), function or dict
        The rows, with `y`; or blocks, which are read once and not kept; or a function that takes a
        seed and returns ``(X, y)`` or blocks. A dict holds several named streams, each
        ``(X, y)``, blocks or such a function.
    y : array of shape (n_rows,), optional
        The labels. A row whose label is NaN or None is predicted, but neither scored nor learned.
    block_size : int or None, default=None
        Rows in a block. None leaves blocks as they come, and cuts `X` into blocks of 1,000 rows,
        or of a tenth of its rows if that is fewer.
    delay : number or array of shape (n_rows,), default=0
        Rows that pass before a row's label arrives. It is learned after the block in which it
        arrives, and never if the stream ends first.
    labelled : float or boolean array of shape (n_rows,), default=1.0
        The rows whose labels the models get: a random share, or a mask. All rows are scored.
    classes : array, optional
        All the labels, for the first `partial_fit` call. Needed only by classifiers from other
        libraries, and only when the first block of an iterable lacks some.
    pos_label : label, optional
        The class that precision, recall, F1 and ROC AUC are about. By default, with two classes it
        is 1 or "1" if that is one of them and the rarer one otherwise; with more, they are means
        over the classes.
    adapt : bool, default=True
        Whether to call a model's ``adapt(X)``, if it has one, before it predicts a block.
    warm_start : bool, default=False
        Go on from copies of the fitted models rather than from clones, and score every block.
    seeds : int or list of int, optional
        Repeat the runs with each seed, or with 0 to ``seeds - 1``. A seed sets every
        `random_state` of the models and is passed to streams that are functions.
    n_jobs : int or None, default=None
        Runs made at the same time, through joblib.
    progress : bool or None, default=None
        Whether to show a progress bar. None shows one if standard error is a terminal.
    on_block : callable, optional
        Called with a `PredictedBlock` for each block, in order. For one stream and no `seeds`.

    Returns
    -------
    PrequentialResult or Comparison
        A `Comparison` if `X` is a dict or `seeds` is given.
    """
    check_block_size(block_size)
    named = _named(models)
    protocol = Protocol(block_size, delay, labelled, classes, pos_label, adapt, warm_start)
    stream = X if y is None else (X, y)
    if seeds is None and not isinstance(stream, Mapping):
        stream = stream(0) if callable(stream) else stream
        result = single_pass(named, stream, protocol, None, n_jobs, progress, on_block)
        warn_of_failures(result.errors)
        return result

    streams = stream if isinstance(stream, Mapping) else {"stream": stream}
    if not streams:
        raise ValueError("X holds no stream.")
    if on_block is not None:
        raise ValueError("on_block works with one stream and no seeds.")
    comparison = many_runs(named, streams, _listed(seeds), protocol, n_jobs, progress)
    warn_of_failures(comparison.errors)
    return comparison


def check_block_size(block_size: Any) -> None:
    if block_size is not None and not (isinstance(block_size, Integral) and int(block_size) > 0):
        raise ValueError(f"block_size must be a positive integer or None; got {block_size!r}.")


def _listed(seeds: Any) -> list[int | None]:
    if seeds is None:
        return [None]
    listed = list(range(seeds) if isinstance(seeds, Integral) else seeds)
    if not listed or len(set(listed)) < len(listed):
        raise ValueError(f"seeds must be a positive count or distinct integers; got {seeds!r}.")
    return listed


def _named(models: Any) -> dict[str, Any]:
    if not isinstance(models, Mapping):
        listed, models = models if isinstance(models, list | tuple) else [models], {}
        for model in listed:
            stem = type(model).__name__.removesuffix("Classifier").lower()
            options = [stem, *(f"{stem}-{number}" for number in range(2, len(listed) + 1))]
            models[next(name for name in options if name not in models)] = model
    if not models:
        raise ValueError("models is empty.")
    for name, model in models.items():
        if name in BASELINES:
            raise ValueError(f"{name!r} is a baseline's name. Give the model another.")
        if isinstance(model, type):
            raise ValueError(f"Pass a model, not a class: {model.__name__}().")
        if not hasattr(model, "partial_fit"):
            raise ValueError(
                f"Model {name!r} has no partial_fit. Use StreamPipeline in place of Pipeline, or "
                "wrap a batch learner in SlidingWindowClassifier or AWEClassifier."
            )
    return dict(models)
