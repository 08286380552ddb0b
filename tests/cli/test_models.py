"""The models' names, `--set`, and starting without the heavy libraries."""

import re
import subprocess
import sys

import pytest
from numba import njit

import skstream_ep
from skstream_ep.cli._compiling import compilation_notice
from skstream_ep.cli._models import make_models

CLASSES = [name for name in skstream_ep.__all__ if name.endswith("Classifier")]
NAMES = [name.lower().removesuffix("classifier") for name in CLASSES]


def test_every_classifier_is_listed_once(command):
    lines = command("models").out.splitlines()
    listed = [line.split()[0] for line in lines if re.match(r"  \S", line)]
    assert listed[0] == "multihorizon" and sorted(listed) == sorted(NAMES)
    assert lines[1].split(maxsplit=1)[1] in skstream_ep.MultiHorizonClassifier.__doc__


@pytest.mark.parametrize("name, class_name", list(zip(NAMES, CLASSES, strict=True)))
def test_every_name_makes_and_describes_its_class(command, name, class_name):
    assert type(make_models([name], [], 0)[name]).__name__ == class_name
    assert command("models", name).out.startswith(f"{class_name}\n\n")


def test_settings():
    settings = [
        "awe.n_estimators=3",
        "n_estimators=5",
        "awe.estimator__min_support=0.1",
        "awe.estimator=ceep",
        "ceep.max-length=None",
        "per_class=false",
        "discretizer=mdlp",
    ]
    awe, second, ceep = make_models(["awe", "AWEClassifier", "ceep"], settings, 4).values()
    assert (awe.n_estimators, second.n_estimators, awe.random_state) == (3, 5, 4)
    assert awe.estimator.min_support == 0.1 and second.estimator is None
    assert (ceep.max_length, ceep.per_class, ceep.discretizer) == (None, False, "mdlp")


def test_jobs_go_to_a_single_model_only():
    assert make_models(["awe"], [], 0, 2)["awe"].n_jobs == 2
    assert make_models(["awe", "c45"], [], 0, 2)["awe"].n_jobs is None


@pytest.mark.parametrize("arguments", ["--help", "--version", "evaluate --help", "models"])
def test_help_and_the_list_load_no_heavy_library(arguments):
    call = [sys.executable, "-X", "importtime", "-m", "skstream_ep", *arguments.split()]
    done = subprocess.run(call, capture_output=True, text=True, check=True)
    assert "skstream-ep" in done.stdout
    assert "skstream_ep.cli" in done.stderr and "numpy" not in done.stderr


def test_compiling_is_told_once_and_only_when_it_happens(capsys):
    double, halve = njit(lambda x: 2 * x), njit(lambda x: x / 2)
    for n_lines in 1, 0:
        with compilation_notice():
            assert halve(double(3)) == 3
        assert capsys.readouterr().err.count("compiling") == n_lines
