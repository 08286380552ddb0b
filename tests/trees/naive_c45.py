"""A slow, recursive C4.5 to check the compiled one against."""

from dataclasses import dataclass, field
from math import log

import numpy as np
from scipy.stats import norm


def entropy(counts):
    return -sum(p * log(p) for p in np.divide(counts, sum(counts)) if p > 0)


@dataclass
class Node:
    counts: np.ndarray
    feature: int | None = None
    threshold: float | None = None
    children: dict = field(default_factory=dict)
    missing: object = None

    def n_leaves(self):
        return sum(child.n_leaves() for child in self.children.values()) or 1

    def proba(self, row, smoothing, parent=None):
        prior = 0 if parent is None else smoothing * parent
        here = (self.counts + prior) / (self.counts + prior).sum()
        if not self.children:
            return here
        value = row[self.feature]
        key = value if self.threshold is None else value > self.threshold
        child = self.children.get(self.missing if np.isnan(value) else key)
        return here if child is None else child.proba(row, smoothing, here)


def grow(X, y, weight, nominal, n_classes, min_leaf):
    def counts(rows):
        return np.bincount(y[rows], weight[rows], n_classes)

    def gain(branches):
        parts = [counts(rows) for rows in branches.values()]
        return sum(parts).sum() * entropy(sum(parts)) - sum(p.sum() * entropy(p) for p in parts)

    def split(rows, j):
        known = rows[~np.isnan(X[rows, j])]
        values = np.unique(X[known, j])
        if j in nominal:
            branches = {value: known[X[known, j] == value] for value in values}
            large = sum(weight[part].sum() >= min_leaf for part in branches.values())
            return (gain(branches), None, branches) if large >= 2 else None
        side = max(min_leaf, min(0.1 * weight[known].sum() / np.count_nonzero(counts(rows)), 25))
        options = []
        for cut in (values[:-1] + values[1:]) / 2:
            branches = {False: known[X[known, j] <= cut], True: known[X[known, j] > cut]}
            if min(weight[part].sum() for part in branches.values()) >= side:
                options.append((gain(branches), cut, branches))
        if not options:
            return None
        best, cut, branches = max(options, key=lambda option: round(option[0], 8))
        return best - np.log(len(options)), cut, branches

    def build(rows):
        node = Node(counts(rows))
        splits = {j: split(rows, j) for j in range(X.shape[1])}
        splits = {j: found for j, found in splits.items() if found and found[0] > 1e-7}
        if not splits:
            return node

        def ratio(j):
            sizes = [weight[part].sum() for part in splits[j][2].values()]
            unknown = weight[rows[np.isnan(X[rows, j])]].sum()
            return round(splits[j][0] / entropy([*sizes, unknown]), 8)

        average = np.mean([found[0] for found in splits.values()])
        node.feature = max((j for j in splits if splits[j][0] >= average - 1e-8), key=ratio)
        _, node.threshold, branches = splits[node.feature]
        missing = rows[np.isnan(X[rows, node.feature])]

        def agreement(key):
            part = counts(branches[key])
            return part @ counts(missing) / (part.sum() + 2), part.sum()

        node.missing = max(branches, key=agreement)
        branches[node.missing] = np.append(branches[node.missing], missing)
        node.children = {key: build(part) for key, part in branches.items()}
        return node

    return build(np.arange(len(y)))


def prune(node, confidence):
    """Prune in place, and return the pessimistic count of errors."""
    n = node.counts.sum()
    as_leaf = n * upper_rate(n, n - node.counts.max(), confidence)
    below = sum(prune(child, confidence) for child in node.children.values())
    if node.children and below + 0.1 < as_leaf:
        return below
    node.children = {}
    return as_leaf


def upper_rate(n, errors, confidence):
    if errors < 1e-9:
        return 1 - confidence ** (1 / n)
    if errors + 0.5 >= n:
        return 1.0
    rate, c = (errors + 0.5) / n, norm.isf(confidence) ** 2 / n
    return max(np.roots([1 + c, -2 * rate - c, rate**2]))  # (p - rate)^2 = c p (1 - p)
