"""Drawing how many times a bagged member learns a row."""

from functools import lru_cache

import numpy as np

from skstream_ep._utils.compiling import inlined_kernel
from skstream_ep._utils.random import poisson

N_QUANTILES = 1024


@lru_cache(maxsize=64)
def poisson_table(rate: float) -> tuple[float, np.ndarray]:
    """The rate, and the count for each equal span of quantiles; -1 where it changes in the span."""
    edges = np.array([poisson(float(rate), k / N_QUANTILES) for k in range(N_QUANTILES + 1)])
    return float(rate), np.where(edges[1:] == edges[:-1], edges[1:], -1).astype(np.float32)


@inlined_kernel
def tabled_poisson(rate: float, counts: np.ndarray, quantile: float) -> float:
    """`poisson(rate, quantile)`, looked up in `poisson_table(rate)` where that has it."""
    count = counts[np.uint32(quantile * N_QUANTILES)]
    return count if count >= 0 else poisson(rate, quantile)
