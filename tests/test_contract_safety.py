"""A model is never left broken: not by Ctrl-C, by running out of memory, or by another thread."""

import copy
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError

from skstream_ep import HoeffdingTreeClassifier
from skstream_ep._utils import guard
from tests.contract import assert_proper_probabilities, every_classifier, make, messy_stream

X, y = messy_stream(800)
FIRST, ORDINARY, NEW_CLASS = slice(200), slice(200, 400), slice(600, 800)


def disturbed(call, at, disturb):
    """Run `call`, and `disturb` at its `at`th function call. Return how many there were."""
    count = 0

    def on_call(frame, event, argument):
        nonlocal count
        if "warnings" in frame.f_globals.get("__name__", ""):
            return  # an exception there can leave Python's own lock on the filters held
        count += 1
        if count == at:
            sys.settrace(None)
            disturb()

    sys.settrace(on_call)
    try:
        call()
    finally:
        sys.settrace(None)
    return count


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


def run_out_of_memory():
    raise MemoryError


@pytest.fixture(autouse=True)
def _default_interrupt_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def outcomes(kind, method, rows):
    """A fitted model, how many calls it takes to learn the rows, and both valid answers."""
    before = make(kind, n_estimators=3).fit(X[FIRST], y[FIRST])
    X_new, y_new = X[rows], y[rows]
    after = getattr(copy.deepcopy(before), method)(X_new, y_new)
    twin = copy.deepcopy(before)
    n_calls = disturbed(lambda: getattr(twin, method)(X_new, y_new), -1, None)
    answers = [model.predict_proba(X[::20]) for model in (before, after)]
    return copy.deepcopy(before), n_calls, answers


def is_one_of(proba, answers):
    return any(np.array_equal(proba, answer) for answer in answers)


@every_classifier
@pytest.mark.parametrize(
    ("method", "rows"), [("partial_fit", ORDINARY), ("partial_fit", NEW_CLASS), ("fit", NEW_CLASS)]
)
def test_ctrl_c_leaves_the_model_as_before_or_as_after(kind, method, rows):
    before, n_calls, answers = outcomes(kind, method, rows)
    X_new, y_new, n_stopped = X[rows], y[rows], 0
    for at in np.linspace(2, 0.9 * n_calls, 6).astype(int):
        model = copy.deepcopy(before)
        learn = getattr(model, method)
        try:
            disturbed(lambda: learn(X_new, y_new), at, press_ctrl_c)  # noqa: B023
        except KeyboardInterrupt:
            n_stopped += 1
        model = pickle.loads(pickle.dumps(model))
        assert is_one_of(model.predict_proba(X[::20]), answers)
    assert n_stopped >= 5
    assert_proper_probabilities(model.partial_fit(X_new, y_new), X[::20])


@every_classifier
def test_running_out_of_memory_leaves_the_model_as_before_or_unusable(kind):
    before, n_calls, answers = outcomes(kind, "partial_fit", NEW_CLASS)
    X_new, y_new = X[NEW_CLASS], y[NEW_CLASS]
    for at in np.linspace(0.05 * n_calls, 0.9 * n_calls, 5).astype(int):
        model = copy.deepcopy(before)
        try:
            disturbed(lambda: model.partial_fit(X_new, y_new), at, run_out_of_memory)  # noqa: B023
        except MemoryError:
            try:
                assert is_one_of(model.predict_proba(X[::20]), answers[:1])
            except NotFittedError as error:
                assert "unusable: MemoryError" in str(error)
                with pytest.raises(NotFittedError, match="unusable"):
                    pickle.loads(pickle.dumps(model)).partial_fit(X_new, y_new)
    assert_proper_probabilities(model.fit(X_new, y_new), X[::20])


@every_classifier
def test_a_thread_that_predicts_in_mid_call_gets_the_answer_from_after_it(kind):
    model, n_calls, answers = outcomes(kind, "partial_fit", NEW_CLASS)
    X_new, y_new, asked = X[NEW_CLASS], y[NEW_CLASS], []
    with ThreadPoolExecutor(1) as pool:

        def ask():
            asked.append(pool.submit(model.predict_proba, X[::20]))
            with pytest.raises(TimeoutError):
                asked[0].result(timeout=0.02)

        disturbed(lambda: model.partial_fit(X_new, y_new), int(0.8 * n_calls), ask)
        assert is_one_of(asked[0].result(), answers[1:])


def test_ctrl_c_stops_a_long_fit_early():
    class Counting(HoeffdingTreeClassifier):
        def _learn(self, rows):
            learned.append(len(rows))
            press_ctrl_c()

    learned, model = [], Counting()
    with pytest.raises(KeyboardInterrupt):
        model.fit(np.zeros((300_000, 4)), np.arange(300_000) % 2)
    assert sum(learned) < 50_000
    assert not hasattr(model, "classes_")


def test_an_insistent_ctrl_c_is_not_held(monkeypatch):
    model = HoeffdingTreeClassifier().fit(X, y)
    monkeypatch.setattr(guard, "PATIENCE", -1)
    monkeypatch.setattr(HoeffdingTreeClassifier, "_learn", lambda *_: press_ctrl_c())
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(X, y)
    with pytest.raises(NotFittedError, match="unusable: KeyboardInterrupt"):
        model.predict(X)


def test_threads_predict_together_and_hold_back_a_learner(monkeypatch):
    model = HoeffdingTreeClassifier().fit(X, y)
    together, score = threading.Barrier(3, timeout=30), HoeffdingTreeClassifier._proba
    leave = threading.Event()

    def waiting_proba(self, rows):
        together.wait()
        leave.wait(30)
        return score(self, rows)

    monkeypatch.setattr(HoeffdingTreeClassifier, "_proba", waiting_proba)
    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(model.predict, X) for _ in range(2)]
        together.wait()
        learner = pool.submit(model.partial_fit, X, y)
        with pytest.raises(TimeoutError):
            learner.result(timeout=0.05)
        leave.set()
        assert learner.result().n_rows_ == 1600
        assert all(len(reader.result()) == 800 for reader in readers)
