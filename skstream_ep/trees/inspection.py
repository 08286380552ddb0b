"""Sizes, feature importances and readable text, for trees and for ensembles of them.

A tree supplies `_structure()`: its nodes, all reachable from node 0, their class counts, and their
sets of categories if it splits on such.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from skstream_ep._data.columns import Columns
from skstream_ep.base import reads_model
from skstream_ep.trees.nodes import LEAF, children


def count_nodes(tree: Any) -> int:
    """The number of nodes, leaves included."""
    return len(tree._structure()[0])


def count_leaves(tree: Any) -> int:
    """The number of leaves."""
    return int(np.count_nonzero(tree._structure()[0]["feature"] == LEAF))


def measure_depth(tree: Any) -> int:
    """The most splits between the root and a leaf."""
    nodes = tree._structure()[0]
    depths = np.zeros(len(nodes), dtype=int)
    for at in np.flatnonzero(nodes["feature"] != LEAF):
        depths[children(nodes[at])] = depths[at] + 1
    return int(depths.max())


def importances(tree: Any) -> np.ndarray:
    """Each feature's share of the fall in impurity; all zero before the first split."""
    nodes = tree._structure()[0]
    splits = nodes[nodes["feature"] != LEAF]
    return _shares(np.bincount(splits["feature"], splits["gain"], tree.n_features_in_))


def tree_properties() -> tuple[Any, ...]:
    """`n_nodes_`, `n_leaves_`, `depth_` and `feature_importances_`, for a tree's class body."""
    return _properties(count_nodes, count_leaves, measure_depth, importances)


def export_text(self: Any, max_depth: int | None = None) -> str:
    """Return the tree as indented rules, in the user's column names and values.

    Parameters
    ----------
    max_depth : int, optional
        Deeper branches are shown as "...".
    """
    nodes, counts, category_sets = self._structure()
    untaken = 1e-10 * counts.max()  # such branches hold only a trace of their parent
    lines, stack = [], [(0, 0, "all rows")]
    while stack:
        at, depth, condition = stack.pop()
        line = "|   " * max(depth - 1, 0) + condition
        if nodes[at]["feature"] == LEAF:
            if counts[at].sum() > untaken:
                label = self._labels.decode(counts[at].argmax())
                lines.append(f"{line}: {label} ({counts[at].max():.0f} of {counts[at].sum():.0f})")
        elif depth == max_depth:
            lines.append(f"{line}: ...")
        else:
            lines += [line] if depth else []
            conditions = _conditions(self._columns, nodes[at], category_sets[at])
            branches = zip(children(nodes[at]), conditions, strict=True)
            stack += reversed([(child, depth + 1, text) for child, text in branches])
    return "\n".join(lines)


def _conditions(columns: Columns, node: np.void, bits: np.ndarray) -> list[str]:
    name, threshold = columns.name(node["feature"]), node["threshold"]
    if np.isnan(threshold) and node["n_children"] == 2:
        values = columns.values(node["feature"])
        chosen = [
            str(value)
            for code, value in enumerate(values[: 64 * len(bits)])
            if bits[code // 64] >> code % 64 & 1
        ]
        if len(chosen) == 1:
            return [f"{name} != {chosen[0]}", f"{name} = {chosen[0]}"]
        return [f"{name} {word} {{{', '.join(chosen)}}}" for word in ("not in", "in")]
    if np.isnan(threshold):
        values = columns.values(node["feature"])[: node["n_children"] - 1]
        return [*(f"{name} = {value}" for value in values), f"{name} = any other value"]
    digits = 12 if abs(threshold) >= 1e4 else 6  # large values, such as times, differ late
    text = columns.threshold_text(node["feature"], float(f"{threshold:.{digits}g}"))
    return [f"{name} <= {text}", f"{name} > {text}"]


def total_nodes(ensemble: Any) -> int:
    """The number of nodes in all the trees."""
    return sum(tree.n_nodes_ for tree in ensemble.estimators_)


def total_leaves(ensemble: Any) -> int:
    """The number of leaves in all the trees."""
    return sum(tree.n_leaves_ for tree in ensemble.estimators_)


def greatest_depth(ensemble: Any) -> int:
    """The depth of the deepest tree."""
    return max(tree.depth_ for tree in ensemble.estimators_)


def mean_importances(ensemble: Any) -> np.ndarray:
    """The trees' importances, averaged by their weights in the vote."""
    importances = np.array([tree.feature_importances_ for tree in ensemble.estimators_])
    weights = ensemble.weights_ if np.any(ensemble.weights_) else np.ones(len(importances))
    return _shares(weights @ importances)


def ensemble_properties() -> tuple[Any, ...]:
    """`n_nodes_`, `n_leaves_`, `depth_` and `feature_importances_`, for an ensemble's class body.

    They read `estimators_` and `weights_`, and are absent where the members are not trees.
    """
    return _properties(total_nodes, total_leaves, greatest_depth, mean_importances)


def _properties(*readers: Callable[[Any], Any]) -> tuple[Any, ...]:
    return tuple(property(reads_model(reader)) for reader in readers)


def _shares(amounts: np.ndarray) -> np.ndarray:
    return amounts / amounts.sum() if amounts.any() else amounts.astype(np.float64)
