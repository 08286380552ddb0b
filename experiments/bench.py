"""Accuracy and speed beside river, MOA, stream-learn and a refitted LightGBM, in one run.

Every learner gets the same rows. Each block after the first is predicted whole and then learned.
Only time inside the learner counts, on one thread, after compilation and warm-up.
"""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import recall_score

from experiments import business, data, latency
from experiments.learners import MOA, Learner, LightGBM, Ours, River, StreamLearn, Task
from experiments.runner import Experiment
from skstream_ep.streams import RBF, SEA, Agrawal, ConceptSequence, Hyperplane, Imbalanced

SYNTHETIC = {
    "hyperplane": lambda n, seed: Hyperplane(n_drifting=4, random_state=seed),
    "sea": lambda n, seed: ConceptSequence(
        [SEA(concept) for concept in range(4)], -(-n // 4), noise=0.1, random_state=seed
    ),
    "rbf": lambda n, seed: RBF(n_classes=5, random_state=seed),
    "recurring": lambda n, seed: ConceptSequence(
        [Agrawal(concept) for concept in (1, 3, 6)], -(-n // 7), noise=0.05, random_state=seed
    ),
    "rare": lambda n, seed: Imbalanced(RBF(random_state=seed), [98, 2]),
}

# The row-wise ensembles' names here and in MOA.
ROW_WISE = {
    "OzaBag": "OzaBag",
    "OzaBoost": "OzaBoost",
    "LeveragingBag": "LeveragingBag",
    "ADOB": "ADOB",
    "BOLE": "BOLE",
    "LimAtt": "LimAttClassifier",
    "DWM": "DynamicWeightedMajority",
}
LEARNERS: dict[str, Learner] = {
    "MultiHorizon": Ours("MultiHorizon"),
    "MultiHorizon (balanced)": Ours("MultiHorizon", {"class_weight": "balanced"}),
    **{name: Ours(name) for name in ["HoeffdingTree", "CEEPCE", "EDW", "IMDWE", "AWE", *ROW_WISE]},
    "AUE2": Ours("AUE2", {"block_size": 500}),
    "OzaBoostAdwin": Ours("OzaBoost", {"adwin": True}),
    "ARF": Ours("AdaptiveRandomForest", {"n_estimators": 10}),
    "SRP": Ours("StreamingRandomPatches", {"n_estimators": 10}),
    **{f"MOA {ours}": MOA(f"meta.{theirs}") for ours, theirs in ROW_WISE.items()},
    "MOA HoeffdingTree": MOA("trees.HoeffdingTree"),
    "MOA AWE": MOA("meta.AccuracyWeightedEnsemble"),
    "MOA AUE2": MOA("meta.AccuracyUpdatedEnsemble"),
    "MOA OzaBoostAdwin": MOA("meta.OzaBoostAdwin"),
    "MOA ARF": MOA("meta.AdaptiveRandomForest -s 10"),
    "MOA ARF (30)": MOA("meta.AdaptiveRandomForest -s 30"),
    "MOA SRP": MOA("meta.StreamingRandomPatches -s 10"),
    "river HoeffdingTree": River("tree.HoeffdingTreeClassifier"),
    "river ARF": River("forest.ARFClassifier", {"n_models": 10, "max_features": 0.6}),
    "river ARF (30)": River("forest.ARFClassifier", {"n_models": 30}),
    **{f"stream-learn {name}": StreamLearn(name) for name in ["AWE", "OUSE", "KMC", "REA"]},
    "LightGBM (10 blocks)": LightGBM("refit", {"n_blocks": 10}),
}


@dataclass(frozen=True)
class Group:
    """Contests on the same streams. `n_rows` is as many as the slowest peer allows."""

    streams: list[str]
    n_rows: int
    contests: dict[str, list[str]]  # each of ours, with the peers it is measured against
    metric: str = "accuracy"


_AWE_PEERS = ["stream-learn AWE", "MOA AWE"]
_RARE_PEERS = ["stream-learn OUSE", "stream-learn KMC", "stream-learn REA"]
_TREE_PEERS = ["MOA HoeffdingTree", "river HoeffdingTree"]
GROUPS = {
    "trees": Group(
        ["hyperplane", "sea", "rbf", "electricity", "insects", "covertype"],
        100_000,
        {"HoeffdingTree": _TREE_PEERS},
    ),
    "blocks": Group(
        ["hyperplane", "sea", "rbf", "weather", "electricity", "insects"],
        30_000,
        {"CEEPCE": _AWE_PEERS, "AWE": _AWE_PEERS, "AUE2": ["MOA AUE2"], "EDW": ["MOA AUE2"]},
    ),
    "imbalance": Group(
        ["rare", "bank_marketing", "ozone"],
        50_000,
        {"IMDWE": _RARE_PEERS, "MultiHorizon (balanced)": _RARE_PEERS},
        "g_mean",
    ),
    "rows": Group(
        ["hyperplane", "rbf", "recurring", "electricity", "weather", "insects"],
        20_000,
        {name: [f"MOA {name}"] for name in [*ROW_WISE, "OzaBoostAdwin", "SRP"]}
        | {"ARF": ["MOA ARF", "river ARF"]},
    ),
    "default": Group(
        ["hyperplane", "sea", "rbf", "recurring", "electricity", "weather", "bank_marketing"],
        20_000,
        {
            "MultiHorizon": ["LightGBM (10 blocks)", "MOA ARF (30)", "river ARF (30)"],
            "EDW": ["MOA AUE2", "stream-learn AWE"],
            "HoeffdingTree": _TREE_PEERS,
        },
    ),
}
COLOURS = {"skstream-ep": "C3", "MOA": "C0", "river": "C2", "stream-learn": "C4", "LightGBM": "C7"}
TITLES = {"accuracy": "accuracy", "g_mean": "G-mean"}


@lru_cache(maxsize=16)
def load_task(stream: str, n_rows: int, seed: int, folder: Path | None, quick: bool) -> Task:
    if stream in SYNTHETIC:
        X, y = SYNTHETIC[stream](n_rows, seed).take(n_rows, as_frame=True)
    else:
        X, y = data.stand_in(stream, n_rows) if quick else data.load(stream, folder, n_rows)
    block_size = 100 if len(y) < 10_000 else 500 if len(y) < 100_000 else 1000
    return Task(X, np.unique(y, return_inverse=True)[1], block_size, warms_up=not quick)


def measure(
    folder: Path | None, quick: bool, stream: str, n_rows: int, learner: str, seed: int
) -> dict[str, float] | list:
    task = load_task(stream, n_rows, seed, folder, quick)
    try:
        seconds, predicted, true_proba = LEARNERS[learner].run(task, seed)
    except Exception as error:
        if isinstance(LEARNERS[learner], Ours):
            raise
        print(f"{learner} failed on {stream}: {error!r}", file=sys.stderr)
        return []
    y = task.y[task.block_size :]
    return {
        "accuracy": np.mean(predicted == y),
        "g_mean": gmean(recall_score(y, predicted, labels=np.unique(y), average=None)),
        "log_loss": np.nan if true_proba is None else -np.log(true_proba.clip(1e-15)).mean(),
        "speed": len(task.y) / seconds,
    }


def margins(scores: pd.DataFrame, speeds: pd.DataFrame, contests: dict) -> pd.DataFrame:
    """Set each of ours against the best and against the fastest of its peers on each stream."""
    rows = []
    for ours, peers in contests.items():
        if peers := [peer for peer in peers if peer in scores.index]:
            lead = 100 * (scores.loc[ours] - scores.loc[peers].max())
            ratio = (speeds.loc[ours] / speeds.loc[peers].max()).dropna()
            rows.append(
                [ours, ", ".join(peers), lead.mean(), lead.min(), gmean(ratio), ratio.min()]
            )
    columns = ["ours", "peers", "points ahead", "at worst", "times as fast", "at least"]
    return pd.DataFrame(rows, columns=columns)


def plot(scores: pd.DataFrame, speeds: pd.DataFrame, metric: str, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.transforms import Bbox

    figure = Figure((7.5, 4.2), layout="constrained")
    ax = figure.subplots()
    points = pd.DataFrame(
        {"x": speeds.apply(gmean, axis=1), "y": 100 * scores.mean(axis=1, skipna=False)}
    )
    points = points.dropna()  # a learner that failed somewhere has no comparable mean
    for library, colour in COLOURS.items():
        own = points[[LEARNERS[name].library == library for name in points.index]]
        if len(own):
            ax.scatter(own.x, own.y, s=45, color=colour, label=library, zorder=3)
    ax.set(xscale="log", xlabel="Rows a second, predicted and learned (geometric mean)")
    ax.set_ylabel(f"Mean {TITLES[metric]} over {scores.shape[1]} streams, %")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.xaxis.set_minor_formatter("")
    ax.margins(0.15, 0.12)
    ax.grid(color="0.92")
    ax.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(COLOURS), frameon=False)
    figure.draw_without_rendering()
    taken = [Bbox([xy - 4, xy + 4]) for xy in ax.transData.transform(points.to_numpy())]
    for name, (x, y) in points.iterrows():
        style = {"textcoords": "offset points", "ha": "center", "va": "center", "fontsize": 9}
        label = ax.annotate(name, (x, y), (0, 0), color=COLOURS[LEARNERS[name].library], **style)
        for offset in [10, -11, 21, -22, 32, -33]:  # the nearest free place
            label.set_position((0, offset))
            if not label.get_window_extent().count_overlaps(taken):
                break
        taken.append(label.get_window_extent())
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def run_group(experiment: Experiment, name: str, absent: set[str]) -> pd.DataFrame | None:
    """Print a group's tables, and return its margins."""
    group, args, quick = GROUPS[name], experiment.args, experiment.quick
    n_rows = args.rows or (400 if quick else round(args.scale * group.n_rows))
    streams = args.streams or (group.streams[:1] if quick else group.streams)
    streams = [stream for stream in streams if can_load(experiment, stream)]
    if not streams:
        return None
    rivals = list(group.contests.values())[: 1 if quick else None]
    peers = [peer for peers in rivals for peer in peers if LEARNERS[peer].library not in absent]
    learners = list(dict.fromkeys([*group.contests, *peers]))
    cell = partial(measure, experiment.data, quick)
    frame = experiment.run(name, cell, learner=learners, stream=streams, n_rows=[n_rows])

    def table(values: str) -> pd.DataFrame:
        return frame.pivot_table(values, "learner", "stream", sort=False)

    scores, speeds, title = table(group.metric), table("speed"), f"{name.capitalize()}:"
    overall = {
        "mean": 100 * scores.mean(axis=1, skipna=False),
        "thousand rows/s": gmean(speeds, axis=1) / 1000,
    }
    experiment.table(
        f"{title} {TITLES[group.metric]} in %, on up to {n_rows:,} rows",
        (100 * scores).assign(**overall),
    )
    experiment.table(f"{title} thousand rows a second", speeds / 1000, digits=1)
    if name == "default":
        experiment.table(f"{title} log loss", table("log_loss"), digits=3)
    path = args.plot if args.plot and name == "default" else experiment.out / f"{name}.png"
    plot(scores, speeds, group.metric, path)
    print(f"Saved {path}", file=sys.stderr)
    return margins(scores, speeds, group.contests).assign(group=name).set_index("group")


def run_business(experiment: Experiment, absent: set[str]) -> None:
    args, tables = experiment.args, business.tables_of(experiment, 1500)
    tables = {name: tables[name] for name in tables if name in (args.tables or tables)}
    if not tables:
        return
    peers = [] if experiment.quick else [peer for peer in business.PEERS if peer not in absent]
    cell = partial(business.measure, tables, args.periods)
    frame = experiment.run("business", cell, table=list(tables), learner=[business.OURS, *peers])
    about = f", over about {args.periods} periods"
    for metric in "ROC AUC", "average precision", "log loss", "CPU seconds":
        found = frame.pivot_table(metric, "learner", "table", sort=False)
        mean = gmean(found, axis=1) if metric == "CPU seconds" else found.mean(axis=1)
        found["geometric mean" if metric == "CPU seconds" else "mean"] = mean
        experiment.table(f"Business: {metric}{about}", found, digits=2 + (metric == "log loss"))


def run_one_row(experiment: Experiment, absent: set[str]) -> None:
    n_rows = experiment.args.rows or (50 if experiment.quick else 5000)

    def cell(model: str, stream: str, seed: int) -> dict[str, float]:
        task = load_task(stream, n_rows, seed, experiment.data, experiment.quick)
        return latency.one_row(task.matrix, task.y, model, "river" not in absent)

    few = slice(1 if experiment.quick else None)
    streams = ["hyperplane", "sea", "rbf"][few]
    frame = experiment.run("one-row", cell, model=list(latency.ONE_ROW)[few], stream=streams)
    times = frame.drop(columns=["stream", "seed"]).groupby("model", sort=False).agg(gmean)
    if "river" in times:
        times["times as fast, on arrays"] = times["river"] / times["array"]
    experiment.table("One row a call: microseconds to predict and learn", times)


def run_first_use(experiment: Experiment, absent: set[str]) -> None:
    if not experiment.quick:
        frame = experiment.run("first-use", latency.first_use, model=latency.FIRST_USE, seed=[0])
        experiment.table("First use: seconds", frame.drop(columns="seed"), digits=1)


OTHER_GROUPS = {"one-row": run_one_row, "first-use": run_first_use, "business": run_business}


def can_load(experiment: Experiment, stream: str) -> bool:
    try:
        load_task(stream, 400, 0, experiment.data, experiment.quick)
    except OSError as error:
        print(f"Skipping {stream}: {error}", file=sys.stderr)
        return False
    return True


def absent_libraries(left_out: list[str]) -> set[str]:
    remedies = {learner.library: learner.missing() for learner in LEARNERS.values()}
    remedies["CatBoost"] = None if find_spec("catboost") else "pip install catboost"
    for library, remedy in remedies.items():
        if remedy and library not in left_out:
            print(f"Skipping {library}, which is absent: {remedy}.", file=sys.stderr)
    return {*left_out, *(library for library, remedy in remedies.items() if remedy)}


def main(argv: Sequence[str] | None = None) -> None:
    parser, groups = argparse.ArgumentParser(), [*GROUPS, *OTHER_GROUPS]
    add = parser.add_argument
    add("--groups", nargs="+", choices=groups, default=groups)
    add("--streams", nargs="+", help="in place of each group's own streams")
    add("--rows", type=int, help="in place of each group's own length")
    add("--scale", type=float, default=1, help="a factor on each group's own length")
    add("--tables", nargs="+", help="only these business tables")
    add("--periods", type=int, default=25, help="about how many a business table is cut into")
    peers = list(dict.fromkeys([*list(COLOURS)[1:], *business.PEERS]))
    add("--without", nargs="+", choices=peers, default=[], help="peers to leave out")
    add("--plot", type=Path, help="where to save the default group's plot")
    experiment = Experiment("bench", __doc__, 1, argv, parser, jobs=1, resumes=False)
    absent, against = absent_libraries(experiment.args.without), []
    for name in filter(GROUPS.__contains__, experiment.args.groups):
        if (found := run_group(experiment, name, absent)) is not None and len(found):
            against.append(found)
    if against:
        title = "Against the best and the fastest peer on each stream"
        experiment.table(title, pd.concat(against), digits=1)
    for name in filter(OTHER_GROUPS.__contains__, experiment.args.groups):
        OTHER_GROUPS[name](experiment, absent)


if __name__ == "__main__":
    main()
