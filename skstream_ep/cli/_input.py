"""Opening the files that a command reads."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from skstream_ep.cli._arguments import FILE_OPTIONS
from skstream_ep.cli._signals import check_signals
from skstream_ep.cli._terminal import printable
from skstream_ep.io.files import FileStream, Rows, read_stream


def file_options(arguments: Namespace) -> dict[str, Any]:
    """The options of `read_stream` that were typed."""
    given = {option: getattr(arguments, option, None) for option in FILE_OPTIONS}
    return {option: value for option, value in given.items() if value is not None}


def open_file(path: Path, arguments: Namespace, **options: Any) -> FileStream:
    return read_stream(path, **file_options(arguments) | options)


def with_progress(stream: FileStream, path: Path, is_shown: bool = True) -> Iterator[Rows]:
    """Yield the blocks, with a progress bar if standard error is a terminal."""
    form = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
    hidden, n_rows = None if is_shown else True, 0
    with tqdm(None, printable(path.name), 1, False, bar_format=form, disable=hidden) as bar:
        for X, y in stream:
            check_signals()
            yield X, y
            n_rows += len(X)
            bar.set_postfix_str(f"{n_rows:,} rows", refresh=False)
            bar.update(min(stream.progress, 1) - bar.n)


def labelled_rows(X: pd.DataFrame, y: np.ndarray) -> Rows:
    """Leave out the rows without a label, whose gaps have turned the others into objects."""
    if y.dtype != object:
        return X, y
    known = ~pd.isna(y)
    X, y = (X, y) if known.all() else (X[known], y[known])
    return X, y if not len(y) or isinstance(y[0], str) else np.array(y.tolist())
