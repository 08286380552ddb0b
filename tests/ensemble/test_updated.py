"""AUE2 and EDW."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from skstream_ep import (
    AUE2Classifier,
    EDWClassifier,
    GaussianTreeClassifier,
    HoeffdingTreeClassifier,
)
from skstream_ep.streams import SEA, Hyperplane
from tests.contract import learn_in_calls
from tests.ensemble.block_streams import concept_blocks, learned, score_on

both = pytest.mark.parametrize("kind", [AUE2Classifier, EDWClassifier])


def turning_block(index, n_classes, n_rows=300):
    X = np.random.default_rng(index).normal(size=(n_rows, 2))
    return X, ((np.arctan2(*X.T) / (2 * np.pi) + index / 15) % 1 * n_classes).astype(int)


def naive_weights(model, probas, ages, y):
    """The members' weights and, last, the candidate's."""
    guessing = sum(p * (1 - p) ** 2 for p in np.bincount(y) / len(y))
    mse = [np.mean([(1 - p[c]) ** 2 for p, c in zip(each, y, strict=True)]) for each in probas]
    if isinstance(model, AUE2Classifier):
        return [1 / (guessing + error) for error in [*mse, 0]]
    skills = [guessing / (error + 1 / (len(y) + 8)) for error in mse]
    weights = []
    for proba, skill, age in zip(probas, skills, ages, strict=True):
        wrong = [p[c] for p, c in zip(proba, y, strict=True) if p.argmax() != c]
        ise = sum(max(0, 1 - 2 * p) ** 2 for p in wrong) / len(y)
        weights.append(model.theta / (guessing + ise) + (1 - model.theta) * skill * age / (age + 1))
    return [*weights, model.theta / guessing + (1 - model.theta) * max([1, *skills])]


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "model",
    [AUE2Classifier(), EDWClassifier(), EDWClassifier(theta=0.02, eviction="error")],
    ids=repr,
)
def test_weights_and_members_match_a_naive_loop(model, n_classes):
    model = type(model)(**{**model.get_params(), "estimator": GaussianNB(), "n_estimators": 3})
    members = []
    for index in range(8):
        X, y = turning_block(index, n_classes)
        ages = [member.class_count_.sum() / len(y) for member in members]
        weights = naive_weights(model, [member.predict_proba(X) for member in members], ages, y)
        if len(members) == 3:
            merits = weights[:-1]
            if getattr(model, "eviction", None) == "error":
                merits = [(m.score(X, y), w) for m, w in zip(members, merits, strict=True)]
            weakest = merits.index(min(merits))
            del members[weakest], weights[weakest]
        members.append(GaussianNB())
        for member in members:
            member.partial_fit(X, y, classes=range(n_classes))
        np.testing.assert_allclose(model.partial_fit(X, y).weights_, weights)
    vote = np.average([member.predict_proba(X) for member in members], axis=0, weights=weights)
    np.testing.assert_allclose(model.predict_proba(X), vote, atol=1e-9)


@pytest.mark.parametrize("stream", [SEA(noise=0.1), Hyperplane(magnitude=0, noise=0.1)], ids=str)
def test_edw_keeps_its_trees_until_they_have_grown(stream):
    X, y = stream.take(210_000)
    model, tree = (
        kind().fit(X[10_000:], y[10_000:]) for kind in (EDWClassifier, GaussianTreeClassifier)
    )
    assert np.median([member.n_rows_ for member in model.estimators_]) > 100_000
    assert model.n_nodes_ > 5 * 10
    assert model.score(X[:10_000], y[:10_000]) > tree.score(X[:10_000], y[:10_000]) - 0.005


def test_edw_replaces_its_old_trees_after_a_drift():
    model = learned(EDWClassifier(), concept_blocks([0] * 100 + [1] * 12))
    assert max(member.n_rows_ for member in model.estimators_) <= 12 * 300
    assert score_on(model, 1) > 0.95


@both
def test_a_refusal_for_memory_comes_before_any_block_of_the_call(kind):
    rng = np.random.default_rng(0)
    codes, y = rng.integers(2, size=(3000, 60)), rng.integers(2, size=3000)
    codes[2000:], y[2000:] = rng.integers(900, size=(1000, 60)), rng.integers(200, size=1000)
    model = kind(block_size=500, max_memory_mb=4, categorical_features=range(60))
    before = joblib.hash(model.partial_fit(codes[:1000], y[:1000]))
    with pytest.raises(ValueError, match="max_memory_mb"):
        model.partial_fit(codes[1000:], y[1000:])
    assert joblib.hash(model) == before


@both
def test_a_lower_memory_limit_applies_to_the_trees_that_are_there(kind):
    X, y = turning_block(0, 4, n_rows=30_000)
    y[::3] = y[1::3]
    model = kind(HoeffdingTreeClassifier(grace_period=5, tie_threshold=1), n_estimators=4)
    assert len(pickle.dumps(learn_in_calls(model, X, y, 3000))) > 2**20
    model.set_params(max_memory_mb=0.5).partial_fit(X[:100], y[:100])
    assert len(pickle.dumps(model)) < 0.55 * 2**20


@both
def test_a_one_class_block_gives_finite_weights(kind):
    X, y = turning_block(0, 2)
    model = kind().partial_fit(X, y).partial_fit(X, np.zeros(300, int))
    assert 0 < model.weights_.max() < 1000


@both
def test_the_members_share_the_memory_limit(kind):
    tree = HoeffdingTreeClassifier(grace_period=5, tie_threshold=1)
    X, y = turning_block(0, 4, n_rows=30_000)
    y[::3] = y[1::3]
    limited, free = (
        learn_in_calls(kind(tree, n_estimators=4, max_memory_mb=limit), X, y, 3000)
        for limit in (0.5, 32)
    )
    assert len(pickle.dumps(limited)) < 0.55 * 2**20 < len(pickle.dumps(free)) / 2
    assert tree.max_memory_mb == 32


@both
def test_a_member_that_cannot_go_on_learning_is_refused(kind):
    with pytest.raises(ValueError, match="partial_fit"):
        kind(SVC()).fit(*turning_block(0, 2))


@both
def test_runs_of_one_class_do_not_make_it_collapse(kind, shared):
    X = pd.read_parquet(shared / "data/streams/kdd99.parquet").head(60_000)
    y, model = X.pop("target").to_numpy(), kind()
    right = 0
    for start in range(0, 60_000, 500):
        rows = slice(start, start + 500)
        right += start and (model.predict(X[rows]) == y[rows]).sum()
        model.partial_fit(X[rows], y[rows])
    assert right / 59_500 > 0.88
