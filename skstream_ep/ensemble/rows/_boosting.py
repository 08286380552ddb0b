"""Online boosting: a row counts for more after each member that gets it wrong."""

import math

import numpy as np

from skstream_ep._utils.compiling import inlined_kernel, kernel
from skstream_ep._utils.random import poisson, uniform
from skstream_ep.ensemble.rows._crew import RESET_WORST, Crew, record, reset_worst, teach
from skstream_ep.ensemble.rows.loop import RowEnsemble
from skstream_ep.trees.incremental.forest import Forest, Scratch, has_room

MAX_RATE = 1000.0  # a product of many members' factors would overflow


@inlined_kernel
def _rank(members: np.ndarray, order: np.ndarray) -> None:
    """Sort `order` from the most accurate member down; it is nearly sorted already."""
    for stop in range(1, len(order)):
        for place in range(stop, 0, -1):
            ahead, behind = members[order[place - 1]], members[order[place]]
            if ahead["right"] * behind["wrong"] >= behind["right"] * ahead["wrong"]:
                break
            order[place - 1], order[place] = order[place], order[place - 1]


@kernel
def _boost_rows(
    forest: Forest,
    scratch: Scratch,
    crew: Crew,
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    alarms: np.ndarray,
    position: int,
    order: np.ndarray,
    by_accuracy: bool,
) -> int:
    for row in range(len(y)):
        if not has_room(forest):
            return row
        if by_accuracy:
            _rank(crew.members, order)
        rate, wrong, best, worst = 1.0, True, 0, len(order) - 1
        while best <= worst:
            if by_accuracy and wrong:
                i, worst = order[worst], worst - 1
            else:
                i, best = order[best], best + 1
            member = crew.members[i]
            times = poisson(rate, uniform(member["key"], position + row))
            wrong = teach(forest, scratch, crew, i, X, row, y[row], times * weight[row])
            amount = rate * weight[row] + 1e-300
            same = member["wrong"] if wrong else member["right"]
            factor = (member["right"] + member["wrong"] + amount) / (2 * (same + amount))
            alarms[row] |= record(forest, crew, i, wrong, amount)
            rate = min(rate * factor, MAX_RATE)
        if alarms[row] and crew.response == RESET_WORST:
            reset_worst(forest, crew)
    return len(y)


class Boosting(RowEnsemble):
    """Base of the boosted ensembles."""

    _kernel = staticmethod(_boost_rows)
    _by_accuracy = False  # visit members in ADOB's order rather than one after another

    def _start(self) -> None:
        super()._start()
        self._order = np.arange(self.n_estimators)

    def _settings(self) -> tuple[np.ndarray, bool]:
        return self._order, self._by_accuracy

    def _votes(self, members: np.ndarray) -> np.ndarray:
        # SAMME's term for K classes: a member needs only to beat chance to have a say.
        right, wrong = members["right"], members["wrong"]
        doubt = np.minimum(1e-3 * (right + wrong), 1) + 1e-300
        odds = np.log((right + doubt) / (wrong + doubt)) + math.log(max(self._n_classes - 1, 1))
        return np.where(right > 0, np.maximum(odds, 0), 0)
