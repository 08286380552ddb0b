import numpy as np
import pytest

from skstream_ep._rows import Block
from skstream_ep.ensemble._minority import MinorityMemory


def numbered(y, start):
    X = start + np.arange(len(y), dtype=float)[:, None]
    return Block(X, y, np.ones(len(y)), 3, np.zeros(1, dtype=np.int64))


@pytest.mark.parametrize("block_size", [1, 7, 500])
def test_memory_holds_the_newest_rows_of_each_class(block_size):
    y = np.random.default_rng(0).choice(3, 500, p=[0.9, 0.09, 0.01])
    memory = MinorityMemory.empty(1)
    for start in range(0, 500, block_size):
        memory = memory.remember(numbered(y[start : start + block_size], start), start, 10)

    newest = [np.flatnonzero(y == c)[-10:] for c in range(3)]
    assert memory.positions.tolist() == sorted(np.concatenate(newest))
    assert memory.rows.X[:, 0].tolist() == memory.positions.tolist()
    recalled = memory.recall(np.array([0, 4, 0]), before=newest[1][-1])
    assert recalled.X[:, 0].tolist() == newest[1][-5:-1].tolist()


def test_an_empty_memory_recalls_nothing():
    assert len(MinorityMemory.empty(2).recall(np.array([5, 5]))) == 0
