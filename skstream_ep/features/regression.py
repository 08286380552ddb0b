"""Reading text and sparse rows with an online logistic regression and a naive Bayes model."""

import numpy as np

from skstream_ep._utils.compiling import kernel
from skstream_ep.features.base import Feature, Outlook, Source, shown_classes
from skstream_ep.features.checks import check
from skstream_ep.features.records import LabelledRecords, Records, SparseRows
from skstream_ep.features.text import terms

PRIOR_VARIANCE = 10.0  # of each weight
CERTAINTY = 5.0  # how much faster than in exact inference the steps shrink
MIN_VARIANCE = 0.02  # as a share of the prior's, so that no weight stops learning
PRIOR_ROWS = 8.0  # of the class shares, added to each term's counts
BASE_MERIT = 0.3  # of a term that does not tell the classes apart
MAX_COUNT = 4000.0  # a term's counts are halved here, so that they follow drift
MAX_LOGITS, MAX_BAYES = 100, 24  # classes that get each kind of feature
SPARSE = -1  # stands for all the columns of a sparse matrix
MAX_PICKED = 64
MIN_PICKED_SHARE = 0.03  # of the rows, in which a picked column is not zero

# The places in a term's line. Its weight for each class follows, and then its count in each.
PRECISION, COUNT, SIZE, FIRST_WEIGHT = range(4)


class TermModel(Source):
    """Scores from the terms of a text column, or from the columns of a sparse matrix.

    Each term is scaled by how well its counts tell the classes apart (as in Wang and Manning's
    NBSVM), and each weight has its own step, which shrinks as evidence comes in.
    """

    def __init__(self, column: int, n_terms: int, max_cells: int) -> None:
        self.column, self.max_cells = column, max_cells
        self.lines = np.zeros((1 << (n_terms - 1).bit_length(), 0), dtype=np.float32)
        self.n_classes = 0

    def features(self, n_classes: int) -> list[Feature]:
        logits, bayes = shown_classes(n_classes, MAX_LOGITS), shown_classes(n_classes, MAX_BAYES)
        return [
            *(Feature(self.column, "score", label) for label in logits),
            *(Feature(self.column, "bayes_score", label) for label in bayes),
        ]

    def transform(self, records: Records, outlook: Outlook) -> np.ndarray:
        return self._scores(records, outlook, np.empty(0, np.int64), np.empty(0))

    def learn(self, rows: LabelledRecords, outlook: Outlook) -> np.ndarray:
        if self.n_classes < len(outlook.shares):
            self._make_room(max(len(outlook.shares), 2))
        return self._scores(rows.records, outlook, rows.y, rows.weight)

    def term_weights(self, columns: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """How much each of these sparse columns speaks for its class in `labels`."""
        weights = self.lines[columns % len(self.lines), FIRST_WEIGHT:][:, : self.n_classes]
        return weights[np.arange(len(labels)), labels] - weights.mean(axis=1)

    def importances(self, width: int) -> np.ndarray:
        """Each sparse column's share of the weights' sizes, by how often it comes."""
        lines = self.lines[np.arange(width) % len(self.lines)]
        sizes = lines[:, FIRST_WEIGHT:][:, : self.n_classes].std(axis=1) * lines[:, COUNT]
        return sizes / (sizes.sum(dtype=float) or 1)

    def _scores(
        self, records: Records, outlook: Outlook, y: np.ndarray, weight: np.ndarray
    ) -> np.ndarray:
        rows = records.sparse or self._terms(records)
        shares = np.append(outlook.shares, 1e-3)[: self.n_classes]
        logits, bayes = np.zeros((2, len(records), self.n_classes))
        work = np.empty(np.diff(rows.starts).max() + 1), np.empty(self.n_classes)
        _regress(self.lines, rows, shares, y, weight, logits, bayes, *work)
        logits, bayes = (each - each.mean(axis=1, keepdims=True) for each in (logits, bayes))
        shown = [shown_classes(self.n_classes, limit) for limit in (MAX_LOGITS, MAX_BAYES)]
        return np.hstack([logits[:, shown[0]], bayes[:, shown[1]]])

    def _check_state(self) -> None:
        width = FIRST_WEIGHT + 2 * self.n_classes
        check(len(self.lines) > 0 and self.lines.shape[1] == width, self)

    def _terms(self, records: Records) -> SparseRows:
        cells = records.cells(self.column).tolist()
        starts, found = terms([records.strings[i] if i >= 0 else "" for i in cells])
        return SparseRows(starts, found, np.ones(len(found)))

    def _make_room(self, n_classes: int) -> None:
        """Widen the lines. If they then take too much room, terms begin to share them."""
        old, n_old, n_lines = self.lines, self.n_classes, len(self.lines)
        while n_lines * (FIRST_WEIGHT + 2 * n_classes) > self.max_cells:
            n_lines //= 2
        self.lines = np.zeros((n_lines, FIRST_WEIGHT + 2 * n_classes), dtype=np.float32)
        if n_old:  # of the terms that now share a line, the commonest keeps it
            folds = old.reshape(-1, n_lines, old.shape[1])
            old = folds[folds[:, :, COUNT].argmax(axis=0), np.arange(n_lines)]
            self.lines[:, : FIRST_WEIGHT + n_old] = old[:, :-n_old]
            self.lines[:, FIRST_WEIGHT + n_classes :][:, :n_old] = old[:, -n_old:]
        self.n_classes = n_classes


class PickedColumns(Source):
    """The fullest columns of a sparse matrix, as plain numbers in which trees can find rules."""

    def __init__(self, rows: SparseRows, width: int) -> None:
        if width <= MAX_PICKED:
            self.columns = np.arange(width)
        else:
            columns, counts = np.unique(rows.columns, return_counts=True)
            fullest = np.argsort(-counts, kind="stable")[:MAX_PICKED]
            is_full = counts[fullest] >= max(MIN_PICKED_SHARE * (len(rows.starts) - 1), 2)
            self.columns = np.sort(columns[fullest[is_full]])

    def features(self, n_classes: int) -> list[Feature]:
        return [Feature(column, "value") for column in self.columns.tolist()]

    def transform(self, records: Records, outlook: Outlook) -> np.ndarray:
        assert records.sparse is not None
        rows, picked = records.sparse, np.zeros((len(records), len(self.columns)))
        is_picked = np.isin(rows.columns, self.columns)
        places = self.columns.searchsorted(rows.columns[is_picked])
        picked[rows.rows()[is_picked], places] = rows.values[is_picked]
        return picked


@kernel
def _regress(
    lines: np.ndarray,
    rows: SparseRows,
    shares: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    logits: np.ndarray,
    bayes: np.ndarray,
    inputs: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Score each row, and then, if there are labels, learn it."""
    n_classes, mask = len(shares), len(lines) - 1
    first_count = FIRST_WEIGHT + n_classes
    for row in range(len(logits)):
        start, n_terms = rows.starts[row], rows.starts[row + 1] - rows.starts[row]
        norm, variance = 1e-12, 0.0
        for i in range(n_terms):
            line, merit = lines[rows.columns[start + i] & mask], 0.0
            for k in range(n_classes if line[COUNT] else 0):
                count = line[first_count + k] / shares[k] + PRIOR_ROWS
                lift = np.log(np.float32(count / (line[COUNT] + PRIOR_ROWS)))
                bayes[row, k] += lift / np.sqrt(n_terms)
                merit += shares[k] * lift * lift
            value = rows.values[start + i]
            size = abs(value) / line[SIZE] if line[SIZE] else 1.0  # against the term's usual one
            size = size if size <= 1 else 1 + np.log(min(size, 1e3))
            inputs[i] = np.copysign(size, value) * (np.sqrt(merit) + BASE_MERIT)
            norm += inputs[i] * inputs[i]
        for i in range(n_terms):
            line = lines[rows.columns[start + i] & mask]
            inputs[i] /= np.sqrt(norm)
            variance += inputs[i] * inputs[i] * PRIOR_VARIANCE / (1 + line[PRECISION])
            for k in range(n_classes):
                logits[row, k] += line[FIRST_WEIGHT + k] * inputs[i]
        if not len(y):
            continue
        total = bend = 0.0
        for k in range(n_classes):
            errors[k] = shares[k] * np.exp(max(min(logits[row, k], 300.0), -300.0))
            total += errors[k]
        for k in range(n_classes):
            chance = errors[k] / total
            bend = max(bend, weight[row] * chance * (1 - chance))
            errors[k] = weight[row] * (chance - (k == y[row]))
        for i in range(n_terms):
            line = lines[rows.columns[start + i] & mask]
            step = inputs[i] * PRIOR_VARIANCE / (1 + line[PRECISION]) / (1 + variance * bend)
            for k in range(n_classes):
                line[FIRST_WEIGHT + k] -= step * errors[k]
            evidence = CERTAINTY * PRIOR_VARIANCE * bend * inputs[i] * inputs[i]
            line[PRECISION] = min(line[PRECISION] + evidence, 1 / MIN_VARIANCE)
            line[first_count + y[row]] += weight[row]
            line[COUNT] += weight[row]
            size = min(abs(rows.values[start + i]), 1e30)
            line[SIZE] += (size - line[SIZE]) * weight[row] / line[COUNT]
            if line[COUNT] > MAX_COUNT:
                line[COUNT] /= 2
                for k in range(n_classes):
                    line[first_count + k] /= 2
