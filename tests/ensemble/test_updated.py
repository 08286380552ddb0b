"""AUE2 and EDW."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from skstream_ep import AUE2Classifier, EDWClassifier, HoeffdingTreeClassifier
from skstream_ep.streams import RBF
from tests.contract import learn_in_calls

both = pytest.mark.parametrize("kind", [AUE2Classifier, EDWClassifier])


def turning_block(index, n_classes, n_rows=300):
    X = np.random.default_rng(index).normal(size=(n_rows, 2))
    return X, ((np.arctan2(*X.T) / (2 * np.pi) + index / 15) % 1 * n_classes).astype(int)


def naive_weight(model, proba, y):
    shares = np.bincount(y) / len(y)
    random_error = sum(p * (1 - p) ** 2 for p in shares)
    if isinstance(model, AUE2Classifier):
        error = np.mean([(1 - p[label]) ** 2 for p, label in zip(proba, y, strict=True)])
        return 1 / (random_error + error)
    wrong = [p[label] for p, label in zip(proba, y, strict=True) if p.argmax() != label]
    error = sum(max(0, 1 - 2 * p) ** 2 for p in wrong) / len(y)
    return max(0, model.theta / (random_error + error) + (1 - model.theta) * (random_error - error))


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "model",
    [AUE2Classifier(), EDWClassifier(), EDWClassifier(theta=0.02, eviction="weight")],
    ids=repr,
)
def test_weights_and_members_match_a_naive_loop(model, n_classes):
    model = type(model)(**{**model.get_params(), "estimator": GaussianNB(), "n_estimators": 3})
    members = []
    for index in range(8):
        X, y = turning_block(index, n_classes)
        weights = [naive_weight(model, member.predict_proba(X), y) for member in members]
        if len(members) == 3:
            merits = weights
            if getattr(model, "eviction", None) == "error":
                merits = [(m.score(X, y), w) for m, w in zip(members, weights, strict=True)]
            weakest = merits.index(min(merits))
            del members[weakest], weights[weakest]
        members.append(GaussianNB())
        weights.append(naive_weight(model, np.eye(n_classes)[y], y))
        for member in members:
            member.partial_fit(X, y, classes=range(n_classes))
        np.testing.assert_allclose(model.partial_fit(X, y).weights_, weights)
    vote = np.average([member.predict_proba(X) for member in members], axis=0, weights=weights)
    np.testing.assert_allclose(model.predict_proba(X), vote, atol=1e-9)


@pytest.mark.parametrize(("n_positive", "expected"), [(100, 2.3611), (150, 2.125)])
def test_the_candidates_weight_in_the_worked_examples(n_positive, expected):
    model = EDWClassifier().fit(np.zeros((300, 1)), np.arange(300) < n_positive)
    assert model.weights_ == pytest.approx([expected], abs=1e-4)


def test_eviction_by_error_lets_trees_grow():
    X, y = RBF(speed=0).take(205_000)
    by_error, by_weight = (
        EDWClassifier(eviction=rule).fit(X[5000:], y[5000:]) for rule in ("error", "weight")
    )
    assert by_error.n_nodes_ > 3 * by_weight.n_nodes_
    assert by_error.score(X[:5000], y[:5000]) > by_weight.score(X[:5000], y[:5000]) + 0.05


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
