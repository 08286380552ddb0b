"""The steps that the online boosters share."""

import math

import numpy as np

from skstream_ep._utils.compiling import inlined_kernel, kernel

MAX_RATE = 1000.0  # a product of many members' factors would overflow


@inlined_kernel
def next_rate(member: np.void, rate: float, wrong: bool, weight: float) -> float:
    """Note how a member did on a row, and return the row's Poisson rate for the next member."""
    amount = rate * weight + 1e-300
    alike = member["wrong"] if wrong else member["right"]
    factor = (member["right"] + member["wrong"] + amount) / (2 * (alike + amount))
    member["wrong"] += amount * wrong
    member["right"] += amount * (not wrong)
    return min(rate * factor, MAX_RATE)


@inlined_kernel
def sort_by_accuracy(members: np.ndarray, order: np.ndarray) -> None:
    """Sort `order` from the most accurate member down; it is nearly sorted already."""
    for stop in range(1, len(order)):
        for place in range(stop, 0, -1):
            ahead, behind = members[order[place - 1]], members[order[place]]
            if ahead["right"] * behind["wrong"] >= behind["right"] * ahead["wrong"]:
                break
            order[place - 1], order[place] = order[place], order[place - 1]


@kernel
def set_votes(members: np.ndarray, n_classes: int, votes: np.ndarray) -> None:
    """Each member's log-odds of being right, with SAMME's term: it need only beat chance."""
    for i in range(len(members)):
        right, wrong = members[i]["right"], members[i]["wrong"]
        doubt = min(1e-3 * (right + wrong), 1.0) + 1e-300
        odds = math.log((right + doubt) / (wrong + doubt)) + math.log(max(n_classes - 1.0, 1.0))
        votes[i] = odds if right > 0 and odds > 0 else 0.0
