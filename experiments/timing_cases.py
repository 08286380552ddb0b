"""Calls for the timing sweep: raw tables, reasons, thresholds, the monitor, files, commands.

A case takes a number of rows and a scratch folder, and returns the call to be timed.
"""

import io
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import skstream_ep as ep
from experiments.business import generated_table
from skstream_ep.cli import main
from skstream_ep.drift import InputMonitor

Call = Callable[[], Any]
BLOCK_ROWS = 1000
COLUMNS = {
    "numbers": ["amount"],
    "times": ["amount", "time"],
    "identifiers": ["amount", "card", "terminal"],
    "text": ["amount", "note"],
    "all": ["time", "card", "terminal", "amount", "note"],
}
table = cache(generated_table)


def rows(kind: str, n_rows: int) -> tuple[Any, np.ndarray]:
    y = table(n_rows)["target"].to_numpy()
    if kind != "sparse":
        return table(n_rows)[COLUMNS[kind]], y
    columns = (np.random.default_rng(0).zipf(1.2, (n_rows, 30)) + y[:, None]) % 2**20
    starts = np.arange(n_rows + 1) * 30
    return sparse.csr_array((np.ones(columns.size), columns.ravel(), starts), (n_rows, 2**20)), y


def streamed(learner: Any, X: Any, y: np.ndarray, size: int = BLOCK_ROWS) -> Any:
    for at in range(0, len(y), size):
        learner.partial_fit(X[at : at + size], y[at : at + size])
    return learner


@cache
def fitted(kind: str, n_rows: int) -> Any:
    return streamed(ep.MultiHorizonClassifier(random_state=0), *rows(kind, n_rows))


def learning(new: Callable[[], Any], kind: str, n_rows: int, folder: Path) -> Call:
    X, y = rows(kind, n_rows)
    return lambda: streamed(new(), X, y)


def predicting(kind: str, n_rows: int, folder: Path) -> Call:
    return partial(fitted(kind, n_rows).predict_proba, rows(kind, n_rows)[0])


def one_row_a_call(n_rows: int, folder: Path) -> Call:
    model, X = fitted("all", n_rows), rows("all", n_rows)[0]
    single = [X[i : i + 1] for i in range(n_rows // 100)]
    return lambda: list(map(model.predict_proba, single))


def explaining(n_rows: int, folder: Path) -> Call:
    return partial(fitted("all", n_rows).explain, rows("all", n_rows)[0][: n_rows // 100], top=3)


def reporting(n_rows: int, folder: Path) -> Call:
    X = rows("all", n_rows)[0]
    return partial(InputMonitor().partial_fit(X).report, X)


def saving(n_rows: int, folder: Path) -> Call:
    return partial(ep.save, fitted("all", n_rows), folder / f"saved-{n_rows}.skse")


def loading(n_rows: int, folder: Path) -> Call:
    saving(n_rows, folder)()
    return partial(ep.load, folder / f"saved-{n_rows}.skse")


def run_command(*arguments: Any) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(errors := io.StringIO()):
        if main(list(map(str, arguments))) in (1, 2):
            raise RuntimeError(errors.getvalue())


def command(name: str, *flags: str, n_rows: int, folder: Path) -> Call:
    csv, model_file = folder / f"{n_rows}.csv", folder / f"{n_rows}.skse"
    if not csv.exists():
        table(n_rows).to_csv(csv, index=False)

    def learn() -> None:
        model_file.unlink(missing_ok=True)
        run_command("learn", csv, "--model-file", model_file)

    if name == "evaluate":
        return partial(run_command, name, csv, *flags)
    if name == "learn":
        return learn
    if not model_file.exists():
        learn()
    flags += ("--output", str(folder / "scores.csv")) if name == "predict" else ()
    return partial(run_command, name, csv, "--model-file", model_file, *flags)


CASES: dict[str, Callable[..., Call]] = {
    **{
        f"{method} {kind}": case
        for kind in [*COLUMNS, "sparse"]
        for method, case in [
            ("partial_fit", partial(learning, lambda: ep.MultiHorizonClassifier(), kind)),
            ("predict_proba", partial(predicting, kind)),
        ]
    },
    "predict_proba, 1% of the rows one by one": one_row_a_call,
    "explain 1% of the rows": explaining,
    "StreamFeatures": partial(learning, lambda: ep.StreamFeatures(), "all"),
    "threshold": partial(learning, lambda: ep.ThresholdClassifier(alert_rate=0.01), "all"),
    "monitor partial_fit": partial(learning, InputMonitor, "all"),
    "monitor report": reporting,
    "save": saving,
    "load": loading,
    "command learn": partial(command, "learn"),
    "command predict": partial(command, "predict", "--keep", "card"),
    "command predict --top": partial(command, "predict", "--top", "100", "--explain", "3"),
    "command drift": partial(command, "drift"),
    "command evaluate": partial(command, "evaluate", "--time", "time", "--period", "2h"),
}
