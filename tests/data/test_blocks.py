"""Promise 3: how calls become blocks."""

import numpy as np
import pytest

from skstream_ep.base import BlockClassifier


class Recorder(BlockClassifier):
    """Keeps the blocks that it is given."""

    def __init__(self, block_size=None):
        self.block_size = block_size

    def _start(self):
        self.blocks_ = []

    def _learn_block(self, block):
        self.blocks_ = [*self.blocks_, block]

    def _proba(self, X):
        return np.ones((len(X), 1))


def fed(model, sizes):
    for rows in np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1]):
        model.partial_fit(rows[:, None], rows // 250)
    return model


@pytest.mark.parametrize(
    ("block_size", "calls", "blocks"),
    [
        (None, [100, 730, 99], [100, 730]),
        (None, [60, 39, 5, 20, 400], [104, 420]),
        (None, [3, 4], [7]),
        (40, [7, 130, 1], [40, 40, 40]),
        (1, [3], [1, 1, 1]),
    ],
)
def test_calls_are_cut_and_gathered(block_size, calls, blocks):
    assert [len(block) for block in fed(Recorder(block_size), calls).blocks_] == blocks


@pytest.mark.parametrize(
    ("block_size", "n_rows", "blocks"),
    [
        (None, 1400, [1400]),
        (None, 2700, [900, 900, 900]),
        (500, 1099, [500, 599]),
        (500, 1100, [500, 500, 100]),
        (500, 3, [3]),
    ],
)
def test_fit_learns_every_row(block_size, n_rows, blocks):
    model = Recorder(block_size).fit(np.zeros((n_rows, 1)), np.zeros(n_rows))
    assert [len(block) for block in model.blocks_] == blocks


@pytest.mark.parametrize("seed", range(5))
def test_random_cuts_give_the_same_blocks_and_hide_later_classes(seed):
    sizes = np.random.default_rng(seed).geometric(1 / 4 ** (1 + seed), 4000)
    sizes = sizes[: np.searchsorted(sizes.cumsum(), 1000) + 1]
    model = fed(Recorder(200), sizes)
    assert model.n_rows_ == sizes.sum() // 200 * 200
    for i, block in enumerate(model.blocks_):
        np.testing.assert_array_equal(block.X[:, 0], np.arange(200 * i, 200 * i + 200))
        assert block.n_classes == block.y.max() + 1
