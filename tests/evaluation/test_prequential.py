import pickle
import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from joblib import parallel_config
from numba.core.compiler_lock import global_compiler_lock
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, GaussianNB

from skstream_ep import AWEClassifier, HoeffdingTreeClassifier, prequential
from skstream_ep.evaluation import METRICS, _clock, _ranking, _schedule, _single_pass
from skstream_ep.streams import LED, SEA, ConceptSequence, Hyperplane, Stagger
from tests.evaluation.doubles import Spy

NUMBERED = np.arange(10.0)[:, None], np.arange(10) % 2


def scores(result):
    return result.summary()[[*METRICS, "rows"]]


def spy_on(*stream, **options):
    return prequential(Spy(), *(stream or NUMBERED), **options).models["spy"]


def test_each_block_is_adapted_to_and_predicted_before_it_is_learned():
    first, second, last = [0, 1, 2, 3], [4, 5, 6, 7], [8, 9]
    assert spy_on(block_size=4).calls_ == [
        ("learn", first),
        *((call, rows) for rows in [second, last] for call in ["adapt", "predict", "learn"]),
    ]
    assert spy_on(block_size=4, adapt=False).rows("adapt") == []


def test_the_model_passed_in_is_not_changed():
    model = GaussianNB()
    fitted = prequential(model, *SEA().take(100)).models["gaussiannb"]
    assert not hasattr(model, "classes_")
    again = prequential(fitted, *SEA().take(50), warm_start=True)
    assert again.summary().rows.iloc[0] == 50
    assert again.models["gaussiannb"].class_count_.sum() == 150
    assert fitted.class_count_.sum() == 100


@pytest.mark.parametrize("delay", [0, 130])
@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        np.ndarray.tolist,
        sparse.csr_array,
        lambda X: pd.DataFrame(X, index=np.arange(len(X))[::-1]),
        lambda X: pl.DataFrame(X, orient="row"),
        lambda X: pa.RecordBatch.from_pandas(pd.DataFrame(X).add_prefix("x")),
    ],
    ids=["array", "list", "sparse", "pandas", "polars", "record batch"],
)
def test_every_form_of_a_stream_scores_the_same(convert, delay):
    X, y = LED().take(530)
    options = {"block_size": 100, "delay": delay}
    expected = scores(prequential(BernoulliNB(), X, y, **options))
    whole = prequential(BernoulliNB(), convert(X), pd.Series(y), **options)
    pieces = ((convert(X[i : i + 70]), y[i : i + 70].tolist()) for i in range(0, 530, 70))
    assert_frame_equal(scores(whole), expected)
    assert_frame_equal(scores(prequential(BernoulliNB(), pieces, **options)), expected)


@pytest.mark.parametrize(
    "options",
    [{"block_size": 100}, {"delay": 50}, {"n_jobs": 2}, {"time": 0, "period": 100}],
    ids=str,
)
@pytest.mark.parametrize("wrap", [np.asarray, lambda X: pd.DataFrame(X, copy=False)])
def test_a_producer_may_refill_one_buffer(options, wrap):
    y = np.random.default_rng(0).integers(2, size=400)

    def refilled():
        rows, labels = np.empty((20, 1)), np.empty(20, dtype=int)
        for start in range(0, 400, 20):
            rows[:, 0], labels[:] = np.arange(start, start + 20), y[start : start + 20]
            yield wrap(rows), labels

    blocks = []
    with parallel_config(backend="threading"):
        result = prequential([Spy(), Spy()], refilled(), on_block=blocks.append, **options)
    learned = np.concatenate(result.models["spy"].rows("learn"))
    assert learned.tolist() == list(range(400 - options.get("delay", 0)))
    assert np.concatenate([block.X for block in blocks]).ravel().tolist() == list(range(400))
    assert_array_equal(np.concatenate([block.y for block in blocks]), y)


class Marker(Spy):
    """Reports a drift at each learned row whose number is a multiple of 1,000."""

    @property
    def drift_points_(self):
        return np.flatnonzero(np.concatenate(self.rows("learn")) % 1000 == 0).tolist()


@pytest.mark.parametrize("max_marks", [2**17, 500])
@pytest.mark.parametrize(
    ("options", "lag"),
    [
        ({}, 0),
        ({"labelled": np.arange(3500) % 5 == 0}, 0),
        ({"labelled": np.arange(3500) % 5 == 0, "delay": 230}, 230),
        ({"time": np.arange(3500) / 10, "delay": 23}, 300),
    ],
)
def test_detected_drifts_are_placed_where_their_labels_arrived(
    monkeypatch, options, lag, max_marks
):
    monkeypatch.setattr(_schedule, "_MAX_MARKS", max_marks)
    rows = np.arange(3500)
    result = prequential(Marker(), rows[:, None], rows % 2, block_size=100, **options)
    late = np.subtract(result.detected_drifts["marker"], np.arange(0, 3500, 1000) + lag)
    assert late.min() >= 0
    assert late.max() <= (0 if max_marks > 3500 else 10)


def test_drifts_from_before_a_warm_start_are_left_out():
    X, y = ConceptSequence([Stagger(0), Stagger(1), Stagger(2)], 1000).take(3000)
    model = AWEClassifier(block_size=100, random_state=0).partial_fit(X[:1550], y[:1550])
    result = prequential({"m": model}, X[1550:], y[1550:], warm_start=True)
    earlier, *_, later = result.models["m"].drift_points_
    assert earlier < 1550 < later
    assert result.detected_drifts["m"][-1] == later - 1550
    assert min(result.detected_drifts["m"]) >= 450


def test_own_classifiers_predict_once_a_block_and_meet_classes_as_they_come(monkeypatch):
    X, y = Hyperplane().take(900)
    y = np.where(X[:, 0] + (np.arange(900) > 400) > 1.5, "late", y.astype(str))
    model, expected = HoeffdingTreeClassifier(), []
    for start in range(0, 900, 100):
        if start:
            expected.extend(model.predict(X[start : start + 100]))
        model.partial_fit(X[start : start + 100], y[start : start + 100])

    calls, blocks, proba = [], [], HoeffdingTreeClassifier._proba
    monkeypatch.setattr(HoeffdingTreeClassifier, "_proba", lambda *a: calls.append(1) or proba(*a))
    result = prequential({"m": model}, X, y, block_size=100, on_block=blocks.append)
    assert len(calls) == 8
    assert [block.start for block in blocks] == list(range(0, 900, 100))
    assert blocks[0].predictions == {}
    assert blocks[1].probabilities["m"][0].tolist() == ["0", "1"]
    assert_array_equal(np.concatenate([block.predictions["m"] for block in blocks[1:]]), expected)
    assert result.summary().accuracy["m"] == np.mean(y[100:] == expected)


def test_other_classifiers_are_told_the_classes_or_the_user_is():
    blocks = [(np.eye(2), [0, 1]), (np.eye(2), [2, 1])]
    with pytest.raises(ValueError, match="Pass classes="):
        prequential(BernoulliNB(), blocks)
    assert prequential(BernoulliNB(), blocks, classes=[0, 1, 2]).classes.tolist() == [0, 1, 2]


def test_a_constant_delay_holds_labels_back():
    spy = spy_on(block_size=2, delay=3)
    assert spy.rows("learn") == [[0], [1, 2], [3, 4], [5, 6]]
    assert spy.rows("predict") == [[4, 5], [6, 7], [8, 9]]


def test_labels_with_their_own_delays_are_learned_in_order_of_arrival():
    rng = np.random.default_rng(0)
    delay = np.where(rng.random(300) < 0.1, np.inf, rng.integers(80, size=300))
    spy = spy_on(np.arange(300.0)[:, None], np.arange(300) % 2, block_size=20, delay=delay)
    arrivals = sorted((row + wait, row) for row, wait in enumerate(delay))
    expected = [
        [row for time, row in arrivals if 0 <= time - 20 * block < 20] for block in range(15)
    ]
    assert spy.rows("learn") == [rows for rows in expected if rows]


def test_rows_that_are_not_labelled_are_scored_but_not_learned():
    result = prequential(Spy(), *NUMBERED, block_size=4, labelled=np.arange(10) % 3 == 0)
    assert result.models["spy"].rows("learn") == [[0, 3], [6], [9]]
    assert result.summary().rows["spy"] == 6
    learned = spy_on(*SEA().take(4000), labelled=0.25).rows("learn")
    assert sum(map(len, learned)) == pytest.approx(1000, rel=0.1)


@pytest.mark.parametrize(("a", "b", "gap"), [(0, 1, np.nan), (0, 1, None), ("a", "b", np.nan)])
def test_rows_without_a_label_are_neither_scored_nor_learned(a, b, gap):
    y = [gap, gap, a, b, gap, gap, gap, a, b, a]
    result = prequential([Spy(), BernoulliNB()], NUMBERED[0], y, block_size=2)
    assert result.models["spy"].rows("learn") == [[2, 3], [7], [8, 9]]
    assert result.per_block(baselines=False).rows.tolist() == [1, 2, 1, 2]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_one_pass_serves_all_models_and_a_failure_loses_no_other(monkeypatch, n_jobs):
    monkeypatch.setattr(_single_pass, "_BATCH_STEPS", 4)
    X, y = SEA(noise=0.1).take(1000)
    models, blocks = {"bad": Spy(fail_at=X[550, 0]), "good": GaussianNB()}, []
    with pytest.warns(RuntimeWarning, match="'bad' failed.*told to fail"):
        result = prequential(
            models, iter([(X, y)]), block_size=100, n_jobs=n_jobs, on_block=blocks.append
        )
    assert_frame_equal(
        scores(result).drop("bad"),
        scores(prequential({"good": GaussianNB()}, X, y)),
        check_dtype=False,
    )
    assert result.summary().loc["bad"].isna().all()
    assert (list(result.models), list(result.errors)) == (["good"], ["bad"])
    assert [len(block.predictions) for block in blocks] == [0, 2, 2, 2, 2, 2, 1, 1, 1, 1]


def test_when_all_fail_the_error_is_raised():
    with pytest.raises(ArithmeticError, match="told to fail"):
        prequential(Spy(fail_at=5), *NUMBERED)


def test_memory_does_not_grow_with_the_rows(monkeypatch):
    monkeypatch.setattr(_ranking, "MAX_EXACT_SCORES", 20_000)

    def peak(n_rows):
        tracemalloc.start()
        prequential(GaussianNB(), SEA().blocks(5000, n_rows), delay=7000)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(50_000)
    assert peak(1_000_000) < 1.1 * peak(250_000)


def test_time_is_shared_out_over_the_blocks_and_results_pickle():
    result = pickle.loads(pickle.dumps(prequential(GaussianNB(), *SEA().take(500))))
    model = result.summary().iloc[0]
    assert result.per_block(baselines=False).seconds.sum() == pytest.approx(model.seconds)
    assert model.rows_per_second == pytest.approx(500 / model.seconds)


def test_compiling_is_not_counted_as_the_models_time(monkeypatch):
    now = [0.0]

    def adapt(self, X):
        now[0] += 1
        with global_compiler_lock:
            now[0] += 100

    monkeypatch.setattr(_clock, "perf_counter", lambda: now[0])
    monkeypatch.setattr("numba.core.event.timer", lambda: now[0])
    monkeypatch.setattr(Spy, "adapt", adapt)
    assert prequential(Spy(), *NUMBERED, block_size=4).summary().seconds["spy"] == pytest.approx(2)


@pytest.mark.parametrize("progress", [True, None])
def test_the_progress_bar_shows_only_when_asked_or_on_a_terminal(capsys, progress):
    spy_on(progress=progress)
    assert ("rows" in capsys.readouterr().err) == bool(progress)


def test_the_plot_shows_each_model_and_the_drifts():
    blocks = ConceptSequence([SEA(0), SEA(2)], length=400).blocks(100, 1000)
    result = prequential({r"$\x$": GaussianNB()}, blocks)
    result.models[r"$\x$"].drift_points_ = [450]
    assert (result.drift_points, result.detected_drifts) == ([400, 800], {r"$\x$": [450]})
    ax = result.plot("kappa", window=3)
    ax.figure.canvas.draw()
    kappa = result.per_block(baselines=False).kappa.to_numpy()
    assert ax.lines[0].get_ydata() == pytest.approx(kappa.reshape(3, 3).mean(axis=1))
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert names[1:] == ["majority", "last_label", "drift detected", "drift"]
    plt.close(ax.figure)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"models": LogisticRegression()}, "no partial_fit"),
        ({"models": GaussianNB}, "not a class"),
        ({"models": []}, "empty"),
        ({"models": {"majority": Spy()}}, "baseline"),
        ({"y": None}, "no y"),
        ({"X": [[1, 2], [3, 4]], "y": None}, "pair"),
        ({"X": SEA(), "y": None}, "never ends"),
        ({"X": SEA().blocks(10), "y": None}, "never ends"),
        ({"y": [0, 1]}, "10 rows"),
        ({"y": np.arange(10) / 7}, "continuous"),
        ({"block_size": 0}, "block_size"),
        ({"block_size": 10}, "could be scored"),
        ({"delay": -1}, "delay"),
        ({"delay": [1, 2]}, "delay has 2 entries"),
        ({"labelled": 0}, "labelled"),
        ({"sample_weight": "w"}, "sample_weight must be an array"),
        ({"sample_weight": -np.ones(10)}, "sample_weight"),
        ({"seeds": [1, 1]}, "seeds"),
        ({"seeds": 2, "on_block": print}, "on_block"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        prequential(**{"models": Spy(), "X": NUMBERED[0], "y": NUMBERED[1], **arguments})
