"""DDM: an alarm when the error rate climbs above its best (Gama et al. 2004)."""

import math

import numpy as np

from skstream_ep._utils.compiling import inner_kernel, kernel
from skstream_ep.drift.detector import Detector
from skstream_ep.drift.trigger import evidence_of_rise

CALM, WARNING, DRIFT = 0, 1, 2
FEW_ERRORS = 30  # a rate that rests on fewer may be luck

ERROR_RATE = np.dtype(
    [
        ("min_rows", np.int64),
        ("warning_level", np.float64),
        ("drift_level", np.float64),
        ("min_evidence", np.float64),
        ("n_rows", np.int64),
        ("n_errors", np.float64),
        ("best_rows", np.int64),
        ("best_rate", np.float64),
        ("best_deviation", np.float64),
    ],
    align=True,
)


class DDM(Detector):
    """Drift detection method, for a stream of errors: 1 for wrong, 0 for right.

    With p the error rate since the last alarm and s its standard error, it remembers the p and s
    of the lowest p + s, and compares today's p + s with them. An alarm starts it afresh.

    As published, a lucky start sets a best that chance soon exceeds, so alarms come in series. Here
    a best that rests on under 30 errors raises an alarm only if the errors since are significantly
    more frequent than those before it. If they are not, today's p and s become the best.

    Parameters
    ----------
    min_rows : int, default=30
        Values to take before judging.
    warning_level : float, default=2.0
        Warn above the best p plus this many times the best s.
    drift_level : float, default=3.0
        Raise an alarm above the best p plus this many times the best s.
    min_evidence : float, default=8.0
        The log-likelihood ratio that counts as significant; 8 is about four standard errors. Zero
        gives the published method.

    Attributes
    ----------
    drift_detected : bool
        Whether the latest value raised an alarm.
    warning_detected : bool
        Whether the latest value lay between the two levels.

    References
    ----------
    J. Gama, P. Medas, G. Castillo and P. Rodrigues, "Learning with Drift Detection", Brazilian
    Symposium on Artificial Intelligence, 2004.

    Examples
    --------
    >>> from skstream_ep.drift import DDM
    >>> DDM().update([0, 0, 0, 1] * 250 + [1] * 1000).nonzero()[0].tolist()
    [1036]
    """

    warning_detected = False

    def __init__(
        self,
        min_rows: int = 30,
        *,
        warning_level: float = 2.0,
        drift_level: float = 3.0,
        min_evidence: float = 8.0,
    ) -> None:
        self._state = new_error_rates(1, min_rows, warning_level, drift_level, min_evidence)

    def reset(self) -> None:
        """Forget every value taken."""
        self._state["n_rows"] = self._state["n_errors"] = 0
        self.drift_detected = self.warning_detected = False

    def _advance(self, values: np.ndarray) -> np.ndarray:
        if ((values < 0) | (values > 1)).any():
            raise ValueError("DDM takes errors between 0 and 1.")
        levels = np.empty(len(values), dtype=np.int8)
        _add_all(self._state, values, levels)
        if len(levels):
            self.warning_detected = bool(levels[-1] == WARNING)
        return levels == DRIFT


def new_error_rates(
    count: int, min_rows: int, warning_level: float, drift_level: float, min_evidence: float = 0.0
) -> np.ndarray:
    """Fresh detectors, for use inside other kernels; as published unless given `min_evidence`."""
    if not min_rows >= 1:
        raise ValueError(f"min_rows must be at least 1, got {min_rows!r}.")
    if not 1 <= warning_level <= drift_level:
        raise ValueError(
            f"Expected 1 <= warning_level <= drift_level, got {warning_level} and {drift_level}."
        )
    if not min_evidence >= 0:
        raise ValueError(f"min_evidence must be at least 0, got {min_evidence!r}.")
    states = np.zeros(count, ERROR_RATE)
    states["min_rows"], states["min_evidence"] = min_rows, min_evidence
    states["warning_level"], states["drift_level"] = warning_level, drift_level
    return states


@inner_kernel
def add_error(state: np.void, error: float) -> int:
    """Add an error; return CALM, WARNING or DRIFT."""
    state["n_rows"] += 1
    state["n_errors"] += error
    if state["n_rows"] < state["min_rows"]:
        return CALM
    rate = state["n_errors"] / state["n_rows"]
    deviation = math.sqrt(rate * (1 - rate) / state["n_rows"])
    rise = rate + deviation - state["best_rate"]
    first = state["n_rows"] == state["min_rows"]
    if not first and rate + deviation > state["best_rate"] + state["best_deviation"]:
        if rise <= state["drift_level"] * state["best_deviation"]:
            return WARNING if rise > state["warning_level"] * state["best_deviation"] else CALM
        if _is_confirmed(state):
            state["n_rows"], state["n_errors"] = 0, 0.0
            return DRIFT
    state["best_rows"] = state["n_rows"]
    state["best_rate"], state["best_deviation"] = rate, deviation
    return CALM


@inner_kernel
def _is_confirmed(state: np.void) -> bool:
    if state["min_evidence"] == 0:
        return True
    n_before, before = state["best_rows"], state["best_rate"] * state["best_rows"]
    since, n_since = state["n_errors"] - before, state["n_rows"] - n_before
    needed = state["min_evidence"] if before < FEW_ERRORS else 0.0
    return evidence_of_rise(before, n_before, since, n_since) > needed


@kernel
def _add_all(states: np.ndarray, errors: np.ndarray, levels: np.ndarray) -> None:
    for i in range(len(errors)):
        levels[i] = add_error(states[0], errors[i])
