"""Every accepted form of a stream, as one sequence of blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skstream_ep._data.slicing import join_rows, label_vector, n_rows_of, slice_rows
from skstream_ep.streams.base import Blocks, Stream


@dataclass
class Source:
    """Blocks, with what is known about them in advance."""

    blocks: Iterator[tuple[Any, np.ndarray]]
    n_rows: int | None
    classes: np.ndarray | None
    drift_points: list[int]


def open_source(stream: Any, block_size: int | None, want_classes: bool) -> Source:
    """Open an ``(X, y)`` pair or an iterable of such pairs."""
    if isinstance(stream, tuple) and len(stream) == 2 and not isinstance(stream[0], tuple):
        X, y = stream[0], label_vector(*stream)
        X = X.tocsr() if sparse.issparse(X) else X
        size = block_size or int(np.clip(len(y) // 10, 1, 1000))
        classes = distinct_labels(y) if want_classes else None
        return Source(_recut([(X, y)], size), len(y), classes, [])
    if isinstance(stream, Stream) or (isinstance(stream, Blocks) and stream.n_rows is None):
        raise ValueError("This stream never ends. Pass stream.blocks(block_size, n_rows).")
    if hasattr(stream, "shape") or not isinstance(stream, Iterable) or isinstance(stream, str):
        raise ValueError(
            f"Expected X with y, or an iterable of (X, y) blocks such as read_stream returns; "
            f"got a {type(stream).__name__} and no y."
        )
    blocks = _checked(stream)
    return Source(
        _recut(blocks, block_size) if block_size else blocks,
        getattr(stream, "n_rows", None),
        getattr(stream, "classes", None),
        list(getattr(stream, "drift_points", ())),
    )


def distinct_labels(y: np.ndarray) -> np.ndarray:
    distinct = pd.unique(y)
    return np.unique(distinct[~pd.isna(distinct)].tolist())


def _checked(blocks: Iterable[Any]) -> Iterator[tuple[Any, np.ndarray]]:
    for block in blocks:
        if not isinstance(block, tuple | list) or len(block) != 2 or np.isscalar(block[0]):
            raise ValueError("Without y, each item of the stream must be a pair (X, y).")
        y = label_vector(*block)
        if len(y):
            yield block[0], y


def _recut(blocks: Iterable[tuple[Any, np.ndarray]], size: int) -> Iterator[tuple[Any, np.ndarray]]:
    held_X, held_y, n_held = [], [], 0
    for X, y in blocks:
        start, n_rows = 0, n_rows_of(X)
        while start < n_rows:
            stop = min(n_rows, start + size - n_held)
            held_X.append(slice_rows(X, start, stop))
            held_y.append(y[start:stop])
            n_held, start = n_held + stop - start, stop
            if n_held == size:
                yield join_rows(held_X), join_rows(held_y)
                held_X, held_y, n_held = [], [], 0
    if n_held:
        yield join_rows(held_X), join_rows(held_y)
