"""Dates in the SimpleDateFormat pattern that an ARFF header gives."""

import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skstream_ep.io._dates import DateColumn, Times, duration, extract, figures, read_clock, to_days
from skstream_ep.io._source import refuse, show

_PART = re.compile(r"''|'(?:[^']|'')*'|([A-Za-z])\1*|.")
_NUMBERS = {"y": "year", "M": "month", "d": "day", "D": "ordinal", "m": "minute", "s": "second"}
_NUMBERS |= {"S": "milli"} | dict.fromkeys("HkKh", "hour")
_WORDS = {"E": r"[a-z]+", "a": "(?P<half>[ap]m)", "M": "(?P<name>[a-z]{3})[a-z]*"}
_WORDS |= dict.fromkeys("zZX", r"(?P<zone>[a-z]+|(?:gmt|utc)?[-+][\d:]{1,5})")
_DAY_FORMATS = {"year": "%Y", "month": "%m", "name": "%b", "day": "%d", "ordinal": "%j"}


class JavaDateColumn(DateColumn):
    """Java differs from strptime in short years, milliseconds, hours from 1 and zone names."""

    def __init__(self, missing: Collection[str], pattern: str) -> None:
        super().__init__(missing)
        self.pattern, self.widths = pattern, dict[str, int]()
        self.regex = f"^{_PART.sub(self._translated, pattern)}$"
        groups = re.findall(r"\(\?P<(\w+)>", self.regex)
        if not groups or len(set(groups)) < len(groups):
            raise ValueError(f"the date format {show(pattern)} must give each part once")

    def _translated(self, part: re.Match[str]) -> str:
        if (letter := part[1]) is None:
            return re.escape(part[0].lower().strip("'").replace("''", "'") or "'")
        width = self.widths[letter] = len(part[0])
        if letter in _NUMBERS and (letter != "M" or width < 3):
            abuts = part.string[part.end() : part.end() + 1] in _NUMBERS
            return rf"(?P<{_NUMBERS[letter]}>\d{{{width if abuts else '1,9'}}})"
        if letter not in _WORDS:
            raise ValueError(f"the letter {letter} in the format {show(self.pattern)} is unknown")
        return _WORDS[letter]

    def parse(self, values: pa.Array) -> Times:
        fields = defaultdict(lambda: pa.repeat("", len(values)), extract(values, self.regex))
        for letter, midnight in ("k", "24"), ("h", "12"):
            if letter in self.widths:
                fields["hour"] = pc.if_else(pc.equal(fields["hour"], midnight), "0", fields["hour"])
        seconds, offsets = read_clock(fields)
        # More than three S can only be meant as a fraction.
        seconds = seconds + figures(fields["milli"]) / 10 ** max(self.widths.get("S", 0), 3)
        return self._days(fields) + duration(seconds), offsets

    def _days(self, fields: dict[str, pa.Array]) -> np.ndarray:
        parts = {name: fields[name] for name in _DAY_FORMATS if name in fields}
        year = parts.setdefault("year", pa.repeat("1970", len(fields["hour"])))
        form = " ".join(_DAY_FORMATS[name] for name in parts)

        def read(years: pa.Array) -> np.ndarray:
            text = pc.binary_join_element_wise(*(parts | {"year": years}).values(), " ")
            return to_days(text, form)

        if self.widths.get("y", 4) > 2:
            return read(year)
        # Two digits mean a year from 80 years ago to 20 years ahead.
        earlier, later = (
            read(pc.replace_substring_regex(year, r"^\d\d$", century + r"\0"))
            for century in ("19", "20")
        )
        is_too_late = later > (pd.Timestamp.now() + pd.DateOffset(years=20)).to_datetime64()
        return np.where(is_too_late, earlier, later)

    def study(self, values: pa.Array) -> None:
        self.gather_offsets(values)

    def explain(self, values: pa.Array, bad: np.ndarray) -> None:
        refuse(values, bad, f"does not fit the declared date format {self.pattern!r}")
