import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from imblearn import FunctionSampler
from imblearn.combine import SMOTEENN
from imblearn.over_sampling import ADASYN, SMOTE, BorderlineSMOTE, RandomOverSampler
from imblearn.under_sampling import ClusterCentroids, NearMiss, RandomUnderSampler, TomekLinks
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.feature_selection import VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from skstream_ep import (
    AWEClassifier,
    MultiHorizonClassifier,
    StreamFeatures,
    StreamPipeline,
    ThresholdClassifier,
    prequential,
    prequential_scorer,
)
from skstream_ep.streams import Agrawal
from tests.contract import every_classifier, learn_in_calls, make, numeric_stream
from tests.evaluation.doubles import Spy

X, y = numeric_stream(1000)
NUMBERED, RARE = np.arange(1000.0)[:, None], (np.arange(1000) % 10 == 3).astype(int)


def chain(*steps, **options):
    return StreamPipeline([(f"step{i}", step) for i, step in enumerate(steps)], **options)


@every_classifier
def test_every_classifier_runs_in_pipelines_and_searches(kind):
    steps = [("scale", StandardScaler()), ("clf", make(kind, n_estimators=3))]
    plain = clone(Pipeline(steps)).fit(X[:400], y[:400])
    search = GridSearchCV(
        StreamPipeline(steps),
        {"scale__with_mean": [True, False]},
        cv=TimeSeriesSplit(2, test_size=100),
        scoring=prequential_scorer("balanced_accuracy", block_size=50),
        error_score="raise",
    ).fit(X[:400], y[:400])
    best = search.best_estimator_
    assert search.best_score_ > 0.85
    assert plain.score(X[600:], y[600:]) > 0.85
    assert best.partial_fit(X[400:600], y[400:600]).score(X[600:], y[600:]) > 0.85
    assert learn_in_calls(clone(best), X[:300], y[:300], 150).score(X[600:], y[600:]) > 0.85


def test_fit_equals_scikit_learns_and_fits_the_steps_in_place():
    scaler, weight = StandardScaler(), np.linspace(0.1, 2, 1000)
    ours = chain(scaler, "passthrough", PCA(2), GaussianNB())
    theirs = clone(Pipeline(ours.steps)).fit(X, y, step3__sample_weight=weight)
    for name in ["sample_weight", "step3__sample_weight"]:
        ours.fit(X, y, **{name: weight})
        assert_array_equal(ours.predict_log_proba(X), theirs.predict_log_proba(X))
    assert is_classifier(ours)
    assert_allclose(scaler.mean_, X.mean(axis=0))
    assert_array_equal(ours[:-1].transform(X), theirs[:-1].transform(X))
    assert_array_equal(ours[1:].predict(scaler.transform(X)), theirs.predict(X))


@pytest.mark.parametrize(
    ("own_size", "classifiers_size", "call", "first"),
    [(None, None, 1, 100), (None, None, 40, 120), (None, None, 250, 250), (None, 200, 330, 200),
     (150, 200, 7, 150)],
)  # fmt: skip
def test_transformers_are_fixed_by_the_first_full_block(own_size, classifiers_size, call, first):
    model = AWEClassifier(block_size=classifiers_size, random_state=0)
    pipeline = chain(StandardScaler(), clone(model), block_size=own_size)
    learn_in_calls(pipeline, X[:600], y[:600], call)
    scaled = StandardScaler().fit(X[:first]).transform(X)
    assert_allclose(pipeline[:-1].transform(X), scaled)
    learn_in_calls(model, scaled[:600], y[:600], call)
    assert_allclose(pipeline.predict_proba(X), model.predict_proba(scaled))


@pytest.mark.parametrize("step", [StandardScaler(), PCA(3), VarianceThreshold(), SMOTE()], ids=str)
def test_it_predicts_after_every_row(step):
    pipeline = chain(clone(step), AWEClassifier())
    for i in range(30):
        pipeline.partial_fit(X[i : i + 1], y[i : i + 1])
        assert_array_equal(pipeline.classes_, np.unique(y[: i + 1]))
        assert_allclose(pipeline.predict_proba(X[:3]).sum(axis=1), 1)
    assert pipeline.score(X, y) > 0.85


def test_a_draft_without_transformers_answers_by_class_shares():
    pipeline = chain(PCA(4), SGDClassifier(loss="log_loss", alpha=0.01, random_state=0))
    pipeline.partial_fit(X[:3], ["b", "b", "a"], classes=["a", "b"])
    assert pipeline.predict(X[:2]).tolist() == ["b", "b"]
    assert_allclose(np.exp(pipeline.predict_log_proba(X[:1])), [[1 / 3, 2 / 3]])
    assert pipeline.decision_function(X[:1]) > 0
    pipeline.partial_fit(X[3:200], np.array(["a", "b"])[y[3:200]])
    assert pipeline.score(X, np.array(["a", "b"])[y]) > 0.9


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def test_a_strict_encoder_with_sparse_output_works_row_by_row(convert):
    frame, labels = Agrawal(2).take(140)
    columns = ColumnTransformer(
        [("hot", OneHotEncoder(), ["elevel"]), ("scale", StandardScaler(), ["age"])],
        sparse_threshold=1,
    )
    frame = convert(frame[["elevel", "age"]].astype({"elevel": str}))
    result = prequential({"m": chain(columns, AWEClassifier())}, frame, labels, block_size=1)
    assert len(result.models["m"][:-1].get_feature_names_out()) == 6
    assert result.summary().rows["m"] == 139


def test_documents_are_rows():
    texts, labels = ["good fine", "bad poor"] * 60, [1, 0] * 60
    pipeline = learn_in_calls(
        chain(HashingVectorizer(n_features=64), AWEClassifier()), texts, labels, 50
    )
    assert pipeline.predict(["fine good", "poor bad"]).tolist() == [1, 0]
    with pytest.raises(ValueError, match="1,048,576 sparse columns"):
        chain(HashingVectorizer(), AWEClassifier()).fit(texts, labels)


def test_updating_reaches_nested_transformers():
    columns = ColumnTransformer(
        [
            ("inner", make_pipeline(SimpleImputer(), StandardScaler()), [0, 1]),
            ("union", make_union(PCA(1), MaxAbsScaler()), [2]),
            ("unused", StandardScaler(), []),
        ],
        remainder=StandardScaler(),
    )
    for update, n_rows in [(True, 1000), (False, 200)]:
        pipeline = chain(clone(columns), AWEClassifier(), update_transformers=update)
        fitted = learn_in_calls(pipeline, X, y, 200)[0].named_transformers_
        assert_allclose(fitted["inner"][1].mean_, X[:n_rows, :2].mean(axis=0))
        assert fitted["union"].transformer_list[1][1].n_samples_seen_ == n_rows
        assert_allclose(fitted["remainder"].mean_, X[:n_rows, 3].mean())


def test_fitted_steps_are_kept():
    plain = make_pipeline(StandardScaler(), GaussianNB()).fit(X[:500], y[:500])
    assert StreamPipeline(plain.steps).partial_fit(X[500:], y[500:])[1].class_count_.sum() == 1000
    frozen = chain(FrozenEstimator(plain[0]), AWEClassifier()).partial_fit(X[500:], y[500:])
    assert_allclose(frozen[0].mean_, X[:500].mean(axis=0))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_samplers_balance_each_block_in_stream_order_and_skip_prediction(method):
    pipeline = chain(RandomUnderSampler(), Spy(), block_size=200)
    getattr(pipeline, method)(NUMBERED, RARE, *([[0, 1]] if method == "partial_fit" else []))
    (learned,) = np.array(pipeline[-1].rows("learn"), dtype=int)
    assert (np.diff(learned) > 0).all()
    assert np.bincount(2 * (learned // 200) + RARE[learned]).tolist() == [20] * 10
    assert len(pipeline.predict(NUMBERED)) == len(pipeline[:-1].transform(NUMBERED)) == 1000


def test_invented_rows_are_spread_through_the_block():
    pipeline = chain(SMOTE(), Spy()).partial_fit(NUMBERED + 1e4 * RARE[:, None], RARE, [0, 1])
    (learned,) = np.array(pipeline[-1].rows("learn"))
    assert (learned > 1e4).reshape(-1, 10).sum(axis=1).tolist() == [5] * 180


@pytest.mark.parametrize(
    "sampler",
    [SMOTE(), SMOTE(sampling_strategy=0.5), ADASYN(), BorderlineSMOTE(), SMOTEENN(), NearMiss(),
     RandomOverSampler(), RandomUnderSampler(sampling_strategy=0.5), TomekLinks(),
     ClusterCentroids(), RandomUnderSampler(sampling_strategy={0: 20, 1: 20})],
    ids=str,
)  # fmt: skip
def test_blocks_that_a_sampler_refuses_are_learned_as_they_are(sampler):
    pipeline = chain(clone(sampler), GaussianNB())
    with pytest.warns(UserWarning, match="without resampling"):
        pipeline.partial_fit(X[:100], np.zeros(100, int), classes=[0, 1])
    assert pipeline.n_unsampled_blocks_ == 1
    for n_rare in [1, 2, 5, 6, 50, 99]:
        learned = pipeline[-1].class_count_.sum()
        pipeline.partial_fit(X[:100], (np.arange(100) < n_rare).astype(int))
        assert pipeline[-1].class_count_.sum() > learned


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame], ids=["array", "frame"])
def test_the_model_depends_on_neither_calls_nor_pickling_nor_the_callers_arrays(convert):
    steps = StandardScaler(), SMOTE(random_state=0), AWEClassifier(random_state=0, block_size=150)
    pipeline = chain(*steps, update_transformers=True)
    expected = clone(pipeline).partial_fit(convert(X), y).predict_proba(convert(X))
    for start in range(0, 1000, 40):
        rows, labels = X[start : start + 40].copy(), y[start : start + 40].copy()
        pipeline.partial_fit(convert(rows), labels)
        rows[:], labels[:] = 0, 0
        pipeline = pickle.loads(pickle.dumps(pipeline))
    assert_allclose(pipeline.predict_proba(convert(X)), expected)


def test_weights_and_arrow_tables_are_gathered():
    pipeline = chain(AWEClassifier(block_size=100, random_state=0))
    table, weight = pa.table(dict(zip("abcd", X.T, strict=True))), np.repeat([9.0, 1], 50)
    pipeline.partial_fit(table[:50], y[:50], sample_weight=9).partial_fit(table[50:100], y[50:100])
    alone = clone(pipeline[0]).partial_fit(X[:100], y[:100], sample_weight=weight)
    assert_array_equal(pipeline.predict_proba(table), alone.predict_proba(X))


@pytest.mark.parametrize("n_learned", [0, 20, 130])
@pytest.mark.parametrize("n_bad", [1, 150])
@pytest.mark.parametrize("step", [StandardScaler(), RandomUnderSampler(random_state=0)], ids=str)
def test_bad_rows_leave_the_pipeline_as_it_was(step, n_learned, n_bad):
    pipeline = chain(clone(step), AWEClassifier(random_state=0, block_size=100))
    expected = clone(pipeline).partial_fit(X[:300], y[:300]).predict_proba(X)
    learn_in_calls(pipeline, X[:n_learned], y[:n_learned], 200)
    infinite, unlabelled = X[:n_bad].copy(), y[:n_bad].astype(float)
    infinite[-1, 0], unlabelled[-1] = np.inf, np.nan
    faults = [(infinite, y[:n_bad]), (X[:n_bad], unlabelled), (X[:n_bad], y[: n_bad + 1])]
    if n_learned:
        faults += [(X[:n_bad, :3], y[:n_bad]), (X[:n_bad], np.full(n_bad, "a"))]
    for rows, labels in faults:
        with pytest.raises(ValueError, match=r"infinity|NaN|rows|features|columns|mix text"):
            pipeline.partial_fit(rows, labels)
    pipeline.partial_fit(X[n_learned:300], y[n_learned:300])
    assert_array_equal(pipeline.predict_proba(X), expected)


def test_adapt_gets_transformed_rows_and_exists_only_where_the_classifier_has_it():
    pipeline = chain(MaxAbsScaler(), RandomOverSampler(), Spy())
    pipeline.partial_fit(NUMBERED[:101], RARE[:101], classes=[0, 1])
    assert pipeline.adapt([[50.0]]) is pipeline
    assert pipeline[-1].rows("adapt") == [[0.5]]
    assert not hasattr(chain(GaussianNB()), "adapt")
    assert not hasattr(chain(LogisticRegression()), "partial_fit")


@pytest.mark.parametrize(
    ("pipeline", "params", "cause"),
    [
        (chain(StandardScaler()), {}, "must be a classifier"),
        (chain(GaussianNB(), block_size=0), {}, "block_size"),
        (chain(PCA(), GaussianNB(), update_transformers=True), {}, "no transformer has"),
        (chain(SMOTE(k_neighbors=0), GaussianNB()), {}, "k_neighbors"),
        (chain(SMOTE(), GaussianNB()), {"sample_weight": 2}, "'step0' cannot honour"),
        (chain(Spy()), {"sample_weight": 2}, "'step0' cannot honour"),
        (chain(GaussianNB()), {"groups": y}, "takes only"),
    ],
)
def test_bad_settings_are_named(pipeline, params, cause):
    with pytest.raises(ValueError, match=cause):
        pipeline.fit(X, y, **params)
    with pytest.raises(NotFittedError):
        pipeline.predict(X)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas], ids=["polars", "arrow"])
@pytest.mark.parametrize(
    "sampler", [SMOTE(random_state=0), RandomOverSampler(random_state=0)], ids=str
)
def test_samplers_take_any_frame(sampler, convert):
    frame = pd.DataFrame(X, columns=list("abcd"))
    pipeline = chain(sampler, AWEClassifier(random_state=0), block_size=200)
    expected = learn_in_calls(clone(pipeline), frame, RARE, 130).predict_proba(frame)
    learn_in_calls(pipeline, convert(frame), RARE, 130)
    assert_array_equal(pipeline.predict_proba(convert(frame)), expected)
    assert pipeline[-1].feature_names_in_.tolist() == list("abcd")


@pytest.mark.parametrize(
    ("sampler", "rows", "labels", "cause"),
    [
        (SMOTE(), np.where(X > 7, np.nan, X), RARE, "NaN"),
        (SMOTE(sampling_strategy=0.5), X, RARE + y, "only when the type of target is binary"),
        (FunctionSampler(func=lambda X, y: int("oops")), X, RARE, "oops"),
    ],
)
def test_a_samplers_other_errors_are_raised(sampler, rows, labels, cause):
    with pytest.raises(ValueError, match=cause):
        chain(sampler, AWEClassifier()).fit(rows, labels)


def test_rows_sorted_by_class_are_still_resampled():
    order = np.argsort(RARE)
    pipeline = chain(RandomUnderSampler(), GaussianNB(), block_size=200).fit(X[order], RARE[order])
    assert pipeline[-1].class_count_.tolist() == [100, 100]


@pytest.mark.parametrize(
    "step",
    [PCA(4), ColumnTransformer([("pca", make_pipeline(PCA(4)), [0, 1, 2, 3])])],
    ids=["flat", "nested"],
)
def test_bad_rows_are_told_from_too_few_rows(step):
    pipeline = chain(clone(step), GaussianNB()).partial_fit(X[:1], y[:1])
    for bad in [X[:1] * np.nan, np.array([["a"] * 4]), X[:1, :3]]:
        with pytest.raises(ValueError, match=r"NaN|convert|numeric|columns"):
            pipeline.partial_fit(bad, y[:1])
        with pytest.raises(ValueError, match=r"NaN|convert|numeric|columns"):
            pipeline.predict(bad)
    assert pipeline.partial_fit(X[1:], y[1:], classes=[0, 1])[-1].class_count_.sum() == 1000


@pytest.mark.parametrize("name", [True, "cost"])
def test_metadata_is_routed_as_in_scikit_learns_pipeline(name):
    weight = np.linspace(0.1, 2, 1000) * (1 + 5 * y)
    given = {"sample_weight" if name is True else name: weight}
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=name)
        bayes = GaussianNB().set_fit_request(sample_weight=False)
        bayes.set_score_request(sample_weight=name).set_partial_fit_request(sample_weight=name)
        ours = chain(scaler, bayes, block_size=1000)
        theirs = clone(Pipeline(ours.steps)).fit(X, y, **given)
        assert_array_equal(ours.fit(X, y, **given).predict_proba(X), theirs.predict_proba(X))
        assert ours.score(X, RARE, **given) == np.average(ours.predict(X) == RARE, weights=weight)
        search = {"scoring": get_scorer("accuracy").set_score_request(sample_weight=False), "cv": 2}
        folds = [cross_val_score(each, X, RARE, params=given, **search) for each in (ours, theirs)]
        assert_array_equal(*folds)
        streamed = clone(ours)
        for rows in np.split(np.arange(1000), 4):
            streamed.partial_fit(X[rows], y[rows], [0, 1], **dict.fromkeys(given, weight[rows]))
        assert_allclose(streamed[0].mean_, np.average(X, axis=0, weights=weight))
        assert_allclose(streamed[1].class_count_, np.bincount(y, weight))
        with pytest.raises(UnsetMetadataPassedError):
            chain(StandardScaler(), GaussianNB()).fit(X, y, sample_weight=weight)


def test_keywords_reach_any_step_without_routing():
    pipeline = chain(StandardScaler(), GaussianNB()).fit(X, y, step0__sample_weight=y)
    assert_allclose(pipeline[0].mean_, X[y == 1].mean(axis=0))


class History(TransformerMixin, BaseEstimator):
    """Gives each row the number of rows that were learned before it."""

    def fit(self, X, y):
        self.n_rows_ = len(y)
        return self

    def fit_transform(self, X, y):
        return np.arange(self.fit(X, y).n_rows_)[:, None]

    def partial_fit_transform(self, X, y, classes=None):
        self.n_rows_ = getattr(self, "n_rows_", 0) + len(y)
        return np.arange(self.n_rows_ - len(y), self.n_rows_)[:, None]

    def transform(self, X):
        return np.full((len(X), 1), self.n_rows_)


@pytest.mark.parametrize("call", [7, 150, 1000])
@pytest.mark.parametrize(
    "step",
    [
        History(),
        make_pipeline(StandardScaler(), History()),
        make_union(History(), StandardScaler(), n_jobs=2),
        ColumnTransformer([("history", make_pipeline(History()), [1])], remainder="passthrough"),
    ],
    ids=["alone", "pipeline", "union", "columns"],
)
def test_a_learning_transformer_sees_each_row_once_and_in_order(step, call):
    pipeline = chain(clone(step), Spy(), block_size=120)
    with parallel_config("threading"):
        for start in range(0, 1000, call):
            pipeline.partial_fit(
                X[start : start + call], y[start : start + call], None if start else [0, 1]
            )
    assert np.concatenate(pipeline[-1].rows("learn")).tolist() == list(range(1000))
    assert pipeline[:-1].transform(X[:1])[0, 0] == 1000


def test_a_learning_transformer_learns_no_refused_rows_and_follows_no_sampler():
    columns = ColumnTransformer([("history", History(), [1])], remainder="passthrough")
    for last, labels in [(AWEClassifier(), y * np.nan), (GaussianNB(), y + 5)]:
        pipeline = chain(clone(columns), last).partial_fit(X, y, classes=[0, 1])
        for bad in [(X * [np.inf, 1, 1, 1], y), (X, labels)]:
            with pytest.raises(ValueError, match=r"infinity|NaN|are new"):
                pipeline.partial_fit(*bad)
        assert pipeline[:-1].transform(X[:1])[0, 0] == 1000
    with pytest.raises(ValueError, match="Put the sampler 'step0' after 'step1'"):
        chain(RandomOverSampler(), History(), GaussianNB()).fit(X, y)


@pytest.mark.parametrize("is_nested", [False, True])
def test_stream_features_learn_late_identifiers_without_leaking(is_nested):
    rng = np.random.default_rng(0)
    card = np.arange(8000) // 8 + rng.integers(200, size=8000)
    frame = pd.DataFrame({"card": card.astype(str), "amount": rng.random(8000)})
    step = StreamFeatures()
    if is_nested:
        step = ColumnTransformer([("history", step, ["card"])], remainder="passthrough")
        step.set_output(transform="pandas")
    for labels, low, high in [
        (rng.random(1200)[card] < 0.5, 0.75, 1),
        (rng.random(8000) < 0.5, 0.45, 0.55),
    ]:
        result = prequential(
            {"m": chain(clone(step), AWEClassifier(random_state=0))}, frame, labels, block_size=250
        )
        assert low < result.summary().accuracy["m"] < high


def test_sparse_output_stays_sparse_for_a_classifier_that_takes_it():
    texts, labels = ["good fine", "bad poor"] * 150, [1, 0] * 150
    for last in [
        MultiHorizonClassifier(random_state=0),
        ThresholdClassifier(MultiHorizonClassifier(random_state=0)),
    ]:
        pipeline = learn_in_calls(chain(HashingVectorizer(), last), texts, labels, 150)
        assert pipeline.predict(["fine good", "poor bad"]).tolist() == [1, 0]
        assert pipeline[-1].n_features_in_ == 2**20


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"step0__scale__with_mean": False}, "with_mean was changed"),
        ({"step0": MaxAbsScaler()}, "Step 'step0' was changed"),
        ({"step0": "passthrough"}, "Step 'step0' was changed"),
        ({"step2__categorical_features": [0]}, "categorical_features was changed"),
        ({"block_size": 0}, "block_size"),
    ],
)
def test_a_change_that_cannot_take_effect_is_refused_by_name(change, cause):
    columns = ColumnTransformer([("scale", StandardScaler(), [0, 1])])
    pipeline = chain(columns, RandomUnderSampler(), AWEClassifier()).partial_fit(X, y)
    pipeline = pickle.loads(pickle.dumps(pipeline)).partial_fit(X, y)
    with pytest.raises(ValueError, match=cause):
        pipeline.set_params(**change).partial_fit(X[:5], y[:5])


def test_the_pipelines_own_settings_and_the_samplers_take_effect():
    pipeline = chain(StandardScaler(), RandomUnderSampler(), GaussianNB(), block_size=500)
    pipeline.partial_fit(X[:900], RARE[:900], classes=[0, 1])
    pipeline.set_params(block_size=100, update_transformers=True, step1__sampling_strategy=0.5)
    pipeline.partial_fit(X[900:], RARE[900:]).partial_fit(X[:0], y[:0])
    assert pipeline[0].n_samples_seen_ == 1000
    assert pipeline[-1].class_count_.tolist() == [150, 100]


class Interrupted(GaussianNB):
    """Gets a Ctrl-C when it is given 777 rows."""

    def _partial_fit(self, X, *arguments, **options):
        if len(X) == 777:
            signal.raise_signal(signal.SIGINT)
        return super()._partial_fit(X, *arguments, **options)


def test_ctrl_c_leaves_the_pipeline_as_before_fit_or_as_after_partial_fit():
    pipeline = chain(StandardScaler(), Interrupted(), update_transformers=True).fit(X, y)
    before = pipeline.predict_proba(X)
    with pytest.raises(KeyboardInterrupt):
        pipeline.fit(X[:777] + 9, y[:777])
    assert_array_equal(pipeline.predict_proba(X), before)
    with pytest.raises(KeyboardInterrupt):
        pipeline.partial_fit(X[:777], y[:777])
    assert pipeline[0].n_samples_seen_ == pipeline[1].class_count_.sum() == 1777


def test_a_reading_thread_sees_whole_states():
    pipeline = chain(StandardScaler(), GaussianNB(), update_transformers=True).fit(X, y)
    twin = pickle.loads(pickle.dumps(pipeline))
    states = {twin.predict_proba(X).tobytes()}
    states |= {twin.partial_fit(X + n, y).predict_proba(X).tobytes() for n in range(60)}
    with ThreadPoolExecutor(1) as pool:
        learning = pool.submit(lambda: [pipeline.partial_fit(X + n, y) for n in range(60)])
        while not learning.done():
            assert pipeline.predict_proba(X).tobytes() in states
    learning.result()
