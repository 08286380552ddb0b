"""Compiled code is the installed code."""

import importlib
import os
import sys
from pathlib import Path

import numba
import pytest

OUTER = """
from inner import STEP, scale
from skstream_ep._utils.compiling import kernel

@kernel
def outer(x):
    return scale(x) + STEP
"""
INNER = """
from skstream_ep._utils.compiling import {decorator}

STEP = {step}

@{decorator}
def scale(x):
    return {factor} * x
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Install the two modules and import them anew; return the answer and whether it was cached."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "outer.py").write_text(OUTER)

    def answer(factor=2, step=0, decorator="inner_kernel"):
        source = INNER.format(factor=factor, step=step, decorator=decorator)
        (tmp_path / "inner.py").write_text(source)
        importlib.invalidate_caches()
        outer = importlib.import_module("outer").outer
        result = outer(10)
        del sys.modules["outer"], sys.modules["inner"]
        return result, bool(outer.stats.cache_hits)

    return answer


@pytest.mark.parametrize("decorator", ["inner_kernel", "inlined_kernel", "kernel"])
def test_a_changed_callee_or_constant_in_another_file_is_compiled_again(run, decorator):
    assert run(decorator=decorator) == (20, False)
    assert run(decorator=decorator) == (20, True)
    assert run(factor=3, decorator=decorator) == (30, False)
    assert run(factor=3, step=1, decorator=decorator) == (31, False)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data[:99] + b"\xff" * 9 + data[108:]],
)
def test_a_damaged_file_is_compiled_again(run, tmp_path, damage):
    run()
    (path,) = tmp_path.glob("cache/*.nbc")
    path.write_bytes(damage(path.read_bytes()))
    assert run() == (20, False)
    assert run() == (20, True)


def test_a_full_disk_costs_only_the_cache(run, tmp_path, monkeypatch):
    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[:50])
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr(Path, "write_bytes", write_half)
    assert run() == (20, False)
    assert not [path for path in tmp_path.glob("cache/**/*") if path.is_file()]
