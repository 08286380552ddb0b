"""Telling free text from categories, and cutting it into hashed words and character n-grams."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from skstream_ep._utils.compiling import Index, inlined_kernel, kernel

MAX_CHARACTERS = 10_000  # read of each text
N_TERMS = 2**19  # into which words and n-grams are hashed
MIN_WORDS = 3.0  # in the average value of a text column
TEXT_SAMPLE = 50  # distinct values by which a column is judged
MIN_GRAM, MAX_GRAM = 3, 5
FIRST_UNSPACED = 0x0E00  # from Thai on, scripts and emoji also get n-grams of one and two
SPACE = 32

# A word, or two characters of a script that is written without spaces.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\s{_UNSPACED}]+")


def is_free_text(distinct: Sequence[str]) -> bool:
    """Whether these different values of a column are, on average, several words long."""
    sample = distinct[:TEXT_SAMPLE]
    return sum(len(_WORD.findall(text[:200])) for text in sample) >= MIN_WORDS * len(sample)


def hashed(strings: Sequence[str]) -> np.ndarray:
    """A 64-bit hash of each string, never 0, and the same in every process and release."""
    hashes = np.empty(len(strings), dtype=np.uint64)
    _hash_each(*_characters(strings), hashes)
    return hashes


def terms(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The hashed terms of all the texts, and where each text's start, as in a CSR matrix."""
    plain = [
        " ".join(unicodedata.normalize("NFKC", text[:MAX_CHARACTERS]).casefold().split()) + " "
        for text in texts
    ]
    characters, ends = _characters(plain)
    found = np.empty((MAX_GRAM + 2) * len(characters), dtype=np.int32)
    starts = np.zeros(len(texts) + 1, dtype=np.int64)
    _find_terms(characters, ends, np.zeros(N_TERMS, dtype=np.bool_), starts, found)
    return starts, found[: starts[-1]]


def _characters(strings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """All the code points, and where each string ends."""
    characters = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), "<u4")
    return characters, np.fromiter(map(len, strings), np.int64, len(strings)).cumsum()


@inlined_kernel
def _mixed(state: np.uint64, value: Index) -> np.uint64:
    state = (state ^ np.uint64(value)) * np.uint64(0x9E3779B97F4A7C15)
    return state ^ (state >> np.uint64(29))


@kernel
def _hash_each(characters: np.ndarray, ends: np.ndarray, hashes: np.ndarray) -> None:
    start = 0
    for i in range(len(ends)):
        state = np.uint64(ends[i] - start) << np.uint64(32)
        for at in range(start, ends[i]):
            state = _mixed(state, characters[at])
        hashes[i], start = _mixed(state, 1) | np.uint64(1 << 63), ends[i]


@inlined_kernel
def _note(state: np.uint64, seen: np.ndarray, found: np.ndarray, n_found: Index) -> Index:
    """Add a term unless the text already has it, and return the new number of terms."""
    term = state & np.uint64(N_TERMS - 1)
    found[n_found] = term
    n_found += not seen[term]
    seen[term] = True
    return n_found


@inlined_kernel
def _is_letter(character: int) -> bool:
    return (97 <= character <= 122) | (48 <= character <= 57) | (128 <= character < 0x2000)


@kernel
def _find_terms(
    characters: np.ndarray,
    ends: np.ndarray,
    seen: np.ndarray,
    starts: np.ndarray,
    found: np.ndarray,
) -> None:
    """Each text must end in a space. N-grams may begin and end with one, but hold none."""
    blank, start = np.uint64(1 << 40), 0
    n: Index = np.int64(0)
    for row in range(len(ends)):
        word = previous = blank
        for at in range(start, ends[row]):
            if _is_letter(characters[at]):
                word = _mixed(word, characters[at])
            elif word != blank:
                n = _note(_mixed(word, 0), seen, found, n)
                n = _note(_mixed(_mixed(previous, 1), word), seen, found, n)
                word, previous = blank, word
        for at in range(start - 1, ends[row] - 1):
            first = characters[at] if at >= start else SPACE
            shortest = 1 if first >= FIRST_UNSPACED else MIN_GRAM
            gram = _mixed(blank, first)
            if shortest == 1:
                n = _note(gram, seen, found, n)
            for length in range(2, MAX_GRAM + 1):
                character = characters[at + length - 1]
                gram = _mixed(gram, character)
                if length >= shortest:
                    n = _note(gram, seen, found, n)
                if character == SPACE:
                    break
        for i in range(starts[row], n):
            seen[found[i]] = False
        starts[row + 1], start = n, ends[row]
