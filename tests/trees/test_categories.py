"""Two-way splits on categories, and codes that pass to new values."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest

import skstream_ep as ep
from skstream_ep.streams import Agrawal
from tests.contract import learn_in_calls, make
from tests.test_contract_categories import accuracy_by_block, turnover_stream
from tests.trees.naive_hoeffding import gain


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("criterion", ["entropy", "gini"])
def test_the_set_gains_nearly_as_much_as_the_best_of_all(seed, criterion):
    rng = np.random.default_rng(seed)
    codes = np.append(np.arange(7), rng.integers(7, size=3993))
    y = (rng.random(4000) < rng.random(7)[codes]).astype(int)
    options = {
        "nominal_splits": "binary",
        "criterion": criterion,
        "grace_period": 4000,
        "tie_threshold": 1,
    }
    tree = ep.HoeffdingTreeClassifier(categorical_features=[0], **options).fit(codes[:, None], y)
    nodes, counts, sets = tree._structure()

    def gain_of(sides):
        return gain(pd.crosstab(np.array(sides)[codes], y).to_numpy(), criterion)

    chosen = sets[0, 0] >> np.arange(7) & 1
    assert gain_of(chosen) > 0.95 * max(gain_of([0, *rest]) for rest in product([0, 1], repeat=6))
    assert nodes[0]["gain"] / 4000 == pytest.approx(gain_of(chosen), rel=0.03)
    assert counts[2].sum() == pytest.approx(chosen[codes].sum())
    assert counts[2].sum() <= 2000


def test_rules_name_the_set_and_unseen_values_take_the_larger_branch():
    shops = np.random.default_rng(0).integers(200, size=4000)
    X = pd.DataFrame({"shop": np.char.add("s", shops.astype(str))})
    y = np.isin(shops, [3, 70, 150, 151, 199])
    tree = ep.HoeffdingTreeClassifier(grace_period=4000, tie_threshold=1).fit(X, y)
    outside, inside = tree.export_text().splitlines()
    assert outside.startswith("shop not in {")
    assert set(inside.split("{")[1].split("}")[0].split(", ")) == set(X["shop"][y])
    assert tree.score(X, y) == 1
    assert not tree.predict(pd.DataFrame({"shop": ["new", None]})).any()


@pytest.mark.parametrize("n_values", [20, 300, 900])
def test_a_column_of_noise_does_not_outbid_a_weak_signal(n_values):
    rng, roots = np.random.default_rng(0), []
    for _ in range(20):
        X = np.column_stack([rng.integers(n_values, size=600), rng.random(600)])
        y = rng.random(600) < np.where(X[:, 1] > 0.5, 0.65, 0.35)
        options = {"grace_period": 600, "tie_threshold": 1, "categorical_features": [0]}
        roots.append(ep.HoeffdingTreeClassifier(**options).fit(X, y).feature_importances_[1])
    assert np.mean(roots) >= 0.9


@pytest.mark.parametrize(
    ("n_values", "n_rows", "n_children"), [(5, 1000, 6), (5, 400, 2), (20, 4000, 2)]
)
def test_auto_gives_a_branch_each_only_to_few_and_large_categories(n_values, n_rows, n_children):
    codes = np.random.default_rng(0).integers(n_values, size=(n_rows, 1))
    tree = ep.HoeffdingTreeClassifier(categorical_features=[0], grace_period=n_rows)
    assert tree.fit(codes, codes[:, 0] % 2).n_leaves_ == n_children


def test_a_forest_is_not_shattered_by_a_column_of_twenty_categories():
    X, y = Agrawal(1, random_state=0).take(5000)
    binary, multiway = (
        make(ep.AdaptiveRandomForestClassifier, nominal_splits=splits)
        .fit(X[:3000], y[:3000])
        .score(X[3000:], y[3000:])
        for splits in ("auto", "multiway")
    )
    assert binary > max(multiway + 0.05, 0.85)


@pytest.mark.parametrize("splits", ["auto", "multiway"])
@pytest.mark.parametrize(
    "kind", [ep.HoeffdingTreeClassifier, ep.CVFDTClassifier, ep.OzaBagClassifier]
)
def test_accuracy_and_memory_hold_while_identifiers_turn_over(kind, splits):
    X, y = turnover_stream(8000, n_replaced=20)
    model = make(kind, n_estimators=2, nominal_splits=splits, max_memory_mb=8)
    early = accuracy_by_block(model, X[:100_000], y[:100_000])
    n_nodes = model.n_nodes_
    late = accuracy_by_block(model, X[100_000:], y[100_000:])
    assert late[100:].mean() > early[10:40].mean() - 0.02
    assert model.n_nodes_ < 1.5 * n_nodes + 20
    assert len(pickle.dumps(model)) < 9 * 2**20


@pytest.mark.parametrize("splits", ["auto", "binary", "multiway"])
@pytest.mark.parametrize("max_features", [None, 2])
def test_a_forgotten_code_is_like_one_never_seen(splits, max_features):
    rng = np.random.default_rng(0)
    X = np.vstack([np.tile(np.arange(6)[:, None], 3), rng.integers(6, size=(6000, 3))]) * 1.0
    y = np.isin(X[:, 1], [2, 4]) ^ (rng.random(6006) < 0.1)
    options = {"nominal_splits": splits, "max_features": max_features, "random_state": 0}
    tree = ep.HoeffdingTreeClassifier(categorical_features=[0, 1, 2], **options)
    learn_in_calls(tree, X, y, 1000)._forget_categories({1: np.array([2])})
    kept, forgotten, unseen = tree._proba(np.array([[0.0, 4, 0], [0, 2, 0], [0, 7, 0]]))
    np.testing.assert_allclose(forgotten, unseen)
    assert kept[tree._labels.learn([True], None)[1][0]] > 0.8


def test_a_forest_does_not_shatter_on_noise_while_identifiers_turn_over():
    X, y = turnover_stream(4000, n_replaced=20)
    scores = accuracy_by_block(make(ep.StreamingRandomPatchesClassifier, n_estimators=2), X, y)
    assert scores[-50:].mean() > 0.77  # 0.8 is the most, since 40% of the rows have new values
