"""ARFF as Weka and MOA write it: a typed header, then dense or sparse rows."""

import re
from collections.abc import Collection, Generator, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from skstream_ep.io._categories import CategoryColumn
from skstream_ep.io._dates import DateColumn
from skstream_ep.io._java_dates import JavaDateColumn
from skstream_ep.io._numbers import NumberColumn
from skstream_ep.io._source import BATCH_CELLS, Chunk, check_width, show
from skstream_ep.io._text import TextFile, parse

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_TOKEN = re.compile(rf"""{_QUOTED}|%.*|[^\s,{{}}%'"][^\s,{{}}%]*|\S""")
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r"}


class ArffFile(TextFile):
    def __init__(self, path: Path, encoding: str, missing: Collection[str]) -> None:
        super().__init__(path, encoding)
        self.missing = missing
        self.omitted: list[str | None] = []  # what a sparse row means by leaving a column out
        self.first_line = self._read_header() + 1

    def _read_header(self) -> int:
        """Return the line of @data."""
        number, lines = 0, enumerate(map(str.strip, self.read()), 1)
        for number, line in lines:
            if not line or line.lower().startswith(("%", "@relation")):
                continue
            if line.lower().startswith("@data") and self.names:
                return number
            if not (attribute := _ATTRIBUTE.fullmatch(line)):
                raise ValueError(f"line {number} should declare an @attribute: {show(line)}")
            name, kind = _unquote(attribute[1]), _tokens(attribute[2], number)
            while kind[:1] == ["{"] and "}" not in kind:
                later, line = next(lines, (0, "@"))
                if line.startswith("@"):
                    raise ValueError(f"line {number}: the values of {show(name)} lack a '}}'")
                kind += _tokens(line, later)
            self.declared[len(self.names)], omitted = self._declare(name, kind, number)
            self.names.append(name)
            self.omitted.append(omitted)
            check_width(len(self.names))
        raise ValueError("it has no @data line" if number else "it is empty")

    def _declare(self, name: str, kind: list[str], line: int) -> tuple[Any, str | None]:
        match [token.lower() for token in kind[:1]] + kind[1:]:
            case ["{", *tokens]:
                values = [v for v in _cells(tokens[: tokens.index("}")]) if v is not None]
                return CategoryColumn(self.missing, allowed=values), values[0] if values else None
            case ["numeric" | "real" | "integer", *_]:
                return NumberColumn(self.missing), "0"
            case ["string", *_]:
                return CategoryColumn(self.missing), None
            case ["date"]:
                return DateColumn(self.missing), None
            case ["date", pattern, *_]:
                return JavaDateColumn(self.missing, _unquote(pattern)), None
        raise ValueError(
            f"line {line}: {show(name)} has the type {show(''.join(kind[:1]))}; "
            "numeric, nominal, string and date attributes can be read"
        )

    def chunks(self) -> Generator[Chunk]:
        width, line = len(self.names), self.first_line
        for piece in self.pieces(line, width):
            cells = _parse_regular(piece, width)
            first, line = line, line + (piece.count("\n") if cells is None else len(cells))
            self.reached(line - 1)
            if cells is not None:
                yield Chunk(cells, np.arange(first, line))
                continue
            rows = self._rows(piece, first)
            while batch := list(islice(rows, max(BATCH_CELLS // width, 200))):
                numbers, values = zip(*batch, strict=True)
                columns = [pa.array(c, pa.string()) for c in zip(*values, strict=True)]
                yield Chunk(pa.table(columns, list(map(str, range(width)))), np.array(numbers))

    def _rows(self, piece: str, first_line: int) -> Iterator[tuple[int, list[str | None]]]:
        width = len(self.names)
        for line, text in enumerate(piece.split("\n"), first_line):
            if not (tokens := _tokens(text, line)):
                continue
            if "{" in tokens[1:]:
                raise ValueError(f"line {line} gives its row a weight, which cannot be read")
            if tokens[0] == "{":
                yield line, self._sparse_cells(tokens, line)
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

    def _sparse_cells(self, tokens: list[str], line: int) -> list[str | None]:
        *pairs, closing = (token for token in tokens if token != ",")
        if closing != "}" or len(pairs) % 2 == 0:
            raise ValueError(f"line {line} is not a sparse row of the form {{index value, ...}}")
        cells = self.omitted.copy()
        for index, token in zip(pairs[1::2], pairs[2::2], strict=True):
            if not index.isdecimal() or int(index) >= len(cells):
                raise ValueError(f"line {line}: no attribute has the index {show(index)}")
            cells[int(index)] = _value(token)
        return cells


def _parse_regular(piece: str, width: int) -> pa.Table | None:
    """Parse by Arrow, unless there are comments, sparse rows, escapes, spaces or empty lines."""
    if any(mark in piece for mark in '%{"\\\t') or piece.startswith("\n"):
        return None
    if "'" in piece:
        last_line = piece[piece.rfind("\n", 0, -1) :]
        if last_line.count("'") % 2 or any(s in piece for s in (" '", " ?", "? ", "'?'", "''")):
            return None
    elif " " in piece and " " in (piece := piece.replace(", ", ",")):
        return None
    # MOA ends each row with a comma.
    is_padded = piece.endswith(",\n")
    table, _, n_lines = parse(piece, width + is_padded, ["?", ""], quote_char="'")
    if len(table) != n_lines or (table[0].null_count and "\n\n" in piece):
        return None
    if is_padded and table[width].null_count < n_lines:
        return None
    return table.remove_column(width) if is_padded else table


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
