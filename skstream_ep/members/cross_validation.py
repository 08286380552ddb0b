"""Judging a candidate on the block that it is about to learn."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skstream_ep._data.block import Block
from skstream_ep.members.training import fit_members, member_proba


def stratified_folds(y: np.ndarray, n_folds: int, in_runs: bool = False) -> np.ndarray:
    """The fold of each row: the rows of each class are dealt out in turn, or else cut in runs."""
    order, dealt = np.argsort(y.astype(np.int16), kind="stable"), np.arange(len(y)) % n_folds
    folds = np.empty(len(y), np.int64)
    folds[order] = np.sort(y[order] * n_folds + dealt) % n_folds if in_runs else dealt
    return folds


def held_out_proba(
    new_member: Callable[[], Any],
    block: Block,
    n_folds: int,
    n_jobs: int | None,
    in_runs: bool = False,
) -> np.ndarray:
    """Each row's probabilities from a member trained on the other folds."""
    if block.y.min() == block.y.max():
        return np.tile(block.class_weights() / block.weight.sum(), (len(block), 1))
    folds = stratified_folds(block.y, n_folds, in_runs)
    member = new_member()
    if hasattr(member, "_held_out_proba"):  # it shares work between the folds
        return member._held_out_proba(block, folds, n_jobs)
    held = [folds == fold for fold in range(folds.max() + 1)]
    members = [member, *(new_member() for _ in held[1:])]
    members = fit_members(members, [block.take(~rows) for rows in held], n_jobs)
    proba = np.empty((len(block), block.n_classes))
    for member, rows in zip(members, held, strict=True):
        proba[rows] = member_proba(member, block.X[rows], block.n_classes)
    return proba
