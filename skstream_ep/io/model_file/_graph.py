"""From a model to a numbered list of JSON nodes and a list of arrays, and back.

A value is None, a boolean, a finite number, text, or `{"node": n}`, so that whatever two owners
share stays shared. A node is one of

    {"array": n}                        the nth array
    {"kind": ..., "parts": [...]}       a value of one of `KINDS`
    {"role": ..., "state": {...}}       an object, by its attributes
    {"role": ..., "member": ...}        a member of an enumeration
    {"role": ..., "compiled": [...]}    a compiled part of a scikit-learn estimator
    {"role": ...}                       the class or function itself
"""

import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from inspect import Parameter, isroutine, signature
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skstream_ep.io.model_file._layout import Contents, Refusal
from skstream_ep.io.model_file._migrations import FORMER_ROLES, State, migrated
from skstream_ep.io.model_file._roles import Roles
from skstream_ep.io.model_file._values import COLLECTIONS, KINDS, kind_of

JSON_TYPES = frozenset([type(None), bool, int, str])


class Unstorable(Exception):
    """A value that no model file can hold, and the attributes that lead to it."""

    def __init__(self, value: Any, why: str = "") -> None:
        thing = value if _is_class_or_function(value) else type(value)
        name = f"{getattr(thing, '__module__', '')}.{getattr(thing, '__qualname__', thing)}"
        super().__init__(f"{name}, which a model file cannot hold{why and f' ({why})'}")
        self.attributes: list[str] = []


class Encoder:
    """Takes objects apart. `on_object` is called with each one before its state is read."""

    def __init__(self, roles: Roles, on_object: Callable[[Any], None]) -> None:
        self.nodes: list[Any] = []
        self.arrays: list[np.ndarray] = []
        self._roles, self._on_object = roles, on_object
        self._numbers: dict[int, int] = {}
        self._kept: list[Any] = []  # so that no temporary value's id is used again
        self._unfinished: set[int] = set()

    def encode(self, value: Any) -> Any:
        """The value as JSON, with its node added if it needs one."""
        if type(value) in JSON_TYPES or (type(value) is float and math.isfinite(value)):
            return value
        number = self._numbers.get(id(value))
        if number is None:
            number = self._numbers[id(value)] = len(self.nodes)
            self._kept.append(value)
            self.nodes.append(None)
            self._unfinished.add(number)
            self.nodes[number] = self._node(value, number)
            self._unfinished.discard(number)
        elif number in self._unfinished:
            raise Unstorable(value, "it contains itself")
        return {"node": number}

    def _node(self, value: Any, number: int) -> dict[str, Any]:
        if type(value) in (np.ndarray, np.memmap) and value.dtype != object:
            if not _is_portable(value.dtype):
                raise Unstorable(value, f"its dtype is {value.dtype}")
            self.arrays.append(value)
            return {"array": len(self.arrays) - 1}
        if kind := kind_of(value):
            return {"kind": kind, "parts": self._each(_parts(kind, value))}
        role = self._roles.role_of(value if _is_class_or_function(value) else type(value))
        if role is None:
            raise Unstorable(value)
        if _is_class_or_function(value):
            return {"role": role}
        if isinstance(value, Enum):
            return {"role": role, "member": value.name}
        if _is_compiled(role, type(value)):
            return {"role": role, "compiled": self._each(_compiled_parts(value))}
        if not isinstance(value, tuple):  # it is made before its parts, which may so refer to it
            self._unfinished.discard(number)
        self._on_object(value)
        state = {}
        for name, attribute in _state_of(value).items():
            try:
                state[name] = self.encode(attribute)
            except Unstorable as error:
                error.attributes.insert(0, name)
                raise
        return {"role": role, "state": state}

    def _each(self, values: Any) -> list[Any]:
        if JSON_TYPES.issuperset(map(type, values)):
            return list(values)
        return list(map(self.encode, values))


class Decoder:
    """Puts objects together, migrating and checking each."""

    def __init__(self, contents: Contents, roles: Roles) -> None:
        self._contents, self._roles = contents, roles
        self._built: dict[int, Any] = {}

    def decode(self, value: Any) -> Any:
        """The value that this JSON stands for."""
        if type(value) is not dict:
            return value
        number = value["node"]
        if number not in self._built:
            self._built[number] = self._build(self._contents.graph["nodes"][number], number)
        return self._built[number]

    def _build(self, node: dict[str, Any], number: int) -> Any:
        if "array" in node:
            return self._contents.arrays[node["array"]]
        if "kind" in node:
            return KINDS[node["kind"]].build(*self._each(node["parts"]))
        role = FORMER_ROLES.get(node["role"], node["role"])
        if role is None:
            return self._state(node["role"], node)
        kind = self._roles.find(role)
        if kind is None:
            raise Refusal(_untrusted(role))
        if "member" in node:
            return kind.__members__[node["member"]]
        if "compiled" in node and _is_compiled(role, kind):
            return _compiled(kind, *self._each(node["compiled"]))
        if "state" not in node:
            return kind
        if issubclass(kind, tuple):
            built = kind(**self._state(role, node))
        else:
            built = self._built[number] = object.__new__(kind)
            _restore(built, self._state(role, node), is_ours="." not in role)
        if hasattr(kind, "_check_state"):
            kind._check_state(built)
        return built

    def _state(self, role: str, node: dict[str, Any]) -> State:
        state = {name: self.decode(value) for name, value in node["state"].items()}
        return migrated(role, state, self._contents.format)

    def _each(self, values: list[Any]) -> list[Any]:
        return list(map(self.decode, values)) if dict in set(map(type, values)) else values


def _is_class_or_function(value: Any) -> bool:
    return isinstance(value, type | np.ufunc) or isroutine(value)


def _is_portable(dtype: np.dtype) -> bool:
    """Long doubles differ between processors, and objects inside records would be pointers."""
    return dtype.char not in "gG" and not dtype.hasobject and dtype.itemsize > 0


def _parts(kind: str, value: Any) -> Any:
    try:
        parts = KINDS[kind].parts(value)
        if type(value) not in COLLECTIONS:  # what `load` could not rebuild is refused now
            KINDS[kind].build(*parts)
    except (ValueError, TypeError, KeyError, AttributeError, NotImplementedError) as error:
        raise Unstorable(value, str(error)) from error
    return parts


def _state_of(instance: Any) -> State:
    if isinstance(instance, tuple):
        return instance._asdict()  # type: ignore[attr-defined]
    if is_dataclass(instance) and not hasattr(instance, "__dict__"):
        return {field.name: getattr(instance, field.name) for field in fields(instance)}
    if isinstance(instance, (*COLLECTIONS, np.ndarray, int, float, str)):
        raise Unstorable(instance, "it is more than its attributes")
    state = instance.__getstate__() or {}
    if isinstance(state, tuple) and not hasattr(type(instance), "__setstate__"):  # it has slots
        state = (state[0] or {}) | state[1]
    if not isinstance(state, dict) or not all(isinstance(name, str) for name in state):
        raise Unstorable(instance, "its state is not a dict of attributes")
    return state


def _restore(instance: Any, state: State, is_ours: bool) -> None:
    kind: Any = type(instance)
    absent = [name for name in _required(kind) if name not in state]
    if absent and is_ours:
        raise Refusal(f"is damaged: its {kind.__name__} lacks {', '.join(absent)}.")
    # Another library's estimator may have gained parameters since the file was written.
    state |= {n: _required(kind)[n] for n in absent if _required(kind)[n] is not Parameter.empty}
    if hasattr(kind, "__setstate__") and hasattr(instance, "__dict__"):
        kind.__setstate__(instance, state)
    else:
        for name, value in state.items():
            object.__setattr__(instance, name, value)


@cache
def _required(kind: type) -> dict[str, Any]:
    """The attributes that every instance has, with their defaults."""
    if not (is_dataclass(kind) or issubclass(kind, BaseEstimator)):
        return {}
    parameters = signature(kind).parameters.values()
    return {
        p.name: p.default for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    }


def _is_compiled(role: str, kind: Any) -> bool:
    """Whether a class is one of scikit-learn's Cython types, which keep no attributes."""
    return role.startswith("sklearn.") and kind.__new__ is not object.__new__


def _compiled_parts(instance: Any) -> tuple[Any, Any]:
    """Its constructor's arguments, if it takes any, and its state."""
    maker, arguments, *rest = instance.__reduce__()
    state = rest[0] if rest else None
    if maker is type(instance):
        return arguments, state
    return None, arguments[-1] if state is None else state


def _compiled(kind: Any, arguments: Any, state: Any) -> Any:
    instance = kind.__new__(kind) if arguments is None else kind(*arguments)
    if state is not None:
        instance.__setstate__(state)
    return instance


def _untrusted(role: str) -> str:
    if role.startswith("trusted."):
        name = role.removeprefix("trusted.")
        return f"holds {name}, which was saved through `trusted`. Pass it in `trusted` to load it."
    return f"names {role!r}, which is not among the classes that a model file may hold."
