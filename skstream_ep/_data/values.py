"""Reading one column of any NumPy, pandas or Arrow type as numbers or as categories."""

import datetime
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

Kind = Literal["number", "integer", "date", "duration", "bool", "category", "text"]

SHORT_COLUMN = 64  # rows; Python codes so few before Arrow has set itself up
MAX_REMEMBERED, SHORT_LIST = 1024, 128  # lists of names or categories, and the length of each
TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}

_KIND_OF_DTYPE: dict[str, Kind] = {
    "f": "number",
    "i": "integer",
    "u": "integer",
    "M": "date",
    "m": "duration",
    "b": "bool",
}
_KIND_OF_OBJECTS: dict[str, Kind] = {  # by pandas' name for their content
    **dict.fromkeys(("floating", "mixed-integer-float", "decimal", "empty"), "number"),
    **dict.fromkeys(("date", "datetime", "datetime64", "period"), "date"),
    **dict.fromkeys(("timedelta", "timedelta64", "time"), "duration"),
    "integer": "integer",
    "boolean": "bool",
}
_lists: dict[int, tuple[Any, list[Any]]] = {}


def plain(values: Any) -> Any:
    """A NumPy or pandas array in one of the few types that the functions below read."""
    dtype = values.dtype
    if isinstance(dtype, pd.ArrowDtype):
        return from_arrow(pa.array(values))
    if isinstance(dtype, pd.SparseDtype):
        return np.asarray(values)
    if isinstance(dtype, pd.PeriodDtype):
        return values.to_timestamp()
    if dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    return pd.Index(values).array if dtype.kind in "mM" and type(values) is np.ndarray else values


def from_arrow(column: Any) -> Any:
    """An Arrow array as `plain` gives it, with nothing rounded that could be an identifier."""
    column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    kind, types = column.type, pa.types
    if types.is_floating(kind) or (types.is_integer(kind) and not column.null_count):
        return column.to_numpy(zero_copy_only=False)
    if types.is_integer(kind):
        is_null = column.is_null().to_numpy(zero_copy_only=False)
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), is_null)
    if kind in (pa.string(), pa.large_string(), pa.string_view()):
        return pd.arrays.ArrowStringArray(column.cast(pa.large_string()))
    if types.is_dictionary(kind):
        indices, distinct = as_categories(from_arrow(column.dictionary))
        codes = np.append(indices, -1)[column.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
        return pd.Categorical.from_codes(codes, pd.Index(distinct, dtype=object), validate=False)
    if types.is_decimal(kind) and kind.scale > 0:  # through text, to round as Python does
        return column.cast(pa.string()).cast(pa.float64()).to_numpy(zero_copy_only=False)
    if types.is_timestamp(kind) or types.is_duration(kind) or types.is_date(kind):
        return column.to_pandas(date_as_object=False).array
    if types.is_boolean(kind):
        return column.to_numpy(zero_copy_only=False)
    if types.is_run_end_encoded(kind):
        return from_arrow(column.values).take(_run_of_each_row(column))
    if isinstance(kind, pa.BaseExtensionType) and hasattr(kind, "freq"):  # pandas' periods
        return plain(column.to_pandas().array)
    return np.fromiter(column.to_pylist(), dtype=object, count=len(column))


def _run_of_each_row(column: Any) -> np.ndarray:
    rows = column.offset + np.arange(len(column))
    return np.searchsorted(column.run_ends.to_numpy(), rows, side="right")


def kind_of(values: Any) -> Kind:
    """What a column holds. Anything that is not a number, a time or a boolean is text."""
    if isinstance(values, pd.Categorical):
        return "category"
    if values.dtype != object:
        return _KIND_OF_DTYPE.get(values.dtype.kind, "text")
    if len(values) and isinstance(values[0], str):
        return "text"
    return _KIND_OF_OBJECTS.get(pd.api.types.infer_dtype(values[~pd.isna(values)]), "text")


def as_numbers(values: Any, kind: Kind | None = None) -> np.ndarray | None:
    """Return a column as floats, or None if it holds categories.

    Dates are seconds since 1970 in UTC. Durations and times of day are seconds.
    """
    kind = kind or kind_of(values)
    if kind in ("category", "text", "bool"):
        return None
    if kind in ("date", "duration"):
        times = as_dates(values) if kind == "date" else _as_durations(values)
        ticks = times.view(np.int64)  # of a date with a zone, these count in UTC
        return np.where(times.isna(), np.nan, ticks / TICKS_A_SECOND[times.unit])
    if values.dtype == object:
        try:
            return np.where(pd.isna(values), np.nan, values).astype(np.float64)
        except OverflowError:
            raise ValueError("Input X contains a whole number too large for a float.") from None
    return values if isinstance(values, np.ndarray) else values.to_numpy(float, na_value=np.nan)


def as_dates(values: Any) -> Any:
    """A column of kind "date" as a pandas array; in UTC if its cells' zones may differ."""
    if values.dtype != object:
        return values
    stamps = [value.start_time if isinstance(value, pd.Period) else value for value in values]
    return pd.to_datetime(stamps, utc=True).array


def zone_name(values: Any) -> str | None:
    """The zone of a column of dates by its name, or else by its offset; None if it has none."""
    first = next(iter(values[~pd.isna(values)]))
    zone = getattr(first, "tzinfo", None)
    if zone is None:
        return None
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return name or str(datetime.timezone(first.utcoffset()))


def _as_durations(values: Any) -> Any:
    if values.dtype != object:
        return values
    spans = [
        value.replace(tzinfo=None).isoformat() if isinstance(value, datetime.time) else value
        for value in values
    ]
    return pd.to_timedelta(spans).array


def as_categories(values: Any) -> tuple[np.ndarray, list[Any]]:
    """Return each row's index among a column's distinct values (-1 if missing), and those."""
    if isinstance(values, pd.Categorical):
        codes, categories = values.codes, values.dtype.categories
        if len(categories) <= max(len(codes), SHORT_COLUMN):
            return codes, listed(categories)
        indices, used = pd.factorize(codes[codes >= 0])
        codes = np.full(len(codes), -1)
        codes[values.codes >= 0] = indices
        return codes, categories.take(used).tolist()
    if isinstance(values, pd.arrays.ArrowStringArray):  # several times faster than through pandas
        return _text_as_categories(values.__arrow_array__())
    if isinstance(values, np.ndarray) and values.dtype == bool:
        return values.astype(np.int8), [False, True]
    try:
        indices, distinct = pd.factorize(values)
    except TypeError:  # unhashable cells, such as lists, are categories by their text
        cells = (_text_of(value) for value in values)
        indices, distinct = pd.factorize(np.fromiter(cells, dtype=object, count=len(values)))
    if distinct.dtype == np.float32:  # so that 0.1 is 0.1 at either precision
        distinct = distinct.astype(str).astype(np.float64)
    return indices, distinct.tolist()


def _text_of(cell: Any) -> Any:
    if pd.api.types.is_scalar(cell):
        return cell
    return str(cell.tolist() if isinstance(cell, np.ndarray) else cell)


def _text_as_categories(text: Any) -> tuple[np.ndarray, list[Any]]:
    if len(text) <= SHORT_COLUMN:
        index_of: dict[str | None, int] = {None: -1}
        indices = [index_of.setdefault(value, len(index_of) - 1) for value in text.to_pylist()]
        return np.array(indices, dtype=np.intp), list(index_of)[1:]
    coded = text.combine_chunks().dictionary_encode()
    filled = coded.indices.fill_null(-1) if coded.null_count else coded.indices
    return filled.to_numpy(), coded.dictionary.to_pylist()


def listed(index: pd.Index) -> list[Any]:
    """An index as a list that must not be changed. Slices of one frame get the same list."""
    is_arrow = getattr(index.dtype, "storage", None) == "pyarrow"  # Arrow lists text far faster
    source = index.array if is_arrow else index  # views of an index share its array
    remembered = _lists.get(id(source))
    if remembered is not None:
        return remembered[1]
    values = source.__arrow_array__().to_pylist() if is_arrow else index.tolist()
    if len(values) <= SHORT_LIST:
        if len(_lists) >= MAX_REMEMBERED:
            _lists.clear()
        _lists[id(source)] = source, values  # holding the source keeps its id its own
    return values
