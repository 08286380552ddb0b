"""The classifiers that the contract suite covers, and the streams that it feeds them."""

import numpy as np
import pandas as pd
import pytest

import skstream_ep

CLASSIFIERS = [
    getattr(skstream_ep, name)
    for name in skstream_ep.__all__
    if name.endswith("Classifier") and name != "ThresholdClassifier"  # a wrapper, tested apart
]


def having(*parameters):
    """Parametrise a test over the classifiers that take all these parameters."""
    kinds = [kind for kind in CLASSIFIERS if set(parameters) <= set(kind().get_params())]
    return pytest.mark.parametrize("kind", kinds, ids=lambda kind: kind.__name__)


every_classifier = having()


def make(kind, **parameters):
    """A seeded classifier, with those of the parameters that it takes."""
    accepted = kind().get_params()
    parameters = {"random_state": 0, **parameters}
    return kind(**{name: value for name, value in parameters.items() if name in accepted})


def numeric_stream(n_rows, seed=0):
    """Two classes that the first of four features tells apart."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, 4)), rng.integers(2, size=n_rows)
    X[:, 0] += 5 * y
    return X, y


def messy_stream(n_rows, seed=0):
    """Every kind of column, with a class, a category and a whole column that arrive halfway."""
    rng = np.random.default_rng(seed)
    late = np.arange(n_rows) > n_rows // 2
    codes = np.where(late, rng.integers(3, size=n_rows), rng.integers(2, size=n_rows))
    colours = np.array(["red", "green", "blue"], dtype=object)[codes]
    colours[rng.random(n_rows) < 0.1] = None
    frame = pd.DataFrame(
        {
            "size": np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(4 * codes)),
            "colour": colours,
            "shop": pd.Categorical(rng.integers(1 + np.arange(n_rows) * 9 // n_rows)),
            "member": rng.random(n_rows) < 0.5,
            "count": pd.array(np.where(late, rng.integers(5, size=n_rows), None), dtype="Int64"),
            "note": np.where(late, rng.choice(["a", "b"], n_rows), None),
            "when": pd.to_datetime(rng.integers(16e8, 17e8, n_rows), unit="s"),
            "constant": 7.0,
            "empty": np.nan,
        }
    )
    return frame, np.array(["mid", "top", "base"])[codes]


def learn_in_calls(model, X, y, size):
    for start in range(0, len(y), size):
        model.partial_fit(X[start : start + size], y[start : start + size])
    return model


def assert_proper_probabilities(model, X):
    proba = model.predict_proba(X)
    assert proba.shape == (len(X), len(model.classes_))
    assert np.isfinite(proba).all()
    assert (proba >= 0).all()
    np.testing.assert_allclose(proba.sum(axis=1), 1, atol=1e-9)
    np.testing.assert_array_equal(model.predict(X), model.classes_[proba.argmax(axis=1)])
