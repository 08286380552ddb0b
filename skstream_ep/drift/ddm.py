"""DDM: an alarm when the error rate climbs above its best (Gama et al. 2004)."""

import math

import numpy as np

from skstream_ep._utils.compiling import inner_kernel, kernel
from skstream_ep.drift._detector import Detector

CALM, WARNING, DRIFT = 0, 1, 2

ERROR_RATE = np.dtype(
    [
        ("min_rows", np.int64),
        ("warning_level", np.float64),
        ("drift_level", np.float64),
        ("n_rows", np.int64),
        ("n_errors", np.float64),
        ("best_rate", np.float64),
        ("best_deviation", np.float64),
    ],
    align=True,
)


class DDM(Detector):
    """Drift detection method, for a stream of errors: 1 for wrong, 0 for right.

    With p the error rate since the last alarm and s its standard error, it remembers the p and s
    of the lowest p + s, and compares today's p + s with them. An alarm starts it afresh.

    Parameters
    ----------
    min_rows : int, default=30
        Values to take before judging.
    warning_level : float, default=2.0
        Warn above the best p plus this many times the best s.
    drift_level : float, default=3.0
        Raise an alarm above the best p plus this many times the best s.

    Attributes
    ----------
    drift_detected : bool
        Whether the latest value raised an alarm.
    warning_detected : bool
        Whether the latest value lay between the two levels.
    """

    warning_detected = False

    def __init__(
        self, min_rows: int = 30, *, warning_level: float = 2.0, drift_level: float = 3.0
    ) -> None:
        self._state = new_error_rates(1, min_rows, warning_level, drift_level)

    def _advance(self, values: np.ndarray) -> np.ndarray:
        if ((values < 0) | (values > 1)).any():
            raise ValueError("DDM takes errors between 0 and 1.")
        levels = np.empty(len(values), dtype=np.int8)
        _add_all(self._state, values, levels)
        if len(levels):
            self.warning_detected = bool(levels[-1] == WARNING)
        return levels == DRIFT


def new_error_rates(
    count: int, min_rows: int, warning_level: float, drift_level: float
) -> np.ndarray:
    """Fresh detectors, for use inside other kernels."""
    if not min_rows >= 1:
        raise ValueError(f"min_rows must be at least 1, got {min_rows!r}.")
    if not 1 <= warning_level <= drift_level:
        raise ValueError(
            f"Expected 1 <= warning_level <= drift_level, got {warning_level} and {drift_level}."
        )
    return np.array([(min_rows, warning_level, drift_level, 0, 0, 0, 0)] * count, ERROR_RATE)


@inner_kernel
def add_error(state: np.void, error: float) -> int:
    """Add an error; return CALM, WARNING or DRIFT."""
    state["n_rows"] += 1
    state["n_errors"] += error
    if state["n_rows"] < state["min_rows"]:
        return CALM
    rate = state["n_errors"] / state["n_rows"]
    deviation = math.sqrt(rate * (1 - rate) / state["n_rows"])
    first = state["n_rows"] == state["min_rows"]
    if first or rate + deviation <= state["best_rate"] + state["best_deviation"]:
        state["best_rate"], state["best_deviation"] = rate, deviation
        return CALM
    rise = rate + deviation - state["best_rate"]
    if rise > state["drift_level"] * state["best_deviation"]:
        state["n_rows"], state["n_errors"] = 0, 0.0
        return DRIFT
    return WARNING if rise > state["warning_level"] * state["best_deviation"] else CALM


@kernel
def _add_all(states: np.ndarray, errors: np.ndarray, levels: np.ndarray) -> None:
    for i in range(len(errors)):
        levels[i] = add_error(states[0], errors[i])
