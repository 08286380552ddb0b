"""The target column."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from skstream_ep.io._categories import FEW_VALUES, CategoryColumn
from skstream_ep.io._numbers import EXACT_BELOW, NumberColumn
from skstream_ep.io._source import BadValue, refuse

MAX_CLASSES = 1000
_TRUTHS = ("false", "true")
_DTYPES = {"integer": np.int64, "boolean": bool, "text": object}
_AS_TEXT = "To read the labels as text, name the target in `categorical`"


@dataclass
class LabelColumn:
    """Converts the target to labels of one `kind`: "integer", "boolean" or "text".

    Without a kind, the first labels decide between the last two.
    """

    categories: CategoryColumn
    kind: str | None
    numbers: NumberColumn
    learned: list[str]  # the labels of earlier files
    allow_missing: bool = False
    written: dict[Any, str] = field(default_factory=dict)  # each label's first spelling

    def known(self) -> list[str]:
        return list(dict.fromkeys([*self.learned, *map(str, list(self.written))]))

    def __call__(self, values: pa.Array) -> np.ndarray:
        words, indices = self.categories.distinct(values)
        try:
            labels = self.parse(words)
            self._remember(words, labels, n_rows=int((indices >= 0).sum()))
        except BadValue as error:
            raise BadValue(int(np.argmax(indices == error.row)), str(error)) from None
        is_missing = np.array([*(label is None for label in labels), True])[indices]
        if not is_missing.any():
            filled = [0 if label is None else label for label in labels]
            return np.array(filled, _DTYPES[self.kind or "text"])[indices]
        if self.allow_missing:
            return np.array([*labels, None], object)[indices]
        raise BadValue(
            int(is_missing.argmax()),
            "the label is missing. Fill it in, or accept such rows with `allow_unlabelled`; "
            "if a class is called NA or the like, set `missing`",
        )

    def typed(self, text: str) -> Any:
        """The label that a user means by `text`."""
        known = {*self.known(), *self.categories.known()}
        alike = [label for label in known if label.casefold() == text.casefold()]
        try:
            return replace(self).parse(pa.array(alike if len(alike) == 1 else [text]))[0]
        except BadValue:
            raise ValueError(
                f"{text!r} is not a label; the labels are of type {self.kind}"
            ) from None

    def parse(self, words: pa.Array) -> list[Any]:
        """The label that each word stands for, None if it is missing."""
        if self.kind == "integer":
            return self._integers(words)
        lower = pc.utf8_lower(words)
        is_other = pc.and_not(words.is_valid(), pc.is_in(lower, pa.array(_TRUTHS)))
        if self.kind is None and words.null_count < len(words):
            self.kind = "text" if is_other.true_count else "boolean"
        if self.kind != "boolean":
            return words.to_pylist()
        refuse(words, is_other, f"is neither true nor false, unlike the other labels. {_AS_TEXT}")
        return pc.equal(lower, "true").to_pylist()

    def _integers(self, words: pa.Array) -> list[int | None]:
        try:
            numbers = self.numbers(words)
        except BadValue as error:
            is_bad = np.arange(len(words)) == error.row
            refuse(words, is_bad, f"is not a whole number, unlike the other labels. {_AS_TEXT}")
        refuse(
            words,
            (numbers % 1 > 0) | (np.abs(numbers) >= EXACT_BELOW),
            "makes this a continuous target, and a classifier needs classes. Choose another "
            "`target`, or name it in `categorical` if these are classes",
        )
        return [None if np.isnan(number) else int(number) for number in numbers.tolist()]

    def _remember(self, words: pa.Array, labels: list[Any], n_rows: int) -> None:
        is_first = self.kind == "integer" and not self.known()
        if is_first and len(labels) > max(n_rows / 2, 2 * FEW_VALUES):
            raise BadValue(
                0,
                "most rows have a number of their own, so this is a continuous target or an "
                "identifier. Choose another `target`, or name it in `categorical` if these are "
                "classes",
            )
        for index, (word, label) in enumerate(zip(words.to_pylist(), labels, strict=True)):
            first = word if label is None else self.written.setdefault(label, word)
            if self.kind == "integer" and label is not None and _are_distinct(first, word):
                raise BadValue(index, f"{word!r} and {first!r} are the same number. {_AS_TEXT}")
            if len(self.written) > MAX_CLASSES:
                raise BadValue(
                    index,
                    f"the target has more than {MAX_CLASSES:,} different values, so it is "
                    "continuous or an identifier. Choose another `target`",
                )


def hold_equal_codes(words: pa.Array) -> bool:
    """Whether reading `words` as numbers would merge two classes."""
    floats, first = NumberColumn().plain(words := words[:MAX_CLASSES]), dict[float, str]()
    pairs = [] if floats is None else zip(floats.tolist(), words.to_pylist(), strict=True)
    return any(_are_distinct(first.setdefault(number, word), word) for number, word in pairs)


def _are_distinct(first: str, second: str) -> bool:
    """Whether two spellings of one number are two codes: 1 and 01 are, 1 and 1.0 are not."""
    return first != second and any(re.fullmatch(r"0\d+|\d+[eE]\d+", w) for w in (first, second))
