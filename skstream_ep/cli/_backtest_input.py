"""The stream that `evaluate` runs on: a file, or the built-in one."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from skstream_ep._data.slicing import join_rows
from skstream_ep.cli._input import file_options, open_file
from skstream_ep.cli._terminal import listed
from skstream_ep.io.files import Rows

_BLOCK_SIZE, _PERIOD_READ_SIZE = 1000, 10_000
_LEAST_BLOCKS = 10
_BUILT_IN_ROWS = 50_000


@dataclass
class BacktestInput:
    """Blocks to be read once. `prequential` reads `n_rows` and `drift_points`."""

    title: str
    target: str | None
    columns: list[str]
    block_size: int
    n_rows: int | None
    blocks: Iterator[Rows]
    label: Callable[[str], Any]
    drift_points: list[int] = field(default_factory=list)

    def __iter__(self) -> Iterator[Rows]:
        return self.blocks

    def column(self, flag: str, name: str | None) -> str | None:
        """Find a column in any letter case, as the reader does."""
        if name is None or name in self.columns:
            return name
        alike = [column for column in self.columns if column.casefold() == name.casefold()]
        if len(alike) != 1:
            raise ValueError(f"{flag} {name!r} is not one of {listed(self.columns, 100)}")
        return alike[0]


def open_input(path: Path | None, arguments: Namespace, seed: int) -> BacktestInput:
    if path is None:
        return _built_in(arguments, seed)
    size = arguments.block_size or (_PERIOD_READ_SIZE if arguments.period else _BLOCK_SIZE)
    stream = open_file(path, arguments, block_size=size, drop=split_drop(arguments)[0])
    blocks: Iterator[Rows] = stream
    if not (arguments.block_size or arguments.period):
        head = list(islice(stream, _LEAST_BLOCKS))
        blocks = chain(head, stream)
        if (n_rows := sum(len(y) for _, y in head)) < _LEAST_BLOCKS * size:
            X, y = map(join_rows, zip(*head, strict=True))
            size = max(n_rows // _LEAST_BLOCKS, 1)
            blocks = ((X.iloc[at : at + size], y[at : at + size]) for at in range(0, n_rows, size))
    return BacktestInput(
        path.name, stream.target, stream.features, size, stream.n_rows, blocks, stream.label
    )


def split_drop(arguments: Namespace) -> tuple[list[str], bool]:
    """Return what the reader is to drop, which is no clock, and whether --time was dropped."""
    time, label_time = (name and name.casefold() for name in (arguments.time, arguments.label_time))
    dropped, drops_time = [], False
    for entry in arguments.drop or []:
        names = [entry] if entry.casefold() in (time, label_time) else entry.split(",")
        others = [name for name in names if name.casefold() not in (time, label_time)]
        dropped += [entry] if others == names else others
        drops_time |= time in map(str.casefold, names)
    return dropped, drops_time


def _built_in(arguments: Namespace, seed: int) -> BacktestInput:
    """Loan applicants, judged by a rule that changes every 10,000 rows and later recurs."""
    from skstream_ep.streams import Agrawal, ConceptSequence

    for option in file_options(arguments):
        raise ValueError(f"`{option}` needs a FILE to read")
    concepts = [Agrawal(concept, perturbation=0.05) for concept in (1, 2, 4)]
    stream = ConceptSequence(concepts, length=10_000, random_state=seed)
    size = arguments.block_size or _BLOCK_SIZE
    return BacktestInput(
        "Built-in drifting stream",
        "group",
        list(stream.columns),
        size,
        _BUILT_IN_ROWS,
        iter(stream.blocks(size, _BUILT_IN_ROWS)),
        lambda text: int(text) if text.isdecimal() else text,
        stream.drift_points(_BUILT_IN_ROWS),
    )
