"""The short way in gives what the long way gives, or stands aside."""

import numpy as np
import pandas as pd
import pytest

from skstream_ep import HoeffdingTreeClassifier
from skstream_ep._data.shortcut import coded_quickly
from skstream_ep._data.table import as_table


def frame(n_rows, seed):
    rng = np.random.default_rng(seed)
    columns = {}
    for j in range(8):
        values = rng.integers(-1, rng.choice([2, 9, 200]), size=n_rows)
        nominal = pd.Categorical.from_codes(values, rng.permutation(200)[: values.max() + 1])
        columns[f"c{j}"] = [nominal, values, values / 7, values.astype("f4")][rng.integers(4)]
    return pd.DataFrame(columns)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("size", [1, 40])
def test_slices_of_a_frame_are_coded_as_by_the_long_way(seed, size):
    X = frame(3000, seed)
    model = HoeffdingTreeClassifier().fit(X[:1500], np.zeros(1500))
    n_quick = 0
    for start in range(1500, 2500, 40):
        rows = X[start : start + size]
        if (quick := coded_quickly(model, rows, to_learn=True)) is not None:
            np.testing.assert_array_equal(quick, model._columns.learn(as_table(rows))[1])
            n_quick += 1
    assert n_quick >= 15


def test_every_check_still_holds_after_the_short_way_is_open():
    X = pd.DataFrame({"a": 0.5, "b": 1.5, "c": pd.Categorical(["x", "x", "x", "y"])})
    model = HoeffdingTreeClassifier().fit(X[:2], [0, 1])
    for _ in range(3):
        model.partial_fit(X[2:3], [0])
    with pytest.raises(ValueError, match=r"infinity.*'b'"):
        model.predict(X[2:3].replace({"b": {1.5: np.inf}}))
    with pytest.raises(ValueError, match="same order"):
        model.predict(X[2:3][["b", "a", "c"]])
    with pytest.raises(ValueError, match="1 rows, but y has 2"):
        model.partial_fit(X[2:3], [0, 1])
    assert model.partial_fit(X[3:], [1])._columns.values(2) == ["x", "y"]


def test_arrays_are_checked_too():
    model = HoeffdingTreeClassifier().fit(np.eye(2), [0, 1])
    for X, cause in [([[0, np.inf]], "infinity"), ([[0, 0, 0.0]], "3 features"), ([0, 0.0], "2D")]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(np.array(X), [0])
