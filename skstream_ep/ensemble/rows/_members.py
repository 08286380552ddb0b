"""What an ensemble keeps on each member, and the ways to replace one that has drifted.

Member i of a forest has tree i. Its spare, if it may have one, is in the second half of the trees.
"""

import numpy as np

from skstream_ep._utils.compiling import inlined_kernel, inner_kernel
from skstream_ep.drift.adwin import clear_window, window_summary
from skstream_ep.trees.incremental.forest import Forest
from skstream_ep.trees.incremental.growth import NO_ANSWER, learn_row, promote, replant

MEMBER = np.dtype(
    [
        ("key", np.int64),  # of its random numbers
        ("has_spare", np.int64),
        ("right", np.float64),  # the weight of the rows that it predicted right
        ("wrong", np.float64),
    ],
    align=True,
)


@inlined_kernel
def learn_with_spare(
    forest: Forest,
    work: np.void,
    member: np.void,
    tree: int,
    X: np.ndarray,
    row: int,
    label: int,
    weight: float,
) -> bool:
    """Let a member and its spare learn a row. Return whether the member had it wrong."""
    wrong, column = False, 0
    for is_spare in range(1 + (member["has_spare"] if weight > 0 else 0)):
        if is_spare:
            tree, column = tree + len(forest.roots) // 2, NO_ANSWER
        predicted = learn_row(forest, work, tree, X, row, label, weight, column)
        wrong = wrong if is_spare else predicted != label
    return wrong


@inner_kernel
def start_spare(forest: Forest, work: np.void, member: np.void, tree: int) -> None:
    replant(forest, work, tree + len(forest.roots) // 2)
    member["has_spare"] = 1


@inner_kernel
def replace_member(forest: Forest, work: np.void, member: np.void, tree: int) -> None:
    """Put the member's spare in its place, or else an empty tree."""
    if member["has_spare"]:
        promote(forest, work, tree + len(forest.roots) // 2, tree)
        tree += len(forest.roots) // 2
    replant(forest, work, tree)
    member["has_spare"], member["right"], member["wrong"] = 0, 0.0, 0.0


@inner_kernel
def replace_worst(forest: Forest, work: np.void, members: np.ndarray, windows: np.ndarray) -> None:
    """Replace the member whose ADWIN window holds the highest error."""
    worst, highest = 0, -1.0
    for i in range(len(members)):
        error = window_summary(windows[i])[1]
        if error > highest:
            worst, highest = i, error
    replace_member(forest, work, members[worst], worst)
    clear_window(windows[worst])
