"""Turn a batch of cells into a frame and its labels."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from skstream_ep.io._categories import CategoryColumn
from skstream_ep.io._labels import LabelColumn
from skstream_ep.io._numbers import NumberColumn, plain_together
from skstream_ep.io._source import BadValue, Chunk, column_of, show
from skstream_ep.io._survey import Survey

_FEW_WORDS = 100
_REMEDY = ". Correct it, list it in `missing`, or name the column in `categorical` or `drop`"
_REMEDY_WITH_SCHEMA = ". Correct it, or list it in `missing`"


def convert(survey: Survey, batch: Chunk, start: int) -> tuple[pd.DataFrame, np.ndarray | None]:
    """Return X, indexed from `start`, and y if the file is read with labels."""
    file, converters, positions = survey.file, survey.converters, survey.positions
    cells = {name: column_of(batch, positions[name]) for name in converters}
    survey.empty -= {name for name in survey.empty if survey.has_values(cells[name])}
    groups = list(plain_together(converters, cells))
    plain = {name: row for names, floats in groups for name, row in zip(names, floats, strict=True)}
    columns = {}
    for name, values in cells.items():
        try:
            if batch.lacks_line_end and positions[name] == len(file.names) - 1:
                _refuse_cut_value(values, converters[name])
            columns[name] = plain[name] if name in plain else converters[name](values)
        except BadValue as error:
            place = f"{file.place} {batch.lines[error.row]}, column {show(name)}"
            remedy = _REMEDY_WITH_SCHEMA if survey.columns[name].type else _REMEDY
            raise ValueError(f"{place}: {error}{remedy if error.is_misfit else ''}") from None
    y = columns.popitem()[1] if survey.is_labelled else None
    index = pd.RangeIndex(start, start + len(batch.lines))
    if groups and groups[0][0] == list(columns):  # one array is far quicker than its many columns
        floats = groups[0][1].T
        return pd.DataFrame(floats, index, list(columns), copy=not floats.flags.writeable), y
    return pd.DataFrame(columns, index), y


def _refuse_cut_value(values: pa.Array, converter: Any) -> None:
    """A file that ends without a line end may have lost the end of its last value."""
    *above, last = (cell.strip() for cell in values.fill_null("").to_pylist())
    if isinstance(converter, NumberColumn) or not last or last in getattr(converter, "missing", ()):
        return
    earlier = converter.known() if isinstance(converter, CategoryColumn | LabelColumn) else ()
    known = {*above, *earlier} - {""}
    has_words = isinstance(converter, LabelColumn) or (
        isinstance(converter, CategoryColumn)
        and len(known) <= _FEW_WORDS
        and not last[-1].isdigit()
    )
    if has_words:
        is_cut = last not in known and any(word.startswith(last) for word in known)
    else:  # dates and identifiers of one length
        lengths = set(map(len, known))
        is_cut = len(known) > 10 and len(lengths) == 1 and len(last) < lengths.pop()
    if is_cut:
        raise BadValue(
            len(above),
            f"{show(last)} looks cut short, as the file ends in the middle of a line. If it is "
            "whole, add a line end",
        )
