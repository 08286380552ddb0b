import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn import config_context, metrics
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from skstream_ep import (
    AWEClassifier,
    CEEPClassifier,
    HoeffdingTreeClassifier,
    MultiHorizonClassifier,
    StreamPipeline,
    ThresholdClassifier,
)
from skstream_ep.threshold._goals import METRICS, cut_for_metric, cut_for_precision
from tests.contract import learn_in_calls
from tests.evaluation.doubles import Spy


def stream(n_rows, drift=None, seed=0):
    """A rare class that one column predicts. Each drift changes something thrice, or steadily."""
    rng = np.random.default_rng(seed)
    X, quarter = rng.normal(size=(n_rows, 4)), np.arange(n_rows) * 4 // n_rows
    if drift == "inputs":
        X[:, 0] += np.array([0, 0.7, -0.5, 0.3])[quarter]
    if drift == "steady":
        X[:, 0] += np.linspace(0, 1.5, n_rows)
    if drift == "few scores":
        X[:, :2] = X[:, :2] > 0
    column = quarter % 2 if drift in ("concept", "few scores") else 0
    log_odds = 2.5 * X[np.arange(n_rows), column] - 4
    if drift == "prior":
        log_odds += np.array([-2, 1, -3, 0])[quarter]
    return X, (rng.logistic(size=n_rows) < log_odds).astype(int)


def alerts(model, X, y, size=1000, blocks_late=0, adapt=False):
    """Predict each block, with the labels of all but the last few blocks learned."""
    predicted, lag = [], size * (1 + blocks_late)
    for start in range(lag, len(y), size):
        model.partial_fit(X[start - lag :][:size], y[start - lag :][:size], classes=[0, 1])
        if adapt:
            model.adapt(X[start : start + size])
        predicted.append(model.predict(X[start : start + size]))
    return np.concatenate(predicted)


X, y = stream(6000)


def expected_failures(model):
    reason = "It wants predict to give the most probable class, whatever the rate."
    return {"check_classifiers_train": reason} if model.alert_rate else {}


@parametrize_with_checks(
    [
        ThresholdClassifier(),
        ThresholdClassifier(GaussianNB(), alert_rate=0.1),
        ThresholdClassifier(SGDClassifier(loss="log_loss", random_state=0), min_precision=0.8),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_feature_names():
    check_dataframe_column_names_consistency("Threshold", ThresholdClassifier(GaussianNB()))


@pytest.mark.parametrize("drift", ["concept", "prior", "inputs", "steady", "few scores"])
@pytest.mark.parametrize("estimator", [HoeffdingTreeClassifier(), AWEClassifier(random_state=0)])
def test_the_alert_rate_stays_within_a_fifth_through_drift(estimator, drift):
    model = ThresholdClassifier(estimator, alert_rate=0.03)
    quarters = np.split(alerts(model, *stream(60_000, drift, seed=1)), [14_000, 29_000, 44_000])
    rates = np.array([quarter.mean() for quarter in quarters])
    assert rates == pytest.approx(np.full(4, 0.03), rel=0.2)


def test_with_late_labels_adapt_holds_the_rate():
    model, (X, y) = ThresholdClassifier(GaussianNB(), alert_rate=0.02), stream(68_000, "inputs")
    blind, adapted = (
        alerts(clone(model), X, y, blocks_late=7, adapt=adapt).reshape(4, -1).mean(axis=1)
        for adapt in (False, True)
    )
    assert adapted == pytest.approx(np.full(4, 0.02), rel=0.2)
    assert blind.max() > 0.03


def test_one_row_a_call_holds_the_rate():
    model = ThresholdClassifier(HoeffdingTreeClassifier(), alert_rate=0.1)
    assert alerts(model, X[:4000], y[:4000], size=1).mean() == pytest.approx(0.1, rel=0.2)


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        np.ndarray.tolist,
        sparse.csr_matrix,
        pl.DataFrame,
        lambda X: pd.DataFrame(X).astype(str),
    ],
)
def test_tied_scores_are_shared_out_by_the_rows_values(convert):
    class Constant(DummyClassifier):
        def partial_fit(self, X, y, classes=None):
            return self.fit(X, y)

    model = ThresholdClassifier(Constant(), alert_rate=0.25).fit(convert(X), np.arange(6000) % 2)
    predicted = model.predict(convert(X))
    assert predicted.mean() == pytest.approx(0.25, rel=0.1)
    assert_array_equal(model.predict(convert(X[:100][::-1])), predicted[:100][::-1])


@pytest.mark.parametrize("drift", [None, "prior", "inputs"])
def test_precision_holds_without_giving_up_the_catches(drift):
    X, y = stream(41_000, drift)
    predicted = alerts(ThresholdClassifier(GaussianNB(), min_precision=0.7), X, y)
    assert 0.69 < metrics.precision_score(y[1000:], predicted) < 0.78


def test_a_precision_out_of_reach_raises_no_alerts():
    model = ThresholdClassifier(GaussianNB(), min_precision=0.9).fit(X[:, 1:], y)
    assert model.threshold_ == np.inf
    assert not model.predict(X[:, 1:]).any()


def test_the_best_f1_is_near_that_of_hindsight():
    X, y = stream(30_000)
    model = ThresholdClassifier(GaussianNB(priors=[0.5, 0.5])).fit(X[:15_000], y[:15_000])
    X, y = X[15_000:], y[15_000:]
    precision, recall, _ = metrics.precision_recall_curve(y, model.predict_proba(X)[:, 1])
    best = np.max(2 * precision * recall / (precision + recall + 1e-12))
    assert metrics.f1_score(y, model.predict(X)) > best - 0.02
    assert metrics.f1_score(y, model.estimator_.predict(X)) < best - 0.05


REFERENCES = {
    "f1": metrics.f1_score,
    "f2": lambda y, p: metrics.fbeta_score(y, p, beta=2),
    "f0.5": lambda y, p: metrics.fbeta_score(y, p, beta=0.5),
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "g_mean": lambda y, p: np.sqrt(metrics.recall_score(y, p, average=None).prod()),
    "kappa": metrics.cohen_kappa_score,
    "matthews_corrcoef": metrics.matthews_corrcoef,
}


@pytest.mark.parametrize("name", METRICS)
def test_a_metrics_cut_is_the_best_by_scikit_learn(name):
    rng, reference = np.random.default_rng(0), REFERENCES[name]
    scores = rng.random(300).round(1)
    truth = rng.random(300) < scores**3
    best = max(reference(truth, scores >= cut) for cut in [*np.unique(scores), 2])
    for metric in (name, reference):
        cut = cut_for_metric(scores, truth, metric).score
        assert reference(truth, scores >= cut) == pytest.approx(best)


def test_a_cut_never_parts_tied_scores():
    scores, truth = np.repeat([0.9, 0.5, 0.1], 100), np.arange(300) < 150
    assert cut_for_precision(scores, truth, 0.9).score == pytest.approx(0.7)
    assert cut_for_precision(scores, truth, 0.7).score == pytest.approx(0.3)


class Memoriser(ClassifierMixin, BaseEstimator):
    """Sure of every row that it has learned, and guessing on the rest."""

    def fit(self, X, y):
        self.labels_ = {}
        return self.partial_fit(X, y)

    def partial_fit(self, X, y, classes=None):
        self.classes_ = np.array([0, 1])
        self.labels_ = getattr(self, "labels_", {}) | dict(zip(X[:, 0], y, strict=True))
        return self

    def predict_proba(self, X):
        p = np.array([self.labels_.get(row[0], 0.1 + abs(row[1]) % 0.3) for row in X])
        return np.column_stack([1 - p, p])


@pytest.mark.parametrize("size", [None, 500])
def test_only_scores_made_before_the_label_count(size):
    precise = ThresholdClassifier(Memoriser(), min_precision=0.8)
    rated = ThresholdClassifier(Memoriser(), alert_rate=0.2)
    for model in (precise, rated):
        learn_in_calls(model, X, y, size) if size else model.fit(X, y)
    assert precise.threshold_ == np.inf
    assert rated.predict(stream(3000, seed=1)[0]).mean() == pytest.approx(0.2, rel=0.2)


@pytest.mark.parametrize("size", [None, 150, 2500])
def test_the_estimator_learns_as_it_would_alone(size):
    bare = AWEClassifier(random_state=0)
    model = ThresholdClassifier(bare, alert_rate=0.05)
    for each in (model, bare := clone(bare)):
        learn_in_calls(each, X, y, size) if size else each.fit(X, y)
    proba = model.predict_proba(X)
    assert_array_equal(proba, bare.predict_proba(X))
    clear = proba[:, 1] != model.threshold_
    assert_array_equal(model.predict(X)[clear], (proba[:, 1] > model.threshold_)[clear])
    assert_array_equal(model.decide(X, proba), model.predict(X))
    assert_array_equal(model.alert_score(proba), proba[:, 1])


@pytest.mark.parametrize(
    ("usual", "rare"), [("ok", "fraud"), ("no", "yes"), (False, True), (-1, 1), (7, 3), (2.0, 1.0)]
)
def test_the_rare_class_raises_the_alerts_whatever_its_label(usual, rare):
    labels = np.array([usual, rare])[y]
    model = learn_in_calls(ThresholdClassifier(AWEClassifier(), alert_rate=0.05), X, labels, 60)
    assert model.alert_classes_.tolist() == [rare]
    assert model.predict(X).dtype == labels.dtype
    assert (model.predict(X) == rare).mean() == pytest.approx(0.05, rel=0.3)


def test_every_class_but_the_commonest_alerts_and_late_classes_join():
    labels = np.where(y, np.where((X[:, 1] > 0) & (np.arange(6000) > 2000), "dos", "scan"), "ok")
    model = ThresholdClassifier(HoeffdingTreeClassifier(), alert_rate=0.1)
    predicted = learn_in_calls(model, X, labels, 500).predict(X)
    assert model.alert_classes_.tolist() == ["dos", "scan"]
    assert set(predicted) == {"dos", "ok", "scan"}
    assert (predicted != "ok").mean() == pytest.approx(0.1, rel=0.2)
    late = learn_in_calls(clone(model).set_params(pos_label="dos", alert_rate=0.03), X, labels, 500)
    assert (late.predict(X) == "dos").mean() == pytest.approx(0.03, rel=0.3)


def test_rows_sorted_by_class_give_a_threshold():
    order = np.argsort(y)
    model = ThresholdClassifier(GaussianNB(), alert_rate=0.05).fit(X[order], y[order])
    assert model.predict(X).mean() == pytest.approx(0.05, rel=0.25)


def test_a_new_goal_takes_effect_in_mid_stream():
    model = ThresholdClassifier(GaussianNB()).fit(X, y)
    model.set_params(alert_rate=0.3, estimator__var_smoothing=1e-8).partial_fit(X[:0], y[:0])
    assert model.predict(X).mean() == pytest.approx(0.3, rel=0.1)
    assert model.estimator_.var_smoothing == 1e-8
    model.set_params(alert_rate=None, min_precision=0.7).adapt(X[:1])
    assert metrics.precision_score(y, model.predict(X)) > 0.68


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pos_label": 0}, "pos_label was changed"),
        ({"estimator": AWEClassifier()}, "estimator was changed"),
        ({"estimator__categorical_features": [1]}, "categorical_features was changed"),
        ({"metric": "f2"}, "one goal, not alert_rate and metric"),
        ({"alert_rate": 2}, "alert_rate"),
    ],
)
def test_other_changes_are_refused_by_name(change, cause):
    model = ThresholdClassifier(HoeffdingTreeClassifier(), alert_rate=0.1).fit(X, y)
    with pytest.raises(ValueError, match=cause):
        model.set_params(**change).partial_fit(X, y)


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"estimator": LogisticRegression()}, "partial_fit"),
        ({"pos_label": "1"}, r"not among the classes, \[0, 1\]"),
        ({"pos_label": 2}, "not among the classes"),
        ({"metric": "recall"}, "metric"),
    ],
)
def test_bad_settings_are_named(parameters, cause):
    with pytest.raises(ValueError, match=cause):
        ThresholdClassifier(GaussianNB()).set_params(**parameters).fit(X, y)


def test_bad_rows_and_pickling_change_nothing():
    model = ThresholdClassifier(HoeffdingTreeClassifier(), alert_rate=0.05).fit(X[:2000], y[:2000])
    twin = pickle.loads(pickle.dumps(model))
    for bad in [(X[:9] * np.inf, y[:9]), (X[:9], y[:8]), (X[:9], ["a"] * 9), (X[:9, :2], y[:9])]:
        with pytest.raises(ValueError, match=r"infinity|rows|mix text|features"):
            model.partial_fit(*bad)
    with pytest.raises(ValueError, match="sample_weight"):
        model.partial_fit(X[:900], y[:900], sample_weight=-1)
    for each in (model, twin):
        learn_in_calls(each, X[2000:], y[2000:], 700)
    assert model.threshold_ == twin.threshold_


def test_ctrl_c_waits_until_the_rows_are_learned():
    class Interrupted(GaussianNB):
        def partial_fit(self, X, y):
            super().partial_fit(X, y)
            if len(X) == 777:
                signal.raise_signal(signal.SIGINT)
            return self

    model, twin = (
        ThresholdClassifier(kind(), alert_rate=0.1) for kind in (Interrupted, GaussianNB)
    )
    model, twin = (
        ThresholdClassifier.wrapping(m.estimator.fit(X, y), alert_rate=0.1) for m in (model, twin)
    )
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X[:777], y[:777])
    assert model.threshold_ == twin.partial_fit(X[:777], y[:777]).threshold_ is not None


def test_a_reading_thread_sees_whole_states():
    model = ThresholdClassifier(HoeffdingTreeClassifier(), alert_rate=0.1).fit(X[:500], y[:500])
    twin, calls = pickle.loads(pickle.dumps(model)), np.split(np.arange(6000), 30)
    states = {twin.predict(X).tobytes()}
    states |= {
        twin.partial_fit(X[i], y[i] * (1 + n)).predict(X).tobytes() for n, i in enumerate(calls)
    }
    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(
            lambda: [model.partial_fit(X[i], y[i] * (1 + n)) for n, i in enumerate(calls)]
        )
        while not learning.done():
            assert model.predict(X).tobytes() in states
    learning.result()


def test_weights_reach_the_estimator_with_and_without_routing():
    expected = GaussianNB().fit(X, y, sample_weight=1 + 9 * y).class_prior_
    model = ThresholdClassifier(GaussianNB()).fit(X, y, sample_weight=1 + 9 * y)
    assert_array_equal(model.estimator_.class_prior_, expected)
    with config_context(enable_metadata_routing=True):
        model = ThresholdClassifier(GaussianNB().set_fit_request(sample_weight="cost"))
        assert_array_equal(model.fit(X, y, cost=1 + 9 * y).estimator_.class_prior_, expected)


def test_wrapping_keeps_what_was_learned_and_needs_no_labels_for_a_rate():
    fitted = GaussianNB().fit(X, np.array(["ok", "fraud"])[y])
    model = ThresholdClassifier.wrapping(fitted, alert_rate=0.02)
    assert_array_equal(model.predict(X), fitted.predict(X))
    assert (model.adapt(X).predict(X) == "fraud").sum() == 120


def test_it_works_inside_and_around_a_pipeline():
    around = ThresholdClassifier(
        StreamPipeline([("s", StandardScaler()), ("c", GaussianNB())]), alert_rate=0.1
    )
    inside = StreamPipeline(
        [("s", StandardScaler()), ("c", ThresholdClassifier(GaussianNB(), alert_rate=0.1))]
    )
    for model in (around, inside):
        assert alerts(model, X, y, size=60, adapt=True).mean() == pytest.approx(0.1, rel=0.2)


def test_adapt_and_explain_are_passed_on():
    class ProbableSpy(Spy):
        def predict_proba(self, X):
            return np.full((len(X), 2), 0.5)

    spied = ThresholdClassifier(ProbableSpy()).fit(X, y).adapt([[50.0] * 4])
    assert spied.estimator_.rows("adapt") == [[50.0]]
    assert not hasattr(spied, "explain")
    assert not hasattr(spied, "add_columns")
    model = ThresholdClassifier(CEEPClassifier(), alert_rate=0.5).fit(X[:1000], y[:1000])
    reasons = model.explain(X[:50], max_patterns=1)
    assert_array_equal(reasons.decision, model.predict(X[:50]))
    pd.testing.assert_frame_equal(
        reasons.drop(columns="decision"), model.estimator_.explain(X[:50], 1)
    )


def test_the_default_model_explains_alerts_and_takes_in_columns():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = ThresholdClassifier(MultiHorizonClassifier(random_state=0), alert_rate=0.3)
    learn_in_calls(model, frame[list("abc")][:4000], y[:4000], 1000)
    model.add_columns(frame[:1]).partial_fit(frame[4000:5000], y[4000:5000])
    predicted, reasons = model.predict(frame[5000:]), model.explain(frame[5000:5100], top=1)
    assert model.feature_names_in_.tolist() == list("abcd")
    assert predicted.mean() == pytest.approx(0.3, rel=0.2)
    assert_array_equal(reasons.prediction, predicted[:100])
