"""Promises 6 to 10: what every classifier does with its state."""

import copy
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import SGDClassifier
from sklearn.naive_bayes import GaussianNB

from skstream_ep import MultiHorizonClassifier, _version
from skstream_ep._utils import parallel as _parallel
from tests.contract import (
    every_classifier,
    having,
    learn_in_calls,
    make,
    messy_stream,
    numeric_stream,
)


class Brittle(GaussianNB):
    """Fails on request."""

    broken = False

    def _partial_fit(self, *args, **options):
        if Brittle.broken:
            raise ValueError("the member broke")
        return super()._partial_fit(*args, **options)


@every_classifier
def test_bad_input_names_its_cause_and_changes_nothing(kind):
    X, y = messy_stream(600)
    model = make(kind).fit(X[:250], y[:250])
    before = joblib.hash(model)
    X, y = X[400:], y[400:]  # a new class and new categories, which must not stick
    for bad_X, bad_y, cause in [
        (X.assign(size=np.inf), y, "infinity.*'size'"),
        (X.assign(size="large"), y, "'size' held numbers"),
        (X, [*y[:-1], None], "row 199 has no label"),
        (X, y[:-1], "200 rows, but y has 199"),
        (X, np.arange(200), "mix text and numbers"),
        (X.iloc[:, :-1], y, "empty"),
        (X.rename(columns={"size": "length"}), y, "length"),
        (X.assign(when=1.5), y, "'when' held dates"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(bad_X, bad_y)
    with pytest.raises(ValueError, match="continuous"):
        model.fit(np.zeros((2, 1)), [0.5, 1])
    assert joblib.hash(model) == before


@every_classifier
def test_every_parameter_is_checked(kind):
    X, y = numeric_stream(20)
    fitted = make(kind).fit(X, y)
    for name in kind().get_params():
        fresh = kind(**{name: "nonsense"})
        for model in (fresh, copy.deepcopy(fitted).set_params(**{name: "nonsense"})):
            with pytest.raises(ValueError, match=name):
                model.partial_fit(X, y)
        with pytest.raises(NotFittedError):
            fresh.predict(X)


@every_classifier
def test_a_label_that_classes_lacks_is_refused(kind):
    X, y = numeric_stream(200)
    model = make(kind).partial_fit(X, y, classes=[0, 1])
    for learner in (model, make(kind)):
        with pytest.raises(ValueError, match=r"label -1, which classes=\[0, 1\] lacks"):
            learner.partial_fit(X, np.append(y[1:], -1), classes=[0, 1])
    assert model.classes_.tolist() == [0, 1]


@every_classifier
def test_an_empty_block_teaches_nothing(kind):
    X, y = messy_stream(300)
    with pytest.raises(ValueError, match="0 sample"):
        make(kind).partial_fit(X[:0], y[:0])
    model = make(kind).fit(X, y)
    before = joblib.hash(model)
    model.partial_fit(X[:0], y[:0]).partial_fit([], [])
    assert joblib.hash(model) == before
    assert model.predict_proba(X[:0]).shape == (0, 3)


OTHER_VALUES = {
    "n_estimators": 2,
    "grace_period": 30,
    "max_memory_mb": 0.01,
    "budget": 0.3,
    "window_size": 400,
    "window_blocks": 1,
    "categorical_features": [1],
    "class_weight": {0: 9, 1: 1},
    "min_support": 0.2,
}


@every_classifier
def test_a_changed_parameter_takes_effect_or_is_refused(kind):
    rng = np.random.default_rng(0)
    X = rng.integers(30, size=(3000, 3)) * 1.0
    y = (X.sum(axis=1) + rng.normal(0, 5, 3000) > 45) * 1
    begun = learn_in_calls(make(kind, tie_threshold=0.5), X[:1000], y[:1000], 250)
    unchanged = learn_in_calls(copy.deepcopy(begun), X[1000:], y[1000:], 250).predict_proba(X)
    for name in OTHER_VALUES.keys() & begun.get_params().keys():
        if name == "max_memory_mb" and "DWM" in kind.__name__:
            continue  # naive Bayes experts have a fixed size, so the limit can only refuse
        model = copy.deepcopy(begun).set_params(**{name: OTHER_VALUES[name]})
        try:
            learn_in_calls(model, X[1000:], y[1000:], 250)
        except ValueError as error:
            assert f"{name} was changed" in str(error)
            model.set_params(**{name: begun.get_params()[name]})
            learn_in_calls(model, X[1000:], y[1000:], 250)
            np.testing.assert_array_equal(model.predict_proba(X), unchanged)
        else:
            assert not np.array_equal(model.predict_proba(X), unchanged), name


@having("estimator")
def test_a_failing_estimator_changes_nothing(kind, monkeypatch):
    X, y = numeric_stream(3000)
    model = learn_in_calls(make(kind, estimator=Brittle()), X[:1000], y[:1000], 250)
    before = joblib.hash(model)
    monkeypatch.setattr(Brittle, "broken", True)
    with pytest.raises(ValueError, match="the member broke"):
        model.partial_fit(X[1000:], (X[1000:, 1] > 0) * 2)
    assert joblib.hash(model) == before


@having("estimator")
def test_any_base_learner(kind):
    X, y = messy_stream(1200)
    X = X[["size", "colour", "note"]]
    for estimator in (GaussianNB(var_smoothing=0.01), SGDClassifier()):
        model = learn_in_calls(make(kind, estimator=estimator), X[::-1], y[::-1], 200)
        assert model.score(X[:600], y[:600]) > 0.8
        assert not hasattr(estimator, "classes_")


@every_classifier
def test_predicting_changes_nothing(kind):
    X, y = messy_stream(600)
    model = make(kind).fit(X[:250], y[:250])
    before = joblib.hash(model)
    model.predict(X)
    assert joblib.hash(model) == before


@every_classifier
def test_the_callers_arrays_are_neither_written_nor_kept(kind):
    X, y = numeric_stream(770)
    X[::7, 1] = np.nan
    model, X_buffer, y_buffer = make(kind), np.empty((70, 4)), np.empty(70, dtype=int)
    for rows in np.split(np.arange(770), 11):
        X_buffer[:], y_buffer[:] = X[rows], y[rows]
        model.partial_fit(X_buffer, y_buffer).predict(X_buffer)
        np.testing.assert_array_equal(X_buffer, X[rows])
        np.testing.assert_array_equal(y_buffer, y[rows])
    expected = learn_in_calls(make(kind), X, y, 70).predict_proba(X)
    X.flags.writeable = False
    np.testing.assert_array_equal(model.predict_proba(X), expected)


@having("n_jobs")
@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_n_jobs_and_backend_change_nothing(kind, backend, monkeypatch):
    X, y = messy_stream(900)
    serial = learn_in_calls(make(kind), X, y, 300)
    untiled = serial.predict_proba(X)
    monkeypatch.setattr(_parallel, "TILE_ROWS", 256)
    expected = serial.predict_proba(X)
    np.testing.assert_allclose(expected, untiled, atol=1e-9)
    monkeypatch.setattr(_parallel, "MIN_PARALLEL_SECONDS", 0)
    with joblib.parallel_config(backend=backend):
        model = learn_in_calls(make(kind, n_jobs=2), X, y, 300)
        np.testing.assert_array_equal(model.predict_proba(X), expected)


@every_classifier
@pytest.mark.parametrize("mmap_mode", [None, "r"])
def test_a_resumed_pickle_equals_an_unbroken_run(kind, mmap_mode, tmp_path):
    X, y = messy_stream(1400)
    unbroken = learn_in_calls(make(kind), X[:630], y[:630], 70)
    joblib.dump(unbroken, tmp_path / "model")
    resumed = joblib.load(tmp_path / "model", mmap_mode=mmap_mode)
    for model in (unbroken, resumed):
        learn_in_calls(model, X[630:], y[630:], 70)
    np.testing.assert_array_equal(resumed.predict_proba(X), unbroken.predict_proba(X))


@every_classifier
def test_a_pickle_from_another_release_is_refused(kind, monkeypatch):
    stored = pickle.dumps(make(kind).fit(*numeric_stream(20)))
    unfitted = pickle.dumps(make(kind))
    monkeypatch.setattr(_version, "__version__", "99.0")
    with pytest.raises(ValueError, match=r"cannot be loaded by 99\.0.*skstream_ep\.save"):
        pickle.loads(stored)
    assert pickle.loads(unfitted).get_params() == make(kind).get_params()


@every_classifier
def test_memory_levels_off(kind):
    rng = np.random.default_rng(0)
    limits = {"max_memory_mb": 0.1, "n_estimators": 3, "window_size": 500, "max_concepts": 3}
    model, sizes = make(kind, **limits), []
    n_blocks = 400 if kind is MultiHorizonClassifier else 120  # its archive is slow to fill
    for block in range(n_blocks):
        X = rng.random((400, 4))
        model.partial_fit(X, X @ np.random.default_rng(block // 4).normal(size=4) % 1 > 0.5)
        if block % 4 == 3:
            sizes.append(len(pickle.dumps(model)))
    # Steady growth would make the last half 100% larger than the first.
    limit = 1.1 * 2**20 * 0.1 if "max_memory_mb" in model.get_params() else 0
    first, last = np.array_split(sizes, 2)
    assert max(last) < max(1.1 * max(first) + 5000, limit)


@having("n_estimators")
def test_members_and_weights_are_inspectable(kind):
    X, y = numeric_stream(900)
    X = pd.DataFrame(X, columns=list("abcd"))
    model = learn_in_calls(make(kind, n_estimators=2), X, y, 150)
    assert 1 <= len(model.estimators_) == len(model.weights_) <= 2
    assert model.estimators_[0].predict(X).shape == y.shape
    assert all(0 <= row <= 900 for row in model.drift_points_)
