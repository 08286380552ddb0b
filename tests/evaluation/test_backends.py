"""The same calls give the same scores serially, on processes and on a Dask cluster."""

import os
import threading

import pytest
from imblearn.under_sampling import RandomUnderSampler
from joblib import parallel_config
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn import config_context, get_config
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

from skstream_ep import AWEClassifier, StreamPipeline, prequential, prequential_scorer
from skstream_ep._utils import parallel as _parallel
from skstream_ep.evaluation import METRICS
from skstream_ep.streams import SEA, Hyperplane

X, y = Hyperplane().take(900)
MODELS = {"awe": AWEClassifier(random_state=0), "nb": GaussianNB()}


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"allowed_failures": 0},
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture(params=["loky", "dask"])
def on_workers(request):
    """Make a call through the backend, checking that Dask's workers really had a part."""

    def n_tasks_run():
        return client.cluster.scheduler.n_tasks

    def call(function):
        before = client and n_tasks_run()
        with parallel_config(backend=request.param, n_jobs=2):
            result = function()
        assert not client or n_tasks_run() > before
        return result

    client = request.getfixturevalue("client") if request.param == "dask" else None
    return call


def test_a_search(on_workers):
    def search():
        steps = [("scale", StandardScaler()), ("sample", RandomUnderSampler(random_state=0))]
        return GridSearchCV(
            StreamPipeline([*steps, ("clf", MODELS["awe"])], block_size=150),
            {"clf__n_estimators": [1, 4], "clf__block_size": [100]},
            cv=TimeSeriesSplit(2),
            scoring=prequential_scorer("roc_auc", block_size=100),
            error_score="raise",
        ).fit(X, y)

    serial, parallel = search().cv_results_, on_workers(search).cv_results_
    assert len(set(serial["mean_test_score"])) == 2
    for fold in ["split0_test_score", "split1_test_score"]:
        assert_array_equal(parallel[fold], serial[fold])


def test_many_runs(on_workers):
    def scores():
        streams = {"sea": lambda seed: SEA(random_state=seed).blocks(200, 600), "plane": (X, y)}
        comparison = prequential(MODELS, streams, seeds=2, block_size=200)
        return comparison.scores()[["stream", "seed", "model", *METRICS]]

    assert_frame_equal(on_workers(scores), scores())


def test_one_pass_shared_by_two_models(on_workers):
    def scores():
        return prequential(MODELS, X, y, block_size=200, delay=50).summary()[list(METRICS)]

    assert_frame_equal(on_workers(scores), scores())


def test_an_ensembles_members(on_workers, monkeypatch):
    def proba():
        model = AWEClassifier(GaussianNB(), block_size=450, n_jobs=2, random_state=0)
        return model.fit(X, y).predict_proba(X)

    expected = proba()
    monkeypatch.setattr(_parallel, "MIN_PARALLEL_SECONDS", 0)
    assert_array_equal(on_workers(proba), expected)


def test_scikit_learns_configuration_reaches_the_workers(on_workers):
    def stream(seed):
        assert get_config()["transform_output"] == "pandas"
        return X, y

    with config_context(transform_output="pandas"):
        assert not on_workers(lambda: prequential(GaussianNB(), stream, seeds=2)).errors


def test_a_workers_warnings_reach_the_caller(on_workers):
    with pytest.warns(UserWarning, match="No scored row has pos_label=7"):
        on_workers(lambda: prequential(GaussianNB(), {"plane": (X, y)}, pos_label=7))


@pytest.mark.parametrize("trouble", ["fails", "cannot travel", "kills its worker"])
def test_a_troubled_run_loses_no_other(on_workers, trouble):
    lock = threading.Lock()
    troubled = {
        "fails": lambda seed: 1 / 0,
        "cannot travel": lambda seed: lock,
        "kills its worker": lambda seed: os._exit(1),
    }

    def scores():
        with pytest.warns(RuntimeWarning, match="'bad'"):
            return prequential(GaussianNB(), {"good": (X, y), "bad": troubled[trouble]}).scores()

    assert on_workers(scores).accuracy.isna().tolist() == [False, True]
