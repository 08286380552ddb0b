"""The other experts, the pool and the change detector, each against something independent."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from threadpoolctl import threadpool_info, threadpool_limits

from skstream_ep._data.block import Block
from skstream_ep._utils.blas import one_blas_thread
from skstream_ep.horizon import _pool
from skstream_ep.horizon._concepts import LossMonitor
from skstream_ep.horizon.experts.additive import Additive
from skstream_ep.horizon.experts.inputs import MAX_FLAGS, Inputs
from skstream_ep.horizon.experts.linear import MAX_INPUTS, Discriminant, telling_inputs
from skstream_ep.horizon.experts.network import Layers

EVEN = np.full(3, 1 / 3)


def block_of(X, y, arity=0):
    return Block(X, y, np.ones(len(y)), y.max() + 1, np.full(X.shape[1], arity))


def gaussians(n_rows, width):
    rng = np.random.default_rng(0)
    y = rng.choice(3, n_rows, p=[0.5, 0.3, 0.2])
    mixing = np.eye(width) + rng.normal(size=(width, width)) / 8
    return (rng.normal(size=(n_rows, width)) + np.eye(3, width)[y]) @ mixing, y


def test_discriminant_without_fading_is_scikit_learns():
    Z, y = gaussians(6000, 5)
    ours = Discriminant(1e9, np.arange(5))
    for rows in np.split(np.arange(6000), 12):
        ours.learn(Z[rows], block_of(Z[rows], y[rows]))
    expected = LinearDiscriminantAnalysis().fit(Z, y).predict_proba(Z)
    np.testing.assert_allclose(softmax(ours.scores(Z), axis=0).T, expected, atol=0.01)


def test_discriminant_sums_fade_by_age_however_the_rows_wait():
    Z, y = gaussians(600, 40)
    ours = Discriminant(200, np.arange(40))
    for rows in np.split(np.arange(600), 20):
        ours.learn(Z[rows], block_of(Z[rows], y[rows]))
    ours._factorise()
    weight = 0.5 ** (np.arange(600)[::-1] / 200)
    np.testing.assert_allclose(ours.products, np.triu((Z.T * weight) @ Z), atol=1e-9)
    np.testing.assert_allclose(ours.sums, (Z.T * weight) @ np.eye(3)[y])


def test_wide_data_keeps_the_inputs_that_tell_classes_apart():
    rng = np.random.default_rng(0)
    y, Z = rng.integers(2, size=400), rng.normal(size=(400, 900))
    Z[:, 890:] += y[:, None]
    used = telling_inputs(Z, y)
    assert len(used) == MAX_INPUTS
    assert set(range(890, 900)) <= set(used)


def test_network_steps_along_the_numerical_gradient():
    rng, network = np.random.default_rng(0), Layers(0.006, 0.1)
    Z, y = gaussians(64, 5)
    weight = rng.uniform(0.5, 2, 64)
    network.fit_to(5, 3, rng)
    network.arrays[2][0] = rng.normal(0, 0.3, network.arrays[2][0].shape)
    weights = [layer[0].astype(float) for layer in network.arrays]

    def loss():
        signal = Z
        for depth, layer in enumerate(weights):
            signal = (np.maximum(signal, 0) if depth else signal) @ layer[1:] + layer[0]
        return -np.average(log_softmax(signal, axis=1)[np.arange(64), y], weights=weight)

    batches = np.arange(64, dtype=np.uint32)[None]
    network.train(Z.astype(np.float32), y.astype(np.int32), weight.astype(np.float32), batches)
    at_start = loss()
    for layer, trained in zip(weights, network.arrays, strict=True):
        for cell in [(0, 0), (1, 2), (4, 1)]:
            layer[cell] += 1e-7
            slope = (loss() - at_start) / 1e-7
            layer[cell] -= 1e-7
            assert trained[1][cell] == pytest.approx(0.1 * slope, abs=1e-6)  # Adam's first moment


def test_additive_learns_hundreds_of_categories():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(300, size=(12_000, 2)), rng.normal(size=(2, 300))
    y = (effects[0, codes[:, 0]] + effects[1, codes[:, 1]] > 0).astype(np.int64)
    X, Z, additive = codes.astype(float), np.zeros((12_000, 2), np.float32), Additive(2)
    inputs = SimpleNamespace(places=np.arange(2))
    additive.learn(
        SimpleNamespace(
            block=block_of(X[:11_000], y[:11_000], arity=300), Z=Z[:11_000], inputs=inputs
        )
    )
    proba = additive.opinions(SimpleNamespace(X=X[11_000:], Z=Z[11_000:]))[0]
    assert np.mean(proba.argmax(axis=0) == y[11_000:]) > 0.88


def test_inputs_are_bounded_and_flags_keep_their_places():
    X = np.array([[1e9, 0, 5], [1e9 + 1, 1, 5], [1e9 + 2, 2, 5]])
    inputs = Inputs()
    inputs.refit(X.T, np.array([0, 3, 0]))
    np.testing.assert_allclose(inputs.transform(X)[:, 0], [-2 / 3, 0, 2 / 3], rtol=1e-6)
    later = np.array([[1e90, 3, 6], [np.nan, 1, 5]])
    assert np.abs(inputs.transform(later)).max() == 8
    inputs.refit(np.vstack([X, later]).T, np.array([0, 4, 0]))
    np.testing.assert_array_equal(inputs.transform(X)[:, 3:6], np.eye(3))
    np.testing.assert_array_equal(inputs.transform(later)[:, 6:], [[0, 1], [1, 0]])  # the gap first
    many = Inputs()
    many.refit(np.zeros((50, 1)), np.full(50, 1000))
    assert many.width == 50 + MAX_FLAGS


def opinions_of_mixed_merit(rng, n_rows):
    """Two experts that each know half of the evidence, one that guesses and one that lies."""
    halves = rng.normal(size=(3, 3, n_rows))
    y = (halves[0] + halves[1] + rng.gumbel(size=(3, n_rows))).argmax(axis=0)
    return softmax(np.array([*halves, -halves[0]]), axis=1), y


def test_pool_finds_the_weights_of_least_log_loss():
    opinions, y = opinions_of_mixed_merit(np.random.default_rng(0), 4000)
    pool = _pool.Pool(np.full(4, 0.25), 0)
    for _ in range(20):
        pool.learn(opinions, EVEN, y, np.ones(4000))
    logs = np.log(opinions + (_pool.FLOOR + _pool.EVEN_FLOOR) / 3)

    def loss(weights):
        return -log_softmax(np.tensordot(weights, logs, 1), axis=0)[y, np.arange(4000)].mean()

    best = minimize(loss, np.ones(4), bounds=[(0, None)] * 4).x
    assert loss(pool.weights) == pytest.approx(loss(best), abs=2e-4)
    assert pool.weights.min() >= 0
    without = minimize(
        lambda rest: loss(np.r_[rest[0], 0, rest[1:]]), np.ones(3), bounds=[(0, None)] * 3
    ).fun
    assert pool.worth([1]) == pytest.approx(without / loss(best) - 1, rel=0.35)
    assert pool.worth([2]) < 0.001


def test_pooled_probabilities_are_calibrated():
    rng, pool = np.random.default_rng(0), _pool.Pool(np.full(4, 0.25), 0)
    for _ in range(30):
        opinions, y = opinions_of_mixed_merit(rng, 1000)
        pool.learn(opinions, EVEN, y, np.ones(1000))
    opinions, y = opinions_of_mixed_merit(rng, 40_000)
    proba = pool.proba(opinions, EVEN)[0]
    for low in np.arange(0, 1, 0.2):
        rows = (low <= proba) & (proba < low + 0.2)
        assert np.mean(y[rows] == 0) == pytest.approx(proba[rows].mean(), abs=0.04)


def test_watch_finds_a_rise_and_ignores_noise_and_falls():
    rng, watch = np.random.default_rng(0), LossMonitor()
    for rate in [0.3] * 20 + [0.1] * 100:
        assert watch.update((rng.random(500) < rate).astype(float)) is None
    change = watch.update((rng.random(500) < np.repeat([0.1, 0.5], [300, 200])).astype(float))
    assert change.n_rows == pytest.approx(200, abs=20)
    assert change.loss_before == pytest.approx(0.1, abs=0.02)


def test_the_blas_limit_is_lifted_by_whoever_leaves_last():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, user_api="blas"):
        before, first, second = threads(), one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() <= {1}
        second.__exit__(None, None, None)
        assert threads() == before


def test_a_pool_that_leans_on_one_expert_follows_it_whatever_its_sharpness():
    shares, opinions = np.array([0.8, 0.2]), np.array([[[0.3], [0.7]], [[0.9], [0.1]]])
    for sharpness in _pool.MIN_SHARPNESS, _pool.MAX_SHARPNESS:
        pool = _pool.Pool(np.full(2, 0.5), 0)
        pool.calibration.sharpness = sharpness
        pool.lean(np.array([1.0, 0.0]), 1.0)
        np.testing.assert_allclose(pool.proba(opinions, shares), opinions[0], atol=0.03)
