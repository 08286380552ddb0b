import numpy as np
from scipy.stats import norm

from skstream_ep._utils.compiling import kernel
from skstream_ep._utils.maths import decay
from skstream_ep.trees.incremental.gains import share_below
from skstream_ep.trees.incremental.lanes import (
    full,
    lane,
    lane_numbers,
    lane_sum,
    load,
    load_some,
    log2,
    sqrt,
    store,
    take,
    where,
)


@kernel
def apply_all(X, picks, out):
    for i in range(0, X.shape[1], 8):
        a, b = load(X, (0, i)), load(X, (1, i))
        store(out, (0, i), (a + 1) * b / (2 - a))
        store(out, (1, i), where((a < b) & (a >= 0), min(a, 0.5), max(-1, b)))
        store(out, (2, i), sqrt(a * a) + lane_sum(b) + lane(a, 3))
        store(out, (3, i), load_some(X, (0, i), lane_numbers() < 5))
        store(out, (4, i), take(X, (1,), picks, (i,)))
        store(out, (5, i), log2(load(X, (2, i))))
        store(out, (6, i), decay(load(X, (3, i))))
        store(out, (7, i), share_below((full(0), full(1), full(-99), full(99)), a * 3))


def test_vectors_compute_what_numpy_does():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 400))
    sizes, logs = np.geomspace(1e-300, 1e300, 400), np.linspace(-30, 0, 400)
    picks, out = rng.integers(400, size=400, dtype=np.int32), np.empty((8, 400))
    apply_all(np.stack([a, b, sizes, logs]), picks, out)
    expected = [
        (a + 1) * b / (2 - a),
        np.where((a < b) & (a >= 0), np.minimum(a, 0.5), np.maximum(-1, b)),
        abs(a) + np.repeat(b.reshape(-1, 8).sum(axis=1) + a[3::8], 8),
        np.where(np.arange(400) % 8 < 5, a, np.nan),
        b[picks],
        np.log2(sizes),
        np.exp(logs),
    ]
    np.testing.assert_allclose(out[:7], expected, rtol=0, atol=1e-7)
    np.testing.assert_allclose(out[7], norm.cdf(a * 3), rtol=0, atol=3e-4)
