"""Sizes, feature importances and readable text, for trees and for ensembles of them."""

from typing import Any

import numpy as np

from skstream_ep._data.columns import Columns
from skstream_ep._data.labels import Labels
from skstream_ep.trees.nodes import LEAF


class TreeInspection:
    """Mixin for a classifier that is one tree; it supplies `_structure`."""

    _columns: Columns
    _labels: Labels
    _check_fitted: Any

    def _structure(self) -> tuple[np.ndarray, np.ndarray]:
        """The nodes in use, all reachable from node 0, and their class counts by code."""
        raise NotImplementedError

    def _fitted_nodes(self) -> np.ndarray:
        self._check_fitted()
        return self._structure()[0]

    @property
    def n_nodes_(self) -> int:
        """The number of nodes, leaves included."""
        return len(self._fitted_nodes())

    @property
    def n_leaves_(self) -> int:
        """The number of leaves."""
        return int(np.count_nonzero(self._fitted_nodes()["feature"] == LEAF))

    @property
    def depth_(self) -> int:
        """The most splits between the root and a leaf."""
        nodes = self._fitted_nodes()
        depths = np.zeros(len(nodes), dtype=int)
        for at in np.flatnonzero(nodes["feature"] != LEAF):
            depths[_children(nodes[at])] = depths[at] + 1
        return int(depths.max())

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the fall in impurity; all zero before the first split."""
        nodes = self._fitted_nodes()
        splits = nodes[nodes["feature"] != LEAF]
        return _shares(np.bincount(splits["feature"], splits["gain"], len(self._columns.arity)))

    def export_text(self, max_depth: int | None = None) -> str:
        """Return the tree as indented rules, in the user's column names and values.

        Parameters
        ----------
        max_depth : int, optional
            Deeper branches are shown as "...".
        """
        self._check_fitted()
        nodes, counts = self._structure()
        untaken = 1e-10 * counts.max()  # such branches hold only a trace of their parent
        lines, stack = [], [(0, 0, "all rows")]
        while stack:
            at, depth, condition = stack.pop()
            line = "|   " * max(depth - 1, 0) + condition
            if nodes[at]["feature"] == LEAF:
                if counts[at].sum() > untaken:
                    label = self._labels.decode(counts[at].argmax())
                    lines.append(
                        f"{line}: {label} ({counts[at].max():.0f} of {counts[at].sum():.0f})"
                    )
            elif depth == max_depth:
                lines.append(f"{line}: ...")
            else:
                lines += [line] if depth else []
                branches = zip(_children(nodes[at]), self._conditions(nodes[at]), strict=True)
                stack += reversed([(child, depth + 1, text) for child, text in branches])
        return "\n".join(lines)

    def _conditions(self, node: np.void) -> list[str]:
        name, threshold = self._columns.name(node["feature"]), node["threshold"]
        if np.isnan(threshold):
            values = self._columns.values(node["feature"])[: node["n_children"] - 1]
            return [*(f"{name} = {value}" for value in values), f"{name} = any other value"]
        digits = 12 if abs(threshold) >= 1e4 else 6  # large values, such as times, differ late
        text = self._columns.threshold_text(node["feature"], float(f"{threshold:.{digits}g}"))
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
    return tuple(map(property, (total_nodes, total_leaves, greatest_depth, mean_importances)))


class ForestInspection:
    """The same as a mixin."""

    n_nodes_, n_leaves_, depth_, feature_importances_ = ensemble_properties()


def _children(node: np.void) -> range:
    return range(node["first_child"], node["first_child"] + node["n_children"])


def _shares(amounts: np.ndarray) -> np.ndarray:
    return amounts / amounts.sum() if amounts.any() else amounts.astype(np.float64)
