import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.model_selection import StratifiedKFold, cross_val_score

from skstream_ep import (
    BCEPClassifier,
    CAEPClassifier,
    CBAClassifier,
    CEEPClassifier,
    CMARClassifier,
    CPARClassifier,
    JEPClassifier,
)
from skstream_ep.patterns import ceep
from tests.patterns.naive_patterns import (
    adjusted_weights,
    as_proba,
    ceep_scores,
    essential_patterns,
    item_sets,
    listed,
    random_table,
)

every_kind = pytest.mark.parametrize("kind", [CEEPClassifier, CAEPClassifier, JEPClassifier])


def test_the_worked_example_of_the_thesis():
    rows = np.arange(1000)
    X = pd.DataFrame(
        {
            "X1": np.where(np.append(rows < 900, rows < 450), "yes", None),
            "X2": np.where(np.append(rows < 1, rows < 300), "yes", None),
        }
    )
    model = CEEPClassifier(min_support=0.01, min_growth=2, max_rounds=0)
    model.fit(X, np.repeat(["C1", "C2"], 1000))
    assert model.patterns_.to_numpy().tolist() == [
        ["X1 = yes", "C1", 0.9, 2, 1],
        ["X2 = yes", "C2", 0.3, pytest.approx(300), 1],
    ]
    np.testing.assert_allclose(2 * model.predict_proba(X[:1]), [[0.670, 1.330]], atol=5e-4)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("delta", "max_rounds"), [(1, 0), (0.3, 1), (0.3, 4), (2.7, 4)])
def test_ceep_weights_and_scores_equal_the_reference(n_classes, delta, max_rounds):
    X, y = random_table(3, 200, n_classes=n_classes)
    model = CEEPClassifier(min_support=0.05, min_growth=1.5, delta=delta, max_rounds=max_rounds)
    patterns = essential_patterns(X[:100], y[:100], 0.05, 1.5)
    weights = dict.fromkeys(patterns, 1.0)
    for stop in (100, 200):
        rows = slice(stop - 100, stop)
        model.partial_fit(X[rows], y[rows])
        weights = adjusted_weights(patterns, weights, X[rows], y[rows], y[:stop], delta, max_rounds)
        found = {key: weight for key, (weight,) in listed(model.patterns_, "weight").items()}
        assert found == pytest.approx(weights)
    assert (max(weights.values()) > 1) == (max_rounds > 0)
    expected = as_proba(ceep_scores(patterns, X, model.classes_, weights), y)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_pooled_patterns_and_logistic_weights_equal_the_reference(n_classes):
    X, y = random_table(3, 350, n_classes=n_classes)
    model = CEEPClassifier(min_support=0.05, max_rounds=0).fit(X[:200], y[:200])
    levels = [
        essential_patterns(X[:200], y[:200], 0.05, growth, complements=False)
        for growth in (1.5, 2.2, 3.5, 7, 20, np.inf)
    ]
    pooled = {key: values for level in levels for key, values in level.items()}
    assert listed(model.patterns_, "weight").keys() == pooled.keys()
    matches = np.array([[itemset <= row for itemset, _ in pooled] for row in item_sets(X)])
    own = np.array([label for _, label in pooled])[:, None] == model.classes_
    odds = np.array([1 - 1 / (growth + 1) for _, growth in pooled.values()])
    weight = np.array([sum(key in level for level in levels) for key in pooled])
    weight = n_classes * weight / (matches[:200] @ (weight * odds)).mean()
    truth = y[:, None] == model.classes_
    intercept = 0.3 * np.log(truth[:200].sum(axis=0) + 0.5)

    def proba(rows):
        return softmax(matches[rows] * weight * odds @ own + intercept, axis=1)

    np.testing.assert_allclose(model.predict_proba(X), proba(slice(None)), atol=1e-5)
    step = 20 * np.sqrt(n_classes / 2)
    for rows in (slice(200, 264), slice(264, 328), slice(328, 350)):
        residual = truth[rows] - proba(rows)
        asked = (matches[rows].T @ residual)[own] / (matches[rows].sum(axis=1).mean() + 1)
        weight = np.maximum(0, weight + step * asked / (matches[rows].sum(axis=0) + 2))
        intercept += step * residual.sum(axis=0) / 2560
    model.set_params(max_rounds=3).partial_fit(X[200:], y[200:])
    np.testing.assert_allclose(model.predict_proba(X), proba(slice(None)), atol=1e-5)


def test_by_default_a_longer_pattern_needs_more_rows():
    X, y = random_table(0, 1000, 7)
    table = CEEPClassifier().fit(X, y).patterns_
    hits = table["support"] * table["class"].map(pd.Series(y).value_counts())
    n_more = table["pattern"].str.count(" and ")
    assert n_more.max() >= 2 and (hits >= 10 * n_more - 1e-9).all()
    assert len(CEEPClassifier(min_support=0.01).fit(X, y).patterns_) > len(table)


def test_default_probabilities_are_calibrated_on_a_rare_class():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 4))
    y = rng.random(len(X)) < expit(X[:, 0] + X[:, 1] - 4)
    proba = CEEPClassifier().fit(X[:10_000], y[:10_000]).predict_proba(X[10_000:])[:, 1]
    assert proba.mean() == pytest.approx(y.mean(), rel=0.25)


def test_ties_and_unmatched_rows_go_to_the_larger_class():
    X = pd.DataFrame({"a": ["u"] * 2 + [None] * 6, "b": [None] * 2 + ["v"] * 6})
    model = CEEPClassifier(min_support=0.5, min_growth=2).fit(X, list("SSLLLLLL"))
    asked = pd.DataFrame({"a": ["u", "new"], "b": ["v", None]})
    np.testing.assert_allclose(model.predict_proba(asked), [[0.5, 0.5], [0.75, 0.25]])
    assert model.predict(asked).tolist() == ["L", "L"]


def test_caep_and_jep_scores_equal_the_reference():
    X, y = random_table(5, 150, n_classes=3)
    rows, own = item_sets(X), y[:, None] == np.unique(y)

    def sums(min_growth):
        scores = np.zeros(own.shape)
        patterns = essential_patterns(X, y, 0.01, min_growth, complements=False)
        for (itemset, label), (support, growth) in patterns.items():
            matched = [itemset <= row for row in rows]
            scores[matched, "ABC".index(label)] += support * (1 - 1 / (growth + 1))
        return scores

    medians = [np.median(sums(1.5)[own[:, c], c]) for c in range(3)]
    caep = CAEPClassifier(min_growth=1.5).fit(X, y)
    np.testing.assert_allclose(caep.predict_proba(X), as_proba(sums(1.5) / medians, y), atol=1e-6)
    jep = JEPClassifier(min_support=0.01).fit(X, y)
    np.testing.assert_allclose(jep.predict_proba(X), as_proba(sums(np.inf), y), atol=1e-6)


@pytest.mark.parametrize("kind", [CAEPClassifier, JEPClassifier])
def test_later_blocks_update_the_supports(kind):
    X, y = random_table(2, 400, n_classes=3)
    model = kind().partial_fit(X[:100], y[:100])
    before = listed(model.patterns_, "support")
    after = listed(model.partial_fit(X[100:], y[100:]).patterns_, "support")
    assert after.keys() == before.keys() and after != before
    rows = np.array(item_sets(X))
    for (itemset, label), (support,) in after.items():
        assert support == pytest.approx(np.mean([itemset <= row for row in rows[y == label]]))


@every_kind
def test_patterns_wait_for_a_second_class(kind):
    X = np.random.default_rng(0).normal(np.arange(600) // 400 * 6)[:, None]
    y, model = np.arange(600) // 400, kind()
    for rows in np.split(np.arange(600), 3):
        model.partial_fit(X[rows], y[rows])
    assert model.score(X, y) > 0.98


def uneven_table(n_rows, seed=0):
    """Class 1 has one sharp sign and class 0 many weak ones, so that thresholds matter."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    weak = rng.random((n_rows, 6)) < np.where(y, 0.4, 0.6)[:, None]
    sharp = rng.random(n_rows) < np.where(y, 0.5, 0.02)
    return np.where(np.column_stack([sharp, weak]), "yes", None), y


def test_the_search_comes_close_to_the_best_fixed_threshold():
    (X, y), test = uneven_table(1500), uneven_table(5000, seed=1)
    fixed = [
        CEEPClassifier(min_support=0.01, min_growth=growth).fit(X, y).score(*test)
        for growth in (1.3, 2, 6, 50)
    ]
    assert (
        CEEPClassifier(min_growth="auto").fit(X, y).score(*test)
        > max(fixed) - 0.03
        > np.mean(fixed)
    )


def test_per_class_n_folds_and_random_state_steer_the_search():
    def chosen(**parameters):
        models = [
            CEEPClassifier(min_growth="auto", **parameters).fit(*random_table(seed, 200, 6))
            for seed in range(6)
        ]
        return [tuple(model.min_growth_.values()) for model in models]

    assert any(first != second for first, second in chosen())
    assert all(first == second for first, second in chosen(per_class=False))
    assert chosen(n_folds=2) != chosen()
    assert chosen(random_state=3) == chosen(random_state=3) != chosen(random_state=4)


def test_the_default_tells_two_hundred_classes_apart():
    rng = np.random.default_rng(0)
    y = rng.integers(200, size=5000)
    X = rng.normal(size=(200, 20))[y] + rng.normal(0, 0.5, (5000, 20))
    assert CEEPClassifier().fit(X[:4000], y[:4000]).score(X[4000:], y[4000:]) > 0.55


@pytest.mark.parametrize("kind", [CBAClassifier, CMARClassifier])
def test_a_class_rarer_than_min_support_still_gets_rules(kind):
    X = np.arange(2000)[:, None] % 200
    model = kind(categorical_features=[0]).fit(X, X[:, 0] == 7)
    assert model.predict([[7], [8]]).tolist() == [True, False]


def test_a_large_table_is_searched_on_a_sample_and_mined_whole(monkeypatch):
    monkeypatch.setattr(ceep, "MAX_SEARCH_ROWS", 60)
    X, y = random_table(0, 300)
    y[-1] = "C"
    model = CEEPClassifier(per_class=False, min_growth=2).fit(X, y)
    expected = essential_patterns(X, y, model.min_support_, 2)
    assert listed(model.patterns_, "support").keys() == expected.keys()


@pytest.mark.parametrize("min_growth", ["all", "auto"])
def test_many_classes(min_growth):
    y = np.arange(1200) % 120
    X = pd.DataFrame({"tens": y // 10, "units": y % 10}).astype(str)
    assert CEEPClassifier(min_growth=min_growth).fit(X, y).score(X, y) == 1


@every_kind
def test_rows_score_the_same_in_calls_of_any_length(kind):
    X = np.random.default_rng(0).random((5000, 3))
    model = kind().fit(X, X.sum(axis=1) > 1.5)
    pieces = [model.predict_proba(part) for part in np.split(X, [1, 65, 2200])]
    np.testing.assert_array_equal(np.vstack(pieces), model.predict_proba(X))
    assert model.score(X, X.sum(axis=1) > 1.5) > 0.7


@pytest.mark.parametrize("bad", [{"min_growth": 1}, {"min_support": 0}, {"min_support": 5}])
def test_meaningless_thresholds_are_refused(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        CEEPClassifier(**bad).fit(*random_table(0))


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_accuracy_on_the_sets_of_the_thesis(shared):
    scores = []
    for path in sorted((shared / "data" / "uci").glob("*.parquet")):
        X = pd.read_parquet(path)[:10_000]
        y = X.pop("target")
        folds = list(StratifiedKFold(10, shuffle=True, random_state=0).split(X, y))
        folds = folds[:1] if len(X) > 5000 else folds
        scores.append(cross_val_score(CEEPClassifier(), X, y, cv=folds).mean())
    assert len(scores) == 12
    assert np.mean(scores) >= 0.82


@pytest.mark.parametrize(
    "kind",
    [
        CEEPClassifier,
        CAEPClassifier,
        JEPClassifier,
        CBAClassifier,
        CMARClassifier,
        CPARClassifier,
        BCEPClassifier,
    ],
)
def test_a_late_class_gets_patterns_and_the_old_ones_keep_theirs(kind):
    rng = np.random.default_rng(0)
    y = np.concatenate([rng.integers(2, size=8000), [2], np.zeros(199, int), np.full(300, 2)])
    X = rng.normal(size=(len(y), 3)) + 6 * np.eye(3)[y]
    model = kind().fit(X[:8000], y[:8000]).partial_fit(X[8000:8200], y[8000:8200])
    model.partial_fit(X[8200:8400], y[8200:8400])
    assert model.score(X[8400:], y[8400:]) > 0.9
    assert model.score(X[:8000], y[:8000]) > 0.97
