"""A small neural network, trained by replaying remembered rows."""

from functools import partial

import numpy as np

from skstream_ep._data.block import widened
from skstream_ep._utils.compiling import allocating_kernel, inner_kernel, vector_kernel
from skstream_ep._utils.maths import softmax
from skstream_ep.horizon.experts.base import Expert, Query, Update

REPLAYS = 4  # rows replayed for each new row, at a budget of 1
YOUTH_ROWS = 2000  # more are replayed until about this many have been seen
CONCEPT_REPLAYS = 0.6  # the share of them drawn from since the last change
HIDDEN = 48
BATCH_ROWS = 64
RATE = 0.006
DECAY = 0.02
BLEND = 0.1  # of each step's weights into their average
SETTLED = 1e-3  # a batch with less error than this is not worth a step

Arrays = tuple[np.ndarray, ...]
_step_kernel = partial(inner_kernel, fastmath={"reassoc", "contract"})


class Network(Expert):
    """Trains on remembered rows, most of them recent ones from since the last change."""

    names = ("network",)

    def __init__(self, budget: float) -> None:
        self.budget, self.layers = budget, Layers(RATE, BLEND)

    def opinions(self, query: Query) -> np.ndarray:
        return softmax(self.layers.scores(query.Z), 0)[None]

    def learn(self, update: Update) -> None:
        rng = np.random.default_rng([update.seed, 1])
        batches = self._replayed_slots(update, rng)
        self.layers.fit_to(update.Z.shape[1], update.block.n_classes, rng)
        self.layers.train(update.window_Z, update.window.y, update.window.weight, batches)

    def _replayed_slots(self, update: Update, rng: np.random.Generator) -> np.ndarray:
        """Batches of remembered rows, drawn the more often the newer they are."""
        window, n_new = update.window, len(update.block)
        youth = 1 + YOUTH_ROWS / (window.n_seen + YOUTH_ROWS / 4)
        effort = self.budget * update.effort(self, update.n_since_change)
        n_batches = max(int(effort * REPLAYS * youth * n_new / BATCH_ROWS), 1)
        spans = np.full(BATCH_ROWS, len(window))
        spans[: int(CONCEPT_REPLAYS * BATCH_ROWS)] = min(update.n_since_change, len(window))
        draws = rng.random((n_batches, BATCH_ROWS))
        # The newest rows are drawn evenly, so that no handful of them is learned by heart.
        even = np.minimum(spans, n_new)
        ages = draws * (even + (spans - even) * draws * draws)
        return window.order[len(window) - 1 - ages.astype(np.intp)]


class Layers:
    """Two hidden layers of rectified units, trained by Adam; an average of its steps predicts.

    Each layer is an array of shape (4, n_inputs + 1, n_outputs): the weights with the bias as
    their first row, Adam's two moments, and the average.
    """

    def __init__(self, rate: float, blend: float) -> None:
        self.rate, self.blend = rate, blend
        self.arrays: Arrays = ()
        self.n_steps = 0

    def fit_to(self, n_inputs: int, n_classes: int, rng: np.random.Generator) -> None:
        """Make the layers, or add weights of zero for new inputs and classes."""
        if not self.arrays:
            shapes = (n_inputs, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN, 0)
            self.arrays = tuple(_new_layer(*shape, rng) for shape in shapes)
        first, second, last = self.arrays
        if first.shape[1] <= n_inputs or last.shape[2] < n_classes:
            first = np.pad(first, [(0, 0), (0, n_inputs + 1 - first.shape[1]), (0, 0)])
            self.arrays = first, second, widened(last, n_classes)

    def scores(self, Z: np.ndarray) -> np.ndarray:
        """Logits by class and row."""
        used = np.empty(max(Z.shape[1], HIDDEN), dtype=np.uint32)
        for layer in self.arrays[:-1]:
            signal = np.empty((len(Z), HIDDEN), dtype=np.float32)
            _hidden_layer(Z, layer[3], used, signal)
            Z = signal
        weights = self.arrays[-1][3].astype(np.float64)
        return weights[1:].T @ Z.T + weights[0, :, None]

    def train(self, Z: np.ndarray, y: np.ndarray, weight: np.ndarray, batches: np.ndarray) -> None:
        """Take one step on each row of `batches`, which index the other arrays."""
        widths = Z.shape[1], HIDDEN, HIDDEN, self.arrays[-1].shape[2]
        signals = tuple(np.empty((batches.shape[1], n), dtype=np.float32) for n in widths)
        errors = tuple(np.empty_like(signal) for signal in signals)
        slopes = tuple(np.empty_like(layer[0]) for layer in self.arrays)
        flat_layers = tuple(layer.reshape(4, -1) for layer in self.arrays)
        flat_slopes = tuple(slope.reshape(-1) for slope in slopes)
        arrays = self.arrays, signals, errors, slopes, flat_layers, flat_slopes
        self.n_steps = _train(*arrays, Z, y, weight, batches, self.n_steps, self.rate, self.blend)


def _new_layer(n_inputs: int, n_outputs: int, rng: np.random.Generator) -> np.ndarray:
    layer = np.zeros((4, n_inputs + 1, n_outputs), dtype=np.float32)
    layer[0, 1:] = rng.normal(0, n_inputs**-0.5, (n_inputs, n_outputs))
    return layer


@vector_kernel
def _hidden_layer(Z: np.ndarray, weights: np.ndarray, used: np.ndarray, out: np.ndarray) -> None:
    """Set `out` to max(weights[0] + Z @ weights[1:], 0).

    Unlike BLAS it skips the many zeros, and rounds a row the same whatever rows are beside it.
    """
    for row in range(len(Z)):
        inputs, n = Z[row], np.uint64(0)
        for j in range(len(inputs)):
            used[n] = j
            n += np.uint64(inputs[j] != 0)
        for k in range(HIDDEN):
            out[row, k] = weights[0, k]
        for i in range(n):
            value, j = inputs[used[i]], used[i] + np.uint32(1)
            for k in range(HIDDEN):
                out[row, k] += value * weights[j, k]
        for k in range(HIDDEN):
            out[row, k] = max(out[row, k], np.float32(0))


@allocating_kernel
def _train(
    layers: Arrays,
    signals: Arrays,
    errors: Arrays,
    slopes: Arrays,
    flat_layers: Arrays,
    flat_slopes: Arrays,
    Z: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    batches: np.ndarray,
    n_steps: int,
    rate: float,
    blend: float,
) -> int:
    for batch in batches:
        _gather(Z, batch, signals[0])
        for depth in range(3):
            np.dot(signals[depth], layers[depth][0, 1:], signals[depth + 1])
            _activate(signals[depth + 1], layers[depth][0, 0], depth < 2)
        if _output_error(signals[3], y, weight, batch, errors[3]) < SETTLED:
            continue
        n_steps += 1
        for depth in range(2, -1, -1):
            _pass_back(errors[depth + 1], signals[depth + 1], depth < 2, slopes[depth][0])
            np.dot(signals[depth].T, errors[depth + 1], slopes[depth][1:])
            if depth:
                np.dot(errors[depth + 1], layers[depth][0, 1:].T, errors[depth])
            _adam(flat_layers[depth], flat_slopes[depth], n_steps, rate, blend)
    return n_steps


@_step_kernel
def _gather(Z: np.ndarray, batch: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(batch)):
        row = Z[batch[i]]
        for j in range(len(row)):
            out[i, j] = row[j]


@_step_kernel
def _activate(signal: np.ndarray, bias: np.ndarray, is_rectified: bool) -> None:
    floor = np.float32(0 if is_rectified else -np.inf)
    for i in range(len(signal)):
        for j in range(len(bias)):
            value = signal[i, j] + bias[j]
            signal[i, j] = value if value > floor else floor


@_step_kernel
def _output_error(
    logits: np.ndarray, y: np.ndarray, weight: np.ndarray, batch: np.ndarray, error: np.ndarray
) -> float:
    """Set the slope of the mean log loss in each logit; return the wrong classes' mean share."""
    batch_weight = wrong = 0.0
    for slot in batch:
        batch_weight += weight[slot]
    for i, slot in enumerate(batch):
        top, total = logits[i, 0], np.float32(0)
        for k in range(logits.shape[1]):
            top = max(top, logits[i, k])
        for k in range(logits.shape[1]):
            error[i, k] = np.exp(max(logits[i, k] - top, np.float32(-20)))
            total += error[i, k]
        error[i, y[slot]] -= total
        scale = np.float32(weight[slot] / (batch_weight * total))
        for k in range(logits.shape[1]):
            error[i, k] *= scale
        wrong -= error[i, y[slot]]
    return wrong


@_step_kernel
def _pass_back(
    error: np.ndarray, signal: np.ndarray, is_rectified: bool, bias_slope: np.ndarray
) -> None:
    for j in range(len(bias_slope)):
        bias_slope[j] = 0
    floor = np.float32(0 if is_rectified else -np.inf)
    for i in range(len(error)):
        for j in range(len(bias_slope)):
            value = error[i, j] * np.float32(signal[i, j] > floor)
            error[i, j] = value
            bias_slope[j] += value


@_step_kernel
def _adam(layer: np.ndarray, slopes: np.ndarray, n_steps: int, rate: float, blend: float) -> None:
    step = np.float32(rate * np.sqrt(1 - 0.99 ** float(n_steps)) / (1 - 0.9 ** float(n_steps)))
    keep, share = np.float32(1 - rate * DECAY), np.float32(max(blend, 1 / n_steps))
    weights, mean, square, average = layer[0], layer[1], layer[2], layer[3]
    for i in range(len(slopes)):
        slope = slopes[i] + np.float32(1e-12)  # keeps idle weights clear of slow subnormal numbers
        mean[i] += np.float32(0.1) * (slope - mean[i])
        square[i] += np.float32(0.01) * (slope * slope - square[i])
        weights[i] = keep * weights[i] - step * mean[i] / (np.sqrt(square[i]) + np.float32(1e-5))
        average[i] += share * (weights[i] - average[i])
