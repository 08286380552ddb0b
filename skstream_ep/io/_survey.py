"""Decide what each column of a delimited text holds, before any row is handed out."""

import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skstream_ep.io._categories import FEW_VALUES, Categories
from skstream_ep.io._dates import ORDERS, Dates
from skstream_ep.io._numbers import Numbers, are_numbers, common_unit
from skstream_ep.io._source import BATCH_CELLS, Source, in_batches, show, trimmed

_SAMPLE_ROWS = 5000
_PLAINLY_A_FRACTION = re.compile(r"-?(0[.,]\d+|\d+[.,](\d\d?|\d{4,}))")
_IP_ADDRESS = r"^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)$"
_LOOKS_NUMERIC = r"^\PL{0,3}\pN|^[A-Za-z]{3,9}\.? \d"


@dataclass
class _Doubt:
    """A value that can be read in two ways."""

    value: str
    line: int
    is_date: bool
    unit: tuple[str, str] = ("", "")


@dataclass
class Survey:
    """Reads the first rows, and on through the file for as long as a column stays unclear."""

    source: Source
    missing: Collection[str]
    no_figure: Collection[str]  # `missing`, and words that are missing only among figures
    decimal: str | None
    date_order: str | None
    _found: dict[int, Any] = field(default_factory=dict)

    def converters(self, positions: list[int]) -> dict[int, Any]:
        n_rows = min(max(BATCH_CELLS // len(self.source.names), 200), _SAMPLE_ROWS)
        unclear = positions
        for batch in in_batches(self.source.chunks(), n_rows) if positions else ():
            for position in unclear:
                found = self._examine(self.source.names[position], batch[position], batch[-1])
                earlier = self._found.get(position)
                if earlier is None or (isinstance(found, Numbers | Dates) and _settles(found)):
                    self._found[position] = found
            unclear = [p for p in unclear if self._resolve(self._found[p]) is None]
            if not unclear:
                break
        return {position: self._final(position) for position in positions}

    def _examine(self, name: str, values: pa.Array, lines: pa.Array) -> Any:
        """Return a converter, a doubt, or None if the column has no values here."""
        if values.null_count == len(values):
            return None
        # The usual cases, settled without the costly patterns below.
        for mark in self.decimal or ".,":
            if Numbers(mark).cast(values) is None:
                continue
            if self.decimal or not pc.any(pc.match_substring(values, mark)).as_py():
                return Numbers(self.decimal, missing=self.no_figure)
            if any(map(_PLAINLY_A_FRACTION.fullmatch, values[:100].drop_null().to_pylist())):
                return Numbers(mark, missing=self.no_figure)
        values = trimmed(values, self.no_figure)
        lines, values = lines.filter(values.is_valid()), values.drop_null()
        if not len(values):
            return None
        if not pc.any(pc.match_substring_regex(values, _LOOKS_NUMERIC)).as_py():
            return Categories(self.missing, as_typed=True, words_only=True)
        if pc.mean(pc.match_substring_regex(values, _IP_ADDRESS)).as_py() > 0.5:
            return Categories(self.missing)
        if found := self._as_numbers(values, lines) or self._as_dates(values, lines):
            return found
        is_number = are_numbers(values)
        if pc.count_distinct(values.filter(is_number)).as_py() > FEW_VALUES:
            row = pc.index(is_number, False).as_py()
            warnings.warn(
                f"Column {show(name)} mixes numbers and text, such as {show(values[row])} in line "
                f"{lines[row]}, so it is read as categories",
                stacklevel=2,
            )
        return Categories(self.missing, as_typed=True)

    def _as_numbers(self, values: pa.Array, lines: pa.Array) -> Any:
        unit = common_unit(values)
        bare = Numbers(unit=unit).bare(values)
        point = np.asarray(Numbers(".").matches(bare))
        comma = np.asarray(Numbers(",").matches(bare))
        if not _is_typed(values, point | comma):
            return None
        if self.decimal:
            return Numbers(self.decimal, unit, self.no_figure)
        only_point, only_comma = (point & ~comma).sum(), (comma & ~point).sum()
        if only_point or only_comma:
            return Numbers("." if only_point >= only_comma else ",", unit, self.no_figure)
        marked = point & np.asarray(pc.match_substring_regex(bare, "[.,]"))
        if not marked.any():
            return Numbers(None, unit, self.no_figure)
        row = int(marked.argmax())
        return _Doubt(values[row].as_py(), lines[row].as_py(), False, unit)

    def _as_dates(self, values: pa.Array, lines: pa.Array) -> Any:
        fits = {order: ~np.isnan(Dates(order).parse(values)) for order in ORDERS}
        best = max(ORDERS, key=lambda order: fits[order].sum())
        is_mixed_order = best in ("dmy", "mdy")
        if not _is_typed(values, np.any(list(fits.values()), axis=0), is_date=True):
            return None
        if is_mixed_order and self.date_order:
            best = self.date_order
        elif is_mixed_order and fits["dmy"].sum() == fits["mdy"].sum():
            row = int(fits[best].argmax())
            return _Doubt(values[row].as_py(), lines[row].as_py(), True)
        return Dates(best, self.no_figure)

    def _habit(self, kind: type, name: str, choices: tuple[str, str]) -> str | None:
        """Return the decimal mark or date order that all clear columns share, if any."""
        shown = {getattr(c, name) for c in self._found.values() if isinstance(c, kind)}
        shown &= set(choices)
        return shown.pop() if len(shown) == 1 else None

    def _resolve(self, found: Any) -> Any:
        if isinstance(found, _Doubt) and found.is_date:
            order = self._habit(Dates, "order", ("dmy", "mdy"))
            return order and Dates(order, self.no_figure)
        if isinstance(found, _Doubt) or (isinstance(found, Numbers) and found.decimal is None):
            decimal = self._habit(Numbers, "decimal", (".", ","))
            # 1.234 is a fraction, except where semicolons hint at decimal commas.
            is_risky = isinstance(found, _Doubt) and (
                "," in found.value or self.source.separator == ";"
            )
            if is_risky and decimal is None:
                return None
            return Numbers(decimal, found.unit, self.no_figure)
        return found

    def _final(self, position: int) -> Any:
        found = self._found.get(position)
        if found is None:
            return Numbers(missing=self.no_figure)
        if (converter := self._resolve(found)) is not None:
            return converter
        problem = (
            "could have the day or the month first; set `date_order` to dmy or mdy"
            if found.is_date
            else "could be a fraction or a number of thousands; set `decimal` to '.' or ','"
        )
        name = show(self.source.names[position])
        raise ValueError(f"line {found.line}, column {name}: {show(found.value)} {problem}")


def _settles(found: Numbers | Dates) -> bool:
    return isinstance(found, Dates) or found.decimal is not None


def _is_typed(values: pa.Array, fits: np.ndarray, is_date: bool = False) -> bool:
    """Tell numbers or dates with stray words, which are errors, from categories like 2, 4, more."""
    if fits.all() or not fits.any():
        return bool(fits.any())
    n_fitting, n_other = int(fits.sum()), int((~fits).sum())
    distinct = pc.count_distinct(values.filter(fits)).as_py()
    distinct_other = pc.count_distinct(values.filter(~fits)).as_py()
    if distinct_other > (1 if is_date else 4) * distinct:
        return False
    # Identifiers, such as ticket numbers, are of both kinds from the start.
    early = fits[: len(fits) // 5]
    if distinct_other > FEW_VALUES and (~early).sum() > 0.01 * len(early) and not is_date:
        return False
    are_codes = distinct <= FEW_VALUES and (2 * distinct <= n_fitting or n_fitting <= n_other)
    return not (are_codes and n_other >= max(2, 0.02 * len(values)))
