import numpy as np
import pytest

from skstream_ep._data.block import Block
from skstream_ep.neighbours.class_memory import MinorityMemory, class_balanced, evenly_spaced


def numbered(y, start):
    X = start + np.arange(len(y), dtype=float)[:, None]
    return Block(X, y, np.ones(len(y)), 3, np.zeros(1, dtype=np.int64))


def after(y, block_size):
    memory = MinorityMemory.empty(1)
    for start in range(0, len(y), block_size):
        block = numbered(y[start : start + block_size], start)
        memory = memory.without_lapsed(block, start).remember(block, start, 10)
    return memory


@pytest.mark.parametrize("block_size", [7, 60, 500])
def test_memory_holds_the_newest_rows_of_each_class(block_size):
    y = np.random.default_rng(0).choice(3, 500, p=[0.9, 0.09, 0.01])
    memory = after(y, block_size)
    newest = [np.flatnonzero(y == c)[-10:] for c in range(3)]
    assert memory.positions.tolist() == sorted(np.concatenate(newest))
    assert memory.rows.X[:, 0].tolist() == memory.positions.tolist()
    assert memory.recall(np.array([0, 4, -1])).X[:, 0].tolist() == newest[1][-4:].tolist()


def test_an_empty_memory_recalls_nothing():
    assert len(MinorityMemory.empty(2).recall(np.array([5, 5]))) == 0


def test_a_class_that_stops_is_forgotten_but_a_seldom_one_is_not():
    y = np.zeros(30_000, dtype=np.int64)
    y[1:15_000:10] = 1
    y[0:15_000:5000] = 2
    assert set(after(y[:16_000], 100).rows.y) == {0, 1, 2}
    assert set(after(y, 100).rows.y) == {0, 2}


def test_evenly_spaced_rows_cover_each_class():
    y = np.repeat([0, 1, 2], [100, 3, 10])
    assert evenly_spaced(y, 4).tolist() == [24, 49, 74, 99, 100, 101, 102, 105, 107, 110, 112]


def test_balanced_classes_weigh_alike():
    rows = class_balanced(numbered(np.array([0, 0, 0, 2]), 0))
    np.testing.assert_allclose(rows.class_weights(), [2, 0, 2])
