"""A slow, obvious account of one Hoeffding leaf, from the rows that it has seen."""

import numpy as np
from scipy.stats import entropy, norm


def impurity(counts, criterion):
    shares = counts / max(counts.sum(), 1e-300)
    if criterion == "gini":
        return 1 - (shares**2).sum()
    return entropy(shares, base=2) if counts.any() else 0.0


def gain(branches, criterion):
    sizes = branches.sum(axis=1) / branches.sum()
    if (sizes > 0.01).sum() < 2:
        return 0.0
    after = sum(size * impurity(b, criterion) for size, b in zip(sizes, branches, strict=True))
    return impurity(branches.sum(axis=0), criterion) - after


def numeric_split(values, y, criterion):
    """The best gain and its threshold, with a Gaussian for each class."""
    candidates = []
    for threshold in np.linspace(values.min(), values.max(), 12)[1:-1]:
        branches = np.zeros((2, y.max() + 1))
        for label in np.unique(y):
            own = values[y == label]
            below = norm.cdf(threshold, own.mean(), own.std())
            below = 0 if threshold < own.min() else 1 if threshold >= own.max() else below
            branches[:, label] = len(own) * below, len(own) * (1 - below)
        candidates.append((gain(branches, criterion), threshold))
    return max(candidates)


def nominal_split(values, y, criterion):
    branches = np.array([np.bincount(y[values == v], minlength=y.max() + 1) for v in set(values)])
    return gain(branches, criterion), np.nan


def first_split(X, y, nominal, criterion, bound, grace_period, tie_threshold):
    """The number of rows, the feature and the threshold of the root's split."""
    for n in range(grace_period, len(y) + 1, grace_period):
        splits = [
            (nominal_split if j in nominal else numeric_split)(X[:n, j], y[:n], criterion)
            for j in range(X.shape[1])
        ]
        second, best = np.argsort([split[0] for split in splits])[-2:]
        if splits[best][0] - splits[second][0] > bound(n) or bound(n) < tie_threshold:
            return n, best, splits[best][1]
    raise AssertionError("the root never splits")
