"""Patterns as tables, in the user's own column names and values."""

from collections.abc import Callable, Sequence
from functools import cache
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd

from skstream_ep._columns import Columns
from skstream_ep._jit import borrowing_kernel
from skstream_ep._labels import Labels
from skstream_ep.patterns._bits import WORD, covered, lowest_bit
from skstream_ep.patterns._items import TILE_ROWS, by_column, spans
from skstream_ep.patterns._pattern_set import PatternSet

MAX_TILE_CELLS = 2_000_000  # rows times patterns explained at once


class Voter(NamedTuple):
    """A pattern classifier as one of a model's voters."""

    patterns: PatternSet
    credits: np.ndarray  # (n, 2), what a pattern of weight 1 adds to its credited classes' scores
    weight: np.ndarray  # (n,)
    share: float  # of the vote


def pattern_table(
    voters: Sequence[Voter], columns: Columns, labels: Labels
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return one line for each distinct pattern, strongest first, and each pattern's line.

    A pattern that several voters hold has the sum of their weights, each times the voter's
    share, and its support over all their rows.
    """
    texts = [text for voter in voters for text in _describe(voter.patterns, columns)]
    credited = np.concatenate([voter.patterns.credited for voter in voters])
    target = np.where(credited[:, 0] >= 0, credited[:, 0], ~credited[:, 1])
    text_code, distinct = pd.factorize(np.array(texts, dtype=object))
    key = text_code * 2 * len(labels.classes) + target
    _, first, line = np.unique(key, return_index=True, return_inverse=True)
    share = np.concatenate([np.full(len(voter.weight), voter.share) for voter in voters])
    weight = np.bincount(line, share * np.concatenate([voter.weight for voter in voters]))
    counts = np.concatenate([np.hstack([v.patterns.hits, v.patterns.sizes]) for v in voters])
    hits, rest_hits, size, rest_size = (np.bincount(line, column) for column in counts.T)
    with np.errstate(divide="ignore"):  # in one division, so that it rounds as in the miner
        growth_rate = hits * rest_size / (rest_hits * size)
    table = pd.DataFrame(
        {
            "pattern": pd.Series(distinct[text_code[first]], dtype=str),
            "class": target_names(credited[first], labels),
            "support": hits / size,
            "growth_rate": growth_rate,
            "weight": weight.astype(np.float64),
        }
    )
    strength = (hits / size - rest_hits / rest_size) * np.bincount(line, share)
    order = np.argsort(-strength, kind="stable")
    return table.take(order).reset_index(drop=True), np.argsort(order)[line]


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
    table, line = pattern_table(voters, columns, labels)
    lines = np.split(line, np.cumsum([len(voter.weight) for voter in voters[:-1]], dtype=int))
    code_of_class = np.zeros(len(labels.classes), dtype=np.int64)
    code_of_class[labels.positions] = np.arange(len(labels.positions))
    width = max(len(table), len(voters) * len(labels.classes))
    pieces = []
    for rows in spans(len(X), max(1, min(TILE_ROWS, MAX_TILE_CELLS // width))):
        proba, added = parts(X[rows])
        predicted = code_of_class[labels.by_class(proba.T).argmax(axis=1)]
        each_row, tiles = np.arange(len(predicted)), list(by_column(X[rows]))
        amounts = np.zeros((len(predicted), len(table)))
        for (patterns, credits, weight, _), its_lines, by_class in zip(
            voters, lines, added, strict=True
        ):
            bits = patterns.items.bits(tiles)
            score = patterns.scores(bits, credits, weight, len(proba))[predicted, each_row]
            scale = by_class[predicted, each_row] / np.where(score > 0, score, np.inf)
            weighted, sets = credits * weight[:, None], (patterns.itemsets, patterns.credited)
            _add_amounts(bits, *sets, weighted, predicted, scale, its_lines, amounts)
        row, chosen, amount = _largest(amounts, max_patterns)
        pieces.append((row + rows.start, predicted[row], chosen, amount))
    row, winner, chosen, amount = (np.concatenate(part) for part in zip(*pieces, strict=True))
    if (chosen < 0).any():  # the blank line must not turn whole-number labels into floats
        table = table.astype({"class": object})
    result = table.reindex(chosen).reset_index(drop=True)
    result.insert(0, "row", row)
    result.insert(1, "prediction", labels.decode(winner))
    return result.assign(contribution=amount)


def target_names(credited: np.ndarray, labels: Labels) -> np.ndarray:
    """The label of each class, or "not LABEL" for a complement."""
    own, opposed = credited[:, 0], credited[:, 1]
    names = labels.decode(np.where(own >= 0, own, opposed))
    if (own < 0).any():
        names = names.astype(object)
        names[own < 0] = [f"not {label}" for label in names[own < 0]]
    return names


def _largest(amounts: np.ndarray, limit: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, column and value of each row's largest amounts; column -1 for a row with none."""
    most = max(1, np.count_nonzero(amounts, axis=1).max() if limit is None else limit)
    columns = np.full((len(amounts), min(most, amounts.shape[1] + 1)), -1)
    values = np.zeros(columns.shape)
    _keep_largest(amounts, columns, values)
    values[columns[:, 0] < 0, 0] = np.nan
    row, rank = np.nonzero(values)
    return row, columns[row, rank], values[row, rank]


def _describe(patterns: PatternSet, columns: Columns) -> list[str]:
    """Each pattern as text, with the bounds on one column joined."""
    items = list(zip(*(field.tolist() for field in patterns.items), strict=True))
    values = cache(columns.values)

    @cache
    def condition(j: int, low: float, high: float) -> str:
        name = columns.name(j)
        if j in columns.categories:
            return f"{name} = {values(j)[int(high)]}"
        if high == np.inf:
            return f"{name} > {columns.threshold_text(j, low)}"
        up_to = f"{name} <= {columns.threshold_text(j, high)}"
        return up_to if low == -np.inf else f"{columns.threshold_text(j, low)} < {up_to}"

    texts = []
    for itemset in patterns.itemsets.tolist():
        ranges: list[tuple[int, float, float]] = []
        for j, low, high in (items[i] for i in itemset if i >= 0):
            if ranges and ranges[-1][0] == j:
                _, other_low, other_high = ranges.pop()
                low, high = max(low, other_low), min(high, other_high)
            ranges.append((j, low, high))
        texts.append(" and ".join([condition(*bounds) for bounds in ranges]))
    return texts


@borrowing_kernel
def _add_amounts(
    bits: np.ndarray,
    itemsets: np.ndarray,
    credited: np.ndarray,
    credits: np.ndarray,
    predicted: np.ndarray,
    scale: np.ndarray,
    lines: np.ndarray,
    amounts: np.ndarray,
) -> None:
    """Add each match's credit to the predicted class, times the row's scale, to its line."""
    for w in range(bits.shape[1]):
        for i in range(len(itemsets)):
            word = covered(bits, itemsets, i, w)
            while word:
                row = w * WORD + lowest_bit(word)
                word &= word - 1
                for_it = credits[i, 0] * (credited[i, 0] == predicted[row])
                against = credits[i, 1] * (credited[i, 1] == predicted[row])
                amounts[row, lines[i]] += (for_it + against) * scale[row]


@borrowing_kernel
def _keep_largest(amounts: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
    """Fill each row of `values`, descending, by insertion; ties go to the earlier column."""
    last = values.shape[1] - 1
    for row in range(len(amounts)):
        n_kept = 0
        for column in range(amounts.shape[1]):
            amount = amounts[row, column]
            if amount > values[row, last]:
                rank = min(n_kept, last)
                while rank and amount > values[row, rank - 1]:
                    values[row, rank] = values[row, rank - 1]
                    columns[row, rank] = columns[row, rank - 1]
                    rank -= 1
                values[row, rank], columns[row, rank] = amount, column
                n_kept += 1
