"""CEEPCE against G_K and EC4.5 in the thesis's four figures, and its table of UCI sets."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, cross_val_score

import skstream_ep as ep
from experiments import rivals
from experiments.runner import Experiment
from skstream_ep.patterns.cuts import find_cuts
from skstream_ep.streams import Hyperplane

# G_K and CEEPCE's members are the same CEEP: the thesis's, with its full miner.
THESIS_CEEP = {
    "min_support": "auto",
    "min_growth": "auto",
    "max_length": None,
    "n_folds": 10,
    "weight_rule": "thesis",
    "delta": 4.0,
    "max_rounds": 20,
    "discretizer": "hybrid",
    "n_bins": 3,
    "max_candidates": "auto",
}
THESIS_ENSEMBLE = {"eviction": "worst", "voting": "hard", "class_memory": 0}
STREAM_MODELS = {  # each takes K, the number of members or of blocks in the window
    "CEEPCE": lambda k: ep.CEEPCEClassifier(n_estimators=k, **THESIS_ENSEMBLE, **THESIS_CEEP),
    "CEEPCE, soft votes": lambda k: STREAM_MODELS["CEEPCE"](k).set_params(voting="soft"),
    "G_K": lambda k: ep.SlidingWindowClassifier(ep.CEEPClassifier(**THESIS_CEEP), window_blocks=k),
    "EC4.5": lambda k: ep.AWEClassifier(n_estimators=k),
    "CEEPCE, default": lambda k: ep.CEEPCEClassifier(n_estimators=k),
}
LOW_THRESHOLDS = {"min_support": 0.01, "min_growth": 2, "max_candidates": 20_000}
TABLE_MODELS = {
    "NB": ep.BCEPClassifier(max_length=1),  # naive Bayes on the same items
    "C4.5": ep.C45Classifier(),
    "CBA": ep.CBAClassifier(),
    "CMAR": ep.CMARClassifier(),
    "CAEP": ep.CAEPClassifier(),
    "BCEP": ep.BCEPClassifier(),
    "CEEP": ep.CEEPClassifier(),
    "JEP": ep.JEPClassifier(),
    "CPAR": ep.CPARClassifier(),
    "DeEPs": ep.DeEPsClassifier(),
}
CEEP_VARIANTS = {
    "default, no rounds": ep.CEEPClassifier(max_rounds=0),
    "thesis": ep.CEEPClassifier(**THESIS_CEEP),
    "thesis, no rounds": ep.CEEPClassifier(**THESIS_CEEP | {"max_rounds": 0}),
    "thesis, cuts from all rows": ep.CEEPClassifier(**THESIS_CEEP),
    "growth 2": ep.CEEPClassifier(**LOW_THRESHOLDS),
    "growth 2, no rounds": ep.CEEPClassifier(**LOW_THRESHOLDS, max_rounds=0),
}
PRINTED = pd.DataFrame.from_dict(  # the thesis's table 1; its trees are C5.0's
    {
        "adult": [84.12, 85.54, np.nan, np.nan, 83.09, 85.00, 81.85],
        "australian": [85.65, 84.93, 84.90, 86.10, 86.21, 86.40, 87.83],
        "cleve": [82.78, 77.16, 82.80, 82.20, 83.25, 82.41, 84.33],
        "diabetes": [75.13, 73.03, 74.50, 75.60, 67.30, 76.80, 74.08],
        "german": [74.94, 71.90, 73.40, 74.90, 72.50, 74.50, 73.40],
        "heart": [82.22, 76.30, 81.90, 82.20, 83.70, 81.85, 84.07],
        "ionosphere": [89.45, 91.45, 92.30, 91.50, 89.76, 93.24, 92.57],
        "mushroom": [99.68, 100.0, np.nan, np.nan, 98.82, 100.0, 99.90],
        "pima": [75.90, 75.39, 72.90, 75.10, 75.00, 75.66, 73.03],
        "sonar": [75.40, 76.00, 77.50, 79.40, 78.30, 78.40, 85.50],
        "vehicle": [61.12, 69.82, 68.70, 68.80, 66.32, 68.50, 67.44],
        "lymphography": [81.86, 78.29, 77.80, 83.10, 74.38, 83.13, 84.38],
    },
    orient="index",
    columns=["NB", "C4.5", "CBA", "CMAR", "CAEP", "BCEP", "CEEP"],
)
LARGE_SETS = ["adult", "mushroom"]  # one shuffle is enough
FIRST_FOLD_SEED = 100  # the defaults were chosen on folds with smaller seeds


def hyperplane(n_train, model, seed, block=250, members=6, drifting=2, features=10, step=0.1):
    """Score along the thesis's stream: each block comes with a tenth as many rows to test on."""
    stream = Hyperplane(
        n_features=features, n_drifting=drifting, magnitude=step, n_values=4, random_state=seed
    )
    learner, right, size = STREAM_MODELS[model](members), [], block + block // 10
    is_test = np.arange(size) % 11 == 10
    for X, y in stream.blocks(size, n_train // block * size):
        learner.partial_fit(X[~is_test], y[~is_test])
        right.extend(learner.predict(X[is_test]) == y[is_test])
    return {"accuracy": np.mean(right)}


def ten_folds(experiment, data, model, seed):
    X, y = experiment.load(data)
    if model.endswith("from all rows"):
        X = cut_beforehand(X, y)
    splitter = StratifiedKFold(10, shuffle=True, random_state=FIRST_FOLD_SEED + seed)
    with warnings.catch_warnings():  # lymphography has a class of two rows
        warnings.filterwarnings("ignore", "The least populated class")
        folds = list(splitter.split(X, y))[: 1 if experiment.quick else 10]
    estimator = (TABLE_MODELS | CEEP_VARIANTS)[model]
    return {"accuracy": cross_val_score(estimator, X, y, cv=folds, error_score="raise").mean()}


def cut_beforehand(X, y):
    """Bin numeric columns by MDLP on all the rows, which leaks the test folds' labels."""
    numbers = X.select_dtypes("number").astype(float)
    column, cuts = find_cuts(numbers.to_numpy(), pd.factorize(y)[0], "mdlp", 2)
    bins = {
        name: pd.cut(values, [-np.inf, *cuts[column == j], np.inf], labels=False).astype("category")
        for j, (name, values) in enumerate(numbers.items())
    }
    return X.assign(**bins)


def stream_figures(experiment):
    cell = partial(hyperplane, 500 if experiment.quick else 10_000)

    def sweep(part, **grid):
        grid = {name: values[:1] if experiment.quick else values for name, values in grid.items()}
        return experiment.run(part, cell, model=STREAM_MODELS, **grid)

    def show(title, runs, swept):
        experiment.table(f"Accuracy by {title}, %", runs, "model", swept, "accuracy", percent=True)

    runs = sweep("windows", block=[250, 500, 750, 1000, 1250, 1500], members=[2, 4, 6, 8])
    show("block size, averaged over the members", runs, "block")
    show("members, averaged over the block sizes", runs, "members")
    runs = sweep("drifting", drifting=[2, 4, 6, 8], block=[500], step=[0.1, 0.4])
    for step, of_step in runs.groupby("step"):
        show(f"drifting features, in steps of {step}", of_step, "drifting")
    show("features", sweep("features", features=[10, 20, 30, 40]), "features")


def uci_tables(experiment):
    cell, models = partial(ten_folds, experiment), TABLE_MODELS | CEEP_VARIANTS
    small = list(PRINTED.index.drop(LARGE_SETS))[: 1 if experiment.quick else None]
    runs = experiment.run("uci", cell, data=small, model=models)
    experiment.table("Mean over the small sets by seed, %", runs, "model", "seed", "accuracy", True)
    if not experiment.quick:
        large = experiment.run("uci", cell, data=LARGE_SETS, model=models, seed=[0])
        runs = pd.concat([runs, large])
    ours = 100 * runs.pivot_table("accuracy", "data", "model").reindex(PRINTED.index).dropna()
    table = ours.join(PRINTED.add_suffix(", printed"))
    table.loc["mean"] = table.mean(skipna=False)
    table.loc["mean of the small sets"] = table.loc[small].mean()
    beside = [name for model in TABLE_MODELS for name in (f"{model}, printed", model)]
    experiment.table("Ten-fold accuracy, %", table.filter(beside))
    experiment.table("CEEP's variants, %", table[["CEEP, printed", "CEEP", *CEEP_VARIANTS]])


def main(argv=None):
    experiment = Experiment("ceepce", __doc__, seeds=5, argv=argv)
    stream_figures(experiment)
    rivals.compare(experiment, {"CEEPCE": ep.CEEPCEClassifier(), "AWE": ep.AWEClassifier()})
    uci_tables(experiment)


if __name__ == "__main__":
    main()
