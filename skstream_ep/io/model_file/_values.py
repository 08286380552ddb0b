"""The values that a model file holds beside JSON's own, arrays and objects with a role.

Each kind of value is taken apart into simpler ones and put together again by a fixed function.
The names in `KINDS` and the order of the parts belong to the format.
"""

import base64
import datetime as dt
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from inspect import isfunction
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import Bunch

from skstream_ep.io.model_file._layout import describe_dtype, described_dtype

BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")
FACTORIES = {kind.__name__: kind for kind in (list, dict, set, int, float, OrderedDict)}


class Kind(NamedTuple):
    """How one kind of value is stored."""

    parts: Callable[[Any], Sequence[Any]]
    build: Callable[..., Any]


def _collection(kind: type) -> Kind:
    return Kind(list, lambda *items: kind(items))


def _mapping(make: Callable[[dict[Any, Any]], Any]) -> Kind:
    return Kind(_keys_and_values, lambda keys, values: make(dict(zip(keys, values, strict=True))))


def _keys_and_values(mapping: Any) -> tuple[list[Any], list[Any]]:
    return list(mapping), list(mapping.values())


def _object_array(shape: tuple[int, ...], items: list[Any]) -> np.ndarray:
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


def _generator(state: dict[str, Any]) -> Any:
    if state["bit_generator"] not in BIT_GENERATORS:
        raise ValueError(f"{state['bit_generator']!r} is not a generator of random numbers")
    bits = getattr(np.random, state["bit_generator"])(0)
    bits.state = state
    return bits


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    random_state = np.random.RandomState(_generator(state))
    random_state.set_state(state)  # for the normal number that it may hold in reserve
    return random_state


def _partial(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if not isfunction(function):
        raise ValueError("it does not wrap a plain function")
    return partial(function, *arguments, **keywords)


def _timestamp(utc: np.datetime64, zone: dt.tzinfo | None) -> pd.Timestamp:
    time = pd.Timestamp(utc)
    return time if zone is None else time.tz_localize("UTC").tz_convert(zone)


def _zone_parts(zone: Any) -> list[Any]:
    """A zone's name, or else its fixed offset. Zones of pytz and dateutil come back as Python's."""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return [name]
    if zone.utcoffset(None) is None:
        raise ValueError("it has neither a name nor a fixed offset")
    return [zone.utcoffset(None)]


def _sparse_parts(matrix: Any) -> tuple[Any, ...]:
    rows = matrix.tocsr()
    return sparse.isspmatrix(matrix), rows.shape, rows.data, rows.indices, rows.indptr


def _sparse(is_matrix: bool, shape: tuple[int, ...], *arrays: np.ndarray) -> Any:
    matrix = (sparse.csr_matrix if is_matrix else sparse.csr_array)(arrays, shape=shape)
    matrix.check_format(full_check=True)
    return matrix


def _cells(column: pd.Series | pd.Index) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _series(cells: Any, index: Any = None, name: Any = None) -> pd.Series:
    return pd.Series(cells, index, cells.dtype, name)  # or pandas would infer another type


def _frame(names: pd.Index, index: pd.Index, columns: list[Any]) -> pd.DataFrame:
    frame = pd.DataFrame(dict(enumerate(map(_series, columns))), index=range(len(index)))
    return frame.set_axis(names, axis=1).set_axis(index, axis=0)


def _pandas_array_parts(cells: Any) -> tuple[str, list[Any]]:
    return str(cells.dtype), np.asarray(cells.astype(object)).tolist()


def _pandas_array(dtype: str, items: list[Any]) -> Any:
    if isinstance(pd.api.types.pandas_dtype(dtype), np.dtype):  # "str", before pandas 3
        return _object_array((len(items),), items)
    return pd.array(items, dtype=dtype)


def _arrow_bytes(table: Any) -> list[np.ndarray]:
    import pyarrow as pa

    table, sink = pa.table(table), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return [np.frombuffer(sink.getvalue(), np.uint8)]


def _arrow_table(stream: np.ndarray) -> Any:
    import pyarrow as pa

    table = pa.ipc.open_stream(pa.py_buffer(stream)).read_all()
    table.validate(full=True)
    return table


def _polars_frame(stream: np.ndarray) -> Any:
    import polars as pl

    return pl.from_arrow(_arrow_table(stream))


KINDS = {
    "list": _collection(list),
    "tuple": _collection(tuple),
    "set": _collection(set),
    "frozenset": _collection(frozenset),
    "deque": Kind(lambda v: (list(v), v.maxlen), deque),
    "dict": _mapping(dict),
    "ordered dict": _mapping(OrderedDict),
    "counter": _mapping(Counter),
    "bunch": _mapping(lambda items: Bunch(**items)),
    "default dict": Kind(
        lambda v: (v.default_factory.__name__, dict(v)),
        lambda factory, items: defaultdict(FACTORIES[factory], items),
    ),
    "float": Kind(lambda v: [repr(v)], float),  # NaN and the infinities, which JSON lacks
    "bytes": Kind(lambda v: [base64.b64encode(v).decode()], base64.b64decode),
    "slice": Kind(lambda v: (v.start, v.stop, v.step), slice),
    "range": Kind(lambda v: (v.start, v.stop, v.step), range),
    "partial": Kind(lambda v: (v.func, v.args, v.keywords), _partial),  # of a trusted function
    "decimal": Kind(lambda v: [str(v)], Decimal),
    "uuid": Kind(lambda v: [str(v)], UUID),
    "date": Kind(lambda v: (v.year, v.month, v.day), dt.date),
    "time": Kind(lambda v: (v.hour, v.minute, v.second, v.microsecond, v.tzinfo), dt.time),
    "datetime": Kind(
        lambda v: (v.date(), v.timetz(), v.fold),
        lambda day, time, fold: dt.datetime.combine(day, time).replace(fold=fold),
    ),
    "timedelta": Kind(lambda v: (v.days, v.seconds, v.microseconds), dt.timedelta),
    "zone": Kind(_zone_parts, lambda v: ZoneInfo(v) if isinstance(v, str) else dt.timezone(v)),
    "scalar": Kind(lambda v: [np.asarray(v)], lambda array: array[()]),
    "dtype": Kind(lambda v: [describe_dtype(v)], described_dtype),
    "object array": Kind(lambda v: (v.shape, v.ravel().tolist()), _object_array),
    "record array": Kind(lambda v: [np.asarray(v)], lambda array: array.view(np.recarray)),
    "masked array": Kind(lambda v: (v.data, np.ma.getmaskarray(v)), np.ma.MaskedArray),
    "generator": Kind(
        lambda v: [v.bit_generator.state], lambda state: np.random.Generator(_generator(state))
    ),
    "random state": Kind(lambda v: [v.get_state(legacy=False)], _random_state),
    "sparse": Kind(_sparse_parts, _sparse),
    "NA": Kind(lambda _: (), lambda: pd.NA),
    "NaT": Kind(lambda _: (), lambda: pd.NaT),
    "timestamp": Kind(lambda v: (v.to_datetime64(), v.tzinfo), _timestamp),
    "duration": Kind(lambda v: [v.to_timedelta64()], pd.Timedelta),
    "period": Kind(lambda v: (v.ordinal, v.freqstr), lambda n, f: pd.Period(ordinal=n, freq=f)),
    "interval": Kind(lambda v: (v.left, v.right, v.closed), pd.Interval),
    "categorical": Kind(lambda v: (v.codes, v.categories, v.ordered), pd.Categorical.from_codes),
    "zoned times": Kind(
        lambda v: (v.tz_convert(None).to_numpy(), v.tz),
        lambda utc, zone: pd.DatetimeIndex(utc).tz_localize("UTC").tz_convert(zone).array,
    ),
    "pandas array": Kind(_pandas_array_parts, _pandas_array),
    "pandas arrow array": Kind(
        lambda v: _arrow_bytes({"cells": v.__arrow_array__()}),
        lambda stream: pd.arrays.ArrowExtensionArray(_arrow_table(stream).column(0)),
    ),
    "index": Kind(
        lambda v: (_cells(v), v.name), lambda cells, name: pd.Index(cells, cells.dtype, name=name)
    ),
    "series": Kind(lambda v: (_cells(v), v.index, v.name), _series),
    "frame": Kind(lambda v: (v.columns, v.index, [_cells(c) for _, c in v.items()]), _frame),
    "arrow table": Kind(_arrow_bytes, _arrow_table),
    "polars frame": Kind(lambda v: _arrow_bytes(v.to_arrow()), _polars_frame),
    "polars series": Kind(lambda v: [v.to_frame()], lambda frame: frame.to_series()),
}

# Subclasses of these could hold more, and so are not taken for them.
COLLECTIONS = {list: "list", tuple: "tuple", set: "set", frozenset: "frozenset", dict: "dict"}
EXACT_TYPES = COLLECTIONS | {
    **{deque: "deque", OrderedDict: "ordered dict", Counter: "counter", Bunch: "bunch"},
    **{defaultdict: "default dict", float: "float", bytes: "bytes", slice: "slice"},
    **{range: "range", Decimal: "decimal", UUID: "uuid", dt.date: "date", dt.time: "time"},
    **{dt.datetime: "datetime", dt.timedelta: "timedelta", np.ndarray: "object array"},
    **{np.recarray: "record array", np.ma.MaskedArray: "masked array", partial: "partial"},
    **{np.random.Generator: "generator", np.random.RandomState: "random state"},
    **{type(pd.NA): "NA", type(pd.NaT): "NaT", pd.Timestamp: "timestamp"},
    **{pd.Timedelta: "duration", pd.Period: "period", pd.Interval: "interval"},
    **{pd.Categorical: "categorical", pd.Series: "series", pd.DataFrame: "frame"},
}
BASE_TYPES = {np.generic: "scalar", np.dtype: "dtype", dt.tzinfo: "zone", pd.Index: "index"}
OPTIONAL_TYPES = {
    ("pyarrow", "Table"): "arrow table",
    ("pyarrow", "RecordBatch"): "arrow table",
    ("polars", "DataFrame"): "polars frame",
    ("polars", "Series"): "polars series",
}


def kind_of(value: Any) -> str | None:
    """The value's name in `KINDS`, or None if it has none."""
    if type(value) in EXACT_TYPES:
        return EXACT_TYPES[type(value)]
    for base, name in BASE_TYPES.items():
        if isinstance(value, base):
            return name
    if isinstance(value, pd.api.extensions.ExtensionArray):
        if isinstance(value.dtype, pd.DatetimeTZDtype):
            return "zoned times"
        return "pandas arrow array" if isinstance(value.dtype, pd.ArrowDtype) else "pandas array"
    for (library, class_name), name in OPTIONAL_TYPES.items():
        if library in sys.modules and isinstance(value, getattr(sys.modules[library], class_name)):
            return name
    return "sparse" if sparse.issparse(value) else None
