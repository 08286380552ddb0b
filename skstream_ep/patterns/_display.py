"""Patterns as tables in the user's own names and values."""

import numpy as np
import pandas as pd

from skstream_ep._columns import Columns
from skstream_ep._labels import Labels
from skstream_ep.patterns._pattern_set import PatternSet


def pattern_table(patterns: PatternSet, columns: Columns, labels: Labels) -> pd.DataFrame:
    """One line a pattern, in the set's order."""
    own, opposed = patterns.credited.T
    classes = labels.decode(np.where(own >= 0, own, opposed))
    if (own < 0).any():
        classes = classes.astype(object)
        classes[own < 0] = [f"not {label}" for label in classes[own < 0]]
    return pd.DataFrame(
        {
            "pattern": [patterns.items.describe(s, columns) for s in patterns.itemsets.tolist()],
            "class": classes,
            "support": patterns.supports[:, 0],
            "growth_rate": patterns.growth_rate,
            "weight": patterns.weight,
        }
    )
