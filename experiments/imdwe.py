"""IMDWE against the weighted ensemble (WE, here AWE) over imbalance ratios, and on real streams."""

from functools import partial
from time import process_time

from experiments.runner import Experiment
from skstream_ep import (
    ACDWMClassifier,
    AWEClassifier,
    C45Classifier,
    DWMILClassifier,
    IMDWEClassifier,
    prequential,
)
from skstream_ep.streams import SEA, Agrawal, ConceptSequence, Hyperplane, Imbalanced

MODELS = {
    "WE": AWEClassifier(),
    "IMDWE": IMDWEClassifier(),
    "IMDWE over C4.5": IMDWEClassifier(C45Classifier()),
    "DWMIL": DWMILClassifier(),
    "ACDWM": ACDWMClassifier(),
}
REAL_BLOCK_SIZES = {"bank_marketing": 500, "ozone": 100}
METRICS = ["accuracy", "precision", "recall", "f1", "g_mean", "roc_auc"]


def drifting(stream, n_rows, seed):
    if stream == "hyperplane":
        return Hyperplane(n_drifting=4, random_state=seed)
    concept = {"sea": SEA, "agrawal": Agrawal}[stream]
    return ConceptSequence(
        [concept(i, noise=0.05) for i in range(4)], n_rows // 4, random_state=seed
    )


def scores(model, X, y, block_size, seed):
    estimator = MODELS[model].set_params(random_state=seed)
    run = partial(prequential, {model: estimator}, block_size=block_size, progress=False)
    run(X[: 3 * block_size], y[: 3 * block_size])  # loads the compiled code
    return run(X, y).summary().loc[model, METRICS].to_dict()


def synthetic(n_rows, stream, minority, model, seed):
    shares = [100 - minority, minority]
    X, y = Imbalanced(drifting(stream, n_rows, seed), shares, random_state=seed).take(n_rows)
    return scores(model, X, y, min(1000, n_rows // 4), seed)


def real(experiment, stream, model, seed):
    return scores(model, *experiment.load(stream), REAL_BLOCK_SIZES[stream], seed)


def training_time(n_blocks, block_size, model, seed):
    stream = Imbalanced(Hyperplane(n_drifting=4, random_state=seed), [98, 2], random_state=seed)
    X, y = stream.take(n_blocks * block_size)
    estimator = MODELS[model].set_params(random_state=seed)
    estimator.fit(X[:3000], y[:3000])
    blocks = [(X[i : i + block_size], y[i : i + block_size]) for i in range(0, len(y), block_size)]
    start = process_time()
    for block in blocks:
        estimator.partial_fit(*block)
    return {"milliseconds": 1000 * (process_time() - start) / n_blocks}


def main(argv=None):
    experiment = Experiment("imdwe", __doc__, argv=argv)
    quick, table = experiment.quick, experiment.table
    frame = experiment.run(
        "ratios",
        partial(synthetic, 1200 if quick else 40_000),
        stream=["sea"] if quick else ["hyperplane", "sea", "agrawal"],
        minority=[5] if quick else [0.5, 1, 2, 5, 10, 30],
        model=MODELS,
    )
    table("G-mean by minority share", frame, "minority", "model", "g_mean", percent=True, digits=1)
    pair = frame[frame["model"].isin(["WE", "IMDWE"])]
    table("IMDWE and WE", pair, ["minority", "model"], None, METRICS, percent=True, digits=1)

    frame = experiment.run("real", partial(real, experiment), stream=REAL_BLOCK_SIZES, model=MODELS)
    table("G-mean on real streams", frame, "stream", "model", "g_mean", percent=True, digits=1)

    frame = experiment.run(
        "time",
        partial(training_time, 2 if quick else 20),
        block_size=[500] if quick else [1000, 5000, 20_000],
        model=["WE", "IMDWE", "IMDWE over C4.5"],
    )
    table(
        "CPU milliseconds to learn a block", frame, "block_size", "model", "milliseconds", digits=1
    )


if __name__ == "__main__":
    main()
