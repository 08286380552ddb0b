"""The incremental trees: size, recovery from drift, long streams and workers."""

import pickle
from functools import partial
from time import perf_counter, process_time

import numpy as np

import skstream_ep as ep
from experiments.runner import Experiment
from skstream_ep.streams import Agrawal, ConceptSequence, Hyperplane


def new(model, **parameters):
    return getattr(ep, f"{model}Classifier")(**parameters)


def size(n_rows, model, seed):
    fitted = new(model).fit(*Hyperplane(magnitude=0, random_state=seed).take(n_rows))
    trees = getattr(fitted, "estimators_", [fitted])
    return {
        "nodes of the largest tree": max(tree.n_nodes_ for tree in trees),
        "its depth": max(tree.depth_ for tree in trees),
    }


def recovery(length, model, seed):
    stream = ConceptSequence([Agrawal(6), Agrawal(2)], length, noise=0.05, random_state=seed)
    result = ep.prequential({model: new(model)}, stream.blocks(length // 100, 2 * length))
    accuracy = result.per_block().accuracy.to_numpy()
    spans = {"before": 89, "20,000 after": 119, "40,000 after": 139, "90,000 after": 189}
    return {name: accuracy[start : start + 10].mean() for name, start in spans.items()}


def long_stream(n_blocks, model, limit, seed):
    fitted, seconds, rows = new(model, max_memory_mb=limit), [], []
    stream = Hyperplane(magnitude=0, random_state=seed).blocks(1000, 1000 * n_blocks)
    for block, (X, y) in enumerate(stream, 1):
        start = process_time()
        fitted.partial_fit(X, y).predict(X)
        seconds.append(process_time() - start)
        if block % (n_blocks // 5) == 0:
            megabytes = len(pickle.dumps(fitted)) / 2**20
            rows.append(
                {"rows": f"{1000 * block:,}", "MiB": megabytes, "ms": 1e3 * np.mean(seconds)}
            )
            seconds.clear()
    return rows


def workers(n_rows, model, block_size, seed):
    blocks = list(Hyperplane(random_state=seed).blocks(block_size, min(n_rows, 100 * block_size)))
    new(model).fit(*blocks[0])  # compiles
    seconds = []
    for n_jobs in (1, 2):
        fitted, start = new(model, n_jobs=n_jobs, random_state=seed), perf_counter()
        for X, y in blocks:
            fitted.partial_fit(X, y)
        seconds.append(perf_counter() - start)
    return {"speed-up": seconds[0] / seconds[1]}


def main(argv=None):
    experiment = Experiment("trees", __doc__, argv=argv, jobs=1)
    run, table, quick = experiment.run, experiment.table, experiment.quick

    models = ["HoeffdingTree", "GaussianTree", "EDW"]
    sizes = run("size", partial(size, 2000 if quick else 1_000_000), model=models)
    table("Size", sizes, "model", values=["nodes of the largest tree", "its depth"], digits=0)

    models = ["HoeffdingTree", "CVFDT"]
    scores = run("recovery", partial(recovery, 1000 if quick else 100_000), model=models)
    table("Accuracy, %", scores, "model", values=list(scores.columns[2:]), percent=True, digits=1)

    cell = partial(long_stream, 5 if quick else 10_000)
    long = run("long", cell, model=["HoeffdingTree", "AUE2", "EDW"], limit=[2], seed=[0])
    table("A long stream in 2 MiB", long, "rows", "model", ["MiB", "ms"])

    models, sizes = ["EDW", "AdaptiveRandomForest"], [500] if quick else [500, 100_000]
    gains = run(
        "jobs", partial(workers, 1000 if quick else 1_500_000), model=models, block_size=sizes
    )
    table("Speed-up of partial_fit with two workers", gains, "model", "block_size", "speed-up")


if __name__ == "__main__":
    main()
