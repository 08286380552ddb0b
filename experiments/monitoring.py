"""The alert rate and the input monitor on business tables.

    python -m experiments.monitoring FOLDER

Each Parquet file in the folder has the columns `time` and `target`, and `label_time` if its labels
come late.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from skstream_ep import ThresholdClassifier
from skstream_ep.drift import InputMonitor

ALERT_RATE, N_PERIODS, MIN_PERIOD_ROWS = 0.02, 50, 1000
BATCH_ROWS, FIRST_BATCHES, MAX_BATCHES = 1000, 5, 80


def alert_rates(table: pd.DataFrame, adapt: bool) -> np.ndarray:
    """Each period's alert rate over the goal, predicted from the labels known at its start."""
    X, y = table.drop(columns=["target", "label_time"], errors="ignore"), table.target.to_numpy()
    known = table.get("label_time", table.time).to_numpy()
    size = max(MIN_PERIOD_ROWS, len(y) // N_PERIODS)
    model, n_learned, rates = ThresholdClassifier(alert_rate=ALERT_RATE), 0, []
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


def main(folder: str) -> None:
    for path in sorted(Path(folder).glob("*.parquet")):
        table = pd.read_parquet(path)
        for adapt in (True, False):
            rates = alert_rates(table, adapt)
            quarters = [part.mean() for part in np.array_split(rates, 4)]
            print(
                f"{path.stem}, {adapt=}: rate over goal {rates.mean():.2f}, "
                f"by quarter {min(quarters):.2f} to {max(quarters):.2f}"
            )
        for order, rows in [
            ("in order", table),
            ("shuffled", table.sample(frac=1, random_state=0)),
        ]:
            print(
                f"{path.stem}, {order}:", *(f"{n} {k}" for k, n in flags(rows).items()), flush=True
            )


if __name__ == "__main__":
    main(sys.argv[1])
