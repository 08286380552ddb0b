"""A category means the same in every block, however many come and go."""

import pickle

import numpy as np
import pandas as pd
import pytest

from skstream_ep import MultiHorizonClassifier
from tests.contract import every_classifier, learn_in_calls, make

BLOCK_ROWS = 500


def turnover_stream(n_values, n_replaced=10, seed=0):
    """Fifty identifiers are live at a time, and each has its own class."""
    rng = np.random.default_rng(seed)
    n_rows = n_values // n_replaced * BLOCK_ROWS
    ids = np.arange(n_rows) // BLOCK_ROWS * n_replaced + rng.integers(50, size=n_rows)
    X = pd.DataFrame({"id": pd.array(ids.astype(str), dtype="string"), "x": rng.random(n_rows)})
    return X, rng.integers(2, size=n_values + 50)[ids]


def accuracy_by_block(model, X, y):
    scores = []
    for start in range(0, len(y), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        scores.append(np.mean(model.predict(X[rows]) == y[rows]) if start else np.nan)
        model.partial_fit(X[rows], y[rows])
    return np.array(scores)


@every_classifier
def test_live_identifiers_are_learned_after_thousands_of_others(kind):
    X, y = turnover_stream(2200)
    scores = accuracy_by_block(make(kind, n_estimators=3), X, y)
    assert scores[150:].mean() > scores[30:90].mean() - 0.04


@every_classifier
def test_what_was_learned_of_a_code_does_not_pass_to_its_next_value(kind):
    if kind is MultiHorizonClassifier:
        pytest.skip("It reuses no codes. The tests of histories cover their reused slots.")
    rng = np.random.default_rng(0)
    # Each of these values is of class 1, and then never returns.
    early = np.append(np.arange(1000), rng.integers(1000, size=2000)).astype(str)
    ids = np.where(rng.random(9000) < 0.5, "usual", np.append(early, ["other"] * 6000))
    ids = np.append(np.arange(998).astype(str), ids)
    model = make(kind, n_estimators=3)
    learn_in_calls(model, ids[:, None], ids != "usual", BLOCK_ROWS)
    # New values take the freed codes, each in one row and half of them in each class.
    late = np.char.add("new", np.arange(2000).astype(str))
    labels = rng.random(2000) < 0.5
    learn_in_calls(model, late[:, None], labels, BLOCK_ROWS)
    proba = model.predict_proba(late[:, None])[:, 1]
    assert proba[~labels].mean() < model.predict_proba([["never seen"]])[0, 1] + 0.05


@every_classifier
def test_cuts_of_the_calls_change_nothing_when_codes_are_reused(kind):
    X, y = turnover_stream(1500, n_replaced=50)
    whole, cut = (
        learn_in_calls(make(kind, block_size=700, n_estimators=2), X, y, size)
        for size in (len(y), 333)
    )
    np.testing.assert_array_equal(cut.predict_proba(X[-2000:]), whole.predict_proba(X[-2000:]))
    resumed = pickle.loads(pickle.dumps(cut)).partial_fit(X[:2000], y[:2000])
    cut.partial_fit(X[:2000], y[:2000])
    np.testing.assert_array_equal(resumed.predict_proba(X[:2000]), cut.predict_proba(X[:2000]))


SPELLINGS = {
    "int": lambda codes: codes,
    "float": lambda codes: codes * 1.0,
    "text": lambda codes: codes.astype(str),
    "float text": lambda codes: (codes * 1.0).astype(str),
}


@every_classifier
@pytest.mark.parametrize("learned", ["int", "text"])
def test_a_code_is_one_category_however_it_is_spelled(kind, learned):
    codes = np.random.default_rng(0).integers(8, size=(600, 1))
    y = codes[:, 0] == 7
    model = make(kind, categorical_features=[0]).fit(SPELLINGS[learned](codes), y)
    expected = model.predict_proba(SPELLINGS[learned](codes))
    assert expected[y, 1].min() > expected[~y, 1].max()
    for spell in SPELLINGS.values():
        np.testing.assert_array_equal(model.predict_proba(spell(codes)), expected)
