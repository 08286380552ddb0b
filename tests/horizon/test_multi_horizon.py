"""MultiHorizonClassifier through its public face."""

import pickle
import threading

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.metrics import balanced_accuracy_score, recall_score

from skstream_ep import MultiHorizonClassifier
from skstream_ep.horizon._panel import EXPERTS
from skstream_ep.horizon.experts.forest import RandomTrees
from skstream_ep.streams import Agrawal, ConceptSequence, Hyperplane

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def model_of(**parameters):
    return MultiHorizonClassifier(random_state=0, **parameters)


def block_accuracies(model, X, y, size):
    accuracies = []
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        accuracies.append(model.score(X[rows], y[rows]) if start else np.nan)
        model.partial_fit(X[rows], y[rows])
    return np.array(accuracies)


def checkerboards(concepts, seed=0):
    """Concept k is a checkerboard on features 2k and 2k + 1, which takes many rows to learn."""
    X = np.random.default_rng(seed).random((len(concepts), 6))
    cells = (3 * X).astype(int)
    rows = np.arange(len(concepts))
    return X, (cells[rows, 2 * concepts] + cells[rows, 2 * concepts + 1]) % 2


def rare_stream(n_rows):
    rng = np.random.default_rng(0)
    y = rng.random(n_rows) < 0.04
    return rng.normal(size=(n_rows, 5)) + y[:, None] * [1.5, 1, 0, 0, 0], np.where(y, "yes", "no")


def test_a_concept_that_returns_is_recalled_not_relearned():
    X, y = checkerboards(np.repeat([0, 1, 0], [4000, 4000, 1000]))
    model = model_of()
    accuracies = block_accuracies(model, X, y, 200)
    assert model.drift_points_ == pytest.approx([4000, 8000], abs=40)
    assert model.n_concepts_ == 2
    assert accuracies[21] < accuracies[41] - 0.08
    assert accuracies[41] > 0.9


def test_one_block_after_a_change_the_new_rule_is_followed():
    concepts = [Agrawal(concept, perturbation=0.05) for concept in (1, 2)]
    X, y = ConceptSequence(concepts, length=10_000, random_state=0).take(12_000)
    assert block_accuracies(model_of(), X, y, 1000)[11] > 0.95


@pytest.mark.parametrize(
    ("lengths", "is_foreseen"), [([1000] * 5, True), ([1000, 1600, 600, 1200, 600], False)]
)
def test_a_return_is_foreseen_only_if_concepts_take_turns_like_clockwork(lengths, is_foreseen):
    X = np.random.default_rng(0).random((5000, 2))
    y = (X[:, 0] > 0.5) ^ np.repeat([False, True, False, True, False], lengths)
    accuracies = block_accuracies(model_of(), X, y, 200)
    firsts = np.cumsum(lengths)[:-1] // 200
    assert (accuracies[firsts[2:]] > 0.9).tolist() == [is_foreseen] * 2
    assert np.delete(accuracies, [0, *firsts]).min() > 0.9


def test_a_class_is_still_known_after_long_bursts_of_others():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2, 0, 1, 0, 1, 2], [2000, 2000, 500, 3000, 3000, 2000, 2000, 500])
    X = rng.normal(size=(len(y), 4)) + 6 * np.eye(4)[y]
    assert block_accuracies(model_of(), X, y, 500)[-1] > 0.95


def test_the_long_memory_rests_under_drift_and_works_on_a_steady_table():
    moving = model_of().fit(*Hyperplane(n_drifting=10, magnitude=0.3).take(12_000))
    assert moving._ensemble.panel.long_memory.is_resting
    rng = np.random.default_rng(0)
    X = rng.normal(size=(24_000, 20))
    y = np.sin(2 * X).sum(axis=1) + rng.logistic(size=24_000) > 0
    steady = model_of(window_size=4000).fit(X[:20_000], y[:20_000])
    assert steady.horizon_weights_["long"].iloc[-1] > 0.5
    assert steady.score(X[20_000:], y[20_000:]) > 0.8


def test_a_steady_stream_raises_no_change():
    X, y = Hyperplane(magnitude=0, noise=0.1).take(30_000)
    model = model_of().fit(X, y)
    assert model.drift_points_ == []
    assert model.n_concepts_ == 1


def test_the_archive_is_bounded():
    X = np.random.default_rng(0).random((12_000, 12))
    y = X[np.arange(12_000), np.arange(12_000) // 1000] > 0.5
    model = model_of(block_size=200, budget=0.5).fit(X, y)
    assert len(model.drift_points_) >= 10
    assert model.n_concepts_ == 7


def test_weight_goes_to_the_horizon_that_suits_the_stream():
    moving = model_of().fit(*Hyperplane(n_drifting=10, magnitude=0.3).take(15_000))
    steady = model_of().fit(*checkerboards(np.zeros(15_000, int)))
    assert moving.horizon_weights_["short"].iloc[-1] > 0.4
    assert moving.horizon_weights_["long"].iloc[-1] < 0.05
    assert steady.expert_weights_["short_linear"].iloc[-1] < 0.3
    assert steady.horizon_weights_["long"].iloc[-1] > 0.15
    assert list(steady.horizon_weights_.index) == list(range(1000, 15_001, 1000))
    np.testing.assert_allclose(steady.horizon_weights_.sum(axis=1), 1)


def test_importances_follow_the_concept():
    X, y = checkerboards(np.repeat([0, 2], [3000, 9000]))
    model = model_of(window_size=2000, block_size=500).partial_fit(X[:3000], y[:3000])
    assert model.feature_importances_[:2].sum() > 0.8
    assert model.partial_fit(X[3000:], y[3000:]).feature_importances_[4:].sum() > 0.8
    assert model.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize("n_rows", [1, 3000])
def test_the_plot_stacks_the_horizons_and_marks_the_changes(n_rows):
    X, y = checkerboards(np.repeat([0, 1], 1500))
    ax = model_of(block_size=10, budget=0.3).fit(X[:n_rows], y[:n_rows]).plot_horizons()
    labels = {text.get_text() for text in ax.get_legend().get_texts()}
    assert labels == {"short", "middle", "concept", "long", *["change"] * (n_rows > 1)}
    assert ax.get_xlim()[1] == n_rows
    plt.close(ax.figure)
    with pytest.raises(NotFittedError):
        model_of().plot_horizons()


def test_class_weight_trades_accuracy_for_the_rare_class():
    X, y = rare_stream(12_000)
    plain, tilted, balanced = (
        model_of(class_weight=weight).fit(X[:6000], y[:6000]).predict(X[6000:])
        for weight in (None, {"yes": 5, "not yet seen": 2}, "balanced")
    )
    recalls = [recall_score(y[6000:], p, pos_label="yes") for p in (plain, tilted, balanced)]
    assert recalls[0] + 0.1 < recalls[1] < recalls[2] - 0.1
    assert balanced_accuracy_score(y[6000:], balanced) > 0.78  # the Bayes rule gets 0.816
    assert np.mean(plain == y[6000:]) > 0.955


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"class_weight": {"yes": -1}}, "not negative"),
        ({"class_weight": {"yes": np.nan}}, "finite"),
        ({"class_weight": {1: 2}}, "labels are like 'no'"),
        ({"experts": ["forest"]}, "experts must name"),
        ({"experts": []}, "experts must name"),
        ({"window_size": 10}, "window_size"),
    ],
)
def test_a_bad_parameter_is_named_and_changes_nothing(parameters, cause):
    X, y = rare_stream(300)
    model = model_of().fit(X, y).set_params(**parameters)
    before = joblib.hash(model)
    with pytest.raises(ValueError, match=cause):
        model.partial_fit(X, y)
    assert joblib.hash(model) == before


@pytest.mark.parametrize("name", EXPERTS)
def test_each_expert_learns_alone(name):
    X, y = Hyperplane(n_features=3, magnitude=0, noise=0).take(6000)
    model = model_of(experts=[name]).fit(X[:5000], y[:5000])
    assert list(model.expert_weights_) == [name]
    assert model.horizon_weights_[EXPERTS[name].horizon].eq(1).all()
    assert model.score(X[5000:], y[5000:]) > 0.88


def test_experts_left_out_have_no_say():
    X, y = checkerboards(np.zeros(4000, int))
    linear = model_of(experts=["short_linear", "additive"]).fit(X[:3000], y[:3000])
    assert linear.score(X[3000:], y[3000:]) < 0.62


@pytest.mark.parametrize(
    "pair", [({"budget": 0.1}, {"budget": 2}), ({"window_size": 400}, {"window_size": 4000})]
)
def test_more_budget_or_window_buys_accuracy_with_memory(pair):
    X, y = checkerboards(np.zeros(6000, int))
    small, large = (model_of(**parameters).fit(X[:4000], y[:4000]) for parameters in pair)
    assert 1 - small.score(X[4000:], y[4000:]) > 1.3 * (1 - large.score(X[4000:], y[4000:]))
    assert 2 * len(pickle.dumps(small)) < len(pickle.dumps(large))


@pytest.mark.parametrize("scale", [2.0**-60, 2.0**40])
def test_the_scale_of_sample_weights_changes_nothing(scale):
    X, y = rare_stream(2500)
    weight = np.random.default_rng(0).uniform(0.1, 3, 2500)
    one, other = (model_of().fit(X, y, weight * s).predict_proba(X) for s in (1, scale))
    np.testing.assert_array_equal(one, other)


def test_wild_sample_weights_leave_finite_probabilities():
    X, y = rare_stream(3000)
    weight = 10.0 ** np.random.default_rng(0).uniform(-29, 15, 3000)
    model = model_of(block_size=100, class_weight="balanced").fit(X, y, weight)
    assert np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize(
    ("n_jobs", "budget", "on_threads"), [(1, 4, False), (2, 1, False), (2, 4, True)]
)
def test_n_jobs_starts_threads_only_for_long_steps(n_jobs, budget, on_threads, monkeypatch):
    threads, take_in = set(), RandomTrees.take_in

    def spy(*arguments):
        threads.add(threading.current_thread())
        take_in(*arguments)

    monkeypatch.setattr(RandomTrees, "take_in", spy)
    model_of(n_jobs=n_jobs, budget=budget).partial_fit(*rare_stream(2000))
    assert (threads != {threading.current_thread()}) == on_threads


def test_a_row_gets_the_same_answer_in_any_call():
    X, y = rare_stream(4500)
    model = model_of().fit(X[:2000], y[:2000])
    rows = [0, 1999, 2000, 4499]
    alone = np.vstack([model.predict_proba(X[[row]]) for row in rows])
    np.testing.assert_allclose(model.predict_proba(X)[rows], alone, atol=1e-6)


def test_many_classes_and_many_features():
    rng = np.random.default_rng(0)
    y = rng.integers(60, size=2000)
    X = rng.normal(size=(2000, 400))
    X[:, -20:] += 2 * rng.normal(size=(60, 20))[y]
    model = model_of(block_size=500, budget=0.3).fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > 0.9


def test_memory_stays_under_64_mib_with_a_full_archive():
    X = np.random.default_rng(0).random((45_000, 10))
    y = X[np.arange(45_000), np.arange(45_000) // 4500] > 0.5
    model = model_of().fit(X, y)
    assert model.n_concepts_ == 7
    assert len(pickle.dumps(model)) < 64 * 2**20


def test_electricity(shared):
    X = pd.read_parquet(shared / "data" / "streams" / "electricity.parquet")
    y = X.pop("target")
    assert np.nanmean(block_accuracies(model_of(), X, y, 500)) > 0.783
