"""Files are whole or absent, and a file's text stays text wherever it is written."""

import csv
import io
import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pytest

from skstream_ep import AWEClassifier
from skstream_ep.cli._output import CsvWriter

RUN = shlex.split(
    "evaluate orders.csv --model awe --predictions p.csv --report r.html --plot p.svg"
)
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and files")


def test_a_fault_deep_in_the_file_leaves_the_old_outputs(command, orders, folder, monkeypatch):
    monkeypatch.setattr("skstream_ep.io._source.MAX_BATCH_ROWS", 200)
    with open("orders.csv", "a") as file:
        file.write("1,web,\n")
    Path("p.csv").write_text("old")
    before = folder()
    status, _, err = command(*RUN, "--block-size", 200)
    assert status == 1 and "line 1202" in err and "--allow-unlabelled" in err
    assert folder() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("lost", [(), (KeyboardInterrupt,)], ids=["raised", "lost in a callback"])
def test_an_interrupted_run_leaves_nothing(command, orders, folder, monkeypatch, number, lost):
    def interrupt(*_):
        with suppress(*lost):
            signal.raise_signal(number)

    monkeypatch.setattr(AWEClassifier, "_learn", interrupt)
    before, handler = folder(), signal.signal(number, signal.default_int_handler)
    try:
        assert command(*RUN) == (128 + number, "", "skstream-ep: interrupted\n")
        assert signal.getsignal(number) is signal.default_int_handler
    finally:
        signal.signal(number, handler)
    assert folder() == before


@posix
def test_a_killed_process_leaves_the_old_file_and_the_next_run_tidies_up(command, orders, folder):
    script = """
import os, pathlib, signal
from skstream_ep.cli._output import output_files
with output_files({"out": pathlib.Path("p.csv")}, []) as drafts:
    drafts["out"].write(b"half")
    drafts["out"].flush()
    os.kill(os.getpid(), signal.SIGKILL)
"""
    Path("p.csv").write_text("old")
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    assert Path("p.csv").read_text() == "old"
    assert command(*RUN[:6]).status == 0 and sorted(folder()) == ["orders.csv", "p.csv"]


@posix
def test_a_link_and_the_permissions_of_an_old_file_are_kept(command, orders):
    Path("private.csv").touch(0o600)
    Path("p.csv").symlink_to("private.csv")
    assert command(*RUN[:6]).status == 0
    assert Path("p.csv").is_symlink() and Path("private.csv").stat().st_mode & 0o777 == 0o600
    assert Path("private.csv").read_text().count("\n") == 1201


@posix
def test_a_pipe_is_written_through(command, orders):
    os.mkfifo("p.csv")
    with os.fdopen(os.open("p.csv", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        orders[:100].to_csv("orders.csv", index=False)
        assert command(*RUN[:6]).status == 0
        assert pipe.read().count(b"\n") == 101 and Path("p.csv").is_fifo()


def test_formulas_become_text_and_numbers_stay():
    formulas = ["=1+1", "+A1", "-1+2", "@SUM(1)", " =1", "\t1", "\r=1"]
    others = ["-1", "+1.5", "-1.234,50", "-1e-5", "-12%", "-", "a=b", 'x",=1', "two\nlines"]
    CsvWriter(file := io.BytesIO()).write_table(pa.table({"cell": formulas + others}))
    cells = [cell for (cell,) in csv.reader(io.StringIO(file.getvalue().decode(), newline=""))]
    assert cells[1:] == [f"'{formula}" for formula in formulas] + others


def test_markup_formulas_and_escapes_stay_text_everywhere(command, orders):
    orders["fraud"] = orders["fraud"].map({"yes": "=1+1", "no": "<script>\x1b[2J"})
    orders.columns = ["=2+2", "=<script>$_$", "</title><script>"]
    orders.to_csv("orders.csv", index=False)
    printed = command(*RUN), command("patterns", "orders.csv", "--output", "found.csv")
    for status, out, err in printed:
        assert (status, err) == (0, "") and "\x1b" not in out
    page = Path("r.html").read_text(encoding="utf-8")
    assert "<script" not in page and "=&lt;script&gt;$_$ = web" in page
    for name in "p.csv", "found.csv":
        with open(name, encoding="utf-8", newline="") as file:
            cells = {cell for row in csv.reader(file) for cell in row}
        assert "'=1+1" in cells and not any(cell.startswith("=") for cell in cells)
