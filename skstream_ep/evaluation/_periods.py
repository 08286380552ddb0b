"""Calendar periods: where the one that holds a given time begins and ends."""

import re
from bisect import bisect_left
from math import floor
from numbers import Real
from typing import Any

import pandas as pd

from skstream_ep.evaluation._times import Timeline, as_duration, is_duration

_HOUR, _DAY = 3600 * 10**9, 86_400 * 10**9
_MONTHS = {"M[SE]?|months?": 1, "Q[SE]?|quarters?": 3, "Y[SE]?|y|years?": 12}
_NAMES = {
    (_HOUR, 0): "hour",
    (_DAY, 0): "day",
    (7 * _DAY, 0): "week",
    (0, 1): "month",
    (0, 3): "quarter",
    (0, 12): "year",
}


class Period:
    """A length of time. Weeks start on Monday; other lengths count from the first row's midnight.

    Periods of over an hour follow the local clock, so that a day may have 23 or 25 hours.
    """

    def __init__(self, period: Any) -> None:
        period = getattr(period, "freqstr", period)
        self.is_numeric = not is_duration(period)
        self._length, self._months, self._is_weekly = period, 0, False
        if isinstance(period, str) and (match := re.fullmatch(r"(\d*) ?([A-Za-z]+)", period)):
            count, unit = int(match[1] or 1), match[2]
            self._months = sum(count * n for form, n in _MONTHS.items() if re.fullmatch(form, unit))
            self._is_weekly = unit[0] in "Ww"
        if not self.is_numeric:
            self._length = 0 if self._months else as_duration(self._length, "period").value
        is_length = isinstance(self._length, Real) and 0 < float(self._length) < 2**62
        if not self._months and not is_length:
            raise ValueError(f'period must be a length such as "1D", "6h" or "1M"; got {period!r}.')
        self.name = _NAMES.get((self._length, self._months), "period")

    def origin(self, first: Any, timeline: Timeline) -> Any:
        """The start from which periods are counted, given the stream's first time."""
        if self.is_numeric:
            return 0
        day = _wall_clock(first, timeline) // _DAY
        midnight = (day - (day + 3) % 7 * self._is_weekly) * _DAY  # day 0 was a Thursday
        return midnight if self._follows_the_clock else _instant(midnight, timeline)

    def around(self, time: Any, origin: Any, timeline: Timeline) -> tuple[Any, Any]:
        """Return the start of the period that holds `time`, and the start of the next."""
        local = _wall_clock(time, timeline) if self._follows_the_clock else time
        if self._months:
            date = pd.Timestamp(local)
            number = (12 * date.year + date.month - 1) // self._months
        else:
            number = floor((local - origin) // self._length)
        while (end := self._start(number + 1, origin, timeline)) <= time:
            number += 1  # the clocks went back, or a fraction was rounded
        return self._start(number, origin, timeline), end

    @property
    def _follows_the_clock(self) -> bool:
        return not self.is_numeric and (self._months > 0 or self._length > _HOUR)

    def _start(self, number: int, origin: Any, timeline: Timeline) -> Any:
        if self._months:
            year, month = divmod(number * self._months, 12)
            start = pd.Timestamp(year, month + 1, 1).value
        else:
            start = origin + number * self._length
        if self.is_numeric:
            return round(start, 9)  # so that the third period of 0.1 starts at 0.3
        return _instant(start, timeline) if self._follows_the_clock else start


def _wall_clock(time: int, timeline: Timeline) -> int:
    if timeline.zone is None:
        return time
    return pd.Timestamp(time, tz=timeline.zone).tz_localize(None).value


def _instant(wall_clock: int, timeline: Timeline) -> int:
    """The first moment at which the local clock shows this time or a later one."""
    if timeline.zone is None:
        return wall_clock
    # pandas' own tz_localize takes every gap in the clock to end on the next full hour.
    around = wall_clock - 2 * _DAY, wall_clock + 2 * _DAY
    early, late = sorted(wall_clock + each - _wall_clock(each, timeline) for each in around)
    if _wall_clock(early, timeline) >= wall_clock:
        return early
    return early + bisect_left(
        range(early, late), wall_clock, key=lambda t: _wall_clock(t, timeline)
    )
