"""Which patterns make up each prediction."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from skstream_ep._data.columns import Columns
from skstream_ep._data.labels import Labels
from skstream_ep._utils.compiling import inner_kernel, kernel
from skstream_ep.patterns._bits import WORD, lowest_bit, rows_by_class
from skstream_ep.patterns._display import Catalogue, Voter
from skstream_ep.patterns._items import TILE_ROWS, by_column, spans

MAX_TILE_CELLS = 2_000_000  # rows times voters times classes explained at once
FIRST_ROOM = 32  # patterns a row; a request for more first counts how many there are


class ExplanationLines(NamedTuple):
    """The lines of an explanation, a row's weightiest first."""

    row: np.ndarray
    prediction: np.ndarray  # as a class code
    line: np.ndarray  # of the catalogue; -1 for a row that no pattern decides
    contribution: np.ndarray


def pattern_table(voters: Sequence[Voter], columns: Columns, labels: Labels) -> pd.DataFrame:
    """The voters' patterns, as `patterns_` shows them."""
    return Catalogue(voters).table(columns, labels)


def explanation(
    voters: Sequence[Voter],
    votes: Callable[[np.ndarray], np.ndarray],
    X: np.ndarray,
    max_patterns: int | None,
    columns: Columns,
    labels: Labels,
    used: Callable[[np.ndarray], np.ndarray] | None = None,
) -> pd.DataFrame:
    """Share out each row's winning probability among the patterns, by what they add to its score.

    `votes(rows)` is what each voter adds to the probabilities, of shape (voters, classes, rows).
    A lone voter that heeds only some of the patterns that a row matches gives `used`, which turns
    the rows of each item into the rows for which each pattern counts.
    """
    check_max_patterns(max_patterns)
    catalogue = Catalogue(voters)
    by_line = np.argsort(catalogue.line, kind="stable")
    credits = np.concatenate([voter.credits * voter.weight[:, None] for voter in voters])
    entries = (by_line, catalogue.patterns.credited, credits, catalogue.voter, catalogue.line)
    tile_rows = MAX_TILE_CELLS // (len(voters) * len(labels.classes) + len(credits) // WORD)
    pieces = []
    for rows in spans(len(X), max(WORD, min(TILE_ROWS, tile_rows))):
        added, tiles = votes(X[rows]), list(by_column(X[rows]))
        predicted, n_classes = predicted_codes(added.sum(axis=0).T, labels), added.shape[1]
        each_row, matches = np.arange(len(predicted)), []
        scale = np.ascontiguousarray(added[:, predicted, each_row])
        winning, explained = scale.sum(axis=0), np.zeros(len(predicted))
        for voter, its_scale in zip(voters, scale, strict=True):
            patterns = voter.patterns
            matches.append((used or patterns.matches)(patterns.items.bits(tiles)))
            scores = patterns.scores_of(matches[-1], voter.credits, voter.weight, n_classes)
            score = scores[predicted, each_row]
            explained += its_scale * (score > 0)
            its_scale /= np.where(score > 0, score, np.inf)
        scale *= winning / explained.clip(1e-300)  # a voter may give some of it without a pattern
        voting_for = rows_by_class(predicted, n_classes + 1)
        row, line, amount = _largest(np.vstack(matches), entries, voting_for, scale, max_patterns)
        pieces.append((row + rows.start, predicted[row], line, amount))
    lines = ExplanationLines(*map(np.concatenate, zip(*pieces, strict=True)))
    return explanation_table(catalogue, lines, columns, labels)


def check_max_patterns(max_patterns: int | None) -> None:
    if max_patterns is not None and not (isinstance(max_patterns, Integral) and max_patterns > 0):
        raise ValueError(f"max_patterns must be a positive integer or None, got {max_patterns!r}.")


def predicted_codes(proba: np.ndarray, labels: Labels) -> np.ndarray:
    """The code of the class that `predict` gives for each row, ties included."""
    code_of_class = np.zeros(len(labels.classes), dtype=np.int64)
    code_of_class[labels.positions] = np.arange(len(labels.positions))
    return code_of_class[labels.by_class(proba).argmax(axis=1)]


def explanation_table(
    catalogue: Catalogue, lines: ExplanationLines, columns: Columns, labels: Labels
) -> pd.DataFrame:
    """The frame that `explain` returns."""
    position, shown = pd.factorize(lines.line)
    table = catalogue.table(columns, labels, shown[shown >= 0])
    if (shown < 0).any():  # the blank line must not turn whole-number labels into floats
        table = table.astype({"class": object}).set_axis(np.flatnonzero(shown >= 0))
    result = table.reindex(position).reset_index(drop=True)
    result.insert(0, "row", lines.row)
    result.insert(1, "prediction", labels.decode(lines.prediction))
    result["contribution"] = lines.contribution
    return result


def _largest(
    matches: np.ndarray,
    entries: tuple[np.ndarray, ...],
    voting_for: np.ndarray,
    scale: np.ndarray,
    limit: int | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, line and size of each row's largest amounts; line -1 for a row with none."""
    wanted, n_rows = np.inf if limit is None else limit, scale.shape[1]

    def collect(room: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        lines, amounts = np.full((n_rows, room), -1), np.zeros((n_rows, room))
        n_found, weakest = np.zeros((2, n_rows), dtype=np.int64)
        kept = (lines, amounts, n_found, weakest)
        _collect(matches, entries, voting_for, scale, np.zeros(WORD), kept)
        return lines, amounts, n_found

    lines, amounts, n_found = collect(int(min(wanted, FIRST_ROOM)))
    if (room := int(min(wanted, n_found.max()))) > FIRST_ROOM:
        lines, amounts, _ = collect(room)
    order = np.lexsort((lines, -amounts))
    lines, amounts = np.take_along_axis(lines, order, 1), np.take_along_axis(amounts, order, 1)
    amounts[n_found == 0, 0] = np.nan
    row, rank = np.nonzero(amounts)
    return row, lines[row, rank], amounts[row, rank]


@kernel
def _collect(
    matches: np.ndarray,
    entries: tuple[np.ndarray, ...],
    voting_for: np.ndarray,
    scale: np.ndarray,
    sums: np.ndarray,
    kept: tuple[np.ndarray, ...],
) -> None:
    """Offer each row what each line adds to its predicted class.

    `voting_for[c]` has the rows predicted as class c; its last line, for no class, is empty.
    """
    by_line, credited, credits, voter, line = entries
    for w in range(matches.shape[1]):
        touched = 0
        for place, i in enumerate(by_line):
            for side in range(2):
                rows = matches[i, w] & voting_for[credited[i, side], w]
                touched |= rows
                while rows:
                    b = lowest_bit(rows)
                    rows &= rows - 1
                    sums[b] += credits[i, side] * scale[voter[i], w * WORD + b]
            while touched and (place + 1 == len(line) or line[by_line[place + 1]] != line[i]):
                b = lowest_bit(touched)
                touched &= touched - 1
                if sums[b] > 0:
                    _offer(kept, w * WORD + b, line[i], sums[b])
                sums[b] = 0


@inner_kernel
def _offer(kept: tuple[np.ndarray, ...], row: int, line: int, amount: float) -> None:
    """Keep a row's largest amounts, in any order. Ties go to the earlier line."""
    lines, amounts, n_found, weakest = kept
    room, place = lines.shape[1], n_found[row]
    n_found[row] += 1
    if place >= room:
        place = weakest[row]
        if amount <= amounts[row, place]:
            return
    lines[row, place], amounts[row, place] = line, amount
    if n_found[row] >= room:
        for other in range(room):
            gap = amounts[row, other] - amounts[row, place]
            if gap < 0 or (gap == 0 and lines[row, other] > lines[row, place]):
                place = other
        weakest[row] = place
