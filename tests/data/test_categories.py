"""Stale values give up their codes, and live ones keep them."""

import numpy as np
import pandas as pd
import pytest

from skstream_ep._data.categories import MAX_CATEGORIES, Categories, canonical_category
from skstream_ep.base import BlockClassifier, StreamClassifier


def coded(values, sizes):
    categories, codes, freed, start = Categories(), [], [], 0
    for part in np.split(values, np.cumsum(sizes)):
        indices, distinct = pd.factorize(part)
        categories, part_codes, part_freed = categories.learn(indices, distinct.tolist(), start)
        codes.append(part_codes)
        freed += [(start + row, stale.tolist()) for row, stale in part_freed]
        start += len(part)
    return categories, np.concatenate(codes), freed


def turnover(n_rows, rows_per_value, seed=0):
    rng = np.random.default_rng(seed)
    return np.arange(n_rows) // rows_per_value + rng.integers(50, size=n_rows)


@pytest.mark.parametrize("rows_per_value", [8, 30, 100])
def test_live_values_always_have_a_code(rows_per_value):
    categories, codes, _ = coded(turnover(3000 * rows_per_value, rows_per_value), [])
    assert not np.isnan(codes).any()
    assert len(categories) <= MAX_CATEGORIES


@pytest.mark.parametrize("seed", range(3))
def test_no_cut_of_the_calls_changes_a_code(seed):
    values = turnover(30_000, 10, seed)
    sizes = np.random.default_rng(seed).geometric(1 / 10 ** (seed + 1), 300)
    (_, codes, freed), (_, cut_codes, cut_freed) = coded(values, []), coded(values, sizes)
    np.testing.assert_array_equal(cut_codes, codes)
    assert cut_freed == freed != []


def test_a_column_within_the_limit_forgets_nothing():
    values = np.minimum(np.random.default_rng(0).zipf(1.3, 100_000), 950)
    assert coded(values, [])[2] == []


def test_a_steady_population_past_the_limit_mostly_keeps_its_codes():
    _, codes, freed = coded(np.random.default_rng(0).integers(1500, size=100_000), [])
    assert np.isnan(codes).mean() < 0.36
    assert sum(len(stale) for _, stale in freed) < 1500


class Owners:
    """Checks that between two retirements a code has one owner, whose number is in column 1."""

    def _start(self):
        self.owners_, self.n_checked_ = {}, 0

    def _note(self, rows):
        for code, value in rows.X[~np.isnan(rows.X[:, 0])].tolist():
            assert self.owners_.setdefault(code, value) == value
            self.n_checked_ += 1

    def _forget_categories(self, stale):
        self.owners_ = {code: v for code, v in self.owners_.items() if code not in set(stale[0])}

    def _proba(self, X):
        return np.ones((len(X), 1))


class ByRows(Owners, StreamClassifier):
    _learn = Owners._note


class ByBlocks(Owners, BlockClassifier):
    _learn_block = Owners._note

    def __init__(self, block_size=None):
        self.block_size = block_size


@pytest.mark.parametrize("model", [ByRows(), ByBlocks(), ByBlocks(70), ByBlocks(7000)], ids=repr)
@pytest.mark.parametrize("size", [90, 9000, None])
def test_a_learner_is_told_before_a_code_changes_hands(model, size):
    values = turnover(18_000, 5)
    X, y = pd.DataFrame({"id": values.astype(str), "number": values}), values % 2
    model.fit(X[: size or len(X)], y[: size or len(X)])
    for start in range(size or len(X), len(X), size or 1):
        model.partial_fit(X[start : start + size], y[start : start + size])
    assert model.n_checked_ > 2500
    for code, value in model.owners_.items():
        assert model._columns.values(0)[int(code)] == str(int(value))


def test_one_text_for_every_spelling_of_a_whole_number():
    assert {canonical_category(value) for value in (7, 7.0, "7", "7.0", np.int8(7))} == {"7"}
    assert [canonical_category(text) for text in ("007", "1.10", "v1.0")] == ["007", "1.10", "v1.0"]
