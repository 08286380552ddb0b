"""`skstream-ep evaluate`."""

from argparse import Namespace
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import skstream_ep
from skstream_ep.cli._arguments import DEFAULT_MODEL
from skstream_ep.cli._backtest_input import BacktestInput, open_input, split_drop
from skstream_ep.cli._models import BATCH_MODELS, make_models
from skstream_ep.cli._output import CsvWriter, output_files
from skstream_ep.cli._results import print_comparison, print_result
from skstream_ep.cli._samples import NewestRows
from skstream_ep.cli._signals import check_signals
from skstream_ep.cli._terminal import counted
from skstream_ep.evaluation import PredictedBlock, PrequentialResult, prequential
from skstream_ep.evaluation.metrics import as_metric
from skstream_ep.report.page import html_report, plot_figure

_PLOT_FORMATS = ("png", "svg", "pdf")
_WINDOW = 30


def run(arguments: Namespace) -> None:
    _check_flags(arguments)
    names, window = arguments.model or [DEFAULT_MODEL], arguments.window or _WINDOW
    n_jobs = None if _is_comparison(arguments) else arguments.jobs  # there, runs get the cores
    models = make_models(names, arguments.set, arguments.seed, n_jobs, window)
    if arguments.window and not BATCH_MODELS.keys() & models:
        raise ValueError(f"--window needs --model {' or '.join(BATCH_MODELS)}")
    paths = {option: getattr(arguments, option) for option in ("predictions", "plot", "report")}
    with output_files(paths, arguments.files) as drafts:
        if _is_comparison(arguments):
            result = _compare(models, arguments, drafts)
            show = partial(print_comparison, result, arguments)
        else:
            result, heading = _backtest(models, arguments, drafts)
            show = partial(print_result, result, heading, arguments)
    show()
    if result.errors:
        raise ValueError(f"no scores for {', '.join(map(str, result.errors))}")


def _is_comparison(arguments: Namespace) -> bool:
    return bool(arguments.seeds) or len(arguments.files) > 1


def _check_flags(arguments: Namespace) -> None:
    for path in arguments.files:
        path.stat()
    for name in arguments.metric or []:
        as_metric(name)
    if arguments.plot and _plot_format(arguments.plot) not in _PLOT_FORMATS:
        raise ValueError(f"--plot {arguments.plot}: the name must end in .png, .svg or .pdf")
    for option in "predictions", "plot":
        if getattr(arguments, option) and _is_comparison(arguments):
            raise ValueError(f"--{option} needs one FILE and no --seeds")
    needs_time = {
        "--period": arguments.period is not None,
        "--label-time": arguments.label_time,
        "--time-zone": arguments.time_zone,
        f"--delay {arguments.delay}": isinstance(arguments.delay, str),
    }
    for flag, is_given in needs_time.items():
        if is_given and not arguments.time:
            raise ValueError(f"{flag} needs --time, the column that says when a row happened")
    if arguments.period is not None and arguments.block_size:
        raise ValueError("--period and --block-size both cut the stream; give one")


def _plot_format(path: Path) -> str:
    return path.suffix[1:].lower() or "png"


def _protocol(rows: BacktestInput, arguments: Namespace) -> dict[str, Any]:
    """The arguments of `prequential` that say how to test."""
    time = rows.column("--time", arguments.time)
    return {
        "time": time,
        "label_time": rows.column("--label-time", arguments.label_time),
        "drop": [time] if split_drop(arguments)[1] else [],
        "period": arguments.period,
        "time_zone": arguments.time_zone,
        "delay": arguments.delay,
        "labelled": arguments.labelled,
        "metrics": arguments.metric,
        "pos_label": None if arguments.pos_label is None else rows.label(arguments.pos_label),
        "n_jobs": arguments.jobs,
    }


def _backtest(
    models: dict[str, Any], arguments: Namespace, drafts: dict[str, Any]
) -> tuple[PrequentialResult, str]:
    rows = open_input(next(iter(arguments.files), None), arguments, arguments.seed)
    protocol = _protocol(rows, arguments)
    has_patterns = any(hasattr(type(model), "patterns_") for model in models.values())
    newest = NewestRows(len(rows.columns)) if "report" in drafts and not has_patterns else None
    csv = CsvWriter(drafts["predictions"]) if "predictions" in drafts else None

    def on_block(block: PredictedBlock) -> None:
        check_signals()
        if csv:
            csv.write_table(_predictions(block, models))
        if newest:
            newest.add(block.X, block.y)

    result = prequential(models, rows, on_block=on_block, **protocol)
    about = _about(rows, result, protocol)
    if "plot" in drafts:
        plot_figure(result).savefig(drafts["plot"], format=_plot_format(arguments.plot), dpi=150)
    if "report" in drafts:
        patterns = _patterns_of(*newest.rows()) if newest else None
        _write_report(drafts["report"], result, rows.title, about, patterns=patterns)
    return result, f"{rows.title}: {about}"


def _compare(models: dict[str, Any], arguments: Namespace, drafts: dict[str, Any]) -> Any:
    paths = arguments.files or [None]
    names = [path.name if path else "built-in" for path in paths]
    names = names if len(set(names)) == len(names) else list(map(str, paths))
    streams = {
        name: partial(open_input, path, arguments) for name, path in zip(names, paths, strict=True)
    }
    protocol = _protocol(streams[names[0]](arguments.seed), arguments)
    seeds = range(arguments.seed, arguments.seed + (arguments.seeds or 1))
    comparison = prequential(models, streams, seeds=seeds, **protocol)
    if "report" in drafts:
        _write_report(drafts["report"], comparison, "Comparison of models")
    return comparison


def _write_report(file: Any, *arguments: Any, **options: Any) -> None:
    file.write(html_report(*arguments, **options).encode(errors="replace"))


def _about(rows: BacktestInput, result: PrequentialResult, protocol: dict[str, Any]) -> str:
    n_features = len(rows.columns) - len(protocol["drop"]) - bool(protocol["label_time"])
    cut = f"by {result.period}" if result.period else f"in blocks of {rows.block_size:,}"
    return (
        f"{result.n_rows:,} rows {cut}, {counted(n_features, 'feature')}, "
        f"target {rows.target!r} with {counted(len(result.classes), 'class')}"
    )


def _patterns_of(X: pd.DataFrame, y: np.ndarray) -> dict[str, pd.DataFrame]:
    is_one_class = (y == y[0]).all()
    patterns = pd.DataFrame() if is_one_class else skstream_ep.CEEPClassifier().fit(X, y).patterns_
    return {f"Mined from the last {len(y):,} rows": patterns}


def _predictions(block: PredictedBlock, names: Iterable[str]) -> pa.Table:
    blank = pa.nulls(len(block.y))
    columns = {"row": np.arange(len(block.y)) + block.start, "label": block.y}
    for name in names:
        columns[name] = block.predictions.get(name, blank)
        scored = block.probabilities.get(name)
        columns[f"{name}_probability"] = scored[1].max(axis=1).round(6) if scored else blank
    return pa.table({name: pa.array(x, from_pandas=True) for name, x in columns.items()})
