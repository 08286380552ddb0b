from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from experiments import bench, business, data, learners, runner, timing, timing_cases
from experiments.runner import Experiment
from skstream_ep import HoeffdingTreeClassifier, prequential

SCRIPTS = sorted(
    path.stem
    for path in Path(runner.__file__).parent.glob("*.py")
    if '__name__ == "__main__"' in path.read_text(encoding="utf-8")
)


@pytest.mark.parametrize("script", SCRIPTS)
def test_every_script_runs_quickly_without_data(script, tmp_path, capsys):
    import_module(f"experiments.{script}").main(["--quick", "--out", str(tmp_path)])
    assert "| --- |" in capsys.readouterr().out
    assert list(tmp_path.rglob("*.md"))


def test_saved_cells_serve_only_the_same_code_and_a_failure_loses_no_other(tmp_path, monkeypatch):
    def run(*flags, values=(1, 2), **options):
        calls = []
        argv = ["--out", str(tmp_path), "--jobs", "1", *flags]
        frame = Experiment("trial", seeds=1, argv=argv, **options).run(
            "part", lambda a, seed: calls.append(a) or {"half": 1 / a}, a=values
        )
        assert frame.half.tolist() == [1, 0.5]
        return calls

    with pytest.raises(ExceptionGroup, match="1 of 2 cells"):
        run(values=[0, 1])
    assert run() == [2]
    assert run() == []
    assert run("--fresh") == run(resumes=False) == [1, 2]
    monkeypatch.setattr(runner, "_code_digest", lambda: "edited")
    assert run("--reuse") == []
    assert run() == [1, 2]


def test_data_comes_from_a_folder_with_text_as_categories(tmp_path):
    table = pd.DataFrame({"size": [1.0, 2, 3], "shop": list("aba"), "target": list("xyx")})
    table.to_parquet(tmp_path / "sales.parquet")
    X, y = data.load("sales", tmp_path, n_rows=2)
    assert (X.dtypes.astype(str).tolist(), y.tolist()) == (["float64", "category"], ["x", "y"])
    with pytest.raises(FileNotFoundError, match="one other"):
        data.load("other", tmp_path)


def test_the_benchmark_scores_as_prequential_does():
    found = bench.measure(None, True, "recurring", 1250, "HoeffdingTree", seed=1)
    X, y = bench.SYNTHETIC["recurring"](1250, 1).take(1250)
    expected = prequential(HoeffdingTreeClassifier(), X, y, block_size=100).summary().iloc[0]
    assert [found["accuracy"], found["g_mean"]] == pytest.approx(expected[["accuracy", "g_mean"]])


@pytest.mark.parametrize(
    "name", ["MOA HoeffdingTree", "river ARF", "stream-learn AWE", "LightGBM (10 blocks)"]
)
def test_a_peer_learns_mixed_columns_and_sees_no_label_early(name):
    if remedy := bench.LEARNERS[name].missing():
        pytest.skip(remedy)
    codes = np.random.default_rng(0).integers(2, size=330)
    frame = pd.DataFrame({"code": pd.Categorical(codes), "gap": np.where(codes, np.nan, 0.0)})
    flipped = np.append(codes[:300], 1 - codes[300:])
    predicted = (
        bench.LEARNERS[name].run(learners.Task(frame, flipped, 100, False), seed=0).predicted
    )
    assert predicted.tolist() == codes[100:].tolist()


@pytest.mark.parametrize("peer", business.PEERS)
def test_a_refitted_peer_reads_the_hour_and_sees_no_late_label(peer, monkeypatch):
    if peer != "linear":
        pytest.importorskip(peer.lower())
    time = pd.date_range("2024-01-01", periods=8 * 96, freq="15min")
    table = pd.DataFrame({"time": time, "shop": "a", "target": time.hour < 6})
    # The labels of the flipped second half come too late to be learned.
    is_late = time >= "2024-01-05"
    table["label_time"], table["target"] = time.where(~is_late), table["target"] ^ is_late
    monkeypatch.setattr(business, "UNSCORED_SHARE", 0.5)
    assert business.measure({"t": table}, 4, "t", peer, seed=0)["ROC AUC"] < 2


def test_every_timing_case_gets_a_row(tmp_path, capsys):
    timing.main(["--parts", "cases", "--rows", "200", "--out", str(tmp_path)])
    rows = [line.split(" | ")[0][2:] for line in capsys.readouterr().out.splitlines()]
    assert rows[4:-1] == list(timing_cases.CASES)


def test_absent_peers_are_skipped_with_a_message(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("MOA_JAR", raising=False)
    monkeypatch.setattr(learners, "find_spec", lambda name: name == "skstream_ep")
    bench.main(["--quick", "--groups", "trees", "--out", str(tmp_path)])
    printed = capsys.readouterr()
    assert "Skipping MOA" in printed.err
    assert "Skipping river" in printed.err
    assert "| HoeffdingTree |" in printed.out


def test_margins_are_against_the_best_and_the_fastest_peer_of_each_stream():
    names = ["ours", "a", "b"]
    scores = pd.DataFrame({"s": [0.9, 0.8, 0.7], "t": [0.5, 0.4, 0.52]}, names)
    speeds = pd.DataFrame({"s": [80, 1, 10], "t": [20, 10, 1]}, names)
    found = bench.margins(scores, speeds, {"ours": ["a", "b", "absent"]})
    assert found.iloc[0, 2:].tolist() == pytest.approx([4, -2, 4, 2])


def test_the_sweep_finds_quadratic_time():
    times = pd.DataFrame(
        [
            [model, "fit", "array", 5, 2, rows, float(rows) ** power]
            for model, power in [("linear", 1), ("quadratic", 2)]
            for rows in [1, 1000, 10_000]
        ],
        columns=[*timing.KEYS, "seconds"],
    )
    found = timing.gaps(times, "rows", 1000, proportional=True)
    assert found[["model", "times too slow"]].to_numpy().tolist() == [
        ["quadratic", 10],
        ["linear", 1],
    ]
