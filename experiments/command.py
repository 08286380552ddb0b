"""The command's speed against the bare default model, and its memory on a large CSV."""

import argparse
import io
import subprocess
import sys
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import pandas as pd
import pyarrow as pa
from pyarrow import csv

from experiments.runner import Experiment
from skstream_ep import MultiHorizonClassifier
from skstream_ep.cli import main as command
from skstream_ep.streams import Agrawal, Hyperplane

BLOCK = 1000
STREAMS = {
    "10 numbers": (Hyperplane(n_features=10), 60_000),
    "200 numbers": (Hyperplane(n_features=200), 20_000),
    "6 numbers, 3 words": (Agrawal(4), 60_000),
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
    with redirect_stdout(io.StringIO()):
        if command(["evaluate", str(path), "--block-size", str(BLOCK)]):
            raise RuntimeError(f"The command failed on {path}.")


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


def memory(n_bytes, folder):
    """Peak resident memory of the command, in a process of its own. Linux only."""
    path = folder / "large.csv"
    save(table(Hyperplane(n_features=10), 100_000), path)
    rows = path.read_bytes().partition(b"\n")[2]
    with path.open("ab") as file:
        while file.tell() < n_bytes:
            file.write(rows)
    script = (
        "import sys; from skstream_ep.cli import main; assert not main(sys.argv[1:]); "
        "print(*[line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line])"
    )
    arguments = [sys.executable, "-c", script, "evaluate", str(path)]
    lines = subprocess.run(
        arguments, check=True, capture_output=True, text=True
    ).stdout.splitlines()
    return {
        "file GB": path.stat().st_size / 1e9,
        "peak MiB": int(lines[-1]) / 1024,
        "run": lines[0],
    }


def main(argv=None):
    parser = argparse.ArgumentParser()
    parser.add_argument("--memory", type=float, metavar="GB", help="measure memory on such a CSV")
    parser.add_argument("--stream", action="append", choices=STREAMS, help="(default: all)")
    e = Experiment("command", __doc__, seeds=3, argv=argv, parser=parser)
    with TemporaryDirectory() as folder:
        if e.args.memory:
            e.table("Memory", pd.DataFrame([memory(e.args.memory * 1e9, Path(folder))]))
            return
        results = {
            name: speed(stream, 3 * BLOCK if e.quick else n_rows, Path(folder), len(e.seeds))
            for name, (stream, n_rows) in STREAMS.items()
            if name in (e.args.stream or list(STREAMS)[: 1 if e.quick else None])
        }
    e.table("Speed as a share of the bare model's", pd.DataFrame(results).T, digits=0)


if __name__ == "__main__":
    main()
