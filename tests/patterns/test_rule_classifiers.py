"""CBA, CMAR, CPAR, BCEP and DeEPs against their definitions, on sets of items."""

from fractions import Fraction
from itertools import combinations
from math import log

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from skstream_ep import (
    BCEPClassifier,
    CBAClassifier,
    CMARClassifier,
    CPARClassifier,
    DeEPsClassifier,
)
from tests.patterns.naive_patterns import (
    as_proba,
    essential_patterns,
    item_sets,
    listed,
    random_table,
)

tables = pytest.mark.parametrize(("seed", "n_classes"), [(0, 2), (1, 2), (2, 3), (3, 3), (4, 4)])


def covers(itemset, rows):
    return np.array([itemset <= row for row in rows])


def all_rules(X, y, min_support, min_confidence):
    """Every class association rule, by precedence. Full ties go by order of first appearance."""
    rows = item_sets(X)
    items = [f"{name} = {value}" for name in X for value in X[name].dropna().unique()]
    itemsets = {
        frozenset(part)
        for row in rows
        for n in range(len(row))
        for part in combinations(row, n + 1)
    }
    ranked = []
    for itemset in itemsets:
        cover = covers(itemset, rows)
        for place, label in enumerate(pd.unique(y)):
            hits = int((cover & (y == label)).sum())
            confidence = Fraction(hits, int(cover.sum()))
            if hits >= min_support * len(y) and confidence >= min_confidence:
                rank = (-confidence, -hits, len(itemset), sorted(map(items.index, itemset)), place)
                ranked.append((rank, itemset, label))
    return [(itemset, label) for _, itemset, label in sorted(ranked)]


def by_coverage(rules, rows, y, depth):
    times, kept = np.zeros(len(y)), []
    for itemset, label in rules:
        cover = covers(itemset, rows)
        if (cover & (y == label) & (times < depth)).any():
            kept.append((itemset, label))
            times += cover
    return kept


def first_match(rules, row, default):
    return next((label for itemset, label in rules if itemset <= row), default)


@tables
def test_cba_builds_the_list_of_the_m1_algorithm(seed, n_classes):
    X, y = random_table(seed, 150, 5, n_classes)
    rows, lists = item_sets(X), []
    rules = by_coverage(all_rules(X, y, 0.03, 0.5), rows, y, 1)
    for n in range(len(rules) + 1):
        left = [
            label for row, label in zip(rows, y, strict=True) if not first_match(rules[:n], row, 0)
        ]
        default = max("ABCD", key=lambda label: (left.count(label), (y == label).sum()))
        predicted = [first_match(rules[:n], row, default) for row in rows]
        lists.append(((predicted != y).sum(), n, predicted))
    _, n, predicted = min(lists)
    model = CBAClassifier(min_support=0.03).fit(X, y)
    assert list(listed(model.patterns_, "weight")) == rules[:n] != []
    assert model.predict(X).tolist() == predicted
    assert model.explain(X)["row"].tolist() == list(range(150))


def test_cba_follows_its_rules_when_later_blocks_reorder_them():
    X, y = random_table(2, 400, 5, 3)
    model = CBAClassifier(min_confidence=0.3).partial_fit(X[:100], y[:100])
    before = list(listed(model.patterns_, "weight"))
    rules, rows = listed(model.partial_fit(X[100:], y[100:]).patterns_, "weight"), item_sets(X)
    assert list(rules) != before and model.patterns_["weight"].is_monotonic_decreasing
    for (itemset, label), (weight,) in rules.items():
        assert weight == pytest.approx(np.mean(y[covers(itemset, rows)] == label))
    for row, predicted in zip(rows, model.predict(X), strict=True):
        assert first_match(rules, row, predicted) == predicted


@tables
def test_cmar_prunes_and_votes_by_weighted_chi_squared(seed, n_classes):
    X, y = random_table(seed, 150, 5, n_classes)
    rows, ranked, weights = item_sets(X), all_rules(X, y, 0.03, 0.5), {}
    for rank, (itemset, label) in enumerate(ranked):
        if any(other < itemset and same == label for other, same in ranked[:rank]):
            continue
        cover, inside, n = covers(itemset, rows), y == label, len(y)
        actual = chi2_contingency(pd.crosstab(cover, inside), correction=False).statistic
        p, c = cover.sum(), inside.sum()
        e = 1 / (p * c) + 1 / (p * (n - c)) + 1 / ((n - p) * c) + 1 / ((n - p) * (n - c))
        if actual >= 3.841 and inside[cover].mean() > inside.mean():
            weights[itemset, label] = actual**2 / ((min(p, c) - p * c / n) ** 2 * n * e)
    kept = {rule: weights[rule] for rule in by_coverage(weights, rows, y, 4)}
    model = CMARClassifier(min_support=0.03).fit(X, y)
    assert {rule: w for rule, (w,) in listed(model.patterns_, "weight").items()} == pytest.approx(
        kept
    )
    scores = [
        sum(w * covers(i, rows) * (c == k) for (i, c), w in kept.items()) for k in model.classes_
    ]
    np.testing.assert_allclose(model.predict_proba(X), as_proba(np.array(scores).T, y), atol=1e-6)


def foil_rules(X, y, label):
    rows, weight, found = item_sets(X), 1.0 * (y == label), set()
    items = [f"{name} = {value}" for name in X for value in X[name].dropna().unique()]

    def gain(rule, item):
        before, after = covers(rule, rows), covers(rule | {item}, rows)
        p, n = weight[before].sum(), (y[before] != label).sum()
        new_p, new_n = weight[after].sum(), (y[after] != label).sum()
        return new_p * (log(new_p / (new_p + new_n)) - log(p / (p + n))) if new_p else 0

    def grow(rule):
        gains = {item: gain(rule, item) for item in items}
        if (best := max(gains.values())) >= 0.7:
            for item in sorted(items, key=lambda item: -round(gains[item], 9)):
                if gains[item] >= 0.99 * best:
                    grow(rule | {item})
        elif rule:
            found.add((rule, label))
            weight[covers(rule, rows)] *= 2 / 3
        return best >= 0.7

    while weight.sum() > 0.05 * (y == label).sum() and grow(frozenset()):
        pass
    return found


@tables
def test_cpar_grows_foils_rules_and_averages_the_best(seed, n_classes):
    X, y = random_table(seed, 150, 5, n_classes)
    model, rows = CPARClassifier(n_rules=2).fit(X, y), item_sets(X)
    rules = set().union(*(foil_rules(X, y, label) for label in model.classes_))
    assert listed(model.patterns_, "weight").keys() == rules
    scores = np.zeros((len(y), n_classes))
    for c, label in enumerate(model.classes_):
        matched = [[] for _ in rows]
        for cover in (covers(itemset, rows) for itemset, own in rules if own == label):
            for r in np.flatnonzero(cover):
                matched[r].append(((y[cover] == label).sum() + 1) / (cover.sum() + n_classes))
        scores[:, c] = [np.mean(sorted(accuracies)[-2:] or [0]) for accuracies in matched]
    np.testing.assert_allclose(model.predict_proba(X), as_proba(scores, y), atol=1e-6)


def test_cpar_stops_at_its_budget_and_says_so():
    X = np.random.default_rng(0).normal(size=(2000, 10))
    model = CPARClassifier(max_candidates=3000).fit(X, X.sum(axis=1) > 0)
    assert model.truncated_ and model.n_candidates_ < 6000
    assert not CPARClassifier().fit(X, X.sum(axis=1) > 0).truncated_


@tables
def test_bcep_multiplies_the_patterns_that_cover_a_row(seed, n_classes):
    X, y = random_table(seed, 400, 5, n_classes)
    model = BCEPClassifier(min_growth=2, max_length=4, smoothing=5, coverage=10**6).fit(
        X[:200], y[:200]
    )
    essential = essential_patterns(X[:200], y[:200], 0.01, 2, 4, complements=False)
    long = {
        key for key, (support, _) in essential.items() if support * (y[:200] == key[1]).sum() > 4.5
    }
    order = list(listed(model.partial_fit(X[200:], y[200:]).patterns_, "weight"))
    assert {key for key in order if len(key[0]) > 1} == {key for key in long if len(key[0]) > 1}
    rows, own = item_sets(X), y[:, None] == model.classes_

    def support(itemset):
        cover = covers(itemset, rows)
        return (
            (own[cover].sum(axis=0) + 5 * own.mean(axis=0))
            / (cover.sum() + 5)
            * cover.mean()
            / own.mean(axis=0)
        )

    for row, proba in zip(rows[:40], model.predict_proba(X), strict=False):
        product, taken = own.sum(axis=0) + 1.0, frozenset()
        for itemset, _ in order:
            if itemset <= row and not itemset <= taken:
                product *= support(itemset) / support(itemset & taken)
                taken |= itemset
        assert taken == row
        np.testing.assert_allclose(proba, product / product.sum())


def test_bcep_without_patterns_is_naive_bayes():
    from sklearn.naive_bayes import CategoricalNB

    rng = np.random.default_rng(0)
    y = rng.integers(3, size=900)
    X = (rng.integers(4, size=(900, 4)) + y[:, None] * (rng.random((900, 4)) < 0.4)).clip(0, 3)
    model = BCEPClassifier(max_length=1, smoothing=1e-9, categorical_features=[0, 1, 2, 3])
    expected = CategoricalNB(alpha=1e-9).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(model.fit(X, y).predict_proba(X), expected, atol=1e-3)


@tables
def test_deeps_counts_the_rows_that_hold_a_jumping_subset_of_the_query(seed, n_classes):
    X, y = random_table(seed, 170, 6, n_classes)
    stored, labels = item_sets(X[:140]), y[:140]
    model = DeEPsClassifier().fit(X[:140], labels)
    scores, minimal = np.zeros((30, n_classes)), []
    for r, row in enumerate(item_sets(X[140:])):
        subsets = [frozenset(part) for n in range(len(row)) for part in combinations(row, n + 1)]
        jumping = [s for s in subsets if len(set(labels[covers(s, stored)])) == 1]
        supports = sum((covers(s, stored) for s in jumping), np.zeros(140)) > 0
        scores[r] = [supports[labels == label].mean() for label in model.classes_]
        minimal.append([s for s in jumping if not any(other < s for other in jumping)])
    np.testing.assert_allclose(model.predict_proba(X[140:]), as_proba(scores, labels), atol=1e-6)
    told = model.explain(X[140:], None).dropna()
    assert len(told) > 10
    for r, pattern, label, support in told[["row", "pattern", "class", "support"]].to_numpy():
        itemset = frozenset(pattern.split(" and "))
        assert itemset in minimal[r]
        assert support == pytest.approx(covers(itemset, stored)[labels == label].mean())


def test_deeps_takes_near_numbers_as_one_item():
    X, y = np.array([0.0, 10, 20, 30, 50, 90, 100])[:, None], list("aaabbbb")
    model = DeEPsClassifier(radius=0.12).fit(X, y)
    told = model.explain([[5], [25], [95]])
    assert told["pattern"].fillna("").tolist() == ["-7 < x0 <= 17", "", "83 < x0 <= 107"]
    np.testing.assert_allclose(told["support"], [2 / 3, np.nan, 2 / 4])
    assert told["prediction"].tolist() == ["a", "b", "b"]


def test_deeps_chooses_a_radius_and_forgets_rows_past_its_window():
    rng = np.random.default_rng(0)
    X = rng.random((1500, 1))
    y = (X[:, 0] * 12).astype(int) % 2
    model = DeEPsClassifier(window_size=500).fit(X[:1000], y[:1000])
    assert model.radius_ < 0.04 and model.score(X[1000:], y[1000:]) > 0.75
    assert model.partial_fit(X[:500], 1 - y[:500]).score(X[1000:], 1 - y[1000:]) > 0.75
