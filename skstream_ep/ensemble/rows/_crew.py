"""What a row-wise ensemble keeps on each member, and how a member learns a row."""

from typing import NamedTuple

import numpy as np

from skstream_ep._utils.compiling import inlined_kernel, inner_kernel
from skstream_ep.drift.adwin import add_to_window, clear_window, new_windows, window_summary
from skstream_ep.drift.ddm import CALM, DRIFT, WARNING, add_error, new_error_rates
from skstream_ep.trees.incremental.forest import Forest, Scratch
from skstream_ep.trees.incremental.growth import learn_row, promote, replant

# What follows when a member's error rises.
NOTHING = 0
RESET_WORST = 1  # ADWIN; the member with the highest error starts afresh
RESET_ITSELF = 2  # ADWIN
SPARE_BY_ADWIN = 3  # a warning starts a spare tree, and an alarm swaps it in
SPARE_BY_DDM = 4  # the same, but a warning that passes discards the spare

MEMBER = np.dtype(
    [
        ("key", np.int64),  # of its random numbers
        ("has_spare", np.int64),
        ("right", np.float64),  # the weight of the rows that it predicted
        ("wrong", np.float64),
        ("vote", np.float64),  # DWM
    ],
    align=True,
)


class Crew(NamedTuple):
    """The members that share a forest. Member i has tree i, and its spare len(members) + i."""

    response: int
    members: np.ndarray
    alarms: np.ndarray  # an ADWIN window a member, where the response needs one
    warnings: np.ndarray  # likewise
    error_rates: np.ndarray  # a DDM a member, likewise


class Policy(NamedTuple):
    """How an algorithm responds to drift."""

    response: int = NOTHING
    drift_delta: float = 0.002
    warning_delta: float = 0.01
    ddm: tuple[int, float, float] = (30, 2.0, 3.0)

    @property
    def trees_per_member(self) -> int:
        return 2 if self.response in (SPARE_BY_ADWIN, SPARE_BY_DDM) else 1

    def new_crew(self, keys: np.ndarray) -> Crew:
        response, members = self.response, np.zeros(len(keys), dtype=MEMBER)
        members["key"] = keys
        return Crew(
            response,
            members,
            new_windows(len(keys) * (response not in (NOTHING, SPARE_BY_DDM)), self.drift_delta),
            new_windows(len(keys) * (response == SPARE_BY_ADWIN), self.warning_delta),
            new_error_rates(len(keys) * (response == SPARE_BY_DDM), *self.ddm),
        )


@inlined_kernel
def teach(
    forest: Forest,
    scratch: Scratch,
    crew: Crew,
    i: int,
    X: np.ndarray,
    row: int,
    label: int,
    weight: float,
) -> bool:
    """Let member i and its spare learn a row. Return whether the member had it wrong."""
    wrong = False
    for spare in range(1 + (crew.members[i]["has_spare"] if weight > 0 else 0)):
        tree = i + spare * len(crew.members)
        predicted = learn_row(forest, scratch, tree, forest.roots[tree], X, row, label, weight)
        wrong = wrong if spare else predicted != label
    return wrong


@inlined_kernel
def record(forest: Forest, crew: Crew, i: int, wrong: bool, weight: float) -> bool:
    """Note how member i did on a row, and respond. Return whether its error has risen."""
    member, level = crew.members[i], CALM
    member["wrong"] += weight * wrong
    member["right"] += weight * (not wrong)
    if crew.response == SPARE_BY_DDM:
        level = add_error(crew.error_rates[i], 1.0 * wrong)
        if level == CALM:
            member["has_spare"] = 0
        elif level == WARNING and member["has_spare"]:
            level = CALM
    elif crew.response != NOTHING:
        if crew.response == SPARE_BY_ADWIN and add_to_window(crew.warnings[i], 1.0 * wrong) > 0:
            level = WARNING
        if add_to_window(crew.alarms[i], 1.0 * wrong) > 0:
            level = DRIFT
    if level != CALM and crew.response != RESET_WORST:
        _respond(forest, crew, i, level)
    return level == DRIFT


@inner_kernel
def _respond(forest: Forest, crew: Crew, i: int, level: int) -> None:
    member, spare = crew.members[i], len(crew.members) + i
    if len(crew.warnings):
        clear_window(crew.warnings[i])
    if level == WARNING:
        replant(forest, spare)
        member["has_spare"] = 1
        return
    if member["has_spare"]:
        promote(forest, spare, i)
    else:
        replant(forest, i)
    member["has_spare"], member["right"], member["wrong"] = 0, 0.0, 0.0
    if len(crew.alarms):
        clear_window(crew.alarms[i])


@inner_kernel
def reset_worst(forest: Forest, crew: Crew) -> None:
    """Start afresh the member whose recent error is highest."""
    worst, highest = 0, -1.0
    for i in range(len(crew.members)):
        error = window_summary(crew.alarms[i])[1]
        if error > highest:
            worst, highest = i, error
    _respond(forest, crew, worst, DRIFT)
