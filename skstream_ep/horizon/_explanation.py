"""Sharing a row's score among the user's columns, by sampled Shapley values."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from skstream_ep._data.labels import Labels
from skstream_ep._data.table import Table, as_table
from skstream_ep.features.extractor import Extractor
from skstream_ep.features.records import Records, SparseRows
from skstream_ep.features.regression import PickedColumns, TermModel

N_REFERENCES = 16  # recent rows against which a row is compared
EVALUATIONS = 400  # of the model for each row; a wide table gets fewer references
BATCH_ROWS, BATCH_CELLS = 500, 2**16
TINY = 1e-300

Proba = Callable[[np.ndarray], np.ndarray]  # by class and row, from rows of features


def explained_labels(label: Any, n_rows: int, labels: Labels, n_learned: int) -> np.ndarray:
    """The code of the class to explain in each row, from one class or one for each."""
    wanted = np.asarray(label, dtype=object)
    if wanted.shape not in ((), (n_rows,)):
        raise ValueError(f"label must be one class, or one for each of the {n_rows} rows.")
    learned = dict(list(labels.codes.items())[:n_learned])
    if unknown := [each for each in wanted.flat if each not in learned]:
        raise ValueError(f"label {unknown[0]!r} is none of the classes learned: {list(learned)}.")
    return np.resize(np.array([learned[each] for each in wanted.flat], dtype=np.intp), n_rows)


def explanation(
    pooled: Callable[[np.ndarray, np.ndarray | None], np.ndarray],
    extractor: Extractor,
    table: Table,
    records: Records,
    labels: np.ndarray,
    recent: np.ndarray,
    order: list[int] | None,
    top: int | None,
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the lines that explain the rows, and each class's baseline.

    `recent` holds the features of recent rows, and `order` each column's position in the table.
    """
    owners, clock = [feature.column for feature in extractor.features], extractor.clock
    # How far ahead a row lies decides between the pools, so it goes along as the clock's feature.
    columns, players = np.unique(
        [*owners, owners[0] if clock is None else clock], return_inverse=True
    )
    recent, parts = np.pad(recent, [(0, 0), (0, 1)]), [np.empty((0, len(columns)))]

    def proba(rows: np.ndarray) -> np.ndarray:
        return pooled(rows[:, :-1].copy(), None if clock is None else rows[:, -1])

    for start in range(0, max(len(records), 1), BATCH_ROWS):
        rows = slice(start, start + BATCH_ROWS)
        X = np.zeros((len(labels[rows]), len(players)))
        if len(X):
            X[:, :-1] = extractor.transform(records.take(rows))
            X[:, -1] = 0 if clock is None else extractor.lag(records.take(rows))
        contributions, baselines = shapley_values(proba, X, labels[rows], recent, players)
        parts.append(contributions)
    contributions = np.concatenate(parts)
    if records.sparse is not None:
        picked, model = extractor.of_type(PickedColumns)[0], extractor.of_type(TermModel)[0]
        weights = model.term_weights(records.sparse.columns, labels[records.sparse.rows()])
        return sparse_lines(records.sparse, picked.columns, contributions, weights, top), baselines
    if table.sparse is not None:
        table = as_table(table.sparse.toarray())
    in_table = contributions if order is None else contributions[:, np.argsort(order)]
    return dense_lines(table, in_table, top), baselines


def log_odds(proba: np.ndarray) -> np.ndarray:
    """Of each class against all the others, by class and row."""
    others = np.maximum(1 - proba, TINY)
    top, rows = proba.argmax(axis=0), np.arange(proba.shape[1])
    # Taken from 1, the likeliest class's complement would be lost to rounding.
    others[top, rows] = np.where(np.arange(len(proba))[:, None] == top, 0, proba).sum(axis=0)
    return np.log(np.maximum(proba, TINY) / np.maximum(others, TINY))


def shapley_values(
    proba: Proba, X: np.ndarray, labels: np.ndarray, recent: np.ndarray, players: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each player's part in each row's log odds of its label, and each class's baseline.

    Feature j belongs to `players[j]`. A reference row is turned into the row one player at a time,
    and each player gets the change that it brings. The baseline is the references' mean score.
    """
    n_players = players.max() + 1
    n_references = min(max(EVALUATIONS // n_players // 2 * 2, 2), N_REFERENCES)
    references = recent[np.linspace(0, len(recent) - 1, n_references).astype(np.intp)]
    turns = np.random.default_rng(0).random((n_references // 2, n_players)).argsort(axis=1)
    turns = np.concatenate([turns, n_players - 1 - turns])  # each order, and its reverse
    starts = log_odds(proba(references))
    scores = np.empty((len(X), n_references, n_players))
    size = max(BATCH_CELLS // X.shape[1], 500)
    for start in range(0, scores.size, size):
        at = np.arange(start, min(start + size, scores.size))
        row, reference, turn = np.unravel_index(at, scores.shape)
        is_own = turns[:, players][reference] <= turn[:, None]
        mixed = log_odds(proba(np.where(is_own, X[row], references[reference])))
        scores.flat[at] = mixed[labels[row], np.arange(len(at))]
    changes = np.diff(scores, axis=2, prepend=starts[labels][:, :, None])
    return np.take_along_axis(changes, turns[None], axis=2).mean(axis=1), starts.mean(axis=1)


def dense_lines(table: Table, contributions: np.ndarray, top: int | None) -> pd.DataFrame:
    """The `top` columns of each row, from contributions by row and column."""
    columns = np.argsort(-contributions, axis=1, kind="stable")[:, :top]
    rows, columns = np.arange(len(columns)).repeat(columns.shape[1]), columns.ravel()
    values = np.empty(len(rows), dtype=object)
    for j in np.unique(columns):
        cells = table.column(j)[rows[columns == j]]
        values[columns == j] = pd.Series(cells).astype(object).to_numpy()
    names = table.names or [f"x{j}" for j in range(table.shape[1])]
    features = np.fromiter(names, dtype=object, count=len(names))[columns]
    return _frame(rows, features, values, contributions[rows, columns])


def sparse_lines(
    rows: SparseRows,
    picked: np.ndarray,
    contributions: np.ndarray,
    term_weights: np.ndarray,
    top: int | None,
) -> pd.DataFrame:
    """The same from the contributions of the term model and then of the `picked` columns.

    The first is shared among the columns that a row holds, by their weights in the model.
    """
    n_rows, owners = len(contributions), rows.rows()
    parts = term_weights * np.sign(rows.values)
    sizes = np.abs(parts) + 1e-12
    totals, whole = np.bincount(owners, sizes, n_rows), contributions[:, 0]
    parts *= (np.abs(whole) / np.maximum(totals, TINY))[owners]
    parts += (whole - np.bincount(owners, parts, n_rows))[owners] * sizes / totals[owners]
    empty = np.flatnonzero(totals == 0)  # such a row has no column to name but its first
    lines = _frame(
        np.concatenate([owners, np.arange(n_rows).repeat(len(picked)), empty]),
        np.concatenate([rows.columns, np.tile(picked, n_rows), 0 * empty]),
        np.concatenate([rows.values, np.zeros(n_rows * len(picked) + len(empty))]),
        np.concatenate([parts, contributions[:, 1:].ravel(), whole[empty]]),
    )
    lines = lines.groupby(["row", "feature"], as_index=False).sum()
    lines = lines.sort_values(["row", "contribution"], ascending=[True, False], kind="stable")
    lines = lines if top is None else lines.groupby("row").head(top)
    return lines.assign(feature="x" + lines["feature"].astype(str)).reset_index(drop=True)


def _frame(*columns: Any) -> pd.DataFrame:
    names = "row", "feature", "value", "contribution"
    return pd.DataFrame(
        {n: pd.Series(c, dtype=c.dtype) for n, c in zip(names, columns, strict=True)}
    )
