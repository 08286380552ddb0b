import pickle
from itertools import pairwise

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.tree import DecisionTreeClassifier

from skstream_ep import FCDClassifier, ReProClassifier
from skstream_ep.recurring._archive import ConceptArchive, StoredConcept
from skstream_ep.streams import LED, SEA, ConceptSequence, Rules

PAPER = [0, 1] * 5 + [2, 0] * 4
both = pytest.mark.parametrize("kind", [FCDClassifier, ReProClassifier])


def segments(order, seed=0, length=1000):
    concepts = [Rules(random_state=1000 * seed + number) for number in order]
    return ConceptSequence(concepts, length, noise=0.05, random_state=seed).take(
        len(order) * length
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_papers_sequence_fed_25_rows_at_a_time(seed):
    X, y = segments(PAPER, seed)
    X = np.column_stack([X[name].cat.codes for name in X])
    model, errors = FCDClassifier(categorical_features=range(5)), 0
    for i in range(25, len(y), 25):
        model.partial_fit(X[i - 25 : i], y[i - 25 : i])
        errors += np.sum(model.predict(X[i : i + 25]) != y[i : i + 25])
    assert errors / len(y) < 0.1
    assert model.n_concepts_ == 3
    assert model.is_frequency_based_


@both
@pytest.mark.parametrize("seed", range(3, 8))
def test_history_transitions_and_positions(kind, seed):
    model = kind().fit(*segments(PAPER, seed))
    assert model.concept_history_ == PAPER
    assert model.concepts_.tolist() == [0, 1, 2]
    assert model.current_concept_ == 0
    assert model.transition_matrix_.tolist() == [[0, 5, 3], [4, 0, 1], [4, 0, 0]]
    starts = 1000 * np.arange(18)
    np.testing.assert_allclose(model.concept_spans_, np.c_[starts, starts + 1000], atol=80)
    delays = np.array(model.drift_points_) - starts[1:]
    assert delays.min() > 0 and np.median(delays) < 80


def test_a_concept_learns_from_all_its_visits():
    X = np.random.default_rng(0).integers(3, size=(12_000, 5))
    y = (np.arange(12_000)[:, None] // 1000 % 2 == X).sum(axis=1) >= 2
    first, last = (
        FCDClassifier(categorical_features=range(5)).fit(X[:n], y[:n]) for n in (2000, 12_000)
    )
    assert last.concept_history_ == [0, 1] * 6
    assert last.estimators_[0].n_rows_ > 3 * first.estimators_[0].n_rows_
    assert last.estimators_[0].score(X[:1000], y[:1000]) > 0.99


def test_stored_models_answer_for_their_own_concepts():
    model = ReProClassifier().fit(*segments([0, 1, 2]))
    for number, stored in enumerate(model.estimators_):
        assert stored.score(*Rules(random_state=number).take(500)) > 0.95
    assert model.estimator_ is stored


@pytest.mark.parametrize("seed", range(3))
def test_on_unrelated_concepts_fcd_says_no_and_trains_and_stores_less(seed):
    X, y = segments(range(18), seed)
    fcd, repro = FCDClassifier().fit(X, y), ReProClassifier().fit(X, y)
    assert not fcd.is_frequency_based_
    assert not fcd.transition_matrix_.any()
    assert fcd.n_fits_ < 0.8 * repro.n_fits_
    assert fcd.n_concepts_ == 13 < repro.n_concepts_ == fcd.n_concepts_found_
    assert len(pickle.dumps(fcd)) < len(pickle.dumps(repro))


def test_n_fits_counts_the_estimators_fits(monkeypatch):
    fits, fit = [], DecisionTreeClassifier.fit
    monkeypatch.setattr(DecisionTreeClassifier, "fit", lambda *a: fits.append(1) or fit(*a))
    model = ReProClassifier(DecisionTreeClassifier(min_samples_leaf=5), random_state=0)
    model.fit(*segments([0, 1, 0, 1]))
    assert model.concept_history_ == [0, 1, 0, 1]
    assert 0 <= model.n_fits_ - len(fits) <= 5  # class shares stand in on rows of one class


@pytest.mark.parametrize(
    "stream", [Rules(noise=0.05), Rules(noise=0.3), Rules(), SEA(noise=0.1), LED()], ids=str
)
def test_a_stationary_stream_raises_no_trigger(stream):
    model = FCDClassifier().fit(*stream.take(100_000))
    assert model.drift_points_ == []
    assert model.concept_history_ == [0]
    assert not model.is_frequency_based_


def test_the_papers_frequencies():
    model, archive = FCDClassifier().fit(*segments([0], length=100)), ConceptArchive()
    for number in [0, 1, 2] * 7 + [0, 1] * 2 + [0, *range(3, 17)]:
        archive = archive.visited(StoredConcept(number, None, 0, None), 0, (0, 0), 99)
    model._archive = archive
    assert model.frequencies_.round(3).tolist() == [0.588, 0.529, 0.412] + [0.059] * 14
    assert model.is_frequency_based_


def test_three_concepts_without_a_repeat_are_not_frequency_based():
    assert not FCDClassifier().fit(*segments([0, 1, 2])).is_frequency_based_
    assert FCDClassifier().fit(*segments([0, 1, 2, 0])).is_frequency_based_


@pytest.mark.parametrize("cycle", [2, 10])
def test_a_stream_that_starts_to_recur_late_is_noticed(cycle):
    X, y = segments([*range(20), *[*range(20, 20 + cycle)] * (40 // cycle)], length=800)
    model = FCDClassifier().partial_fit(X[:16_000], y[:16_000])
    assert not model.is_frequency_based_
    assert model.partial_fit(X[16_000:], y[16_000:]).is_frequency_based_
    assert model.transition_matrix_.any()


def test_frequency_threshold_max_history_and_max_error_turn_the_verdict():
    X, y = segments([0, 1, 0, 1, 2, 3, 4])
    model = FCDClassifier().fit(X, y)
    assert model.is_frequency_based_
    assert 0.05 < model.error_rate_ < 0.1
    for parameter in ({"frequency_threshold": 0.5}, {"max_history": 4}, {"max_error": 0.05}):
        assert not FCDClassifier(**parameter).fit(X, y).is_frequency_based_


def test_a_clear_successor_is_taken_without_training():
    X, y = segments([0, 1, 2] * 3)
    model = ReProClassifier().partial_fit(X[:8000], y[:8000])
    n_fits = model.n_fits_
    model.partial_fit(X[8000:8100], y[8000:8100])
    assert model.current_concept_ is None
    assert model.estimator_ is model.estimators_[2]
    assert model.n_fits_ == n_fits


def test_an_unexpected_concept_overrules_the_likely_successor():
    X, y = segments([2, 0, 1, 0, 1, 0, 2])
    model = ReProClassifier().partial_fit(X[:6100], y[:6100])
    assert model.estimator_ is model.estimators_[0]


@both
def test_the_store_is_bounded(kind):
    model = kind(max_concepts=3).fit(*segments([0, 1, 0, 2, 3, 1]))
    assert model.concept_history_ == [0, 1, 0, 2, 3, 4]
    assert model.concepts_.tolist() == [2, 3, 4]
    assert model.transition_matrix_.tolist() == [[0, 1, 0], [0, 0, 1], [0, 0, 0]]
    assert kind(max_concepts=1).fit(*segments([0, 1, 0])).concepts_.tolist() == [2]


def test_a_lower_trigger_threshold_reacts_sooner():
    X, y = segments([0, 1])
    points = [FCDClassifier(trigger_threshold=t).fit(X, y).drift_points_[0] for t in (10, 18, 50)]
    assert all(a < b for a, b in pairwise([1000, *points]))


def test_concepts_shorter_than_stable_size_are_not_stored():
    X, y = segments([0, 1, 0, 1], length=500)
    assert FCDClassifier().fit(X, y).n_concepts_ == 2
    assert FCDClassifier(stable_size=600).fit(X, y).n_concepts_ == 1


def test_equivalence_threshold_decides_close_calls():
    X, y = segments(PAPER, length=400)
    y = y ^ (np.random.default_rng(0).random(len(y)) < 0.2)
    loose, strict = (ReProClassifier(equivalence_threshold=t).fit(X, y) for t in (0, 1))
    assert loose.n_concepts_found_ < strict.n_concepts_found_


def test_max_train_size_bounds_what_a_model_learns():
    X, y = segments([0], length=9000)
    assert FCDClassifier().fit(X, y).estimator_.n_rows_ == 5000
    assert FCDClassifier(max_train_size=300).fit(X, y).estimator_.n_rows_ == 300


@both
def test_blocks_and_calls_change_nothing_through_drifts(kind):
    X, y = segments([0, 1, 0, 2], length=600)
    y = y + 2 * (np.arange(2400) > 1900)
    whole = kind().partial_fit(X, y)
    for block_size, size in [(1, 7), (25, 333), (None, 400)]:
        model = kind(block_size=block_size)
        for start in range(0, 2400, size):
            model.partial_fit(X[start : start + size], y[start : start + size])
        assert model.drift_points_ == whole.drift_points_
        np.testing.assert_array_equal(model.predict_proba(X), whole.predict_proba(X))


def test_the_plot_has_a_bar_for_each_visit():
    model = FCDClassifier().fit(*segments([0, 1, 0]))
    ax = model.plot_concepts(Figure().subplots())
    bars = [(bar.get_x(), bar.get_x() + bar.get_width(), bar.get_center()[1]) for bar in ax.patches]
    np.testing.assert_allclose(bars, np.c_[model.concept_spans_, [0, 1, 0]], atol=1e-9)
    assert len(ax.collections[0].get_segments()) == 2
