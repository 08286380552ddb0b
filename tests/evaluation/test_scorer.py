import numpy as np
import pandas as pd
import pytest
from sklearn import clone, config_context
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import (
    GridSearchCV,
    RandomizedSearchCV,
    TimeSeriesSplit,
    cross_val_score,
    cross_validate,
)
from sklearn.naive_bayes import GaussianNB

from skstream_ep import (
    AWEClassifier,
    HoeffdingTreeClassifier,
    precision_at,
    prequential,
    prequential_scorer,
)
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
    bad = {"metric": "acc", "block_size": 0, "delay": -1, "labelled": 2, "period": "1D"}
    for option in [{name: value} for name, value in bad.items()]:
        with pytest.raises(ValueError, match=next(iter(option))):
            prequential_scorer(**option)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("routing", [False, True])
def test_a_dict_of_scorers_weighs_the_rows_of_a_search(routing):
    weight = np.random.default_rng(0).exponential(size=len(y))
    scoring = {name: prequential_scorer(name, block_size=150) for name in ("accuracy", "log_loss")}
    with config_context(enable_metadata_routing=routing):
        model = GaussianNB().set_fit_request(sample_weight=True) if routing else GaussianNB()
        search = GridSearchCV(model, {}, cv=TimeSeriesSplit(2), scoring=scoring, refit=False)
        found = search.fit(X, y, sample_weight=weight).cv_results_
    model, proba = GaussianNB().fit(X[:600], y[:600], weight[:600]), []
    for rows in (slice(600, 750), slice(750, 900)):
        proba.extend(model.predict_proba(X[rows]))
        model.partial_fit(X[rows], y[rows], sample_weight=weight[rows])
    loss = log_loss(y[600:], proba, sample_weight=weight[600:])
    right = np.average(np.argmax(proba, axis=1) == y[600:], weights=weight[600:])
    assert found["split1_test_log_loss"] == pytest.approx(-loss)
    assert found["split1_test_accuracy"] == pytest.approx(right)


class TestByTime:
    when = pd.Series(pd.date_range("2024-01-01", periods=900, freq="h"))
    known = when + pd.to_timedelta(np.where(y, 1, 3), "D")
    frame = pd.DataFrame(X).add_prefix("x").assign(when=when)
    model = HoeffdingTreeClassifier()

    def scores(self, frame, **options):
        scoring = prequential_scorer(precision_at(5), time="when", period="1D", **options)
        return cross_val_score(self.model, frame, y, cv=TimeSeriesSplit(2), scoring=scoring)

    def test_a_series_of_label_times_is_matched_to_each_fold(self):
        model, found = clone(self.model).fit(self.frame[:600], y[:600]), []
        waiting = self.known[600:].sort_values(kind="stable")
        for day, rows in self.frame[600:].groupby(self.when.dt.floor("D")):
            arrived, waiting = waiting.index[waiting <= day], waiting[waiting > day]
            if len(arrived):
                model.partial_fit(self.frame.loc[arrived], y[arrived])
            found.append(y[rows.index][np.argsort(-model.predict_proba(rows)[:, 1])[:5]].mean())
        assert self.scores(self.frame, label_time=self.known)[1] == pytest.approx(np.mean(found))

    def test_a_model_fitted_with_the_label_times_is_set_aside(self):
        frame = self.frame.assign(known=self.known)
        with pytest.warns(UserWarning, match="as a feature"):
            score = self.scores(frame, label_time="known")[1]
        options = {"time": "when", "period": "1D", "label_time": "known"}
        fresh = prequential(self.model, frame[600:], y[600:], metrics=precision_at(5), **options)
        assert score == fresh.summary().precision_at_5.iloc[0]

    @pytest.mark.filterwarnings("error")
    def test_a_model_fitted_without_those_columns_goes_on_without_them(self):
        model = GaussianNB().fit(self.frame.drop(columns="when"), y)
        scorer = prequential_scorer("roc_auc", time="when", period="1D", label_time="known")
        assert scorer(model, self.frame.assign(known=self.known), y) > 0.85

    def test_the_index_may_be_the_time(self):
        frame = self.frame.set_index(self.when.dt.floor("D").rename("day")).drop(columns="when")
        found = [
            cross_val_score(self.model, frame, y, cv=TimeSeriesSplit(2), scoring=scoring)
            for scoring in (prequential_scorer(time=t, period="1D") for t in (frame.index, "day"))
        ]
        assert found[0].tolist() == found[1].tolist()

    def test_times_that_cannot_be_matched_to_a_fold_are_explained(self):
        scorer = prequential_scorer(time=self.when.to_numpy(), period="1D")
        with pytest.raises(ValueError, match="cannot tell which of 900 times"):
            scorer(GaussianNB().fit(X, y), X[600:], y[600:])
