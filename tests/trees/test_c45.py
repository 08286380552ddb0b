import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import StratifiedKFold, cross_val_score

from skstream_ep import C45Classifier
from tests.trees import naive_c45

# Quinlan (1986), table 1.
WEATHER = pd.DataFrame(
    {
        "outlook": [{"s": "sunny", "o": "overcast", "r": "rain"}[c] for c in "ssorrrossrsoor"],
        "temperature": [{"h": "hot", "m": "mild", "c": "cool"}[c] for c in "hhhmcccmcmmmhm"],
        "humidity": [{"h": "high", "n": "normal"}[c] for c in "hhhhnnnhnnnhnh"],
        "windy": [c == "t" for c in "ftfffttfffttft"],
    }
)
PLAY = np.array([{"n": "no", "p": "yes"}[c] for c in "nnpppnpnpppppn"])


def random_table(seed, n_rows=120):
    """Two nominal columns, one with ties and two continuous; some have gaps."""
    rng = np.random.default_rng(seed)
    X = np.column_stack(
        [
            pd.factorize(rng.integers(3, size=n_rows))[0],
            pd.factorize(rng.integers(5, size=n_rows))[0],
            rng.integers(8, size=n_rows),
            rng.normal(size=(n_rows, 2)),
        ]
    )
    score = X[:, 0] % 2 + 0.3 * X[:, 2] + X[:, 3] * (X[:, 1] > 1) + 0.5 * rng.normal(size=n_rows)
    y = np.digitize(score, np.quantile(score, np.linspace(0, 1, 3 + seed % 3)[1:-1]))
    if seed % 2:
        X[30:][rng.random(X[30:].shape) < 0.1] = np.nan
    return X, y


def noisy_rows(n_rows=600, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 4))
    return X, (X.sum(axis=1) > 2) ^ (rng.random(n_rows) < 0.1)


def test_quinlans_weather_tree():
    tree = C45Classifier().fit(WEATHER, PLAY)
    assert tree.export_text().splitlines() == [
        "outlook = sunny",
        "|   humidity = high: no (3 of 3)",
        "|   humidity = normal: yes (2 of 2)",
        "outlook = overcast: yes (4 of 4)",
        "outlook = rain",
        "|   windy = False: yes (3 of 3)",
        "|   windy = True: no (2 of 2)",
    ]
    gains = np.array([14 * 0.247, 0, 5 * 0.971, 5 * 0.971])  # rows times bits
    np.testing.assert_allclose(tree.feature_importances_, gains / gains.sum(), atol=1e-3)
    assert tree.depth_ == 2


def test_a_branch_for_one_odd_row_is_pruned():
    # Leaves of 6, 9 and 1 rows are expected to err 3.27 times; one leaf of 16, 2.5 times.
    X, y = np.repeat(["n", "y", "u"], [6, 9, 1])[:, None], np.repeat([0, 1], [15, 1])
    assert C45Classifier(confidence=None).fit(X, y).n_nodes_ > 3
    assert C45Classifier().fit(X, y).n_nodes_ == 1


@pytest.mark.parametrize("seed", range(12))
def test_it_equals_a_naive_c45(seed):
    X, y = random_table(seed)
    rng = np.random.default_rng(seed)
    weight = [np.ones(len(y)), rng.integers(1, 4, len(y)), rng.uniform(1, 3, len(y))][seed // 4]
    min_leaf, probes = [2, 5][seed % 4 // 2], np.vstack([X, random_table(101, 60)[0]])
    grown = naive_c45.grow(X, y, weight, {0, 1}, y.max() + 1, min_leaf)
    for confidence in (None, 0.25, 0.01):
        expected = copy.deepcopy(grown)
        if confidence:
            naive_c45.prune(expected, confidence)
        tree = C45Classifier(
            min_samples_leaf=min_leaf, confidence=confidence, categorical_features=[0, 1]
        ).fit(X, y, sample_weight=weight)
        assert tree.export_text().count(" of ") == expected.n_leaves() > 1
        np.testing.assert_allclose(
            tree.predict_proba(probes), [expected.proba(row, 2.0) for row in probes]
        )


def test_gain_ratio_prefers_fewer_branches():
    y = np.repeat([0, 1], 40)
    X = pd.DataFrame({"fine": np.arange(80) // 10, "coarse": y}).astype(str)
    assert C45Classifier().fit(X, y).feature_importances_.tolist() == [0, 1]


def test_a_many_valued_column_is_used_only_if_it_tells_something():
    rng = np.random.default_rng(0)
    shop, size = rng.integers(150, size=1200), rng.random(1200)
    X, flipped = pd.DataFrame({"shop": shop.astype(str), "size": size}), rng.random(1200) < 0.2
    assert C45Classifier().fit(X, (size > 0.5) ^ flipped).feature_importances_[0] == 0
    assert C45Classifier().fit(X, shop % 2).score(X, shop % 2) == 1


def test_a_missing_value_can_be_the_signal():
    x = np.append(np.arange(100.0), np.full(30, np.nan))[:, None]
    y = np.repeat(["low", "high", "high"], [80, 20, 30])
    assert C45Classifier().fit(x, y).predict([[np.nan], [3]]).tolist() == ["high", "low"]


def test_an_unseen_category_gets_its_parents_probabilities():
    tree = C45Classifier(block_size=14).fit(WEATHER, PLAY)
    foggy = WEATHER[:1].assign(outlook="fog")
    tree.partial_fit(foggy, ["no"])  # gathered, not yet learned
    np.testing.assert_allclose(tree.predict_proba(foggy), [[5 / 14, 9 / 14]])


def test_neighbouring_floats_are_told_apart():
    X = np.repeat([1.0, np.nextafter(1.0, 2), np.nextafter(np.nextafter(1.0, 2), 2)], 10)[:, None]
    y = np.repeat([0, 1, 0], 10)
    assert C45Classifier().fit(X, y).score(X, y) == 1


def test_weights_count_as_rows_and_small_ones_are_scaled_up():
    X, y = noisy_rows()
    times = np.random.default_rng(0).integers(1, 4, len(y))
    repeated = C45Classifier().fit(X.repeat(times, axis=0), y.repeat(times))
    assert C45Classifier().fit(X, y, sample_weight=times).export_text() == repeated.export_text()
    shares = C45Classifier().fit(X, y, sample_weight=np.full(len(y), 2.0**-20))
    assert shares.export_text() == C45Classifier().fit(X, y).export_text()


def test_later_blocks_update_the_counts_but_not_the_shape():
    X, y = noisy_rows()
    tree = C45Classifier().partial_fit(X, y)
    n_nodes, before = tree.n_nodes_, tree.predict(X)
    for _ in range(3):
        tree.partial_fit(X, ~y)
    assert tree.n_nodes_ == n_nodes
    assert np.mean(tree.predict(X) != before) > 0.95


def test_limits_shrink_the_tree():
    X, y = noisy_rows(2000)
    sizes = [C45Classifier(confidence=c).fit(X, y).n_nodes_ for c in (None, 0.25, 1e-4)]
    assert sizes[0] > sizes[1] > sizes[2]
    assert C45Classifier(max_depth=3).fit(X, y).depth_ == 3
    assert C45Classifier(min_samples_leaf=400).fit(X, y).n_leaves_ <= 5


def test_the_memory_limit_gives_up_the_lightest_splits():
    X, y = noisy_rows(20_000)
    full, small = (C45Classifier(max_memory_mb=mb).fit(X, y) for mb in (32, 0.02))
    assert len(pickle.dumps(full)) > 0.03 * 2**20
    assert 0.015 * 2**20 < len(pickle.dumps(small)) < 0.022 * 2**20
    assert small.export_text(max_depth=3) == full.export_text(max_depth=3)
    assert C45Classifier(max_memory_mb=1e-9).fit(X, y).n_nodes_ == 1


def test_smoothing_softens_the_probabilities():
    sharp, soft = (C45Classifier(smoothing=s).fit(WEATHER, PLAY) for s in (1e-9, 2))
    overcast = WEATHER[2:3]
    np.testing.assert_allclose(sharp.predict_proba(overcast), [[0, 1]], atol=1e-8)
    assert soft.predict_proba(overcast)[0, 1] == pytest.approx((4 + 2 * 9 / 14) / 6)


def test_accuracy_on_public_data(shared):
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    for name, least in [("mushroom", 0.999), ("australian", 0.83), ("vehicle", 0.68)]:
        X = pd.read_parquet(shared / "data" / "uci" / f"{name}.parquet")
        y = X.pop("target")
        assert cross_val_score(C45Classifier(), X, y, cv=folds).mean() >= least
