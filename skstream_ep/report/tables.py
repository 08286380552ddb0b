"""Results as rows of text, for the report and the terminal alike."""

import numpy as np
import pandas as pd

from skstream_ep.evaluation.metrics import METRICS
from skstream_ep.evaluation.result import PrequentialResult

TITLES = {metric: metric.replace("_", " ") for metric in METRICS} | {
    "f1": "F1",
    "g_mean": "G-mean",
    "roc_auc": "ROC AUC",
}
_HEADINGS = TITLES | {"balanced_accuracy": "balanced", "temporal_kappa": "kappa-T"}
PATTERNS_NOTE = (
    "Support is the share of the class's rows that match. "
    "Growth is that share over the share of the other rows that match."
)


def score_table(result: PrequentialResult) -> list[list[str]]:
    """Return a heading, then a row for each model and baseline."""
    rows = [["model", *_HEADINGS.values(), "seconds"]]
    for name, scores in result.summary().iterrows():
        percentages = (_figure(100 * scores[metric], ",.1f") for metric in METRICS)
        rows.append([str(name), *percentages, _figure(scores["seconds"], ",.2f")])
    return rows


def metrics_note(result: PrequentialResult) -> str:
    n_scored = int(result.summary()["rows"].max())
    if result.pos_label is None:
        about = "are means over the classes"
    else:
        about = f"refer to class {result.pos_label!r}"
    return f"Percentages of {n_scored:,} scored rows. Precision, recall, F1 and ROC AUC {about}."


def strongest(patterns: pd.DataFrame, n_each: int | None = None) -> pd.DataFrame:
    """Group the patterns by class, in order of support * growth / (growth + 1)."""
    strength = patterns["support"] / (1 + 1 / patterns["growth_rate"])
    classes = patterns["class"].astype(str)
    keys = pd.DataFrame({"not": classes.str.startswith("not "), "class": classes, "by": -strength})
    ordered = patterns.loc[keys.sort_values(list(keys), kind="stable").index]
    return ordered if n_each is None else ordered.groupby("class", sort=False).head(n_each)


def pattern_table(patterns: pd.DataFrame) -> list[list[str]]:
    rows = [["class", "support", "growth", "pattern"]]
    columns = patterns[["class", "support", "growth_rate", "pattern"]]
    for label, support, growth, pattern in columns.itertuples(index=False):
        rows.append([str(label), f"{support:.1%}", f"{growth:,.1f}", str(pattern)])
    return rows


def _figure(value: float, form: str) -> str:
    return "-" if np.isnan(value) else format(value, "z" + form)
