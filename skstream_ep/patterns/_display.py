"""Patterns as tables, in the user's own column names and values."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from skstream_ep._data.columns import Columns
from skstream_ep._data.labels import Labels
from skstream_ep.patterns._items import Items
from skstream_ep.patterns._pattern_set import PatternSet


class Voter(NamedTuple):
    """A pattern classifier as one of a model's voters."""

    patterns: PatternSet
    credits: np.ndarray  # (n, 2), what a pattern of weight 1 adds to its credited classes' scores
    weight: np.ndarray  # (n,)
    share: float = 1.0  # of the vote
    is_ranked: bool = False  # whether the order of its patterns is their precedence


class Catalogue:
    """The voters' patterns, with one line for each distinct pattern, strongest first.

    A pattern that several voters hold has the sum of their weights, each times the voter's
    share, and its support over all their rows.
    """

    def __init__(self, voters: Sequence[Voter]) -> None:
        self.patterns = patterns = PatternSet.join([voter.patterns for voter in voters])
        self.voter = np.repeat(np.arange(len(voters)), [len(voter.weight) for voter in voters])
        share = np.array([voter.share for voter in voters])[self.voter]
        group = _groups(patterns) if len(voters) > 1 else np.arange(len(share))
        hits, rest_hits, size, rest_size = (
            np.bincount(group, column) for column in (*patterns.hits.T, *patterns.sizes.T)
        )
        strength = (hits / size - rest_hits / rest_size) * np.bincount(group, share)
        order = group if voters[0].is_ranked else np.argsort(-strength, kind="stable")
        line_of_group = np.empty_like(order)
        line_of_group[order] = np.arange(len(order))
        self.line = line_of_group[group]  # of each pattern
        self._example = np.empty_like(order)
        self._example[self.line] = np.arange(len(group))
        self._support = (hits / size)[order]
        with np.errstate(divide="ignore"):  # in one division, so that it rounds as in the miner
            self._growth_rate = (hits * rest_size / (rest_hits * size))[order]
        weight = share * np.concatenate([voter.weight for voter in voters])
        self._weight = np.bincount(self.line, weight).astype(np.float64)

    def table(
        self, columns: Columns, labels: Labels, lines: np.ndarray | slice = slice(None)
    ) -> pd.DataFrame:
        """Those lines as a frame. Wording a pattern costs far more than all else."""
        example, patterns = self._example[lines], self.patterns
        texts = _describe(patterns.itemsets[example], patterns.items, columns)
        return pd.DataFrame(
            {
                "pattern": pd.Series(texts, dtype=str),
                "class": target_names(patterns.credited[example], labels),
                "support": self._support[lines],
                "growth_rate": self._growth_rate[lines],
                "weight": self._weight[lines],
            }
        )


def target_names(credited: np.ndarray, labels: Labels) -> np.ndarray:
    """The label of each class, or "not LABEL" for a complement."""
    own, opposed = credited[:, 0], credited[:, 1]
    names = labels.decode(np.where(own >= 0, own, opposed))
    if (own < 0).any():
        names = names.astype(object)
        names[own < 0] = [f"not {label}" for label in names[own < 0]]
    return names


def _groups(patterns: PatternSet) -> np.ndarray:
    """Number the patterns, alike for those with the same conditions and target."""
    patterns = patterns.with_distinct_items()
    own, opposed = patterns.credited.T.astype(np.int64)
    group = np.where(own >= 0, own, ~opposed)
    for items in patterns.itemsets.T:
        group = pd.factorize(group * (len(patterns.items.column) + 1) + items + 1)[0]
    return group


def _describe(itemsets: np.ndarray, all_items: Items, columns: Columns) -> list[str]:
    """Each pattern as text, with the bounds on one column joined."""
    items = list(zip(*(field.tolist() for field in all_items), strict=True))
    values = cache(columns.values)

    @cache
    def condition(j: int, low: float, high: float) -> str:
        name = columns.name(j)
        if j in columns.categories:
            return f"{name} = {values(j)[int(high)]}"
        if high == np.inf:
            return f"{name} > {columns.threshold_text(j, low)}"
        up_to = f"{name} <= {columns.threshold_text(j, high)}"
        return up_to if low == -np.inf else f"{columns.threshold_text(j, low)} < {up_to}"

    texts = []
    for itemset in itemsets.tolist():
        ranges: list[tuple[int, float, float]] = []
        for j, low, high in (items[i] for i in itemset if i >= 0):
            if ranges and ranges[-1][0] == j:
                _, other_low, other_high = ranges.pop()
                low, high = max(low, other_low), min(high, other_high)
            ranges.append((j, low, high))
        texts.append(" and ".join([condition(*bounds) for bounds in ranges]))
    return texts
