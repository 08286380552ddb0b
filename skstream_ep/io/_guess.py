"""Guess what a column of text holds from its first values."""

import re
import warnings
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skstream_ep.io._categories import FEW_VALUES, CategoryColumn
from skstream_ep.io._dates import ClockColumn, DateColumn, are_dates, read_dates, read_iso
from skstream_ep.io._labels import hold_equal_codes
from skstream_ep.io._numbers import NumberColumn, common_unit, is_any_number
from skstream_ep.io._source import matches, show

_LOOKS_NUMERIC = r"^\PL{0,3}\pN|^[A-Za-z]{3,9}\.? \d"
_IP_ADDRESS = r"^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)$"
_CODE = r"^([A-Z]+-?)?\d+$"  # 77 beside A1
_TIME_SLOT = r"^\d\d?:\d\d ?-\d"  # 10:00-11:00 is no time with an offset
_VERSION = r"^[1-9]?\d\.[1-9]?\d\.[1-9]?\d$"


def guess(
    name: str,
    cells: pa.Array,
    lines: np.ndarray,
    missing: Collection[str],
    date_order: str | None,
    is_target: bool,
) -> NumberColumn | DateColumn | ClockColumn | CategoryColumn:
    """Return a converter for `cells`, which are trimmed, and null where missing."""
    values = cells.drop_null()
    if NumberColumn().plain(values) is not None:
        return CategoryColumn() if _are_padded_codes(values, is_target) else NumberColumn(missing)
    if NumberColumn(decimal=",").plain(values) is not None:
        return NumberColumn(missing)
    if read_iso(values):
        return DateColumn(missing)
    words = pc.unique(values)
    # The first pattern spares most columns the second, which is slow to compile.
    if not (matches(words, "[^ -/:-~]").any() and matches(words, _LOOKS_NUMERIC).any()):
        return CategoryColumn(words_only=True)
    are_codes = matches(values, f"{_IP_ADDRESS}|{_TIME_SLOT}").mean() > 0.5
    if are_codes or _are_versions(values, date_order):
        return CategoryColumn()
    unit = ("", "") if is_target else _unit(values)
    numbers = NumberColumn(missing, unit=unit)
    fits = is_any_number(numbers.bare(values))
    if _is_typed(values, fits) and not matches(words, _CODE).all():
        return CategoryColumn() if _are_padded_codes(values.filter(fits), is_target) else numbers
    if _is_typed(values, are_dates(values), is_date=True):
        return DateColumn(missing)
    if _is_typed(values, ~np.isnan(ClockColumn().parse(values)), is_date=True):
        return ClockColumn(missing)
    if fits.mean() > 0.2 and _n_distinct(values, fits) > FEW_VALUES:
        text = values[fits.argmin()]
        warnings.warn(
            f"Column {show(name)} mixes numbers and text, such as {show(text)} in line "
            f"{lines[pc.index(cells, text).as_py()]}, so it is read as categories",
            stacklevel=2,
        )
    return CategoryColumn()


def _are_padded_codes(values: pa.Array, is_target: bool) -> bool:
    """Leading zeros mark an identifier, but not in months, times like 0530 or padded amounts."""
    if is_target and hold_equal_codes(pc.unique(values)):
        return True
    if not pc.starts_with(values, "0").true_count:
        return False
    floats = NumberColumn().plain(values)
    if floats is None or (floats != np.floor(floats)).any():
        return False
    if not (n_padded := matches(values, r"^0\d\d").sum()):
        return False
    widths = pc.unique(pc.binary_length(values)).to_pylist()
    if len(widths) == 1 and widths[0] < 5 and not is_target:
        return False
    if len(widths) > 1 and n_padded <= len(values) // 500 + (len(values) > FEW_VALUES):
        return False
    numbers, counts = np.unique(floats, return_counts=True)
    is_often_zero = numbers[0] == 0 and counts[0] >= max(len(floats) / 10, FEW_VALUES)
    return not (is_often_zero and counts[0] > 1.5 * counts[1:].max(initial=0))


def _unit(values: pa.Array) -> tuple[str, str]:
    """A capital after a few whole numbers, as in 3G and 4G, makes codes and is no unit."""
    unit = common_unit(values)
    is_code = re.fullmatch("[A-Z]", unit[1]) and matches(values, r"^\d+[A-Z]$").mean() > 0.9
    return ("", "") if is_code and len(pc.unique(values)) <= FEW_VALUES else unit


def _are_versions(values: pa.Array, date_order: str | None) -> bool:
    """1.2.10 is a date only if the column shows it, by leading zeros or by its many days."""
    if matches(values, _VERSION).mean() < 0.9 or matches(values, r"(^|\.)0\d").any():
        return False
    n_days = len({value.partition(".")[0] for value in pc.unique(values).to_pylist()})
    could_be_days = date_order == "dmy" or n_days > 12 or matches(values, "^.{8}$").all()
    return bool(not could_be_days or np.isnat(read_dates(values, "dmy")[0]).mean() > 0.01)


def _is_typed(values: pa.Array, fits: np.ndarray, is_date: bool = False) -> bool:
    """Tell numbers or dates with stray words, which are errors, from categories like 2, 4, more."""
    if fits.all() or not fits.any():
        return bool(fits.any())
    n_fitting, n_other = int(fits.sum()), int((~fits).sum())
    distinct, distinct_other = _n_distinct(values, fits), _n_distinct(values, ~fits)
    if distinct_other > (1 if is_date else 4) * distinct:
        return False
    # Identifiers, such as ticket numbers, are of both kinds from the start.
    early = fits[: len(fits) // 5]
    if distinct_other > FEW_VALUES and (~early).sum() > 0.01 * len(early) and not is_date:
        return False
    are_codes = distinct <= FEW_VALUES and (2 * distinct <= n_fitting or n_fitting <= n_other)
    return not (are_codes and n_other >= max(2, 0.02 * len(values)))


def _n_distinct(values: pa.Array, mask: np.ndarray) -> int:
    return len(pc.unique(values.filter(mask)))


def is_row_index(values: pa.Array) -> bool:
    """Whether an unnamed column counts or names the rows, rather than measuring them."""
    values = values.cast(pa.string())
    floats = NumberColumn().plain(values)
    if floats is not None and np.sum(floats[1:] == floats[:-1] + 1) > 0.8 * len(floats):
        return True  # it may start again, where frames were joined
    has_fractions = matches(values, r"^-?\d*[.,]\d*[1-9]\d*$").any()
    return not has_fractions and 2 * len(pc.unique(values)) > len(values)
