"""Other libraries' private names: each still exists, and no other module uses one."""

import ast
import importlib
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import pytest
from imblearn.under_sampling import RandomUnderSampler

from skstream_ep._utils.internals import JITCodeLibrary, resample_unchecked

PACKAGE = Path(__file__).resolve().parents[2] / "skstream_ep"
DOOR = PACKAGE / "_utils" / "internals.py"


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def is_private(name):
    parts = name.split(".")
    is_hidden = any(part.startswith("_") and not part.startswith("__") for part in parts)
    return parts[0] != "skstream_ep" and (is_hidden or name.startswith("numba.core.caching"))


@pytest.mark.parametrize("name", [name for name in imported_names(DOOR) if "." in name])
def test_the_name_exists(name):
    module, _, attribute = name.rpartition(".")
    assert hasattr(importlib.import_module(module), attribute)


def test_pandas_keeps_its_columns_in_mgr_blocks():
    (group,) = pd.DataFrame(np.eye(2, 3))._mgr.blocks
    assert group.mgr_locs.as_array.tolist() == [0, 1, 2]
    np.testing.assert_array_equal(group.values, np.eye(3, 2))


def test_pandas_keeps_a_categoricals_codes_in_ndarray():
    assert pd.Categorical(["b", None, "a"])._ndarray.tolist() == [1, -1, 0]


@pytest.mark.parametrize(
    "name", ["_optimize_functions", "_optimize_final_module", "_finalize_final_module"]
)
def test_numba_builds_machine_code_in(name):
    assert hasattr(JITCodeLibrary, name)


def test_numba_keeps_a_kernels_cache_in_cache():
    assert hasattr(numba.njit(lambda: 0)._cache, "load_overload")


def test_imbalanced_learn_samples_in_fit_resample():
    X, y = np.arange(6.0)[:, None], np.array([0, 0, 0, 0, 1, 1])
    assert resample_unchecked(RandomUnderSampler(), {0: 2}, X, y)[1].tolist() == [0, 0, 1, 1]


def test_no_other_module_imports_a_private_name():
    paths = [path for path in PACKAGE.rglob("*.py") if path != DOOR]
    assert [(p.name, name) for p in paths for name in imported_names(p) if is_private(name)] == []
