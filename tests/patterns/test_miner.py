import numpy as np
import pandas as pd
import pytest

from skstream_ep import CAEPClassifier, CEEPClassifier, JEPClassifier
from skstream_ep._data.block import Block
from skstream_ep._data.columns import encode_together
from skstream_ep.patterns._items import find_items
from skstream_ep.patterns._miner import mine
from tests.patterns.naive_patterns import ceep_scores, essential_patterns, listed, random_table

KINDS = [CEEPClassifier, CAEPClassifier, JEPClassifier]


def assert_lists(model, expected):
    found = listed(model.patterns_, "support", "growth_rate")
    assert found.keys() == expected.keys()
    np.testing.assert_allclose([found[key] for key in expected], list(expected.values()))


@pytest.mark.parametrize("seed", range(24))
def test_ceep_finds_exactly_the_definitions_patterns(seed):
    rng = np.random.default_rng(seed)
    X, y = random_table(seed, rng.choice([20, 64, 100, 200]), 5, n_classes=2 + seed % 3)
    thresholds = {
        "min_support": rng.choice([0.01, 0.05, 0.1, 0.25]),
        "min_growth": rng.choice([1.1, 1.5, 2, 3, np.inf]),
        "max_length": [1, 2, 3, None, None][seed % 5],
    }
    model = CEEPClassifier(**thresholds).fit(X, y)
    assert_lists(model, essential_patterns(X, y, **thresholds))
    assert not model.truncated_
    assert (model.patterns_["growth_rate"] >= thresholds["min_growth"]).all()


@pytest.mark.parametrize("seed", range(4))
def test_caep_and_jep_share_the_miner(seed):
    X, y = random_table(seed, n_classes=2 + seed % 2)
    caep = CAEPClassifier(min_support=0.05, min_growth=2, max_length=2).fit(X, y)
    assert_lists(caep, essential_patterns(X, y, 0.05, 2, 2, complements=False))
    jep = JEPClassifier(min_support=0.08).fit(X, y)
    assert_lists(jep, essential_patterns(X, y, 0.08, np.inf, complements=False))


def test_thresholds_are_met_at_equality():
    X = pd.DataFrame({"a": ["u"] * 7 + ["v"] * 93 + ["u"] * 5 + ["v"] * 95})
    model = CEEPClassifier(min_support=0.07, min_growth=1.4).fit(X, np.arange(200) // 100)
    assert model.patterns_["pattern"].tolist() == ["a = u"]


@pytest.mark.parametrize("seed", range(3))
def test_searched_thresholds_give_the_definitions_patterns(seed):
    X, y = random_table(seed, 150, n_classes=2 + seed % 2)
    model, expected = CEEPClassifier(min_growth="auto").fit(X, y), {}
    for target, growth in model.min_growth_.items():
        patterns = essential_patterns(X, y, model.min_support_, growth)
        expected |= {key: values for key, values in patterns.items() if key[1] == target}
    assert_lists(model, expected)


@pytest.mark.parametrize(("n_classes", "n_folds"), [(2, 5), (3, 2)])
def test_one_pass_scores_each_fold_as_mining_the_other_folds_would(n_classes, n_folds):
    X, y = random_table(7, 150, n_classes=n_classes)
    classes, codes = np.unique(y, return_inverse=True)
    columns, [coded] = encode_together(X)
    block = Block(coded, codes, np.ones(150), n_classes, columns.arity)
    supports, growths = np.array([0.02, 0.15]), np.array([1.3, 2.5, np.inf])
    items = find_items(block, "quantile", 4, False, 0.02)
    mined = mine(
        block, items, supports, growths, max_length=None, max_candidates=10**6, n_folds=n_folds
    )
    votes = mined.held_out.sum(axis=2).transpose(2, 3, 0, 4, 1).reshape(2, 3, -1, n_classes)
    folds = [np.argsort(codes, kind="stable")[fold::n_folds] for fold in range(n_folds)]
    for s, g in np.ndindex(2, 3):
        expected = []
        for held in folds:
            rest = np.setdiff1d(np.arange(150), held)
            patterns = essential_patterns(X.iloc[rest], y[rest], supports[s], growths[g])
            expected.append(ceep_scores(patterns, X.iloc[held], classes))
        np.testing.assert_allclose(votes[s, g, :150], np.vstack(expected), atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_the_budget_gives_up_the_weakest_candidates_and_says_so(kind):
    X = np.random.default_rng(0).random((600, 500)) < 0.5
    y = X[:, 7] & X[:, 250] & X[:, 499]
    model = kind(max_candidates=5000, min_support=0.5)
    if kind is not JEPClassifier:
        model.set_params(min_growth=np.inf)
    model.fit(X.astype(int), y)
    assert model.truncated_
    assert 0 < model.n_candidates_ <= 5000
    assert "x7 > 0.5 and x250 > 0.5 and x499 > 0.5" in set(model.patterns_["pattern"])


def test_a_truncated_search_lists_only_true_patterns():
    X, y = random_table(1, 200, 6)
    model = CEEPClassifier(min_support=0.02, min_growth=2, max_candidates=60).fit(X, y)
    assert model.truncated_
    assert (
        set() < listed(model.patterns_, "support").keys() < essential_patterns(X, y, 0.02, 2).keys()
    )


@pytest.mark.parametrize("kind", KINDS)
def test_wide_numeric_data_finishes_under_the_default_budget(kind):
    X = np.random.default_rng(0).normal(size=(400, 60))
    y = X[:, 0] + X[:, 1] > 0
    model = kind().fit(X[:300], y[:300])
    assert model.truncated_
    assert model.score(X[300:], y[300:]) > 0.6


def test_auto_length_is_the_greatest_that_the_budget_covers():
    bits = np.array(list(np.ndindex(2, 2, 2, 2)) * 5)
    X, y = pd.DataFrame(bits.astype(str)), bits[:, :3].sum(axis=1) % 2
    # Eight items make 28 pairs and 56 triples.
    for budget, n_patterns in [(83, 0), (84, 8)]:
        model = CEEPClassifier(min_growth=2, max_length="auto", max_candidates=budget).fit(X, y)
        assert len(model.patterns_) == n_patterns
