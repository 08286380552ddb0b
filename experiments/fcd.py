"""FCD against RePro on concepts that recur, that do not, and that never change."""

import pickle
from functools import partial
from time import process_time
from timeit import repeat

from experiments.runner import Experiment
from skstream_ep import FCDClassifier, ReProClassifier, prequential
from skstream_ep.streams import ConceptSequence, Rules

MODELS = {"FCD": FCDClassifier, "RePro": ReProClassifier}
ORDERS = {"paper": [0, 1] * 5 + [2, 0] * 4, "unrelated": range(18)}


def segments(order, length, seed):
    """Each seed draws its own rules."""
    concepts = [Rules(random_state=1000 * seed + number) for number in ORDERS[order]]
    return ConceptSequence(concepts, length, noise=0.05, random_state=seed).take(18 * length)


def sequence(length, order, model, seed):
    X, y = segments(order, length, seed)
    result = prequential({model: MODELS[model]()}, X, y, block_size=25, progress=False)
    fitted = result.models[model]
    row = {
        "error %": 100 * (1 - result.summary().loc[model, "accuracy"]),
        "concepts found": fitted.n_concepts_found_,
        "concepts stored": fitted.n_concepts_,
        "models trained": fitted.n_fits_,
        "fit ms": 1000
        * min(repeat(lambda: MODELS[model]().fit(X, y), timer=process_time, number=1)),
        "pickled KiB": len(pickle.dumps(fitted)) / 1024,
    }
    if model == "FCD":
        row["frequency-based %"] = 100 * fitted.is_frequency_based_
    return row


def stationary(n_rows, noise, seed):
    model = FCDClassifier().fit(*Rules(noise=noise, random_state=seed).take(n_rows))
    return {"streams": 1, "triggers": len(model.drift_points_)}


def main(argv=None):
    experiment = Experiment("fcd", __doc__, seeds=20, argv=argv)
    length = 100 if experiment.quick else 1000
    frame = experiment.run("sequences", partial(sequence, length), order=ORDERS, model=MODELS)
    measures = list(frame.columns[3:])
    experiment.table("Means", frame, ["order", "model"], None, measures, digits=1)
    paper = frame.query("order == 'paper' and model == 'FCD'")[["error %", "concepts found"]]
    experiment.table("FCD's range on the paper's order", paper.agg(["min", "max"]), digits=1)

    frame = experiment.run("stationary", partial(stationary, 100 * length), noise=[0.05, 0.1, 0.3])
    experiment.table("Stationary streams", frame.groupby("noise")[["streams", "triggers"]].sum())

    import matplotlib.pyplot as plt

    figure = FCDClassifier().fit(*segments("paper", length, 0)).plot_concepts().figure
    figure.savefig(experiment.out / "fcd-concepts.png", dpi=80)
    plt.close(figure)


if __name__ == "__main__":
    main()
