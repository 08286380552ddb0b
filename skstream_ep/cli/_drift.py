"""`skstream-ep drift`."""

from argparse import Namespace

import pandas as pd

from skstream_ep.cli._arguments import DRIFT_STATUS, PROGRAM
from skstream_ep.cli._input import with_progress
from skstream_ep.cli._model_file import SavedModel
from skstream_ep.cli._terminal import counted, listed, print_json, print_lines, print_table
from skstream_ep.drift.monitor import InputMonitor

_SHARES = ("missing", "usual_missing", "unseen", "usual_unseen")


def run(arguments: Namespace) -> int:
    saved, path = SavedModel.read(arguments.model_file), arguments.file
    monitor = saved.model if isinstance(saved.model, InputMonitor) else saved.monitor
    if monitor is None:
        raise ValueError(
            f"{arguments.model_file} holds no history of its inputs; `{PROGRAM} learn` keeps one"
        )
    batch, n_rows = monitor.new_batch(), 0
    with saved.open_unlabelled(path, arguments) as stream:
        for X, _ in with_progress(stream, path):
            batch.add(X)
            n_rows += len(X)
    report = monitor.report(batch) if n_rows else pd.DataFrame({"drifted": []}, dtype=bool)
    drifted = list(report.index[report["drifted"]])
    if arguments.json:
        print_json(report.rename_axis("column").reset_index().to_dict("records"))
    else:
        verdict = f"drift in {listed(drifted)}" if drifted else "no drift"
        print_lines(f"{path.name}: {counted(n_rows, 'row')}, {verdict}")
        if n_rows:
            print_lines("")
            print_table(_table(report), left=(0, 1, 7))
    return DRIFT_STATUS if drifted else 0


def _table(report: pd.DataFrame) -> list[list[str]]:
    def figure(value: float, form: str) -> str:
        return "-" if pd.isna(value) else format(value, form)

    rows = [["column", "kind", "shift", "missing", "usually", "unseen", "usually", "drift"]]
    for name, column in report.iterrows():
        shares = [figure(column[share], ".1%") for share in _SHARES]
        shift = figure(column["shift"], ".2f")
        rows.append([str(name), str(column["kind"]), shift, *shares, column["reason"]])
    return rows
