"""Small streams for the tests of block learners."""

import numpy as np


def concept_blocks(concepts, n_rows=300, noise=0.05, seed=0):
    """A block for each number given; its label says whether that feature is over a half."""
    rng = np.random.default_rng(seed)
    for concept in concepts:
        X = rng.random((n_rows, 4))
        yield X, ((X[:, concept] > 0.5) ^ (rng.random(n_rows) < noise)).astype(int)


def learned(model, blocks):
    for X, y in blocks:
        model.partial_fit(X, y)
    return model


def score_on(model, concept):
    [(X, y)] = concept_blocks([concept], 1000, noise=0, seed=99)
    return model.score(X, y)
