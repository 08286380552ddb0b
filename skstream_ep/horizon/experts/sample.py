"""A bounded sample of the whole stream."""

from dataclasses import replace

import numpy as np

from skstream_ep._data.block import Block, widened
from skstream_ep._data.buffer import BlockBuffer
from skstream_ep.features.records import with_missing
from skstream_ep.horizon.experts.inputs import centre_and_distance

SAMPLE_WINDOWS = 8  # the sample's capacity, in windows
SAMPLE_CELLS = 384  # and the most values that it holds, for each row of a window
SLACK = 1.25  # it is thinned at this many times its capacity
HALF_LIFE = 2 * SAMPLE_WINDOWS  # of a row's weight, in windows
MAX_VALUE = 1e30


class StreamSample:
    """A weighted sample of the stream, which drops rows of the common classes first.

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

    def add(self, block: Block, seed: int) -> None:
        if block.X.shape[1] > len(self.unit):
            self._widen(block.X.shape[1])
        if len(unset := np.flatnonzero(self.unit == 0)):
            self._locate(block, unset)
        self.n_unfaded += len(block)
        weight = block.weight / self._kept()
        self.buffer = self.buffer.added(replace(block, X=self.compact(block.X), weight=weight))
        if self.buffer.n_rows > SLACK * self.capacity:
            self.rows(np.random.default_rng(seed))

    def rows(self, rng: np.random.Generator) -> Block:
        """Thin the sample to its capacity, and return it."""
        rows = self.buffer.rows()
        rows.weight *= self._kept()
        rows = thinned(rows, self.capacity, rng)
        self.buffer, self.n_unfaded = BlockBuffer().added(rows), 0
        return rows

    def _kept(self) -> float:
        return 0.5 ** (self.n_unfaded / (HALF_LIFE * self.window_size))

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
            rows = self.buffer.rows()
            self.buffer = BlockBuffer().added(
                replace(rows, X=with_missing(rows.X, width), arity=widened(rows.arity, width))
            )


def thinned(rows: Block, n_rows: int, rng: np.random.Generator) -> Block:
    """About `n_rows` of the rows, as evenly from the classes as may be.

    A row that stays takes on the weight of those dropped, so every class keeps its true weight.
    """
    if len(rows) <= n_rows:
        return rows
    sizes = rows.weight / rows.class_weights()[rows.y]
    scale = n_rows / sizes.sum()
    for _ in range(8):  # the chances are in proportion to the sizes, but at most 1
        is_certain = scale * sizes >= 1
        scale = (n_rows - np.count_nonzero(is_certain)) / sizes[~is_certain].sum()
    chances = np.minimum(scale * sizes, 1)
    return replace(rows, weight=rows.weight / chances).take(rng.random(len(rows)) < chances)
