"""The encoding of saved state: a JSON tree and a list of plain arrays, without pickle.

A class opts in with `storable`. Its state is the dict that ``__getstate__`` returns, by default
its attributes. The keys of that dict are part of the file format: to change them, raise the class's
version and give it a ``_migrate(state, version)`` static method that returns today's state.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

_Class = TypeVar("_Class", bound=type)

CLASSES: dict[str, tuple[type, int]] = {}
_NAMES: dict[type, str] = {}


def storable(name: str, version: int = 1) -> Callable[[_Class], _Class]:
    """Let a class be saved under `name`, which must never change. Subclasses do not inherit it."""

    def register(cls: _Class) -> _Class:
        CLASSES[name] = (cls, version)
        _NAMES[cls] = name
        return cls

    return register


def encode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """Return `value` as a JSON tree, appending its arrays to `arrays`."""
    if isinstance(value, np.generic):
        return encode(value.item(), arrays)
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if isinstance(value, bool | int | float | str | None):
        return value
    if type(value) is list:
        return [encode(item, arrays) for item in value]
    if type(value) is tuple:
        return {"tuple": encode(list(value), arrays)}
    if type(value) is dict:
        return {"dict": [encode(list(item), arrays) for item in value.items()]}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if type(value) in _NAMES:
        name = _NAMES[type(value)]
        state = encode(dict(value.__getstate__() or {}), arrays)
        return {"object": name, "version": CLASSES[name][1], "state": state}
    raise TypeError(f"cannot store a value of type {type(value).__name__}")


def decode(tree: Any, arrays: Sequence[NDArray[Any]]) -> Any:
    """Rebuild what `encode` was given."""
    match tree:
        case bool() | int() | float() | str() | None:
            return tree
        case list():
            return [decode(item, arrays) for item in tree]
        case {"float": str(text)}:
            return float(text)
        case {"tuple": list(items)}:
            return tuple(decode(items, arrays))
        case {"dict": list(items)}:
            return dict(decode(items, arrays))
        case {"array": int(index)}:
            return arrays[index]
        case {"object": str(name), "version": int(version), "state": state}:
            return _rebuild(name, version, decode(state, arrays))
    raise ValueError("the stored state is malformed")


def _rebuild(name: str, version: int, state: dict[str, Any]) -> Any:
    if name not in CLASSES or version > CLASSES[name][1]:
        raise ValueError(f"this objadapt does not know version {version} of {name}; upgrade it")
    cls: Any = CLASSES[name][0]
    if version < CLASSES[name][1]:
        state = cls._migrate(state, version)
    instance = cls.__new__(cls)
    if hasattr(instance, "__setstate__"):
        instance.__setstate__(state)
    else:
        vars(instance).update(state)
    return instance
