"""Parquet, whose columns come with their types."""

from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import types

from skstream_ep.io._categories import CategoryColumn, Spellings
from skstream_ep.io._dates import DateColumn
from skstream_ep.io._numbers import EXACT_BELOW, NumberColumn
from skstream_ep.io._source import BATCH_CELLS, Chunk, TableFile, check_width


class ParquetFile(TableFile):
    """pandas stores its index last. Here it comes first, as in the same frame's CSV."""

    def __init__(self, path: Path, missing: Collection[str]) -> None:
        with _opened(path) as file:
            schema, n_rows = file.schema_arrow, file.metadata.num_rows
            super().__init__(path, n_rows=n_rows, last_line=n_rows, place="row")
            index = (schema.pandas_metadata or {}).get("index_columns", [])
            names, kinds = schema.names, schema.types
            stored = [i for i, name in enumerate(names) if not name.startswith("__index_level_")]
            if "__index_level_0__" in names and len(index) == 1:
                stored.append(names.index("__index_level_0__"))
            self.stored = sorted(stored, key=lambda i: names[i] not in index)
            # A named range of whole numbers is stored as its bounds alone.
            self.ranges = [i for i in index if isinstance(i, dict) and i["name"] is not None]
            columns = [(str(each["name"]), pa.int64()) for each in self.ranges]
            columns += [(names[i].removeprefix("__index_level_0__"), kinds[i]) for i in self.stored]
            self.declared = {i: _converter(kind, missing) for i, (_, kind) in enumerate(columns)}
        self.names = [name for name, _ in columns]
        check_width(len(columns))
        if not columns:
            raise ValueError("it has no columns")

    def chunks(self) -> Generator[Chunk]:
        start, size = 0, min(max(BATCH_CELLS // len(self.names), 200), 2**14)
        with _opened(self.path) as file:
            batches = file.iter_batches(size, use_threads=False)
            for batch in batches if self.n_rows else [file.schema_arrow.empty_table()]:
                rows = np.arange(start, start := start + batch.num_rows)
                cells = pa.table(batch).select(self.stored)
                for each in self.ranges:
                    cells = cells.add_column(0, "index", [each["start"] + each["step"] * rows])
                for i, kind in enumerate(cells.schema.types):
                    if not types.is_primitive(kind):
                        cells = cells.set_column(i, str(i), _plain(cells.column(i)))
                yield Chunk(cells, rows + 1)

    def may_hold_long_numbers(self, positions: Collection[int]) -> bool:
        names = {self.names[position] for position in positions}
        with _opened(self.path) as file:
            wanted = [i for i, column in enumerate(file.schema) if column.path in names]
            for group in map(file.metadata.row_group, range(file.num_row_groups)):
                for bounds in (group.column(i).statistics for i in wanted):
                    if bounds is None or max(-(bounds.min or 0), bounds.max or 0) > EXACT_BELOW:
                        return True
        return False


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from pyarrow import parquet  # slow to import

    # Opened here, because Arrow would take some file names for URLs.
    with pa.OSFile(str(path.absolute())) as file:
        try:
            yield parquet.ParquetFile(
                file, pre_buffer=False, buffer_size=2**16, coerce_int96_timestamp_unit="us"
            )
        except (pa.ArrowException, OSError, LookupError, TypeError, ValueError) as error:
            raise ValueError(f"it is not a readable Parquet file ({error})") from error


def _converter(kind: pa.DataType, missing: Collection[str]) -> Any:
    """Return None for a type that no model can use, which is an error unless it is dropped."""
    if types.is_timestamp(kind) or types.is_date(kind):
        if zone := getattr(kind, "tz", None):
            pd.DatetimeTZDtype("us", zone)  # raises if it is unknown
        return DateColumn(missing, zone=zone)
    if types.is_boolean(kind):  # which a schema may know as True or TRUE
        return CategoryColumn(missing, spellings=Spellings(""))
    if types.is_dictionary(kind) or _is_text(kind) or _is_uuid(kind):
        return CategoryColumn(missing)
    return NumberColumn(missing) if types.is_primitive(kind) or types.is_decimal(kind) else None


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view(), pa.null())


def _is_uuid(kind: pa.DataType) -> bool:
    return getattr(kind, "extension_name", None) == "arrow.uuid"


def _plain(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Bring Arrow's many kinds of text to one, and check that it is text."""
    if _is_uuid(values.type):
        return pa.chunked_array([[each and str(each) for each in values.to_pylist()]], pa.string())
    if types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if _is_text(values.type):
        values = values.cast(pa.string())
        values.validate(full=True)
    return values
