"""RePro's kind of trigger: a window of the newest rows with too many errors to be chance."""

import math

import numpy as np

from skstream_ep._utils.compiling import inner_kernel, kernel
from skstream_ep.drift.detector import Detector

SPAN = 2048  # rows that a window and its reference share
MIN_WINDOW = 4
MIN_REFERENCE = 16


class ErrorTrigger(Detector):
    """A test for a rise in a stream of errors: 1 for wrong, 0 for right.

    At each error, windows of the last 4 to 711 values are compared with the values before them,
    2,048 in all. No fixed error rate is assumed, so one threshold suits any amount of noise and any
    number of classes. An alarm starts it afresh.

    Parameters
    ----------
    threshold : float, default=18.0
        The log-likelihood ratio at which a window's error counts as a rise. Lower reacts sooner;
        each unit less makes false alarms about 2.7 times as frequent.

    Attributes
    ----------
    drift_detected : bool
        Whether the latest value raised an alarm.

    Examples
    --------
    >>> from skstream_ep.drift import ErrorTrigger
    >>> ErrorTrigger().update([0] * 1000 + [1] * 1000).nonzero()[0].tolist()
    [1002]
    """

    def __init__(self, threshold: float = 18.0) -> None:
        if not threshold > 0:
            raise ValueError(f"threshold must be positive, got {threshold!r}.")
        self.threshold = threshold
        self.reset()

    def reset(self) -> None:
        """Forget every value taken."""
        self._state, self.drift_detected = np.empty(0, dtype=bool), False

    def _advance(self, values: np.ndarray) -> np.ndarray:
        if ((values != 0) & (values != 1)).any():
            raise ValueError("ErrorTrigger takes errors that are 0 or 1.")
        alarms, done = np.zeros(len(values), dtype=bool), 0
        while done < len(values):
            wrong = np.append(self._state, values[done : done + SPAN] == 1)
            stop = find_trigger(wrong, len(self._state), self.threshold)[1]
            done += (stop or len(wrong)) - len(self._state)
            alarms[done - 1], self._state = stop > 0, wrong[:0] if stop else wrong[-SPAN:]
        return alarms


def find_trigger(wrong: np.ndarray, first: int, threshold: float) -> tuple[int, int]:
    """The window (start, stop) of the first trigger at or after row `first`, or (0, 0)."""
    return _scan(wrong, first, float(threshold), np.empty(len(wrong) + 1, np.int64))


@inner_kernel
def _log_likelihood(errors: float, n: float) -> float:
    if errors <= 0 or errors >= n:
        return 0.0
    return errors * math.log(errors / n) + (n - errors) * math.log1p(-errors / n)


@inner_kernel
def evidence_of_rise(errors_before: float, n_before: int, errors: float, n: int) -> float:
    """The log-likelihood ratio of a higher error rate in the later rows against a single rate."""
    if errors * n_before <= errors_before * n:
        return 0.0
    apart = _log_likelihood(errors_before, n_before) + _log_likelihood(errors, n)
    return apart - _log_likelihood(errors_before + errors, n_before + n)


@inner_kernel
def _evidence(totals: np.ndarray, oldest: int, start: int, stop: int) -> float:
    before, within = totals[start] - totals[oldest], totals[stop] - totals[start]
    return evidence_of_rise(before, start - oldest, within, stop - start)


@kernel
def _scan(wrong: np.ndarray, first: int, threshold: float, totals: np.ndarray) -> tuple[int, int]:
    totals[0] = 0
    for row in range(len(wrong)):
        totals[row + 1] = totals[row] + wrong[row]
    for stop in range(first + 1, len(wrong) + 1):
        if not wrong[stop - 1]:
            continue
        oldest = max(stop - SPAN, 0)
        n, size = stop - oldest, MIN_WINDOW
        rate = (totals[stop] - totals[oldest]) / n
        while size <= min(n - MIN_REFERENCE, SPAN // 2):
            surplus = totals[stop] - totals[stop - size] - rate * size
            # Chi-square bounds the evidence from above, and needs no logarithm.
            may_fire = surplus * abs(surplus) * n > threshold * rate * (1 - rate) * size * (
                n - size
            )
            if may_fire and _evidence(totals, oldest, stop - size, stop) > threshold:
                return _likeliest_start(totals, oldest, stop), stop
            size += size // 2
    return 0, 0


@inner_kernel
def _likeliest_start(totals: np.ndarray, oldest: int, stop: int) -> int:
    best, best_evidence = 0, -1.0
    for start in range(oldest + MIN_REFERENCE, stop - MIN_WINDOW + 1):
        evidence = _evidence(totals, oldest, start, stop)
        if evidence > best_evidence:
            best, best_evidence = start, evidence
    return best
