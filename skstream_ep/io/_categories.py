"""Columns of categories, and the labels."""

import unicodedata
import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from skstream_ep.io._numbers import Numbers, are_numbers
from skstream_ep.io._source import BadValue, refuse, show

MAX_CLASSES = 1000
_MAX_REMEMBERED = 2000
FEW_VALUES = 20
# Curly apostrophes, dashes and full-width letters.
_TYPEWRITER = {0x2019: ord("'"), 0x2013: ord("-")} | {0xFEE0 + i: i for i in range(0x21, 0x7F)}
_TRUTHS = ("false", "true")


class Categories:
    """Converts a column to a pandas categorical, whose dtype changes only for a new value.

    With `as_typed`, "yes", "Yes" and "YES." are one value, spelled as it first appears.
    With `words_only`, many different numbers mean that the column has changed its type.
    """

    _dtype: pd.CategoricalDtype

    def __init__(
        self,
        missing: Collection[str] = (),
        allowed: list[str] | None = None,
        as_typed: bool = False,
        words_only: bool = False,
    ) -> None:
        self.missing, self.as_typed, self.words_only = missing, as_typed, words_only
        self.allowed = None if allowed is None else list(dict.fromkeys(map(_tidy, allowed)))
        self.name = ""
        self._has_warned = False
        self._forget()

    def __call__(self, values: pa.Array) -> pd.Categorical:
        if pa.types.is_floating(values.type):
            values = pc.if_else(pc.is_nan(values), None, values)
        encoded = values.cast(pa.string()).dictionary_encode()
        indices = encoded.indices.fill_null(-1).to_numpy()
        words = [_tidy(word) for word in encoded.dictionary.to_pylist()]
        if self.allowed is not None and (unknown := set(words).difference(self.allowed)):
            is_unknown = np.array([*(word in unknown for word in words), False])
            refuse(values, is_unknown[indices], "is not among the values declared for it")
        if len(self._words) > _MAX_REMEMBERED:
            self._forget()
        codes = [-1 if word in self.missing else self._code(word) for word in words]
        if len(self._words) != len(self._dtype.categories):
            if self.words_only:
                self._refuse_numbers(values)
            self._dtype = pd.CategoricalDtype(pd.Index(self._words, dtype=object))
        return pd.Categorical.from_codes(
            np.array([*codes, -1])[indices], dtype=self._dtype, validate=False
        )

    def _refuse_numbers(self, values: pa.Array) -> None:
        words = pa.array(self._words, pa.string())
        n_numbers = pc.sum(are_numbers(words)).as_py()
        self.words_only = len(words) - n_numbers <= FEW_VALUES
        if self.words_only and n_numbers > FEW_VALUES:
            refuse(
                values,
                are_numbers(pc.utf8_trim_whitespace(values)),
                f"is a number, but above it stands {show(self._words[0])}. List such words in "
                "`missing`, or name the column in `categorical` or `drop`",
            )

    def _forget(self) -> None:
        self._words: list[str] = []
        self._codes: dict[str, int] = {}
        self._dtype = pd.CategoricalDtype(pd.Index([], dtype=object))

    def _code(self, word: str) -> int:
        code = self._codes.setdefault(_gist(word) if self.as_typed else word, len(self._words))
        if code == len(self._words):
            self._words.append(word)
        elif self._words[code] != word and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"In column {show(self.name)}, {show(word)} is read as {show(self._words[code])}. "
                "If they differ, name the column in `categorical`",
                stacklevel=2,
            )
        return code


def _tidy(word: str) -> str:
    """Remove the differences that cannot be seen."""
    if not word.isascii():
        word = unicodedata.normalize("NFC", word).replace("\u00a0", " ")
    return word.strip().rstrip("\0")


def _gist(word: str) -> str:
    """Fold the usual ways to type a word, but not codes such as "A", "Aa" or "xKq"."""
    if not word.isascii():
        word = word.translate(_TYPEWRITER)
    if word.endswith(".") and word[-2:-1].isalpha():
        word = word[:-1]
    lower = word.lower()
    if word == lower or len(set(lower)) < 2:
        return word
    return lower if word in (word.upper(), word.capitalize(), word.title()) else word


class Labels:
    """Converts the target to integers, booleans or strings, whichever its first rows hold."""

    def __init__(self, converter: Any, allow_missing: bool) -> None:
        self.converter, self.allow_missing = converter, allow_missing
        self._kind: type | None = None
        self._seen: set[Any] = set()

    def __call__(self, values: pa.Array) -> np.ndarray:
        if isinstance(self.converter, Numbers):
            labels, is_missing = self._whole_numbers(values)
        else:
            labels, is_missing = self._words(values)
        self._count(labels, is_missing)
        if not is_missing.any():
            return labels
        if not self.allow_missing:
            raise BadValue(
                int(is_missing.argmax()),
                "the label is missing. Fill it in, or accept such rows with `allow_unlabelled`; "
                "if a class is called NA or the like, set `missing`",
            )
        return np.where(is_missing, np.array(None), labels.astype(object))

    def _whole_numbers(self, values: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        numbers = self.converter(values)
        is_missing = np.isnan(numbers)
        numbers = np.where(is_missing, 0, numbers)
        refuse(
            values,
            (numbers != np.floor(numbers)) | (np.abs(numbers) >= 2**53),
            "makes this a continuous target, and a classifier needs classes. Choose another "
            "`target`, or name it in `categorical` if these are classes",
        )
        known = numbers[~is_missing]
        if not self._seen and len(pd.unique(known)) > max(len(known) / 2, 2 * FEW_VALUES):
            raise BadValue(
                0,
                "most rows have a number of their own, so this is a continuous target or an "
                "identifier. Choose another `target`, or name it in `categorical` if these are "
                "classes",
            )
        return numbers.astype(np.int64), is_missing

    def _words(self, values: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        column = self.converter(values)
        words = list(column.categories)
        if self._kind is None and words:
            self._kind = _label_type(words, self.converter.allowed)
        if self._kind is bool:
            words = [word.lower() for word in words]
            is_other = np.array([*(word not in _TRUTHS for word in words), False])
            refuse(values, is_other[column.codes], "is neither true nor false, unlike those above")
            classes = np.array([*(word == "true" for word in words), False])
        elif self._kind is int:
            classes = np.array([*map(int, words), 0])
        else:
            classes = np.array([*words, ""], dtype=object)
        return classes[column.codes], column.codes < 0

    def _count(self, labels: np.ndarray, is_missing: np.ndarray) -> None:
        for label in pd.unique(labels[~is_missing]):
            self._seen.add(label)
            if len(self._seen) > MAX_CLASSES:
                raise BadValue(
                    int(np.argmax(labels == label)),
                    f"the target has more than {MAX_CLASSES:,} different values, so it is "
                    "continuous or an identifier. Choose another `target`",
                )


def _label_type(words: list[str], declared: list[str] | None) -> type:
    if all(word.lower() in _TRUTHS for word in declared or words):
        return bool
    if declared and all(_is_integer(word) for word in declared):
        return int
    return str


def _is_integer(word: str) -> bool:
    return word.removeprefix("-").isdecimal() and len(word) < 16 and str(int(word)) == word
