"""Read a table on disk as a stream of blocks."""

import codecs
import os
import unicodedata
import warnings
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from skstream_ep.io._arff import open_arff
from skstream_ep.io._categories import Categories, Labels
from skstream_ep.io._delimited import open_delimited
from skstream_ep.io._numbers import Numbers, cast_together
from skstream_ep.io._parquet import open_parquet
from skstream_ep.io._source import (
    BATCH_CELLS,
    COMPRESSED,
    BadValue,
    Source,
    in_batches,
    show,
)
from skstream_ep.io._survey import Survey

MISSING = ("?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N")
_MISSING_AMONG_FIGURES = ("None", "none", "na", "NaT")
_OTHER_FORMATS = {".xls", ".xlsx", ".ods", ".zip", ".tar", ".tgz", ".zst", ".json", ".jsonl"}
_MAX_BATCH_ROWS = 20_000

Column = str | int
Rows = tuple[pd.DataFrame, np.ndarray]


class FileStream(Iterator[Rows]):
    """The ``(X, y)`` blocks of a file, to be read once. `read_stream` makes it.

    The file is closed after the last block, by `close`, or on leaving a ``with`` block.

    Attributes
    ----------
    features : list of str
        The columns of `X`.
    target : str
        The column that `y` comes from.
    n_rows : int or None
        The number of rows, if the format states it.
    """

    def __init__(
        self, blocks: Generator[Rows, None, None], names: list[str], n_rows: int | None
    ) -> None:
        self._blocks, self.n_rows = blocks, n_rows
        *self.features, self.target = names

    def __next__(self) -> Rows:
        return next(self._blocks)

    def close(self) -> None:
        """Stop reading."""
        self._blocks.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def read_stream(
    path: str | os.PathLike[str],
    target: Column | None = None,
    *,
    block_size: int = 1000,
    drop: Column | Iterable[Column] = (),
    categorical: Column | Iterable[Column] = (),
    missing: str | Iterable[str] | None = None,
    allow_unlabelled: bool = False,
    encoding: str = "utf-8",
    separator: str | None = None,
    header: bool | None = None,
    skip_lines: int = 0,
    decimal: str | None = None,
    date_order: str | None = None,
) -> FileStream:
    """Read a CSV, TSV, ARFF or Parquet file block by block, in constant memory.

    A column keeps one type throughout. A value that does not fit it, a short row or a missing
    label raises a `ValueError` that names the line; no row is skipped.

    Parameters
    ----------
    path : str or path-like
        A local file. Names ending in ``.parquet``, ``.pq`` and ``.arff`` are read as those
        formats, and others as delimited text. Text may be compressed (``.gz``, ``.bz2``, ``.xz``).
    target : str or int, default=None
        The column of labels, by name or by position from 0. None is the last column.
        Columns without a name are called ``column1``, ``column2`` and so on.
    block_size : int, default=1000
        Rows in a block. The last block may have fewer.
    drop : str, int or list of these, default=()
        Columns to leave out.
    categorical : str, int or list of these, default=()
        Columns to read as categories even if they look like numbers or dates. Their values are
        told apart by letter case, too.
    missing : str or list of str, default=None
        The values that mean "missing", besides an empty cell. In delimited text, None stands for
        ``?``, ``NA``, ``N/A``, ``NaN``, ``NULL`` and the like. ARFF's ``?`` and Parquet's null
        are always missing.
    allow_unlabelled : bool, default=False
        Give a missing label as None instead of raising.
    encoding : str, default="utf-8"
        The encoding of a text file.
    separator : str, default=None
        The character between cells. None finds a comma, semicolon, tab, bar or spaces.
    header : bool, default=None
        Whether a line names the columns. None finds out, and raises if it cannot tell.
    skip_lines : int, default=0
        Lines to pass over at the top. Titles above a header are found without it.
    decimal : {".", ","}, default=None
        The decimal mark. None finds it, and raises if a number such as ``1,234`` stays ambiguous.
    date_order : {"dmy", "mdy"}, default=None
        How to read ``01/02/2024``. None finds out, and raises if no date in the file tells.

    Returns
    -------
    FileStream
        An iterator of ``(X, y)``. `X` is a pandas frame of ``float64``, ``category`` and
        ``datetime64`` columns, indexed by row number from 0. `y` is an array of integers,
        booleans or strings.

    Examples
    --------
    >>> for X, y in read_stream("orders.csv", target="fraud"):  # doctest: +SKIP
    ...     model.partial_fit(X, y)
    """
    _check_options(block_size, skip_lines, encoding, separator, header, decimal, date_order)
    path = Path(path)
    kind = _format(path)
    markers = [] if missing is None else [str(marker) for marker in _listed(missing)]
    with _naming(path):
        if kind in (".parquet", ".pq"):
            source = open_parquet(path, markers)
        elif kind == ".arff":
            source = open_arff(path, encoding, markers)
        else:
            markers = ["", *(MISSING if missing is None else markers)]
            source = open_delimited(path, encoding, separator, header, skip_lines, target, markers)
        source.names = _distinct_names(source.names, target)
        label, features, nominal = _select(source, target, _listed(drop), _listed(categorical))
        converters = {position: Categories(markers) for position in nominal} | {
            position: converter
            for position, converter in source.declared.items()
            if position not in nominal or isinstance(converter, Categories)
        }
        unknown = [position for position in [*features, label] if position not in converters]
        no_figure = [*markers, *(_MISSING_AMONG_FIGURES if missing is None else ())]
        converters |= Survey(source, markers, no_figure, decimal, date_order).converters(unknown)
        used = {position: converters[position] for position in [*features, label]}
        _check_types(source, used, label)
        used[label] = Labels(used[label], allow_unlabelled)
    names = [source.names[position] for position in used]
    return FileStream(_blocks(path, source, used, block_size), names, source.n_rows)


def _blocks(
    path: Path, source: Source, converters: dict[int, Any], block_size: int
) -> Generator[Rows, None, None]:
    """Slice each batch while a thread reads the next. Arrow parses without the GIL."""
    n_rows = min(max(BATCH_CELLS // len(source.names), 500), _MAX_BATCH_ROWS)
    batches = _batches(source, converters, max(n_rows // block_size, 1) * block_size)
    with _naming(path), closing(batches), ThreadPoolExecutor(1) as reader:
        ahead = reader.submit(next, batches, None)
        while (batch := ahead.result()) is not None:
            ahead = reader.submit(next, batches, None)
            X, y = batch
            for first in range(0, len(y), block_size):
                yield X.iloc[first : first + block_size], y[first : first + block_size]


def _batches(
    source: Source, converters: dict[int, Any], n_rows: int
) -> Generator[Rows, None, None]:
    """Convert many blocks at once. The last converter is the target's."""
    start = 0
    for batch in in_batches(source.chunks(), n_rows):
        columns, plain = {}, cast_together(converters, batch)
        for position, converter in converters.items():
            name = source.names[position]
            try:
                columns[name] = plain[position] if position in plain else converter(batch[position])
            except BadValue as error:
                raise error.located(name, batch[-1], source.position) from None
        _, y = columns.popitem()
        yield pd.DataFrame(columns, index=pd.RangeIndex(start, start + len(y))), y
        start += len(y)
    if not start:
        raise ValueError("it has no rows")


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read {path.name}: {error}") from error.__cause__


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _check_options(
    block_size: Any,
    skip_lines: Any,
    encoding: str,
    separator: Any,
    header: Any,
    decimal: Any,
    date_order: Any,
) -> None:
    for name, value, least in ("block_size", block_size, 1), ("skip_lines", skip_lines, 0):
        if not isinstance(value, Integral) or int(value) < least:
            raise ValueError(f"`{name}` must be a whole number of at least {least}, not {value!r}")
    for name, value, choices in (
        ("header", header, (True, False)),
        ("decimal", decimal, (".", ",")),
        ("date_order", date_order, ("dmy", "mdy")),
    ):
        if value is not None and value not in choices:
            raise ValueError(f"`{name}` must be {choices[0]!r} or {choices[1]!r}, not {value!r}")
    is_character = isinstance(separator, str) and len(separator) == 1
    if separator is not None and (not is_character or separator in '"\r\n'):
        raise ValueError(f"`separator` must be one character, and no quote, not {separator!r}")
    try:
        "".encode(codecs.lookup(encoding).name)
    except LookupError:
        raise ValueError(f"`encoding` {encoding!r} is unknown") from None


def _format(path: Path) -> str:
    path.stat()
    if not path.is_file():
        raise ValueError(f"Cannot read {path}: it is a folder, pipe or device, not a file")
    if path.name.lower().endswith((".parquet.gzip", ".parq")):
        return ".parquet"
    is_compressed = path.suffix.lower() in COMPRESSED
    kind = (Path(path.stem) if is_compressed else path).suffix.lower()
    if kind in _OTHER_FORMATS:
        raise ValueError(f"Cannot read {path.name}: save the table as CSV, TSV, ARFF or Parquet")
    return kind


def _distinct_names(names: list[str], target: Column | None) -> list[str]:
    distinct: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        name = unicodedata.normalize("NFC", name) or f"column{position}"
        if name in distinct and name == target:
            raise ValueError(f"two columns are called {show(name)}, so the target is unclear")
        while name in distinct:
            warnings.warn(f"A second column {show(name)} is renamed by its position", stacklevel=3)
            name = f"{name}.{position}"
        distinct[name] = None
    return list(distinct)


def _select(
    source: Source, target: Column | None, drop: list[Column], categorical: list[Column]
) -> tuple[int, list[int], set[int]]:
    """Return the positions of the target, the features and the declared categories."""
    names = source.names
    dropped = _find_all(names, drop, "drop")
    nominal = _find_all(names, categorical, "categorical")
    kept = [position for position in range(len(names)) if position not in dropped]
    label = (kept or [0])[-1] if target is None else _find(names, target, "target")
    if label in dropped:
        raise ValueError(f"the target {show(names[label])} is also named in `drop`")
    if source.unnamed_index and 0 not in {label, *nominal, *dropped}:
        warnings.warn(
            "The unnamed first column is taken for a row index and left out", stacklevel=3
        )
        kept.remove(0)
    kept.remove(label)
    if not kept:
        raise ValueError("no column is left beside the target")
    return label, kept, nominal


def _find_all(names: list[str], columns: list[Column], option: str) -> set[int]:
    """Text that is not itself a column's name may list several, with commas."""
    positions: set[int] = set()
    for column in columns:
        parts = column.split(",") if isinstance(column, str) and column not in names else [column]
        positions.update(_find(names, part, option) for part in parts)
    return positions


def _find(names: list[str], column: Column, option: str) -> int:
    if isinstance(column, str):
        name = unicodedata.normalize("NFC", column)
        if name in names:
            return names.index(name)
        spellings = {name.strip().casefold(), f"column{name}"}
        alike = [i for i, other in enumerate(names) if other.casefold() in spellings]
        if len(alike) == 1:
            return alike[0]
    elif isinstance(column, Integral) and -len(names) <= column < len(names):
        return column % len(names)
    shown = [show(name) for name in names]
    if len(shown) > 100:
        shown[80:-20] = [f"... {len(shown) - 100:,} more ..."]
    raise ValueError(f"`{option}` {column!r} is not a column. The columns are {', '.join(shown)}")


def _check_types(source: Source, converters: dict[int, Any], label: int) -> None:
    for position, converter in converters.items():
        name = source.names[position]
        if position in source.declared and source.declared[position] is None:
            raise ValueError(
                f"column {show(name)} holds lists, records or bytes; name it in `drop`"
            )
        if isinstance(converter, Categories):
            converter.name = name
        elif position == label and not isinstance(converter, Numbers):
            raise ValueError(
                f"the target {show(name)} holds dates or times; choose another `target`"
            )
