import numpy as np
import pandas as pd
import pytest

from skstream_ep import CAEPClassifier, CEEPClassifier, JEPClassifier
from skstream_ep.patterns.cuts import find_cuts
from tests.patterns.naive_patterns import mdlp_sizes

every_kind = pytest.mark.parametrize("kind", [CEEPClassifier, CAEPClassifier, JEPClassifier])


@pytest.mark.parametrize("seed", range(4))
def test_mdlp_equals_its_definition(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2 + seed, size=150)
    x = rng.normal(2.0 * y).round(1)
    with_gaps = np.append(x, [np.nan] * 9)[:, None]
    _, cuts = find_cuts(with_gaps, np.append(y, [0] * 9), "mdlp", 2)
    assert [(x <= cut).sum() for cut in cuts] == mdlp_sizes(x, y) != []


def test_hybrid_keeps_the_most_informative_cuts():
    x = np.arange(1000.0)
    y = np.searchsorted([30, 500, 750, 900], x, side="right") % 2
    assert find_cuts(x[:, None], y, "mdlp", 2)[1].tolist() == [29.5, 499.5, 749.5, 899.5]
    assert find_cuts(x[:, None], y, "hybrid", 2)[1].tolist() == [499.5, 749.5, 899.5]


def test_snapped_moves_the_nearest_quantiles_onto_class_boundaries():
    X = np.column_stack([np.arange(1000.0), np.arange(1000) % 100, np.full(1000, np.nan)])
    column, cuts = find_cuts(X, (X[:, 0] // 100 % 6 > 2) * 1, "snapped", 4)
    assert cuts[column == 0].tolist() == [299.5, 599.5, 749.5]
    assert cuts[column == 1].tolist() == [24.5, 49.5, 74.5]


@every_kind
def test_more_rows_do_not_make_the_bins_too_narrow(kind):
    rng = np.random.default_rng(0)
    X = rng.random((40_000, 6))
    y = X[:, :5].sum(axis=1) + rng.normal(0, 0.1, len(X)) > 2.5
    assert kind().fit(X, y).score(X, y) > (0.6 if kind is JEPClassifier else 0.75)


def test_quantiles_give_equal_shares_and_never_part_ties():
    rng = np.random.default_rng(0)
    smooth, few = rng.normal(size=400), rng.choice(3, 400, p=[0.96, 0.02, 0.02])
    X = np.column_stack([smooth, np.full(400, 7), few, np.full(400, np.nan)])
    column, cuts = find_cuts(X, np.zeros(400, int), "quantile", 4)
    assert column.tolist() == [0, 0, 0, 2, 2]
    assert [(smooth <= cut).sum() for cut in cuts[:3]] == [100, 200, 300]
    assert cuts[3:].tolist() == [0.5, 1.5]


def test_neighbouring_floats_are_still_parted():
    x = np.array([1.0, np.nextafter(1.0, 2)] * 5)
    assert find_cuts(x[:, None], np.zeros(10, int), "quantile", 2)[1].tolist() == [1.0]


@every_kind
def test_discretizer_n_bins_and_one_sided_shape_the_items(kind):
    x = np.arange(120.0)[:, None]

    def patterns(y, **parameters):
        model = kind(**parameters).fit(x, y)
        return set(model.patterns_["pattern"][model.patterns_["growth_rate"] == np.inf])

    step, halves = x[:, 0] >= 100, x[:, 0] >= 60
    assert patterns(step, discretizer="mdlp") == {"x0 <= 99.5", "x0 > 99.5"}
    assert "x0 > 99.5" in patterns(step, discretizer="hybrid")
    assert patterns(halves, discretizer="quantile", n_bins=2) == {"x0 <= 59.5", "x0 > 59.5"}
    quarters = {"discretizer": "quantile", "n_bins": 4}
    assert "29.5 < x0 <= 59.5" in patterns(halves, one_sided=False, **quarters)
    assert "x0 <= 59.5" in patterns(halves, one_sided=True, **quarters)


def test_the_default_finds_items_where_mdlp_cuts_nothing():
    X = np.random.default_rng(0).random((400, 2))
    y = (X[:, 0] > 0.5) ^ (X[:, 1] > 0.5)
    assert CEEPClassifier(discretizer="mdlp").fit(X, y).patterns_.empty
    assert CEEPClassifier().fit(X, y).score(X, y) > 0.7


@pytest.mark.parametrize("one_sided", [False, True])
def test_printed_patterns_select_exactly_the_counted_rows(one_sided):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)) * [1, 1e-7, 1e9], columns=["age", "tiny", "huge"])
    y = (X["age"].abs() < 0.6) & (X["tiny"] > -1e-7) | (X["huge"] > 1e9)
    X = X.mask(rng.random(X.shape) < 0.1)
    model = CEEPClassifier(min_support=0.1, min_growth=3, one_sided=one_sided).fit(X, y)
    assert model.patterns_["pattern"].str.contains("< age <=").any()
    for pattern, label, support in model.patterns_[["pattern", "class", "support"]].to_numpy():
        assert X.eval(pattern)[y == label].mean() == pytest.approx(support)


def test_a_date_column_is_cut_at_dates():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60)})
    patterns = CEEPClassifier().fit(X, X["day"] >= "2024-02-01").patterns_["pattern"]
    assert patterns.str.match(r"day (<=|>) 2024-01-31").tolist() == [True, True]
