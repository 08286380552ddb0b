"""The plot of which horizons carried the weight."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

MAX_STEPS = 200


def plot_horizons(shares: pd.DataFrame, drift_points: Sequence[int], ax: Any) -> Any:
    """Stack the columns of `shares` over its index of rows, and mark the changes."""
    import matplotlib.pyplot as plt

    if ax is None:
        ax = plt.subplots(figsize=(9, 3.2), layout="constrained")[1]
    groups = np.arange(len(shares)) * min(MAX_STEPS, len(shares)) // len(shares)
    stops = shares.index.to_series().groupby(groups).max().to_numpy()
    means = shares.groupby(groups).mean().to_numpy()
    # Each step's weights are drawn over the rows that they were last fitted to.
    start = max(2 * stops[0] - stops[1], 0) if len(stops) > 1 else 0
    layers = np.vstack([means[:1], means]).T
    ax.stackplot([start, *stops], layers, labels=list(shares.columns), step="pre", alpha=0.85)
    if len(drift_points):
        ax.vlines(drift_points, 0, 1, "k", ":", linewidth=0.9, label="change")
    ax.set(xlabel="Rows", ylabel="Share of the weight", xlim=(start, stops[-1]), ylim=(0, 1))
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, reverse=True)
    return ax
