"""The codes of one nominal column, and how stale values give theirs up."""

import re
from collections.abc import Sequence
from copy import copy
from decimal import Decimal
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

MAX_CATEGORIES = 1000
ROUND_ROWS = 500  # codes are freed only between rounds of the stream, so no cut of calls matters
STALE_AFTER = 4  # times the usual number of rounds between a value's appearances
MIN_FREED = 100  # learners pay for each retirement, so fewer stale codes wait for company
MAX_WAIT = 10  # but for no more rounds than this

_NUMBER = re.compile(r"[+-]?(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][+-]?\d{1,3})?", re.ASCII)
_TRUTH = {"True": True, "False": False, "true": True, "false": False, "TRUE": True, "FALSE": False}

# The last list of values that each column coded, and their codes: frames often share one list.
_last_lookup: WeakKeyDictionary[Categories, tuple[Any, np.ndarray, int]] = WeakKeyDictionary()


def spelled_number(text: str) -> Any:
    """The number or boolean that a text spells, or None."""
    if not _NUMBER.fullmatch(text):
        return _TRUTH.get(text)
    whole, _, fraction = text.partition(".")
    is_whole = whole.lstrip("+-").isdigit() and not fraction.strip("0")
    return int(whole) if is_whole else float(text)


def canonical_category(value: Any) -> str:
    """One text for 7, 7.0, "7" and "7.0". Other texts, such as "007", stay as they are."""
    if type(value) is not str and isinstance(value, float | np.floating | Decimal):
        return str(int(value)) if value % 1 == 0 else str(float(value))
    text = str(value)
    return text[:-2] if text.endswith(".0") and _NUMBER.fullmatch(text) else text


class Categories:
    """The values of a column by code. Never changed once shared: learning returns a copy.

    Codes count up in order of first appearance. A number is the same category as a text that
    spells it, since a reader may give either. Two texts, such as "7" and "007", stay apart.
    """

    def __init__(self, limit: float = MAX_CATEGORIES) -> None:
        self.limit = limit
        self.values: list[Any] = []  # None at a free code
        self.codes: dict[Any, int] = {}  # of each value, and of the number that it spells
        self.free: list[int] = []  # descending
        self.recency: Recency | None = None  # kept once half the codes are taken
        self.tidy_at = MAX_CATEGORIES  # without a limit, the size at which to call `keeping`

    def __len__(self) -> int:
        return len(self.values)

    def lookup(self, distinct: Sequence[Any]) -> tuple[np.ndarray, int]:
        """The code of each value and a last NaN for index -1; and how many are unknown, so NaN."""
        last = _last_lookup.get(self)
        if last and last[0] is distinct:
            return last[1:]
        found = [*map(self.codes.get, distinct)]
        if None in found:
            for i, value in enumerate(distinct):
                if found[i] is None:
                    found[i] = self._code_of_other_spelling(value)
        answer = np.array([*found, None], dtype=np.float64), found.count(None)
        if len(distinct) <= MAX_CATEGORIES:
            _last_lookup[self] = distinct, *answer
        return answer

    def learn(
        self, indices: np.ndarray, distinct: Sequence[Any], position: int | None
    ) -> tuple[Categories, np.ndarray, list[tuple[int, np.ndarray]]]:
        """Code rows, given as indices into `distinct`, that start at `position` in the stream.

        Return the categories with the new values, the rows' codes, and each row before which codes
        were freed, with those codes. With no `position` none are.
        """
        lookup, n_unknown = self.lookup(distinct)
        codes = lookup.take(indices)
        if position is None or 2 * (len(self) + n_unknown) <= self.limit:
            if not n_unknown or not (indices[np.isnan(codes)] >= 0).any():
                return self, codes, []
            learned = self._copy()
            return learned, learned._admit(indices, distinct), []
        learned, freed = self._copy(), []
        rounds = range(-position % ROUND_ROWS, len(indices), ROUND_ROWS)
        for start, stop in pairwise(sorted({0, *rounds, len(indices)})):
            if start in rounds and len(stale := learned._end_round()):
                freed.append((start, stale))
            codes[start:stop] = learned._admit(indices[start:stop], distinct)
        return learned, codes, freed

    def is_roomy(self, dtype: pd.CategoricalDtype) -> bool:
        """Whether known values can be coded without noting when they were seen."""
        return 2 * len(self) <= self.limit and len(dtype.categories) <= MAX_CATEGORIES

    def is_outgrown(self) -> bool:
        return len(self) - len(self.free) > self.tidy_at

    def keeping(self, codes: np.ndarray) -> Categories:
        """The categories with all other codes freed."""
        kept = self._copy()
        kept._release(np.setdiff1d(np.arange(len(self)), np.append(codes, self.free)))
        kept.tidy_at = max(MAX_CATEGORIES, 2 * (len(kept) - len(kept.free)))
        return kept

    def _copy(self) -> Categories:
        twin = copy(self)
        twin.values, twin.codes, twin.free = [*self.values], dict(self.codes), [*self.free]
        twin.recency = self.recency and self.recency.copy()
        return twin

    def _code_of_other_spelling(self, value: Any) -> int | None:
        if not isinstance(value, str):
            return self.codes.get(float(value)) if isinstance(value, Decimal) else None
        number = spelled_number(value)
        code = None if number is None else self.codes.get(number)
        if code is None or not isinstance(known := self.values[code], str):
            return code
        return code if canonical_category(known) == canonical_category(value) else None

    def _admit(self, indices: np.ndarray, distinct: Sequence[Any]) -> np.ndarray:
        """Return the rows' codes, giving new values a code while there is one."""
        local, appearing = pd.factorize(indices)
        codes = [None if i < 0 else self._code_for(distinct[i]) for i in appearing.tolist()]
        if self.recency:
            self.recency.is_seen[[code for code in codes if code is not None]] = True
        return np.array(codes, dtype=np.float64).take(local)

    def _code_for(self, value: Any) -> int | None:
        code = self.codes.get(value)
        if code is not None or (code := self._code_of_other_spelling(value)) is not None:
            return code
        if self.free:
            code = self.free.pop()
        elif len(self) < self.limit:
            code = len(self)
            self.values.append(None)
        if self.recency:
            self.recency.note_new(code)
        if code is not None:
            self.values[code], self.codes[value] = value, code
            number = spelled_number(value) if isinstance(value, str) else None
            if number is not None and (number not in self.codes or str(number) == value):
                self.codes[number] = code
        return code

    def _end_round(self) -> np.ndarray:
        if self.recency is None:
            self.recency = Recency(int(self.limit)) if 2 * len(self) > self.limit else None
            return np.empty(0, dtype=np.intp)
        is_taken = np.arange(self.limit) < len(self)
        is_taken[self.free] = False
        stale = self.recency.end_round(is_taken)
        self._release(stale)
        return stale

    def _release(self, codes: np.ndarray) -> None:
        if len(codes):
            gone = set(codes.tolist())
            self.codes = {value: code for value, code in self.codes.items() if code not in gone}
            self.values = [None if code in gone else v for code, v in enumerate(self.values)]
            self.free = sorted(gone.union(self.free), reverse=True)


class Recency:
    """How many rounds ago each code was last seen, and how fast new values arrive."""

    def __init__(self, n_codes: int) -> None:
        self.idle = np.zeros(n_codes, dtype=np.int32)  # -1 for a code given out in this round
        self.is_seen = np.zeros(n_codes, dtype=bool)
        self.is_refusing = False
        self.demand, self.waited = 0.0, 0

    def copy(self) -> Recency:
        twin = copy(self)
        twin.idle, twin.is_seen = self.idle.copy(), self.is_seen.copy()
        return twin

    def note_new(self, code: int | None) -> None:
        """Note a new value's code, or that there was none for it."""
        if code is None:
            self.is_refusing = True
        else:
            self.idle[code] = -1

    def end_round(self, is_taken: np.ndarray) -> np.ndarray:
        """Return the codes to free: the stalest, and only if new values are about to need them.

        Staleness is judged against the values that did return, so a steady population that is
        larger than the limit keeps its codes.
        """
        gaps = self.idle[self.is_seen & (self.idle >= 0)] + 1
        usual_gap = (gaps.sum() + 1) / (len(gaps) + 1)
        self.demand = max(int((self.idle < 0).sum()), 0.9 * self.demand)  # a fading peak
        is_short = self.is_refusing or np.count_nonzero(~is_taken) < 2 * self.demand - 1
        self.idle = np.where(self.is_seen, 0, self.idle + 1).astype(np.int32)
        self.is_seen[:], self.is_refusing, self.waited = False, False, self.waited + 1
        stale = np.flatnonzero(is_taken & (self.idle > STALE_AFTER * usual_gap))
        if not is_short or (len(stale) < MIN_FREED and self.waited < MAX_WAIT):
            return stale[:0]
        self.waited = 0
        n_freed = max(len(is_taken) // 4, int(8 * self.demand))
        return np.sort(stale[np.argsort(-self.idle[stale], kind="stable")[:n_freed]])
