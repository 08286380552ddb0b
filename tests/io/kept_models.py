"""Small model files that every later release must open, and the script that writes them.

    python -m tests.io.kept_models

writes `kept/format-N.tar.xz` for the current format. Run it once, on the final code of the release
that introduces a format. The archive of a released format never changes.
"""

import json
import sys
import tarfile
import tempfile
from copy import deepcopy
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from imblearn.under_sampling import RandomUnderSampler
from scipy import sparse
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB

from skstream_ep import (
    AWEClassifier,
    HoeffdingTreeClassifier,
    MultiHorizonClassifier,
    OzaBagClassifier,
    OzaBoostClassifier,
    SlidingWindowClassifier,
    StreamFeatures,
    StreamPipeline,
    ThresholdClassifier,
    save,
)
from skstream_ep.cli import main
from skstream_ep.drift import ADWIN, DDM, InputMonitor
from skstream_ep.io.model_file import read_model_file
from skstream_ep.io.model_file._graph import Encoder
from skstream_ep.io.model_file._migrations import current_format
from skstream_ep.io.model_file._roles import Roles, our_classes
from tests.contract import CLASSIFIERS, learn_in_calls, make

FOLDER = Path(__file__).parent / "kept"
N_NEXT, N_PROBES = 300, 100  # rows learned after loading, and rows predicted


def plain_table(n_rows):
    """Few distinct values, so that the files pack small. The concept changes and comes back."""
    rng = np.random.RandomState(0)
    size, colour = rng.randint(20, size=n_rows) / 2, rng.choice(["red", "green", "blue"], n_rows)
    is_changed = (np.arange(n_rows) >= 400) & (np.arange(n_rows) < 800)
    labels = np.where((size > 6.5) != is_changed, "high", "low")
    labels[(colour == "blue") & (size < 3) & (np.arange(n_rows) > 300)] = "odd"
    size[rng.rand(n_rows) < 0.03] = np.nan
    return pd.DataFrame({"size": size, "colour": colour, "new": rng.rand(n_rows) < 0.5}), labels


def business_table(n_rows):
    """Times, identifiers that turn over, an amount and free text."""
    rng, row = np.random.RandomState(1), np.arange(n_rows)
    fraud = rng.rand(n_rows) < 0.2
    words = np.array(["paid", "the", "usual", "bill", "for", "gas", "at", "shop", "near", "home"])
    notes = [" ".join(rng.choice(words, 5)) + (" urgent" if bad else " thanks") for bad in fraud]
    when = pd.Timestamp("2025-03-01", tz="Europe/Paris") + pd.to_timedelta(row, unit="h")
    frame = pd.DataFrame(
        {
            "when": when,
            "opened": when - pd.to_timedelta(rng.randint(9, size=n_rows), unit="D"),
            "card": [f"c{number}" for number in row // 2 + rng.randint(40, size=n_rows)],
            "amount": rng.randint(10, size=n_rows) + 8.0 * fraud,
            "note": notes,
        }
    )
    return frame, np.where(fraud, "fraud", "ok")


def sparse_table(n_rows):
    rng = np.random.RandomState(2)
    labels = rng.randint(2, size=n_rows)
    columns = rng.randint(10, size=n_rows) + 40_000 * labels
    return sparse.csr_array(
        (np.ones(n_rows), (np.arange(n_rows), columns)), (n_rows, 50_000)
    ), labels


def number_table(n_rows):
    X, y = plain_table(n_rows)
    return X[["size", "new"]].fillna(0).to_numpy(float), y == "high"


def identifier_table(n_rows):
    X, y = business_table(n_rows)
    return X[["card", "amount"]], y


def _pipeline():
    steps = [("features", StreamFeatures()), ("balance", RandomUnderSampler(random_state=0))]
    return StreamPipeline(
        [*steps, ("clf", HoeffdingTreeClassifier(grace_period=50))], block_size=200
    )


def _small(kind):
    return make(kind, n_estimators=3, block_size=200)


# name -> the unfitted model, its table, and how many rows it learns: never a whole number of blocks
RECIPES = {kind.__name__: (_small(kind), plain_table, 1330) for kind in CLASSIFIERS} | {
    "MultiHorizonClassifier": (_small(MultiHorizonClassifier), plain_table, 4530),  # long memory
    "default-on-business": (_small(MultiHorizonClassifier), business_table, 1330),
    "default-on-sparse": (_small(MultiHorizonClassifier), sparse_table, 430),
    "tree-with-exact-splits": (
        HoeffdingTreeClassifier(
            numeric_splits="exact", nominal_splits="multiway", leaf_prediction="histogram"
        ),
        plain_table,
        730,
    ),
    "bagging-with-adwin": (make(OzaBagClassifier, n_estimators=2, adwin=True), plain_table, 730),
    "boosting-with-adwin": (make(OzaBoostClassifier, n_estimators=2, adwin=True), plain_table, 730),
    "command": (None, plain_table, 1330),  # made by `skstream-ep learn`
    "retiring-codes": (make(AWEClassifier, n_estimators=2, block_size=700), identifier_table, 4530),
    "foreign-member": (SlidingWindowClassifier(GaussianNB(), block_size=200), number_table, 330),
    "pipeline": (_pipeline(), business_table, 530),
    "pipeline-in-first-block": (_pipeline(), business_table, 60),
    "threshold-by-rate": (
        ThresholdClassifier(_small(AWEClassifier), alert_rate=0.2),
        plain_table,
        1330,
    ),
    "threshold-by-metric": (
        ThresholdClassifier(HoeffdingTreeClassifier(), metric="f2"),
        plain_table,
        1330,
    ),
}


@cache
def sample(name):
    """A model in mid-stream, and the extras of its file. Neither may be changed."""
    if name == "monitor":
        return _monitor()
    model, table, n_rows = RECIPES[name]
    X, y = table(n_rows + N_NEXT + N_PROBES)
    following, probes = slice(n_rows, -N_PROBES), slice(-N_PROBES, None)
    extras = {"next": (X[following], y[following]), "probes": (X[probes], y[probes])}
    if model is not None:
        return learn_in_calls(clone(model), X[:n_rows], y[:n_rows], 110), extras
    with tempfile.TemporaryDirectory() as folder:
        X[:n_rows].assign(label=y[:n_rows]).to_csv(f"{folder}/monday.csv", index=False)
        options = ["--target", "label", "--model", "awe", "--alert-rate", "0.2", "--seed", "0"]
        assert not main(["learn", f"{folder}/monday.csv", *options, "--model-file", f"{folder}/m"])
        file = read_model_file(f"{folder}/m")
    return file.model, file.extras | extras


def _monitor():
    X, detectors = business_table(900)[0], [ADWIN(), DDM()]
    for detector in detectors:
        detector.update(np.arange(100) % 5 == 0)
    extras = {"batch": X[600:].assign(amount=100 * X.amount), "detectors": detectors}
    return InputMonitor().fit(X[:500]).partial_fit(X[500:600]), extras


NAMES = [*RECIPES, "monitor"]


def answers(model, rows):
    """What a model says, as JSON. It goes on learning, and so is changed."""
    if "batch" in rows:
        report = model.report(rows["batch"])
        alarms = [bool(detector.update(np.ones(100)).any()) for detector in rows["detectors"]]
        figures = report[["shift", "missing", "unseen"]].fillna(-1)
        return {
            "figures": figures.to_numpy().tolist(),
            "labels": [*report.drifted.tolist(), *alarms],
        }
    X, y = rows["probes"]
    return {
        "figures": model.predict_proba(X).round(6).tolist(),
        "labels": model.predict(X).tolist(),
        "accuracy_after": model.partial_fit(*rows["next"]).score(X, y),
    }


def stored_layout(things):
    """Our classes' stored attributes as "Role.name", with the type and rank of their arrays."""
    encoder, layout = Encoder(Roles(), lambda part: None), set()
    encoder.encode(things)
    for node in encoder.nodes:
        if "." not in node.get("role", "."):
            layout.add(node["role"])
            for name, value in node.get("state", {}).items():
                layout.add(f"{node['role']}.{name}")
                if isinstance(value, dict) and "array" in (inner := encoder.nodes[value["node"]]):
                    array = encoder.arrays[inner["array"]]
                    dtype = "text" if array.dtype.kind == "U" else array.dtype
                    layout.add(f"{node['role']}.{name}: {array.ndim}D {dtype}")
    return layout


def unstored_classes():
    """The classes that could be stored, but that no sample holds or derives from."""
    roles, layout = Roles(), stored_layout([sample(name) for name in NAMES])
    stored = {base for role in layout if "." not in role for base in roles.find(role).__mro__}
    return sorted({kind.__name__ for kind in our_classes() if kind not in stored})


def write(archive):
    index = {"unstored": unstored_classes(), "answers": {}}
    with tempfile.TemporaryDirectory() as folder, tarfile.open(archive, "w:xz") as packed:
        for name in NAMES:
            model, rows = sample(name)
            save(model, path := Path(folder, f"{name}.skse"), rows)
            index["answers"][name] = answers(*deepcopy((model, rows)))
        Path(folder, "index.json").write_text(json.dumps(index))
        for path in sorted(Path(folder).iterdir()):
            entry = tarfile.TarInfo(path.name)  # without this machine's user and times
            entry.size = path.stat().st_size
            with path.open("rb") as file:
                packed.addfile(entry, file)
    print(f"Wrote {archive}, {archive.stat().st_size / 1024:.0f} KiB.")
    print("No file holds these classes. If a model can, add a recipe:", *index["unstored"])


if __name__ == "__main__":
    target = FOLDER / f"format-{current_format()}.tar.xz"
    if target.exists():
        sys.exit(f"{target} exists. Delete it first, but only if its format is not yet released.")
    FOLDER.mkdir(exist_ok=True)
    write(target)
