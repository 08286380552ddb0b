import numpy as np
import pytest

from skstream_ep import CVFDTClassifier, HoeffdingTreeClassifier
from skstream_ep.trees.incremental.forest import COUNT, MEAN, SCATTER
from skstream_ep.trees.incremental.memory import live_part
from tests.contract import learn_in_calls
from tests.test_contract_categories import turnover_stream


def rule(n_rows, first, seed):
    X = np.random.default_rng(seed).random((n_rows, 6))
    return X, (X[:, first] > 0.4) & (X[:, first + 1] > 0.3)


def drifting(n_rows):
    return [
        np.concatenate(p) for p in zip(rule(n_rows, 0, 0), rule(n_rows // 3, 3, 1), strict=True)
    ]


@pytest.mark.parametrize("window_size", [1, 700, 2500])
def test_the_root_holds_the_statistics_of_the_window_alone(window_size):
    X, y = rule(9000, 0, seed=0)
    y[:2], weight = [False, True], np.random.default_rng(1).uniform(0.5, 2, 9000)
    forest = CVFDTClassifier(window_size=window_size).fit(X, y, weight)._forests[0]
    X, y, weight = X[-window_size:], y[-window_size:], weight[-window_size:]
    for label in np.unique(y):
        cell = forest.classes["cell"][forest.nodes[forest.roots[0]]["slot"], int(label)]
        rows, own = X[y == label], weight[y == label]
        mean = np.average(rows, axis=0, weights=own)
        np.testing.assert_allclose(forest.moments[cell, 0, COUNT:][:6], own.sum())
        np.testing.assert_allclose(forest.moments[cell, 0, MEAN:][:6], mean)
        np.testing.assert_allclose(
            forest.moments[cell, 0, SCATTER:][:6], own @ (rows - mean) ** 2, atol=1e-8
        )


def test_it_recovers_from_a_drift_that_vfdt_does_not():
    X, y = drifting(60_000)
    options, test = {"leaf_prediction": "majority"}, rule(3000, 3, seed=2)
    cvfdt = CVFDTClassifier(window_size=5000, **options).fit(X, y)
    assert cvfdt.score(*test) > 0.95
    assert HoeffdingTreeClassifier(**options).fit(X, y).score(*test) < cvfdt.score(*test) - 0.05
    assert cvfdt.feature_importances_[3:5].sum() > 0.95
    assert any(60_000 < row < 70_000 for row in cvfdt.drift_points_)


def test_without_checks_no_alternate_grows():
    tree = CVFDTClassifier(window_size=5000, check_period=10**6).fit(*drifting(30_000))
    assert tree.drift_points_ == []
    assert tree.n_alternates_ == 0
    assert tree.feature_importances_[0] > 0.1


@pytest.mark.parametrize("max_memory_mb", [32, 0.03])
def test_cuts_change_nothing_while_alternates_come_and_go(max_memory_mb):
    rng = np.random.default_rng(0)
    X = rng.random((12_000, 4))
    y = (X[np.arange(12_000), np.arange(12_000) // 1500 % 4] * (2 + np.arange(12_000) // 3000)) // 1
    options = {"window_size": 900, "check_period": 70, "grace_period": 20, "delta": 0.1}
    whole, cut = (
        learn_in_calls(CVFDTClassifier(max_memory_mb=max_memory_mb, **options), X, y, size)
        for size in (12_000, 113)
    )
    assert len(whole.drift_points_) > 5
    assert whole.drift_points_ == cut.drift_points_
    np.testing.assert_array_equal(whole.predict_proba(X), cut.predict_proba(X))


def test_thresholds_follow_a_feature_that_moves_far():
    rng = np.random.default_rng(0)
    X = rng.random((40_000, 1)) + 1000 * (np.arange(40_000) >= 10_000)[:, None]
    y = X[:, 0] % 1 > 0.5
    tree = CVFDTClassifier(window_size=3000, leaf_prediction="majority").fit(X, y)
    assert tree.score(X[-1000:], y[-1000:]) > 0.9


def test_the_counts_stay_those_of_the_window_when_codes_are_reused():
    X, y = turnover_stream(2500, n_replaced=50)
    tree = learn_in_calls(CVFDTClassifier(window_size=12_000), X, y, 500)
    nodes = tree._structure()[0]
    forest = live_part(tree._forests[0])
    cells = forest.classes["cell"][nodes[0]["slot"]]
    known = np.count_nonzero(~np.isnan(tree._window.X[:, 0]))
    assert 0 < known < 12_000
    assert forest.tallies[cells].sum() == known
    assert forest.tallies[cells].min() == 0
