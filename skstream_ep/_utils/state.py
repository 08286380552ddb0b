"""Going through a model's learned state, and pickling it for one release."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from skstream_ep import _version


class ReleaseStamp:
    """Pickled ahead of a model, so that another release refuses it before reading any more."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _check_release, (_version.__version__,)


def _check_release(release: str) -> None:
    if release != _version.__version__:
        raise ValueError(
            f"This model was pickled by skstream-ep {release} and cannot be loaded by "
            f"{_version.__version__}: pickles hold for one release. Load it with {release} and "
            "write it with skstream_ep.save, whose files open in every later release."
        )


def stamped_pickle(model: Any) -> tuple[Any, ...]:
    """The value of `__reduce__` for a model that, once fitted, only this release may load."""
    stamp = ReleaseStamp() if model.__sklearn_is_fitted__() else None
    return _blank, (stamp, type(model)), model.__getstate__()


def _blank(_stamp: Any, kind: Any) -> Any:
    return kind.__new__(kind)


def parts_of(value: Any) -> Iterator[Any]:
    """Every object of this package that `value` holds, however deep."""
    waiting, seen = [value], set()
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list | tuple):
            waiting.extend(value.values() if isinstance(value, dict) else value)
        elif _is_ours(value) and id(value) not in seen:
            seen.add(id(value))
            yield value
            waiting.extend(getattr(value, name) for name in _attributes(value))


def writable(value: Any) -> Any:
    """Replace the read-only and memory-mapped arrays inside `value` by plain copies."""
    if isinstance(value, np.ndarray):
        return value if type(value) is np.ndarray and value.flags.writeable else np.array(value)
    if isinstance(value, list):
        value[:] = map(writable, value)
    elif isinstance(value, dict):
        value.update({key: writable(item) for key, item in value.items()})
    elif isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(writable, value))
    elif _is_ours(value) and not hasattr(value, "get_params"):  # a model sees to its own arrays
        for name in _attributes(value):
            object.__setattr__(value, name, writable(getattr(value, name)))
    return value


def _is_ours(value: Any) -> bool:
    return type(value).__module__.startswith("skstream_ep.")


def _attributes(value: Any) -> list[str]:
    names = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
    return [name for name in names if hasattr(value, name)]
