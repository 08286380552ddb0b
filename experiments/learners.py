"""Our classifiers and their peers behind one call: predict each block, then learn it."""

import os
import shutil
import subprocess
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from subprocess import PIPE
from tempfile import TemporaryDirectory, TemporaryFile
from time import perf_counter
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import skstream_ep

# A JVM takes seconds to reach full speed, and a moment more on each later stream.
JVM_WARM_SECONDS, JVM_REWARM_SECONDS = 4, 0.5


@dataclass
class Task:
    """A stream in memory. Nominal columns are categories, and labels count from 0."""

    frame: pd.DataFrame
    y: np.ndarray
    block_size: int
    warms_up: bool

    @cached_property
    def arity(self) -> list[int]:
        return [len(getattr(dtype, "categories", ())) for dtype in self.frame.dtypes]

    @cached_property
    def matrix(self) -> np.ndarray:
        """The features as floats, with each category as its code."""
        coded = self.frame.apply(
            lambda c: c.cat.codes.replace(-1, np.nan) if hasattr(c, "cat") else c
        )
        return np.ascontiguousarray(coded, dtype=np.float64)

    def cut(self, rows: Any) -> list[Any]:
        return [rows[at : at + self.block_size] for at in range(0, len(rows), self.block_size)]


class Outcome(NamedTuple):
    """The time inside a learner, and what it said of each row after the first block."""

    seconds: float
    predicted: np.ndarray
    true_proba: np.ndarray | None = None


@dataclass
class Learner:
    """A library's classifier, with its settings."""

    name: str
    settings: dict[str, Any] = field(default_factory=dict)

    library: ClassVar[str]
    module: ClassVar[str]

    def missing(self) -> str | None:
        """Return what must be installed before this can run, if anything."""
        return None if find_spec(self.module) else "pip install 'skstream-ep[peers]'"

    def run(self, task: Task, seed: int) -> Outcome:
        raise NotImplementedError


class Ours(Learner):
    """Fed as a user would feed it, with its input checks inside the time."""

    library, module = "skstream-ep", "skstream_ep"

    def run(self, task: Task, seed: int) -> Outcome:
        blocks = task.cut(task.frame if any(task.arity) else task.matrix)
        labels = task.cut(task.y)
        if task.warms_up:  # a whole pass, since some kernels compile only late in a stream
            self._pass(blocks, labels, seed)
        return self._pass(blocks, labels, seed)

    def _pass(self, blocks: list[Any], labels: list[np.ndarray], seed: int) -> Outcome:
        model = getattr(skstream_ep, f"{self.name}Classifier")(**self.settings)
        if "random_state" in model.get_params():
            model.set_params(random_state=seed)
        return _with_probabilities(model, model.partial_fit, blocks, labels)


class LightGBM(Learner):
    """Refitted after each block on the last few."""

    library, module = "LightGBM", "lightgbm"

    def run(self, task: Task, seed: int) -> Outcome:
        # Without some L2 penalty, it diverges on a rare class.
        model = import_module("lightgbm").LGBMClassifier(
            reg_lambda=1.0, n_jobs=1, verbose=-1, random_state=seed
        )
        window: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=self.settings["n_blocks"])

        def refit(X: np.ndarray, y: np.ndarray) -> None:
            window.append((X, y))
            model.fit(*map(np.concatenate, zip(*window, strict=True)))

        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return _with_probabilities(model, refit, task.cut(task.matrix), task.cut(task.y))


class StreamLearn(Learner):
    """Over scikit-learn's trees. Its samplers take no NaN, so gaps get the first block's means."""

    library, module = "stream-learn", "strlearn"

    def run(self, task: Task, seed: int) -> Outcome:
        tree = DecisionTreeClassifier(min_samples_leaf=5, random_state=seed)
        model = getattr(import_module("strlearn.ensembles"), self.name)(tree, **self.settings)
        table, classes = pd.DataFrame(task.matrix), np.unique(task.y)
        X = np.ascontiguousarray(table.fillna(table[: task.block_size].mean()).fillna(0))
        np.random.seed(seed)  # noqa: NPY002 (it draws from the global generator)
        with warnings.catch_warnings(action="ignore"):
            seconds, said = _test_then_train(
                model.predict,
                lambda X, y: model.partial_fit(X, y, classes),
                task.cut(X),
                task.cut(task.y),
            )
        return Outcome(seconds, np.concatenate(said))


class River(Learner):
    """Its rows are made before the clock starts. Codes for categories keep its compiled tree."""

    library, module = "river", "river"

    def run(self, task: Task, seed: int) -> Outcome:
        family, name = self.name.split(".")
        kind = getattr(import_module(f"river.{family}"), name)
        model = kind(**self.settings, **({"seed": seed} if family == "forest" else {}))
        rows = [{j: x for j, x in enumerate(row) if x == x} for row in task.matrix.tolist()]
        seconds, said = _test_then_train(
            lambda block: list(map(model.predict_one, block)),
            lambda block, y: list(map(model.learn_one, block, y, strict=True)),
            task.cut(rows),
            task.cut(task.y.tolist()),
        )
        return Outcome(seconds, np.concatenate(said))


class MOA(Learner):
    """Run and timed wholly inside a JVM of its own. `name` is its MOA command line."""

    library = "MOA"

    def missing(self) -> str | None:
        if not _moa_jar():
            return "pip install --no-deps capymoa, or set MOA_JAR to the path of moa.jar"
        return None if shutil.which("javac") else "install a JDK, version 17 or later"

    def run(self, task: Task, seed: int) -> Outcome:
        jvm, rows = _jvm(self.name), np.column_stack([task.matrix, task.y])
        warm_up = task.warms_up * (JVM_REWARM_SECONDS if jvm.n_streams else JVM_WARM_SECONDS)
        head = [task.block_size, seed, warm_up, *rows.shape, *task.arity, task.y.max() + 1]
        answer = jvm.ask(np.append(head, rows), 1 + len(rows) - task.block_size)
        return Outcome(float(answer[0]), answer[1:].astype(np.int64))


class _JVM:
    """TestThenTrain.java running one learner, kept warm from stream to stream."""

    def __init__(self, learner: str) -> None:
        class_path = os.pathsep.join([str(_moa_jar()), _compiled_driver().name])
        command = ["java", "-XX:MaxRAMPercentage=50", "-cp", class_path, "TestThenTrain", learner]
        self.n_streams = 0
        self._log = TemporaryFile()  # noqa: SIM115 (it is closed with the process)
        self._process = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=self._log)
        weakref.finalize(self, self._log.close)
        weakref.finalize(self, self._process.communicate)

    def ask(self, values: np.ndarray, n_answers: int) -> np.ndarray:
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):  # the log says why
            self._process.stdin.write(values.astype(">f8").tobytes())
            self._process.stdin.flush()
        answer = self._process.stdout.read(8 * n_answers)
        if len(answer) < 8 * n_answers:
            _jvm.cache_clear()
            self._log.seek(0)
            raise RuntimeError(self._log.read().decode(errors="replace")[-2000:])
        self.n_streams += 1
        return np.frombuffer(answer, dtype=">f8")


_jvm = lru_cache(maxsize=1)(_JVM)


def _test_then_train(
    predict: Callable[..., Any], learn: Callable[..., Any], blocks: Sequence, labels: Sequence
) -> tuple[float, list[Any]]:
    said, started = [], perf_counter()
    learn(blocks[0], labels[0])
    for X, y in zip(blocks[1:], labels[1:], strict=True):
        said.append(predict(X))
        learn(X, y)
    return perf_counter() - started, said


def _with_probabilities(
    model: Any, learn: Callable[..., Any], blocks: Sequence, labels: Sequence
) -> Outcome:
    def predict(X: Any) -> tuple[np.ndarray, ...]:
        proba = model.predict_proba(X)[:, : len(model.classes_)]  # LightGBM gives at least two
        return model.classes_[proba.argmax(axis=1)], model.classes_, proba

    seconds, said = _test_then_train(predict, learn, blocks, labels)
    true_proba = [
        (proba * (y[:, None] == classes)).sum(axis=1)
        for (_, classes, proba), y in zip(said, labels[1:], strict=True)
    ]
    return Outcome(seconds, np.concatenate([part[0] for part in said]), np.concatenate(true_proba))


def _moa_jar() -> Path | None:
    if "MOA_JAR" in os.environ:
        return Path(os.environ["MOA_JAR"])
    spec = find_spec("capymoa")
    return next(Path(spec.origin).parent.rglob("moa*.jar"), None) if spec and spec.origin else None


@cache
def _compiled_driver() -> TemporaryDirectory:
    folder, source = TemporaryDirectory(), Path(__file__).with_name("TestThenTrain.java")
    subprocess.run(["javac", "-cp", str(_moa_jar()), "-d", folder.name, source], check=True)
    return folder
