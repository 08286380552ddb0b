import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import RandomizedSearchCV, TimeSeriesSplit, cross_validate
from sklearn.naive_bayes import GaussianNB

from skstream_ep import AWEClassifier, prequential_scorer
from skstream_ep.streams import SEA, ConceptSequence, Stagger
from tests.evaluation.doubles import Spy

X, y = SEA(noise=0.1).take(900)


def test_a_fold_is_scored_test_then_train_on_a_copy():
    scoring = {"score": prequential_scorer("balanced_accuracy", block_size=70)}
    folds = TimeSeriesSplit(2)
    found = cross_validate(GaussianNB(), X, y, cv=folds, scoring=scoring, return_estimator=True)
    for fold, (train, test) in enumerate(folds.split(X)):
        model, predicted = found["estimator"][fold], []
        assert model.class_count_.sum() == len(train)
        for rows in np.split(test, range(70, len(test), 70)):
            predicted.extend(model.predict(X[rows]))
            model.partial_fit(X[rows], y[rows])
        expected = balanced_accuracy_score(y[test], predicted)
        assert found["test_score"][fold] == pytest.approx(expected)


def test_a_search_picks_the_model_that_recovers_sooner_and_it_goes_on_learning():
    X, y = ConceptSequence([Stagger(0), Stagger(1), Stagger(2)], 600).take(1800)
    search = RandomizedSearchCV(
        AWEClassifier(random_state=0),
        {"block_size": [600, 100]},
        n_iter=2,
        cv=TimeSeriesSplit(2),
        scoring=prequential_scorer(block_size=100),
    ).fit(X, y)
    assert search.best_params_ == {"block_size": 100}
    X, y = Stagger(0, random_state=1).take(400)
    assert search.best_estimator_.score(X, y) < 0.6
    assert search.best_estimator_.partial_fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize(
    "option", [{"delay": 300}, {"labelled": 0.1}, {"pos_label": 0}, {"block_size": 800}]
)
def test_each_option_changes_the_score(option):
    model = GaussianNB().fit(X[:10], y[:10])
    usual = prequential_scorer("f1")(model, X[10:], y[10:])
    assert prequential_scorer("f1", **option)(model, X[10:], y[10:]) != usual


def test_adapting_can_be_turned_off(monkeypatch):
    monkeypatch.setattr(Spy, "adapt", lambda *_: 1 / 0)
    model = Spy().fit(X, y)
    assert prequential_scorer(adapt=False)(model, X, y) == np.mean(y == 0)
    with pytest.raises(ZeroDivisionError):
        prequential_scorer()(model, X, y)


def test_bad_settings_are_refused_before_a_search_can_hide_them():
    for option in [{"metric": "acc"}, {"block_size": 0}, {"delay": -1}, {"labelled": 2}]:
        with pytest.raises(ValueError, match=next(iter(option))):
            prequential_scorer(**option)
