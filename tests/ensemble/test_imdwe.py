import joblib
import numpy as np
import pandas as pd
import pytest
from imblearn import FunctionSampler, combine, over_sampling, under_sampling
from imblearn.metrics import geometric_mean_score
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from skstream_ep import AWEClassifier, C45Classifier, IMDWEClassifier

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def rows_of(counts, seed=0, shift=3.0):
    """Gaussian classes of these sizes, each shifted along a feature of its own."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    return rng.normal(size=(len(y), 5)) + shift * np.eye(5)[y] * (y > 0)[:, None], y


def learned(blocks, shift=3.0, **parameters):
    model = IMDWEClassifier(random_state=0, **parameters)
    for seed, counts in enumerate(blocks):
        model.partial_fit(*rows_of(counts, seed, shift))
    return model


def g_mean(model, n_classes=2, shift=3.0):
    X, y = rows_of([500] * n_classes, 999, shift)
    return geometric_mean_score(y, model.predict(X))


def mixed_rows(counts, seed):
    """Rare rows are red or blue, never green, whose code lies between theirs."""
    X, y = rows_of(counts, seed)
    rng = np.random.default_rng(seed)
    colour = np.where(y, rng.choice(["red", "blue"], len(y)), "green")
    X[rng.random(X.shape) < 0.1] = np.nan
    frame = pd.DataFrame(X).add_prefix("x").assign(colour=colour, constant=7.0)
    frame.loc[::9, "constant"] = np.nan
    order = [np.flatnonzero(colour == name)[0] for name in ("red", "green", "blue")]
    order = [*order, *np.setdiff1d(np.arange(len(y)), order)]
    return frame.iloc[order], np.array(["ok", "fraud"])[y[order]]


class Recorder(C45Classifier):
    def _learn_all(self, rows):
        self.rows_ = rows
        super()._learn_all(rows)


def test_it_finds_moving_rare_clusters_that_awe_misses():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30_000, 10)), rng.random(30_000) < 0.02
    angle = 2 * np.pi * (np.arange(30_000) / 100_000 + rng.integers(3, size=30_000) / 3)
    X[y, :2] = 0.4 * X[y, :2] + 1.8 * np.column_stack([np.cos(angle), np.sin(angle)])[y]
    X[y, 2] += 1
    scores, model = [], IMDWEClassifier(random_state=0)
    for each in (model, AWEClassifier()):
        predicted = [
            each.partial_fit(X[i - 1000 : i], y[i - 1000 : i]).predict(X[i : i + 1000])
            for i in range(1000, 30_000, 1000)
        ]
        scores.append(geometric_mean_score(y[1000:], np.concatenate(predicted)))
    assert scores[0] > max(0.8, scores[1] + 0.1)
    assert set(model.feature_importances_.argsort()[-3:]) == {0, 1, 2}


def test_weights_are_the_class_balanced_error_on_the_untouched_block():
    model = learned([[200, 20]], estimator=GaussianNB())
    X, y = rows_of([200, 10], 1)
    squares = (1 - model.estimators_[0].predict_proba(X)[np.arange(210), y]) ** 2
    errors = [(3 * 0.25 + squares[y == c].sum()) / (3 + np.sum(y == c)) for c in (0, 1)]
    np.testing.assert_allclose(model.partial_fit(X, y).weights_, [0.25 - np.mean(errors)] * 2)


def test_memory_comes_first_then_smote_and_the_mix_says_so():
    model = learned([[985, 15]], estimator=Recorder())
    assert model.class_mix_.loc[1].tolist() == [15, 15, 0, 25, 40]
    mix = model.partial_fit(*rows_of([990, 10], 1)).class_mix_
    assert mix.columns.tolist() == ["block", "fresh", "remembered", "synthetic", "trained"]
    assert mix.loc[1].tolist() == [10, 10, 15, 15, 40]
    assert mix.loc[0].tolist() == [990, 70, 30, 0, 100]
    rows = model.estimators_[-1].rows_
    assert sorted(np.bincount(rows.y)) == [40, 100]
    np.testing.assert_allclose(rows.class_weights(), [70, 70])


@pytest.mark.parametrize(
    ("parameters", "trained", "synthetic"),
    [
        ({}, [100, 40], 0),
        ({"min_class_rows": 60}, [150, 60], 10),
        ({"sampling_ratio": 1}, [40, 40], 0),
        ({"memory_size": 0}, [100, 40], 30),
    ],
)
def test_sizes(parameters, trained, synthetic):
    mix = learned([[990, 10]] * 6, **parameters).class_mix_
    assert mix["trained"].tolist() == trained
    assert mix["synthetic"].tolist() == [0, synthetic]


def test_n_estimators_bounds_the_members():
    assert len(learned([[300, 20]] * 8, n_estimators=6).estimators_) == 6


def test_synthetic_rows_lie_between_real_ones():
    X, y = rows_of([300, 8])
    X[y == 1] = np.arange(8.0)[:, None] * [1, 2, 3, 4, 5]
    rows = IMDWEClassifier(Recorder(), random_state=0).fit(X, y).estimators_[0].rows_
    rare = rows.X[rows.y == np.bincount(rows.y).argmin()]
    assert len(np.unique(rare[:, 0])) == 40
    assert rare[:, 0].min() == 0 and rare[:, 0].max() == 7
    np.testing.assert_allclose(rare, rare[:, :1] * [1, 2, 3, 4, 5])


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
def test_blocks_with_zero_to_five_minority_rows(estimator):
    model = learned([[300, n] for n in (0, 1, 0, 2, 5, 3, 4, 0, 0, 0, 0, 0)], estimator=estimator)
    assert g_mean(model) > 0.85


def test_several_rare_classes():
    model = learned([[980, 12, 6, 2]] * 10)
    assert g_mean(model, 4) > 0.8
    assert model.class_mix_["trained"].tolist() == [100, 40, 40, 40]


def test_a_minority_that_becomes_the_majority():
    model = learned([[490, 10]] * 5 + [[250, 250]] + [[10, 490]] * 5)
    assert model.class_mix_["trained"].tolist() == [40, 100]
    assert g_mean(model) > 0.88


def test_a_class_that_is_renamed_stops_being_predicted():
    model = learned([[180, 20]] * 5)
    for seed in range(40):
        X, y = rows_of([180, 20], seed)
        model.partial_fit(X, 2 * y)
    assert 1 not in model.predict(X)


def test_drift_of_the_minority_alone_is_seen_and_followed():
    model = learned([[980, 20]] * 15)
    assert model.drift_points_ == []
    for seed in range(4):
        model.partial_fit(*rows_of([980, 20], 100 + seed, shift=-3))
    assert g_mean(model, shift=-3) > 0.88
    assert 15_000 <= model.drift_points_[0] < 18_000


SAMPLERS = [
    {},
    *(
        {"over_sampler": sampler}
        for sampler in (
            over_sampling.SMOTE(),
            over_sampling.SMOTE(sampling_strategy={"fraud": 70}),
            over_sampling.SMOTE(sampling_strategy=0.3),
            over_sampling.SMOTENC(categorical_features=["colour"]),
            over_sampling.SMOTENC(categorical_features="auto"),
            over_sampling.SMOTEN(),
            over_sampling.ADASYN(),
            over_sampling.BorderlineSMOTE(),
            over_sampling.SVMSMOTE(),
            over_sampling.KMeansSMOTE(),
            over_sampling.RandomOverSampler(shrinkage=0.5),
            combine.SMOTEENN(),
            combine.SMOTETomek(),
        )
    ),
    *(
        {"under_sampler": sampler}
        for sampler in (
            under_sampling.RandomUnderSampler(),
            under_sampling.ClusterCentroids(),
            under_sampling.NearMiss(version=2),
            under_sampling.TomekLinks(),
            under_sampling.EditedNearestNeighbours(),
            under_sampling.OneSidedSelection(),
            under_sampling.InstanceHardnessThreshold(estimator=LogisticRegression()),
        )
    ),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("sampler", SAMPLERS, ids=lambda sampler: str([*sampler.values()]))
def test_any_sampler_on_mixed_columns_invents_no_category(sampler):
    model = IMDWEClassifier(Recorder(), random_state=0, **sampler)
    for seed, n_rare in enumerate([4, 10, 12]):
        X, y = mixed_rows([200, n_rare], seed + 1)
        rows = model.partial_fit(X, y).estimators_[-1].rows_
        assert set(rows.X[rows.y == 0, 5]) == {0, 2}
        assert set(rows.X[rows.y == 1, 5]) == {1}
        assert np.isnan(rows.X[:, :5]).any()
        np.testing.assert_allclose(np.nan_to_num(rows.X[:, 6], nan=7), 7)
    assert geometric_mean_score(y, model.predict(X)) > 0.8
    assert not any(hasattr(each, "sampling_strategy_") for each in sampler.values())


def test_a_sampler_gets_the_sizes_unless_it_has_its_own():
    def trained(**samplers):
        model = learned([[400, 10]], **samplers)
        assert model.n_sampler_refusals_ == 0
        return model.class_mix_["trained"].tolist()

    smote, near_miss = over_sampling.SMOTE, under_sampling.NearMiss
    assert trained(over_sampler=smote(), under_sampler=near_miss()) == [100, 40]
    assert trained(over_sampler=smote(sampling_strategy={1: 70})) == [100, 70]
    assert trained(under_sampler=near_miss(sampling_strategy=0.25)) == [160, 40]


def test_the_default_stands_in_for_a_sampler_that_declines():
    model = learned([[400, 3]], over_sampler=over_sampling.SMOTE())
    assert model.n_sampler_refusals_ == 1
    assert model.class_mix_.loc[1, "trained"] == 40
    with pytest.warns(UserWarning, match="over_sampler keeps declining"):
        learned([[400, 3]] * 10, over_sampler=over_sampling.SMOTE(k_neighbors=99))
    with pytest.warns(UserWarning, match="typo"):
        learned([[400, 30]] * 10, over_sampler=over_sampling.SMOTE(sampling_strategy={"typo": 50}))


def test_a_broken_sampler_is_named_and_changes_nothing():
    def broken(X, y):
        raise ValueError("no licence")

    model = learned([[400, 10]])
    for sampler, cause in [
        (over_sampling.SMOTE(k_neighbors=-1), "k_neighbors"),
        (FunctionSampler(func=broken), "no licence"),
    ]:
        before = joblib.hash(model.set_params(over_sampler=sampler).class_mix_), model.n_rows_
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(*rows_of([400, 10]))
        assert (joblib.hash(model.class_mix_), model.n_rows_) == before


def test_a_pipeline_member_sees_the_users_columns():
    picker = make_column_transformer(("passthrough", ["x1"]))
    X, y = rows_of([500, 15])
    frame = pd.DataFrame(X).add_prefix("x")
    model = IMDWEClassifier(make_pipeline(picker, LogisticRegression()), random_state=0)
    assert geometric_mean_score(y, model.fit(frame, y).predict(frame)) > 0.85


@pytest.mark.parametrize(
    ("name", "size", "least"), [("bank_marketing", 500, 0.8), ("ozone", 100, 0.66)]
)
def test_real_streams(shared, name, size, least):
    X = pd.read_parquet(shared / "data" / "streams" / f"{name}.parquet")
    y, model = X.pop("target").to_numpy(), IMDWEClassifier(random_state=0)
    predicted = [
        model.partial_fit(X[i - size : i], y[i - size : i]).predict(X[i : i + size])
        for i in range(size, len(y), size)
    ]
    assert geometric_mean_score(y[size:], np.concatenate(predicted)) > least
