"""Times and durations as plain numbers: nanoseconds since 1970, or the user's own numbers."""

import re
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

NEVER = np.iinfo(np.int64).max
_UNITS = {"d": "D", "H": "h", "w": "W", "week": "W", "weeks": "W"}


def is_duration(value: Any) -> bool:
    return isinstance(value, str | timedelta | np.timedelta64)


def as_duration(value: Any, name: str) -> pd.Timedelta:
    """Read a duration such as "7D" or "36h"."""
    problem = f'{name} must be a duration such as "7D", "12h" or "30min"; got {value!r}.'
    if isinstance(value, str):
        if not re.search("[A-Za-z:]", value):  # pandas would take a bare number for nanoseconds
            raise ValueError(problem)
        value = "1" * value.isalpha() + value  # "D" is one day
        value = re.sub("[A-Za-z]+", lambda unit: _UNITS.get(unit[0], unit[0]), value)
    try:
        duration = pd.Timedelta(value).as_unit("ns")
    except (ValueError, OverflowError) as error:
        raise ValueError(problem) from error
    if not duration >= pd.Timedelta(0):
        raise ValueError(problem)
    return duration


def duration_text(duration: np.ndarray) -> str:
    """Word a duration in the largest unit that divides it."""
    for unit, seconds in [("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1)]:
        count = float(duration / np.timedelta64(seconds, "s"))
        if count.is_integer() or unit == "second":
            break
    return f"{count:,.12g} {unit}{'s' * (count != 1)}"


def later_by(times: np.ndarray, delay: Any) -> np.ndarray:
    """Add a delay, or one for each row. A missing delay never ends."""
    if np.asarray(delay).dtype.kind != "m":
        return times + delay
    wait = _nanoseconds(np.asarray(delay))
    return np.where(wait < NEVER - np.maximum(times, 0), times + wait, NEVER)


class Timeline:
    """Reads the times of one stream. Its first time settles their kind and their zone."""

    def __init__(self, zone: Any = None) -> None:
        self.kind: str | None = None  # "numbers", "dates without a zone" or "dates with a zone"
        self.zone = zone
        self._last: np.ndarray | None = None

    @property
    def is_numeric(self) -> bool:
        return self.kind == "numbers"

    def event_times(self, values: Any, start: int) -> np.ndarray:
        """Read the times of the next rows, of which the first is row `start` of the stream."""
        times = self.read(values, "time", start)
        if not (known := np.abs(times) < self.never).all():
            row = start + known.argmin()
            raise ValueError(f"time is missing, or outside the years 1678 to 2261, in row {row:,}.")
        before = np.concatenate([times[:1] if self._last is None else self._last, times[:-1]])
        if (early := times < before).any():
            at = early.argmax()
            raise ValueError(
                f"Rows must be in order of time, but row {start + at:,} (counting from 0) has time "
                f"{self.shown(times[at])}, after a row with {self.shown(before[at])}. "
                "Sort them by time."
            )
        self._last = times[-1:].copy()
        return times

    @property
    def never(self) -> Any:
        return np.inf if self.is_numeric else NEVER

    def shown(self, times: Any) -> Any:
        """Turn one time, or an array of them, back into the user's kind."""
        if self.is_numeric:
            return times
        if self.zone is None:
            return pd.to_datetime(times, unit="ns")
        return pd.to_datetime(times, unit="ns", utc=True).tz_convert(self.zone)

    def read(self, values: Any, name: str, start: int) -> np.ndarray:
        if values.dtype.kind not in "Miuf":
            values = _parsed(values, name, start)
        if pd.isna(values).all():  # a column of gaps has no type of its own
            return np.full(len(values), self.never)
        if values.dtype.kind != "M":
            self._settle("numbers", name)
            numbers = pd.array(values).to_numpy(float, na_value=np.nan)
            return np.where(np.isnan(numbers), np.inf, numbers)
        if isinstance(values, np.ndarray):
            self._settle("dates without a zone", name)
            return _nanoseconds(values)
        dates = pd.DatetimeIndex(values)
        self._settle(f"dates {'with' if dates.tz else 'without'} a zone", name)
        self.zone = self.zone or dates.tz
        return _nanoseconds((dates.tz_convert(None) if dates.tz else dates).to_numpy())

    def _settle(self, kind: str, name: str) -> None:
        if self.kind is None and self.zone is not None and kind != "dates with a zone":
            raise ValueError(f"time_zone needs times with a zone, but time holds {kind}.")
        if self.kind not in (None, kind):
            raise ValueError(f"time began with {self.kind}, but {name} holds {kind}.")
        self.kind = kind


def as_array(values: Any) -> Any:
    """A column of any library, as a NumPy or pandas array."""
    if isinstance(values, np.ndarray):
        return values
    if not isinstance(values, pd.Series):
        values = values.to_pandas() if hasattr(values, "to_pandas") else pd.Series(values)
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.start_time
    return values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array


def _parsed(values: Any, name: str, start: int) -> Any:
    """Read text and Python objects. Offsets that vary are put in the zone of the first."""
    cells = np.asarray(values, dtype=object)
    present = np.flatnonzero(~pd.isna(cells))
    present = present[(cells[present] != "") & (cells[present] != "NaT")]
    if not len(present):
        return np.full(len(cells), np.nan)
    if isinstance(cells[present[0]], Real) and values.dtype.kind == "O":
        parsed = pd.to_numeric(cells, errors="coerce")
    else:
        parsed = pd.to_datetime(cells, format="ISO8601", utc=True, errors="coerce")
    if len(bad := present[pd.isna(parsed)[present]]):
        raise ValueError(
            f"{name} must hold dates, numbers or text such as '2024-03-31 18:00', but row "
            f"{start + bad[0]:,} has {cells[bad[0]]!r}. Convert it with pandas.to_datetime."
        )
    if isinstance(parsed, np.ndarray):
        return parsed
    return parsed.tz_convert(pd.Timestamp(cells[present[0]]).tz)


def _nanoseconds(values: np.ndarray) -> np.ndarray:
    """What is missing, or too late to count in nanoseconds as 9999-12-31 is, becomes NEVER."""
    factor = {"ns": 1, "us": 10**3, "ms": 10**6}.get(np.datetime_data(values.dtype)[0])
    if factor is None:
        values, factor = values.astype(f"{values.dtype.kind}8[s]"), 10**9
    counts, limit = values.view(np.int64), NEVER // factor
    return np.where(np.isnat(values) | (counts > limit), NEVER, np.maximum(counts, -limit) * factor)
