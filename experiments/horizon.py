"""What each expert of MultiHorizonClassifier contributes, and how it does on rare classes."""

from functools import partial
from pathlib import Path

import numpy as np

from experiments.runner import Experiment
from skstream_ep import MultiHorizonClassifier, prequential
from skstream_ep.streams import LED, RBF, Agrawal, ConceptSequence, Hyperplane, Imbalanced

REAL = ["electricity", "covertype"]
GROUPS = {
    "long memory": ["boosted", "long_additive", "long_network"],
    "long forest": ["long_forest", "recent_leaves"],
    "concept_forest": ["concept_forest"],
    "network": ["network"],
    "additive": ["additive"],
    "neighbours": ["neighbours"],
    "short_linear": ["short_linear"],
}
EXPERTS = [name for group in GROUPS.values() for name in group]
SETTINGS = {
    "default": {},
    **{
        f"no {title}": {"experts": [name for name in EXPERTS if name not in group]}
        for title, group in GROUPS.items()
    },
    "budget=0.25": {"budget": 0.25},
    "budget=3": {"budget": 3},
    "balanced": {"class_weight": "balanced"},
}


def taking_turns(concepts, n_rows, seed):
    return ConceptSequence(concepts, n_rows // 7, random_state=seed)


SYNTHETIC = {
    "hyperplane": lambda n_rows, seed: Hyperplane(n_drifting=4, random_state=seed),
    "rbf": lambda n_rows, seed: RBF(n_classes=5, speed=1e-4, random_state=seed),
    "agrawal": lambda n_rows, seed: taking_turns(
        [Agrawal(k, 0.05) for k in (1, 3, 5)], n_rows, seed
    ),
    "led": lambda n_rows, seed: taking_turns([LED(n_swapped=k) for k in (0, 3, 7)], n_rows, seed),
    "rare rbf": lambda n_rows, seed: Imbalanced(RBF(speed=1e-4), (0.98, 0.02), random_state=seed),
}


def run(experiment, stream, setting, seed):
    n_rows = 1500 if experiment.quick else 40_000
    if stream in SYNTHETIC:
        X, y = SYNTHETIC[stream](n_rows, seed).take(n_rows)
    else:
        X, y = experiment.load(stream, n_rows)
    model = MultiHorizonClassifier(random_state=seed, **SETTINGS[setting])
    scores = prequential({"it": model}, X, y, block_size=500, progress=False).summary()
    return {"accuracy": scores.accuracy["it"], "G-mean": scores.g_mean["it"]}


def save_plot(n_rows, path):
    """A moving plane, two rules that take turns, and the plane again."""
    X, y = Hyperplane(n_drifting=6, magnitude=0.2).take(n_rows)
    X, y, part = np.asarray(X), np.array(y), np.arange(n_rows) * 8 // n_rows
    rules = [(X[:, 0] < 0.4) ^ (X[:, 1] < 0.7), np.hypot(*(X[:, 2:4] - 0.5).T) < 0.4]
    y = np.select([part < 2, part > 5, part % 2 == 0], [y, y, rules[0]], rules[1])
    model = MultiHorizonClassifier(block_size=500, random_state=0).fit(X, y)
    model.plot_horizons().figure.savefig(path, dpi=80)


def main(argv=None):
    experiment = Experiment("horizon", __doc__, argv=argv)
    cell = partial(run, experiment)
    streams = ["led", "electricity"] if experiment.quick else [*REAL, *list(SYNTHETIC)[:-1]]
    frame = experiment.run("settings", cell, setting=list(SETTINGS)[:-1], stream=streams)
    table = 100 * frame.pivot_table("accuracy", "setting", "stream", sort=False)
    table["mean"] = table.mean(axis=1)
    table.iloc[1:] -= table.iloc[0]
    experiment.table("Accuracy, and its change under each setting", table)

    settings, streams = ["default", "balanced"], ["bank_marketing", "rare rbf"]
    frame = experiment.run("rare", cell, stream=streams, setting=settings)
    metrics = ["accuracy", "G-mean"]
    experiment.table("Rare classes", frame, ["stream", "setting"], values=metrics, percent=True)

    folder = experiment.out if experiment.quick else Path(__file__).parents[1] / "docs" / "img"
    save_plot(4000 if experiment.quick else 80_000, folder / "horizons.png")


if __name__ == "__main__":
    main()
