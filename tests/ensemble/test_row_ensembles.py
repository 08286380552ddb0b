import math
import pickle
from functools import partial

import numpy as np
import pytest

import skstream_ep as ep
from skstream_ep._utils.random import new_keys, poisson, uniform
from skstream_ep.ensemble.rows._bagging import poisson_table, tabled_poisson
from skstream_ep.streams import RBF, SEA
from skstream_ep.trees.incremental.naive_bayes import NaiveBayes
from tests.contract import learn_in_calls, make

OzaBagAdwin = partial(ep.OzaBagClassifier, adwin=True)
OzaBoostAdwin = partial(ep.OzaBoostClassifier, adwin=True)
BOOSTERS = [ep.OzaBoostClassifier, OzaBoostAdwin, ep.ADOBClassifier, ep.BOLEClassifier]
FORESTS = [ep.AdaptiveRandomForestClassifier, ep.StreamingRandomPatchesClassifier]
BY_ADWIN = [
    OzaBagAdwin,
    OzaBoostAdwin,
    ep.LeveragingBagClassifier,
    ep.ADOBClassifier,
    ep.LimAttClassifier,
    *FORESTS,
]
ON_TREES = [ep.OzaBagClassifier, ep.OzaBoostClassifier, ep.BOLEClassifier, *BY_ADWIN]


def over(kinds):
    return pytest.mark.parametrize("kind", kinds, ids=lambda kind: repr(kind()))


def stream(n_rows, seed=0, noise=0.1):
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 4))
    y = (X.sum(axis=1) > 2) ^ (rng.random(n_rows) < noise)
    y[:2] = False, True
    return X, y.astype(int)


def flipping(before, after):
    X, y = stream(before + after)
    return X, np.where(np.arange(len(y)) < before, y, 1 - y)


def right_before_learning(tree, x, label, times):
    """Whether a tree has a row right, before it learns it."""
    right = (tree.predict([x])[0] if hasattr(tree, "classes_") else 0) == label
    if times:
        tree.partial_fit([x], [label], sample_weight=[times])
    return right


@pytest.mark.parametrize("rate", [1.0, 3.0])
def test_bagging_is_the_mean_of_trees_on_poisson_weights(rate):
    X, y = stream(3000)
    options = {"grace_period": 50, "delta": 0.1}
    bag = ep.OzaBagClassifier(n_estimators=3, poisson_rate=rate, random_state=0, **options)
    proba, expected = bag.fit(X, y).predict_proba(X), []
    for key, member in zip(new_keys(3, bag._seed), bag.estimators_, strict=True):
        times = [poisson(rate, uniform(key, row)) for row in range(3000)]
        tree = ep.HoeffdingTreeClassifier(**options).fit(X, y, sample_weight=times)
        assert member.export_text() == tree.export_text()
        expected.append(tree.predict_proba(X))
    assert bag.n_nodes_ > 9
    np.testing.assert_allclose(proba, np.mean(expected, axis=0))


@pytest.mark.parametrize("kind", [ep.OzaBoostClassifier, ep.ADOBClassifier])
def test_boosting_matches_a_naive_loop(kind):
    X, y = stream(300)
    quiet = {"drift_delta": 1e-100, "leaf_prediction": "naive_bayes"}
    model = kind(n_estimators=3, random_state=3, **quiet).fit(X, y)
    keys = new_keys(3, model._seed)
    trees = [ep.HoeffdingTreeClassifier(leaf_prediction="naive_bayes") for _ in keys]
    tally, ranking = np.zeros((3, 2)), [0, 1, 2]
    for row in range(300):
        if kind is ep.ADOBClassifier and row:
            ranking.sort(key=lambda i: tally[i, 0] / tally[i].sum())
        rate, right, unvisited = 1.0, False, ranking.copy()
        while unvisited:
            i = unvisited.pop(-1 if kind is ep.ADOBClassifier and not right else 0)
            times = poisson(rate, uniform(keys[i], row))
            right = int(right_before_learning(trees[i], X[row], y[row], times))
            tally[i, right] += rate
            rate *= tally[i].sum() / (2 * tally[i, right])
    votes = np.maximum(np.log(tally[:, 1] / tally[:, 0]), 0)
    np.testing.assert_allclose(model.weights_, votes, atol=0.01)


@pytest.mark.parametrize(("period", "beta", "theta"), [(5, 0.5, 0.01), (8, 0.3, 0.2)])
def test_dwm_matches_a_naive_loop(period, beta, theta):
    X, y = flipping(150, 150)
    experts, weights, joined = [], [], []

    def add_expert():
        experts.append(NaiveBayes())
        weights.append(1.0)

    add_expert()
    for row in range(300):
        right = np.array([right_before_learning(expert, X[row], y[row], 1) for expert in experts])
        if (row + 1) % period == 0:
            new = np.where(right, 1, beta) * weights
            lead = new[right].sum() - new[~right].sum()
            kept = np.flatnonzero(new / new.max() >= theta)
            experts[:], weights[:] = [experts[i] for i in kept], new[kept] / new.max()
            if lead < 0 or (lead == 0 and y[row] == 1):
                add_expert()
                joined.append(row)
    model = ep.DWMClassifier(n_estimators=40, period=period, beta=beta, theta=theta).fit(X, y)
    assert model.drift_points_ == joined != []
    np.testing.assert_allclose(np.sort(model.weights_), np.sort(weights))


@pytest.mark.parametrize("seed", range(3))
def test_ddwm_matches_a_naive_loop(seed):
    X, y = flipping(120, 120)
    rule = {"period": 4, "beta": 0.5, "theta": 0.1, "diverse_rate": 0.4}
    model = ep.DDWMClassifier(n_estimators=6, random_state=seed, **rule).fit(X, y)
    keys, rates = new_keys(6, model._seed), np.repeat([1.0, 0.4], 3)
    experts, votes, joined = [NaiveBayes() for _ in keys], np.array([1.0, 0, 0, 1, 0, 0]), []
    for row in range(240):
        right = np.zeros(6, dtype=bool)
        for i in np.flatnonzero(votes):
            times = poisson(rates[i], uniform(keys[i], row))
            right[i] = right_before_learning(experts[i], X[row], y[row], times)
        if (row + 1) % 4:
            continue
        votes *= np.where(right, 1, 0.5)
        leads = np.where(right, votes, -votes).reshape(2, 3).sum(axis=1)
        steady, diverse, joint = (
            lead < 0 or (lead == 0 and y[row]) for lead in (*leads, sum(leads))
        )
        for first, is_wrong in [(0, steady), (3, diverse)]:
            own = votes[first : first + 3]
            weakest = first + own.argmin()
            own /= own.max()
            own[own < 0.1] = 0
            if is_wrong and joint:
                experts[weakest], votes[weakest] = NaiveBayes(), 1
        joined += [row] * bool(joint and (steady or diverse))
    assert model.drift_points_ == joined != []
    np.testing.assert_allclose(model.weights_, votes[votes > 0])


@pytest.mark.parametrize("kind", [ep.DWMClassifier, ep.DDWMClassifier])
def test_experts_vote_by_weight_and_survive_a_drift(kind):
    X, y = flipping(5000, 3000)
    model = make(kind).fit(X[:7000], y[:7000])
    answers = [expert.predict_proba(X) for expert in model.estimators_]
    expected = np.average(answers, axis=0, weights=model.weights_)
    np.testing.assert_allclose(model.predict_proba(X), expected)
    assert model.score(X[7000:], y[7000:]) > 0.8


@pytest.mark.parametrize("rate", [0.001, 1, 6, 250])
def test_the_poisson_table_changes_no_draw(rate):
    quantiles = np.random.default_rng(0).random(3000)
    drawn = [tabled_poisson(*poisson_table(rate), quantile) for quantile in quantiles]
    assert drawn == [poisson(rate, quantile) for quantile in quantiles]


def test_lim_att_replaces_the_tree_whose_error_rose():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=9000)
    X = rng.normal(size=(9000, 3)) + np.array([4, 2, 0]) * y[:, None]
    X[8000:, 0] = rng.normal(size=1000) + np.where(y[8000:], 2.5, 1.5)
    model = ep.LimAttClassifier(grace_period=1e9).fit(X, y)
    rows_seen = [tree._structure()[1].sum() for tree in model.estimators_]
    assert rows_seen[0] < 1000
    assert rows_seen[1:] == [9000, 9000]  # though the last errs most


def test_lim_att_takes_more_trees_than_the_workspace_holds_answers():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 256)), rng.integers(2, size=600)
    X[:, 200] += 6 * y
    model = ep.LimAttClassifier().fit(X, y)
    assert model.weights_.argmax() == 200
    assert model.score(X, y) > 0.95


def test_boosting_with_adwin_grows_trees_for_many_classes():
    X, y = RBF(n_classes=5, random_state=0).take(6000)
    watched, plain = (make(kind).fit(X, y) for kind in (OzaBoostAdwin, ep.OzaBoostClassifier))
    assert watched.score(X, y) > plain.score(X, y) + 0.1


def test_lim_att_matches_naive_sigmoid_units():
    X, y = stream(200)
    trees = [ep.HoeffdingTreeClassifier().fit(X[:2, [j]], y[:2]) for j in range(4)]
    model = ep.LimAttClassifier(drift_delta=1e-100).fit(X[:2], y[:2])
    units = model._units[:, :5].T.copy()

    def answer(x):
        proba = np.vstack([tree.predict_proba([[x[j]]]) for j, tree in enumerate(trees)])
        odds = np.vstack([np.log((proba + 0.001) / (1.001 - proba)), np.ones(2)])
        return odds, 1 / (1 + np.exp(-(units * odds).sum(axis=0)))

    for row in range(2, 199):
        odds, outputs = answer(X[row])
        slope = (np.eye(2)[y[row]] - outputs) * outputs * (1 - outputs)
        units += 2 / (10 + row + 4 + 2) * slope * odds
        for j, tree in enumerate(trees):
            tree.partial_fit([[X[row, j]]], [y[row]])
    outputs = answer(X[199])[1]
    proba = model.partial_fit(X[2:199], y[2:199]).predict_proba(X[199:])
    np.testing.assert_allclose(proba[0], outputs / outputs.sum(), atol=1e-3)


def test_lim_att_has_a_tree_for_each_subset_up_to_a_limit():
    assert len(ep.LimAttClassifier(subset_size=2).fit(*stream(50)).estimators_) == math.comb(4, 2)
    with pytest.raises(ValueError, match="124,750 trees"):
        ep.LimAttClassifier(subset_size=2).fit(np.zeros((2, 500)), [0, 1])


def test_members_on_few_features_tally_only_their_own_categories():
    codes = np.random.default_rng(0).integers(np.arange(1, 301)[:, None] // 10 + 1, size=(300, 100))
    y = codes[:, 7] % 3
    model = ep.LimAttClassifier(categorical_features=np.arange(100)).fit(codes, y)
    alone = ep.HoeffdingTreeClassifier(categorical_features=[0], grace_period=400)
    alone.fit(codes[:, [7]], y)
    assert len(pickle.dumps(model)) < 2**21
    expected = alone.predict_proba(codes[:, [7]])
    np.testing.assert_allclose(model.estimators_[7].predict_proba(codes), expected)


@over(BOOSTERS)
def test_boosters_learn_many_classes_that_no_member_gets_half_right(kind):
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=6000)
    X = rng.normal(size=(10, 3))[y] + rng.normal(size=(6000, 3))
    model = kind(random_state=0).fit(X[:5000], y[:5000])
    assert model.weights_.any()
    assert model.score(X[5000:], y[5000:]) > 0.25


@over([*BY_ADWIN, ep.BOLEClassifier])
def test_drift_is_seen_and_survived(kind):
    X, y = flipping(20_000, 5000)
    model = make(kind).fit(X[:24_000], y[:24_000])
    assert any(20_000 <= row < 20_500 for row in model.drift_points_)
    assert model.score(X[24_000:], y[24_000:]) > 0.68


@over([ep.OzaBagClassifier, ep.OzaBoostClassifier])
def test_without_adwin_nothing_is_reset(kind):
    assert kind(random_state=0).fit(*flipping(5000, 2000)).drift_points_ == []


@over(BY_ADWIN)
def test_an_improvement_resets_no_member(kind):
    # A split's new leaves make a real rise, so these trees never split.
    model = make(kind, grace_period=1e9).fit(*stream(4000, noise=0.35))
    model.partial_fit(*stream(4000, seed=1, noise=0.02))
    assert [row for row in model.drift_points_ if row >= 4000] == []


@over(BY_ADWIN)
def test_cuts_change_nothing_across_drifts_and_collections(kind):
    X, y = flipping(2500, 1500)
    options = {"delta": 0.01, "tie_threshold": 0.1, "max_memory_mb": 0.2}
    whole, cut = (learn_in_calls(make(kind, **options), X, y, size) for size in (4000, 171))
    assert whole.drift_points_ == cut.drift_points_ != []
    np.testing.assert_array_equal(whole.predict_proba(X), cut.predict_proba(X))


def test_a_patch_keeps_its_features_and_a_forest_draws_them_at_each_leaf():
    X, y = stream(8000)
    for kind, confined in zip(FORESTS, (False, True), strict=True):
        trees = kind(max_features=2, random_state=0).fit(X, y).estimators_
        used = np.array([tree.feature_importances_ > 0 for tree in trees])
        assert (used.sum(axis=1).max() == 2) == confined
        assert used.any(axis=0).all()


OTHER_VALUES = {
    "n_estimators": 2,
    "grace_period": 25,
    "delta": 1e-100,
    "tie_threshold": 0.01,
    "criterion": "gini",
    "leaf_prediction": "majority",
    "max_features": 1,
    "max_memory_mb": 0.001,
    "poisson_rate": 2,
    "drift_delta": 1e-200,
    "warning_delta": 1e-200,
    "min_rows": 200,
    "warning_level": 1.9,
    "drift_level": 4,
    "random_state": 1,
}


@over(ON_TREES)
def test_each_parameter_has_an_effect(kind):
    X, y = stream(8000)
    y ^= np.random.default_rng(1).random(8000) < np.linspace(-1, 1, 8000)
    base = {"delta": 0.05, "tie_threshold": 0.1, "grace_period": 100, "n_estimators": 4}
    parameters = kind().get_params()
    if not parameters.get("adwin", True):
        del parameters["drift_delta"]
    expected = make(kind, **base).fit(X, y).predict_proba(X)
    for name in parameters.keys() & OTHER_VALUES.keys():
        changed = make(kind, **{**base, name: OTHER_VALUES[name]}).fit(X, y)
        assert not np.array_equal(changed.predict_proba(X), expected), name


def test_a_replaced_tree_keeps_its_patch():
    X, y = flipping(3000, 2000)
    model = make(ep.StreamingRandomPatchesClassifier, max_features=2).fit(X[:3000], y[:3000])
    before = [tree.feature_importances_ > 0 for tree in model.estimators_]
    after = [
        tree.feature_importances_ > 0 for tree in model.partial_fit(X[3000:], y[3000:]).estimators_
    ]
    assert any(row >= 3000 for row in model.drift_points_)
    assert np.logical_or(before, after).sum(axis=1).max() == 2


def test_lim_att_does_not_grow_on_a_column_of_noise():
    rng = np.random.default_rng(0)
    X = rng.random((30_000, 2))
    noise, signal = ep.LimAttClassifier().fit(X, X[:, 1] > 0.5).estimators_
    assert noise.n_nodes_ == 1 < signal.n_nodes_


def test_lim_att_units_keep_improving_on_a_long_stream():
    X, y = SEA(random_state=0).take(200_000)
    assert (
        ep.LimAttClassifier().fit(X[:190_000], y[:190_000]).score(X[190_000:], y[190_000:]) > 0.94
    )
