import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from skstream_ep import CAEPClassifier, CEEPCEClassifier, CEEPClassifier, JEPClassifier
from skstream_ep.patterns import _display
from tests.patterns.naive_patterns import item_sets, random_table

COLUMNS = ["pattern", "class", "support", "growth_rate", "weight"]
every_model = pytest.mark.parametrize(
    "model",
    [
        CEEPClassifier(),
        CAEPClassifier(),
        JEPClassifier(),
        CEEPCEClassifier(block_size=100),
        CEEPCEClassifier(block_size=100, voting="hard"),
        CEEPCEClassifier(block_size=100, early_exit=1),
    ],
    ids=repr,
)


@every_model
@pytest.mark.parametrize("n_classes", [2, 3])
def test_matched_patterns_add_up_to_the_predicted_probability(model, n_classes, monkeypatch):
    monkeypatch.setattr(_display, "MAX_TILE_CELLS", 2000)
    X, y = random_table(4, 400, n_classes=n_classes)
    told = model.fit(X, y).explain(X, max_patterns=None)
    assert list(model.patterns_) == COLUMNS
    assert list(told) == ["row", "prediction", *COLUMNS, "contribution"]
    assert told.groupby("row")["prediction"].first().tolist() == model.predict(X).tolist()
    told, rows = told.dropna(), item_sets(X)
    assert all(set(p.split(" and ")) <= rows[r] for r, p in told[["row", "pattern"]].to_numpy())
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


@pytest.mark.parametrize("kind", [CEEPClassifier, CAEPClassifier, JEPClassifier, CEEPCEClassifier])
def test_a_row_without_patterns_keeps_its_line(kind):
    with pytest.raises(NotFittedError):
        kind().explain([[0]])
    model = kind().fit(np.zeros((9, 2)), [3] * 4 + [5] * 5)
    assert model.patterns_.empty and list(model.patterns_) == COLUMNS
    told = model.explain(np.zeros((2, 2)))
    assert told[["row", "prediction"]].to_numpy().tolist() == [[0, 5], [1, 5]]
    assert told[["pattern", "contribution"]].isna().all(axis=None)
