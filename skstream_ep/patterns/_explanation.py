"""Which patterns make up each prediction."""

from collections.abc import Callable, Sequence
from numbers import Integral

import numpy as np
import pandas as pd

from skstream_ep._data.columns import Columns
from skstream_ep._data.labels import Labels
from skstream_ep._utils.compiling import inner_kernel, kernel
from skstream_ep.patterns._bits import WORD, covered, lowest_bit, rows_by_class
from skstream_ep.patterns._display import Catalogue, Voter
from skstream_ep.patterns._items import TILE_ROWS, by_column, spans

MAX_TILE_CELLS = 2_000_000  # rows times voters times classes explained at once
FIRST_ROOM = 32  # patterns a row; a request for more first counts how many there are


def explanation(
    voters: Sequence[Voter],
    parts: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    X: np.ndarray,
    max_patterns: int | None,
    columns: Columns,
    labels: Labels,
) -> pd.DataFrame:
    """The patterns that make up each row's winning probability.

    `parts(rows)` returns the rows' probabilities, and what each voter adds to them, of shapes
    (classes, rows) and (voters, classes, rows).
    """
    if max_patterns is not None and not (isinstance(max_patterns, Integral) and max_patterns > 0):
        raise ValueError(f"max_patterns must be a positive integer or None, got {max_patterns!r}.")
    catalogue = Catalogue(voters)
    patterns, by_line = catalogue.patterns, np.argsort(catalogue.line, kind="stable")
    credits = np.concatenate([voter.credits * voter.weight[:, None] for voter in voters])
    fields = (patterns.itemsets, patterns.credited, credits, catalogue.voter, catalogue.line)
    entries = tuple(field[by_line] for field in fields)
    code_of_class = np.zeros(len(labels.classes), dtype=np.int64)
    code_of_class[labels.positions] = np.arange(len(labels.positions))
    tile_rows = MAX_TILE_CELLS // (len(voters) * len(labels.classes))
    pieces = []
    for rows in spans(len(X), max(WORD, min(TILE_ROWS, tile_rows))):
        proba, added = parts(X[rows])
        predicted = code_of_class[labels.by_class(proba.T).argmax(axis=1)]
        each_row, tiles = np.arange(len(predicted)), list(by_column(X[rows]))
        bits = [voter.patterns.items.bits(tiles) for voter in voters]
        score = np.array(
            [
                v.patterns.scores(its_bits, v.credits, v.weight, len(proba))[predicted, each_row]
                for v, its_bits in zip(voters, bits, strict=True)
            ]
        )
        scale = np.ascontiguousarray(added[:, predicted, each_row])
        scale /= np.where(score > 0, score, np.inf)
        voting_for = rows_by_class(predicted, len(proba) + 1)
        row, line, amount = _largest(np.vstack(bits), entries, voting_for, scale, max_patterns)
        pieces.append((row + rows.start, predicted[row], line, amount))
    row, winner, line, amount = (np.concatenate(part) for part in zip(*pieces, strict=True))
    position, shown = pd.factorize(line)
    table = catalogue.table(columns, labels, shown[shown >= 0])
    if (shown < 0).any():  # the blank line must not turn whole-number labels into floats
        table = table.astype({"class": object}).set_axis(np.flatnonzero(shown >= 0))
    result = table.reindex(position).reset_index(drop=True)
    result.insert(0, "row", row)
    result.insert(1, "prediction", labels.decode(winner))
    return result.assign(contribution=amount)


def _largest(
    bits: np.ndarray,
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
        _collect(bits, entries, voting_for, scale, np.zeros(WORD), kept)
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
    bits: np.ndarray,
    entries: tuple[np.ndarray, ...],
    voting_for: np.ndarray,
    scale: np.ndarray,
    sums: np.ndarray,
    kept: tuple[np.ndarray, ...],
) -> None:
    """Offer each row what each line adds to its predicted class. Entries are sorted by line.

    `voting_for[c]` has the rows predicted as class c; its last line, for no class, is empty.
    """
    itemsets, credited, credits, voter, line = entries
    for w in range(bits.shape[1]):
        touched = 0
        for i in range(len(line)):
            word = covered(bits, itemsets, i, w)
            for side in range(2):
                rows = word & voting_for[credited[i, side], w]
                touched |= rows
                while rows:
                    b = lowest_bit(rows)
                    rows &= rows - 1
                    sums[b] += credits[i, side] * scale[voter[i], w * WORD + b]
            while touched and (i + 1 == len(line) or line[i + 1] != line[i]):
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
