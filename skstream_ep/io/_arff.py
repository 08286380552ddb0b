"""ARFF as Weka and MOA write it: a typed header, then dense or sparse rows."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from skstream_ep.io._categories import Categories
from skstream_ep.io._dates import JavaDates
from skstream_ep.io._numbers import Numbers
from skstream_ep.io._source import (
    Record,
    Source,
    check_width,
    open_text,
    parse_plain,
    read_line,
    show,
    split_lines,
    tabulate,
    whole_lines,
)

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[^\s,{{}}%'"][^\s,{{}}%]*|\S""")
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}


@dataclass
class _Header:
    names: list[str]
    converters: list[Any]
    omitted: list[str | None]  # what a sparse row means by leaving a column out
    n_lines: int = 0


def open_arff(path: Path, encoding: str, missing: Collection[str]) -> Source:
    with open_text(path, encoding) as text:
        header = _read_header(text)
    chunks = partial(_chunks, path, encoding, missing)
    return Source(header.names, chunks, dict(enumerate(header.converters)))


def _read_header(text: TextIO) -> _Header:
    header = _Header([], [], [])
    while raw := read_line(text):
        header.n_lines += 1
        line = raw.removeprefix("\ufeff").strip()
        if not line or line.startswith("%") or line.lower().startswith("@relation"):
            continue
        if line.lower().startswith("@data") and header.names:
            return header
        if not (attribute := _ATTRIBUTE.fullmatch(line)):
            raise ValueError(f"line {header.n_lines} should declare an @attribute: {show(line)}")
        name, kind = _unquote(attribute[1]), _tokens(attribute[2], header.n_lines)
        while kind[:1] == ["{"] and "}" not in kind:
            if not (raw := read_line(text)) or raw.lstrip().startswith("@"):
                raise ValueError(f"line {header.n_lines}: the values of {show(name)} lack a '}}'")
            header.n_lines += 1
            kind += _tokens(raw, header.n_lines)
        converter, omitted = _declare(name, kind, header.n_lines)
        header.names.append(name)
        header.converters.append(converter)
        header.omitted.append(omitted)
        check_width(len(header.names))
    raise ValueError("it has no @data line" if header.n_lines else "it is empty")


def _declare(name: str, kind: list[str], line: int) -> tuple[Any, str | None]:
    keyword = kind[0].lower() if kind else ""
    if keyword == "{":
        tokens = kind[1 : kind.index("}")]
        values = [value for value in _cells(tokens) if value is not None]
        return Categories(allowed=values), values[0] if values else None
    if keyword in ("numeric", "real", "integer"):
        return Numbers(), "0"
    if keyword == "string":
        return Categories(), None
    if keyword == "date":
        return JavaDates(_unquote(kind[1]) if len(kind) > 1 else None), None
    raise ValueError(
        f"line {line}: {show(name)} has the type {show(keyword)}; "
        "numeric, nominal, string and date attributes can be read"
    )


def _chunks(path: Path, encoding: str, missing: Collection[str]) -> Iterator[pa.Table]:
    with open_text(path, encoding) as text:
        header = _read_header(text)
        width, line = len(header.names), header.n_lines + 1
        for piece in whole_lines(text, width):
            table = _parse_regular(piece, width, line, missing)
            if table is None:
                yield from tabulate(_records(piece, line, header), width, missing)
            else:
                yield table
            line += piece.count("\n") if table is None else table.num_rows


def _parse_regular(piece: str, width: int, line: int, missing: Collection[str]) -> pa.Table | None:
    """Arrow knows no comments, sparse rows, second kind of quote or escapes."""
    if any(mark in piece for mark in '%{"\\\t'):
        return None
    if "'" in piece:
        last_line = piece[piece.rfind("\n", 0, -1) + 1 :]
        if last_line.count("'") % 2 or any(
            marks in piece for marks in (" '", " ?", "? ", "'?'", "''")
        ):
            return None
    elif " " in piece and " " in (piece := piece.replace(", ", ",")):
        return None
    markers = ["?", "", *missing]
    table = parse_plain(piece, width, line, markers, quote_char="'")
    if table is None and piece.endswith(",\n"):  # MOA ends each row with a comma
        table = parse_plain(piece, width + 1, line, markers, quote_char="'")
        is_padded = table is not None and table[width].null_count == table.num_rows
        return table.remove_column(width) if table and is_padded else None
    return table


def _records(piece: str, first_line: int, header: _Header) -> Iterator[Record]:
    width = len(header.names)
    for line, text in enumerate(split_lines(piece), first_line):
        if not (tokens := _tokens(text, line)):
            continue
        if "{" in tokens[1:]:
            raise ValueError(f"line {line} gives its row a weight, which cannot be read")
        if tokens[0] == "{":
            yield line, _sparse_cells(tokens, line, header)
            continue
        cells = _cells(tokens)
        if len(cells) != width and "," not in tokens[:-1]:
            cells = [_value(token) for token in tokens if token != ","]
        if len(cells) == width - 1 and tokens[-1] == ",":
            cells.append(None)
        if len(cells) != width:
            raise ValueError(
                f"line {line} has {len(cells)} values where {width} are declared: "
                f"{show(text.strip())}"
            )
        yield line, cells


def _sparse_cells(tokens: list[str], line: int, header: _Header) -> list[str | None]:
    *pairs, closing = (token for token in tokens if token != ",")
    if closing != "}" or len(pairs) % 2 == 0:
        raise ValueError(f"line {line} is not a sparse row of the form {{index value, ...}}")
    cells = header.omitted.copy()
    for index, token in zip(pairs[1::2], pairs[2::2], strict=True):
        if not index.isdecimal() or int(index) >= len(cells):
            raise ValueError(f"line {line}: no attribute has the index {show(index)}")
        cells[int(index)] = _value(token)
    return cells


def _tokens(text: str, line: int) -> list[str]:
    tokens = _TOKEN.findall(text)
    if tokens and tokens[-1].startswith("%"):
        tokens.pop()
    if "'" in tokens or '"' in tokens:
        raise ValueError(f"line {line} opens a quote that is never closed")
    return tokens


def _cells(tokens: list[str]) -> list[str | None]:
    """Read the values between commas. A last comma ends the list; it adds no value."""
    cells: list[str | None] = []
    words: list[str] = []
    for token in tokens if tokens[-1:] == [","] else [*tokens, ","]:
        if token != ",":
            words.append(token)
            continue
        cells.append(_value(words[0]) if len(words) == 1 else " ".join(words) or None)
        words = []
    return cells


def _value(token: str) -> str | None:
    return None if token == "?" else _unquote(token)


def _unquote(token: str) -> str:
    if token[0] not in "'\"":
        return token
    if "\\" not in token:
        return token[1:-1]
    return _ESCAPE.sub(lambda match: _ESCAPED.get(match[1], match[1]), token[1:-1])
