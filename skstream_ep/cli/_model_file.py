"""A model file as the commands use it: the model, and what they keep beside it."""

import hashlib
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa
from filelock import FileLock, Timeout

from skstream_ep.cli._input import open_file
from skstream_ep.cli._terminal import listed, print_message
from skstream_ep.drift.monitor import InputMonitor
from skstream_ep.io.files import FileStream
from skstream_ep.io.model_file import read_model_file, save
from skstream_ep.threshold.classifier import ThresholdClassifier

_PIECE_BYTES = 2**20
_SCORED_ROWS, _SCORED_CELLS = 20_000, 2_000_000  # the most in a block that is not learned


@dataclass
class SavedModel:
    """The fields after `model` are the file's extras, so their names are part of its format."""

    model: Any
    schema: dict[str, Any] | None = None
    monitor: InputMonitor | None = None
    block_size: int = 1000
    class_counts: dict[Any, int] = field(default_factory=dict)
    learned_files: dict[str, dict[str, Any]] = field(default_factory=dict)  # by SHA-256
    other_extras: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Self:
        stored = read_model_file(path)
        others = dict(stored.extras)
        ours = {name: others.pop(name) for name in cls._extra_names() if name in others}
        return cls(stored.model, **ours, other_extras=others)

    def write(self, path: Path) -> None:
        ours = {name: getattr(self, name) for name in self._extra_names()}
        save(self.model, path, extras=self.other_extras | ours)

    @classmethod
    def _extra_names(cls) -> list[str]:
        return [entry.name for entry in fields(cls)[1:-1]]

    @property
    def is_fitted(self) -> bool:
        return hasattr(self.model, "n_features_in_")

    @property
    def learner(self) -> Any:
        """The model, or the one behind its threshold."""
        if isinstance(self.model, ThresholdClassifier) and self.is_fitted:
            return self.model.estimator_
        return self.model

    def as_learned(self, X: pd.DataFrame) -> Any:
        """A model that was fitted on arrays knows no names."""
        has_names = hasattr(self.model, "feature_names_in_")
        return X if has_names or not self.is_fitted else X.to_numpy()

    def open_unlabelled(self, path: Path, arguments: Namespace, **options: Any) -> FileStream:
        n_rows = min(_SCORED_ROWS, _SCORED_CELLS // getattr(self.model, "n_features_in_", 1))
        return self.open(path, arguments, labelled=False, block_size=n_rows, **options)

    def open(self, path: Path, arguments: Namespace, **options: Any) -> FileStream:
        """Read a table as the model learned it, and say which columns differ."""
        schema = self.schema or (self.model if self.is_fitted else None)
        stream = open_file(
            path, arguments, schema=schema, allow_absent=arguments.allow_absent, **options
        )
        if stream.absent_columns:
            print_message(f"{path.name}: reading as empty {listed(stream.absent_columns)}")
        if stream.extra_columns and not options.get("add_columns"):
            print_message(
                f"{path.name}: passing over {listed(stream.extra_columns)}, which the model has "
                "not learned"
            )
        return stream

    def match(self, path: Path) -> tuple[str, int, dict[str, Any] | None]:
        """Return a file's digest and size, and the longest learned file that it begins with."""
        digest, n_bytes, earlier = hashlib.sha256(), 0, None
        sizes = sorted({entry["bytes"] for entry in self.learned_files.values()}, reverse=True)
        with pa.input_stream(str(path)) as file:  # unpacks, since gzip stamps the time in
            while piece := file.read(min(_PIECE_BYTES, sizes[-1] - n_bytes if sizes else 2**62)):
                digest.update(piece)
                n_bytes += len(piece)
                if sizes and sizes[-1] == n_bytes:
                    sizes.pop()
                    earlier = self.learned_files.get(digest.hexdigest(), earlier)
        return digest.hexdigest(), n_bytes, earlier


def read_classifier(path: Path) -> SavedModel:
    saved = SavedModel.read(path)
    if not hasattr(saved.model, "predict"):
        raise ValueError(f"{path} holds {type(saved.model).__name__}, which is not a classifier")
    return saved


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Wait for any other `learn` on this file. The system frees the lock of a killed process."""
    final = path.resolve()
    if final.is_dir() or not final.parent.is_dir():
        reason = "it is a folder" if final.is_dir() else f"there is no folder {final.parent}"
        raise ValueError(f"Cannot write --model-file {path}: {reason}")
    lock = FileLock(final.with_name(f".{final.name}.lock"))
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        print_message(f"waiting for another run to finish with {path}")
        held = lock.acquire()
    with held:
        yield
