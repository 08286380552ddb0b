"""ACDWM's measure of how unsteady a model learned from some rows would be."""

import numpy as np
from scipy.special import chdtrc, fdtrc

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import inner_kernel, kernel
from skstream_ep.ensemble.imbalanced._under_bagging import balanced_draws

N_STUMPS = 250
MAX_FEATURES = 16  # that one stump tries
VARIANCE_FLOOR = 1e-3  # stumps that all agree have no variance to compare


def stump_variance(rows: Block, probes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """At each probe row, the variance of under-bagged stumps' probability of the rarest class."""
    counts = np.bincount(rows.y)
    is_rare = rows.y == np.where(counts > 0, counts, len(rows)).argmin()
    n_draws = int(np.ceil(np.sqrt(is_rare.sum())))
    samples = balanced_draws(is_rare.astype(np.int8), n_draws, N_STUMPS, rng)
    n_features = rows.X.shape[1]
    features = np.tile(np.arange(n_features), (N_STUMPS, 1))
    if n_features > MAX_FEATURES:
        features = rng.integers(n_features, size=(N_STUMPS, MAX_FEATURES))
    answers, work = np.empty((N_STUMPS, len(probes))), np.empty((2, 2 * n_draws))
    _ask_stumps(rows.X, rows.arity, is_rare, samples, features, probes, work, answers)
    return answers.var(axis=0, ddof=1)


def chance_of_fall(before: np.ndarray, after: np.ndarray) -> float:
    """The p-value that variance fell: a one-sided F-test a probe, joined by Fisher's method."""
    ratios = (before + VARIANCE_FLOOR) / (after + VARIANCE_FLOOR)
    p_values = np.maximum(fdtrc(N_STUMPS - 1, N_STUMPS - 1, ratios), 1e-300)
    return float(chdtrc(2 * len(p_values), -2 * np.log(p_values).sum()))


@inner_kernel
def _goes_left(value: float, cut: float, is_nominal: bool) -> bool:
    return value == cut if is_nominal else value <= cut


@inner_kernel
def _midway(X: np.ndarray, sample: np.ndarray, feature: int, value: float) -> float:
    """Halfway from a value to the next higher one in the sample."""
    above = np.inf
    for row in sample:
        if value < X[row, feature] < above:
            above = X[row, feature]
    return value / 2 + above / 2 if above < np.inf else value


@kernel
def _ask_stumps(
    X: np.ndarray,
    arity: np.ndarray,
    is_rare: np.ndarray,
    samples: np.ndarray,
    features: np.ndarray,
    probes: np.ndarray,
    work: np.ndarray,
    answers: np.ndarray,
) -> None:
    """Fit a stump of least Gini impurity on each balanced sample, and answer the probes."""
    values, labels, n = work[0], work[1], samples.shape[1]
    for stump in range(len(samples)):
        sample = samples[stump]
        for i in range(n):
            labels[i] = is_rare[sample[i]]
        best, best_sizes, feature, cut, left, right = 0.0, 1.0, 0, 0.0, 0.5, 0.5
        for j in features[stump]:
            is_nominal = arity[j] > 0
            for i in range(n):
                values[i] = X[sample[i], j]
            for k in range(n):  # samples are so small that counting beats sorting
                n_left = rare_left = 0.0
                for i in range(n):
                    goes = _goes_left(values[i], values[k], is_nominal)
                    n_left += goes
                    rare_left += goes * labels[i]
                # The gain is square / sizes; both are 0 if a side is empty.
                square, sizes = (rare_left - n_left / 2) ** 2, n_left * (n - n_left)
                lead = square * best_sizes - best * sizes
                if lead > 0 or (lead == 0 and square > 0 and j == feature and values[k] < cut):
                    best, best_sizes, feature, cut = square, sizes, j, values[k]
                    left, right = rare_left / n_left, (n / 2 - rare_left) / (n - n_left)
        if arity[feature] == 0:
            cut = _midway(X, sample, feature, cut)
        for probe in range(len(probes)):
            goes = _goes_left(probes[probe, feature], cut, arity[feature] > 0)
            answers[stump, probe] = left if goes else right
