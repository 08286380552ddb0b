"""Keeping one model's score as the blocks go by, many blocks at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skstream_ep._data.block import widened
from skstream_ep._data.labels import Labels
from skstream_ep.evaluation._batches import EPSILON, LabelledBatch, ModelBatch, count_outcomes
from skstream_ep.evaluation._functions import FunctionScores
from skstream_ep.evaluation._learner import Learner
from skstream_ep.evaluation._ranking import Ranking, rank_blocks, sorted_keys
from skstream_ep.evaluation.curves import BUDGETS, ClassCurves
from skstream_ep.evaluation.metrics import Metric, Outcomes, Sums, ratio

_N_SUMS = len(Sums._fields)


@dataclass
class ModelScores:
    """How one model did on one stream."""

    overall: dict[str, float]
    per_block: dict[str, Any]
    confusion: np.ndarray  # in the order of the sorted classes
    curves: dict[Any, ClassCurves]
    model: Any = None
    n_learned_before: int = 0


class ScoreSheet:
    """Sums for each block and class, which become metrics once the positive class is certain.

    A table here has a plane for each of `Sums`, then one for the precision at each alert budget
    that was asked for.
    """

    def __init__(self, metrics: dict[str, Metric]) -> None:
        self.functions = FunctionScores(metrics)
        self.seconds_before: list[np.ndarray] = []
        self._metrics = metrics
        self._asked = sorted({each.budget for each in metrics.values() if each.budget})
        self._budgets = np.array(sorted({*BUDGETS, *self._asked}))
        self._open: list[np.ndarray] = []
        self._settled: list[dict[str, np.ndarray]] = []
        self._totals = np.zeros((_N_SUMS + len(self._asked), 1, 0))
        self._confusion, self._is_weighted = np.zeros((0, 0)), False
        self._alerts = np.zeros(len(self._budgets))
        self._caught = np.zeros((len(self._budgets), 0))
        self._rankings: dict[int, Ranking] = {}

    def add_model(
        self, rows: LabelledBatch, said: ModelBatch, has_proba: bool, ranked: list[int]
    ) -> None:
        """Count a model's predictions, and rank its scores for the classes in `ranked`."""
        table, sums = self._blank(rows)
        sums.log_loss[:] = sums.squared_error[:] = 0
        count_outcomes(rows, said, sums, self._confusion)
        has_scores = len(said.codes) and not np.isnan(sums.squared_error).any()
        if has_scores:
            self._rank(rows, said, ranked, table)
        if not (has_scores and has_proba):
            sums.log_loss[:] = sums.squared_error[:] = np.nan
        self._keep(table)

    def add_answers(self, rows: LabelledBatch, answers: np.ndarray) -> None:
        """Count a baseline that gives every row of a block the same class."""
        self._keep(self._answered(rows, answers)[0])

    def add_shares(self, rows: LabelledBatch, shares: np.ndarray) -> None:
        """Count a baseline that gives every row of a block the same probabilities."""
        table, sums = self._answered(rows, shares.argmax(axis=1))
        _rank_by_chance(sums)
        sums.log_loss[:] = -rows.actual * np.log(np.maximum(shares, EPSILON))
        sums.squared_error[:] = rows.actual * (1 - 2 * shares + (shares**2).sum(axis=1)[:, None])
        table[_N_SUMS:] = ratio(rows.actual, rows.actual.sum(axis=1, keepdims=True))
        self._keep(table)

    def settle(self, positive: int | None, n_classes: int) -> None:
        """Turn the blocks counted so far into metrics."""
        self._settled += [self._values(table, positive, n_classes) for table in self._open]
        self._open = []

    def close(
        self, labels: Labels, positive: int | None, learner: Learner | None, n_rows: int
    ) -> ModelScores:
        classes, order = list(labels.codes), labels.positions.argsort()
        self._widen(len(classes))
        self.settle(positive, len(classes))
        per_block = {n: np.concatenate([p[n] for p in self._settled]) for n in self._settled[0]}
        totals, curves = Sums(*self._totals[:_N_SUMS]), {}
        present = [c for c in np.flatnonzero(totals.actual[0]).tolist() if positive in (None, c)]
        if np.isnan(totals.precisions[0, present]).any():
            totals.ordered_pairs[:] = totals.precisions[:] = np.nan
        elif not self._rankings:
            _rank_by_chance(totals)
        else:
            for code in present:
                keys, weights = self._rankings[code].in_order()
                sums = rank_blocks(keys, weights, np.array([0, len(keys)]), self._budgets[:0])
                totals.ordered_pairs[0, code], totals.precisions[0, code] = sums.ravel()
                alerts = self._budgets, self._alerts, self._caught[:, code]
                curves[classes[code]] = ClassCurves.of(keys, weights, *alerts)
        values = self._values(self._totals, positive, len(classes))
        values |= {name: each for name, each in per_block.items() if self._metrics[name].budget}
        overall = {name: float(each.mean()) for name, each in values.items()}
        confusion = self._confusion[np.ix_(order, order)].astype(
            float if self._is_weighted else int
        )
        if learner is None:
            return ModelScores(overall, per_block, confusion, curves)
        self.functions.close(labels, positive, overall, per_block)
        overall |= {"seconds": learner.seconds, "rows_per_second": n_rows / learner.seconds}
        marks = np.concatenate(self.seconds_before)[1:]
        per_block["seconds"] = np.diff(marks, prepend=0, append=learner.seconds)
        fitted = learner.model, learner.n_learned_before
        return ModelScores(overall, per_block, confusion, curves, *fitted)

    def _rank(
        self, rows: LabelledBatch, said: ModelBatch, ranked: list[int], table: np.ndarray
    ) -> None:
        sums, asked = Sums(*table[:_N_SUMS]), self._budgets.searchsorted(self._asked)
        alerts = np.minimum.outer(self._budgets, np.diff(rows.edges))
        earlier = Sums(*self._totals[:_N_SUMS]).actual.sum()
        self._alerts += alerts.sum(axis=1)
        for code in ranked:
            keys, weights = sorted_keys(said.of(code), rows.truth == code, rows.weight, rows.edges)
            found = rank_blocks(keys, weights, rows.edges, self._budgets)
            (sums.ordered_pairs[:, code], sums.precisions[:, code]), caught = found[:2], found[2:]
            table[_N_SUMS:, :, code] = caught[asked] / alerts[asked]
            ranking = self._rankings.setdefault(code, Ranking(earlier))
            ranking.add(keys, weights, rows.actual.shape[1])
            self._caught[:, code] += caught.sum(axis=1)

    def _values(self, table: np.ndarray, positive: int | None, n_classes: int) -> dict[str, Any]:
        sums, alert_precision = Sums(*table[:_N_SUMS]), table[_N_SUMS:]
        if positive is None:  # a class that a block lacks stays out of that block's mean
            alert_precision = np.where(sums.actual > 0, alert_precision, np.nan)
        by_budget = dict(zip(self._asked, alert_precision, strict=True))
        outcomes = Outcomes(sums, by_budget, positive, n_classes)
        return {name: m.formula(outcomes) for name, m in self._metrics.items() if m.formula}

    def _blank(self, rows: LabelledBatch) -> tuple[np.ndarray, Sums]:
        """Return a table to fill in, and its sums by name; what needs scores starts as NaN."""
        self._widen(rows.actual.shape[1])
        self._is_weighted = len(rows.weight) > 0
        table = np.full((len(self._totals), *rows.actual.shape), np.nan)
        sums = Sums(*table[:_N_SUMS])
        sums.actual[:], sums.repeats[:] = rows.actual, rows.repeats
        sums.predicted[:] = sums.hits[:] = 0
        return table, sums

    def _answered(self, rows: LabelledBatch, answers: np.ndarray) -> tuple[np.ndarray, Sums]:
        table, sums = self._blank(rows)
        cells = np.arange(len(answers)), answers
        sums.predicted[cells], sums.hits[cells] = rows.actual.sum(axis=1), rows.actual[cells]
        np.add.at(self._confusion.T, answers, rows.actual)
        return table, sums

    def _keep(self, table: np.ndarray) -> None:
        self._totals += table.sum(axis=1, keepdims=True)
        self._open.append(table)

    def _widen(self, n_classes: int) -> None:
        if (added := n_classes - len(self._confusion)) > 0:
            self._confusion = np.pad(self._confusion, (0, added))
            self._totals = widened(self._totals, n_classes)
            self._caught = widened(self._caught, n_classes)


def _rank_by_chance(sums: Sums) -> None:
    """Fill in what a ranking gets in which all rows tie."""
    n_rows = sums.actual.sum(axis=1, keepdims=True)
    sums.ordered_pairs[:] = sums.actual * (n_rows - sums.actual) / 2
    sums.precisions[:] = np.nan_to_num(ratio(sums.actual**2, n_rows))
