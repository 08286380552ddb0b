import numpy as np
import pytest

from skstream_ep._data.block import Block
from skstream_ep.neighbours import parzen as _parzen
from skstream_ep.neighbours.class_memory import class_balanced


def block(X, y, arity=None):
    arity = np.zeros(X.shape[1], np.int64) if arity is None else np.array(arity)
    return class_balanced(Block(X, y, np.ones(len(y)), y.max() + 1, arity))


def naive_kernels(rows, X, stretch):
    distance = np.zeros((len(X), len(rows)))
    for j, column in enumerate(rows.X.T):
        if rows.arity[j]:
            a, b = np.nan_to_num(X[:, j], nan=-1), np.nan_to_num(column, nan=-1)
            distance += 2 * stretch[j] * (a[:, None] != b)
            continue
        known = np.sort(column[~np.isnan(column)])
        tenth = len(known) // 10
        median, spread = known[len(known) // 2], (known[-1 - tenth] - known[tenth]) / 2.56
        a, b = (np.nan_to_num((v - median) / spread).clip(-4, 4) for v in (X[:, j], column))
        distance += stretch[j] * (a[:, None] - b) ** 2
    return (1 + distance / 16) ** -16 * rows.weight


@pytest.fixture
def mixed():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=700), rng.lognormal(size=700), rng.integers(4, size=700)])
    y = rng.choice(3, 700, p=[0.6, 0.3, 0.1])
    X[:, 0] += y
    X[rng.random(X.shape) < 0.1] = np.nan
    return block(X[:90], y[:90], [0, 0, 4]), X[90:]


def test_votes_equal_a_naive_parzen_window(mixed):
    rows, X = mixed
    relevance = np.array([1.5, 0.5, 0.8])
    votes = naive_kernels(rows, X, relevance**2) @ np.eye(3)[rows.y]
    expected = votes / votes.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(_parzen.Parzen(rows, relevance).proba(X), expected, atol=1e-5)


def test_a_step_follows_the_numerical_gradient(mixed):
    rows, relevance = mixed[0], np.array([1.0, 0.6, 0.8])

    def log_likelihoods(stretch):
        kernels = naive_kernels(rows, rows.X, stretch) * (1 - np.eye(len(rows)))
        own = (kernels * (rows.y[:, None] == rows.y)).sum(axis=1) / kernels.sum(axis=1)
        return np.log(own + _parzen.SMOOTHING) / np.bincount(rows.y)[rows.y]

    base = log_likelihoods(relevance**2)
    slopes = np.array([log_likelihoods(relevance**2 + h) - base for h in 1e-6 * np.eye(3)]) / 1e-6
    evidence = slopes.sum(axis=1) / (np.linalg.norm(slopes, axis=1) + 1e-3) - _parzen.PENALTY
    expected = relevance + _parzen.STEP * (1 + relevance) / 2 * evidence.clip(-3, 3)
    np.testing.assert_allclose(_parzen.refined_relevance(relevance, rows, 1), expected, atol=1e-3)


def test_relevance_finds_two_features_that_matter_only_together():
    rng, relevance = np.random.default_rng(0), np.full(8, 8**-0.5)
    for _ in range(20):
        X = rng.normal(size=(150, 8))
        relevance = _parzen.refined_relevance(relevance, block(X, 1 * (X[:, 0] * X[:, 1] > 0)), 2)
    assert relevance[:2].min() > 1.5
    assert relevance[2:].max() < 0.5
