"""EDW's block sizes, tree sizes, accuracy and time against its nine baselines."""

from functools import partial
from time import process_time

import skstream_ep as ep
from experiments import rivals
from experiments.runner import Experiment
from skstream_ep.streams import LED, RBF, SEA, Agrawal, Hyperplane, Waveform

STREAMS = {  # the paper's tables of stream parameters are lost
    "SEA": partial(SEA, noise=0.1),
    "LED": LED,
    "RBF": partial(RBF, speed=0),
    "Waveform": Waveform,
    **{
        f"Hyperplane{i + 1}": partial(Hyperplane, magnitude=0, noise=noise)
        for i, noise in enumerate([0.05, 0.1, 0.2])
    },
    **{f"Agrawal{i + 1}": partial(Agrawal, i, perturbation=0.05) for i in range(3)},
}
MODELS = {
    "EDW": ep.EDWClassifier(),
    "one Gaussian tree": ep.GaussianTreeClassifier(),
    "AUE2": ep.AUE2Classifier(),
    "OzaBag": ep.OzaBagClassifier(),
    "LevBag": ep.LeveragingBagClassifier(),
    "OzaBoost": ep.OzaBoostClassifier(),
    "OzaBoostAdwin": ep.OzaBoostClassifier(adwin=True),
    "ADOB": ep.ADOBClassifier(),
    "BOLE": ep.BOLEClassifier(),
    "LimAtt": ep.LimAttClassifier(),
    "ARF": ep.AdaptiveRandomForestClassifier(),
}


def run(n_rows, stream, model, block_size, seed):
    X, y = STREAMS[stream](random_state=seed).take(n_rows)
    estimator = MODELS[model]
    if "random_state" in estimator.get_params():
        estimator.set_params(random_state=seed)
    estimator.fit(X[:100], y[:100]).predict(X[:100])  # compiles
    start = process_time()
    result = ep.prequential({model: estimator}, X, y, block_size=block_size, progress=False)
    seconds, fitted = process_time() - start, result.models[model]
    trees = getattr(fitted, "estimators_", [fitted])
    return {
        "accuracy": result.summary().accuracy[model],
        "seconds": seconds,
        "nodes": sum(tree.n_nodes_ for tree in trees) / len(trees),
        "leaves": sum(tree.n_leaves_ for tree in trees) / len(trees),
        "depth": sum(tree.depth_ for tree in trees) / len(trees),
    }


def main(argv=None):
    experiment = Experiment("edw", __doc__, argv=argv)
    cell, table = partial(run, 2400 if experiment.quick else 1_000_000), experiment.table
    streams = ["SEA", "Agrawal1"] if experiment.quick else STREAMS

    rivals.compare(experiment, {name: MODELS[name] for name in ("EDW", "AUE2")})
    scores = experiment.run("runs", cell, stream=streams, model=MODELS, block_size=[1000])
    table("Accuracy, %", scores, "stream", "model", "accuracy", percent=True)
    table("CPU seconds", scores, "stream", "model", "seconds", digits=1)
    table("Nodes a tree", scores, "stream", "model", "nodes", digits=0)
    table("Leaves a tree", scores, "stream", "model", "leaves", digits=0)
    table("Depth of a tree", scores, "stream", "model", "depth", digits=1)
    sizes = experiment.run(
        "runs", cell, stream=streams, model=["EDW"], block_size=[500, 1000, 2000]
    )
    table("Accuracy by block size, %", sizes, "stream", "block_size", "accuracy", percent=True)


if __name__ == "__main__":
    main()
