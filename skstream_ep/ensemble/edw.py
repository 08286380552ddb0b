"""The ensemble with dynamic weighting (Wang Le, Han Meng et al. 2022)."""

from typing import Any

import numpy as np

from skstream_ep._jit import borrowing_kernel
from skstream_ep._parameters import FRACTION
from skstream_ep._rows import Block
from skstream_ep.ensemble._updated import UpdatedEnsemble, reference_error
from skstream_ep.trees._leaves import largest
from skstream_ep.trees.gaussian import GaussianTreeClassifier


class EDWClassifier(UpdatedEnsemble):
    """Small incremental trees of different ages, charged only for the rows they get wrong.

    With ISE the mean of max(0, 1 - 2 p(y|x))^2 over a member's misclassified rows, counting the
    others as 0, it weighs theta / (MSE_r + ISE) + (1 - theta) (MSE_r - ISE), and no less than 0.
    The block's new member has ISE = 0. These formulas are reconstructed from the paper's prose.

    Parameters
    ----------
    estimator : classifier with `partial_fit`, optional
        The member. By default `GaussianTreeClassifier(grace_period=100)`.
    theta : float, default=0.5
        The share of the weight that is inverse to the error, rather than linear in it.
    n_estimators, block_size, max_memory_mb, categorical_features, n_jobs, random_state
        As in `AUE2Classifier`.

    Attributes
    ----------
    estimators_, weights_, drift_points_, n_blocks_, n_rows_
        As in `AWEClassifier`.
    n_nodes_, n_leaves_, depth_, feature_importances_
        As in `AWEClassifier`.
    """

    _parameter_constraints: dict[str, list[Any]] = {
        **UpdatedEnsemble._parameter_constraints,
        "theta": [FRACTION],
    }
    theta: float

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_estimators: int = 10,
        theta: float = 0.5,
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
        errors = np.zeros(len(probas) + 1)
        _sum_costs(probas, block.y, block.weight, errors)
        errors /= block.weight.sum()
        reference = reference_error(block)
        weights = self.theta / (reference + errors) + (1 - self.theta) * (reference - errors)
        return np.maximum(weights, 0)


@borrowing_kernel
def _sum_costs(probas: np.ndarray, y: np.ndarray, weight: np.ndarray, totals: np.ndarray) -> None:
    for member in range(len(probas)):
        total = 0.0
        for row in range(len(y)):
            proba = probas[member, row]
            is_wrong = largest(proba) != y[row]
            total += is_wrong * weight[row] * max(1 - 2 * proba[y[row]], 0.0) ** 2
        totals[member] = total
