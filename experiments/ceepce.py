"""CEEPCE against G_K and EC4.5 in the thesis's four sweeps, and CEEP on its UCI sets."""

import warnings
from functools import partial

from sklearn.model_selection import StratifiedKFold, cross_val_score

from experiments.runner import Experiment
from skstream_ep import (
    AWEClassifier,
    C45Classifier,
    CAEPClassifier,
    CEEPCEClassifier,
    CEEPClassifier,
    JEPClassifier,
    SlidingWindowClassifier,
)
from skstream_ep.streams import Hyperplane

STREAM_MODELS = {  # each takes K, the number of members or of blocks in the window
    "CEEPCE": lambda k: CEEPCEClassifier(n_estimators=k),
    "G_K": lambda k: SlidingWindowClassifier(window_blocks=k),
    "EC4.5": lambda k: AWEClassifier(n_estimators=k),
}
BATCH_MODELS = {
    "CEEP": CEEPClassifier(),
    "CEEP, no weights": CEEPClassifier(max_rounds=0),
    "CAEP": CAEPClassifier(),
    "JEP": JEPClassifier(),
    "C4.5": C45Classifier(),
}
PRINTED = {  # CEEP's accuracy in the thesis
    "adult": 0.8185,
    "australian": 0.8783,
    "cleve": 0.8433,
    "diabetes": 0.7408,
    "german": 0.7340,
    "heart": 0.8407,
    "ionosphere": 0.9257,
    "mushroom": 0.9990,
    "pima": 0.7303,
    "sonar": 0.8550,
    "vehicle": 0.6744,
    "lymphography": 0.8438,
}
FIRST_FOLD_SEED = 100  # the defaults were chosen on folds with smaller seeds


def hyperplane(n_train, model, seed, block=250, members=6, drifting=2, features=10, step=0.1):
    """Learn the first rows of the thesis's stream in blocks, and test on the next 1,000."""
    stream = Hyperplane(
        n_features=features, n_drifting=drifting, magnitude=step, n_values=4, random_state=seed
    )
    X, y = stream.take(n_train + 1000)
    learner = STREAM_MODELS[model](members).set_params(block_size=block)
    return {"accuracy": learner.fit(X[:n_train], y[:n_train]).score(X[n_train:], y[n_train:])}


def ten_folds(experiment, data, model, seed):
    X, y = experiment.load(data)
    splitter = StratifiedKFold(10, shuffle=True, random_state=FIRST_FOLD_SEED + seed)
    with warnings.catch_warnings():  # lymphography has a class of two rows
        warnings.filterwarnings("ignore", "The least populated class")
        folds = list(splitter.split(X, y))[: 2 if experiment.quick else 10]
    scores = cross_val_score(BATCH_MODELS[model], X, y, cv=folds, error_score="raise")
    return {"accuracy": scores.mean()}


def main(argv=None):
    experiment = Experiment("ceepce", __doc__, seeds=5, argv=argv)
    quick = experiment.quick
    cell = partial(hyperplane, 500 if quick else 10_000)

    def sweep(swept, title, **grid):
        grid = {name: values[:1] if quick else values for name, values in grid.items()}
        seeds = range(len(experiment.seeds) * (1 if quick else 2))
        runs = experiment.run(swept, cell, model=STREAM_MODELS, seed=seeds, **grid)
        experiment.table(f"Accuracy by {title}, %", runs, "model", swept, "accuracy", percent=True)

    sweep("block", "block size", block=[250, 500, 750, 1000, 1250, 1500])
    sweep("members", "members", members=[2, 4, 6, 8], block=[500])
    sweep("drifting", "drifting features", drifting=[2, 4, 6, 8], block=[500])
    sweep("drifting", "fast-drifting features", drifting=[2, 4, 6, 8], block=[500], step=[0.4])
    sweep("features", "features", features=[10, 20, 30, 40])

    sets = list(PRINTED)[: 1 if quick else None]
    runs = experiment.run("uci", partial(ten_folds, experiment), data=sets, model=BATCH_MODELS)
    table = runs.pivot_table("accuracy", "data", "model", sort=False)
    table.insert(0, "CEEP, printed", [PRINTED[name] for name in table.index])
    table.loc["mean"] = table.mean()
    experiment.table("Ten-fold accuracy, %", table, percent=True)
    experiment.table("Mean over the sets by seed, %", runs, "model", "seed", "accuracy", True)


if __name__ == "__main__":
    main()
