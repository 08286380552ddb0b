"""A small neural network, trained by replaying remembered rows."""

import numpy as np

from skstream_ep._jit import kernel, vector_kernel

HIDDEN = 48
BATCH = 64
RATE = 0.01
DECAY = 0.02
SMOOTH = 0.1


class Network:
    """Two hidden layers of rectified units, trained by Adam; an average of its steps predicts.

    Each layer is an array of shape (4, n_inputs + 1, n_outputs): the weights with the bias as
    their first row, Adam's two moments, and the average.
    """

    def __init__(self, width: int, rng: np.random.Generator) -> None:
        self.layers = []
        for n_inputs, n_outputs in (width, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN, 0):
            layer = np.zeros((4, n_inputs + 1, n_outputs), dtype=np.float32)
            layer[0, 1:] = rng.normal(0, n_inputs**-0.5, (n_inputs, n_outputs))
            self.layers.append(layer)
        self.n_steps = 0

    def scores(self, Z: np.ndarray) -> np.ndarray:
        """Logits by class and row."""
        signal = Z.T
        for depth, layer in enumerate(self.layers):
            weights = layer[3].astype(np.float64)
            signal = weights[1:].T @ (np.maximum(signal, 0, out=signal) if depth else signal)
            signal += weights[0, :, None]
        return signal

    def learn(
        self, Z: np.ndarray, y: np.ndarray, weight: np.ndarray, batches: np.ndarray, n_classes: int
    ) -> None:
        """Take one step on each row of `batches`, which index the other arrays."""
        first, second, last = self.layers
        if first.shape[1] <= Z.shape[1]:
            first = np.pad(first, [(0, 0), (0, Z.shape[1] + 1 - first.shape[1]), (0, 0)])
        if last.shape[2] < n_classes:
            last = np.pad(last, [(0, 0), (0, 0), (0, n_classes - last.shape[2])])
        self.layers = [first, second, last]
        widths = Z.shape[1], HIDDEN, HIDDEN, n_classes
        signals = tuple(np.empty((batches.shape[1], n), dtype=np.float32) for n in widths)
        errors = tuple(np.empty_like(signal) for signal in signals)
        slopes = tuple(np.empty_like(layer[0]) for layer in self.layers)
        _train(
            (first, second, last),
            signals,
            errors,
            slopes,
            Z,
            y,
            weight,
            batches,
            self.n_steps,
            RATE,
            DECAY,
            SMOOTH,
        )
        self.n_steps += len(batches)


@kernel
def _train(layers, signals, errors, slopes, Z, y, weight, batches, n_steps, rate, decay, smooth):
    for batch in batches:
        n_steps += 1
        _gather(Z, batch, signals[0])
        for depth in range(3):
            np.dot(signals[depth], layers[depth][0, 1:], signals[depth + 1])
            _activate(
                signals[depth + 1], layers[depth][0, 0], np.float32(0 if depth < 2 else -np.inf)
            )
        _output_error(signals[3], y, weight, batch, errors[3])
        for depth in range(2, -1, -1):
            _pass_back(errors[depth + 1], signals[depth + 1], depth < 2, slopes[depth][0])
            np.dot(signals[depth].T, errors[depth + 1], slopes[depth][1:])
            if depth:
                np.dot(errors[depth + 1], layers[depth][0, 1:].T, errors[depth])
            _adam(layers[depth], slopes[depth], n_steps, rate, decay, smooth)


@vector_kernel
def _gather(Z: np.ndarray, batch: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(batch)):
        row = Z[batch[i]]
        for j in range(len(row)):
            out[i, j] = row[j]


@vector_kernel
def _activate(signal: np.ndarray, bias: np.ndarray, floor: float) -> None:
    for i in range(len(signal)):
        for j in range(len(bias)):
            value = signal[i, j] + bias[j]
            signal[i, j] = value if value > floor else floor


@vector_kernel
def _output_error(logits, y, weight, batch, error):
    """The slope of the weighted mean log loss in each logit."""
    batch_weight = 0.0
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


@vector_kernel
def _pass_back(error, signal, is_rectified, bias_slope):
    for j in range(len(bias_slope)):
        bias_slope[j] = 0
    floor = np.float32(0 if is_rectified else -np.inf)
    for i in range(len(error)):
        for j in range(len(bias_slope)):
            value = error[i, j] * np.float32(signal[i, j] > floor)
            error[i, j] = value
            bias_slope[j] += value


@kernel
def _adam(layer, slope, n_steps, rate, decay, smooth):
    step = np.float32(rate * np.sqrt(1 - 0.99**n_steps) / (1 - 0.9**n_steps))
    keep, blend = np.float32(1 - rate * decay), np.float32(max(smooth, 1 / n_steps))
    weights, mean, square = layer[0].ravel(), layer[1].ravel(), layer[2].ravel()
    average, slopes = layer[3].ravel(), slope.ravel()
    for i in range(len(slopes)):
        g = slopes[i] + np.float32(1e-12)  # keeps idle weights clear of slow subnormal numbers
        mean[i] += np.float32(0.1) * (g - mean[i])
        square[i] += np.float32(0.01) * (g * g - square[i])
        weights[i] = keep * weights[i] - step * mean[i] / (np.sqrt(square[i]) + np.float32(1e-5))
        average[i] += blend * (weights[i] - average[i])
