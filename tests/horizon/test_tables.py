"""The default model on raw tables: what it learns, its reasons, and new columns."""

import copy
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from skstream_ep import MultiHorizonClassifier
from tests.contract import learn_in_calls
from tests.features.payments import payments, payments_and_causes

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def model_of(**parameters):
    return MultiHorizonClassifier(random_state=0, **parameters)


def auc(model, X, y):
    return roc_auc_score(y, model.predict_proba(X)[:, 1])


@pytest.fixture(scope="module")
def fraud():
    """A model, and later rows with the rules that make them fraud."""
    X, causes = payments_and_causes(12_000)
    model = model_of().fit(X[:10_000], causes[:10_000].any(axis=1))
    return model, X[10_000:], causes[10_000:]


def test_hours_identifiers_usual_amounts_and_words_are_all_learned(fraud):
    model, X, causes = fraud
    predicted = model.predict(X)
    assert all(predicted[causes[column]].mean() > 0.9 for column in causes)
    assert predicted[~causes.any(axis=1)].mean() < 0.005
    importances = pd.Series(model.feature_importances_, X.columns)
    assert set(importances.nlargest(4).index) == set(causes)
    assert importances.sum() == pytest.approx(1)


def test_the_first_reason_names_the_deciding_column(fraud):
    model, X, causes = fraud
    alerts = model.predict(X) & (causes.sum(axis=1) == 1)
    reasons, expected = model.explain(X[alerts], top=1), causes[alerts].idxmax(axis=1)
    assert np.mean(reasons["feature"].to_numpy() == expected.to_numpy()) > 0.95
    assert reasons["prediction"].all()
    assert reasons["value"].tolist() == [
        X[alerts].iloc[i][n] for i, n in enumerate(reasons.feature)
    ]


@pytest.mark.parametrize("label", [None, True, [True, False] * 10])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_contributions_add_up_to_the_score_less_the_baseline(fraud, label, class_weight):
    model, X = copy.copy(fraud[0]).set_params(class_weight=class_weight), fraud[1][::100]
    lines = model.explain(X, top=None, label=label)
    explained = lines.groupby("row")["prediction"].first().to_numpy()
    assert (explained == (model.predict(X) if label is None else label)).all()
    score = logit(model.predict_proba(X)[np.arange(20), explained.astype(int)])
    sums = lines.groupby("row")["contribution"].sum()
    np.testing.assert_allclose(
        sums + [lines.attrs["baseline"][k] for k in explained], score, atol=1e-5
    )
    assert lines.groupby("row")["feature"].agg(set).eq(set(X)).all()


def test_a_rows_reasons_do_not_depend_on_its_company_and_bad_requests_are_named(fraud):
    model, X, _ = fraud
    among, alone = model.explain(X[:5]), model.explain(X[4:5])
    np.testing.assert_allclose(among["contribution"][-3:], alone["contribution"], atol=1e-6)
    assert list(model.explain(X[:0])) == list(alone)
    for options, cause in [
        ({"top": 0}, "top"),
        ({"label": "x"}, "none of"),
        ({"label": [1]}, "5 rows"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.explain(X[:5], **options)


def test_with_shuffled_labels_identifiers_and_text_rank_at_chance():
    X, y = payments(9000)
    X, y = X.assign(id=np.arange(9000).astype(str)), np.random.default_rng(0).random(9000) < 0.3
    model = learn_in_calls(model_of(), X[:5000], y[:5000], 500)
    proba = model.predict_proba(X[5000:])[:, 1]
    assert roc_auc_score(y[5000:], proba) == pytest.approx(0.5, abs=0.03)
    assert proba.std() < 0.04  # a model that had seen its own labels would be confident


def test_a_passing_streak_is_trusted_for_the_next_rows_but_not_for_late_ones():
    rng = np.random.default_rng(0)
    shop, when = (
        rng.integers(20, size=16_000),
        pd.date_range("2026-01-01", periods=16_000, freq="min"),
    )
    is_hot = rng.random((8, 20)) < 0.3
    y = rng.random(16_000) < np.where(is_hot[np.arange(16_000) // 2000, shop], 0.9, 0.1)
    X = pd.DataFrame({"when": when, "shop": shop.astype(str)})
    model = learn_in_calls(model_of(), X[:15_000], y[:15_000], 250)
    soon, hot = X[15_000:15_100], is_hot[7, shop[15_000:15_100]]
    gaps = [
        np.diff([proba[~hot].mean(), proba[hot].mean()]).item()
        for days in (0, 14)
        for proba in [
            model.predict_proba(soon.assign(when=soon.when + pd.Timedelta(days=days)))[:, 1]
        ]
    ]
    assert gaps[0] > 0.55
    assert gaps[1] < 0.6 * gaps[0]


def test_a_class_of_three_in_a_thousand_is_ranked_and_calibrated():
    ratios = []
    for seed in range(3):  # some 130 positive rows leave one run's level uncertain by a third
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(80_000, 8))
        truth = expit(X[:, :3] @ [1.2, -1, 0.8] - 7.3)
        y = rng.random(80_000) < truth
        model = model_of().fit(X[:40_000], y[:40_000])
        proba, truth, y = model.predict_proba(X[40_000:])[:, 1], truth[40_000:], y[40_000:]
        assert roc_auc_score(y, proba) > roc_auc_score(y, truth) - 0.02
        top = proba > np.quantile(proba, 0.98)
        ratios.append([proba[rows].mean() / truth[rows].mean() for rows in (top, ~top)])
    assert np.mean(ratios, axis=0) == pytest.approx([1, 1], rel=0.4)
    balanced = model.set_params(class_weight="balanced").predict_proba(X[40_000:])[:, 1]
    assert roc_auc_score(y, balanced) == pytest.approx(roc_auc_score(y, proba))
    assert min(np.mean(balanced[y] > 0.5), np.mean(balanced[~y] < 0.5)) > 0.7


def test_cuts_and_predictions_in_between_change_nothing():
    X, y = payments(2600)
    X["when"] = X["when"].dt.tz_localize("UTC").dt.tz_convert("Europe/Paris")
    X.loc[:700, ["terminal", "note"]] = None
    whole, cut = model_of(block_size=300).partial_fit(X, y), model_of(block_size=300)
    for start in range(0, 2600, 130):
        cut.partial_fit(X[start : start + 130], y[start : start + 130]).predict(
            X[start : start + 300]
        )
    np.testing.assert_array_equal(cut.predict_proba(X), whole.predict_proba(X))


def test_predicting_the_rows_first_does_not_change_what_is_learned():
    X, y = payments(6000)
    X, asked = X[["amount", "noise"]], model_of()
    for rows in np.split(np.arange(6000), 12):
        if rows[0]:
            asked.predict(X.iloc[rows])
        asked.partial_fit(X.iloc[rows], y[rows])
    unasked = learn_in_calls(model_of(), X, y, 500)
    np.testing.assert_array_equal(asked.predict_proba(X), unasked.predict_proba(X))


def wide_rows(n_rows):
    rng = np.random.default_rng(0)
    vocabulary, y = rng.choice(2**20, 3000, replace=False), rng.integers(2, size=n_rows)
    words = rng.integers(100, 3000, (n_rows, 20))
    words[:, 0] = 50 * y + rng.integers(50, size=n_rows)
    parts = np.ones(words.size), vocabulary[words].ravel(), 20 * np.arange(n_rows + 1)
    return sparse.csr_array(parts, shape=(n_rows, 2**20)), y, vocabulary[words[:, 0]]


def test_a_sparse_matrix_of_a_million_columns_is_learned_and_explained():
    X, y, deciding = wide_rows(3000)
    model = learn_in_calls(model_of(block_size=400), X[:2500], y[:2500], 250)
    assert model.score(X[2500:].tocoo(), y[2500:]) > 0.95
    assert model.feature_importances_[np.unique(deciding)].sum() > 0.15  # they are a thirtieth
    lines = model.explain(X[2500:2550], top=None, label=None)
    first = lines.groupby("row")["feature"].first()
    assert np.mean(first == [f"x{column}" for column in deciding[2500:2550]]) > 0.9
    baselines = [lines.attrs["baseline"][label] for label in model.predict(X[2500:2550])]
    score = logit(model.predict_proba(X[2500:2550]).max(axis=1))
    np.testing.assert_allclose(
        lines.groupby("row")["contribution"].sum() + baselines, score, atol=1e-5
    )


def test_sparse_and_dense_rows_may_take_turns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 6)) * (rng.random((1500, 6)) < 0.7)
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0)
    for first in (X, sparse.csc_matrix(X)):
        model = model_of().fit(first[:1200], y[:1200])
        assert model.score(X[1200:], y[1200:]) > 0.95
        np.testing.assert_array_equal(
            model.predict_proba(X), model.predict_proba(sparse.csr_array(X))
        )
    with pytest.raises(ValueError, match="infinity"):
        model.partial_fit(sparse.csr_array(X + np.inf), y)


@pytest.mark.parametrize("n_first", [50, 3050])
def test_new_columns_are_learned_and_nothing_is_forgotten(n_first):
    X, y = payments(9000)
    old = X[["channel", "card", "amount", "terminal"]]
    model = learn_in_calls(model_of(block_size=500), old[:n_first], y[:n_first], 250)
    before = model.predict_proba(old[8000:])
    np.testing.assert_array_equal(model.add_columns(X[:0]).predict_proba(X[8000:]), before)
    assert list(model.feature_names_in_) == list(X)
    assert model.explain(X[:1], top=None)["feature"].nunique() == X.shape[1]
    model = pickle.loads(pickle.dumps(model))
    learn_in_calls(model, X[n_first:8000], y[n_first:8000], 250)
    assert auc(model, X[8000:], y[8000:]) > 0.99
    assert set(X.columns[np.argsort(model.feature_importances_)[:2]]) <= {
        "channel",
        "noise",
        "card",
    }
    with pytest.raises(ValueError, match="feature names"):
        model.predict(old)


def test_columns_are_added_to_an_array_at_its_end_again_and_again():
    X = np.random.default_rng(0).normal(size=(6000, 4))
    y, model = X[:, 0] + X[:, 3] > 0, model_of()
    model.fit(X[:1000, :2], y[:1000])
    model.add_columns(X[:, :3]).partial_fit(X[1000:2000, :3], y[1000:2000])
    learn_in_calls(model.add_columns(X), X[2000:5000], y[2000:5000], 500)
    assert model.score(X[5000:], y[5000:]) > 0.95


def test_add_columns_refuses_what_it_cannot_match():
    X, y = payments(200)
    model = model_of().fit(X, y)
    before = joblib.hash(model)
    for bad, cause in [
        (X.drop(columns="card"), r"lacks the columns \['card'\]"),
        (X.values, "names"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.add_columns(bad)
    assert joblib.hash(model) == before


def test_rare_rows_that_outlast_the_window_do_not_make_their_weekday_risky():
    rng = np.random.default_rng(0)
    when = pd.date_range("2024-01-01", periods=30_000, freq="30s")  # the window holds 1.4 days
    X = pd.DataFrame({"when": when, "size": rng.normal(size=30_000)})
    y = rng.random(30_000) < expit(2 * X["size"] - 6.5)
    model = model_of(window_size=4000, experts=["long_forest"]).fit(X, y)
    week = X[:7000].assign(when=when[-1] + pd.to_timedelta(np.arange(7000) / 1000, unit="D"))
    proba = pd.Series(model.predict_proba(week)[:, 1])
    assert proba.groupby(week["when"].dt.day_of_week).median().max() < y.mean()


def test_old_rare_rows_leave_the_window_once_the_long_memory_holds_them():
    rng = np.random.default_rng(0)
    when = pd.date_range("2024-01-01", periods=20_000, freq="30s")
    X = pd.DataFrame({"when": when, "size": rng.normal(size=20_000)})
    y = rng.random(20_000) < expit(2 * X["size"] - 6.5)
    dated, plain = (model_of(window_size=4000).fit(rows, y) for rows in (X, X[["size"]]))
    assert dated._ensemble.panel.window.overdue_share() == 0
    assert plain._ensemble.panel.window.overdue_share() > 0.5


def test_the_long_memory_rests_where_classes_come_in_bursts():
    rng = np.random.default_rng(0)
    y = np.arange(12_000) // 1000 % 3
    X = pd.DataFrame({"port": rng.integers(30, size=12_000).astype(str), "size": rng.normal(y)})
    mixed = rng.permutation(12_000)
    assert model_of().fit(X, y)._ensemble.panel.long_memory.is_resting
    assert not model_of().fit(X.iloc[mixed], y[mixed])._ensemble.panel.long_memory.is_resting
