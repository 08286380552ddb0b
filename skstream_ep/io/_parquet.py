"""Parquet, whose columns come with their types."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from skstream_ep.io._categories import Categories
from skstream_ep.io._dates import Dates
from skstream_ep.io._numbers import Numbers
from skstream_ep.io._source import BATCH_CELLS, Source, blank_out, check_width

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def open_parquet(path: Path, missing: Collection[str]) -> Source:
    with _opened(path) as file:
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
    kept = [i for i, name in enumerate(schema.names) if not name.startswith("__index_level_")]
    check_width(len(kept))
    return Source(
        [schema.names[i] for i in kept],
        partial(_chunks, path, kept, missing),
        {position: _converter(schema.types[i]) for position, i in enumerate(kept)},
        position="row",
        n_rows=n_rows,
    )


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    # Opened here, because Arrow would take some file names for URLs.
    with pa.OSFile(str(path.absolute())) as file:
        try:
            yield pq.ParquetFile(file, pre_buffer=False, buffer_size=2**16)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"it is not a readable Parquet file ({error})") from error


def _converter(kind: pa.DataType) -> Any:
    """Return None for a type that no model can use, which is an error unless it is dropped."""
    types = pa.types
    if types.is_dictionary(kind):
        return Categories()
    if types.is_timestamp(kind) or types.is_date(kind):
        return Dates("ymd")
    if types.is_boolean(kind) or types.is_null(kind) or "string" in str(kind).partition("<")[0]:
        return Categories()
    if types.is_primitive(kind) or types.is_decimal(kind):
        return Numbers()
    return None


def _chunks(path: Path, kept: list[int], missing: Collection[str]) -> Iterator[pa.Table]:
    row = 1
    with _opened(path) as file:
        size = min(max(BATCH_CELLS // len(kept), 200), 2**14)
        for batch in file.iter_batches(size, use_threads=False):
            columns = {str(i): _plain(batch.column(i), missing) for i in kept}
            yield pa.table({**columns, "line": np.arange(row, row + batch.num_rows)})
            row += batch.num_rows


def _plain(values: pa.Array, missing: Collection[str]) -> pa.Array:
    types = pa.types
    if types.is_dictionary(values.type):
        values = values.dictionary_decode()
    kind = values.type
    if types.is_duration(kind) or types.is_time(kind):
        ticks = values.view(pa.int32() if kind.bit_width == 32 else pa.int64())
        return pc.divide(ticks.cast(pa.float64(), safe=False), float(_PER_SECOND[kind.unit]))
    if types.is_decimal(kind):
        # By way of text, which rounds as reading the same number from a CSV does.
        values = values.cast(pa.string()).cast(pa.float64())
    if types.is_float16(kind):
        values = values.cast(pa.float64())
    if not missing:
        return values
    markers = []
    for marker in missing:
        with suppress(pa.ArrowException):
            markers.append(pa.scalar(marker).cast(values.type).as_py())
    return blank_out(values, markers)
