"""Read a table on disk as a stream of blocks."""

import codecs
import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from numbers import Integral
from pathlib import Path
from typing import Any

from skstream_ep.io._arff import ArffFile
from skstream_ep.io._delimited import DelimitedFile
from skstream_ep.io._parquet import ParquetFile
from skstream_ep.io._schema import Schema
from skstream_ep.io._selection import ColumnKey, ColumnNames, Selection
from skstream_ep.io._source import TableFile, naming_file
from skstream_ep.io._stream import FileStream, Rows
from skstream_ep.io._survey import Survey, markers
from skstream_ep.io._text import COMPRESSED

__all__ = ["FileStream", "Rows", "read_stream"]

_CHOICES = {"header": (True, False), "decimal": (".", ","), "date_order": ("dmy", "mdy")}
_OTHER_FORMATS = {".xls", ".xlsx", ".ods", ".zip", ".tar", ".tgz", ".zst", ".json", ".jsonl"}


def read_stream(
    path: str | os.PathLike[str],
    target: ColumnKey | None = None,
    *,
    block_size: int = 1000,
    drop: ColumnKey | Iterable[ColumnKey] = (),
    categorical: ColumnKey | Iterable[ColumnKey] = (),
    missing: str | Iterable[str] | None = None,
    allow_unlabelled: bool = False,
    encoding: str = "utf-8",
    separator: str | None = None,
    header: bool | None = None,
    skip_lines: int = 0,
    decimal: str | None = None,
    date_order: str | None = None,
    labelled: bool = True,
    schema: Any = None,
    allow_absent: bool = False,
    add_columns: bool = False,
    keep: ColumnKey | Iterable[ColumnKey] = (),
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
        told apart by letter case, too. If the target is among them, the labels are text.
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
    labelled : bool, default=True
        False reads a file that needs no labels: `y` is None. A column that `target` or the
        schema names is left out if the file has it.
    schema : dict or fitted model, default=None
        Read the file as an earlier stream's ``schema`` says, or as a model expects. Columns are
        matched by name and given their known types; extra ones are passed over.
    allow_absent : bool, default=False
        Read a column of the schema that the file lacks as empty, instead of raising.
    add_columns : bool, default=False
        Add the file's extra columns to the features and to the stream's schema.
    keep : str, int or list of these, default=()
        Columns to hand out exactly as written, in the stream's ``kept``.

    Returns
    -------
    FileStream
        An iterator of ``(X, y)``. `X` is a pandas frame of ``float64``, ``category`` and
        ``datetime64`` columns, indexed by row number from 0. `y` is an array of integers,
        booleans or strings.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> folder = tempfile.TemporaryDirectory()
    >>> path = pathlib.Path(folder.name, "orders.csv")
    >>> _ = path.write_text("id;amount;fraud\\nA1;1.204,50;yes\\nA2;19,90;no\\n")
    >>> for X, y in read_stream(path, target="fraud", drop="id"):
    ...     print(X["amount"].tolist(), y)
    [1204.5, 19.9] ['yes' 'no']
    >>> folder.cleanup()
    """
    _check_options(locals())
    path, plan = Path(path), Schema() if schema is None else Schema.of(schema)
    suffix = _format(path)
    if missing is not None:
        plan.missing = [str(marker) for marker in _listed(missing)]
    with naming_file(path), ExitStack() as on_error:
        file: TableFile
        if suffix in (".parquet", ".pq"):
            file = ParquetFile(path, markers(plan.missing, False))
        elif suffix == ".arff":
            file = ArffFile(path, encoding, markers(plan.missing, False))
        else:
            expected = [target, plan.target.name, *(column.name for column in plan.features)]
            words = [name for name in expected if isinstance(name, str) and not name.isdigit()]
            blank = markers(plan.missing, True)
            file = DelimitedFile(path, encoding, separator, header, skip_lines, words, blank)
        file.open()
        on_error.callback(file.close)
        if schema is None and not len(file.sample.lines):
            raise ValueError("it has no rows")
        names = ColumnNames(file.names, target)
        exact = names.find_all(_listed(categorical), "categorical", plan.categorical)
        kept = {name: names.positions[name] for name in names.find_all(_listed(keep), "keep")}
        selection = Selection(names, plan, _listed(drop))
        selection.claim_target(target, labelled)
        selection.leave_out_index(file, exact)
        selection.claim_features(add_columns, kept)
        selection.declare_categorical(exact)
        absent = selection.absent(allow_absent)
        survey = Survey(file, plan, selection.positions, decimal, date_order, allow_unlabelled)
        on_error.pop_all()
    return FileStream(survey, block_size, kept, list(selection.unclaimed), absent)


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _check_options(options: Mapping[str, Any]) -> None:
    for name, least in ("block_size", 1), ("skip_lines", 0):
        if not isinstance(value := options[name], Integral) or int(value) < least:
            raise ValueError(f"`{name}` must be a whole number of at least {least}, not {value!r}")
    for name, (one, other) in _CHOICES.items():
        if options[name] not in (None, one, other):
            raise ValueError(f"`{name}` must be {one!r} or {other!r}, not {options[name]!r}")
    separator, encoding = options["separator"], options["encoding"]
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
