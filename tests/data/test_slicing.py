"""Cutting and joining the user's rows keeps their values and their type."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from skstream_ep._data.slicing import copy_rows, join_rows, slice_rows

HOLDERS = {
    "array": lambda values: values[:, None],
    "pandas": lambda values: pd.DataFrame({"a": values}, copy=False),
    "polars": lambda values: pl.DataFrame({"a": values}),
    "table": lambda values: pa.table({"a": values}),
    "batch": lambda values: pa.record_batch({"a": values}),
    "sparse": lambda values: sparse.csr_array(values[:, None]),
}


def values_of(X):
    X = X.toarray() if sparse.issparse(X) else X
    return np.asarray(X[:, 0] if isinstance(X, np.ndarray) else X["a"]).tolist()


@pytest.mark.parametrize("holder", HOLDERS)
def test_copies_outlive_a_refilled_buffer_and_join_again(holder):
    buffer = np.arange(5.0)
    X = HOLDERS[holder](buffer)
    parts = [copy_rows(slice_rows(X, 0, 2)), copy_rows(slice_rows(X, 2, 5))]
    buffer[:] = -1
    assert values_of(join_rows(parts)) == [0, 1, 2, 3, 4]


def test_categories_that_differ_between_parts_stay_categories():
    first = pd.DataFrame({"a": pd.Categorical(["x", None]), "n": 1, "b": pd.Categorical([1, 2])})
    joined = join_rows([first, first.assign(a=pd.Categorical(["y", "x"]))])
    assert joined.dtypes.astype(str).tolist() == ["category", "int64", "category"]
    assert joined["a"].cat.add_categories("-").fillna("-").tolist() == ["x", "-", "y", "x"]
    assert joined["b"].tolist() == [1, 2, 1, 2]
    assert len(join_rows([first[["a"]], first[["a"]]])) == 4
