"""The long memory: batch models, refitted to a bounded sample of the whole stream."""

from dataclasses import replace

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.maths import softmax
from skstream_ep.horizon.experts.base import Context, Expert, Query, Update
from skstream_ep.horizon.experts.boosting import BoostedTrees, BoostingPlan, boost
from skstream_ep.horizon.experts.curves import Curves, fit_curves
from skstream_ep.horizon.experts.inputs import SCALE_SAMPLE, Inputs
from skstream_ep.horizon.experts.network import BATCH_ROWS, Layers
from skstream_ep.horizon.experts.sample import StreamSample, thinned

FIRST_FIT, FIRST_TABLE_FIT = 4096, 1000  # rows without a change; rows where features are derived
MIN_WORTH, FULL_WORTH = 0.002, 0.02  # shares of the loss saved, that earn slow and frequent fits
GROWTH, SLOW_GROWTH, IDLE_GROWTH = 0.25, 1.0, 3.0  # of the sample between fits
SMALL_SAMPLE, SMALL_GROWTH = 20_000, 0.12  # a small table is refitted more often
TRIAL_ROWS = 4000  # for which a new fit predicts, whatever its worth
TRIAL_SAMPLE = 16_384
FULL_CLASSES = 3  # a row costs time for each class, so with more the trees get fewer rows

MAX_CLASSES, MIN_CLASS_ROWS = 24, 3  # the forest speaks for any rarer class
OUTGROWN = 4  # and for one that has grown so many times since the fit

MIN_TREES, FIRST_TREES, MAX_TREES = 30, 60, 300
MORE_TREES, FEWER_TREES = 1.3, 0.85  # at the next fit, if the last ones helped and if they did not
RATES = [10_000, 60_000], [0.06, 0.1]  # sizes of the sample, and the learning rates at them
SEASON_CAUTION = 10.0  # a season's rows come together, so chance alone makes it look telling
MIN_DEPTH, MAX_DEPTH, ROWS_A_LEAF = 3, 6, 90  # rows outside the commonest class
BASE_MERIT = 0.3  # a feature without gains is tried this often, against 1.3 for an average one
MAX_CATEGORIES = 100  # the trees know a column with more by its history alone
CURVE_CELLS, MIN_CURVE_ROWS = 700_000, 2000  # to which the additive model is fitted
REPLAYS, NETWORK_RATE, NETWORK_BLEND = 6, 0.003, 0.003


class LongMemory(Expert):
    """Boosted trees, an additive model and a network, fitted whenever enough of the sample is new.

    On a stream that drifts, they rest between rare and cheap trials. Meanwhile, and for classes
    that they hardly know, they repeat the long forest.
    """

    names = ("boosted", "long_additive", "long_network")

    def __init__(self, window_size: int, budget: float) -> None:
        self.sample, self.budget = StreamSample(window_size), budget
        self.trees: BoostedTrees | None = None
        self.curves: Curves | None = None
        self.network: SampleNetwork | None = None
        self.labels = np.empty(0, dtype=np.int64)  # the classes that they tell apart
        self.room = np.empty(0)  # by class: the rows that may come before it is outgrown
        self.hidden: list[int] = []  # the features that they are not to see
        self.n_trees, self.late_gain = float(FIRST_TREES), 0.0
        self.fitted_at, self.is_resting, self.is_full, self.worth = 0, True, False, 0.0

    @property
    def _n_held(self) -> int:
        return min(self.fitted_at, self.sample.capacity)

    def opinions(self, query: Query) -> np.ndarray:
        proba = query.notes["long_forest"][None].repeat(len(self.names), axis=0)
        if self.is_resting or not (self.trees and self.curves and (known := self.room > 0).any()):
            return proba
        X = self.sample.compact(query.X)
        X[:, self.hidden] = 0
        staged = query.notes["boosted"] = self.trees.logits(X)
        curves, labels = self.curves.logits(X), self.labels[known]
        logits = np.array([staged[1], curves, self.network.logits(X) if self.network else curves])
        proba[:, labels] = softmax(logits[:, known], 1) * proba[0, labels].sum(axis=0)
        return proba

    def learn(self, update: Update) -> None:
        block, n_new = update.block, update.window.n_seen - self.fitted_at
        self.sample.add(block, update.seed)
        self.room -= np.bincount(block.y, block.weight, block.n_classes)[self.labels]
        if update.long_memory_worth is None:
            self.is_resting, self.worth = True, 0.0
            return
        if "boosted" in update.notes:
            self._note_late_gain(update.notes["boosted"], block)
        # A trial is judged at its end. A full fit need only earn its time once before the next.
        if self.is_full or n_new >= TRIAL_ROWS:
            self.worth = max(self.worth, update.long_memory_worth)
        earns = self.worth >= MIN_WORTH
        self.is_resting = self.is_resting or (
            not earns and n_new >= max(TRIAL_ROWS, self.is_full * GROWTH * self._n_held)
        )
        if self._is_due(update, n_new):
            self.hidden, rng = update.context.premature, np.random.default_rng(update.seed)
            self.is_full, self.worth = earns or update.context.has_derived, 0.0
            self._fit(self.sample.rows(rng), n_new, update.context, rng)
            self.fitted_at, self.is_resting = update.window.n_seen, False

    def _is_due(self, update: Update, n_new: int) -> bool:
        if self.worth >= FULL_WORTH:
            is_small = update.context.has_derived and self._n_held < SMALL_SAMPLE
            return n_new >= (SMALL_GROWTH if is_small else GROWTH) * self._n_held
        if self.worth >= MIN_WORTH:
            return n_new >= SLOW_GROWTH * self._n_held
        if update.context.has_derived:
            return n_new >= max(IDLE_GROWTH * self._n_held, FIRST_TABLE_FIT)
        if update.n_since_change < min(FIRST_FIT, self.sample.capacity):
            return False
        return n_new >= IDLE_GROWTH * self._n_held

    def _note_late_gain(self, logits: np.ndarray, block: Block) -> None:
        """Add up how much the last third of the trees has lowered the loss on new rows."""
        is_label = (block.y == self.labels[:, None]) * block.weight
        early, whole = (np.log(softmax(logits, 1) + 1e-6) * is_label).sum(axis=(1, 2))
        self.late_gain += whole - early

    def _fit(self, rows: Block, n_new: int, context: Context, rng: np.random.Generator) -> None:
        counts = np.bincount(rows.y)
        commonest = np.argsort(-counts, kind="stable")[:MAX_CLASSES]
        labels = np.sort(commonest[counts[commonest] >= MIN_CLASS_ROWS])
        if len(labels) < 2:
            return
        if not np.array_equal(labels, self.labels):
            self.network = None
        if counts[labels].sum() < len(rows) or self.hidden:
            rows = rows.take(np.isin(rows.y, labels))
            rows.X[:, self.hidden] = 0
        rows = replace(rows, y=labels.searchsorted(rows.y), n_classes=len(labels))
        self.labels, self.room = labels, OUTGROWN * (rows.class_weights() + MIN_CLASS_ROWS)
        caution = np.ones(rows.X.shape[1])
        caution[context.seasons] = SEASON_CAUTION
        n_rows = self.sample.capacity if self.is_full else TRIAL_SAMPLE
        n_rows = n_rows * FULL_CLASSES // max(len(labels), FULL_CLASSES)
        self._fit_trees(thinned(rows, n_rows, rng), caution, rng)
        n_cells = self.budget * (CURVE_CELLS if self.is_full else CURVE_CELLS / 8)
        n_rows = max(int(n_cells / rows.X.shape[1] / (len(labels) - 1)), MIN_CURVE_ROWS)
        self.curves = fit_curves(thinned(rows, n_rows, rng), self.curves, caution, rng)
        if self.is_full:
            self.network = self.network or SampleNetwork()
            self.network.learn(rows, int(self.budget * REPLAYS * n_new), rng)

    def _fit_trees(self, rows: Block, caution: np.ndarray, rng: np.random.Generator) -> None:
        merit = np.ones(rows.X.shape[1])
        if self.trees:
            factor = MORE_TREES if self.late_gain > 0 else FEWER_TREES
            self.n_trees = min(max(self.n_trees * factor, MIN_TREES), MAX_TREES)
            gains, self.late_gain = np.sqrt(self.trees.gains), 0.0
            merit[: len(gains)] = BASE_MERIT + gains / (gains.mean() + 1e-12)
        merit[rows.arity > MAX_CATEGORIES] = 0
        n_others = len(rows) - np.bincount(rows.y).max()
        depth = int(np.clip(np.log2(n_others / ROWS_A_LEAF), MIN_DEPTH, MAX_DEPTH))
        rate = float(np.interp(len(rows), *RATES)) if self.is_full else RATES[1][-1]
        plan = BoostingPlan(int(self.budget * self.n_trees) + 1, depth, rate, merit, caution)
        self.trees = boost(rows, plan, rng)


class SampleNetwork:
    """A network that goes on training on the sample at each fit."""

    def __init__(self) -> None:
        self.inputs, self.layers = Inputs(), Layers(NETWORK_RATE, NETWORK_BLEND)
        self.offsets = np.zeros((0, 1))

    def logits(self, X: np.ndarray) -> np.ndarray:
        """By class and row."""
        Z = self.inputs.transform(X[:, : len(self.inputs.places)])
        return self.layers.scores(Z) + self.offsets

    def learn(self, rows: Block, n_replays: int, rng: np.random.Generator) -> None:
        """Rare classes are drawn more often, and `offsets` takes that back from the logits."""
        self.inputs.refit(rows.X[rng.integers(len(rows), size=SCALE_SAMPLE)].T, rows.arity)
        Z, roots = self.inputs.transform(rows.X), np.sqrt(rows.class_weights())
        marks, n_drawn = np.cumsum(rows.weight / roots[rows.y]), n_replays // BATCH_ROWS + 1
        steps = np.arange(n_drawn * BATCH_ROWS) + rng.random()
        drawn = marks.searchsorted(steps * (marks[-1] / (len(steps) + 1))).astype(np.uint32)
        self.layers.fit_to(Z.shape[1], rows.n_classes, rng)
        weight, batches = np.ones(len(rows), np.float32), rng.permutation(drawn)
        self.layers.train(Z, rows.y.astype(np.int32), weight, batches.reshape(n_drawn, -1))
        self.offsets = np.log(roots)[:, None]
