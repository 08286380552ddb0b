"""The ranges that parameters share, and noticing that parameters have changed."""

from collections.abc import Callable
from functools import cache
from inspect import signature
from numbers import Integral, Real
from operator import attrgetter
from typing import Any

import joblib

from skstream_ep._utils.internals import HasMethods, Interval, RealNotInt, StrOptions

__all__ = ["HasMethods", "Interval", "RealNotInt", "StrOptions"]

COUNT = Interval(Integral, 1, None, closed="left")
POSITIVE = Interval(Real, 0, None, closed="neither")
NOT_NEGATIVE = Interval(Real, 0, None, closed="left")
FRACTION = Interval(Real, 0, 1, closed="both")
OPEN_FRACTION = Interval(Real, 0, 1, closed="neither")
N_JOBS = [COUNT, Interval(Integral, None, -1, closed="right"), None]
CLASSIFIER = [HasMethods(["fit", "predict"]), None]


@cache
def parameter_names(kind: Any) -> tuple[str, ...]:
    """The names of a class's constructor parameters."""
    return tuple(signature(kind).parameters)


@cache
def parameter_getter(kind: Any) -> Callable[[Any], tuple[Any, ...]]:
    """A fast function from an instance to a tuple that ends with its parameters' values."""
    return attrgetter("__class__", "__class__", *parameter_names(kind))  # two make it a tuple


def refuse_changes(model: Any, started_with: dict[str, Any]) -> None:
    """Raise if a parameter that shaped the learned state no longer has the value it had."""
    for name, before in started_with.items():
        now = getattr(model, name)
        if not _is_same(now, before):
            raise ValueError(
                f"{name} was changed from {before!r} to {now!r}, but this {type(model).__name__} "
                f"cannot change it in mid-stream. Set {name} back to go on learning, or call fit "
                "to start afresh."
            )


def _is_same(one: Any, other: Any) -> bool:
    if isinstance(one, Real | str) and isinstance(other, Real | str) and one == one:  # not NaN
        # A whole number of features is not the same as an equal fraction of them.
        return one == other and (one != 1 or isinstance(one, float) == isinstance(other, float))
    return one is other or joblib.hash(one) == joblib.hash(other)
