"""Coding columns and labels."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skstream_ep import AWEClassifier, C45Classifier, HoeffdingTreeClassifier
from skstream_ep._data.labels import Labels


@pytest.mark.parametrize("dtype", ["category", "bool"])
def test_a_base_pipeline_can_select_columns_by_their_type(dtype):
    y = np.random.default_rng(0).random(400) < 0.5
    X = pd.DataFrame({"flag": pd.Series(y).astype(dtype), "other": 1.0})
    picked = make_column_transformer((OneHotEncoder(), make_column_selector(dtype_include=dtype)))
    assert AWEClassifier(make_pipeline(picked, BernoulliNB())).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("as_objects", [False, True])
def test_cuts_of_dates_are_shown_as_dates(as_objects):
    days = pd.date_range("2024-03-01", periods=20)
    X = pd.DataFrame({"when": days.date if as_objects else days})
    assert "when <= 2024-03-10 12:00:00" in C45Classifier().fit(X, days.day > 10).export_text()


@pytest.mark.parametrize("labels", [[3, -1, 0], [126, 127, 0], [-2, 1, 0], [2**62, 5, -(2**63)]])
def test_whole_labels_of_any_size_are_coded_in_order_of_appearance(labels):
    y = np.array(labels)[[0, 0, 1, 2, 1]]
    known, codes = Labels.empty().learn(y)
    assert codes.tolist() == [0, 0, 1, 2, 1]
    assert known.decode(codes).tolist() == y.tolist()


def test_a_tie_goes_to_the_first_class_in_sorted_order():
    tree = HoeffdingTreeClassifier(leaf_prediction="majority").fit([[0], [0]], ["b", "a"])
    assert tree.predict([[0]]) == ["a"]


def test_limits_are_refused_by_name():
    with pytest.raises(ValueError, match="10,001 columns"):
        HoeffdingTreeClassifier().fit(np.zeros((1, 10_001)), [0])
    with pytest.raises(ValueError, match="column 'x1' is under 1e-151"):
        HoeffdingTreeClassifier().fit(np.ones((20, 2)) * [1, 1e-200], np.zeros(20))
    with pytest.raises(ValueError, match="more than 1,000 classes"):
        HoeffdingTreeClassifier().fit(np.zeros((1001, 1)), np.arange(1001))


def test_heavy_libraries_load_only_when_used():
    code = (
        "import sys; from skstream_ep import *; "
        "print(*{'cvxpy', 'imblearn', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
