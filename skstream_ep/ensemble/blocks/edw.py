"""The ensemble with dynamic weighting (Wang Le, Han Meng et al. 2022)."""

from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.parameters import FRACTION, StrOptions
from skstream_ep.ensemble.blocks.aue2 import AUE2Classifier, reference_error, train_all
from skstream_ep.ensemble.blocks.loop import BlockEnsemble, heaviest
from skstream_ep.trees.incremental.gaussian import GaussianTreeClassifier
from skstream_ep.trees.incremental.leaves import largest


class EDWClassifier(BlockEnsemble):
    """Small incremental trees of different ages, charged only for the rows they get wrong.

    With ISE the mean of max(0, 1 - 2 p(y|x))^2 over a member's misclassified rows, counting the
    others as 0, it weighs theta / (MSE_r + ISE) + (1 - theta) (MSE_r - ISE), and no less than 0.
    The block's new member has ISE = 0. These formulas are reconstructed from the paper's prose.

    Parameters
    ----------
    estimator : classifier with `partial_fit`, default=None
        The member. By default `GaussianTreeClassifier(grace_period=100)`.
    theta : float, default=0.5
        The share of the weight that is inverse to the error, rather than linear in it.
    eviction : {"error", "weight"}, default="error"
        Who makes way for the new member: the one that misclassified most of the block, or the one
        of least weight. ISE spares a member that hedges, so "weight" drops trees as they grow sure.
    n_estimators : int, default=10
        The most members.
    block_size : int, default=None
        Rows in a block; the paper has 500. By default a block is one `partial_fit` call of at
        least 100 rows.
    max_memory_mb : float, default=32
        The memory limit in MiB, shared equally by members that are this package's trees.
    categorical_features : list of names or positions, or a mask, default=None
        Numeric columns to treat as nominal. Text, category and boolean columns always are.
    n_jobs : int, default=None
        How many members joblib trains or asks at once.
    random_state : int or RandomState, default=None
        Seeds the members that draw random numbers.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    estimators_ : list of classifiers
        The members, oldest first.
    weights_ : ndarray of shape (n_members,)
        Their weights in the vote.
    drift_points_ : list of int
        The positions of the rows at which the ensemble's error was seen to rise.
    n_nodes_, n_leaves_, depth_, feature_importances_
        The members' total size, greatest depth and weighted importances, if they are trees.
    n_blocks_, n_rows_ : int
        The blocks and rows learned.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **AUE2Classifier._parameter_constraints,
        "theta": [FRACTION],
        "eviction": [StrOptions({"error", "weight"})],
    }
    _adjustable = (*AUE2Classifier._adjustable, "theta", "eviction")
    theta: float
    eviction: str

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 10,
        theta: float = 0.5,
        eviction: str = "error",
        block_size: int | None = None,
        max_memory_mb: float = 32,
        categorical_features: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._keep_parameters(locals())

    def _default_estimator(self) -> GaussianTreeClassifier:
        return GaussianTreeClassifier(grace_period=100)

    def _weigh(self, block: Block, probas: np.ndarray) -> np.ndarray:
        errors, self._mistakes = np.zeros((2, len(probas) + 1))
        _sum_costs(probas, block.y, block.weight, errors, self._mistakes)
        errors /= block.weight.sum()
        reference = reference_error(block)
        weights = self.theta / (reference + errors) + (1 - self.theta) * (reference - errors)
        return np.maximum(weights, 0)

    def _select(self, weights: np.ndarray) -> np.ndarray:
        if self.eviction == "error":
            weights = np.argsort(np.lexsort((weights, -self._mistakes)))
        return heaviest(np.append(weights[:-1], np.inf), self.n_estimators)

    def _train(self, members: list[Any], candidate: Any, block: Block) -> list[Any]:
        return train_all(self, [*members, candidate], block)


@kernel
def _sum_costs(
    probas: np.ndarray, y: np.ndarray, weight: np.ndarray, costs: np.ndarray, mistakes: np.ndarray
) -> None:
    for member in range(len(probas)):
        cost = wrong = 0.0
        for row in range(len(y)):
            proba = probas[member, row]
            charged = weight[row] * (largest(proba) != y[row])
            cost += charged * max(1 - 2 * proba[y[row]], 0.0) ** 2
            wrong += charged
        costs[member], mistakes[member] = cost, wrong
