"""The alert rate and the input monitor on business tables."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from experiments import business
from experiments.runner import Experiment
from skstream_ep import MultiHorizonClassifier, ThresholdClassifier
from skstream_ep.drift import InputMonitor

ALERT_RATE, N_PERIODS, MIN_PERIOD_ROWS = 0.02, 50, 1000
BATCH_ROWS, FIRST_BATCHES, MAX_BATCHES = 1000, 5, 80


def alert_rates(table: pd.DataFrame, adapt: bool, seed: int) -> np.ndarray:
    """Each period's alert rate over the goal, predicted from the labels known at its start."""
    X, y = table.drop(columns=["target", "label_time"], errors="ignore"), table.target.to_numpy()
    known = table.get("label_time", table.time).to_numpy()
    size = max(MIN_PERIOD_ROWS, len(y) // N_PERIODS)
    model = ThresholdClassifier(MultiHorizonClassifier(random_state=seed), alert_rate=ALERT_RATE)
    n_learned, rates = 0, []
    for start in range(size, len(y) - size + 1, size):
        n_known = min(start, np.searchsorted(known, table.time.to_numpy()[start], side="right"))
        if n_known >= n_learned + size // 2:
            model.partial_fit(X[n_learned:n_known], y[n_learned:n_known])
            n_learned = n_known
        if n_learned:
            rows = X[start : start + size]
            predicted = (model.adapt(rows) if adapt else model).predict(rows)
            rates.append(np.isin(predicted, model.alert_classes_).mean() / ALERT_RATE)
    return np.array(rates)


def flags(table: pd.DataFrame) -> dict[str, int]:
    """How many batches are flagged, and how many planted faults add their own column alone."""
    X, rng = table.drop(columns=["target", "label_time"], errors="ignore"), np.random.default_rng(0)
    faults = {
        "cents": (
            [c for c in X.select_dtypes("number") if X[c].nunique() > 100],
            lambda v: v * 100,
        ),
        "blank": (list(X), lambda v: np.nan),
        "category": (
            list(X.select_dtypes(exclude=["number", "datetime"])),
            lambda v: v.mask(rng.random(len(v)) < 0.5, "new"),
        ),
    }
    counts = dict.fromkeys(["batches", "flagged", "planted", "found"], 0)
    monitor = InputMonitor().fit(X[: FIRST_BATCHES * BATCH_ROWS])
    for i in range(FIRST_BATCHES, min(len(X) // BATCH_ROWS, FIRST_BATCHES + MAX_BATCHES)):
        batch = X[i * BATCH_ROWS : (i + 1) * BATCH_ROWS]
        drifted = monitor.report(batch).drifted
        counts["batches"] += 1
        counts["flagged"] += drifted.any()
        columns, change = list(faults.values())[i % 3]
        if columns:
            name = columns[rng.integers(len(columns))]
            found = monitor.report(batch.assign(**{name: change(batch[name])})).drifted
            counts["planted"] += 1
            counts["found"] += found.equals(drifted | (drifted.index == name))
        monitor.partial_fit(batch)
    return counts


def measure(tables: dict[str, Any], table: str, seed: int) -> dict[str, float]:
    source = tables[table]
    rows, found = pd.read_parquet(source) if isinstance(source, Path) else source, {}
    for name, adapt in ("with adapt", True), ("without", False):
        rates = alert_rates(rows, adapt, seed)
        quarters = [part.mean() for part in np.array_split(rates, 4)]
        found |= {name: rates.mean(), f"{name}, lowest quarter": min(quarters)}
        found[f"{name}, highest quarter"] = max(quarters)
    for order, ordered in ("in order", rows), ("shuffled", rows.sample(frac=1, random_state=seed)):
        found |= {f"{order}: {name}": int(count) for name, count in flags(ordered).items()}
    return found


def main(argv: Sequence[str] | None = None) -> None:
    experiment = Experiment("monitoring", __doc__, seeds=1, argv=argv)
    tables = business.tables_of(experiment, 7000)
    if tables:
        found = experiment.run("tables", partial(measure, tables), table=list(tables))
        found = found.drop(columns="seed").groupby("table").mean()
        experiment.table("The alert rate over its goal", found.filter(like="with"))
        experiment.table("The monitor's flags", found.filter(like=":"), digits=0)


if __name__ == "__main__":
    main()
