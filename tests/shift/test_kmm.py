import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler

from skstream_ep import kernel_mean_matching
from skstream_ep.shift import kmm

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def shifted_gaussians(n_rows, n_features, shift=0.5, seed=0):
    """Source rows, target rows and the true density ratio."""
    source, target = np.random.default_rng(seed).normal(size=(2, n_rows, n_features))
    return source, target + shift, np.exp(shift * (source - shift / 2).sum(axis=1))


def kernel_terms(source, target, gamma):
    scale = StandardScaler().fit(np.vstack([source, target])).transform
    K = rbf_kernel(scale(source), gamma=gamma)
    return K, len(source) * rbf_kernel(scale(source), scale(target), gamma=gamma).mean(axis=1)


def solved_by_scipy(P, kappa, max_weight, epsilon):
    m = len(kappa)
    limits = [{"type": "ineq", "fun": lambda b, s=s: epsilon + s * (b.mean() - 1)} for s in (1, -1)]
    return minimize(
        lambda b: ((b @ P @ b / 2 - kappa @ b) / m, (P @ b - kappa) / m),
        np.ones(m),
        jac=True,
        method="SLSQP",
        bounds=[(0, max_weight)] * m,
        constraints=limits,
        options={"ftol": 1e-14, "maxiter": 2000},
    ).x


@pytest.mark.parametrize("n_features", [3, 6, 10])
@pytest.mark.parametrize("shift", [0.3, 0.5])
def test_weights_follow_the_true_density_ratio(n_features, shift):
    source, target, ratio = shifted_gaussians(1000, n_features, shift)
    weights = kernel_mean_matching(source, target)
    assert weights.min() >= 0
    assert weights.mean() == pytest.approx(1)
    assert np.corrcoef(weights, ratio)[0, 1] >= 0.85


@pytest.mark.parametrize(
    ("regularization", "gamma", "max_weight", "epsilon"),
    [(0.1, 0.2, 1000, None), (0, 2.0, 1000, None), (1, 0.5, 1.5, 0.01), (20, 0.5, 3, 0)],
)
def test_the_dense_programme_equals_scipys_answer(regularization, gamma, max_weight, epsilon):
    source, target, _ = shifted_gaussians(50, 3)
    K, kappa = kernel_terms(source, target[:37], gamma)
    slack = 1 - 50**-0.5 if epsilon is None else epsilon
    expected = solved_by_scipy(K + regularization * np.eye(50), kappa, max_weight, slack)
    weights = kernel_mean_matching(
        source,
        target[:37],
        rank=None,
        penalty="ridge",
        regularization=regularization,
        gamma=gamma,
        max_weight=max_weight,
        epsilon=epsilon,
    )
    np.testing.assert_allclose(weights, expected / expected.mean(), atol=2e-3)


def test_the_entropy_guess_equals_scipys_answer():
    source, target, _ = shifted_gaussians(50, 3)
    K, kappa = kernel_terms(source, target, 0.2)
    guess = minimize(
        lambda b: (b @ K @ b / 2 - kappa @ b + 2 * b @ np.log(b)) / 50,
        np.ones(50),
        method="SLSQP",
        bounds=[(1e-6, None)] * 50,
        constraints={"type": "eq", "fun": lambda b: b.mean() - 1},
        options={"ftol": 1e-13, "maxiter": 2000},
    ).x
    expected = solved_by_scipy(K + np.diag(2 / guess), kappa + 2, 1000, 1)
    weights = kernel_mean_matching(source, target, rank=None, gamma=0.2)
    np.testing.assert_allclose(weights, expected / expected.mean(), atol=5e-3)


def test_a_higher_rank_comes_closer_to_the_dense_answer():
    source, target, _ = shifted_gaussians(200, 5)
    dense = kernel_mean_matching(source, target, rank=None)
    gaps = [np.abs(kernel_mean_matching(source, target, rank=r) - dense).mean() for r in (1, 8, 64)]
    assert gaps[0] > gaps[1] > gaps[2]
    assert gaps[2] < 0.01


def test_scale_and_offset_change_nothing():
    source, target, _ = shifted_gaussians(300, 3)
    scale, offset = np.array([1e-9, 1e4, 1e60]), np.array([0, 1.7e9, 0])
    np.testing.assert_allclose(
        kernel_mean_matching(source * scale + offset, target * scale + offset),
        kernel_mean_matching(source, target),
        atol=1e-3,
    )


def test_without_shift_the_weights_are_even():
    source, _, _ = shifted_gaussians(300, 3)
    np.testing.assert_allclose(kernel_mean_matching(source, source), 1, atol=0.01)
    for n in (1, 2, 40):
        np.testing.assert_allclose(kernel_mean_matching(np.ones((n, 2)), np.ones((3, 2))), 1, 1e-3)


def test_categories_and_gaps_are_matched():
    rng = np.random.default_rng(0)

    def table(red, gaps):
        size = np.where(rng.random(800) < gaps, np.nan, rng.normal(size=800))
        colour = np.where(rng.random(800) < red, "red", rng.choice(["blue", None], 800))
        return pd.DataFrame({"colour": colour, "size": size, "flat": 1.0, "empty": np.nan})

    source = table(red=0.2, gaps=0.5)
    weights = kernel_mean_matching(source, table(red=0.7, gaps=0.2))
    assert np.average(source.colour == "red", weights=weights) == pytest.approx(0.7, abs=0.07)
    assert np.average(source["size"].isna(), weights=weights) == pytest.approx(0.2, abs=0.07)


def test_a_target_beyond_the_source_favours_the_nearest_rows():
    source, target, _ = shifted_gaussians(300, 2, shift=50)
    weights = kernel_mean_matching(source, target)
    assert np.average(source.sum(axis=1), weights=weights) > 1


def test_many_rows_need_no_square_matrix():
    source, target, ratio = shifted_gaussians(20_000, 5, 0.3)
    kernel_mean_matching(source[:9], target[:9])  # loads cvxpy
    tracemalloc.start()
    weights = kernel_mean_matching(source, target)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 2**20
    assert np.corrcoef(weights, ratio)[0, 1] > 0.95
    with pytest.raises(ValueError, match="at most 5,000 source rows"):
        kernel_mean_matching(source, target, rank=None)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
def test_solvers_agree_and_their_failures_are_raised(monkeypatch):
    source, target, _ = shifted_gaussians(200, 3)
    other = kernel_mean_matching(source, target, solver="clarabel")
    np.testing.assert_allclose(kernel_mean_matching(source, target), other, atol=0.05)
    with pytest.raises(RuntimeError, match="NONESUCH"):
        kernel_mean_matching(source, target, solver="nonesuch")
    monkeypatch.setitem(kmm.SOLVER_OPTIONS, "OSQP", {"max_iter": 1})
    with pytest.raises(RuntimeError, match="OSQP"):
        kernel_mean_matching(source, target)


def test_bad_input_names_its_cause():
    X = pd.DataFrame({"a": [1.0, 2], "b": [3.0, 4]})
    for target, options, cause in [
        (X[["b", "a"]], {}, "same columns"),
        (np.ones((2, 3)), {}, "same columns"),
        (X[:0], {}, "0 sample"),
        (X.assign(a=np.inf), {}, "infinity"),
        (X, {"rank": 0}, "rank"),
        (X, {"max_weight": 0.5}, "max_weight"),
    ]:
        with pytest.raises(ValueError, match=cause):
            kernel_mean_matching(X, target, **options)
