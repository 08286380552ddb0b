"""WSEC with and without kernel mean matching and selection, and kernel mean matching itself."""

from functools import partial
from time import process_time

import cvxpy as cp
import numpy as np
from scipy.spatial.distance import pdist
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel

from experiments import rivals
from experiments.runner import Experiment
from skstream_ep import (
    AdaptiveWindowClassifier,
    AWEClassifier,
    WSECClassifier,
    kernel_mean_matching,
    prequential,
)
from skstream_ep.streams import ConceptSequence, Hyperplane

MODELS = {  # each with whether it adapts
    "WSEC": (WSECClassifier(), True),
    "no KMM": (WSECClassifier(), False),
    "no selection": (WSECClassifier(selection=None), True),
    "neither": (WSECClassifier(selection=None), False),
    "printed rule": (WSECClassifier(selection="printed"), True),
    "AWE": (AWEClassifier(), False),
    "adaptive window": (AdaptiveWindowClassifier(), False),
}
CENTRES = {  # of the first feature, block by block
    "none": lambda n, rng: np.zeros(n),
    "alternating": lambda n, rng: 0.75 * (-1) ** np.arange(n),
    "sweeping": lambda n, rng: 1.5 * np.sin(0.6 * np.arange(n)),
    "jumping": lambda n, rng: rng.uniform(-1.5, 1.5, n),
}
BOUNDARIES = {"parabola": lambda x: x**2 - 1, "sine": lambda x: 1.5 * np.sin(1.5 * x)}


def accuracy(model, X, y, block_size, adapt):
    result = prequential({"it": model}, X, y, block_size=block_size, adapt=adapt, progress=False)
    return result.summary().accuracy["it"]


def ablation(experiment, stream, model, seed):
    n_rows, block_size = (900, 300) if experiment.quick else (50_000, 1000)
    if stream == "kdd99":
        X, y = experiment.load(stream, n_rows if experiment.quick else 100_000)
    elif stream == "hyperplane":
        X, y = Hyperplane(n_drifting=4, random_state=seed).take(n_rows)
    else:
        planes = [Hyperplane(magnitude=0, random_state=3 * seed + i) for i in (0, 1)]
        X, y = ConceptSequence(planes, n_rows // 8, random_state=seed).take(n_rows)
    estimator, adapt = MODELS[model]
    return {"accuracy": accuracy(estimator, X, y, block_size, adapt)}


def shifted_inputs(n_blocks, boundary, shift, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(500 * n_blocks, 2)) * [0.8, 1.5]
    X[:, 0] += CENTRES[shift](n_blocks, rng).repeat(500)
    y = X[:, 1] > BOUNDARIES[boundary](X[:, 0])
    model = WSECClassifier(LogisticRegression())
    plain, adapted = (1 - accuracy(model, X, y, 500, adapt) for adapt in (False, True))
    return {"error": plain, "error with adapt": adapted, "share cut": 1 - adapted / plain}


def returning_members(seed):
    rng, model, rows = np.random.default_rng(seed), WSECClassifier(), []
    concepts = np.array([0] * 6 + [1] * 6 + [0])
    for block, concept in enumerate(concepts):
        X = rng.random((500, 5))
        y = (X[:, concept] + X[:, concept + 2] > 1) ^ (rng.random(500) < 0.05)
        votes, earlier = model.partial_fit(X, y).weights_[:-1], concepts[:block]
        voting = {f"of {name}": votes[earlier == i].sum() for i, name in enumerate("AB")}
        rows.append({"after": f"block {block + 1}, of {'AB'[concept]}", **voting})
    return [rows[block] for block in (5, 6, 11, 12)]


def plain_programme(source, target):
    """Huang et al.'s programme, given to cvxpy as it is printed."""
    m, gamma = len(source), 1 / np.median(pdist(source, "sqeuclidean"))
    K = cp.psd_wrap(rbf_kernel(source, gamma=gamma))
    kappa = m * rbf_kernel(source, target, gamma=gamma).mean(axis=1)
    b = cp.Variable(m)
    limits = [b >= 0, b <= 1000, cp.abs(cp.sum(b) - m) <= m - m**0.5]
    cp.Problem(cp.Minimize(cp.quad_form(b, K) / 2 - kappa @ b), limits).solve()
    return b.value


MATCHERS = {
    "default": kernel_mean_matching,
    "ridge": partial(kernel_mean_matching, penalty="ridge", regularization=0.3),
    "plain dense": plain_programme,
}


def matching(method, rows, features, seed):
    source, target = np.random.default_rng(seed).normal(size=(2, rows, features))
    target += 0.5
    MATCHERS[method](source[:20], target[:20])  # loads the solver
    start = process_time()
    weights = MATCHERS[method](source, target)
    seconds, ratio = process_time() - start, np.exp(0.5 * source.sum(axis=1))
    return {"correlation": np.corrcoef(weights, ratio)[0, 1], "CPU seconds": seconds}


def main(argv=None):
    experiment = Experiment("wsec", __doc__, argv=argv)
    run, table, quick = experiment.run, experiment.table, experiment.quick

    rivals.compare(experiment, {name: MODELS[name][0] for name in ("WSEC", "printed rule", "AWE")})
    cell = partial(ablation, experiment)
    synthetic = run("synthetic", cell, stream=["hyperplane", "two hyperplanes"], model=MODELS)
    table("Accuracy on hyperplanes, %", synthetic, "model", "stream", "accuracy", percent=True)
    real = run("real", cell, stream=["kdd99"], model=MODELS, seed=[0])  # nothing in it is random
    table("Accuracy on kdd99, %", real, "model", "stream", "accuracy", percent=True)

    cell = partial(shifted_inputs, 2 if quick else 20)
    errors = run("shift", cell, boundary=BOUNDARIES, shift=CENTRES)
    values = ["error", "error with adapt", "share cut"]
    table("Linear members, %", errors, ["boundary", "shift"], values=values, percent=True, digits=1)
    voters = run("return", returning_members)
    table("Older members that vote", voters, "after", values=["of A", "of B"], digits=1)

    values = ["correlation", "CPU seconds"]
    small = run("kmm", matching, method=MATCHERS, rows=[60 if quick else 1000], features=[3, 6, 10])
    table("Kernel mean matching", small, ["features", "method"], values=values, digits=3)
    large = run(
        "large", matching, method=["default"], rows=[99 if quick else 20_000], features=[10]
    )
    table("Kernel mean matching on many rows", large, ["rows", "features"], values=values)


if __name__ == "__main__":
    main()
