"""IMDWE against the weighted ensemble (WE, here AWE) over imbalance ratios, and on real streams."""

from functools import partial
from time import process_time

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import roc_curve

from experiments.runner import Experiment
from skstream_ep import (
    ACDWMClassifier,
    AWEClassifier,
    C45Classifier,
    DWMILClassifier,
    IMDWEClassifier,
    MultiHorizonClassifier,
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
CHOICES = {
    "default": MultiHorizonClassifier(),
    "balanced": MultiHorizonClassifier(class_weight="balanced"),
    "IMDWE": IMDWEClassifier(),
}
REAL_BLOCK_SIZES = {"bank_marketing": 500, "ozone": 100}
METRICS = ["accuracy", "precision", "recall", "f1", "g_mean", "roc_auc", "average_precision"]
BETAS = [0.5, 1, 2, 5]  # how many times as much recall counts as precision
FALSE_ALARM_RATES = np.linspace(0, 1, 201)


def drifting(stream, n_rows, seed):
    if stream == "hyperplane":
        return Hyperplane(n_drifting=4, random_state=seed)
    concept = {"sea": SEA, "agrawal": Agrawal}[stream]
    return ConceptSequence(
        [concept(i, noise=0.05) for i in range(4)], n_rows // 4, random_state=seed
    )


def scores(model, X, y, block_size, seed):
    estimator = (MODELS | CHOICES)[model].set_params(random_state=seed)
    run = partial(prequential, {model: estimator}, block_size=block_size, progress=False)
    run(X[: 3 * block_size], y[: 3 * block_size])  # loads the compiled code
    row = run(X, y).summary().loc[model, METRICS].to_dict()
    return row | {
        f"F, beta {beta}": f_value(row["precision"], row["recall"], beta) for beta in BETAS
    }


def f_value(precision, recall, beta):
    return (1 + beta**2) * precision * recall / (beta**2 * precision + recall) if recall else 0.0


def imbalanced(n_rows, stream, minority, seed):
    shares = [100 - minority, minority]
    return Imbalanced(drifting(stream, n_rows, seed), shares, random_state=seed).take(n_rows)


def synthetic(n_rows, stream, minority, model, seed):
    return scores(model, *imbalanced(n_rows, stream, minority, seed), min(1000, n_rows // 4), seed)


def roc(n_rows, stream, minority, model, seed):
    X, y = imbalanced(n_rows, stream, minority, seed)
    estimator, size = clone(MODELS[model]).set_params(random_state=seed), min(1000, n_rows // 4)
    risks = [
        estimator.partial_fit(X[i - size : i], y[i - size : i], classes=[0, 1]).predict_proba(
            X[i : i + size]
        )[:, 1]
        for i in range(size, n_rows, size)
    ]
    recalls = np.interp(FALSE_ALARM_RATES, *roc_curve(y[size:], np.concatenate(risks))[:2])
    return [
        {"false alarms": rate, "recall": recall}
        for rate, recall in zip(FALSE_ALARM_RATES, recalls, strict=True)
    ]


def plot_roc(curves, path):
    import matplotlib.pyplot as plt

    by_share = curves.groupby("minority")
    figure, axes = plt.subplots(
        1, len(by_share), figsize=(10, 3.4), sharey=True, squeeze=False, layout="constrained"
    )
    for ax, (minority, points) in zip(axes[0], by_share, strict=True):
        points.pivot_table("recall", "false alarms", "model", sort=False).plot(ax=ax)
        ax.plot([0, 1], [0, 1], ":", color="0.5")
        ax.set(title=f"{minority}% minority", xlabel="False positive rate", ylabel="Recall")
        ax.legend(loc="lower right", frameon=False)
    figure.savefig(path, dpi=80)
    plt.close(figure)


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
    n_rows, streams = (1200, ["sea"]) if quick else (40_000, ["hyperplane", "sea", "agrawal"])
    frame = experiment.run(
        "ratios",
        partial(synthetic, n_rows),
        stream=streams,
        minority=[5] if quick else [0.5, 1, 2, 5, 10, 30],
        model=MODELS,
    )
    table("G-mean by minority share", frame, "minority", "model", "g_mean", percent=True, digits=1)
    pair = frame[frame["model"].isin(["WE", "IMDWE"])]
    values = [name for name in METRICS if name != "f1"] + [f"F, beta {beta}" for beta in BETAS]
    table("IMDWE and WE", pair, ["minority", "model"], None, values, percent=True, digits=1)
    shares = [5] if quick else [1, 5, 30]
    curves = experiment.run(
        "roc", partial(roc, n_rows), stream=streams, minority=shares, model=["WE", "IMDWE"]
    )
    plot_roc(curves, experiment.out / "imdwe-roc.png")

    frame = experiment.run("real", partial(real, experiment), stream=REAL_BLOCK_SIZES, model=MODELS)
    table("G-mean on real streams", frame, "stream", "model", "g_mean", percent=True, digits=1)

    cell = partial(synthetic, n_rows, minority=5 if quick else 1)
    frame = pd.concat(
        [
            experiment.run("choice", cell, stream=streams, model=CHOICES),
            experiment.run(
                "real choice", partial(real, experiment), stream=REAL_BLOCK_SIZES, model=CHOICES
            ),
        ]
    )
    values = ["average_precision", "g_mean"]
    table("Which model to choose, %", frame, "stream", "model", values, percent=True, digits=1)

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
