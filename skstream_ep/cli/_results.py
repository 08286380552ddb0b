"""Printing what `evaluate` found."""

from argparse import Namespace
from typing import Any

import pandas as pd

from skstream_ep.cli._terminal import print_json, print_lines, print_table
from skstream_ep.evaluation import Comparison, PrequentialResult
from skstream_ep.report.conclusion import conclusion
from skstream_ep.report.tables import key_metrics, metrics_note, score_table


def print_result(result: PrequentialResult, heading: str, arguments: Namespace) -> None:
    if arguments.json:
        return _print_records(result.summary(baselines=False).reset_index(), result.errors, "model")
    if arguments.table != "text":
        return _print_markup(result, key_metrics(result), arguments.table)
    print_lines(heading, "")
    print_table(score_table(result, key_metrics(result)))
    print_lines("", f"{metrics_note(result)} {result.label_note}".strip(), "", *conclusion(result))


def print_comparison(comparison: Comparison, arguments: Namespace) -> None:
    if arguments.json:
        return _print_records(comparison.scores(), comparison.errors, ["stream", "seed", "model"])
    first, *others = map(comparison.metric, arguments.metric or [None])
    for metric in first, *others:
        if arguments.table != "text":
            _print_markup(comparison, metric, arguments.table)
        else:
            table = comparison.table(metric)
            print_table([[metric.title, *table], *table.itertuples()])
        print_lines("")
    if arguments.table == "text":
        note = "Means ± standard deviations over the seeds; shares are in per cent."
        verdict = conclusion(comparison, first) if len(comparison.names) > 1 else []
        print_lines(*[note] * (len(comparison.seeds) > 1), *verdict)


def _print_markup(result: Any, metrics: Any, form: str) -> None:
    print_lines(*getattr(result, f"to_{form}")(metrics).splitlines())


def _print_records(table: pd.DataFrame, errors: dict[Any, str], key: Any) -> None:
    records = table.to_dict("records")
    for run, record in zip(table.set_index(key).index, records, strict=True):
        record |= {"error": errors[run]} if run in errors else {"rows": int(record["rows"])}
    print_json(records)
