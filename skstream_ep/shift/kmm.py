"""Kernel mean matching (Huang, Smola, Gretton, Borgwardt and Schoelkopf 2006)."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from skstream_ep._data.columns import encode_together
from skstream_ep._utils.internals import validate_params
from skstream_ep._utils.maths import softmax
from skstream_ep._utils.parameters import (
    COUNT,
    FRACTION,
    NOT_NEGATIVE,
    POSITIVE,
    Interval,
    StrOptions,
)
from skstream_ep.shift._kernel_features import kernel_features

MAX_DENSE_ROWS = 5000
MAX_SOLVED_ROWS = 5000
MIN_GUESS = 1e-4  # keeps the programme well conditioned
SOLVER_OPTIONS = {"OSQP": {"eps_abs": 1e-3, "eps_rel": 1e-3, "polishing": False}}


@dataclass(frozen=True)
class Matching:
    """The settings of `kernel_mean_matching`, to be applied to rows that are already coded."""

    rank: int | None = 32
    regularization: float = 2.0
    penalty: str = "entropy"
    gamma: float | None = None
    max_weight: float = 1000.0
    epsilon: float | None = None
    solver: str | None = None

    def weights(self, source: np.ndarray, target: np.ndarray, arity: np.ndarray) -> np.ndarray:
        m = len(source)
        if self.rank is None and m > MAX_DENSE_ROWS:
            raise ValueError(
                f"rank=None takes at most {MAX_DENSE_ROWS:,} source rows, not {m:,}. Give a rank."
            )
        features, target_mean = kernel_features(source, target, arity, self.rank, self.gamma)
        # Solvers slow down on many rows, so equal shares of them are matched one by one.
        n_parts = -(-m // MAX_SOLVED_ROWS)
        weights = np.empty(m)
        for part in np.array_split(np.random.default_rng(0).permutation(m), n_parts):
            weights[part] = self._solved(features[part], target_mean)
        if not weights.any():
            raise RuntimeError("Kernel mean matching gave every row weight 0. Lower epsilon.")
        return weights / weights.mean()

    def _solved(self, features: np.ndarray, target_mean: np.ndarray) -> np.ndarray:
        import cvxpy as cp

        m = len(features)
        epsilon = 1 - m**-0.5 if self.epsilon is None else self.epsilon
        unit, centre = np.ones(m), np.zeros(m)
        if self.penalty == "entropy" and self.regularization > 0:
            # In units of the guess's square root, its penalty is a plain sum of squares.
            unit = centre = np.sqrt(_entropy_guess(features - target_mean, self.regularization))
        units = cp.Variable(m, bounds=[np.zeros(m), self.max_weight / unit])
        factor, ridge = features.T * unit, self.regularization
        if self.rank is None:  # a square factor is slower to solve with than the matrix itself
            squares = cp.quad_form(units, cp.psd_wrap(factor.T @ factor + ridge * np.eye(m)))
            squares -= 2 * m * (target_mean @ factor) @ units
        else:
            squares = cp.sum_squares(factor @ units - m * target_mean)
            squares += ridge * cp.sum_squares(units)
        problem = cp.Problem(
            cp.Minimize(squares - 2 * ridge * centre @ units),
            [unit @ units >= m * (1 - epsilon), unit @ units <= m * (1 + epsilon)],
        )
        is_easy = self.rank is not None and self.regularization > 0
        solver = (self.solver or ("OSQP" if is_easy else "CLARABEL")).upper()
        try:
            problem.solve(solver=solver, **SOLVER_OPTIONS.get(solver, {}))
        except cp.SolverError as error:
            raise RuntimeError(f"Kernel mean matching failed in {solver}: {error}") from error
        if problem.status != cp.OPTIMAL:
            raise RuntimeError(f"Kernel mean matching ended in {solver} as {problem.status!r}.")
        return np.clip(unit * np.asarray(units.value), 0, self.max_weight)


def _entropy_guess(gaps: np.ndarray, regularization: float) -> np.ndarray:
    """The weights of mean 1 that minimise |b @ gaps|^2 / 2 + regularization * sum(b ln b)."""
    ridge = regularization / len(gaps)

    def dual(tilt: np.ndarray) -> tuple[float, np.ndarray]:
        logits = gaps @ tilt
        shares = softmax(logits)
        log_total = logits.max() - np.log(shares.max())
        return log_total + ridge * (tilt @ tilt) / 2, shares @ gaps + ridge * tilt

    tilt = minimize(dual, np.zeros(gaps.shape[1]), jac=True, method="L-BFGS-B", tol=1e-9).x
    return np.maximum(len(gaps) * softmax(gaps @ tilt), MIN_GUESS)


@validate_params(
    {
        "rank": [COUNT, None],
        "regularization": [NOT_NEGATIVE],
        "penalty": [StrOptions({"entropy", "ridge"})],
        "gamma": [POSITIVE, None],
        "max_weight": [Interval(Real, 1, None, closed="left")],
        "epsilon": [FRACTION, None],
        "solver": [str, None],
    },
    prefer_skip_nested_validation=True,
)
def kernel_mean_matching(
    X_source: ArrayLike,
    X_target: ArrayLike,
    *,
    rank: int | None = Matching.rank,
    regularization: float = Matching.regularization,
    penalty: str = Matching.penalty,
    gamma: float | None = None,
    max_weight: float = Matching.max_weight,
    epsilon: float | None = None,
    solver: str | None = None,
) -> np.ndarray:
    """Weight the source rows so that they are distributed like the target rows.

    For m source rows with Gaussian kernel matrix K, and kappa_i equal to m times the mean kernel
    value of source row i with the target rows, cvxpy solves::

        minimise    b'Kb / 2 - kappa'b + regularization * penalty(b) / 2
        subject to  0 <= b_i <= max_weight,  |mean(b) - 1| <= epsilon

    Numeric columns are standardised over both inputs, so their scale does not matter.

    Parameters
    ----------
    X_source, X_target : arrays or data frames with the same columns
        Numbers, text, categories, booleans or dates; NaN and None are missing.
    rank : int or None, default=32
        The rank to which the kernel is approximated. None solves the exact dense programme, for
        at most 5,000 source rows.
    regularization : float, default=2.0
        Larger gives smoother weights. Zero gives the programme as first published, whose
        solutions are spiky and depend on the solver.
    penalty : {"entropy", "ridge"}, default="entropy"
        "ridge" is sum(b_i^2), which adds a multiple of the identity to K and flattens the large
        ratios of a strong shift. "entropy" is sum((b_i - g_i)^2 / g_i), which does not: g is a
        first guess that matches the same means with the most entropy.
    gamma : float, default=None
        The kernel is exp(-gamma * squared distance). By default 1 / (4 * the median squared
        distance).
    max_weight : float, default=1000
        The bound on each weight, before they are scaled to mean 1.
    epsilon : float in [0, 1], default=None
        How far the mean weight may lie from 1. By default 1 - 1 / sqrt(m).
    solver : str, default=None
        The name of a cvxpy solver. By default OSQP, or Clarabel for the dense or the
        unregularised programme.

    Returns
    -------
    weights : ndarray of shape (n_source_rows,)
        Estimates of the ratio of target to source density: not negative, with mean 1.

    Raises
    ------
    RuntimeError
        If the solver fails or stops short of the optimum.

    References
    ----------
    J. Huang, A. Smola, A. Gretton, K. Borgwardt and B. Schoelkopf, "Correcting Sample Selection
    Bias by Unlabeled Data", NIPS, 2006.

    Examples
    --------
    >>> import numpy as np
    >>> from skstream_ep import kernel_mean_matching
    >>> source, target = np.random.default_rng(0).normal(size=(2, 1000, 1))
    >>> weights = kernel_mean_matching(source, target + 0.5)
    >>> round(float(np.average(source[:, 0], weights=weights)), 1)
    0.5
    """
    columns, (source, target) = encode_together(X_source, X_target)
    matching = Matching(rank, regularization, penalty, gamma, max_weight, epsilon, solver)
    return matching.weights(source, target, columns.arity)
