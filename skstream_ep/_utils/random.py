"""Random numbers as a function of a key and a counter, so that no order of work changes them."""

import math

import numpy as np

from skstream_ep._utils.compiling import inner_kernel, kernel


@kernel
def uniform(key: int, counter: int) -> float:
    """The `counter`th number in [0, 1) of SplitMix64 seeded with `key`."""
    z = np.uint64(key) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@inner_kernel
def poisson(rate: float, quantile: float) -> float:
    """The Poisson count at a uniform `quantile`. Past 100 the spread is slight: it is the rate."""
    if rate > 100:
        return rate
    count, chance = 0.0, math.exp(-rate)
    while quantile >= chance > 0:
        quantile -= chance
        count += 1
        chance *= rate / count
    return count


def new_keys(count: int, *seeds: int) -> np.ndarray:
    """Independent keys for `uniform`."""
    return (np.random.SeedSequence(seeds).generate_state(count, np.uint64) >> 1).astype(np.int64)
