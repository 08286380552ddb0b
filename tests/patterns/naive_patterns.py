"""Emerging patterns, scores and cuts straight from their definitions, on frames of text."""

from fractions import Fraction
from itertools import combinations
from math import inf, log2

import numpy as np
import pandas as pd
from scipy.stats import entropy


def random_table(seed, n_rows=90, n_columns=4, n_classes=2):
    """Nominal columns with gaps, of which the first two bear on the class."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(rng.integers(2, 4, n_columns), size=(n_rows, n_columns))
    y = (codes[:, 0] + codes[:, 1] * (rng.random(n_rows) < 0.7)) % n_classes
    y[:n_classes] = np.arange(n_classes)
    cells = np.array(list("uvw"), dtype=object)[codes]
    cells[rng.random(cells.shape) < 0.05] = None
    return pd.DataFrame(cells).add_prefix("c"), np.array(list("ABCDE"))[y]


def item_sets(X):
    return [
        frozenset(f"{name} = {value}" for name, value in row.items() if not pd.isna(value))
        for row in X.to_dict("records")
    ]


def essential_patterns(X, y, min_support, min_growth, max_length=None, complements=True):
    """{(itemset, target): (support, growth rate)}, in exact arithmetic."""
    rows, classes = item_sets(X), sorted(set(y))
    targets = {label: y == label for label in classes}
    if complements and len(classes) > 2:
        targets |= {f"not {label}": y != label for label in classes}
    lengths = range(1, (max_length or X.shape[1]) + 1)
    itemsets = {frozenset(part) for row in rows for n in lengths for part in combinations(row, n)}
    min_growth = min_growth if min_growth == inf else Fraction(str(min_growth))
    emerging = {}
    for itemset in itemsets:
        covers = np.array([itemset <= row for row in rows])
        for target, inside in targets.items():
            support = Fraction(int(covers[inside].sum()), int(inside.sum()))
            rest = Fraction(int(covers[~inside].sum()), int((~inside).sum()))
            growth = support / rest if rest else inf
            if support >= Fraction(str(min_support)) and growth >= min_growth:
                emerging[itemset, target] = float(support), float(growth)
    return {
        (itemset, target): values
        for (itemset, target), values in emerging.items()
        if not any(
            (frozenset(part), target) in emerging
            for n in range(1, len(itemset))
            for part in combinations(itemset, n)
        )
    }


def listed(table, *columns):
    """A `patterns_` table, keyed like `essential_patterns`."""
    keys = [(frozenset(p.split(" and ")), c) for p, c in table[["pattern", "class"]].to_numpy()]
    assert len(set(keys)) == len(keys)
    return dict(zip(keys, table[list(columns)].itertuples(index=False, name=None), strict=True))


def ceep_scores(patterns, X, classes, weights=None):
    scores = np.zeros((len(X), len(classes)))
    for r, row in enumerate(item_sets(X)):
        for (itemset, target), (_, growth) in patterns.items():
            weight = (weights[itemset, target] if weights else 1) * (itemset <= row)
            for c, label in enumerate(classes):
                if target == label:
                    scores[r, c] += weight * (1 - 1 / (growth + 1))
                elif target == f"not {label}" or len(classes) == 2:
                    scores[r, c] += weight / (growth + 1)
    return scores


def as_proba(scores, y):
    """Scores as shares; a row without any gets the class shares."""
    prior = np.unique(y, return_counts=True)[1] / len(y)
    scores = np.where(scores.any(axis=1, keepdims=True), scores + 1e-9 * prior, prior)
    return scores / scores.sum(axis=1, keepdims=True)


def adjusted_weights(patterns, weights, X, y, all_y, delta, max_rounds):
    classes, rows = np.unique(all_y), item_sets(X)

    def wrong(weights):
        proba = as_proba(ceep_scores(patterns, X, classes, weights), all_y)
        return np.flatnonzero(classes[proba.argmax(axis=1)] != y)

    for k in range(1, max_rounds + 1):
        rise, errors = dict.fromkeys(weights, 0.0), wrong(weights)
        for r in errors:
            matched = [key for key in patterns if key[1] == y[r] and key[0] <= rows[r]]
            for key in matched:
                rise[key] = max(rise[key], delta / (k * len(matched)))
        raised = {key: weights[key] + rise[key] for key in weights}
        if len(wrong(raised)) > len(errors):
            break
        weights = raised
    return weights


def mdlp_sizes(x, y):
    """The number of rows at or below each of Fayyad and Irani's cuts."""

    def bits(labels):
        return entropy(np.bincount(labels), base=2)

    def remaining(value):
        return sum(side.sum() * bits(y[side]) for side in (x <= value, x > value)) / len(y)

    values = np.unique(x)[:-1]
    if not len(values) or len(set(y)) < 2:
        return []
    low = x <= min(values, key=lambda value: round(remaining(value), 10))
    k, k_low, k_high = (len(set(labels)) for labels in (y, y[low], y[~low]))
    cost = log2(3**k - 2) - k * bits(y) + k_low * bits(y[low]) + k_high * bits(y[~low])
    if bits(y) - remaining(x[low].max()) <= (log2(len(y) - 1) + cost) / len(y):
        return []
    above = [low.sum() + size for size in mdlp_sizes(x[~low], y[~low])]
    return [*mdlp_sizes(x[low], y[low]), low.sum(), *above]
