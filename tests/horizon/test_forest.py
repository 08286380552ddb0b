"""The memory and the forest, against naive references."""

import numpy as np
import pytest

from skstream_ep._data.block import Block
from skstream_ep.horizon.experts.forest import FADE_ROWS, RandomTrees
from skstream_ep.horizon.experts.memory import Memory
from skstream_ep.trees.nodes import LEAF


def block_of(X, y, n_classes=3, weight=None):
    weight = np.ones(len(y)) if weight is None else weight
    return Block(X, np.asarray(y, dtype=np.int64), weight, n_classes, np.zeros(X.shape[1], int))


def noisy_block(rng, n_rows, centre=0.0):
    X = rng.normal(centre, size=(n_rows, 4))
    y = (X[:, 0] > centre) + (X[:, 1] + rng.normal(size=n_rows) > centre + 1).astype(int)
    X[rng.random(X.shape) < 0.1] = np.nan
    return block_of(X, y, weight=rng.uniform(0.5, 2, n_rows))


def naive_leaf(nodes, row):
    at = 0
    while nodes[at]["feature"] != LEAF:
        node, value = nodes[at], row[nodes[at]["feature"]]
        is_above = value > node["threshold"]
        at = node["missing_child"] if np.isnan(value) else node["first_child"] + is_above
    return at


def test_memory_holds_the_newest_rows_in_order():
    rng, memory, n_rows = np.random.default_rng(0), Memory(100, 1), 0
    for size in rng.integers(1, 101, 30):
        block = block_of(np.arange(n_rows, n_rows + size, dtype=float)[:, None], [0] * size)
        memory.add(block)
        n_rows += size
        assert memory.newest(100, block).X[:, 0].tolist() == list(range(n_rows))[-100:]


def test_memory_is_slow_to_give_up_a_rare_class():
    memory = Memory(480, 1, keeps_rare=True)
    y = np.r_[[1] * 50, [2] * 3, [0] * 1947]
    for rows in np.split(np.arange(2000), 20):
        block = block_of(rows[:, None].astype(float), y[rows])
        memory.add(block)
    held = memory.newest(480, block)
    assert held.X[held.y == 1, 0].tolist() == list(range(30, 50))  # 480 / 8 / 3 of them
    assert held.X[held.y == 2, 0].tolist() == [50, 51, 52]
    assert held.X[held.y == 0, 0].tolist() == list(range(2000 - 457, 2000))


@pytest.mark.parametrize("renewal", [0, 2])
def test_votes_are_those_of_the_rows_that_share_a_leaf(renewal):
    rng = np.random.default_rng(0)
    forest = RandomTrees(Memory(1000, 4), 3, renewal, rng)
    blocks = [noisy_block(rng, size) for size in (40, 100, 1, 160, 99)]
    for block in blocks:
        forest.learn(block)
    seen, queries = Block.join(blocks), noisy_block(rng, 30).X
    expected = np.zeros((2, 3, 30))
    for nodes in forest.nodes:
        leaves = np.array([naive_leaf(nodes, row) for row in seen.X])
        assert len(set(leaves)) > 30
        for i, query in enumerate(queries):
            rows = np.flatnonzero(leaves == naive_leaf(nodes, query))
            kept = (FADE_ROWS / (FADE_ROWS + np.diff([*rows, len(seen)]))) ** 2
            faded = seen.weight[rows] * np.cumprod(kept[::-1])[::-1]
            mass = np.bincount(seen.y[rows], seen.weight[rows], 3)
            expected[0, :, i] += mass / mass.sum() / 3
            expected[1, :, i] += np.bincount(seen.y[rows], faded, 3) / (faded.sum() + 1) / 3
    np.testing.assert_allclose(forest.vote(forest.reach(queries), 3), expected, atol=1e-5)


def test_a_leaf_chains_only_its_own_rows_after_the_ring_wraps():
    rng = np.random.default_rng(0)
    forest = RandomTrees(Memory(200, 4), 4, 0, rng)
    for centre in [0, 0, 6, 6, 6, 0, 6, 0, 0]:
        forest.learn(noisy_block(rng, 90, centre))
        memory = forest.memory
        for nodes, links in zip(forest.nodes, forest.links, strict=True):
            for slot in memory.order:
                if links[slot] >= 0 and memory.serial[links[slot]] < memory.serial[slot]:
                    pair = memory.columns[:, [slot, links[slot]]].T
                    assert naive_leaf(nodes, pair[0]) == naive_leaf(nodes, pair[1])


def test_a_leaf_of_many_classes_keeps_the_commonest():
    rng = np.random.default_rng(0)
    forest = RandomTrees(Memory(1000, 1), 1, 0, rng)
    y = np.where(rng.random(600) < 0.4, 7, rng.integers(20, size=600))
    forest.learn(block_of(np.zeros((600, 1)), y, 20))
    assert forest.vote(forest.reach(np.zeros((1, 1))), 20)[0].argmax() == 7


def test_noise_makes_leaves_larger_instead_of_filling_the_tree():
    rng = np.random.default_rng(0)
    forest = RandomTrees(Memory(3000, 4), 2, 6, rng)
    for _ in range(15):
        forest.learn(block_of(rng.random((500, 4)), rng.integers(2, size=500), 2))
    assert (forest.states["n_nodes"] < forest.nodes.shape[1] / 2).all()
