"""The weight that counts as one row, when a tree's weights are far from 1."""

import math

from skstream_ep._utils.compiling import inlined_kernel

# Weights that are typically between these count as repeats of their rows.
LIGHT, HEAVY = 0.1, 100.0


@inlined_kernel
def weight_unit(mean: float, mean_log: float) -> float:
    """1 for moderate weights, moving smoothly to their typical size under 0.01 or over 10,000.

    Tiny weights would keep a tree from splitting, and huge ones would let it split on noise. A few
    outliers must not decide, so light is judged by the mean and heavy by the geometric mean.
    """
    if mean < LIGHT:
        return mean if mean < LIGHT * LIGHT else mean * mean / (LIGHT * LIGHT)
    if mean_log > math.log(HEAVY):
        typical = math.exp(mean_log)
        return typical if typical > HEAVY * HEAVY else typical * typical / (HEAVY * HEAVY)
    return 1.0
