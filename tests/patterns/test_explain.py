import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import skstream_ep
from skstream_ep import CEEPCEClassifier, CEEPClassifier
from skstream_ep.patterns import explanation
from tests.contract import assert_proper_probabilities, learn_in_calls, messy_stream
from tests.patterns.naive_patterns import item_sets, random_table

COLUMNS = ["pattern", "class", "support", "growth_rate", "weight"]
NAMES = ["CEEP", "CAEP", "JEP", "CBA", "CMAR", "CPAR", "BCEP", "DeEPs"]
KINDS = [getattr(skstream_ep, f"{name}Classifier") for name in NAMES]
every_kind = pytest.mark.parametrize("kind", [*KINDS, CEEPCEClassifier])
every_model = pytest.mark.parametrize(
    "model",
    [
        *(kind() for kind in KINDS),
        CEEPClassifier(min_growth="auto"),
        CEEPCEClassifier(block_size=100, min_growth="auto", weight_rule="thesis"),
        CEEPCEClassifier(block_size=100),
        CEEPCEClassifier(block_size=100, voting="hard"),
        CEEPCEClassifier(block_size=100, early_exit=1),
    ],
    ids=repr,
)


@every_model
@pytest.mark.parametrize("n_classes", [2, 3])
def test_matched_patterns_add_up_to_the_predicted_probability(model, n_classes, monkeypatch):
    monkeypatch.setattr(explanation, "MAX_TILE_CELLS", 2000)
    X, y = random_table(4, 400, 6, n_classes)
    told = model.fit(X, y).explain(X, max_patterns=None)
    assert list(model.patterns_) == COLUMNS
    assert list(told) == ["row", "prediction", *COLUMNS, "contribution"]
    assert told.groupby("row")["prediction"].first().tolist() == model.predict(X).tolist()
    told, rows = told.dropna(), item_sets(X)
    assert all(set(p.split(" and ")) <= rows[r] for r, p in told[["row", "pattern"]].to_numpy())
    if "radius" not in model.get_params():  # DeEPs finds patterns for each row
        assert len(told.merge(model.patterns_, on=COLUMNS)) == len(told)
    totals = told.groupby("row")["contribution"].sum()
    assert len(totals) > 50
    np.testing.assert_allclose(totals, model.predict_proba(X).max(axis=1)[totals.index], atol=1e-5)


@every_model
def test_max_patterns_keeps_the_weightiest(model):
    X, y = random_table(4, 400, n_classes=3)
    told = model.fit(X, y).explain(X, max_patterns=None)
    assert (told.groupby("row")["contribution"].diff().dropna() <= 0).all()
    expected = told.groupby("row").head(2).reset_index(drop=True)
    pd.testing.assert_frame_equal(model.explain(X, max_patterns=2), expected)
    with pytest.raises(ValueError, match="max_patterns"):
        model.explain(X, max_patterns=0)


@every_kind
def test_a_row_without_patterns_keeps_its_line(kind):
    with pytest.raises(NotFittedError):
        kind().explain([[0]])
    model = kind().fit(np.zeros((9, 2)), [3] * 4 + [5] * 5)
    assert model.patterns_.empty and list(model.patterns_) == COLUMNS
    told = model.explain(np.zeros((2, 2)))
    assert told[["row", "prediction"]].to_numpy().tolist() == [[0, 5], [1, 5]]
    assert told[["pattern", "contribution"]].isna().all(axis=None)


@pytest.mark.parametrize("one_sided", [False, True])
def test_an_ensemble_lists_once_what_its_members_share(one_sided, monkeypatch):
    monkeypatch.setattr(explanation, "FIRST_ROOM", 8)
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(900, 9)).astype(float)
    y = X[:, :5].sum(axis=1) + rng.normal(size=900) > 12.5
    model = CEEPCEClassifier(block_size=300, one_sided=one_sided).fit(X, y)
    shares = model.weights_ / model.weights_.sum()
    held = pd.concat(
        member.patterns_.assign(weight=member.patterns_["weight"] * share)
        for member, share in zip(model.estimators_, shares, strict=True)
    )
    expected = held.groupby(["pattern", "class"])["weight"].sum()
    assert len(expected) < len(held)
    pooled = model.patterns_.set_index(["pattern", "class"])["weight"].sort_index()
    pd.testing.assert_series_equal(pooled, expected)

    everything = model.explain(X[:70], max_patterns=None)
    assert everything.groupby("row").size().max() > 9
    for limit in (1, 8, 9, 10**12):
        expected = everything.groupby("row").head(limit).reset_index(drop=True)
        pd.testing.assert_frame_equal(model.explain(X[:70], max_patterns=limit), expected)


@every_kind
def test_no_pattern_passes_to_the_next_owner_of_a_code(kind):
    rng = np.random.default_rng(0)
    model, shown = kind(), set()
    for block in range(70):
        ids = 20 * block + rng.integers(40, size=400)
        X = pd.DataFrame({"id": ids.astype(str), "noise": rng.choice(["u", "v"], 400)})
        model.partial_fit(X, ids % 3 == 0)
        if block % 10 == 9:
            for table in (model.patterns_, model.explain(X[:20]).dropna()):
                named = table["pattern"].str.extract(r"id = (\w+)")[0].dropna()
                assert (table["class"][named.index] == (named.astype(int) % 3 == 0)).all()
                shown |= set(named.astype(int))
    assert shown
    if kind is CEEPCEClassifier:
        assert max(shown) > 1380 and model.score(X, ids % 3 == 0) > 0.95


CHOICES = {
    "min_support": [0.001, 0.3, 1.0],
    "min_growth": [1.01, np.inf, "auto", "all"],
    "min_confidence": [0.0, 1.0],
    "max_length": [1, 3],
    "max_candidates": [1, 500],
    "discretizer": ["hybrid", "mdlp", "quantile", "snapped"],
    "n_bins": [2, 256],
    "one_sided": [False, True],
    "weight_rule": ["logistic", "thesis"],
    "delta": [1e-3, 1e6],
    "max_rounds": [0, 3],
    "coverage": [1, 10**9],
    "n_rules": [1, 10**9],
    "window_size": [1, 64],
    "class_memory": [0, 3],
    "voting": ["soft", "hard"],
    "early_exit": [None, 1.0],
}


@every_kind
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(6))
def test_any_settings_learn_predict_and_explain_a_messy_stream(kind, seed):
    rng, (X, y) = np.random.default_rng(seed), messy_stream(500, seed)
    model = kind(block_size=[7, 64, 150][seed % 3])
    for name in sorted(CHOICES.keys() & model.get_params().keys()):
        options = CHOICES[name][: 2 if name == "min_growth" and "CEEP" not in kind.__name__ else 4]
        model.set_params(**{name: options[rng.integers(len(options))]})
    assert_proper_probabilities(learn_in_calls(model, X[150:], y[150:], 175), X)
    told = model.explain(X[::10], max_patterns=None).groupby("row")
    assert told["prediction"].first().tolist() == model.predict(X[::10]).tolist()
    totals = told["contribution"].sum(min_count=1).dropna()
    np.testing.assert_allclose(totals, model.predict_proba(X[::10]).max(axis=1)[totals.index], 1e-4)
    assert model.patterns_["support"].between(0, 1).all()
