"""The command's speed against the bare default model, and its memory on a large CSV."""

import argparse
import io
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from experiments.business import generated_table
from experiments.runner import Experiment
from experiments.timing_cases import run_command
from skstream_ep import MultiHorizonClassifier, load, read_stream
from skstream_ep.streams import Agrawal, Hyperplane

BLOCK = 1000
STREAMS = {
    "10 numbers": (Hyperplane(n_features=10), 60_000),
    "200 numbers": (Hyperplane(n_features=200), 20_000),
    "6 numbers, 3 words": (Agrawal(4), 60_000),
}
LARGE = {
    "10 numbers": lambda: table(Hyperplane(n_features=10), 50_000),
    "payments": lambda: generated_table(50_000),
}
FORMS = ("csv", "semicolons.csv", "arff", "parquet")


def table(stream, n_rows):
    X, y = stream.take(n_rows, as_frame=True)
    for name in X.select_dtypes("category"):
        X[name] = X[name].cat.rename_categories(lambda code: f"kind-{code}")
    return X.assign(target=y)


def save(frame, path):
    if path.suffix == ".parquet":
        return frame.to_parquet(path)
    rows = io.BytesIO()
    options = csv.WriteOptions(include_header=False, quoting_style="none")
    csv.write_csv(pa.Table.from_pandas(frame), rows, options)
    head = ",".join(frame) + "\n"
    if path.suffix == ".arff":
        kinds = {
            name: ",".join(frame[name].cat.categories) for name in frame.select_dtypes("category")
        }
        kinds = {name: f"{{{kinds[name]}}}" if name in kinds else "numeric" for name in frame}
        head = (
            "@relation t\n" + "".join(f"@attribute {n} {k}\n" for n, k in kinds.items()) + "@data\n"
        )
    content = head.encode() + rows.getvalue()
    if "semicolons" in path.name:
        content = content.translate(bytes.maketrans(b",.", b";,"))
    return path.write_bytes(content)


def bare(blocks):
    model = MultiHorizonClassifier(random_state=0).partial_fit(*blocks[0])
    for X, y in blocks[1:]:
        model.predict(X)
        model.partial_fit(X, y)


def evaluate(path):
    run_command("evaluate", path, "--block-size", BLOCK)


def seconds(job):
    started = perf_counter()
    job()
    return perf_counter() - started


def speed(stream, n_rows, folder, repeats):
    """Best times of interleaved runs. The bare model gets arrays unless there are words."""
    frame = table(stream, n_rows)
    X, y = frame.drop(columns="target"), frame["target"].to_numpy()
    X = X if any(stream.columns.values()) else X.to_numpy().copy(order="C")
    blocks = [(X[i : i + BLOCK], y[i : i + BLOCK]) for i in range(0, n_rows, BLOCK)]
    jobs = {"bare": partial(bare, blocks)}
    for form in FORMS:
        save(frame, folder / f"t.{form}")
        jobs[form] = partial(evaluate, folder / f"t.{form}")
    save(frame[: 3 * BLOCK], folder / "warm.csv")
    evaluate(folder / "warm.csv")
    best = pd.DataFrame({k: seconds(job) for k, job in jobs.items()} for _ in range(repeats)).min()
    shares = {f"{form} %": 100 * best["bare"] / best[form] for form in FORMS}
    return {"bare rows/s": n_rows / best["bare"], **shares}


def large_file(path, frame, n_bytes):
    """Write the rows again and again, and return how many there are."""
    frame.to_csv(path, index=False)
    rows, n_copies = path.read_bytes().partition(b"\n")[2], 1
    with path.open("ab") as file:
        while file.tell() < n_bytes:
            file.write(rows)
            n_copies += 1
    return n_copies * len(frame)


def watched(*arguments):
    """Run the command in a process of its own; return its seconds and peak memory. Linux only."""
    started, peaks = perf_counter(), []
    process = subprocess.Popen([sys.executable, "-m", "skstream_ep", *arguments], stdout=DEVNULL)
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text()
        peaks += [int(size) / 1024 for size in re.findall(r"VmHWM:\s*(\d+)", status)]
        sleep(0.05)
    if process.returncode:
        raise RuntimeError(f"The command failed on {arguments}.")
    memory = {"peak MiB, halfway": peaks[len(peaks) // 2], "at the end": peaks[-1]}
    return perf_counter() - started, memory


def large_run(name, kind, n_bytes, folder):
    """A command on a large CSV, start-up included, against the bare model on rows in memory."""
    frame = LARGE[kind]()
    small, large, model_file = (folder / file for file in ("small.csv", "large.csv", "m.skse"))
    frame.to_csv(small, index=False)
    n_rows = large_file(large, frame, n_bytes)
    if name == "evaluate":
        blocks = list(read_stream(small))
        job, flags = partial(bare, blocks), []
    else:
        model_file.unlink(missing_ok=True)
        run_command("learn", small, "--model-file", model_file)
        X = next(read_stream(small, block_size=len(frame)))[0]
        job = partial(load(model_file).predict_proba, X)
        flags = ["--model-file", model_file, "--keep", X.columns[1], "--output", folder / "s.csv"]
    bare_speed = len(frame) / min(seconds(job) for _ in range(3))
    taken, memory = watched(name, large, *flags)
    return {
        "GB": large.stat().st_size / 1e9,
        "million rows": n_rows / 1e6,
        "seconds": taken,
        "% of the bare model's speed": 100 * n_rows / taken / bare_speed,
        **memory,
    }


def main(argv=None):
    parser = argparse.ArgumentParser()
    add = parser.add_argument
    add("--large", type=float, metavar="GB", help="run on a CSV of this size, and watch memory")
    add("--command", choices=["predict", "evaluate"], default="predict", help="for --large")
    add("--stream", action="append", choices={*STREAMS, *LARGE}, help="(default: all)")
    e = Experiment("command", __doc__, seeds=3, argv=argv, parser=parser)
    with TemporaryDirectory() as folder:
        if e.args.large:
            results = {
                kind: large_run(e.args.command, kind, e.args.large * 1e9, Path(folder))
                for kind in LARGE
                if kind in (e.args.stream or LARGE)
            }
            e.table(f"{e.args.command} on a large CSV", pd.DataFrame(results).T, digits=1)
            return
        results = {
            name: speed(stream, 3 * BLOCK if e.quick else n_rows, Path(folder), len(e.seeds))
            for name, (stream, n_rows) in STREAMS.items()
            if name in (e.args.stream or list(STREAMS)[: 1 if e.quick else None])
        }
    e.table("Speed as a share of the bare model's", pd.DataFrame(results).T, digits=0)


if __name__ == "__main__":
    main()
