"""Where the experiments get their data, and what they call it."""

from io import BytesIO
from zipfile import ZipFile

import pandas as pd

from experiments import data
from experiments.runner import Experiment


def test_a_quick_run_names_its_stand_ins(tmp_path, capsys):
    scores = pd.DataFrame({"ozone": [0.5], "sea": [0.6]}, ["model"])
    Experiment("trial", argv=["--quick", "--out", str(tmp_path)]).table("On real streams", scores)
    printed = capsys.readouterr().out
    assert "On stand-in streams (quick run on generated data)" in printed
    assert "| stand-in for ozone | sea |" in printed
    Experiment("trial", argv=["--out", str(tmp_path)]).table("On real streams", scores)
    assert "stand-in" not in capsys.readouterr().out


def test_bank_marketing_is_the_later_of_the_two_files_in_the_archive(tmp_path, monkeypatch):
    later = BytesIO()
    with ZipFile(later, "w") as inner:
        inner.writestr("bank-additional/bank-additional-full.csv", '"age";"y"\n56;"no"\n')
    with ZipFile(tmp_path / "bank.zip", "w") as outer:
        outer.writestr("bank.zip", b"")
        outer.writestr("bank-additional.zip", later.getvalue())
    monkeypatch.setattr(data, "_fetched", lambda *_: tmp_path / "bank.zip")
    X, y = data.load("bank_marketing", None)
    assert (X.to_dict("list"), y.tolist()) == ({"age": [56]}, ["no"])


def test_weather_has_a_download(tmp_path, monkeypatch):
    (tmp_path / "weather.csv").write_text("feat_1,target\n19.8,0\n")
    monkeypatch.setattr(data, "_fetched", lambda *_: tmp_path / "weather.csv")
    X, y = data.load("weather", None)
    assert (X.to_dict("list"), y.tolist()) == ({"feat_1": [19.8]}, [0])
