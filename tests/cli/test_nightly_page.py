"""The page on the nightly job runs as written, each command in a process of its own."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
def test_the_page_runs_and_its_claims_hold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bin").mkdir()
    launcher = tmp_path / "bin" / "skstream-ep"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m skstream_ep "$@"\n')
    launcher.chmod(0o755)
    monkeypatch.setenv("PATH", str(launcher.parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    page, names, printed = (ROOT / "docs" / "nightly.md").read_text("utf-8"), {}, ""
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            done = subprocess.run(["sh", "-c", code], capture_output=True, text=True)
            assert done.returncode == 0 and "warning" not in done.stderr, done.stderr
            printed += done.stdout

    assert printed.count("already learned") == 28
    assert "cents.csv: 720 rows, drift in 'amount'\n" in printed
    assert "histgradientboosting" in Path("report.html").read_text("utf-8")
    scores, review = (pd.read_csv(name, dtype={"id": str}) for name in ("scores.csv", "review.csv"))
    assert list(scores) == ["id", "prediction", "probability_0", "probability_1"]
    assert scores["id"].tolist() == names["today"]["id"].tolist()
    assert 2 <= scores["prediction"].sum() <= 20
    assert review["id"].tolist() == scores.nlargest(20, "probability_1")["id"].tolist()
    assert (review["reason_1"][:5] == "terminal").all()
    assert set(review["value_1"][:5]) <= {"T7", "T8", "T9"}
