"""The same calls give the same scores serially, on processes and on a Dask cluster."""

import threading

import numpy as np
import pytest
from imblearn.under_sampling import RandomUnderSampler
from joblib import parallel_config
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

from skstream_ep import AWEClassifier, StreamPipeline, _parallel, prequential, prequential_scorer
from skstream_ep.evaluation import METRICS
from skstream_ep.streams import SEA, Hyperplane
from tests.evaluation.doubles import Spy

X, y = Hyperplane().take(900)
MODELS = {"awe": AWEClassifier(random_state=0), "nb": GaussianNB()}


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture(params=["loky", "dask"])
def on_workers(request):
    """Make a call through the backend, checking that Dask's workers really had a part."""

    def n_tasks_run():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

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


def test_a_stream_that_cannot_travel_loses_no_other_run_or_is_refused_at_once(client):
    lock = threading.Lock()
    streams = {"stuck": lambda seed: lock and (X, y), "plane": (X, y)}
    with pytest.warns(RuntimeWarning, match="stuck"):
        comparison = prequential(GaussianNB(), streams, n_jobs=2)
    assert np.isnan(comparison.scores().accuracy).tolist() == [True, False]
    with parallel_config(backend="dask"), pytest.raises(ValueError, match="'stuck' cannot be sent"):
        prequential(GaussianNB(), streams)


def test_a_model_that_fails_on_a_worker_loses_no_other(on_workers):
    models = {"bad": Spy(fail_at=X[300, 0]), "nb": GaussianNB()}
    with pytest.warns(RuntimeWarning, match="told to fail"):
        comparison = on_workers(lambda: prequential(models, {"plane": (X, y)}))
    assert np.isnan(comparison.scores().accuracy).tolist() == [True, False]
