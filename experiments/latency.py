"""The slow ways in: one row a call, and the first use after installing."""

import os
import subprocess
import sys
from functools import partial
from importlib import import_module
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

import skstream_ep

# Ours, with river's counterpart and its settings.
ONE_ROW = {
    "HoeffdingTree": ("tree.HoeffdingTreeClassifier", {}),
    "AdaptiveRandomForest": ("forest.ARFClassifier", {"max_features": 0.6, "seed": 0}),
    "MultiHorizon": ("forest.ARFClassifier", {"n_models": 30, "seed": 0}),
}
FIRST_USE = ["HoeffdingTree", "CVFDT", "EDW", "AdaptiveRandomForest", "CEEPCE", "MultiHorizon"]
_FIRST_USE_SCRIPT = """
import sys, time, numpy, skstream_ep
model = getattr(skstream_ep, f"{sys.argv[1]}Classifier")()
X = numpy.random.default_rng(0).random((6000, 5))  # enough to start the long memory
started = time.perf_counter()
model.fit(X, X[:, 0] > 0.5).predict(X)
print(time.perf_counter() - started)
"""


def one_row(X: np.ndarray, y: np.ndarray, model: str, with_river: bool) -> dict[str, float]:
    """Microseconds to predict and then learn a row. The rows are made before the clock starts."""
    frame, positions = pd.DataFrame(X).add_prefix("x"), range(len(y))
    labels, times = [y[i : i + 1] for i in positions], {}
    for name, rows in ("array", X), ("array", X), ("frame", frame):  # the first pass compiles
        ours = getattr(skstream_ep, f"{model}Classifier")()
        cut = [rows[i : i + 1] for i in positions]
        times[name] = _microseconds(ours.predict, ours.partial_fit, cut, labels)
    if with_river:
        family, name = ONE_ROW[model][0].split(".")
        peer = getattr(import_module(f"river.{family}"), name)(**ONE_ROW[model][1])
        dicts = [dict(enumerate(row)) for row in X.tolist()]
        times["river"] = _microseconds(peer.predict_one, peer.learn_one, dicts, y.tolist())
    return times


def _microseconds(predict: Any, learn: Any, rows: list[Any], labels: list[Any]) -> float:
    learn(rows[0], labels[0])
    started = perf_counter()
    for row, label in zip(rows[1:], labels[1:], strict=True):
        predict(row)
        learn(row, label)
    return 1e6 * (perf_counter() - started) / (len(rows) - 1)


def first_use(model: str, seed: int) -> dict[str, float]:
    """Seconds for `fit` and `predict` with an empty cache, and then with a full one."""
    with TemporaryDirectory() as cache:
        command = [sys.executable, "-c", _FIRST_USE_SCRIPT, model]
        run = partial(subprocess.check_output, command, env=os.environ | {"NUMBA_CACHE_DIR": cache})
        return {"first process": float(run()), "later process": float(run())}
