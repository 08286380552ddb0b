"""The disk cache of compiled kernels, keyed on everything that their machine code depends on."""

import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256
from inspect import getfile, isfunction, ismodule, unwrap
from pathlib import Path
from types import CodeType
from typing import Any
from uuid import uuid4

import numba
import numpy as np

from skstream_ep._utils.internals import FunctionCache, Intrinsic, dumps

DIGEST_BYTES = 32
CONFIG: Any = numba.config  # its settings are made at run time


class KernelCache(FunctionCache):
    """Keeps each compiled signature in one checksummed file, named by a hash of its sources.

    numba's own cache looks only at the kernel's file, so it misses a change to a callee or a
    constant in another, and it fails for good on a damaged file.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._function, self._cache_file = function, self
        self._folder = Path(CONFIG.CACHE_DIR or self.cache_path)

    def load(self, key: Any) -> Any:
        """Return the compiled code, or None if its file is absent or damaged."""
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        digest, payload = content[:DIGEST_BYTES], content[DIGEST_BYTES:]
        return pickle.loads(payload) if sha256(payload).digest() == digest else None

    def save(self, key: Any, compiled: Any) -> None:
        """Write the compiled code whole or not at all."""
        payload, draft = dumps(compiled), self._folder / f"{uuid4().hex}.tmp"
        try:
            draft.write_bytes(sha256(payload).digest() + payload)
            os.replace(draft, self._path(key))
        finally:
            draft.unlink(missing_ok=True)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # on a full disk the next process compiles again
            super().save_overload(sig, data)

    def flush(self) -> None:
        """Nothing to forget: changed code has another file name."""

    def _path(self, key: Any) -> Path:
        signature, processor = key[:2]
        versions = sys.version, numba.__version__, np.__version__, CONFIG.BOUNDSCHECK
        parts = [signature, processor, versions, *_ingredients(self._function, set())]
        digest = sha256("\n".join(map(str, parts)).encode()).hexdigest()
        return self._folder / f"{self._function.__name__}-{digest[:32]}.nbc"


def _ingredients(value: Any, seen: set[int]) -> Iterator[Any]:
    """Describe a value that a kernel uses: code with all that it names, or a constant."""
    if isinstance(value, Intrinsic):  # its file may also register types and operators
        definition = unwrap(value)
        yield definition.__name__, Path(getfile(definition)).read_bytes()
        return
    value = getattr(value, "py_func", value)
    if isfunction(value):
        if id(value) not in seen:
            seen.add(id(value))
            yield value.__module__, value.__qualname__, getattr(value, "compile_options", None)
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            yield from _ingredients((*cells, value.__defaults__), seen)
            yield from _code_ingredients(value.__code__, value.__globals__, seen)
    elif isinstance(value, tuple):
        yield len(value)
        for item in value:
            yield from _ingredients(item, seen)
    elif isinstance(value, np.ndarray):
        yield value.dtype, value.shape, value.tobytes()
    elif isinstance(value, type):
        yield value, getattr(value, "_fields", None), getattr(value, "__members__", None)
    elif isinstance(value, frozenset):
        yield sorted(map(repr, value))
    else:
        yield value.__name__ if ismodule(value) else repr(value)


def _code_ingredients(code: CodeType, namespace: dict[str, Any], seen: set[int]) -> Iterator[Any]:
    yield code.co_code, code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_ingredients(constant, namespace, seen)
        else:
            yield from _ingredients(constant, seen)
    for value in [namespace[name] for name in code.co_names if name in namespace]:
        yield from _ingredients(value, seen)
        if ismodule(value) and value.__name__.startswith("skstream_ep"):
            yield from _ingredients(tuple(map(vars(value).get, code.co_names)), seen)
