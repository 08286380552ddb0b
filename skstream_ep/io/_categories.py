"""Columns of categories, identifiers and free text."""

import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skstream_ep.io._numbers import is_any_number
from skstream_ep.io._source import blank_out, buffers_of, refuse, show

FEW_VALUES = 20
_MAX_REMEMBERED = 2000
_KNOWN_ROWS = 100  # a spelling from earlier rows counts as at least so many
_WORDS = re.compile(r"\S{1,40}(?: \S{1,40}){0,3}")
_CODE = re.compile(r"[A-Za-z]{0,3}\d|(\D*\d){3}")
_HASHED = (pa.int64(), pa.int32(), pa.float64(), pa.bool_())  # quicker than their text
_NO_WORDS = pd.CategoricalDtype(pd.Index([], dtype=object))
_UNLESS = "If they differ, name the column in `categorical`"
_TYPEWRITER = str.maketrans("\u2019\u2013", "'-")


class CategoryColumn:
    """Converts a column to a pandas categorical.

    While the values are few, the dtype changes only for a new one. `allowed` are declared values.
    With `words_only`, many different numbers mean that the column has changed its type.
    """

    kind = "category"

    def __init__(
        self,
        missing: Collection[str] = (),
        allowed: list[str] | None = None,
        spellings: Spellings | None = None,
        words_only: bool = False,
    ) -> None:
        self.missing, self.spellings, self.words_only = missing, spellings, words_only
        self.allowed = None if allowed is None else _tidy(pa.array(allowed, pa.string()))
        self.has_code_na: bool | None = None  # None until other values show it
        self.words = pa.array([], pa.string())
        self._dtype = _NO_WORDS

    def __call__(self, values: pa.Array) -> pd.Categorical:
        words, indices = self.distinct(values)
        known = self.words if len(self.words) <= _MAX_REMEMBERED else self.words[:0]
        coded = pa.concat_arrays([known, words]).dictionary_encode()
        if not coded.dictionary.equals(self.words):
            self.words = coded.dictionary
            self._dtype = pd.CategoricalDtype(pd.Index(self.words.to_numpy(False), dtype=object))
            if self.words_only:
                self._refuse_numbers(values)
        codes = np.append(coded.indices[len(known) :].fill_null(-1).to_numpy(), -1)
        return pd.Categorical.from_codes(codes[indices], dtype=self._dtype, validate=False)

    def distinct(self, values: pa.Array) -> tuple[pa.Array, np.ndarray]:
        """What each distinct cell is read as, null if missing, and each row's index or -1."""
        if pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_nan(values), None, values)
        coded = (values if values.type in _HASHED else values.cast(pa.string())).dictionary_encode()
        indices = coded.indices.fill_null(-1).to_numpy()
        missing = [marker for marker in self.missing if marker != "NA" or not self.has_code_na]
        words = blank_out(_tidy(coded.dictionary.cast(pa.string())), missing)
        if self.allowed is not None:
            is_unknown = np.asarray(pc.and_not(words.is_valid(), pc.is_in(words, self.allowed)))
            problem = "is not among the values declared for it"
            refuse(values, np.append(is_unknown, False)[indices], problem)
        if self.spellings is not None:
            words = self.spellings.merged(words, np.bincount(indices + 1, minlength=1)[1:])
        return words, indices

    def known(self) -> list[str]:
        """The words met so far, if they are few."""
        if self.spellings is not None:
            return self.spellings.known()
        return self.words.to_pylist() if len(self.words) <= _MAX_REMEMBERED / 2 else []

    def study(self, values: pa.Array) -> None:
        """Decide whether NA is one code among its like, from values without the missing ones."""
        if self.has_code_na is None and len(words := pc.unique(values.drop_null())):
            n_alike = pc.match_substring_regex(words, "^[A-Z][A-Z]$").true_count
            are_regions = pc.is_in(words, pa.array(["EMEA", "APAC", "LATAM"])).true_count
            self.has_code_na = 2 * n_alike > len(words) or are_regions > 0

    def _refuse_numbers(self, values: pa.Array) -> None:
        n_numbers = is_any_number(self.words).sum()
        self.words_only = len(self.words) - n_numbers <= FEW_VALUES
        if self.words_only and n_numbers > FEW_VALUES:
            refuse(
                values,
                is_any_number(pc.utf8_trim_whitespace(values)),
                f"is a number, but above it stands {show(self.words[0])}. List such words in "
                "`missing`, or name the column in `categorical` or `drop`",
            )


class Spellings:
    """Reads a stray "YES" or "yes." as the usual "yes". Spellings that are both common stay apart.

    `learned` are spellings from earlier files. A file that uses none of them is taken to spell
    the same values in its own way.
    """

    def __init__(self, column: str, learned: Iterable[str] = ()) -> None:
        self.column, self._has_warned = column, False
        self._by_gist: dict[str, list[str]] = {}
        for word in learned:
            if gist := _gist(word):
                self._by_gist.setdefault(gist, []).append(word)
        self._unused = set(self.known())

    def known(self) -> list[str]:
        return [word for spellings in list(self._by_gist.values()) for word in spellings]

    def merged(self, words: pa.Array, counts: np.ndarray) -> pa.Array:
        """Respell the strays among distinct `words`, each of which fills `counts` rows."""
        is_candidate = self._candidates(words, counts)
        n_rows: dict[str, int] = {}
        candidates = words.filter(is_candidate).to_pylist()
        for word, n in zip(candidates, counts[is_candidate].tolist(), strict=True):
            n_rows[word] = n_rows.get(word, 0) + n
        if not self._unused.isdisjoint(n_rows):
            self._unused = set()
        known, strays = set(self.known()), {}
        for word in sorted((w for w in n_rows if w not in known), key=lambda w: -n_rows[w]):
            if not (gist := _gist(word)):
                continue
            spellings = self._by_gist.setdefault(gist, [])
            if not spellings:
                spellings.append(word)
                continue
            twins = [other for other in spellings if _typewritten(other) == _typewritten(word)]
            usual = (twins or spellings)[0]
            n_usual = max(n_rows.get(usual, 0), _KNOWN_ROWS * (usual in known))
            if gist in ("true", "false"):
                strays[word] = usual
            elif twins or usual in self._unused or n_rows[word] <= 1 + n_usual**0.5 / 2:
                strays[word] = usual
                self._warn(f"{show(word)} is read as {show(usual)}. {_UNLESS}")
            else:
                spellings.append(word)
                self._warn(f"{show(word)} and {show(usual)} are both common, so they stay apart")
        if len(self._by_gist) > _MAX_REMEMBERED:
            self._by_gist = {g: s for g, s in self._by_gist.items() if s[0] in n_rows}
        if not strays:
            return words
        usuals = pa.array(strays.values()).take(pc.index_in(words, pa.array(strays.keys())))
        return pc.coalesce(usuals, words)

    def _candidates(self, words: pa.Array, counts: np.ndarray) -> np.ndarray:
        """Among identifiers and free text, only a frequent or known word has strays."""
        if len(words) <= min(max(FEW_VALUES, counts.sum() / 5), _MAX_REMEMBERED / 2):
            return np.asarray(words.is_valid())
        is_frequent = counts >= max(FEW_VALUES, counts.sum() / 100)
        if not self._by_gist and not is_frequent.any():
            return is_frequent
        keys = pc.utf8_lower(pc.utf8_rtrim(words, "."))
        gists = pa.array(list(self._by_gist), pa.string())
        wanted = pa.concat_arrays([keys.filter(is_frequent).drop_null(), gists])
        return np.asarray(pc.is_in(keys, wanted))

    def _warn(self, problem: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"In column {show(self.column)}, {problem}", stacklevel=2)


def _tidy(words: pa.Array) -> pa.Array:
    """Remove the differences that cannot be seen."""
    text = buffers_of(words)[2].decode()
    if "\u00a0" in text or not unicodedata.is_normalized("NFC", text):
        composed = [unicodedata.normalize("NFC", word) for word in words.to_pylist()]
        words = pc.replace_substring(pa.array(composed), "\u00a0", " ")
    return pc.ascii_rtrim(pc.utf8_trim_whitespace(words), "\0")


def _typewritten(word: str) -> str:
    """Remove the differences that change no meaning, such as a full stop after a word."""
    word = unicodedata.normalize("NFKC", word).translate(_TYPEWRITER)
    return word[:-1] if word.endswith(".") and word[-2:-1].isalpha() else word


def _gist(word: str) -> str | None:
    """Fold the usual ways to type a few words, but not the case of codes such as "A" or "xKq"."""
    if _CODE.match(word) or not _WORDS.fullmatch(word := _typewritten(word)):
        return None
    is_usual_case = word in (word.upper(), word.capitalize(), word.title())
    return word.lower() if is_usual_case and len(set(word.lower())) > 1 else word
