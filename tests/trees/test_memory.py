"""`max_memory_mb` holds, or the data is refused at once."""

import pickle
import tracemalloc

import joblib
import numpy as np
import pytest

import skstream_ep as ep
from tests.contract import make

KINDS = [
    ep.HoeffdingTreeClassifier,
    ep.CVFDTClassifier,
    ep.EDWClassifier,
    ep.AdaptiveRandomForestClassifier,
    ep.LimAttClassifier,
    ep.DWMClassifier,
]


def codes(n_rows, n_columns, n_values, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.integers(n_values, size=(n_rows, n_columns))
    return X, X[:, 0] % n_classes


def forest_bytes(model):
    members = [model] if hasattr(model, "_forests") else model._members
    return sum(
        a.nbytes for each in members for forest in each._forests for a in vars(forest).values()
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_thousand_classes_by_many_categories_are_refused_without_allocating(kind):
    X, y = codes(1500, 30, 1000, 1000)
    model = make(kind, categorical_features=list(range(30)))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="times the memory that max_memory_mb allows"):
            model.partial_fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 32 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", KINDS)
def test_a_refusal_loses_nothing_and_a_higher_limit_goes_on(kind):
    model = make(kind, categorical_features=[0, 1, 2, 3], max_memory_mb=1)
    model.partial_fit(*codes(300, 4, 5, 2))
    before, large = joblib.hash(model), codes(600, 4, 400, 100)
    with pytest.raises(ValueError, match="max_memory_mb"):
        model.partial_fit(*large)
    assert joblib.hash(model) == before
    assert len(model.set_params(max_memory_mb=64).partial_fit(*large).classes_) == 100


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("splits", ["auto", "multiway"])
def test_the_limit_holds_while_classes_and_categories_arrive(kind, splits):
    options = {"grace_period": 20, "tie_threshold": 1, "n_estimators": 2, "nominal_splits": splits}
    model = make(kind, categorical_features=[0, 1, 2], max_memory_mb=2, **options)
    for step in range(1, 21):
        X, y = codes(400, 3, 12 * step, 2 + step // 2, seed=step)
        model.partial_fit(X, np.where(X[:, 1] % 3, y, 0))
        assert forest_bytes(model) < 2.01 * 2**20


def test_a_lowered_limit_takes_effect_at_once():
    X = np.random.default_rng(0).random((30_000, 10))
    y = X.sum(axis=1) > 5
    for options in ({}, {"numeric_splits": "exact"}):
        tree = ep.HoeffdingTreeClassifier(grace_period=20, tie_threshold=1, **options).fit(X, y)
        assert len(pickle.dumps(tree)) > 2**20
        tree.set_params(max_memory_mb=0.2).partial_fit(X[:1], y[:1])
        assert len(pickle.dumps(tree)) < 0.21 * 2**20
        assert tree.partial_fit(X, y).score(X, y) > 0.65
