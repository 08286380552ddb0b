"""Files of every released format still open, and stored state changes only with a migration."""

import json
import tarfile
from collections import Counter
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest

from skstream_ep import load, save
from skstream_ep.cli import main
from skstream_ep.io.model_file import read_model_file
from skstream_ep.io.model_file._migrations import current_format
from skstream_ep.io.model_file._roles import our_classes
from tests.io.kept_models import FOLDER, NAMES, answers, sample, stored_layout, unstored_classes

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    """For each format, its index and its files, loaded."""
    formats, path = [], tmp_path_factory.mktemp("kept") / "model.skse"
    for number in range(1, current_format() + 1):
        archive, files = FOLDER / f"format-{number}.tar.xz", {}
        assert archive.exists(), "Write it with `python -m tests.io.kept_models`."
        with tarfile.open(archive) as packed:
            for entry in packed:
                content = packed.extractfile(entry).read()
                if entry.name == "index.json":
                    index = json.loads(content)
                else:
                    path.write_bytes(content)
                    files[entry.name.removesuffix(".skse")] = read_model_file(path)[:2]
        formats.append((index, files))
    return formats


@pytest.mark.parametrize("name", NAMES)
def test_kept_files_answer_as_they_did_and_go_on_learning(kept, name):
    for index, files in kept:
        if name in files:
            now, then = answers(*deepcopy(files[name])), index["answers"][name]
            # Other processors round otherwise, which may move a row that lies on a cut or a tie.
            assert np.isclose(now["figures"], then["figures"], atol=1e-3).all(axis=1).mean() >= 0.97
            assert np.equal(now["labels"], then["labels"]).mean() >= 0.97
            assert now.get("accuracy_after", 1) >= then.get("accuracy_after", 1) - 0.1


def test_the_command_goes_on_with_its_kept_file(kept, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, files in kept:
        model, extras = files["command"]
        save(model, "m.skse", extras)
        X, y = extras["probes"]
        X.assign(label=y).to_csv("tuesday.csv", index=False)
        assert not main(["predict", "tuesday.csv", "--model-file", "m.skse", "--output", "out.csv"])
        proba = pd.read_csv("out.csv").filter(like="probability_")
        assert np.isclose(proba, index["answers"]["command"]["figures"], atol=1e-3).mean() >= 0.97
        assert not main(["learn", "tuesday.csv", "--model-file", "m.skse"])
        assert len(read_model_file("m.skse").extras["learned_files"]) == 2


def test_no_kept_file_is_left_out(kept):
    assert {name for _, files in kept for name in files} <= set(NAMES)


def test_stored_attributes_change_only_with_a_migration(kept):
    for _, files in kept:
        loaded, fresh = stored_layout(list(files.values())), stored_layout(list(map(sample, files)))
        assert not loaded ^ fresh, (
            f"Files hold {sorted(loaded - fresh)}, where new models hold {sorted(fresh - loaded)}. "
            "Add a step to skstream_ep/io/model_file/_migrations.py, and keep files of that format."
        )


def test_every_class_is_in_a_kept_file_or_known_to_hold_no_state(kept):
    new = set(unstored_classes()) - set(kept[-1][0]["unstored"]) - set(NEVER_STORED)
    assert not new, f"Add a recipe that stores {sorted(new)}, or list them in NEVER_STORED."


NEVER_STORED = []  # classes newer than the latest kept files, which no model keeps


def test_no_two_classes_have_the_same_role():
    names = Counter(kind.__name__ for kind in set(our_classes()))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize("name", NAMES)
def test_a_model_saved_in_mid_block_goes_on_exactly_as_its_twin(name, tmp_path):
    twin, rows = sample.__wrapped__(name)  # one that has never been copied
    save(twin, tmp_path / "model.skse")
    loaded = load(tmp_path / "model.skse")
    assert answers(loaded, deepcopy(rows)) == answers(twin, deepcopy(rows))
    if "probes" in rows:
        X, _ = rows["probes"]
        np.testing.assert_array_equal(loaded.predict_proba(X), twin.predict_proba(X))
        np.testing.assert_array_equal(loaded.predict(X), twin.predict(X))
