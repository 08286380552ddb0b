"""Test-then-train evaluation."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from numbers import Integral
from typing import Any

from skstream_ep.evaluation._many_runs import many_runs
from skstream_ep.evaluation._protocol import Protocol
from skstream_ep.evaluation._single_pass import PredictedBlock, single_pass
from skstream_ep.evaluation.metrics import BASELINES


def prequential(
    models: Any,
    X: Any,
    y: Any = None,
    *,
    block_size: int | None = None,
    time: Any = None,
    period: Any = None,
    time_zone: Any = None,
    delay: Any = 0,
    label_time: Any = None,
    labelled: Any = 1.0,
    drop: Any = (),
    sample_weight: Any = None,
    metrics: Any = None,
    classes: Any = None,
    pos_label: Any = None,
    adapt: bool = True,
    warm_start: bool = False,
    seeds: int | Iterable[int] | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    on_block: Callable[[PredictedBlock], Any] | None = None,
) -> Any:
    """Back-test models on a stream: predict each block or period whole, then learn its labels.

    A block is predicted from exactly the labels that had arrived by its start, and those before
    the first label are not scored. The models passed in are left as they are. A model that raises
    an error gets a warning and NaN scores while the others go on; if all fail, it is raised.

    Parameters
    ----------
    models : classifier, list or dict
        Classifiers with `partial_fit`. A dict names them; otherwise their classes do. Wrap a batch
        classifier in `SlidingWindowClassifier` to refit it after every period.
    X : array, data frame, sparse matrix, iterable of (X, y), function or dict
        The rows, with `y`; or blocks, which are read once; or a function that takes a seed and
        returns ``(X, y)`` or blocks. A dict holds several named streams, each ``(X, y)``, blocks
        or such a function.
    y : array of shape (n_rows,), default=None
        The labels. A row whose label is NaN or None is predicted, but neither scored nor learned.
    block_size : int, default=None
        Rows in a block, if there is no `period`. None leaves blocks as they come, and cuts `X`
        into blocks of 1,000 rows, or of a tenth of its rows if that is fewer.
    time : column name or position, or array of shape (n_rows,), default=None
        When each row happened, in ascending order: dates, ISO 8601 text or plain numbers. A column
        stays a feature, but dates are kept from scikit-learn's own classifiers, which cannot read
        them. With plain numbers, `period` and `delay` are numbers in the same units.
    period : str, timedelta or number, default=None
        Makes a block of each calendar period that has rows, such as "15min", "6h", "1D", "1W"
        (from Monday), "1M", "1Q" or "1Y".
    time_zone : str or tzinfo, default=None
        The zone whose calendar the periods follow. None is the zone of the first time.
    delay : number, str, timedelta or array of shape (n_rows,), default=0
        How long after its row a label arrives: a number of rows, or a duration such as "7D".
    label_time : column name or position, or array of shape (n_rows,), default=None
        When each label arrived; a missing time means never. A column is never a feature. With a
        `delay` as well, the later of the two holds.
    labelled : float or boolean array of shape (n_rows,), default=1.0
        The rows whose labels the models get: a random share, or a mask. All rows are scored.
    drop : list of column names or positions, default=()
        Columns that the models do not see, such as identifiers or `time`.
    sample_weight : array of shape (n_rows,), default=None
        How much each row counts in the metrics, and for the models and functions that take a
        `sample_weight`. Alert budgets count rows whatever their weights.
    metrics : metric, list or dict, default=None
        Columns to add to those of `METRICS`; the first ranks the report, and a dict names them.
        Each is a name, ``precision_at(k)``, ``f_beta(beta)`` or a function of labels and
        probabilities. If there is a positive class, a function gets 1 for it and 0 for the rest,
        and its probabilities; otherwise it gets the labels, and a column for each sorted class.
        Lower is taken as better if its name ends in "loss", "error" or "cost".
    classes : array, default=None
        All the labels, for the first `partial_fit` call. Needed only by classifiers from other
        libraries, and only when the first block of an iterable lacks some.
    pos_label : label, default=None
        The class that precision, recall, F-scores, rankings and alerts are about. By default, with
        two classes it is 1 or "1" if that is one of them and the rarer one otherwise; with more,
        those metrics are means over the classes.
    adapt : bool, default=True
        Whether to call a model's ``adapt(X)``, if it has one, before it predicts a block.
    warm_start : bool, default=False
        Go on from copies of the fitted models rather than from clones, and score every block.
    seeds : int or list of int, default=None
        Repeat the runs with each seed, or with 0 to ``seeds - 1``. A seed sets every
        `random_state` of the clones and is passed to streams that are functions.
    n_jobs : int, default=None
        Runs made at the same time, through joblib. None is one.
    progress : bool, default=None
        Whether to show a progress bar. None shows one if standard error is a terminal.
    on_block : callable, default=None
        Called with a `PredictedBlock` for each block, in order. For one stream and no `seeds`.

    Returns
    -------
    PrequentialResult or Comparison
        A `Comparison` if `X` is a dict or `seeds` is given.

    References
    ----------
    J. Gama, R. Sebastiao and P. P. Rodrigues, "On evaluating stream learning algorithms", Machine
    Learning 90, 2013.

    Examples
    --------
    >>> import pandas as pd
    >>> from skstream_ep import HoeffdingTreeClassifier, prequential
    >>> from skstream_ep.streams import SEA
    >>> X, y = SEA().take(4800)
    >>> when = pd.date_range("2024-03-01", periods=4800, freq="3min")
    >>> result = prequential(HoeffdingTreeClassifier(), X, y, time=when, period="1D", delay="7D")
    >>> result.per_block(baselines=False)[["time", "rows"]]
            time  rows
    0 2024-03-08   480
    1 2024-03-09   480
    2 2024-03-10   480
    """
    arguments = locals()
    protocol = Protocol(**{field.name: arguments[field.name] for field in fields(Protocol)})
    named = _named(models)
    stream = X if y is None else (X, y)
    result: Any
    if seeds is None and not isinstance(stream, Mapping):
        stream = stream(0) if callable(stream) else stream
        result = single_pass(named, stream, protocol, None, n_jobs, progress, on_block)
    elif on_block is not None:
        raise ValueError("on_block works with one stream and no seeds.")
    elif streams := stream if isinstance(stream, Mapping) else {"stream": stream}:
        result = many_runs(named, streams, _listed(seeds), protocol, n_jobs, progress)
    else:
        raise ValueError("X holds no stream.")
    for run, error in result.errors.items():
        warnings.warn(f"{run!r} failed and has no scores. {error}", RuntimeWarning, stacklevel=2)
    return result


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
                "wrap a batch learner in SlidingWindowClassifier to refit it after every block."
            )
    return dict(models)
