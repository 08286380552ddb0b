"""The one door to other libraries' private names. A test names any that a new version moves."""

# The public `signal` module converts handlers to and from enums, at ten times the cost.
from _signal import getsignal, signal
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

# numba has no public way to key its disk cache on a kernel's callees.
from numba.core.caching import FunctionCache

# Nor has it one to compile an inner kernel without building its machine code.
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.extending import _Intrinsic as Intrinsic
from numba.core.serialize import dumps

# scikit-learn's own estimators declare their parameters with these.
from sklearn.utils._param_validation import (
    HasMethods,
    Interval,
    InvalidParameterError,
    Options,
    RealNotInt,
    StrOptions,
    validate_parameter_constraints,
    validate_params,
)

__all__ = [
    "Compiler",
    "FunctionCache",
    "HasMethods",
    "Interval",
    "Intrinsic",
    "InvalidParameterError",
    "JITCodeLibrary",
    "Options",
    "RealNotInt",
    "StrOptions",
    "category_codes",
    "column_groups",
    "dumps",
    "frame_arrays",
    "getsignal",
    "resample_unchecked",
    "set_cache",
    "signal",
    "validate_parameter_constraints",
    "validate_params",
]

category_codes = attrgetter("_ndarray")  # `Categorical.codes` makes a read-only view each time
_values_of, _positions_of = attrgetter("values"), attrgetter("mgr_locs")


def set_cache(dispatcher: Any, cache: FunctionCache) -> None:
    """Give a numba kernel its disk cache."""
    dispatcher._cache = cache


def resample_unchecked(sampler: Any, sizes: dict[int, int], X: np.ndarray, y: np.ndarray) -> Any:
    """Run an imbalanced-learn sampler to these class sizes, on rows that are already checked.

    `fit_resample` spends ten times as long on its checks as on a block's sampling.
    """
    sampler.sampling_strategy_ = sizes
    return sampler._fit_resample(X, y)


def column_groups(frame: pd.DataFrame) -> Iterator[tuple[np.ndarray, Any]]:
    """The frame's arrays as pandas holds them: column positions, and values by column and row.

    The public ways build a Series for each column, which costs more than a tree's work on a block.
    """
    for group in frame._mgr.blocks:
        yield group.mgr_locs.as_array, group.values


def frame_arrays(frame: pd.DataFrame) -> tuple[list[Any], list[Any]]:
    """The values of `column_groups`, and objects that stand for their positions.

    Frames cut from one frame share those objects, which compare by identity.
    """
    groups = frame._mgr.blocks
    return list(map(_values_of, groups)), list(map(_positions_of, groups))
