"""Promise 9: any scikit-learn classifier or pipeline as a member."""

import joblib
import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn import config_context
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from skstream_ep import (
    AUE2Classifier,
    AWEClassifier,
    C45Classifier,
    CEEPClassifier,
    HoeffdingTreeClassifier,
    IMDWEClassifier,
    SlidingWindowClassifier,
    WSECClassifier,
)
from skstream_ep._utils import parallel
from tests.contract import assert_proper_probabilities, learn_in_calls, messy_stream, numeric_stream


def by_name():
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["colour"]), (SimpleImputer(), ["size"])
    )
    return make_pipeline(columns, LogisticRegression())


def one_model(estimator, **parameters):
    return SlidingWindowClassifier(estimator, window_blocks=1, **parameters)


@pytest.mark.parametrize(
    "estimator",
    [
        RidgeClassifier(),
        KNeighborsClassifier(),
        DecisionTreeClassifier(max_depth=4),
        HistGradientBoostingClassifier(max_iter=10, categorical_features=["colour", "note"]),
        make_pipeline(StandardScaler(), LogisticRegression()),
        make_sampling_pipeline(RandomUnderSampler(), LogisticRegression()),
        by_name(),
        VotingClassifier([("inner", by_name())], voting="soft"),
        HoeffdingTreeClassifier(),
        AWEClassifier(LogisticRegression()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_estimators_take_text_gaps_and_late_classes(estimator):
    X, y = messy_stream(900)
    X = X[["size", "colour", "note"]].assign(note=np.resize(["a", "b"], 900))
    model = learn_in_calls(AWEClassifier(estimator, random_state=0), X, y, 300)
    assert_proper_probabilities(model, X)
    assert model.score(X[600:], y[600:]) > 0.85


def test_a_member_is_the_users_estimator_fitted_on_the_users_labels():
    X, y = numeric_stream(300)
    y = np.array(["spam", "ham"])[y]
    estimator = LogisticRegression(class_weight={"spam": 9, "ham": 1})
    model = one_model(estimator).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), estimator.fit(X, y).predict_proba(X))
    np.testing.assert_array_equal(model.estimator_.predict(X), model.predict(X))


def test_a_pipeline_that_names_columns_gets_the_users_values():
    X, y = messy_stream(300)
    model = one_model(by_name()).fit(X, y)
    assert {"red", "green"} < set(model.estimator_[0].transformers_[0][1].categories_[0])
    np.testing.assert_allclose(model.predict_proba(X), by_name().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("dtype", ["category", "bool"])
def test_a_pipeline_may_pick_columns_by_their_type(dtype):
    flag = np.arange(200) % 2 == 0
    X = pd.DataFrame({"flag": pd.Series(flag).astype(dtype), "other": 1.0})
    columns = make_column_transformer((OneHotEncoder(), make_column_selector(dtype_include=dtype)))
    assert one_model(make_pipeline(columns, LogisticRegression())).fit(X, flag).score(X, flag) == 1


def test_a_pipelines_view_does_not_depend_on_how_calls_are_cut():
    X, y = messy_stream(900)
    whole, cut = (
        learn_in_calls(AWEClassifier(by_name(), block_size=200), X, y, size) for size in (900, 50)
    )
    np.testing.assert_array_equal(whole.weights_, cut.weights_)
    np.testing.assert_array_equal(whole.predict_proba(X), cut.predict_proba(X))


def test_gaps_are_filled_only_for_an_estimator_that_needs_it():
    X = np.resize([np.nan, 0, np.nan, 1, np.nan, 2], (300, 1))  # gaps filled by the mean pass for 1
    y = np.isnan(X[:, 0])
    marked = make_pipeline(SimpleImputer(add_indicator=True), LogisticRegression())
    for estimator, score in [(DecisionTreeClassifier(), 1), (marked, 1), (RidgeClassifier(), 0.5)]:
        assert one_model(estimator).fit(X, y).score(X, y) == score


def test_one_hot_columns_are_bounded_and_cover_only_what_was_learned():
    shops = (np.arange(900) % 300).astype(str)[:, None]
    model = one_model(CategoricalNB()).partial_fit(shops, np.arange(900) % 2)
    assert model.estimator_.n_features_in_ == 100
    model.partial_fit(np.resize(shops[:2], (100, 1)), np.arange(100) % 2)
    assert model.estimator_.n_features_in_ == 2
    assert_proper_probabilities(model, shops)


@pytest.mark.parametrize("estimator", [LogisticRegression(), KNeighborsClassifier(), by_name()])
def test_one_row_one_class_and_one_rare_row_are_ordinary(estimator):
    X, y = messy_stream(900)
    X = X[["size", "colour"]]
    mid, top = np.flatnonzero(y == "mid"), np.flatnonzero(y == "top")
    model = AWEClassifier(estimator)
    for rows in ([mid[0]], [top[0]], mid[:120], mid[:100], [*mid[:120], top[1]]):
        assert_proper_probabilities(model.partial_fit(X.iloc[rows], y[rows]), X[:20])


@pytest.mark.parametrize("estimator", [GaussianNB(), KNeighborsClassifier(), CEEPClassifier()])
def test_weights_reach_members_whether_or_not_they_take_any(estimator):
    X, y = numeric_stream(600)
    lying = np.random.default_rng(0).random(600) < 0.6
    model = one_model(estimator).fit(X, y ^ lying, sample_weight=np.where(lying, 0.01, 1))
    assert model.score(X, y) > 0.9


def test_only_an_unseeded_estimator_is_seeded():
    X, y = numeric_stream(200)

    def seed_of(estimator, random_state):
        return one_model(estimator, random_state=random_state).fit(X, y).estimator_.random_state

    assert seed_of(ExtraTreeClassifier(random_state=7), None) == 7
    first, again, other = (seed_of(ExtraTreeClassifier(), seed) for seed in (0, 0, 1))
    assert first == again != other


def test_members_that_keep_learning_outlive_a_new_class():
    X, y = messy_stream(1200)
    model = AUE2Classifier(SGDClassifier(loss="log_loss"), random_state=0)
    learn_in_calls(model, X[["size", "colour"]], y, 150)
    assert model.estimators_[0].t_ > 600
    assert "base" in model.predict(X[["size", "colour"]])


def test_any_failure_of_the_estimator_is_a_value_error_and_changes_nothing(monkeypatch):
    X, y = numeric_stream(200)
    model = AWEClassifier(GaussianNB()).fit(X, y)
    before = joblib.hash(model)
    monkeypatch.setattr(GaussianNB, "predict_proba", lambda self, X: 1 / 0)
    with pytest.raises(ValueError, match=r"GaussianNB.*ZeroDivisionError"):
        model.partial_fit(X, y)
    assert joblib.hash(model) == before


def test_a_members_bad_parameter_is_named_even_on_few_rows():
    X, y = np.eye(4), [0, 1, 0, 1]
    for estimator, cause in [
        (LogisticRegression(C=-1), "'C'"),
        (C45Classifier(max_depth=0), "max_depth"),
        (C45Classifier(categorical_features=[0]), "categorical_features on the AWEClassifier"),
    ]:
        with pytest.raises(ValueError, match=cause):
            AWEClassifier(estimator).fit(X, y)


def text_stream(n_rows):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=n_rows)
    notes = [f"{['fine', 'stolen'][label]} card number {i}" for i, label in enumerate(y)]
    return pd.DataFrame({"note": notes, "amount": rng.random(n_rows)}), y


def by_words():
    words = make_column_transformer((CountVectorizer(vocabulary=["fine", "stolen"]), "note"))
    return make_pipeline(words, LogisticRegression())


@pytest.mark.parametrize(
    "model",
    [
        AWEClassifier(by_words(), n_estimators=2),
        SlidingWindowClassifier(by_words(), window_blocks=3),
        WSECClassifier(by_words(), n_estimators=2),
        IMDWEClassifier(by_words(), n_estimators=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_member_reads_text_that_was_never_seen_in_bounded_memory(model):
    X, y = text_stream(14_000)
    learn_in_calls(model, X[:13_000], y[:13_000], 650)
    assert model.score(X[13_000:], y[13_000:]) == 1
    assert len(model._columns.values(0)) < 7000


def test_text_reaches_members_on_other_threads_and_processes(monkeypatch):
    monkeypatch.setattr(parallel, "MIN_PARALLEL_SECONDS", 0)
    monkeypatch.setattr(parallel, "TILE_ROWS", 100)
    X, y = text_stream(1200)
    with joblib.parallel_config(backend="loky"):
        model = learn_in_calls(AWEClassifier(by_words(), n_jobs=2), X[:900], y[:900], 300)
        assert model.score(X[900:], y[900:]) == 1


def test_a_member_reads_dates_in_their_zone_and_whole_numbers():
    when = pd.date_range("2024-03-01", periods=300, freq="h", tz="Asia/Tokyo")
    X, y = pd.DataFrame({"when": when, "n": np.arange(300)}), when.hour < 6

    def is_night(frame):
        assert frame["n"].dtype == np.int64
        return (frame["when"].dt.hour < 6).to_frame()

    member = make_pipeline(FunctionTransformer(is_night), LogisticRegression())
    assert one_model(member).fit(X, y).score(X, y) == 1


def shops(n_shops):
    rng = np.random.default_rng(0)
    shop = rng.integers(n_shops, size=6000)
    X = pd.DataFrame({"shop": pd.Categorical(shop.astype(str)), "amount": rng.random(6000)})
    return X, rng.random(6000) < rng.random(n_shops)[shop]


def test_histogram_boosting_gets_native_categories():
    X, y = shops(200)
    booster = HistGradientBoostingClassifier(max_iter=5, random_state=0)
    model = one_model(booster).partial_fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), booster.fit(X, y).predict_proba(X))
    X, y = shops(1500)  # more than it takes, so the commonest are kept
    assert one_model(booster).partial_fit(X, y).estimator_.is_categorical_.tolist() == [True, False]


def test_lightgbm_gets_native_categories_however_many():
    booster = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)
    booster.set_params(cat_smooth=1, min_data_per_group=1, random_state=0)
    X, y = shops(1200)
    model = one_model(booster).partial_fit(X.rename(columns={"amount": "amount, net"}), y)
    proba = model.predict_proba(X.rename(columns={"amount": "amount, net"}))
    np.testing.assert_allclose(proba, booster.fit(X, y).predict_proba(X))


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(class_weight={2: 10}),
        make_pipeline(StandardScaler(), LogisticRegression(class_weight={0: 1, 2: 10})),
        GaussianNB(priors=[0.4, 0.4, 0.2]),
    ],
    ids=["class_weight", "nested", "priors"],
)
def test_settings_may_name_a_class_that_a_block_lacks(estimator):
    X, y = numeric_stream(300)
    assert AWEClassifier(estimator).partial_fit(X, y, classes=[0, 1, 2]).score(X, y) > 0.95


def test_scikit_learns_configuration_reaches_workers():
    X, y = numeric_stream(400)
    X = pd.DataFrame(X, columns=list("abcd"))
    member = make_pipeline(
        make_column_transformer((StandardScaler(), ["a", "b"]), verbose_feature_names_out=False),
        make_column_transformer(("passthrough", ["a"])),
        LogisticRegression(),
    )
    with config_context(transform_output="pandas"):
        assert learn_in_calls(AWEClassifier(member, n_jobs=2), X, y, 200).score(X, y) > 0.95
