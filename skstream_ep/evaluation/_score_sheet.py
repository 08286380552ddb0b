"""Keeping one model's score as the blocks go by, many blocks at a time."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from skstream_ep._utils.compiling import kernel
from skstream_ep.evaluation import _ranking
from skstream_ep.evaluation._ranking import Ranking
from skstream_ep.evaluation.curves import BUDGETS, ClassCurves
from skstream_ep.evaluation.metrics import Metric, Outcomes, Sums, ratio


class LabelledBatch(NamedTuple):
    """The labelled rows of some consecutive blocks."""

    truth: np.ndarray
    weight: np.ndarray  # empty if every row weighs 1
    edges: np.ndarray  # where each block starts, and the last one stops
    actual: np.ndarray  # the two `Sums` that are the same for every model
    repeats: np.ndarray


@dataclass
class ModelScores:
    """How one model did on one stream."""

    overall: dict[str, float]
    per_block: dict[str, Any]
    confusion: np.ndarray  # in the order of the sorted classes
    curves: dict[Any, ClassCurves]
    model: Any = None
    n_learned_before: int = 0
    has_proba: bool = False


class ScoreSheet:
    """Sums for each block and class, which become metrics once the positive class is certain."""

    def __init__(self, metrics: dict[str, Metric]) -> None:
        self._formulas = {name: each.formula for name, each in metrics.items() if each.formula}
        self._means_over_blocks = [name for name, each in metrics.items() if each.budget]
        self._budgets = np.unique([each.budget or 0 for each in metrics.values()])[1:]
        self._open: list[tuple[Sums, np.ndarray]] = []  # with the precision at each budget
        self._settled: list[dict[str, np.ndarray]] = []
        self._totals = np.zeros((len(Sums._fields), 1, 0))
        self._confusion = np.zeros((0, 0))
        self._alerts = np.zeros(len(BUDGETS))
        self._caught = np.zeros((len(BUDGETS), 1, 0))
        self._ranking: Ranking | None = None

    def add_scores(
        self, rows: LabelledBatch, predicted: np.ndarray, scores: np.ndarray | None, has_proba: bool
    ) -> None:
        """Count a model's predictions. `scores` has shape (n_classes, n_rows)."""
        sums, catches = self._blank(rows)
        _count(
            rows.truth,
            predicted,
            rows.weight,
            rows.edges,
            sums.predicted,
            sums.hits,
            self._confusion,
        )
        if scores is not None and not np.isnan(scores.max()):
            if has_proba:
                sums.log_loss[:] = sums.squared_error[:] = 0
                errors = sums.log_loss, sums.squared_error
                _ranking.add_errors(scores, rows.truth, rows.weight, rows.edges, *errors)
            keys = _ranking.keys_of(scores)
            keys |= rows.truth == np.arange(len(keys))[:, None]
            self._ranking = self._ranking or Ranking()
            self._ranking.add(keys, rows.weight)
            weights = _ranking.sort_blocks(keys, rows.weight, rows.edges)
            _ranking.add_rank_sums(keys, weights, rows.edges, sums.ordered_pairs, sums.precisions)
            _ranking.add_catches(keys, rows.edges, BUDGETS, self._caught)
            self._alerts += np.minimum.outer(BUDGETS, np.diff(rows.edges)).sum(axis=1)
            if len(catches):
                catches[:] = 0
                _ranking.add_catches(keys, rows.edges, self._budgets, catches)
        self._keep(rows, sums, catches)

    def add_answers(self, rows: LabelledBatch, answers: np.ndarray) -> None:
        """Count a baseline that gives every row of a block the same class."""
        self._keep(rows, *self._count_answers(rows, answers))

    def add_guesses(self, rows: LabelledBatch, shares: np.ndarray) -> None:
        """Count a baseline that gives every row of a block the same probabilities, `shares`."""
        sizes = np.diff(rows.edges)
        sums, catches = self._count_answers(rows, shares.argmax(axis=1))
        _rank_by_chance(sums)
        sums.log_loss[:] = -rows.actual * np.log(np.maximum(shares, np.finfo(float).eps))
        sums.squared_error[:] = rows.actual * (1 - 2 * shares + (shares**2).sum(axis=1)[:, None])
        prevalence = ratio(rows.actual, rows.actual.sum(axis=1, keepdims=True))
        catches[:] = np.minimum.outer(self._budgets, sizes)[:, :, None] * prevalence
        self._keep(rows, sums, catches)

    def settle(self, positive: int | None, n_classes: int) -> None:
        """Turn the blocks counted so far into metrics."""
        for _, alike in groupby(self._open, lambda each: each[0].actual.shape[1]):
            sums, precision = zip(*alike, strict=True)
            joined = Sums(*np.concatenate(sums, axis=1)), np.concatenate(precision, axis=1)
            self._settled.append(self._values(*joined, positive, n_classes))
        self._open = []

    def close(self, positive: int | None, classes: list[Any]) -> ModelScores:
        """`classes` are the labels by code. The confusion matrix is still in that order."""
        self._widen(len(classes))
        self.settle(positive, len(classes))
        per_block = {n: np.concatenate([part[n] for part in self._settled]) for n in self._formulas}
        totals, curves = Sums(*self._totals), {}
        if np.isnan(totals.precisions).any():
            totals.ordered_pairs[:] = totals.precisions[:] = np.nan
        elif self._ranking is None:
            _rank_by_chance(totals)
        else:
            present = np.flatnonzero(totals.actual[0]).tolist()
            for code in [each for each in present if positive in (None, each)]:
                curves[classes[code]] = self._rank_all_rows(self._ranking, code, totals)
        no_alerts = np.zeros((len(self._budgets), *totals.actual.shape))
        values = self._values(totals, no_alerts, positive, len(classes))
        values |= {name: per_block[name] for name in self._means_over_blocks}
        overall = {name: float(each.mean()) for name, each in values.items()}
        return ModelScores(overall, per_block, self._confusion, curves)

    def _rank_all_rows(self, ranking: Ranking, code: int, totals: Sums) -> ClassCurves:
        keys, weights = ranking.of_class(code)
        found, edges = np.zeros((2, 1, 1)), np.array([0, len(keys)])
        _ranking.add_rank_sums(keys[None], weights[None], edges, *found)
        totals.ordered_pairs[0, code], totals.precisions[0, code] = found.ravel()
        return ClassCurves.of(keys, weights, self._alerts, self._caught[:, 0, code])

    def _values(
        self, sums: Sums, alert_precision: np.ndarray, positive: int | None, n_classes: int
    ) -> dict[str, np.ndarray]:
        if positive is None:  # a class that a block lacks stays out of that block's mean
            alert_precision = np.where(sums.actual > 0, alert_precision, np.nan)
        by_budget = dict(zip(self._budgets.tolist(), alert_precision, strict=True))
        outcomes = Outcomes(sums, by_budget, positive, n_classes)
        return {name: formula(outcomes) for name, formula in self._formulas.items()}

    def _blank(self, rows: LabelledBatch) -> tuple[Sums, np.ndarray]:
        """Return sums and catches to fill in; what needs scores starts as NaN."""
        shape = rows.actual.shape
        self._widen(shape[1])
        predicted, hits = np.zeros((2, *shape))
        sums = Sums(rows.actual, predicted, hits, rows.repeats, *np.full((4, *shape), np.nan))
        return sums, np.full((len(self._budgets), *shape), np.nan)

    def _count_answers(self, rows: LabelledBatch, answers: np.ndarray) -> tuple[Sums, np.ndarray]:
        sums, catches = self._blank(rows)
        cells = np.arange(len(answers)), answers
        sums.predicted[cells], sums.hits[cells] = rows.actual.sum(axis=1), rows.actual[cells]
        np.add.at(self._confusion.T, answers, rows.actual)
        return sums, catches

    def _keep(self, rows: LabelledBatch, sums: Sums, catches: np.ndarray) -> None:
        self._totals[:, 0] += np.sum(sums, axis=1)
        precision = catches / np.minimum.outer(self._budgets, np.diff(rows.edges))[:, :, None]
        self._open.append((sums, precision))

    def _widen(self, n_classes: int) -> None:
        if (added := n_classes - len(self._confusion)) > 0:
            self._confusion = np.pad(self._confusion, (0, added))
            self._totals, self._caught = (
                np.pad(each, [(0, 0), (0, 0), (0, added)]) for each in (self._totals, self._caught)
            )


def _rank_by_chance(sums: Sums) -> None:
    """Fill in what a ranking gets in which all rows tie."""
    n_rows = sums.actual.sum(axis=1, keepdims=True)
    sums.ordered_pairs[:] = sums.actual * (n_rows - sums.actual) / 2
    sums.precisions[:] = np.nan_to_num(ratio(sums.actual**2, n_rows))


@kernel
def _count(
    truth: np.ndarray,
    predicted: np.ndarray,
    weight: np.ndarray,
    edges: np.ndarray,
    guessed: np.ndarray,
    hits: np.ndarray,
    confusion: np.ndarray,
) -> None:
    for block in range(len(edges) - 1):
        for i in range(edges[block], edges[block + 1]):
            row_weight = weight[i] if len(weight) else 1.0
            guessed[block, predicted[i]] += row_weight
            hits[block, truth[i]] += row_weight * (truth[i] == predicted[i])
            confusion[truth[i], predicted[i]] += row_weight
