"""CEEP classifiers as the members of an ensemble, which asks them all about the same rows."""

from collections.abc import Sequence

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.parallel import run_tasks
from skstream_ep.patterns._base import Opinion
from skstream_ep.patterns._bits import WORD
from skstream_ep.patterns._display import Voter
from skstream_ep.patterns._items import by_column
from skstream_ep.patterns.ceep import CEEPClassifier


def train_candidate(member: CEEPClassifier, rows: Block, old_errors: np.ndarray) -> float:
    """Let a new member learn its rows, and return its cross-validated mean squared error.

    The folds score its patterns before their weights are fitted. That matters under the logistic
    rule, where it is therefore taken to be no worse than the best old member.
    """
    member._count(rows.class_weights())
    error = member._find_patterns(rows, must_judge=True)
    member._adjust(member._bits(by_column(rows.X)), rows, is_first=True)
    member.n_blocks_, member.n_rows_ = 1, len(rows)
    return old_errors.min(initial=error) if member._is_logistic() else error


def adjust_members(
    members: Sequence[CEEPClassifier], rows: Block, n_tested: int, n_jobs: int | None
) -> tuple[list[CEEPClassifier], np.ndarray]:
    """Return the members adjusted to the rows, and what they made of the last `n_tested` before.

    That is their probabilities, of shape (members, classes, rows).
    """
    tiles, counts = list(by_column(rows.X)), rows.class_weights()
    tasks = [(member, rows, n_tested, tiles, counts) for member in members]
    results = run_tasks(_adjust, tasks, n_jobs, 2e-7 * len(rows) * len(members))
    probas = np.array([proba for _, proba in results]).reshape(-1, rows.n_classes, n_tested)
    return [member for member, _ in results], probas


def opinions(members: Sequence[CEEPClassifier], X: np.ndarray, n_classes: int) -> Opinion:
    """The members' opinions, stacked along a first axis."""
    tiles = list(by_column(X))
    each = [member._opinion(member._bits(tiles), len(X), n_classes) for member in members]
    return Opinion(*map(np.array, zip(*each, strict=True)))


def voters(members: Sequence[CEEPClassifier], shares: np.ndarray) -> list[Voter]:
    """The members that have a share of the vote, for showing their patterns."""
    return [member._voter(share) for member, share in zip(members, shares, strict=True) if share]


def _adjust(
    member: CEEPClassifier, rows: Block, n_tested: int, tiles: list[np.ndarray], counts: np.ndarray
) -> tuple[CEEPClassifier, np.ndarray]:
    bits, first = member._bits(tiles), (len(rows) - n_tested) // WORD
    scores = member._scores(np.ascontiguousarray(bits[:, first:]), rows.n_classes)
    proba = member._opinion_from(scores, len(rows) - first * WORD).proba[:, -n_tested:]
    member._count(counts)
    member._adjust(bits, rows, is_first=False, scores=None if first else scores)
    member.n_blocks_ += 1
    member.n_rows_ += len(rows)
    return member, proba
