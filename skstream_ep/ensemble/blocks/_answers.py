"""Sparing the members a second look at rows that are predicted and then learned.

The answers are kept beside a model rather than in it, so that predicting never changes a model.
"""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._data.buffer import MIN_BLOCK_ROWS
from skstream_ep._utils.parallel import TILE_ROWS

MAX_VALUES = 2**19  # kept for one model


class MemberAnswers(NamedTuple):
    members: list[Any]  # an ensemble makes a new list whenever it learns
    rows: bytes
    probas: np.ndarray


_latest: WeakKeyDictionary[Any, MemberAnswers] = WeakKeyDictionary()


def are_worth_keeping(X: np.ndarray, n_answers: int) -> bool:
    """Whether these rows, with `n_answers` probabilities each, may well be the next block."""
    return MIN_BLOCK_ROWS <= len(X) < TILE_ROWS and X.size + len(X) * n_answers <= MAX_VALUES


def keep(model: Any, members: list[Any], X: np.ndarray, probas: np.ndarray) -> None:
    _latest[model] = MemberAnswers(members, X.tobytes(), probas)


def take(model: Any, members: list[Any], block: Block) -> np.ndarray | None:
    """The probabilities kept for the model, if they are these members' on these very rows."""
    kept = _latest.pop(model, None)
    if kept is None or kept.members is not members:
        return None
    is_same = kept.probas.shape[1:] == (len(block), block.n_classes)
    return kept.probas if is_same and kept.rows == block.X.tobytes() else None
