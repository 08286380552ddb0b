"""ADWIN: a window that shrinks when its older and newer parts differ (Bifet and Gavalda 2007)."""

import math

import numpy as np

from skstream_ep._utils.compiling import inlined_kernel, inner_kernel, kernel
from skstream_ep.drift.detector import Detector

CLOCK = 32  # values between checks; a power of two
BUCKETS_PER_SIZE = 5
MIN_SIDE = 5  # values on each side of a cut
MAX_BUCKETS = 44 * BUCKETS_PER_SIZE + CLOCK  # enough for 2^44 values

# Buckets lie oldest first, and their sizes are powers of two that never rise.
WINDOW = np.dtype(
    [
        ("delta", np.float64),
        ("n_buckets", np.int64),
        ("ticks", np.int64),
        ("size", np.float64, MAX_BUCKETS),
        ("mean", np.float64, MAX_BUCKETS),
        ("scatter", np.float64, MAX_BUCKETS),  # sum of squared deviations
    ],
    align=True,
)


class ADWIN(Detector):
    """Adaptive windowing: keeps the longest recent run of values that has one mean.

    Every 32 values it looks for a cut of the window that leaves two parts with different means.
    If there is one, it raises an alarm and drops everything before the likeliest such cut, so one
    abrupt change gives one alarm. The bound assumes values that span about 0 to 1, such as errors.

    Parameters
    ----------
    delta : float, default=0.002
        Bounds the chance of a false alarm at each check.
    rises_only : bool, default=False
        Raise no alarm when the mean falls. The window still shrinks.

    Attributes
    ----------
    drift_detected : bool
        Whether the latest value raised an alarm.

    References
    ----------
    A. Bifet and R. Gavalda, "Learning from Time-Changing Data with Adaptive Windowing", SIAM
    International Conference on Data Mining, 2007.

    Examples
    --------
    >>> from skstream_ep.drift import ADWIN
    >>> ADWIN().update([0] * 1000 + [1] * 1000 + [0.3] * 1000).nonzero()[0].tolist()
    [1023, 2015]
    """

    def __init__(self, delta: float = 0.002, *, rises_only: bool = False) -> None:
        if not 0 < delta < 1:
            raise ValueError(f"delta must lie between 0 and 1, got {delta!r}.")
        self.rises_only = rises_only
        self._state = new_windows(1, delta)

    @property
    def width(self) -> int:
        """The number of values in the window."""
        return int(_summarise(self._state)[0])

    @property
    def mean(self) -> float:
        """Their mean."""
        return _summarise(self._state)[1]

    @property
    def variance(self) -> float:
        """Their variance, dividing by the width."""
        return _summarise(self._state)[2]

    def reset(self) -> None:
        """Forget every value taken."""
        self._state, self.drift_detected = new_windows(1, self._state["delta"][0]), False

    def _advance(self, values: np.ndarray) -> np.ndarray:
        changes = np.empty(len(values), dtype=np.int8)
        _add_all(self._state, values, changes)
        return changes > 0 if self.rises_only else changes != 0


def new_windows(count: int, delta: float) -> np.ndarray:
    """Empty windows, for use inside other kernels."""
    windows = np.zeros(count, dtype=WINDOW)
    windows["delta"] = delta
    return windows


@inner_kernel
def clear_window(window: np.void) -> None:
    window["n_buckets"] = window["ticks"] = 0


@inner_kernel
def add_to_window(window: np.void, value: float) -> int:
    """Add a value. Return 1 if the mean was found to have risen, -1 if fallen, else 0.

    As in the paper, the oldest values go only until no cut is significant. Those that remain from
    before a change raise further alarms, which the row-wise ensembles use to replace more trees.
    """
    return _shrink_from_oldest(window) if _append(window, value) else 0


@inlined_kernel
def _append(window: np.void, value: float) -> bool:
    """Add a value, and return whether a check is due."""
    last = window["n_buckets"]
    window["size"][last], window["mean"][last], window["scatter"][last] = 1.0, value, 0.0
    window["n_buckets"] += 1
    window["ticks"] = (window["ticks"] + 1) & (CLOCK - 1)
    return window["ticks"] == 0


@inner_kernel
def window_summary(window: np.void) -> tuple[float, float, float]:
    """Width, mean and variance."""
    size, mean, scatter = window["size"], window["mean"], window["scatter"]
    if window["n_buckets"] == 0:
        return 0.0, 0.0, 0.0
    width = total = squares = 0.0
    for i in range(window["n_buckets"]):
        offset = mean[i] - mean[0]
        width += size[i]
        total += size[i] * offset
        squares += scatter[i] + size[i] * offset * offset
    return width, mean[0] + total / width, max(squares - total * total / width, 0.0) / width


@inner_kernel
def _shrink_from_oldest(window: np.void) -> int:
    change = latest = _change_at_some_cut(window)
    while latest != 0:
        _close_gap(window, 0, 1)
        latest = _change_at_some_cut(window)
    _compress(window)
    return change


@inner_kernel
def _shrink_to_newest_part(window: np.void) -> int:
    change = _change_at_some_cut(window)
    if change != 0:
        width, mean, _ = window_summary(window)
        older = excess = best = 0.0
        n_dropped = 0
        for i in range(window["n_buckets"] - MIN_SIDE):
            older += window["size"][i]
            excess += window["size"][i] * (window["mean"][i] - mean)
            evidence = excess * excess / (older * (width - older))
            if evidence > best:
                best, n_dropped = evidence, i + 1
        _close_gap(window, 0, n_dropped + 1)  # the change may lie inside the next bucket
    _compress(window)
    return change


@inner_kernel
def _change_at_some_cut(window: np.void) -> int:
    width, mean, variance = window_summary(window)
    if width < 2 * MIN_SIDE or variance == 0:
        return 0
    confidence = math.log(2 * math.log(width) / window["delta"])
    older = excess = 0.0
    for i in range(window["n_buckets"] - 1):
        older += window["size"][i]
        excess += window["size"][i] * (window["mean"][i] - mean)
        newer = width - older
        if older >= MIN_SIDE and newer >= MIN_SIDE:
            # gap > sqrt(2 v m c) + 2 m c / 3, with gap = |excess| m, divided through by m.
            margin = abs(excess) - 2 / 3 * confidence
            if margin > 0 and margin * margin * width > 2 * variance * confidence * older * newer:
                return -1 if excess > 0 else 1
    return 0


@inner_kernel
def _compress(window: np.void) -> None:
    size, mean, scatter = window["size"], window["mean"], window["scatter"]
    stop, level = window["n_buckets"], 1.0
    while True:
        start = stop
        while start > 0 and size[start - 1] == level:
            start -= 1
        pairs = (stop - start - BUCKETS_PER_SIZE + 1) // 2
        if pairs <= 0:
            return
        for pair in range(pairs):
            merged, i = start + pair, start + 2 * pair
            gap = mean[i + 1] - mean[i]
            scatter[merged] = scatter[i] + scatter[i + 1] + gap * gap * level / 2
            mean[merged] = mean[i] + gap / 2
            size[merged] = 2 * level
        _close_gap(window, start + pairs, pairs)
        stop, level = start + pairs, 2 * level


@inner_kernel
def _close_gap(window: np.void, start: int, length: int) -> None:
    size, mean, scatter = window["size"], window["mean"], window["scatter"]
    window["n_buckets"] -= length
    for i in range(start, window["n_buckets"]):
        size[i], mean[i], scatter[i] = size[i + length], mean[i + length], scatter[i + length]


@kernel
def _add_all(windows: np.ndarray, values: np.ndarray, changes: np.ndarray) -> None:
    for i in range(len(values)):
        changes[i] = _shrink_to_newest_part(windows[0]) if _append(windows[0], values[i]) else 0


@kernel
def _summarise(windows: np.ndarray) -> tuple[float, float, float]:
    return window_summary(windows[0])
