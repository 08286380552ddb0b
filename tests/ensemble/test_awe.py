import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.naive_bayes import GaussianNB

from skstream_ep import AUE2Classifier, AWEClassifier, C45Classifier, DWMILClassifier
from skstream_ep.streams import Hyperplane
from tests.ensemble.block_streams import concept_blocks, learned, score_on


def naive_awe(estimator, blocks, n_estimators, n_folds):
    members = []
    for X, y in blocks:
        folds = np.empty(len(y), int)
        order = np.argsort(pd.factorize(np.append(blocks[0][1], y))[0][-len(y) :], kind="stable")
        folds[order] = np.arange(len(y)) % n_folds
        held_out = cross_val_predict(
            estimator, X, y, cv=PredefinedSplit(folds), method="predict_proba"
        )
        probas = [*(member.predict_proba(X) for member in members), held_out]
        members = [*members, clone(estimator).fit(X, y)]
        random_error = sum(p * (1 - p) ** 2 for p in np.bincount(y) / len(y))
        weights = [random_error - np.mean((1 - p[np.arange(len(y)), y]) ** 2) for p in probas]
        kept = sorted(i for i in np.argsort(weights)[-n_estimators:] if weights[i] > 0)
        members, weights = [members[i] for i in kept], [weights[i] for i in kept]
    return members, weights


@pytest.mark.parametrize(("estimator", "n_folds"), [(C45Classifier(), 3), (GaussianNB(), 5)])
def test_it_equals_a_naive_awe(estimator, n_folds):
    stream = Hyperplane(n_features=4, n_drifting=4, magnitude=0.5)
    blocks = [(np.asarray(X), y) for X, y in stream.blocks(300, 3600)]
    for n_blocks in (1, 5, 12):
        members, weights = naive_awe(estimator, blocks[:n_blocks], 4, n_folds)
        model = AWEClassifier(estimator, n_estimators=4, n_folds=n_folds)
        learned(model, blocks[:n_blocks])
        np.testing.assert_allclose(model.weights_, weights)
        X = blocks[0][0]
        expected = np.average([m.predict_proba(X) for m in members], axis=0, weights=weights)
        np.testing.assert_allclose(model.predict_proba(X), expected)


def test_members_of_another_concept_are_discarded():
    model = learned(AWEClassifier(), concept_blocks([0] * 5))
    assert len(model.estimators_) == 5
    learned(model, concept_blocks([1], seed=1))
    assert len(model.estimators_) == 1
    assert score_on(model, 1) > 0.95
    assert model.feature_importances_.argmax() == 1


def test_a_run_of_one_class_does_not_flush_the_pool():
    model = learned(AWEClassifier(n_estimators=4), concept_blocks([0] * 4))
    veterans = model.estimators_
    for X, _ in concept_blocks([0] * 12, seed=1):
        model.partial_fit(X, np.zeros(len(X), int))
    assert sum(member in veterans for member in model.estimators_) == 3
    assert np.isfinite(model.weights_).all()
    assert not model.predict(X).any()


def test_labels_that_nobody_can_learn_leave_a_model():
    model = learned(AWEClassifier(), concept_blocks([0] * 8, noise=0.5))
    assert len(model.estimators_) >= 1
    assert (model.weights_ > 0).all()


def test_drift_is_noted_once_and_where_it_is():
    model = learned(AWEClassifier(), concept_blocks([0] * 10 + [1] * 10 + [2] * 10))
    first, second = model.drift_points_
    assert 3000 <= first < 3200
    assert 6000 <= second < 6200
    assert learned(AWEClassifier(), concept_blocks([0] * 150, noise=0.15)).drift_points_ == []


def test_it_does_not_collapse_on_long_runs_of_one_class(shared):
    X = pd.read_parquet(shared / "data" / "streams" / "kdd99.parquet").head(100_000)
    y = X.pop("target").to_numpy()
    model, scores = AWEClassifier().fit(X[:1000], y[:1000]), []
    for start in range(1000, len(y), 1000):
        rows = slice(start, start + 1000)
        scores.append(model.score(X[rows], y[rows]))
        model.partial_fit(X[rows], y[rows])
    assert np.mean(scores) >= 0.9


@pytest.mark.parametrize("kind", [AWEClassifier, AUE2Classifier, DWMILClassifier])
def test_predicting_first_changes_nothing_that_is_learned(kind):
    plain, asked = kind(random_state=0), kind(random_state=0)
    for index, (X, y) in enumerate(concept_blocks([0, 0, 1, 1, 1, 2, 2, 2, 2])):
        y[:5] = 2 if index >= 7 else 0  # a late class
        if index:
            shown = X[::-1].copy() if index % 3 == 2 else X
            asked.predict_proba(shown)
            shown[:] = X  # as when the caller refills one array
        np.testing.assert_array_equal(
            asked.partial_fit(X, y).weights_, plain.partial_fit(X, y).weights_
        )


def test_members_look_once_at_rows_that_are_predicted_and_then_learned(monkeypatch):
    *blocks, (X, y) = concept_blocks([0] * 4)
    model, looks = learned(AUE2Classifier(GaussianNB()), blocks), []
    answer = GaussianNB.predict_proba
    monkeypatch.setattr(GaussianNB, "predict_proba", lambda *a: looks.append(1) or answer(*a))
    model.predict(X)
    model.partial_fit(X, y)
    assert len(looks) == 3
