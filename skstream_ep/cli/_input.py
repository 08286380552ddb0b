"""The rows that a command works on."""

from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import pandas as pd

from skstream_ep.cli._arguments import FILE_OPTIONS
from skstream_ep.io.files import FileStream, Rows, read_stream
from skstream_ep.streams import Agrawal, ConceptSequence

_BLOCK_SIZE = 1000
_LEAST_BLOCKS = 10
_BUILT_IN_ROWS = 50_000


@dataclass
class Input:
    """Blocks to be read once, with what `prequential` likes to know of them in advance."""

    title: str
    target: str
    n_features: int
    block_size: int
    n_rows: int | None
    head: deque[Rows]
    rest: Iterator[Rows]
    drift_points: list[int] = field(default_factory=list)

    def __iter__(self) -> Iterator[Rows]:
        while self.head:
            yield self.head.popleft()
        yield from self.rest

    def label(self, text: str) -> Any:
        """Return a label typed on the command line in the type that the stream's labels have."""
        known = [label for _, y in self.head for label in pd.unique(y[~pd.isna(y)]).tolist()]
        if text in known or not known:
            return text
        for label in known:
            if str(label).casefold() == text.casefold():
                return label
        if isinstance(known[0], str):
            return text
        if isinstance(known[0], bool) and text.lower() in ("true", "false"):
            return text.lower() == "true"
        if not text.removeprefix("-").isdecimal():
            raise ValueError(f"--pos-label {text!r} is not a label; they are like {known[0]!r}")
        return int(text)


def open_file(arguments: Namespace, block_size: int = _BLOCK_SIZE) -> FileStream:
    return read_stream(arguments.file, block_size=block_size, **_file_options(arguments))


def open_input(arguments: Namespace) -> Input:
    if arguments.file is None:
        return _built_in(arguments)
    size = arguments.block_size or _BLOCK_SIZE
    blocks, n_wanted = open_file(arguments, size), 1 if arguments.block_size else _LEAST_BLOCKS
    head = deque(islice(blocks, n_wanted))
    if not arguments.block_size:
        size = max(sum(len(y) for _, y in head) // _LEAST_BLOCKS, 1)
    name, n_features = arguments.file.name, len(blocks.features)
    return Input(name, blocks.target, n_features, size, blocks.n_rows, head, blocks)


def _built_in(arguments: Namespace) -> Input:
    """Loan applicants, judged by a rule that changes every 10,000 rows and later recurs."""
    for option in _file_options(arguments):
        raise ValueError(f"`{option}` needs a FILE to read")
    concepts = [Agrawal(concept, perturbation=0.05) for concept in (1, 2, 4)]
    stream = ConceptSequence(concepts, length=10_000, random_state=arguments.seed)
    size = arguments.block_size or _BLOCK_SIZE
    blocks = iter(stream.blocks(size, _BUILT_IN_ROWS))
    return Input(
        "Built-in drifting stream",
        "group",
        len(stream.columns),
        size,
        _BUILT_IN_ROWS,
        deque([next(blocks)]),
        blocks,
        stream.drift_points(_BUILT_IN_ROWS),
    )


def _file_options(arguments: Namespace) -> dict[str, Any]:
    given = {option: getattr(arguments, option) for option in FILE_OPTIONS}
    return {option: value for option, value in given.items() if value is not None}
