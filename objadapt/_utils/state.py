"""The encoding of saved state: a JSON tree and a list of plain arrays, without pickle.

A class opts in with `storable`. Its state is the dict that ``__getstate__`` returns, by default
its attributes. The keys of that dict are part of the file format: to change them, raise the class's
version and give it a ``_migrate(state, version)`` static method that returns today's state.
Pickles go through the same method. A new constructor parameter with a default needs neither.
A ``__setstate__`` may be given anything, so it checks whatever compiled code will trust.
"""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from objadapt._utils.saved_names import HOMES
from objadapt._utils.state_types import BUILDERS, is_plain_dtype, take_apart

_Class = TypeVar("_Class", bound=type)

MAX_DEPTH = 100
_VERSION = "_objadapt_version"  # in a pickle's state; absent means 1
CLASSES: dict[str, tuple[type, int]] = {}
_NAMES: dict[type, str] = {}


class UnknownClassError(ValueError):
    """The state names a class, or a version of one, that this release does not have."""


def storable(name: str, version: int = 1) -> Callable[[_Class], _Class]:
    """Let a class be saved under `name`, which must never change. Subclasses do not inherit it."""

    def register(cls: _Class) -> _Class:
        CLASSES[name] = (cls, version)
        _NAMES[cls] = name
        if not issubclass(cls, tuple):
            _add_versions(cls, version)
        return cls

    return register


def _add_versions(cls: Any, version: int) -> None:
    """Make the state of `cls` carry its version, and be brought up to date when it is set."""
    get_state = inspect.unwrap(cls.__getstate__)  # a parent's version is not this class's
    set_state = inspect.unwrap(getattr(cls, "__setstate__", _set_attributes))

    @functools.wraps(get_state)
    def __getstate__(self: Any) -> Any:
        state = get_state(self)
        return state if version == 1 else {**_as_dict(state), _VERSION: version}

    @functools.wraps(set_state)
    def __setstate__(self: Any, state: Any) -> None:
        state = dict(_as_dict(state))
        set_state(self, _up_to_date(cls, version, state, state.pop(_VERSION, 1)))
        for name, default in _defaults(cls).items():
            if not hasattr(self, name):
                object.__setattr__(self, name, default)

    cls.__getstate__, cls.__setstate__ = __getstate__, __setstate__


def _up_to_date(cls: Any, version: int, state: dict[str, Any], stored: int) -> dict[str, Any]:
    if stored > version:
        raise UnknownClassError(f"this objadapt does not know version {stored} of {cls.__name__!r}")
    return cls._migrate(state, stored) if stored < version else state


@functools.cache
def _defaults(cls: type) -> dict[str, Any]:
    """Return the defaults of a class that keeps each argument under its own name."""
    if not hasattr(cls, "get_params"):
        return {}  # a dataclass has them as class attributes, and others call their constructor
    parameters = inspect.signature(cls).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def _as_dict(state: Any) -> dict[str, Any]:
    if isinstance(state, tuple):  # the attributes, and those in slots
        return (state[0] or {}) | state[1]
    return state or {}


def _set_attributes(instance: Any, state: dict[str, Any]) -> None:
    for key, item in state.items():
        object.__setattr__(instance, key, item)  # a frozen dataclass refuses setattr


def is_storable(value: object) -> bool:
    """Tell whether the class of `value` has opted in."""
    return type(value) in _NAMES


def encode(value: Any, arrays: list[NDArray[Any]]) -> Any:
    """Return `value` as a JSON tree, appending its arrays to `arrays`."""
    return _Encoder(arrays).encode(value, (type(value).__name__,))


def decode(tree: Any, arrays: Sequence[NDArray[Any]]) -> Any:
    """Rebuild what `encode` was given, or raise ValueError."""
    try:
        return _Decoder(arrays).decode(tree, 0)
    except (UnknownClassError, ImportError):
        raise
    except Exception as error:  # a wrong state can fail in any way in a __setstate__
        raise ValueError(f"the stored state is malformed: {error}") from error


class _Encoder:
    """Everything but JSON's values, tuples and dicts is numbered when done, and written once."""

    def __init__(self, arrays: list[NDArray[Any]]) -> None:
        self._arrays = arrays
        self._done: dict[int, tuple[int, Any]] = {}  # holds each value, so its id is not reused

    def encode(self, value: Any, path: tuple[str, ...]) -> Any:
        if len(path) > MAX_DEPTH:
            raise ValueError(
                f"cannot save {''.join(path[:6])}...: it contains itself, or is nested more than "
                f"{MAX_DEPTH} deep; remove that reference"
            )
        if type(value) is float and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or type(value) in (bool, int, float, str):
            return value
        if type(value) is list:
            return [self.encode(item, (*path, f"[{i}]")) for i, item in enumerate(value)]
        if type(value) is tuple:
            return {"tuple": self.encode(list(value), path)}
        if type(value) is dict:
            return {"dict": self._items(value, path, "[{!r}]")}
        if id(value) in self._done:
            return {"same": self._done[id(value)][0]}
        tree = self._encode_new(value, path)
        self._done[id(value)] = (len(self._done), value)
        return tree

    def _items(self, items: dict[Any, Any], path: tuple[str, ...], step: str) -> list[Any]:
        return [
            [self.encode(key, (*path, " key")), self.encode(item, (*path, step.format(key)))]
            for key, item in items.items()
        ]

    def _encode_new(self, value: Any, path: tuple[str, ...]) -> Any:
        if type(value) in _NAMES:
            name = _NAMES[type(value)]
            state = dict(self._items(_state_of(value), path, ".{}"))
            return {"object": name, "version": CLASSES[name][1], "state": state}
        if type(value) in (np.ndarray, np.memmap) and is_plain_dtype(value.dtype):
            self._arrays.append(value)
            return {"array": len(self._arrays) - 1}
        if (taken := take_apart(value)) is None:
            raise TypeError(_refusal(value, path))
        return {"type": taken[0], "parts": [self.encode(part, (*path, "")) for part in taken[1]]}


def _state_of(value: Any) -> dict[str, Any]:
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    state = _as_dict(value.__getstate__())
    # scikit-learn's set_fit_request leaves the first. It configures the caller, not the model.
    return {key: item for key, item in state.items() if key not in ("_metadata_request", _VERSION)}


def _refusal(value: Any, path: tuple[str, ...]) -> str:
    kind = type(value).__name__
    parameter = "__".join(step[1:] for step in path if step.startswith("."))
    if hasattr(value, "split") and hasattr(value, "get_n_splits"):
        what, cure = f"a splitter ({kind})", f"call set_params({parameter}=None) after fitting"
    elif hasattr(value, "predict") or hasattr(value, "fit"):
        what, cure = f"an estimator from outside objadapt ({kind})", "use one of objadapt's"
    elif callable(value):
        what, cure = f"a callable ({getattr(value, '__name__', kind)})", "give a name in its place"
    else:
        what, cure = f"of type {kind}, from outside objadapt", "use a built-in one or an array"
    if parameter.endswith("prefer"):
        cure = "save its best_estimator_, which makes the same predictions"
    return (
        f"cannot save {''.join(path)}: it is {what}, and a saved file holds no code; "
        f"{cure}, or use joblib.dump if you trust whoever can write to the file"
    )


class _Decoder:
    def __init__(self, arrays: Sequence[NDArray[Any]]) -> None:
        self._arrays = arrays
        self._done: list[Any] = []

    def decode(self, tree: Any, depth: int) -> Any:
        if depth > 2 * MAX_DEPTH:  # each item of a dict is a list too
            raise ValueError("it is nested too deeply")
        match tree:
            case bool() | int() | float() | str() | None:
                return tree
            case list():
                return [self.decode(item, depth + 1) for item in tree]
            case {"float": str(text)}:
                return float(text)
            case {"tuple": list(items)}:
                return tuple(self.decode(items, depth))
            case {"dict": list(items)}:
                return dict(self.decode(items, depth))
            case {"same": int(index)} if index >= 0:
                return self._done[index]
        self._done.append(value := self._decode_new(tree, depth))
        return value

    def _decode_new(self, tree: Any, depth: int) -> Any:
        match tree:
            case {"array": int(index)} if index >= 0:
                return self._arrays[index]
            case {"type": str(name), "parts": list(parts)} if name in BUILDERS:
                return BUILDERS[name](*self.decode(parts, depth))
            case {"object": str(name), "version": int(version), "state": dict(state)}:
                if name not in CLASSES and name in HOMES:
                    import_module(f"objadapt.{HOMES[name]}")
                if name not in CLASSES or version > CLASSES[name][1]:
                    raise UnknownClassError(
                        f"this objadapt does not know version {version} of {name[:60]!r}"
                    )
                state = {key: self.decode(item, depth + 1) for key, item in state.items()}
                return _rebuild(name, version, state)
        raise ValueError("a value is of no known kind")


def _rebuild(name: str, version: int, state: dict[str, Any]) -> Any:
    cls: Any = CLASSES[name][0]
    if issubclass(cls, tuple):
        return cls(**_up_to_date(cls, CLASSES[name][1], state, version))
    if hiding := [key for key in state if key.startswith("__") or callable(getattr(cls, key, 0))]:
        raise ValueError(f"{name}.{hiding[0][:60]} is no attribute")
    instance = cls.__new__(cls)
    instance.__setstate__(state | {_VERSION: version})
    return instance
