"""`skstream-ep learn`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from skstream_ep.cli._arguments import DEFAULT_MODEL
from skstream_ep.cli._catalogue import short_name
from skstream_ep.cli._input import labelled_rows, with_progress
from skstream_ep.cli._model_file import SavedModel, read_classifier, sole_writer
from skstream_ep.cli._models import change_model, make_models
from skstream_ep.cli._signals import check_signals
from skstream_ep.cli._terminal import counted, listed, print_lines, print_message
from skstream_ep.drift.monitor import InputMonitor
from skstream_ep.io.files import FileStream, Rows
from skstream_ep.threshold.classifier import ThresholdClassifier

_GOALS = ("alert_rate", "min_precision", "metric")


def run(arguments: Namespace) -> None:
    path = arguments.model_file
    with sole_writer(path):
        is_new = not path.exists()
        saved = _new_model(arguments) if is_new else _old_model(arguments)
        saved.block_size = arguments.block_size or saved.block_size
        lines = [line for file in arguments.files if (line := _learn_file(saved, file, arguments))]
        if not lines:
            print_lines(f"Nothing new to learn; {path} and its settings are unchanged.")
            return
        check_signals()
        saved.write(path)
    print_lines(*lines, f"{'Made' if is_new else 'Updated'} {path}: {_summary(saved)}.")


def _new_model(arguments: Namespace) -> SavedModel:
    names = [arguments.model or DEFAULT_MODEL]
    (model,) = make_models(names, arguments.set, arguments.seed or 0, arguments.jobs).values()
    return SavedModel(model)


def _old_model(arguments: Namespace) -> SavedModel:
    saved = read_classifier(arguments.model_file)
    model = saved.model if short_name(arguments.model or "") == "threshold" else saved.learner
    change_model(model, arguments.model, arguments.set, arguments.seed, arguments.jobs)
    return saved


def _learn_file(saved: SavedModel, path: Path, arguments: Namespace) -> str | None:
    """Learn the rows that are new, and return a line about them if there were any."""
    state = _file_state(path)
    digest, n_bytes, earlier = saved.match(path)
    earlier = None if arguments.again else earlier
    if earlier and earlier["bytes"] == n_bytes:
        alias = "" if earlier["name"] == path.name else f" as {earlier['name']}"
        print_lines(f"{path.name}: skipped, already learned{alias} (--again learns it again).")
        return None
    n_old, n_new, n_learned = earlier["rows"] if earlier else 0, 0, 0
    options = {"block_size": saved.block_size, "add_columns": arguments.add_columns}
    with saved.open(path, arguments, **options) as stream:
        _set_alerts(saved, stream, arguments)
        for X, y in _after(n_old, with_progress(stream, path)):
            n_new += len(y)
            X, y = labelled_rows(X, y)
            if len(y):
                _learn_rows(saved, X, y)
                n_learned += len(y)
    if _file_state(path) != state:
        raise ValueError(f"{path} changed while it was read; run again when it is complete")
    saved.learned_files[digest] = {"name": path.name, "bytes": n_bytes, "rows": n_old + n_new}
    if not n_learned:
        print_lines(f"{path.name}: no new row with a label.")
        return None
    saved.schema = stream.schema
    facts = [f"learned {counted(n_learned, 'row')} with target {stream.target!r}"]
    if earlier and n_old:
        facts.append(f"skipped the first {n_old:,}, already learned as {earlier['name']}")
    if n_learned < n_new:
        facts.append(f"left out {n_new - n_learned:,} without a label")
    return f"{path.name}: {'; '.join(facts)}."


def _file_state(path: Path) -> tuple[int, int]:
    status = path.stat()
    if not path.is_file():
        raise ValueError(f"Cannot read {path}: it is a folder, pipe or device, not a file")
    return status.st_size, status.st_mtime_ns


def _after(n_rows: int, blocks: Iterator[Rows]) -> Iterator[Rows]:
    for X, y in blocks:
        if n_rows < len(y):
            yield (X.iloc[n_rows:], y[n_rows:]) if n_rows else (X, y)
        n_rows = max(n_rows - len(y), 0)


def _set_alerts(saved: SavedModel, stream: FileStream, arguments: Namespace) -> None:
    goals = {goal: getattr(arguments, goal) for goal in _GOALS}
    settings = goals if any(value is not None for value in goals.values()) else {}
    if arguments.pos_label is not None:
        settings = settings | {"pos_label": stream.label(arguments.pos_label)}
    if isinstance(saved.model, ThresholdClassifier):
        saved.model.set_params(**settings)
    elif list(settings) == ["pos_label"]:
        raise ValueError("--pos-label needs --alert-rate, --min-precision or --metric")
    elif settings:
        wrap = ThresholdClassifier.wrapping if saved.is_fitted else ThresholdClassifier
        saved.model = wrap(saved.model, **settings)


def _learn_rows(saved: SavedModel, X: pd.DataFrame, y: Any) -> None:
    if saved.is_fitted and X.shape[1] > saved.model.n_features_in_:
        _add_columns(saved, X)
    saved.model.partial_fit(saved.as_learned(X), y)
    saved.monitor = (saved.monitor or InputMonitor()).partial_fit(X)
    for label, count in pd.Series(y).value_counts(sort=False).to_dict().items():
        saved.class_counts[label] = saved.class_counts.get(label, 0) + count


def _add_columns(saved: SavedModel, X: pd.DataFrame) -> None:
    names = list(X.columns[saved.model.n_features_in_ :])
    if not hasattr(saved.learner, "add_columns"):
        raise ValueError(
            f"{type(saved.learner).__name__} cannot take in {listed(names)}. Leave out "
            "--add-columns, or learn a new model file"
        )
    saved.model.add_columns(X)
    if saved.monitor:
        saved.monitor.add_columns(names)
    print_message(f"taking in {listed(names)}")


def _summary(saved: SavedModel) -> str:
    model = saved.model
    facts = [
        type(saved.learner).__name__,
        counted(model.n_features_in_, "column"),
        counted(len(model.classes_), "class"),
        f"{counted(sum(saved.class_counts.values()), 'row')} from "
        + counted(len(saved.learned_files), "file"),
    ]
    if getattr(model, "threshold_", None) is not None:
        facts.append(f"alerts from a score of {model.threshold_:.4g}")
    return ", ".join(facts)
