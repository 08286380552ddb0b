"""Time every classifier through each method, on calls and tables of many sizes.

Times are CPU time of this process. The worst gaps are printed last, and all times are saved.
"""

import argparse
import pickle
import sys
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

import skstream_ep
from experiments.runner import Experiment
from experiments.timing_cases import CASES
from skstream_ep.streams import RBF, Agrawal, Hyperplane

NAMES = [name.removesuffix("Classifier") for name in skstream_ep.__all__ if "Classifier" in name]
PARTS = ["sweep", "limits", "evaluation", "cases"]
CALL_ROWS = [1, 100, 1000, 10_000, 100_000]
BLOCK_ROWS, GROWN_BLOCKS = 1000, 12  # a model is timed once its ensemble is full
MAX_VALUES = 10_000_000
KEYS = ["model", "method", "input", "features", "classes", "rows"]

# Each gap: the key that varies, its usual value, and whether time may grow in step with it.
GAPS = {
    "Time that grows faster than the rows": ("rows", 1000, True),
    "Time that grows faster than the features": ("features", 5, True),
    "Time that grows faster than the classes": ("classes", 2, True),
    "Frames with strings against arrays": ("input", "array", False),
}


def new(model: str) -> Any:
    made = getattr(skstream_ep, f"{model}Classifier")()
    return made.set_params(random_state=0) if "random_state" in made.get_params() else made


@lru_cache(maxsize=1)
def make_rows(kind: str, features: int, classes: int, n_rows: int, seed: int) -> tuple[Any, Any]:
    stream = RBF(n_features=features, n_classes=classes, n_centres=80, noise=0.1, random_state=seed)
    X, y = stream.take(n_rows)
    if kind == "array":
        return X, y
    words = np.array(["lowest", "low", "middle", "high", "highest"], dtype=object)
    columns = [
        words[np.digitize(x, [0.2, 0.4, 0.6, 0.8])] if j % 2 else x for j, x in enumerate(X.T)
    ]
    return pd.DataFrame({f"x{j}": column for j, column in enumerate(columns)}), y


def seconds_of(call: Callable[..., Any], *arguments: Any) -> float:
    started = process_time()
    call(*arguments)
    return process_time() - started


def typical_seconds(call: Callable[..., Any], *arguments: Any) -> float:
    """The median of several calls, or the only one if it is slow."""
    times = [seconds_of(call, *arguments)]
    while len(times) < 25 and sum(times) < 0.02:
        times.append(seconds_of(call, *arguments))
    return float(np.median(times))


def learn(model: Any, X: Any, y: np.ndarray, size: int, n_calls: int, budget: float) -> float:
    """Return the mean time of up to `n_calls` calls; the rows start over if they run out."""
    total, done = 0.0, 0
    while done < n_calls and total <= budget:
        start = size * (done % (len(y) // size))
        total += seconds_of(model.partial_fit, X[start : start + size], y[start : start + size])
        done += 1
    return total / done


def sweep(
    sizes: list[int], budget: float, input: str, features: int, classes: int, model: str, seed: int
) -> list[dict]:
    """Time each method on ever larger calls, until the next would take over `budget` seconds."""
    sizes = [size for size in sizes if size * features <= MAX_VALUES]
    block = min(BLOCK_ROWS, sizes[-1])
    X, y = make_rows(input, features, classes, max(sizes[-1], (GROWN_BLOCKS + 2) * block), seed)
    grown = new(model)
    learn(grown, X, y, block, 2, np.inf)  # compiles most kernels
    learn(grown, X[2 * block :], y[2 * block :], block, GROWN_BLOCKS - 2, 2 * budget)
    saved = pickle.dumps(grown)

    def partial_fit(size: int) -> float:
        # Small calls are gathered, so enough are made to fill some blocks.
        n_calls = max(2, min(200, block // size))
        start = min(GROWN_BLOCKS * block, len(y) - size)
        return learn(pickle.loads(saved), X[start:], y[start:], size, n_calls, budget)

    methods = {
        "fit": lambda size: typical_seconds(new(model).fit, X[:size], y[:size]),
        "partial_fit": partial_fit,
    }
    for name in filter(partial(hasattr, grown), ["predict", "predict_proba", "explain"]):
        methods[name] = lambda size, name=name: typical_seconds(getattr(grown, name), X[-size:])
    seconds = typical_seconds(lambda: pickle.loads(pickle.dumps(grown)))
    rows = [{"method": "pickle", "rows": 0, "seconds": seconds}]
    for name, method in methods.items():
        method(1)
        for size, following in zip(sizes, [*sizes[1:], np.inf], strict=True):
            rows.append({"method": name, "rows": size, "seconds": (seconds := method(size))})
            if size >= block and seconds * following / size > budget:
                break
    return rows


def limits(long: int, wide: int, model: str, seed: int) -> dict:
    """Size and pace on a long stream of 10 features, and the time of a fit on 500."""
    X, y = Hyperplane(random_state=seed).take(long)
    fifth, learner = long // 5, new(model)
    size = min(BLOCK_ROWS, fifth)
    times = [
        learn(learner, X[at : at + fifth], y[at : at + fifth], size, fifth // size, np.inf)
        for at in range(0, long, fifth)
    ]
    X, y = Hyperplane(n_features=500, random_state=seed).take(wide)
    return {
        f"MiB after {long:,} rows": len(pickle.dumps(learner)) / 2**20,
        "time of the last fifth over the second": times[-1] / times[1],
        "microseconds to predict a row": 1e6 * typical_seconds(learner.predict, X[:1, :10]),
        f"seconds for {wide:,} rows of 500 features": seconds_of(new(model).fit, X, y),
    }


def evaluation(n_rows: int, block_size: int, seed: int) -> dict:
    """The default model's speed through `prequential`, as a share of its speed without."""
    stream, model = Agrawal(3, noise=0.05, random_state=seed), new("MultiHorizon")
    n_rows = min(n_rows, 1000 * block_size)
    (X, y), frame = stream.take(n_rows, as_frame=False), stream.take(n_rows)[0]
    nominal = list(frame.select_dtypes("category"))
    frame = frame.astype(dict.fromkeys(nominal, str))
    model.set_params(categorical_features=frame.columns.isin(nominal))

    def bare(rows: Any) -> None:
        learner = clone(model).partial_fit(rows[:block_size], y[:block_size])
        for at in range(block_size, n_rows, block_size):
            learner.predict(rows[at : at + block_size])
            learner.partial_fit(rows[at : at + block_size], y[at : at + block_size])

    def evaluated(rows: Any) -> None:
        skstream_ep.prequential(model, rows, y, block_size=block_size, progress=False)

    calls = [(bare, X), (evaluated, X), (evaluated, frame)]
    alone, array, strings = np.min(
        [[seconds_of(*call) for call in calls] for _ in range(3)], axis=0
    )
    return {"prequential over bare": alone / array, "strings over an array": array / strings}


def tenfold(n_rows: int, folder: Path, case: str, seed: int) -> dict:
    """A case's time at the usual size and at ten times that, where it should grow no faster."""
    usual, large = (CASES[case](n_rows=n, folder=folder) for n in (n_rows, 10 * n_rows))
    usual()  # compiles
    first, second = typical_seconds(usual), typical_seconds(large)
    return {
        f"ms for {n_rows:,} rows": 1000 * first,
        f"ms for {10 * n_rows:,}": 1000 * second,
        "times as long": second / first,
    }


def gaps(times: pd.DataFrame, key: str, usual: Any, proportional: bool) -> pd.DataFrame:
    """Return each time over what the usual case's time implies, worst first, once a model."""
    others = [other for other in KEYS if other != key]
    base = times[times[key] == usual].set_index(others).seconds.rename("usual")
    pairs = times[times[key] > usual].join(base, on=others, how="inner")
    pairs["times too slow"] = (
        pairs.seconds / pairs.usual / (pairs[key] / usual if proportional else 1)
    )
    pairs["ms"] = 1000 * pairs.seconds
    worst = pairs.sort_values("times too slow", ascending=False).drop_duplicates("model")
    return worst[[*KEYS, "ms", "times too slow"]]


def report(experiment: Experiment, times: pd.DataFrame) -> None:
    times = times.groupby(KEYS, sort=False, as_index=False).seconds.median()
    times.to_csv(path := experiment.out / "times.csv", index=False)
    print(f"Saved {path}", file=sys.stderr)
    first = times[(times[KEYS[2:5]] == times[KEYS[2:5]].iloc[0]).all(axis=1)]
    title = "Milliseconds a call, by its rows ({}, {} features, {} classes)"
    shown = first[first.rows.isin([0, 1, 1000]) & (first.method != "predict_proba")]
    shown = shown.assign(call=(shown.method + " " + shown.rows.astype(str)).str.removesuffix(" 0"))
    title = title.format(*first.iloc[0][KEYS[2:5]])
    experiment.table(title, shown.assign(ms=1000 * shown.seconds), "model", "call", "ms", digits=3)

    top = experiment.args.top
    slowest = times[times.rows <= BLOCK_ROWS].sort_values("seconds", ascending=False)
    experiment.table("Slowest calls of up to 1,000 rows", slowest.drop_duplicates("model")[:top])
    for title, gap in GAPS.items():
        if len(found := gaps(times, *gap)):
            experiment.table(title, found[:top])


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--models", nargs="+", choices=NAMES, default=NAMES, metavar="NAME")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--cases", nargs="+", metavar="WORD", help="only cases with such a word")
    parser.add_argument("--rows", type=int, default=10_000, help="the cases' usual size")
    parser.add_argument("--long", type=int, default=500_000, help="rows of the limits' stream")
    parser.add_argument("--inputs", nargs="+", choices=["array", "strings"])
    parser.add_argument("--features", nargs="+", type=int)
    parser.add_argument("--classes", nargs="+", type=int)
    parser.add_argument("--budget", type=float, default=1, help="seconds that one call may take")
    parser.add_argument("--top", type=int, default=8, help="gaps to print of each kind")
    experiment = Experiment("timing", __doc__, 1, argv, parser, jobs=1, resumes=False)
    args, quick = experiment.args, experiment.quick
    models = NAMES[:1] if quick and args.models is NAMES else args.models
    if "sweep" in args.parts:
        times = experiment.run(
            "sweep",
            partial(sweep, CALL_ROWS[:2] if quick else CALL_ROWS, args.budget),
            input=args.inputs or ["array", "strings"],
            features=args.features or ([5] if quick else [5, 50, 500]),
            classes=args.classes or ([2] if quick else [2, 40]),
            model=models,
        )
        report(experiment, times)
    if "limits" in args.parts:
        sizes = (500, 100) if quick else (args.long, 5000)
        found = experiment.run("limits", partial(limits, *sizes), model=models)
        experiment.table("Limits", found.drop(columns="seed").groupby("model", sort=False).mean())
    if "evaluation" in args.parts:
        cell = partial(evaluation, 200 if quick else 50_000)
        found = experiment.run("evaluation", cell, block_size=[100] if quick else [1, 100, 1000])
        experiment.table("Shares of speed", found.drop(columns="seed").groupby("block_size").mean())
    if "cases" in args.parts:
        words = args.cases or (["load"] if quick else [""])
        cases = [case for case in CASES if any(word in case for word in words)]
        if not cases:
            parser.error(f"--cases: the cases are {'; '.join(CASES)}")
        with TemporaryDirectory() as folder:
            cell = partial(tenfold, 100 if quick else args.rows, Path(folder))
            found = experiment.run("cases", cell, case=cases).drop(columns="seed")
        experiment.table("A raw table", found.groupby("case", sort=False).mean(), digits=1)


if __name__ == "__main__":
    main()
