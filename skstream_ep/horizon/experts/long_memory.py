"""The long memory: boosted trees, refitted to a bounded sample of the whole stream."""

from dataclasses import replace

import numpy as np

from skstream_ep._data.block import Block, widened
from skstream_ep._data.buffer import BlockBuffer
from skstream_ep._utils.maths import softmax
from skstream_ep.features.records import with_missing
from skstream_ep.horizon.experts.base import Expert, Query, Update
from skstream_ep.horizon.experts.boosting import BoostedTrees, boost
from skstream_ep.horizon.experts.curves import fit_curves
from skstream_ep.horizon.experts.inputs import SCALE_SAMPLE, Inputs, centre_and_distance
from skstream_ep.horizon.experts.network import BATCH_ROWS, Network

SAMPLE_WINDOWS = 8  # the sample's capacity, in windows
SAMPLE_CELLS = 384  # and the most values that it holds, for each row of a window
HALF_LIFE = 2  # of a row's weight, in capacities
MAX_VALUE = 1e30
CURVE_CELLS = 1_500_000
MAX_CLASSES = 24  # the forest speaks for any rarer ones
MIN_CLASS_ROWS = 3
MAX_CATEGORIES = 100  # the trees know a column with more by its history alone
BASE_MERIT, DEPTH_CUT = 0.3, 6.5
FIRST_FIT, FIRST_TABLE_FIT = 4096, 1000  # rows
GROWTH, IDLE_GROWTH = 0.25, 3.0  # of the sample between fits, while they earn their time and not
TRIAL_ROWS = 3000  # for which a new fit predicts, whatever its weight
MIN_SHARE = 0.25  # of the pool's weight, by which it earns its time
MIN_TREES, FIRST_TREES, MAX_TREES = 30, 60, 300
MORE_TREES, FEWER_TREES = 1.3, 0.85
OUTGROWN = 4  # the forest speaks for a class that has grown so many times since the fit
REPLAYS, NETWORK_RATE, NETWORK_BLEND = 8, 0.004, 0.003


class StreamSample:
    """A weighted sample of the stream, which drops rows of the common classes first.

    A row that stays takes on the weight of those dropped, so every class keeps its true weight.
    Values are held in single precision, as distances from a centre.
    """

    def __init__(self, window_size: int) -> None:
        self.window_size, self.buffer = window_size, BlockBuffer()
        self.centre, self.unit = np.empty(0), np.empty(0)
        self.n_unfaded = 0  # rows since the held weights were last faded

    @property
    def capacity(self) -> int:
        return int(self.window_size * min(SAMPLE_WINDOWS, SAMPLE_CELLS / len(self.unit))) + 100

    def compact(self, X: np.ndarray) -> np.ndarray:
        """Rows as they are held."""
        distance = (X - self.centre) / np.where(self.unit > 0, self.unit, 1)
        return distance.clip(-MAX_VALUE, MAX_VALUE, out=distance).astype(np.float32)

    def add(self, block: Block, rng: np.random.Generator) -> None:
        if block.X.shape[1] > len(self.unit):
            self._widen(block.X.shape[1])
        if len(unset := np.flatnonzero(self.unit == 0)):
            self._locate(block, unset)
        self.n_unfaded += len(block)
        weight = block.weight / self._kept()
        self.buffer = self.buffer.added(replace(block, X=self.compact(block.X), weight=weight))
        if self.buffer.n_rows > (1 + GROWTH) * self.capacity:
            self.rows(rng)

    def rows(self, rng: np.random.Generator) -> Block:
        """Thin the sample to its capacity, and return it."""
        rows = self.buffer.rows()
        rows.weight *= self._kept()
        if len(rows) > self.capacity:
            chances = _chances(rows.weight / rows.class_weights()[rows.y], self.capacity)
            rows.weight /= chances
            rows = rows.take(rng.random(len(rows)) < chances)
        self.buffer, self.n_unfaded = BlockBuffer().added(rows), 0
        return rows

    def _kept(self) -> float:
        return 0.5 ** (self.n_unfaded / (HALF_LIFE * SAMPLE_WINDOWS * self.window_size))

    def _locate(self, block: Block, features: np.ndarray) -> None:
        """Fix each centre at the first value, and each unit at the first distance from it."""
        columns, centre = block.X.T[features], self.centre[features]
        lowest, highest = np.fmin.reduce(columns, axis=1), np.fmax.reduce(columns, axis=1)
        if not (~np.isnan(lowest) & ((lowest != centre) | (highest != centre))).any():
            return
        centre, distance = centre_and_distance(columns, centre)
        is_nominal = block.arity[features] > 0
        self.centre[features] = np.where(is_nominal, 0, centre)
        self.unit[features] = np.where(is_nominal, 1, distance)

    def _widen(self, width: int) -> None:
        extra = np.full(width - len(self.unit), np.nan)
        self.centre, self.unit = np.append(self.centre, extra), widened(self.unit, width)
        if self.buffer.n_rows:
            self.buffer = BlockBuffer().added(with_width(self.buffer.rows(), width))


def with_width(rows: Block, width: int) -> Block:
    """The rows with further features, which are missing."""
    return replace(rows, X=with_missing(rows.X, width), arity=widened(rows.arity, width))


def _chances(sizes: np.ndarray, total: int) -> np.ndarray:
    """Chances in proportion to `sizes` but at most 1, which add up to nearly `total`."""
    if len(sizes) <= total:
        return np.ones(len(sizes))
    scale = total / sizes.sum()
    for _ in range(8):
        is_certain = scale * sizes >= 1
        scale = (total - np.count_nonzero(is_certain)) / sizes[~is_certain].sum()
    return np.minimum(scale * sizes, 1)


class LongMemory(Expert):
    """Boosted trees and a network, fitted whenever a set share of the sample is new.

    On a stream that drifts, they rest between rare trials. Meanwhile, and for classes that they
    hardly know, they repeat the long forest.
    """

    names = ("boosted", "long_additive", "long_network")

    def __init__(self, window_size: int, budget: float) -> None:
        self.sample, self.budget = StreamSample(window_size), budget
        self.trees: BoostedTrees | None = None
        self.inputs, self.network = Inputs(), Network(budget, NETWORK_RATE, NETWORK_BLEND)
        self.labels = np.empty(0, dtype=np.int64)  # the classes that they tell apart
        self.room = np.empty(0)  # by class: the rows that may come before it is outgrown
        self.n_trees, self.late_gain = float(FIRST_TREES), 0.0
        self.hidden: list[int] = []  # the features that they are not to see
        self.fitted_at, self.is_resting = 0, True

    def opinions(self, query: Query) -> np.ndarray:
        proba = np.array([query.notes["long_forest"]] * 3)
        if self.trees is not None and not self.is_resting and (known := self.room > 0).any():
            X = self.sample.compact(query.X)
            X[:, self.hidden] = 0
            Z = self.inputs.transform(X[:, : len(self.inputs.places)])
            curves = self.curves.logits(X)
            query.notes["boosted"] = self.trees.logits(X)
            logits = np.array(
                [query.notes["boosted"][1], curves, self.network.scores(Z) + self.offsets]
            )
            labels = self.labels[known]
            proba[:, labels] = softmax(logits[:, known], 1) * proba[0, labels].sum(axis=0)
        return proba

    def learn(self, update: Update) -> None:
        rng, n_new = np.random.default_rng(update.seed), update.window.n_seen - self.fitted_at
        self.sample.add(update.block, rng)
        self.room -= np.bincount(update.block.y, minlength=update.block.n_classes)[self.labels]
        if "boosted" in update.notes:
            self._note_late_gain(update.notes["boosted"], update.block)
        earns = not self.is_resting and update.say_of(self) >= MIN_SHARE
        self.is_resting = self.is_resting or (not earns and n_new >= TRIAL_ROWS)
        wait = (GROWTH if earns else IDLE_GROWTH) * min(self.fitted_at, self.sample.capacity)
        if n_new >= max(
            wait,
            0
            if earns
            else min(FIRST_TABLE_FIT if update.context.has_derived else FIRST_FIT, self.sample.capacity),
        ):
            self.hidden = update.context.premature
            self._fit(self.sample.rows(rng), n_new, self.budget * (1.0 if earns else 0.5), rng)
            self.fitted_at, self.is_resting = update.window.n_seen, False

    def _note_late_gain(self, logits: np.ndarray, block: Block) -> None:
        """Add up how much the last third of the trees has lowered the loss on new rows."""
        is_label = (block.y == self.labels[:, None]) * block.weight
        early, whole = (np.log(softmax(logits, 1) + 1e-6) * is_label).sum(axis=(1, 2))
        self.late_gain += whole - early

    def _fit(self, rows: Block, n_new: int, effort: float, rng: np.random.Generator) -> None:
        counts = np.bincount(rows.y)
        commonest = np.argsort(-counts, kind="stable")[:MAX_CLASSES]
        labels = np.sort(commonest[counts[commonest] >= MIN_CLASS_ROWS])
        if len(labels) < 2:
            return
        if not np.array_equal(labels, self.labels):
            self.network = Network(self.budget, NETWORK_RATE, NETWORK_BLEND)
        if counts[labels].sum() < len(rows):
            rows = rows.take(np.isin(rows.y, labels))
        rows = replace(rows, y=labels.searchsorted(rows.y), n_classes=len(labels))
        self.labels, self.room = labels, OUTGROWN * (rows.class_weights() + MIN_CLASS_ROWS)
        if self.hidden:
            rows.X = rows.X.copy()
            rows.X[:, self.hidden] = 0
        chances = _chances(
            rows.weight / rows.class_weights()[rows.y],
            max(CURVE_CELLS // rows.X.shape[1] // (len(labels) - 1), 4000),
        )
        few = replace(rows, weight=rows.weight / chances).take(rng.random(len(rows)) < chances)
        self.curves = fit_curves(
            few, np.empty((0, 2)) if self.trees is None else self.curves.penalties, rng
        )
        self._fit_trees(rows, effort, rng)
        self._train_network(rows, int(REPLAYS * effort * n_new), rng)

    def _fit_trees(self, rows: Block, effort: float, rng: np.random.Generator) -> None:
        if self.trees is not None:
            factor = MORE_TREES if self.late_gain > 0 else FEWER_TREES
            self.n_trees, self.late_gain = (
                min(max(self.n_trees * factor, MIN_TREES), MAX_TREES),
                0.0,
            )
        n_trees = int(self.n_trees * effort) + 1
        depth = int(np.clip(np.log2(len(rows) - np.bincount(rows.y).max()) - DEPTH_CUT, 3, 6))
        merit = np.ones(rows.X.shape[1])
        if self.trees is not None:
            gains = np.sqrt(self.trees.gains)
            merit[: len(gains)] = BASE_MERIT + gains / (gains.mean() + 1e-12)
        merit[rows.arity > MAX_CATEGORIES] = 0
        self.trees = boost(rows.X, rows.y, rows.weight, rows.arity > 0, merit, n_trees, depth, rng)

    def _train_network(self, rows: Block, n_replays: int, rng: np.random.Generator) -> None:
        """Rare classes are drawn more often, and `offsets` takes that back from the logits."""
        self.inputs.refit(rows.X[rng.integers(len(rows), size=SCALE_SAMPLE)].T, rows.arity)
        Z, roots = self.inputs.transform(rows.X), np.sqrt(rows.class_weights())
        marks = np.cumsum(rows.weight / roots[rows.y])
        n_drawn = (n_replays // BATCH_ROWS + 1) * BATCH_ROWS
        drawn = marks.searchsorted(
            (np.arange(n_drawn) + rng.random()) * (marks[-1] / (n_drawn + 1))
        )
        batches = rng.permutation(drawn.astype(np.uint32)).reshape(-1, BATCH_ROWS)
        self.network.fit_to(Z.shape[1], rows.n_classes, rng)
        self.network.train(Z, rows.y.astype(np.int32), np.ones(len(rows), np.float32), batches)
        self.offsets = np.log(roots)[:, None]
