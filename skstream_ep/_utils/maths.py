"""Softmax, and branch-free functions that compile to SIMD where libm's do not."""

import numpy as np
from numpy import float32

from skstream_ep._utils.compiling import inlined_kernel


def softmax(scores: np.ndarray, axis: int = -1) -> np.ndarray:
    """Probabilities from logits."""
    odds = np.exp(scores - scores.max(axis=axis, keepdims=True))
    return odds / odds.sum(axis=axis, keepdims=True)


@inlined_kernel
def log2(x: float32) -> float32:
    """log2 of a positive number, within 1e-5."""
    bits = float32(x).view(np.int32)
    exponent = np.int32(bits - 0x3F3504F3) >> 23  # so that the mantissa lies around 1
    mantissa = np.int32(bits - (exponent << 23)).view(float32)
    s = (mantissa - float32(1)) / (mantissa + float32(1))
    series = float32(2.8853900) + s * s * (float32(0.9615) + s * s * float32(0.5977))
    return float32(np.int32(exponent)) + s * series


@inlined_kernel
def decay(x: float) -> float:
    """exp of a number up to 0, within 1e-7."""
    t = max(x, -20.0) * (1 / 64)
    result = (1 + t) + t * t * ((1 / 2 + t * (1 / 6)) + t * t * (1 / 24))
    for _ in range(6):
        result *= result
    return result


@inlined_kernel
def normal_cdf(z: float32) -> float32:
    """The standard normal distribution, within 3e-4 (Abramowitz and Stegun 26.2.18)."""
    a = abs(z)
    tail = float32(0.000344) + a * float32(0.019527)
    root = float32(1) + a * (float32(0.196854) + a * (float32(0.115194) + a * tail))
    beyond = float32(0.5) / ((root * root) * (root * root))
    return beyond if z < 0 else float32(1) - beyond
