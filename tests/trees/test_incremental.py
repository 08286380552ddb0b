import copy
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from skstream_ep import (
    C45Classifier,
    CVFDTClassifier,
    GaussianTreeClassifier,
    HoeffdingTreeClassifier,
    OzaBagClassifier,
)
from skstream_ep._utils.random import poisson, uniform
from tests.contract import learn_in_calls, make
from tests.trees.naive_hoeffding import first_split

every_tree = pytest.mark.parametrize(
    "kind", [HoeffdingTreeClassifier, GaussianTreeClassifier, CVFDTClassifier]
)


def blobs(n_rows, n_classes, seed):
    """Two numeric features and a nominal one, each telling something of the class."""
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    X = rng.normal(size=(n_rows, 3)) + rng.normal(size=(n_classes, 3))[y]
    X[:, 2] = np.digitize(X[:, 2], [-1, 0, 1])
    return X, y


def boxes(n_rows, seed=0):
    X = np.random.default_rng(seed).random((n_rows, 5))
    return X, (X[:, 0] > 0.3) & (X[:, 1] < 0.6) | (X[:, 2] > 0.8)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("bound", ["hoeffding", "gini"])
def test_the_root_splits_when_and_where_a_naive_leaf_does(seed, bound):
    K = 2 + seed % 2
    X, y = blobs(8000, K, seed)
    criterion = "gini" if bound == "gini" else "entropy"
    shared = {"grace_period": 1000, "tie_threshold": 0.2, "criterion": criterion}
    options = {"categorical_features": [2], "nominal_splits": "multiway"}
    tree = HoeffdingTreeClassifier(delta=1e-30, **options, **shared)
    spread = (1 if bound == "gini" else math.log2(K)) * math.sqrt(math.log(1e30) / 2)
    n, feature, threshold = first_split(X, y, {2}, bound=lambda n: spread / n**0.5, **shared)
    assert tree.fit(X[: n - 1], y[: n - 1]).n_nodes_ == 1
    root = tree.partial_fit(X[n - 1 : n], y[n - 1 : n])._structure()[0][0]
    assert root["feature"] == feature
    np.testing.assert_allclose(root["threshold"], threshold)


def test_naive_bayes_leaves_match_scikit_learn():
    X, y = blobs(6000, 3, seed=1)
    stump = {"leaf_prediction": "naive_bayes", "grace_period": 1e9}
    numeric = HoeffdingTreeClassifier(**stump).fit(X[:, :2], y).predict_proba(X[:, :2])
    assert np.abs(numeric - GaussianNB().fit(X[:, :2], y).predict_proba(X[:, :2])).mean() < 0.005
    codes = np.digitize(X, [-2, -1, 0, 0.5, 2])
    codes[:1000] //= 4  # so that the tallies widen on the way
    nominal = HoeffdingTreeClassifier(categorical_features=[0, 1, 2], **stump).fit(codes, y)
    expected = CategoricalNB().fit(codes, y).predict_proba(codes)
    np.testing.assert_allclose(nominal.predict_proba(codes), expected, atol=0.02)


def test_an_adaptive_leaf_answers_as_the_better_rule_does():
    rng = np.random.default_rng(0)
    noise = np.repeat(rng.normal(size=(400, 1)), 30, axis=1), rng.random(400) < 0.2
    for (X, y), better in [(blobs(400, 2, 1), "naive_bayes"), (noise, "majority")]:
        proba = {
            rule: HoeffdingTreeClassifier(leaf_prediction=rule, grace_period=1e9)
            .fit(X, y)
            .predict_proba(X)
            for rule in ("adaptive", "naive_bayes", "majority")
        }
        np.testing.assert_array_equal(proba["adaptive"], proba[better])
        np.testing.assert_allclose(proba["majority"][0], np.bincount(y) / 400, atol=1e-3)


def test_a_weight_counts_as_repeated_rows():
    X, y = blobs(300, 2, seed=0)
    times = np.random.default_rng(0).integers(1, 4, 300)
    options = {"leaf_prediction": "majority", "grace_period": times.sum(), "tie_threshold": 1}
    weighted = HoeffdingTreeClassifier(**options).fit(X, y, sample_weight=times)
    repeated = HoeffdingTreeClassifier(**options).fit(X.repeat(times, axis=0), y.repeat(times))
    assert weighted.n_nodes_ == 3
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-5)


@every_tree
def test_it_finds_the_features_that_matter_despite_missing_values(kind):
    X, y = boxes(60_000)
    holed = np.where(np.random.default_rng(1).random(X.shape) < 0.05, np.nan, X)
    tree = kind().fit(holed, y)
    assert tree.score(*boxes(2000, seed=1)) > 0.9
    assert tree.feature_importances_[:3].sum() > 0.95
    assert tree.n_nodes_ == 2 * tree.n_leaves_ - 1 > tree.depth_ >= 2


@pytest.mark.parametrize("splits", ["binary", "multiway"])
def test_a_late_category_gets_its_own_branch(splits):
    rng = np.random.default_rng(0)
    shops = np.concatenate([rng.choice(["a", "b"], 1000), rng.choice(["a", "b", "c", "d"], 4000)])
    X, y = pd.DataFrame({"shop": shops}), np.where(np.isin(shops, ["a", "d"]), "fraud", "fine")
    tree = HoeffdingTreeClassifier(leaf_prediction="majority", nominal_splits=splits)
    learn_in_calls(tree, X, y, 500)
    assert tree.score(X, y) == 1
    assert "shop = d: fraud" in tree.export_text()


@every_tree
def test_max_features_draws_by_the_seed(kind):
    X, y = boxes(6000)
    trees = [kind(max_features=1, tie_threshold=0.3, random_state=s).fit(X, y) for s in range(8)]
    assert len({tree._structure()[0][0]["feature"] for tree in trees}) > 2


@every_tree
@pytest.mark.parametrize("limit", [0.05, 0.3])
def test_the_memory_limit_holds_and_the_tree_still_learns(kind, limit):
    options = {"grace_period": 10, "tie_threshold": 1}
    tree, free = kind(max_memory_mb=limit, **options), kind(**options)
    window = 20_000 * 8 * 8 * (kind is CVFDTClassifier)
    for seed in range(30):
        X, y = boxes(2000, seed)
        y ^= np.random.default_rng(seed + 99).random(2000) < 0.1
        free.partial_fit(X, y)
        assert len(pickle.dumps(tree.partial_fit(X, y))) < limit * 2**20 + window + 20_000
    assert len(pickle.dumps(free)) > 1.5 * limit * 2**20 + window
    assert tree.score(*boxes(2000, seed=50)) > 0.88


@every_tree
@pytest.mark.parametrize(("scale", "offset"), [(2.0**-498, 0), (2.0**300, 0), (1, 2.0**30)])
def test_scale_and_offset_change_no_split(kind, scale, offset):
    X, y = boxes(20_000)
    X = np.round(X * 2**20) / 2**20  # so that the offset loses no digit
    plain, moved = (kind(tie_threshold=0.1).fit(Z, y) for Z in (X, X * scale + offset))
    assert moved.n_nodes_ == plain.n_nodes_ > 3
    assert np.mean(moved.predict(X * scale + offset) == plain.predict(X)) > 0.999


@pytest.mark.parametrize(
    "kind", [HoeffdingTreeClassifier, CVFDTClassifier, C45Classifier, OzaBagClassifier]
)
@pytest.mark.parametrize("weight", [1e-29, 1e-3, 1e5, 1e15])
def test_extreme_weights_are_relative(kind, weight):
    X, y = boxes(8000)
    y ^= np.random.default_rng(1).random(8000) < 0.1
    plain, weighted = make(kind).fit(X, y), make(kind).fit(X, y, np.full(8000, weight))
    assert weighted.n_nodes_ == pytest.approx(plain.n_nodes_, rel=0.3)
    assert weighted.score(X, y) == pytest.approx(plain.score(X, y), abs=0.02)


def test_one_huge_weight_does_not_silence_the_later_rows():
    X, y = boxes(20_000)
    weight = np.where(np.arange(20_000) == 5000, 1e12, 1)
    before = HoeffdingTreeClassifier().fit(X[:5001], y[:5001], weight[:5001]).n_nodes_
    assert HoeffdingTreeClassifier().fit(X, y, weight).n_nodes_ > before + 4


def test_a_loaded_tree_with_a_stray_link_is_refused():
    forest = HoeffdingTreeClassifier().fit(*boxes(5000))._forests[0]
    forest._check_state()
    forest.nodes["first_child"][forest.roots[0]] = 10**6
    with pytest.raises(ValueError, match="does not exist"):
        forest._check_state()


@pytest.mark.parametrize("rate", [0.2, 1.0, 6.0])
def test_poisson_counts_have_the_right_mean_and_variance(rate):
    counts = np.array([poisson(rate, uniform(7, i)) for i in range(20_000)])
    assert [counts.mean(), counts.var()] == pytest.approx([rate, rate], rel=0.05)


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda tree: pickle.loads(pickle.dumps(tree))]
)
def test_a_copy_does_not_point_into_the_original(duplicate):
    X, y = boxes(5000)
    tree = HoeffdingTreeClassifier().fit(X, y)
    expected, twin = tree.predict_proba(X), duplicate(tree)
    assert twin.partial_fit(X, ~y).score(X, y) < tree.score(X, y)
    np.testing.assert_array_equal(tree.predict_proba(X), expected)
