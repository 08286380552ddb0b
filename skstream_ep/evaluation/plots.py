"""The evaluation's plots."""

from collections.abc import Mapping, Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from skstream_ep.evaluation.curves import CURVES
from skstream_ep.evaluation.metrics import BASELINES, Metric

_GUIDE = {"color": "0.6", "linestyle": "--", "linewidth": 0.9, "zorder": 1}
# For ticks that are years, months, days, hours, minutes and seconds apart.
_DATE_FORMATS = {
    "formats": ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"],
    "zero_formats": ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"],
    "offset_formats": ["", "%Y", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y"],
}


def line_style(name: Any, names: Sequence[Any]) -> dict[str, Any]:
    """A model keeps its colour in every plot."""
    if name in BASELINES:
        return _GUIDE | {"linestyle": "--" if name == BASELINES[0] else "-."}
    i = names.index(name)
    return {"color": f"C{i % 10}", "linestyle": ["-", "--", ":"][i // 10 % 3]}


def plot_over_time(
    per_block: pd.DataFrame,
    names: Sequence[Any],
    metric: Metric,
    window: int | None,
    drift_points: Sequence[int],
    detected: Mapping[str, Sequence[int]],
    ax: Any,
) -> Any:
    ax = ax or _new_axes(9, 4)
    x, to_x = _time_axis(per_block, ax)
    lines, labels = [], []
    for name, blocks in per_block.assign(_x=x).groupby("model", sort=False):
        if blocks[metric.name].isna().all():
            continue
        grouped = blocks.groupby(np.arange(len(blocks)) // (window or ceil(len(blocks) / 100)))
        style, values = line_style(name, names), grouped[metric.name].mean().dropna()
        marker = "." if len(values) < 20 else None
        lines += ax.plot(grouped["_x"].max()[values.index], values, marker=marker, **style)
        labels.append(name)
        if len(points := detected.get(name, ())):
            height = np.full(len(points), 0.02 + 0.025 * list(detected).index(name))
            place = {"transform": ax.get_xaxis_transform(), "markersize": 5}
            ax.plot(to_x(points), height, "^", color=style["color"], **place)
    if any(len(points) for points in detected.values()):
        lines += ax.plot([], [], "^", color="0.3", markersize=5)
        labels.append("drift detected")
    if len(drift_points):
        place = {"transform": ax.get_xaxis_transform(), "zorder": 0}
        lines.append(ax.vlines(to_x(drift_points), 0, 1, "0.4", ":", linewidth=0.9, **place))
        labels.append("drift")
    ax.set_ylabel(_literal(metric.title[:1].upper() + metric.title[1:]))
    if metric.is_share:
        _in_percent(ax.yaxis)
    return _finished(ax, lines, labels)


def _time_axis(per_block: pd.DataFrame, ax: Any) -> tuple[np.ndarray, Any]:
    """Label the x axis; return each block's place on it, and a function that places rows."""
    from matplotlib import dates, ticker

    if "time" not in per_block:
        ax.set_xlabel("Rows")
        ax.xaxis.set_major_locator(ticker.MaxNLocator(5))
        ax.xaxis.set_major_formatter("{x:,.0f}")
        return per_block["stop"].to_numpy(), np.asarray
    times = per_block["time"]
    if times.dtype.kind == "M":
        x = dates.date2num(times.dt.tz_localize(None).to_numpy())
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=6))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, **_DATE_FORMATS))
    else:
        x = times.to_numpy()
        ax.set_xlabel("Time")
    starts, first = np.unique(per_block["start"], return_index=True)
    return x, lambda rows: np.interp(rows, starts, x[first])


def plot_curves(
    kind: str, curves: Mapping[Any, pd.DataFrame], names: Sequence[Any], period: str, ax: Any
) -> Any:
    """Draw each model's curve, or the mean of its curves if it has one for each class."""
    ax = ax or _new_axes(6.5, 4)
    points = {name: _one_line(kind, table) for name, table in curves.items()}
    marker = "." if kind == "calibration" else None
    lines = [
        ax.plot(*line, marker=marker, **line_style(name, names))[0] for name, line in points.items()
    ]
    table = next(iter(curves.values()))
    _in_percent(ax.yaxis)
    if kind == "alerts":
        chance = table.groupby("budget")["alerts"].first()
        guide = chance.index, chance / chance.max()
        each = " for each class" if table["class"].nunique() > 1 else ""
        ax.set(xscale="log", xlabel=f"Alerts per {period}{each}", ylabel="Positives caught")
        ax.xaxis.set_major_formatter("{x:,.0f}")
        ax.xaxis.set_minor_formatter("")
    elif kind == "precision_recall":
        guide = [0, 1], [table.groupby("class")["precision"].last().mean()] * 2
        ax.set(xlabel="Recall: positives caught", ylabel="Precision: alerts that are right")
    elif kind == "roc":
        guide = [0, 1], [0, 1]
        ax.set(xlabel="Negatives flagged", ylabel="Positives caught")
    else:
        guide = (np.r_[0, np.geomspace(1e-4, 1, 40)],) * 2
        ax.set(xlabel="Predicted probability", ylabel="Share that was positive")
        if np.average(table["observed"], weights=table["rows"]) < 0.05:
            _stretch_small_shares(ax)
    if kind != "alerts":
        _in_percent(ax.xaxis)
    lines += ax.plot(*guide, **_GUIDE)
    return _finished(ax, lines, [*points, "perfect" if kind == "calibration" else "chance"])


def _one_line(kind: str, table: pd.DataFrame) -> tuple[Any, Any]:
    x, y = CURVES[kind]
    by_class = [rows for _, rows in table.groupby("class")]
    if kind == "calibration":
        sums = table[[x, y]].mul(table["rows"], axis=0).assign(rows=table["rows"])
        sums = sums.groupby(table["bin"]).sum()
        sums = sums[sums["rows"] >= min(10, sums["rows"].max())]  # fewer say nothing
        return sums[x] / sums["rows"], sums[y] / sums["rows"]
    if kind == "alerts":
        means = table.groupby(x)[y].mean()
        return means.index, means
    if kind == "roc":
        grid = np.unique(np.r_[0, np.geomspace(1e-4, 1, 100), np.linspace(0, 1, 101)])
        lines = [np.interp(grid, np.r_[0, rows[x]], np.r_[0, rows[y]]) for rows in by_class]
        return np.r_[0, grid], np.r_[0, np.mean(lines, axis=0)]
    grid = np.linspace(0.002, 1, 250)  # precision holds in steps, as average precision counts it
    return grid, np.mean([rows[y].to_numpy()[rows[x].searchsorted(grid)] for rows in by_class], 0)


def _stretch_small_shares(ax: Any) -> None:
    for axis, set_scale in [(ax.xaxis, ax.set_xscale), (ax.yaxis, ax.set_yscale)]:
        set_scale("symlog", linthresh=0.001, linscale=0.4)
        axis.set_ticks([0, 0.001, 0.01, 0.1, 1])
        _in_percent(axis)
    ax.set(xlim=(-1e-4, 1.2), ylim=(-1e-4, 1.2))


def _in_percent(axis: Any) -> None:
    axis.set_major_formatter(lambda value, _: f"{round(100 * value, 6):zg}%")


def _finished(ax: Any, lines: Sequence[Any], labels: Sequence[Any]) -> Any:
    ax.spines[["top", "right"]].set_visible(False)
    texts = [_literal(label) for label in labels]
    ax.legend(lines, texts, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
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
    ax.set(
        ylim=(n_models - 0.5, -2), xlabel=f"Mean rank (1 is best){joined}", title=_literal(title)
    )
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _new_axes(width: float, height: float) -> Any:
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(width, height), layout="constrained")[1]


def _literal(name: Any) -> str:
    """Matplotlib reads text between dollar signs as a formula."""
    return str(name).replace("$", r"\$")
