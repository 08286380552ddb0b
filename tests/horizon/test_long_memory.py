"""The sample, the boosted trees and the additive model, each against something independent."""

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from skstream_ep.base import Block
from skstream_ep.horizon.experts import boosting
from skstream_ep.horizon.experts.curves import fit_curves
from skstream_ep.horizon.experts.sample import StreamSample

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def block_of(X, y, arity=0, weight=None):
    weight = np.ones(len(y)) if weight is None else weight
    arity = np.zeros(X.shape[1], dtype=np.int64) + arity
    return Block(X.astype(np.float32), y.astype(np.int64), weight, int(y.max()) + 1, arity)


def plan(width, n_trees, depth):
    return boosting.BoostingPlan(n_trees, depth, 0.1, np.ones(width), np.ones(width))


def mixed(n_rows, n_classes, seed=0):
    """Numbers with gaps that matter, a nominal feature, and an interaction."""
    rng = np.random.default_rng(seed)
    X = np.c_[rng.normal(size=(n_rows, 3)), rng.integers(12, size=n_rows)]
    X[rng.random(n_rows) < 0.2, 0] = np.nan
    parts = [np.nan_to_num(X[:, 0], nan=-1), X[:, 1] * (X[:, 2] > 0), X[:, 3] % 3 == 1]
    logits = 2 * np.random.default_rng(1).normal(size=(n_classes, 3)) @ parts
    return block_of(X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=0), [0, 0, 0, 12])


@pytest.mark.parametrize("n_classes", [2, 4])
def test_boosting_matches_scikit_learns(n_classes):
    train, test = mixed(6000, n_classes), mixed(3000, n_classes, seed=2)
    model = boosting.boost(train, plan(4, 100, 4), np.random.default_rng(0))
    peer = HistGradientBoostingClassifier(max_depth=4, categorical_features=[3], max_iter=60)
    theirs = log_loss(test.y, peer.fit(train.X, train.y).predict_proba(test.X))
    assert log_loss(test.y, softmax(model.logits(test.X)[1].astype(float), 0).T) < 1.03 * theirs


def test_a_stump_takes_the_best_cut_and_newtons_step(monkeypatch):
    monkeypatch.setattr(boosting, "MIN_SAMPLED", 1e9)
    rng = np.random.default_rng(0)
    X, weight = rng.integers(20, size=(2000, 3)).astype(float), rng.uniform(0.5, 2, 2000)
    X[rng.random(X.shape) < 0.1] = np.nan
    y = rng.random(2000) < np.where(X[:, 1] > 12, 0.6, 0.2)
    share = np.average(y, weights=weight)
    gradient, curvature = weight * (share - y), weight * share * (1 - share)

    def steps(right):
        return [-gradient[s].sum() / (curvature[s].sum() + boosting.RIDGE) for s in (~right, right)]

    cuts = [
        (x > t) | (np.isnan(x) & side) for x in X.T for t in range(20) for side in (False, True)
    ]
    best = min(cuts, key=lambda right: gradient @ np.where(right, *steps(right)[::-1]))
    logits = boosting.boost(block_of(X, y, weight=weight), plan(3, 1, 1), rng).logits(
        X.astype(np.float32)
    )[1]
    expected = np.log(share / (1 - share)) + 0.1 * np.where(best, *steps(best)[::-1])
    np.testing.assert_allclose(logits[1] - logits[0], expected, atol=1e-5)


def test_a_tail_that_holds_a_rare_class_is_cut_finely():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(20_000, 1))
    y = X[:, 0] > np.quantile(X, 0.998)
    logits = boosting.boost(block_of(X, y), plan(1, 30, 3), rng).logits(X.astype(np.float32))[1]
    assert y[np.argsort(logits[0] - logits[1])[:40]].mean() > 0.9


def test_curves_find_a_bend_and_categories_and_shrink_noise():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(12_000, 12)), rng.integers(40, size=(12_000, 2))]
    truth = X[:, 0] + np.abs(X[:, 1]) + rng.normal(size=40)[X[:, 12].astype(int)] - 2
    rows = block_of(X, rng.random(12_000) < expit(truth), [0] * 12 + [40, 40])
    curves = fit_curves(rows, None, np.ones(14), rng)
    assert np.std(np.diff(curves.logits(rows.X), axis=0) - truth) < 0.25
    assert curves.penalties[13, 1] > 10 * curves.penalties[12, 1]
    unseen = np.float32([[0] * 12 + [999, 0], [0] * 12 + [np.nan, 0]])
    assert np.ptp(curves.logits(unseen)[1]) == 0


def test_on_straight_lines_curves_are_as_good_as_logistic_regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 8))
    y = (X[:, :3] + rng.gumbel(size=(6000, 3))).argmax(axis=1)
    ours = fit_curves(block_of(X[:1500], y[:1500]), None, np.ones(8), rng).logits(
        X[1500:].astype(np.float32)
    )
    theirs = LogisticRegression().fit(X[:1500], y[:1500]).predict_proba(X[1500:])
    assert log_loss(y[1500:], softmax(ours, 0).T) < 1.015 * log_loss(y[1500:], theirs)


def test_the_sample_is_bounded_keeps_rare_rows_and_weighs_all_rows_truly():
    rng, sample = np.random.default_rng(0), StreamSample(window_size=1000)
    y = (rng.random(40_000) < 0.01).astype(np.int64)
    for seed, rows in enumerate(np.split(np.arange(40_000), 80)):
        X = 1.7e9 + rows[:, None] * 1.0  # too fine for single precision as it stands
        sample.add(Block(X, y[rows], np.ones(500), 2, np.zeros(1, dtype=np.int64)), seed)
        assert sample.buffer.n_rows < 1.3 * sample.capacity
    held = sample.rows(rng)
    position = np.round(held.X[:, 0] * sample.unit + sample.centre - 1.7e9).astype(int)
    np.testing.assert_array_equal(position[held.y == 1], np.flatnonzero(y))
    faded = 0.5 ** (np.arange(40_000)[::-1] / 16_000)
    found = np.bincount(position // 10_000, held.weight)
    np.testing.assert_allclose(found, faded.reshape(4, -1).sum(axis=1), rtol=0.1)
