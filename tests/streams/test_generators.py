import pickle
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KNeighborsClassifier

from skstream_ep.streams import (
    LED,
    RBF,
    SEA,
    Agrawal,
    ConceptSequence,
    Hyperplane,
    Imbalanced,
    Rules,
    Stagger,
    Waveform,
)

GRADUAL = ConceptSequence([SEA(0), SEA(2)], length=3000, width=1000)
STREAMS = [
    *(make() for make in [Hyperplane, SEA, Stagger, Rules, LED, RBF, Waveform, Agrawal]),
    GRADUAL,
    Imbalanced(GRADUAL),
]
every_stream = pytest.mark.parametrize("stream", STREAMS, ids=lambda each: type(each).__name__)


@every_stream
def test_rows_depend_only_on_position_and_seed(stream):
    X, y = stream.take(9000, as_frame=False)
    for size in [7, 4096, 5000]:
        blocks = list(stream.blocks(size, 9000, as_frame=False))
        assert_array_equal(np.vstack([block for block, _ in blocks]), X)
        assert_array_equal(np.concatenate([labels for _, labels in blocks]), y)
    copy = pickle.loads(pickle.dumps(stream))
    assert_array_equal(copy.take(200, start=8100, as_frame=False)[0], X[8100:8300])
    assert not np.array_equal(replace(stream, random_state=1).take(50, as_frame=False)[0], X[:50])
    assert_array_equal(np.unique(y), stream.classes)


@every_stream
def test_noise_changes_its_share_of_labels(stream):
    clean, noisy = (replace(stream, noise=noise).take(8000)[1] for noise in [0, 0.2])
    assert np.mean(clean != noisy) == pytest.approx(0.2, abs=0.02)


def test_an_unseeded_stream_repeats_itself_but_not_another():
    stream = SEA(random_state=None)
    assert_array_equal(stream.take(5)[0], stream.take(5)[0])
    assert not np.array_equal(stream.take(5)[0], SEA(random_state=None).take(5)[0])


def test_blocks_without_a_length_do_not_end():
    assert len(list(islice(SEA().blocks(5000), 30))) == 30


def test_hyperplane_labels_follow_its_weights():
    stream = Hyperplane(n_features=6, n_drifting=3, noise=0)
    X, y = stream.take(5000, start=2_000_000)
    weights = stream.weights(2_000_000 + np.arange(5000))
    assert_array_equal(y, (X * weights).sum(axis=1) >= weights.sum(axis=1) / 2)


def test_hyperplane_weights_move_steadily_and_reverse_only_between_periods():
    stream = Hyperplane(n_drifting=3, magnitude=0.5, period=10, reversal=0.3)
    steps = np.diff(stream.weights(np.arange(30_001)), axis=0).reshape(3000, 10, 10)
    assert_allclose(np.abs(steps[..., :3]), 0.05)
    assert not steps[..., 3:].any()
    headings = np.sign(steps[..., :3])
    assert (headings == headings[:, :1]).all()
    assert np.mean(headings[1:, 0] != headings[:-1, 0]) == pytest.approx(0.3, abs=0.02)


def test_hyperplane_bins_its_features_after_labelling():
    (X, y), (binned, same_y) = Hyperplane().take(500), Hyperplane(n_values=4).take(500)
    assert all(isinstance(dtype, pd.CategoricalDtype) for dtype in binned.dtypes)
    assert_array_equal(binned.to_numpy(), np.digitize(X, [0.25, 0.5, 0.75]))
    assert_array_equal(y, same_y)


@pytest.mark.parametrize(("concept", "threshold"), list(enumerate([8, 9, 7, 9.5])))
def test_sea(concept, threshold):
    X, y = SEA(concept).take(2000)
    assert_array_equal(y, X[:, 0] + X[:, 1] <= threshold)


@pytest.mark.parametrize(
    ("stream", "query"),
    [
        (Stagger(0), "size == 'small' and colour == 'red'"),
        (Stagger(1), "colour == 'green' or shape == 'circle'"),
        (Stagger(2), "size != 'small'"),
        (Rules([{"x0": "a", "x1": "bc"}, {"x4": "c"}]), "x0 == 'a' and x1 != 'a' or x4 == 'c'"),
    ],
)
def test_rules(stream, query):
    X, y = stream.take(500)
    assert_array_equal(y, X.eval(query))


def test_drawn_rules_differ_and_are_roughly_balanced():
    streams = [Rules(random_state=seed) for seed in range(10)]
    assert len({str(stream.terms) for stream in streams}) == 10
    assert all(0.3 < stream.take(3000)[1].mean() < 0.7 for stream in streams)


@pytest.mark.parametrize(
    ("stream", "model", "best"),
    [
        (LED(), BernoulliNB(), 0.74),
        (LED(n_features=7, fault_rate=0), BernoulliNB(), 1.0),
        (Waveform(), LogisticRegression(max_iter=500), 0.865),
        (Waveform(n_features=40), LogisticRegression(max_iter=500), 0.865),
    ],
)
def test_signals_have_their_published_best_accuracy(stream, model, best):
    model.fit(*stream.take(8000))
    assert model.score(*stream.take(8000, start=8000)) == pytest.approx(best, abs=0.015)


@pytest.mark.parametrize("make", [LED, Waveform])
def test_swapping_moves_features(make):
    plain, swapped = (make(n_features=24, n_swapped=n).take(100)[0] for n in [0, 2])
    assert_array_equal(swapped, plain[:, [23, 22, *range(2, 22), 1, 0]])


def test_rbf_centres_move_at_their_speed():
    def later_accuracy(stream):
        model = KNeighborsClassifier().fit(*stream.take(1500))
        return model.score(*stream.take(500, start=100_000))

    assert later_accuracy(RBF(n_classes=5, speed=0)) > 0.8
    assert later_accuracy(RBF(n_classes=5, speed=1e-4)) < 0.5
    assert later_accuracy(RBF(n_classes=5, n_centres=2000, speed=0)) < 0.6
    X, _ = RBF(n_features=3, speed=0.1).take(4000, start=10**6)
    assert_allclose(X.mean(axis=0), [0.5] * 3, atol=0.05)


def group_a(concept, salary, commission, age, elevel, car, zipcode, hvalue, hyears, loan):
    def by_age(young, middle, old):
        return young if age < 40 else middle if age < 60 else old

    def band(value, low, width):
        return low * 1000 <= value <= (low + width) * 1000

    schooled = elevel in by_age((0, 1), (1, 2, 3), (2, 3, 4))
    paid = band(salary, by_age(50, 75, 25), 50)
    spare = 2 * (salary + commission) / 3
    equity = 0.1 * hvalue * (hyears - 20) if hyears >= 20 else 0
    return [
        age < 40 or age >= 60,
        paid,
        schooled,
        band(salary, by_age(25, 50, 50) if schooled else by_age(50, 75, 25), 50),
        band(loan, by_age(100, 200, 300) if paid else by_age(200, 300, 100), 200),
        band(salary + commission, by_age(50, 75, 25), 50),
        spare - 0.2 * loan - 20_000 > 0,
        spare - 5000 * elevel - 20_000 > 0,
        spare - 5000 * elevel - 0.2 * loan - 10_000 > 0,
        spare - 5000 * elevel + 0.2 * equity - 10_000 > 0,
    ][concept]


@pytest.mark.parametrize("concept", range(10))
def test_agrawal_functions(concept):
    X, y = Agrawal(concept).take(3000, as_frame=False)
    assert_array_equal(y == 0, [group_a(concept, *row) for row in X])


def test_agrawal_perturbs_numbers_after_labelling():
    (X, y), (moved, same_y) = Agrawal(1).take(2000), Agrawal(1, perturbation=0.1).take(2000)
    assert (moved.salary - X.salary).abs().max() == pytest.approx(6500, rel=0.02)
    assert moved.car.equals(X.car)
    assert_array_equal(y, same_y)


YES, NO = Rules([{}]), Rules([])


def test_concepts_take_turns_and_recur():
    stream = ConceptSequence([NO, YES, YES], length=[100, 30, 20])
    X, y = stream.take(400)
    assert_array_equal(y, np.arange(400) % 150 >= 100)
    assert stream.drift_points(400) == stream.blocks(7, 400).drift_points == [100, 150, 250, 300]
    assert not np.array_equal(X[:100], X[150:250])


def test_gradual_drift_is_a_ramp_centred_on_the_drift_point():
    _, y = ConceptSequence([NO, YES], length=20_000, width=8000).take(28_000)
    ramp = [0] * 8 + [1 / 8, 3 / 8, 5 / 8, 7 / 8] + [1] * 2
    assert_allclose(y.reshape(14, 2000).mean(axis=1), ramp, atol=0.04)


def test_nested_sequences_report_inner_drifts_only_during_their_turn():
    stream = ConceptSequence([ConceptSequence([NO, YES], length=40), NO], length=100)
    assert stream.drift_points(300) == [40, 80, 100, 200, 240, 280]


def test_the_concepts_seeds_change_a_composed_stream():
    first, second = (ConceptSequence([SEA(random_state=seed)]).take(5)[0] for seed in [1, 2])
    assert not np.array_equal(first, second)


def test_imbalance_keeps_concepts_and_drift_points():
    stream = Imbalanced(ConceptSequence([SEA(0), SEA(2)], length=10_000), shares=[49, 1])
    X, y = stream.take(20_000)
    assert y.mean() == pytest.approx(0.02, abs=0.004)
    assert_array_equal(y, X[:, 0] + X[:, 1] <= np.repeat([8, 7], 10_000))
    assert stream.drift_points(20_000) == [10_000]
    assert len(np.unique(X[:, 0])) == len(X)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: SEA(4), "concept"),
        (lambda: SEA(noise=2), "noise"),
        (lambda: SEA().take(0), "n_rows"),
        (lambda: SEA().blocks(0), "block_size"),
        (lambda: Hyperplane(n_drifting=11), "n_drifting"),
        (lambda: RBF(n_classes=51), "n_centres"),
        (lambda: LED(n_swapped=13), "n_swapped"),
        (lambda: Rules([{"x9": "a"}]), "x9"),
        (lambda: ConceptSequence([]), "concepts"),
        (lambda: ConceptSequence([SEA(), LED()]), "same columns"),
        (lambda: ConceptSequence([SEA()], length=[1, 2]), "length"),
        (lambda: ConceptSequence([SEA()], length=10, width=20), "width"),
        (lambda: Imbalanced(LED()), "10 classes"),
        (lambda: Imbalanced(NO).take(1), "no row of class 1"),
    ],
)
def test_bad_settings_are_named(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
