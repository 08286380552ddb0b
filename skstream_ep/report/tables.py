"""Results as rows of text, for the report and the terminal alike."""

import numpy as np
import pandas as pd

from skstream_ep.evaluation.metrics import METRICS
from skstream_ep.evaluation.result import PrequentialResult

_SHORT_TITLES = {
    "balanced accuracy": "balanced",
    "temporal kappa": "kappa-T",
    "average precision": "avg precision",
    "Brier score": "Brier",
}
_MAX_MATRIX_CLASSES = 25
PATTERNS_NOTE = (
    "Support is the share of the class's rows that match. "
    "Growth is that share over the share of the other rows that match."
)


def key_metrics(result: PrequentialResult) -> list[str]:
    """The main metric, those that were asked for, and a few that suit the balance of classes."""
    usual = ["accuracy", "balanced_accuracy", "kappa", "f1", "roc_auc", "average_precision"]
    if result.has_rare_class:
        usual = ["average_precision", "roc_auc", "precision", "recall", "balanced_accuracy"]
    added = [name for name in result.metrics if name not in METRICS]
    return list(dict.fromkeys([result.main_metric, *added, *usual, "log_loss"]))


def score_table(result: PrequentialResult, metrics: list[str] | None = None) -> list[list[str]]:
    """Return a heading, then a row for each model and baseline. None shows all the metrics."""
    texts = result.table(metrics).rename(columns=_SHORT_TITLES)
    texts["seconds"] = result.summary()["seconds"].map("{:,.2f}".format).replace("nan", "-")
    return [["model", *texts], *([str(name), *row] for name, *row in texts.itertuples())]


def metrics_note(result: PrequentialResult) -> str:
    n_scored = int(result.summary()["rows"].max())
    if result.pos_label is None:
        about = "are means over the classes"
    else:
        about = f"refer to class {result.pos_label!r}"
    return (
        f"{n_scored:,} rows were scored; shares are in per cent. "
        f"Precision, recall, F1 and ROC AUC {about}."
    )


def readable_matrix(counts: pd.DataFrame) -> pd.DataFrame:
    """Merge the rarest classes of a confusion matrix into a last one, if there are too many."""
    if (n_merged := len(counts) - _MAX_MATRIX_CLASSES + 1) <= 1:
        return counts
    order = np.argsort(-counts.sum(axis=1).to_numpy(), kind="stable")
    order = np.concatenate([np.sort(order[:-n_merged]), order[-n_merged:]])
    starts, values = np.arange(_MAX_MATRIX_CLASSES), counts.to_numpy()[np.ix_(order, order)]
    values = np.add.reduceat(np.add.reduceat(values, starts, axis=0), starts, axis=1)
    labels = [*counts.index[order[:-n_merged]], f"{n_merged} others"]
    return pd.DataFrame(values, index=labels, columns=labels)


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
