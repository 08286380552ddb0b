import numpy as np
import pytest
from imblearn.metrics import geometric_mean_score
from scipy import stats
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from skstream_ep import ACDWMClassifier, C45Classifier, DWMILClassifier
from skstream_ep._data.block import Block
from skstream_ep.ensemble.imbalanced import _stump_variance
from skstream_ep.ensemble.imbalanced._under_bagging import balanced_draws


def stream(n_rows, share, seed=0, shift=2.5):
    rng = np.random.default_rng(seed)
    y = 1 * (rng.random(n_rows) < share)
    return rng.normal(size=(n_rows, 3)) + [shift, 0, 0] * y[:, None], y


def g_mean(model, shift=2.5):
    X, y = stream(2000, 0.5, 999, shift)
    return geometric_mean_score(y, model.predict(X))


def test_weights_are_products_of_g_means():
    model, expected = DWMILClassifier(random_state=0).fit(*stream(500, 0.05)), np.ones(1)
    for seed in range(1, 5):
        X, y = stream(500, 0.05, seed)
        for i, bag in enumerate(model.estimators_):
            right = bag.predict(X) == y
            recalls = [(right[y == c].sum() + 1) / (np.sum(y == c) + 1) for c in (0, 1)]
            expected[i] *= stats.gmean(recalls)
        expected = np.append(expected, 1)
        np.testing.assert_allclose(model.partial_fit(X, y).weights_, expected)
    votes = [bag.predict_proba(X) for bag in model.estimators_]
    np.testing.assert_allclose(model.predict_proba(X), np.average(votes, 0, expected))


def test_each_model_sees_a_balanced_sample():
    X, y = stream(1000, 0.04)
    [bag] = DWMILClassifier(GaussianNB(), bag_size=4, random_state=0).fit(X, y).estimators_
    assert [model.class_count_.tolist() for model in bag.estimators_] == [[y.sum()] * 2] * 4
    assert len({model.theta_[0, 0] for model in bag.estimators_}) == 4


def test_trees_on_weights_equal_trees_on_repeated_rows():
    X, y = stream(400, 0.3)
    y[0] = 0
    [bag] = DWMILClassifier(C45Classifier(), bag_size=1, random_state=0).fit(X, y).estimators_
    [picks] = balanced_draws(y, y.sum(), 1, np.random.default_rng(bag._seed))
    expected = C45Classifier().fit(X[picks], y[picks]).predict_proba(X)
    np.testing.assert_allclose(bag.predict_proba(X), expected)


@pytest.mark.parametrize("kind", [DWMILClassifier, ACDWMClassifier])
def test_n_estimators_and_min_weight_drop_members(kind):
    X, y = stream(6000, 0.2)
    assert len(kind(n_estimators=3, block_size=100).fit(X, y).estimators_) == 3
    model = kind(n_estimators=50, min_weight=0.5, block_size=100, random_state=0).fit(X, y)
    assert model.weights_.min() >= 0.5
    assert 1 < len(model.estimators_) < 12


@pytest.mark.parametrize("kind", [DWMILClassifier, ACDWMClassifier])
@pytest.mark.parametrize("share", [0.004, 0.05, 0.95])
def test_rare_classes_are_learned_and_followed(kind, share):
    model = kind(block_size=200, random_state=0).partial_fit(*stream(8000, share))
    assert g_mean(model) > 0.8
    assert g_mean(model.partial_fit(*stream(8000, share, 1, -2.5)), -2.5) > 0.8


def test_one_missed_row_does_not_empty_the_ensemble():
    model = DWMILClassifier(block_size=200, random_state=0).fit(*stream(1000, 0.1))
    X, y = stream(200, 0, 1)
    y[X[:, 0].argmin()] = 1
    assert len(model.partial_fit(X, y).estimators_) == 6


def chunks(share, **parameters):
    X, y = stream(10_000, share)
    sizes = ACDWMClassifier(random_state=0, **parameters).fit(X, y).chunk_sizes_
    assert sum(sizes) == 10_000
    return np.split(y, np.cumsum(sizes)[:-1])


def test_chunks_hold_five_of_each_class_and_grow_with_rarity():
    rare, common = chunks(0.01), chunks(0.3)
    assert min(chunk.sum() for chunk in rare[:-1]) >= 5
    assert len(common) > 1.5 * len(rare)
    assert all(len(chunk) % 100 == 0 for chunk in rare)


def test_alpha_and_max_chunk_size_set_the_chunks():
    assert {len(chunk) for chunk in chunks(0.3, alpha=0)} == {100}
    assert len(chunks(0.3, alpha=0.9)) < len(chunks(0.3)) < 100
    assert {len(chunk) for chunk in chunks(0, max_chunk_size=500)} == {500}


def test_acdwm_predicts_from_an_open_first_chunk():
    model = ACDWMClassifier(alpha=1, random_state=0).partial_fit(*stream(100, 0.3))
    assert model.chunk_sizes_ == []
    assert g_mean(model) > 0.8


def test_stump_variance_equals_that_of_scikit_learns_stumps():
    X, y = stream(600, 0.1)
    X, rng = X[:, :1].astype(np.float32).astype(float), np.random.default_rng
    rows = Block(X, y, np.ones(600), 2, np.zeros(1, np.int64))
    probes = np.array([-5, 0, 0.5, 1, 1.25, 1.5, 2, 2.5, 9.0])[:, None]  # the boundary is at 1.25
    answers = []
    for sample in balanced_draws(y, int(np.ceil(np.sqrt(y.sum()))), 250, rng(0)):
        stump = DecisionTreeClassifier(max_depth=1).fit(X[sample], y[sample])
        answers.append(stump.predict_proba(probes)[:, 1])
    expected = np.var(answers, axis=0, ddof=1)
    assert expected[4] > 0.05
    variance = _stump_variance.stump_variance(rows, probes, rng(0))
    np.testing.assert_allclose(variance, expected, atol=0.003)  # rounding breaks some ties


def test_the_fall_in_variance_is_fishers_combination_of_f_tests():
    before, after = np.random.default_rng(0).uniform(0.1, 0.12, (2, 10))
    p_values = stats.f.sf((before + 1e-3) / (after + 1e-3), 249, 249)
    expected = stats.combine_pvalues(p_values).pvalue
    assert _stump_variance.chance_of_fall(before, after) == pytest.approx(expected)
