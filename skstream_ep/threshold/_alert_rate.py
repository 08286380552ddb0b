"""Holding an alert rate while both the stream and the estimator's scale of scores move."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from skstream_ep._data.buffer import BlockBuffer, copied
from skstream_ep._data.training_rows import TrainingRows
from skstream_ep.threshold._goals import MAX_ROWS, MIN_ROWS, Cut
from skstream_ep.threshold._history import ScoredRows, ScoreLog

ALERTS_KEPT = 100  # the scores kept are enough to expect so many alerts
CALLS_KEPT = 5  # and to span so many calls, however long
OWN_CUT_ALERTS = 10  # unlabelled rows that expect so many alerts set their cut alone
MIN_ALERTS = 5  # expected in the shortest stretch that is tested for a change
SIGNIFICANCE = 3.0  # standard errors by which a stretch must miss the rate
REPAID_OVER = 50  # alerts, over which a surplus or a shortfall is made good
MAX_CORRECTION = 2.5  # of the log odds of an alert; where alerts come in bursts, less is too little
ANCHOR_ALERTS = 20  # expected among the anchors
MIN_ANCHORS, MAX_ANCHORS = 500, 10_000
ANCHOR_LIFE = 10  # anchors are replaced after so many times their number of rows
ANCHORS_PER_ROW, ANCHORS_PER_CALL = 2, 50  # that may be scored, which bounds their cost

Scorer = Callable[[Any], np.ndarray | None]


@dataclass(frozen=True, slots=True)
class Anchors:
    """Rows that are scored again as the estimator learns, to see how its scale has moved.

    One split of a tree can lift half of all rows over a threshold that was right a block ago.
    """

    rows: TrainingRows | None = None
    scores: np.ndarray = field(default_factory=lambda: np.empty(0))  # sorted
    successors: BlockBuffer = field(default_factory=BlockBuffer)
    age: int = 0  # in rows learned
    allowance: int = 0  # rows that may be scored

    def after(self, learned: TrainingRows, size: int) -> Anchors:
        """The anchors once these rows have been learned, some of which may be gathered."""
        successors, room = self.successors, size - self.successors.n_rows
        if room > 0 and (len(self.scores) < size or self.age > ANCHOR_LIFE * size):
            if successors.parts and type(successors.parts[0].X) is not type(learned.X):
                successors = BlockBuffer()
            rows = TrainingRows(learned.X, learned.y)
            successors = successors.added(copied(rows, max(0, len(rows) - room), len(rows)))
        allowance = self.allowance + ANCHORS_PER_ROW * len(learned) + ANCHORS_PER_CALL
        return Anchors(self.rows, self.scores, successors, self.age + len(learned), allowance)

    def succeeded(self, size: int, score: Scorer) -> Anchors:
        """The anchors, or their successors once those are complete or twice as many."""
        if self.successors.n_rows < min(size, 2 * len(self.scores) + 1):
            return self
        rows = self.successors.rows()
        if (scores := score(rows.X)) is None:
            return self
        return Anchors(
            rows, np.sort(scores), self.successors if len(rows) < size else BlockBuffer()
        )


@dataclass(frozen=True, slots=True)
class AlertBudget:
    """What an alert rate's threshold rests on. Never changed: each step makes a new one."""

    rate: float
    window_size: int | None
    log: ScoreLog  # kept on the scale of the estimator as it now is
    anchors: Anchors = field(default_factory=Anchors)
    cut: Cut | None = None
    correction: float = 0.0  # taken off the log odds aimed at, as alerts have run over the rate
    n_ahead: int = 0  # rows that were scored without labels, and whose labels are still to come
    is_adapting: bool = False  # the latest scores came without labels

    def with_unlabelled(self, scores: np.ndarray) -> AlertBudget:
        """The budget after rows that are about to be predicted, which the new cut will judge."""
        budget = replace(
            self,
            log=self.log.added(scores),
            correction=self.correction if self.is_adapting else 0.0,  # it was for cuts set blind
            n_ahead=self.n_ahead + len(scores),
            is_adapting=True,
        )
        if len(scores) >= self._rows_for(OWN_CUT_ALERTS, 1, MAX_ROWS):
            return replace(budget.reviewed(), cut=_quantile(scores, self.rate), correction=0.0)
        return budget.reviewed(follows_newest=True)._charged(scores)

    def with_labelled(self, scores: np.ndarray) -> AlertBudget:
        """The budget after rows that are about to be learned, unless they have been counted."""
        n_counted = min(self.n_ahead, len(scores))
        scores = scores[n_counted:]
        log, n_ahead = self.log.added(scores), self.n_ahead - n_counted
        return self._charged(scores, log=log, n_ahead=n_ahead, is_adapting=not len(scores))

    def after_learning(self, learned: TrainingRows, score: Scorer) -> AlertBudget:
        """The budget once the estimator, whose scores `score` gives, has learned these rows."""
        size = self._rows_for(ANCHOR_ALERTS, MIN_ANCHORS, MAX_ANCHORS)
        anchors, log, cut = self.anchors.after(learned, size), self.log, self.cut
        if anchors.allowance >= len(anchors.scores):
            if anchors.rows is not None and (scores := score(anchors.rows.X)) is not None:
                if not np.array_equal(scores := np.sort(scores), anchors.scores):
                    log, cut = _carried(log, anchors.scores, scores), None
                anchors = replace(anchors, scores=scores, allowance=0)
            anchors = anchors.succeeded(size, score)
        return replace(self, anchors=anchors, log=log, cut=cut).reviewed()

    def reviewed(self, follows_newest: bool = False) -> AlertBudget:
        """The budget without its stale scores and with a new cut, if one is due.

        A cut for rows not yet seen keeps a long memory: after a calm day, a short one would flood.
        """
        n_new = self.log.new.n_rows
        if not (self.log.is_due() or (self.cut is None and len(self.log.old) + n_new)):
            return self
        rows = self.log.rows()
        n_rows = self.window_size or self._rows_for(
            ALERTS_KEPT, max(MIN_ROWS, CALLS_KEPT * n_new), MAX_ROWS
        )
        if follows_newest:
            n_rows = _steady_stretch(rows.scores[-n_rows:], self.rate, n_new)
        odds = self.rate / (1 - self.rate) * math.exp(-self.correction)
        cut = _quantile(rows.scores[-n_rows:], odds / (1 + odds))
        return replace(self, log=ScoreLog.of_latest(rows, n_rows), cut=cut)

    def _charged(self, scores: np.ndarray, **changes: Any) -> AlertBudget:
        correction = self.correction
        if self.cut is not None:
            surplus = float(self.cut.chances(scores).sum()) - self.rate * len(scores)
            correction += surplus / max(REPAID_OVER, 2 * self.rate * (1 - self.rate) * len(scores))
        correction = min(max(correction, -MAX_CORRECTION), MAX_CORRECTION)
        return replace(self, correction=correction, **changes)

    def _rows_for(self, n_alerts: int, least: int, most: int) -> int:
        return int(min(max(n_alerts / min(self.rate, 1 - self.rate), least), most))


def _quantile(scores: np.ndarray, rate: float) -> Cut:
    wanted = rate * len(scores)
    place = len(scores) - max(1, round(wanted))
    score = np.partition(scores, place)[place]
    n_above, n_tied = np.count_nonzero(scores > score), np.count_nonzero(scores == score)
    return Cut(float(score), 1.0 if n_tied == 1 else min(1.0, float((wanted - n_above) / n_tied)))


def _steady_stretch(scores: np.ndarray, rate: float, n_new: int) -> int:
    """How many of the newest scores the cut should rest on; the `n_new` newest are not parted.

    A long stretch gives a steady cut, but a wrong one after a change. So it is halved until its
    cut gives about the right number of alerts on every shorter one (Lepski's method).
    """
    shortest = max(n_new, MIN_ALERTS / min(rate, 1 - rate))
    sizes = len(scores) >> np.arange(1 + int(math.log2(max(1, len(scores) / shortest))))
    for i, size in enumerate(sizes[:-1].tolist()):
        newest_first, shorter = scores[: -size - 1 : -1], sizes[i + 1 :]
        alerts = np.cumsum(_quantile(newest_first, rate).chances(newest_first))[shorter - 1]
        angles = np.arcsin(np.sqrt(np.minimum(alerts / shorter, 1))) - np.arcsin(np.sqrt(rate))
        if (2 * np.sqrt(shorter) * abs(angles) <= SIGNIFICANCE).all():
            return size
    return int(sizes[-1])


def _carried(log: ScoreLog, before: np.ndarray, after: np.ndarray) -> ScoreLog:
    """The log with each score given the rank among the anchors that it had before."""
    rows = log.rows()
    order = np.argsort(rows.scores)
    ordered, scores = rows.scores[order], np.empty(len(rows))
    scores[order] = np.interp(ordered, np.r_[0, before, 1], np.r_[0, after, 1])
    first, stop = np.searchsorted(before, ordered), np.searchsorted(before, ordered, side="right")
    tied = np.flatnonzero(stop > first)  # they are spread over the anchors that they tie with
    spread = order[tied] * 0.6180339887498949 % 1
    scores[order[tied]] = after[first[tied] + (spread * (stop - first)[tied]).astype(np.intp)]
    rows, n_old = ScoredRows(scores, rows.is_positive), len(log.old)
    return ScoreLog(rows.take(slice(n_old))).added(scores[n_old:])
