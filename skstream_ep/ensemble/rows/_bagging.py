"""Online bagging: each member takes each row a Poisson number of times."""

from typing import Any

import numpy as np

from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.parameters import OPEN_FRACTION, POSITIVE
from skstream_ep._utils.random import poisson, uniform
from skstream_ep.ensemble.rows._crew import (
    NOTHING,
    RESET_WORST,
    SPARE_BY_ADWIN,
    Crew,
    Policy,
    record,
    reset_worst,
    teach,
)
from skstream_ep.ensemble.rows.loop import RowEnsemble
from skstream_ep.trees.incremental.forest import Forest, Scratch, has_room


@kernel
def _bag_rows(
    forest: Forest,
    scratch: Scratch,
    crew: Crew,
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    alarms: np.ndarray,
    position: int,
    rate: float,
) -> int:
    for row in range(len(y)):
        if not has_room(forest):
            return row
        for i in range(len(crew.members)):
            times = poisson(rate, uniform(crew.members[i]["key"], position + row))
            if times > 0 or crew.response != NOTHING:
                wrong = teach(forest, scratch, crew, i, X, row, y[row], times * weight[row])
                alarms[row] |= record(forest, crew, i, wrong, weight[row])
        if alarms[row] and crew.response == RESET_WORST:
            reset_worst(forest, crew)
    return len(y)


class Bagging(RowEnsemble):
    """Base of the bagged ensembles."""

    _parameter_constraints: dict[str, list[Any]] = {
        **RowEnsemble._parameter_constraints,
        "poisson_rate": [POSITIVE],
    }
    _kernel = staticmethod(_bag_rows)
    _independent = True
    poisson_rate: float

    def _settings(self) -> tuple[float]:
        return (float(self.poisson_rate),)


class SelfRenewingBagging(Bagging):
    """Bagged members that grow a spare when warned, swap it in on drift, and vote by accuracy."""

    _parameter_constraints: dict[str, list[Any]] = {
        **Bagging._parameter_constraints,
        "warning_delta": [OPEN_FRACTION],
    }
    warning_delta: float

    def _policy(self) -> Policy:
        return Policy(SPARE_BY_ADWIN, self.drift_delta, self.warning_delta)

    def _votes(self, members: np.ndarray) -> np.ndarray:
        return members["right"] / (members["right"] + members["wrong"] + 1e-300)
