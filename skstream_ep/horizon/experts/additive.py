"""An additive model: each category, and each band of a number, has its own vote."""

import numpy as np

from skstream_ep._data.block import widened
from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.maths import softmax
from skstream_ep.horizon.experts.base import Expert, Query, Update

OWN_CELLS = 32  # of each column; cell 0 is for a missing value
SHARED_CELLS = 8191  # into which later categories are hashed
BANDS_A_UNIT = 3
RATE = 1.0
KEEP = 0.9999  # of a cell's sum of squared errors at each step, so that it never stops learning


class Additive(Expert):
    """Logistic regression on those cells, learned row by row with a step size for each cell."""

    names = ("additive",)

    def __init__(self, n_columns: int) -> None:
        n_cells = OWN_CELLS * n_columns + SHARED_CELLS
        self.votes = np.zeros((n_cells, 0))
        self.squared_errors = np.zeros(n_cells)  # fading sums
        self.arity = np.zeros(n_columns, dtype=np.int64)

    def opinions(self, query: Query) -> np.ndarray:
        logits = np.zeros((len(query.X), self.votes.shape[1]))
        _add_votes(self.votes, self._cells(query.X, query.Z[:, self.places]), logits)
        return softmax(logits.T, 0)[None]

    def learn(self, update: Update) -> None:
        block, self.places = update.block, update.inputs.places
        self.votes, self.arity = widened(self.votes, block.n_classes), block.arity
        cells, error = (
            self._cells(block.X, update.Z[:, self.places]),
            np.empty((1, block.n_classes)),
        )
        _train(self.votes, self.squared_errors, cells, block.y, block.weight, error)

    def widen(self, width: int) -> None:
        n_cells = OWN_CELLS * width + SHARED_CELLS
        self.votes = np.ascontiguousarray(widened(self.votes.T, n_cells).T)
        self.squared_errors = widened(self.squared_errors, n_cells)

    def _cells(self, X: np.ndarray, Z: np.ndarray) -> np.ndarray:
        cells = np.empty(X.shape, dtype=np.uint32)
        _find_cells(X, Z, self.arity, cells)
        return cells


@kernel
def _find_cells(X: np.ndarray, Z: np.ndarray, arity: np.ndarray, cells: np.ndarray) -> None:
    for row in range(len(X)):
        for j in range(len(arity)):
            if np.isnan(X[row, j]):
                cell = 0
            elif arity[j]:
                cell = 1 + int(X[row, j])
            else:
                band = int(Z[row, j] * BANDS_A_UNIT + OWN_CELLS / 2 + 0.5)
                cell = min(max(band, 1), OWN_CELLS - 1)
            if cell < OWN_CELLS:
                cells[row, j] = SHARED_CELLS + OWN_CELLS * j + cell
            else:  # a step of the golden section keeps columns apart
                cells[row, j] = (5062 * j + cell) % SHARED_CELLS


@kernel
def _add_votes(votes: np.ndarray, cells: np.ndarray, logits: np.ndarray) -> None:
    for row in range(len(cells)):
        for k in range(votes.shape[1]):
            total = 0.0
            for j in range(cells.shape[1]):
                total += votes[cells[row, j], k]
            logits[row, k] = total


@kernel
def _train(
    votes: np.ndarray,
    squared_errors: np.ndarray,
    cells: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    scratch: np.ndarray,
) -> None:
    error, rate = scratch[0], RATE / np.sqrt(cells.shape[1] + 1)
    for row in range(len(y)):
        _add_votes(votes, cells[row : row + 1], scratch)
        top, total, size = error[0], 0.0, 0.0
        for k in range(len(error)):
            top = max(top, error[k])
        for k in range(len(error)):
            error[k] = np.exp(max(error[k] - top, -30.0))
            total += error[k]
        for k in range(len(error)):
            error[k] = weight[row] * (error[k] / total - (k == y[row]))
            size += error[k] * error[k]
        if size < 1e-5:  # not worth a step
            continue
        for cell in cells[row]:
            squared_errors[cell] = KEEP * squared_errors[cell] + size
            step = rate / np.sqrt(squared_errors[cell] + 1)
            for k in range(len(error)):
                votes[cell, k] -= step * error[k]
