"""StreamFeatures through its public face."""

import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from skstream_ep import HoeffdingTreeClassifier, StreamFeatures, StreamPipeline
from tests.features.payments import payments

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@parametrize_with_checks([StreamFeatures()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_no_feature_depends_on_its_own_label_or_on_a_later_row():
    X, y = payments(1500)
    expected = StreamFeatures().fit_transform(X, y)
    for row in (40, 700, 1200):
        flipped = np.where(np.arange(1500) >= row, 1 - y, y)
        found = StreamFeatures().fit_transform(X, flipped)
        pd.testing.assert_frame_equal(found[: row + 1], expected[: row + 1])
        assert not found.equals(expected)


@pytest.mark.parametrize("zone", [None, "America/New_York", "Asia/Kolkata"])
def test_calendar_features_are_those_of_pandas_in_the_dates_own_zone(zone):
    rng = np.random.default_rng(0)
    when = pd.Series(pd.to_datetime(rng.integers(-1e9, 2e9, 300), unit="s", utc=True))
    when = when.dt.tz_convert(zone).mask(rng.random(300) < 0.1)
    X = pd.DataFrame({"when": when, "due": when + pd.Timedelta(hours=36)})
    y = np.arange(300) % 2
    for same in (X, X.astype(object), pl.from_pandas(X)):
        found = StreamFeatures().fit_transform(same, y)
        hour = when.dt.hour + when.dt.minute / 60 + when.dt.second / 3600
        np.testing.assert_allclose(found["when__hour"], hour)
        np.testing.assert_array_equal(found["when__weekday"], when.dt.day_of_week)
        season = np.cos(2 * np.pi * (when.dt.day_of_year - 1) / 365.25)
        np.testing.assert_allclose(found["when__season_cos"], season, atol=0.03)
        np.testing.assert_allclose(found["due__days_after_when"].dropna(), 1.5)


def test_each_call_may_have_its_own_offset():
    winter = pd.DataFrame({"when": pd.to_datetime(["2026-01-10 09:00+01:00"] * 2)})
    summer = pd.DataFrame({"when": pd.to_datetime(["2026-07-10 09:00+02:00"])})
    assert StreamFeatures().fit(winter, [0, 1]).transform(summer)["when__hour"].item() == 9


def test_a_date_is_withheld_only_if_it_grows():
    rng = np.random.default_rng(0)
    now = pd.Series(pd.date_range("2026-01-01", periods=8000, freq="h"))
    days = pd.to_timedelta(rng.integers(30, size=8000), unit="D")
    born = pd.to_datetime(rng.integers(1e9, size=8000), unit="s")
    X = pd.DataFrame({"now": now, "arrival": now + days, "born": born})
    names = StreamFeatures().fit(X, np.arange(8000) % 2).get_feature_names_out()
    assert set(names) & set(X) == {"born"}


def test_the_first_call_fixes_the_columns_and_plain_ones_pass_through():
    X, y = payments(1000)
    X.index += 500
    features = StreamFeatures()
    first = features.partial_fit_transform(X[:300], y[:300])
    later = X[300:].assign(channel=np.arange(700).astype(str))
    second = features.partial_fit_transform(later, np.arange(700) % 5)
    assert list(first) == list(second) == list(features.transform(X[:0]))
    assert list(first) == list(features.get_feature_names_out())
    pd.testing.assert_series_equal(second["amount"], later["amount"])
    assert second["channel"].tolist() == later["channel"].tolist()
    assert not {"when", "card", "terminal", "note"} & set(first)


def test_bad_rows_and_transforming_change_nothing():
    X, y = payments(400)
    features = StreamFeatures().fit(X, y)
    before = joblib.hash(features)
    features.transform(X)
    for bad_X, bad_y, cause in [
        (X.assign(amount=np.inf), y + 1, "infinity"),
        (X, y[1:], "400 rows"),
        (X.drop(columns="card"), y, "card"),
    ]:
        with pytest.raises(ValueError, match=cause):
            features.partial_fit(bad_X, bad_y)
    assert joblib.hash(features) == before
    twin = pickle.loads(pickle.dumps(features))
    assert twin.partial_fit_transform(X, y).equals(features.partial_fit_transform(X, y))


def test_set_output_reaches_partial_fit_transform():
    features = StreamFeatures().set_output(transform="pandas")
    found = features.partial_fit_transform(sparse.eye(4, format="csr"), [0, 1, 0, 1])
    assert list(found)[:2] == ["x0__value", "x1__value"]


def test_other_classifiers_gain_in_either_kind_of_pipeline():
    X, y = payments(9000)
    X = X.drop(columns="channel")
    batch = make_pipeline(StreamFeatures(), StandardScaler(), LogisticRegression())
    stream = StreamPipeline([("features", StreamFeatures()), ("tree", HoeffdingTreeClassifier())])
    batch.fit(X[:7000], y[:7000])
    for start in range(0, 7000, 500):
        stream.partial_fit(X[start : start + 500], y[start : start + 500])
    bare = HoeffdingTreeClassifier().fit(X[:7000], y[:7000])
    scores = [
        roc_auc_score(y[7000:], m.predict_proba(X[7000:])[:, 1]) for m in (batch, stream, bare)
    ]
    assert min(scores[:2]) > max(scores[2] + 0.05, 0.8)
