"""The evaluation's two plots."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from skstream_ep.evaluation._scoreboard import BASELINES

_TITLES = {"f1": "F1", "g_mean": "G-mean", "roc_auc": "ROC AUC"}


def plot_over_time(
    per_block: pd.DataFrame,
    metric: str,
    window: int | None,
    drift_points: Sequence[int],
    detected: Mapping[str, Sequence[int]],
    ax: Any,
) -> Any:
    ax = ax or _new_axes(9, 4)
    lines, names = [], []
    for i, (name, blocks) in enumerate(per_block.groupby("model", sort=False)):
        size = window or ceil(len(blocks) / 100)
        grouped = blocks.groupby(np.arange(len(blocks)) // size)
        if grouped[metric].count().sum() == 0:
            continue
        if name in BASELINES:
            dashes = "--" if name == BASELINES[0] else "-."
            style = {"color": "0.6", "linestyle": dashes, "linewidth": 0.9, "zorder": 1}
        else:
            style = {"color": f"C{i % 10}", "linestyle": ["-", "--", ":"][i // 10 % 3]}
        marker = "." if grouped.ngroups < 20 else None
        lines += ax.plot(grouped["stop"].max(), grouped[metric].mean(), marker=marker, **style)
        names.append(_literal(name))
        if len(points := detected.get(name, ())):
            height = np.full(len(points), 0.02 + 0.025 * list(detected).index(name))
            place = {"transform": ax.get_xaxis_transform(), "markersize": 5}
            ax.plot(points, height, "^", color=style["color"], **place)
    if any(len(points) for points in detected.values()):
        lines += ax.plot([], [], "^", color="0.3", markersize=5)
        names.append("drift detected")
    if len(drift_points):
        place = {"transform": ax.get_xaxis_transform(), "zorder": 0}
        lines.append(ax.vlines(drift_points, 0, 1, "0.4", ":", linewidth=0.9, **place))
        names.append("drift")
    ax.set(xlabel="Rows", ylabel=_TITLES.get(metric, metric.replace("_", " ").capitalize()))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def plot_critical_difference(ranks: pd.Series, difference: float, title: str, ax: Any) -> Any:
    """A dot at each model's mean rank; a bar joins models that the test cannot tell apart."""
    ranks, n_models = ranks.sort_values(), len(ranks)
    ax = ax or _new_axes(7, 1.6 + 0.32 * n_models)
    rows = np.arange(n_models)
    ax.hlines(rows, 1, ranks, color="0.85", linewidth=0.8, zorder=0)
    ax.plot(ranks, rows, "o", color="C0")
    for row, rank in enumerate(ranks):
        ax.annotate(f"{rank:.2f}", (rank, row), (6, 0), textcoords="offset points", va="center")

    reach = np.searchsorted(ranks, ranks + difference, side="right") - 1
    groups = [(i, j) for i, j in enumerate(reach) if j > i and (i == 0 or j > reach[i - 1])]
    gap = 0.03 * n_models
    for number, (first, last) in enumerate(groups):
        ax.vlines(n_models + gap * (4 + number), first - 0.2, last + 0.2, "k", linewidth=3)
    ax.plot([1, 1 + difference], [-1, -1], "|-", color="C3")
    note = f"critical difference {difference:.2f}"
    ax.annotate(note, (1, -1), (3, 5), textcoords="offset points", color="C3")

    ax.set_yticks(rows, [_literal(name) for name in ranks.index])
    ax.set_xticks(np.arange(1, n_models + 1, ceil(n_models / 15)))
    joined = "; a bar joins models that do not differ significantly" if groups else ""
    ax.set(ylim=(n_models - 0.5, -2), xlabel=f"Mean rank (1 is best){joined}", title=title)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _new_axes(width: float, height: float) -> Any:
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def _literal(name: Any) -> str:
    """Matplotlib reads text between dollar signs as a formula."""
    return str(name).replace("$", r"\$")
