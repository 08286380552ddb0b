"""Softmax, and a branch-free exp that compiles to SIMD where libm's does not."""

import numpy as np

from skstream_ep._utils.compiling import inlined_kernel


def softmax(scores: np.ndarray, axis: int = -1) -> np.ndarray:
    """Probabilities from logits."""
    odds = np.exp(scores - scores.max(axis=axis, keepdims=True))
    return odds / odds.sum(axis=axis, keepdims=True)


@inlined_kernel
def decay(x: float) -> float:
    """exp of a number up to 0, within 1e-7."""
    t = max(x, -20.0) * (1 / 64)
    result = (1 + t) + t * t * ((1 / 2 + t * (1 / 6)) + t * t * (1 / 24))
    for _ in range(6):
        result *= result
    return result
