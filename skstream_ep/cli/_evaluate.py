"""`skstream-ep evaluate`."""

import json
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa

from skstream_ep.cli._arguments import DEFAULT_MODEL
from skstream_ep.cli._input import Input, open_input
from skstream_ep.cli._models import make_models
from skstream_ep.cli._output import output_files, write_csv
from skstream_ep.cli._samples import NewestRows
from skstream_ep.cli._signals import check_signals
from skstream_ep.cli._terminal import print_lines, print_table
from skstream_ep.evaluation import PredictedBlock, PrequentialResult, prequential
from skstream_ep.evaluation.metrics import check_metric
from skstream_ep.patterns.ceep import CEEPClassifier
from skstream_ep.report.page import html_report, plot_figure
from skstream_ep.report.tables import metrics_note, score_table

_PLOT_FORMATS = ("png", "svg", "pdf")


def run(arguments: Namespace) -> None:
    check_metric(arguments.metric)
    plot_format = _plot_format(arguments.plot)
    names = arguments.model or [DEFAULT_MODEL]
    models = make_models(names, arguments.set, arguments.seed, arguments.jobs)
    paths = {option: getattr(arguments, option) for option in ("predictions", "plot", "report")}
    has_patterns = any(hasattr(type(model), "patterns_") for model in models.values())

    with output_files(paths, arguments.file) as drafts:
        rows = open_input(arguments)
        newest = NewestRows(rows.n_features) if "report" in drafts and not has_patterns else None

        def on_block(block: PredictedBlock) -> None:
            check_signals()
            if "predictions" in drafts:
                _write_predictions(block, models, drafts["predictions"])
            if newest:
                newest.add(block.X, block.y)

        result = prequential(
            models,
            rows,
            block_size=None if rows.block_size == len(rows.head[0][1]) else rows.block_size,
            delay=arguments.delay,
            labelled=arguments.labelled,
            pos_label=None if arguments.pos_label is None else rows.label(arguments.pos_label),
            n_jobs=arguments.jobs,
            on_block=on_block,
        )
        about = _about(rows, result, arguments)
        if "plot" in drafts:
            plot_figure(result, arguments.metric).savefig(
                drafts["plot"], format=plot_format, dpi=150
            )
        if "report" in drafts:
            patterns = _patterns_of(*newest.rows()) if newest else None
            page = html_report(result, rows.title, about, arguments.metric, patterns)
            drafts["report"].write(page.encode(errors="replace"))

    if arguments.json:
        _print_json(result)
    else:
        print_lines(f"{rows.title}: {about}")
        print_lines("")
        print_table(score_table(result))
        print_lines("")
        print_lines(metrics_note(result))
    if result.errors:
        raise ValueError(f"no scores for {', '.join(result.errors)}")


def _plot_format(path: Path | None) -> str:
    kind = path.suffix[1:].lower() if path and path.suffix else "png"
    if kind not in _PLOT_FORMATS:
        raise ValueError(f"--plot {path}: the name must end in .png, .svg or .pdf")
    return kind


def _about(rows: Input, result: PrequentialResult, arguments: Namespace) -> str:
    facts = [
        f"{result.n_rows:,} rows in blocks of {rows.block_size:,}",
        f"{rows.n_features:,} feature{'s' * (rows.n_features != 1)}",
        f"target {rows.target!r} with {len(result.classes):,} "
        f"class{'es' * (len(result.classes) != 1)}",
    ]
    if arguments.delay:
        facts.append(f"labels {arguments.delay:,} rows late")
    if arguments.labelled < 1:
        facts.append(f"{100 * arguments.labelled:g}% of labels given")
    return ", ".join(facts)


def _patterns_of(X: pd.DataFrame, y: np.ndarray) -> dict[str, pd.DataFrame]:
    patterns = pd.DataFrame() if (y == y[0]).all() else CEEPClassifier().fit(X, y).patterns_
    return {f"Mined from the last {len(y):,} rows": patterns}


def _write_predictions(block: PredictedBlock, names: Iterable[str], file: IO[bytes]) -> None:
    blank = pa.nulls(len(block.y))
    columns = {"row": np.arange(len(block.y)) + block.start, "label": block.y}
    for name in names:
        columns[name] = block.predictions.get(name, blank)
        scored = block.probabilities.get(name)
        columns[f"{name}_probability"] = scored[1].max(axis=1).round(6) if scored else blank
    write_csv(columns, file, header=block.start == 0)


def _print_json(result: PrequentialResult) -> None:
    records = result.summary(baselines=False).reset_index().to_dict("records")
    for record in records:
        record |= {key: None for key, value in record.items() if value != value}
        if record["model"] in result.errors:
            record["error"] = result.errors[record["model"]]
        else:
            record["rows"] = int(record["rows"])
    print(json.dumps(records, indent=2))
