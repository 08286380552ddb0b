"""The Hoeffding tree with VFDTc's settings."""

import numpy as np
import pytest
from sklearn.naive_bayes import CategoricalNB
from sklearn.tree import DecisionTreeClassifier

from skstream_ep import HoeffdingTreeClassifier
from tests.contract import learn_in_calls, messy_stream
from tests.trees.test_incremental import blobs

VFDTC = {"numeric_splits": "exact", "nominal_splits": "multiway", "leaf_prediction": "histogram"}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("criterion", ["entropy", "gini"])
def test_an_exact_split_is_that_of_a_batch_stump(seed, criterion):
    X, y = blobs(500, 3, seed)
    X, weight = X.astype(np.float32), np.random.default_rng(seed).integers(1, 4, 500)
    options = {"criterion": criterion, "grace_period": weight.sum(), "tie_threshold": 1}
    nodes, counts, _ = HoeffdingTreeClassifier(**VFDTC, **options).fit(X, y, weight)._structure()
    stump = DecisionTreeClassifier(criterion=criterion, max_depth=1).fit(X, y, weight).tree_
    assert nodes[0]["feature"] == stump.feature[0]
    assert nodes[0]["threshold"] == pytest.approx(stump.threshold[0])
    np.testing.assert_allclose(counts.sum(axis=1), stump.weighted_n_node_samples)


def test_histogram_leaves_are_naive_bayes_on_ten_bins():
    X, y = blobs(2000, 3, seed=1)
    tree = HoeffdingTreeClassifier(grace_period=1e9, categorical_features=[2], **VFDTC).fit(X, y)
    bins = [np.digitize(x, np.linspace(x.min(), x.max(), 11)[1:-1]) for x in X.T[:2]]
    binned = np.column_stack([*bins, X[:, 2]])
    expected = CategoricalNB(min_categories=[10, 10, 4]).fit(binned, y).predict_proba(binned)
    np.testing.assert_allclose(tree.predict_proba(X), expected, atol=1e-3)


def test_exact_thresholds_are_not_thrown_by_a_wild_value():
    X = np.random.default_rng(0).random((5000, 2))
    y = X[:, 0] > 0.37
    X[::50, 0] = np.where(y[::50], 9999, -9999)
    exact = HoeffdingTreeClassifier(numeric_splits="exact").fit(X, y)
    assert exact.score(X, y) > 0.99


@pytest.mark.parametrize("max_memory_mb", [32, 0.1])
def test_cuts_change_nothing_with_gaps_and_late_classes(max_memory_mb):
    X, y = messy_stream(3000)
    options = {"grace_period": 30, "tie_threshold": 0.5, "max_memory_mb": max_memory_mb}
    whole, cut = (
        learn_in_calls(HoeffdingTreeClassifier(**VFDTC, **options), X, y, size)
        for size in (3000, 97)
    )
    assert whole.n_nodes_ > 3
    assert whole.score(X, y) > 0.9
    np.testing.assert_array_equal(whole.predict_proba(X), cut.predict_proba(X))
