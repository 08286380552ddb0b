"""The plot of which concept was active when."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def plot_concepts(
    history: Sequence[int], spans: np.ndarray, drift_points: Sequence[int], ax: Any
) -> Any:
    import matplotlib.pyplot as plt
    from matplotlib.ticker import MaxNLocator

    if ax is None:
        height = min(1.6 + 0.3 * len(set(history)), 7)
        ax = plt.subplots(figsize=(9, height), layout="constrained")[1]
    colours = [f"C{concept % 10}" for concept in history]
    ax.barh(history, spans[:, 1] - spans[:, 0], 0.7, spans[:, 0], color=colours)
    if len(drift_points):
        place = {"transform": ax.get_xaxis_transform(), "zorder": 0}
        ax.vlines(drift_points, 0, 1, "0.4", ":", linewidth=0.9, label="trigger", **place)
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    ax.set(xlabel="Rows", ylabel="Concept")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.spines[["top", "right"]].set_visible(False)
    return ax
