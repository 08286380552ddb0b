import copy

import numpy as np
import pandas as pd
import pytest

from skstream_ep import CEEPCEClassifier, CEEPClassifier
from skstream_ep.streams import Hyperplane, Stagger
from tests.contract import learn_in_calls
from tests.patterns.naive_patterns import listed, random_table
from tests.test_contract_categories import accuracy_by_block, turnover_stream

THESIS = {"min_growth": "auto", "weight_rule": "thesis", "eviction": "worst", "class_memory": 0}


def planes(n_blocks, size=200, **parameters):
    X, y = Hyperplane(n_features=5, n_drifting=3).take(n_blocks * size)
    return learn_in_calls(CEEPCEClassifier(**parameters), X, y, size), X, y


def squared_error(proba, y):
    return np.mean((1 - proba[np.arange(len(y)), y]) ** 2)


@pytest.mark.parametrize("settings", [{}, THESIS])
def test_old_members_are_scored_before_they_adjust(settings):
    model, _, _ = planes(3, max_rounds=5, **settings)
    X, y = Hyperplane(n_features=5, n_drifting=3).take(800)
    X, y = X[600:], y[600:]
    twins = copy.deepcopy(model.estimators_)
    errors = [squared_error(twin.predict_proba(X), y) for twin in twins]
    weights_before = [twin.patterns_["weight"].sum() for twin in twins]
    model.partial_fit(X, y)
    np.testing.assert_allclose(model.errors_[:3], errors)
    shares = np.bincount(y) / len(y)
    np.testing.assert_allclose(model.weights_, shares @ (1 - shares) ** 2 - model.errors_)
    for member, twin in zip(model.estimators_, twins, strict=False):
        pd.testing.assert_frame_equal(member.patterns_, twin.partial_fit(X, y).patterns_)
    assert [twin.patterns_["weight"].sum() for twin in twins] != weights_before


@pytest.mark.parametrize("n_folds", [3, 10])
def test_the_candidate_is_scored_by_cross_validation(n_folds):
    X, y = random_table(0, 200)
    y = (y != y[0]).astype(int)
    thresholds = {"min_support": 0.05, "min_growth": 1.5, "max_length": 3}
    model = CEEPCEClassifier(n_folds=n_folds, weight_rule="thesis", **thresholds).fit(X, y)
    proba = np.empty((200, 2))
    for fold in range(n_folds):
        held = np.isin(np.arange(200), np.argsort(y, kind="stable")[fold::n_folds])
        alone = CEEPClassifier(max_rounds=0, **thresholds).fit(X[~held], y[~held])
        proba[held] = alone.predict_proba(X[held])
    assert model.errors_[0] == pytest.approx(squared_error(proba, y), abs=1e-3)


def test_on_noise_the_candidate_does_not_beat_random_guessing():
    rng = np.random.default_rng(0)
    fits = [CEEPCEClassifier().fit(rng.random((500, 10)), rng.random(500) < 0.5) for _ in range(8)]
    assert np.mean([model.errors_[0] for model in fits]) > 0.245


@pytest.mark.parametrize(("eviction", "ages"), [("worst", [0]), ("oldest", [2, 1, 0])])
def test_eviction_after_the_concept_flips(eviction, ages):
    model, X, y = planes(5, n_estimators=3, eviction=eviction)
    assert len(model.estimators_) == 3
    model.partial_fit(X[:200], 1 - y[:200])
    assert [member.n_blocks_ - 1 for member in model.estimators_] == ages
    assert model.score(X[200:], 1 - y[200:]) > 0.7
    assert len(model.drift_points_) == 1


def test_by_default_members_stay_without_a_vote_until_their_room_is_needed():
    model, X, y = planes(3, n_estimators=4)
    model.partial_fit(X[:200], 1 - y[:200])
    assert (model.weights_ > 0).tolist() == [False, False, False, True]
    model.partial_fit(X[200:400], 1 - y[200:400])
    assert [member.n_blocks_ for member in model.estimators_][-2:] == [2, 1]
    assert len(model.estimators_) == 4


@pytest.mark.parametrize("decay", [0.9, 0.5])
def test_weights_by_age(decay):
    model, _, _ = planes(5, n_estimators=3, eviction="oldest", weighting="age", decay=decay)
    np.testing.assert_allclose(model.weights_, [decay**2, decay, 1])


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_the_vote_is_weighted_and_abstainers_have_no_say(voting):
    model, X, _ = planes(4, voting=voting, **THESIS | {"min_growth": 8, "min_support": 0.05})
    probas = np.array([member.predict_proba(X) for member in model.estimators_])
    speaks = np.array([m.explain(X, 1)["pattern"].notna() for m in model.estimators_])
    assert {0, 1, 2} <= set(speaks.sum(axis=0))
    ballots = probas if voting == "soft" else np.eye(2)[probas.argmax(axis=2)]
    say = model.weights_[:, None] * (speaks | ~speaks.any(axis=0))
    expected = np.einsum("mr,mrc->rc", say / say.sum(axis=0), ballots)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-7)


def test_a_tie_goes_to_the_class_with_most_votes():
    X, y = np.array([["u"], ["v"]] * 50), np.arange(100) % 2
    model = CEEPCEClassifier(voting="hard", eviction="oldest", weighting="age", max_rounds=0)
    for labels in (1 - y, 1 - y, y):
        model.partial_fit(X, labels)
    model.weights_ = np.array([1.0, 1.0, 2.0])
    assert model.predict(X[:2]).tolist() == [1, 0]


def test_early_exit_lets_a_good_enough_member_answer_alone():
    model, X, _ = planes(4, weight_rule="thesis", min_growth=8, min_support=0.05)
    voted, best = model.predict_proba(X), model.estimators_[model.errors_.argmin()]
    model.set_params(early_exit=0.99 * model.errors_.min())
    np.testing.assert_array_equal(model.predict_proba(X), voted)
    speaks = best.explain(X, 1)["pattern"].notna().to_numpy()[:, None]
    model.set_params(early_exit=model.errors_.min())
    expected = np.where(speaks, best.predict_proba(X), voted)
    np.testing.assert_allclose(model.predict_proba(X), expected)
    assert not np.allclose(expected, voted)


@pytest.mark.parametrize(
    "change",
    [
        {"min_support": 0.1},
        {"min_growth": 10},
        {"max_length": 1},
        {"weight_rule": "thesis"},
        {"per_class": False},
        {"n_folds": 2},
        {"delta": 0.5},
        {"max_rounds": 0},
        {"discretizer": "mdlp"},
        {"n_bins": 3},
        {"one_sided": True},
        {"max_candidates": 30},
        {"random_state": 0},
    ],
    ids=repr,
)
def test_member_parameters_reach_the_members(change):
    common = {"min_growth": "auto"}
    (plain, X, _), (changed, _, _) = planes(4, **common), planes(4, **common | change)
    assert change.items() <= changed.estimators_[-1].get_params().items()
    assert not np.allclose(changed.predict_proba(X), plain.predict_proba(X))
    assert changed.truncated_ == ("max_candidates" in change)


def test_patterns_pools_the_members_patterns():
    model = CEEPCEClassifier(block_size=200).fit(*Stagger(2, noise=0.1).take(800))
    expected = {}
    for member, share in zip(model.estimators_, model.weights_ / model.weights_.sum(), strict=True):
        for key, (weight,) in listed(member.patterns_, "weight").items():
            expected[key] = expected.get(key, 0) + share * weight
    pooled = {key: weight for key, (weight,) in listed(model.patterns_, "weight").items()}
    assert pooled == pytest.approx(expected)
    assert len(pooled) < sum(len(member.patterns_) for member in model.estimators_)


def test_a_run_of_one_class_does_not_flush_the_pool():
    model, X, y = planes(4, n_estimators=5, **THESIS)
    for _ in range(12):
        model.partial_fit(X[y == 1][:150], y[y == 1][:150])
    assert model.partial_fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.8
    assert max(member.n_blocks_ for member in model.estimators_) == 17


def test_a_run_of_one_class_does_not_erase_the_other():
    model, X, y = planes(4)
    for _ in range(12):
        model.partial_fit(X[y == 1][:150], y[y == 1][:150])
    assert model.score(X[y == 0], y[y == 0]) > 0.5


def prequential_accuracy(model, X, y, size):
    right = []
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        right.extend(model.predict(X[rows]) == y[rows] if start else [])
        model.partial_fit(X[rows], y[rows])
    return np.mean(right)


def test_classes_that_a_block_lacks_are_remembered():
    rng = np.random.default_rng(0)
    y = np.repeat(np.concatenate([rng.permutation(12) for _ in range(8)]), 50)
    X = rng.normal(size=(12, 6))[y] + 0.2 * rng.normal(size=(len(y), 6))
    assert prequential_accuracy(CEEPCEClassifier(), X, y, 100) > 0.75
    assert prequential_accuracy(CEEPCEClassifier(class_memory=0), X, y, 100) < 0.5


def test_one_good_sensor_outweighs_many_that_wander():
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(40) % 2, rng.integers(100, 500, 40))
    X = np.cumsum(rng.normal(size=(len(y), 8)), axis=0)
    X[:, 0] = 4 * y + rng.normal(size=len(y))
    thesis = prequential_accuracy(CEEPCEClassifier(**THESIS), X, y, 500)
    assert prequential_accuracy(CEEPCEClassifier(), X, y, 500) > thesis + 0.1


def test_accuracy_holds_while_identifiers_turn_over():
    X, y = turnover_stream(1800)
    scores = accuracy_by_block(CEEPCEClassifier(), X, y)
    assert scores[130:].mean() > 0.87 and scores[10:50].mean() > 0.87


@pytest.mark.parametrize(
    ("name", "size", "least"),
    [("electricity", 500, 0.77), ("kdd99", 1000, 0.9), ("outdoor", 100, 0.4)],
)
def test_accuracy_on_real_streams(shared, name, size, least):
    X = pd.read_parquet(shared / "data" / "streams" / f"{name}.parquet")[:100_000]
    y = X.pop("target").to_numpy()
    assert prequential_accuracy(CEEPCEClassifier(), X, y, size) >= least
