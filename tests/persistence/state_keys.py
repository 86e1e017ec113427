"""What pickles name, and the keys of each class's state, as recorded in state_keys.txt.

A line is a class or function, or "CLASS VERSION KEY". A class keeps the path under which it was
first recorded, and is found from there as a pickle would find it.
"""

import collections
import contextlib
import inspect
import io
import pickle
from importlib import import_module
from pathlib import Path

from contract.public_names import public_objects

SNAPSHOT = Path(__file__).with_suffix(".txt")
VERSION = "_objadapt_version"


def path_of(obj):
    return f"{obj.__module__}.{obj.__qualname__}"


def resolve(path):
    module, _, name = path.rpartition(".")
    with contextlib.suppress(ImportError):
        return getattr(import_module(module), name, None)
    return None


class _Observer(pickle.Pickler):
    def __init__(self):
        super().__init__(io.BytesIO())
        self.named, self.keys = set(), collections.defaultdict(set)

    def reducer_override(self, obj):
        if inspect.isclass(obj) or inspect.isfunction(obj):
            if obj.__module__.startswith("objadapt"):
                self.named.add(obj)
        elif type(obj).__module__.startswith("objadapt"):
            state = _state(obj)
            self.keys[type(obj), state.pop(VERSION, 1)].update(state)
        return NotImplemented


def _state(obj):
    if isinstance(obj, tuple):  # pickled by position
        return {f"{i}:{name}": None for i, name in enumerate(obj._fields)}
    state = obj.__getstate__() or {}
    if isinstance(state, list):  # a frozen dataclass with slots, also by position
        return {f"{i}:{name}": None for i, name in enumerate(obj.__dataclass_fields__)}
    return (state[0] or {}) | state[1] if isinstance(state, tuple) else dict(state)


def observe(objects):
    """Return what a pickle of `objects` names, and the keys of each (class, version) in it."""
    observer = _Observer()
    observer.dump(objects)
    return observer.named, observer.keys


def has_default(cls, key):
    """Tell whether an object from a file without this key still has the attribute."""
    parameter = inspect.signature(cls).parameters.get(key) if hasattr(cls, "get_params") else None
    return hasattr(cls, key) or (parameter is not None and parameter.default is not parameter.empty)


def compare(recorded, objects):
    """Return the breaks, each with its cure, and the lines that are merely new."""
    named, keys = observe(objects)
    paths = {line: resolve(line) for line in sorted(recorded) if " " not in line}
    breaks = [
        f"{path} is gone, and pickles name it: say where it went in objadapt/_utils/moved.py"
        for path, found in paths.items()
        if found is None
    ]
    known = {found: path for path, found in paths.items()}
    new = {path_of(obj) for obj in named | public_objects() if obj not in known}
    before = collections.defaultdict(set)
    for path, version, *key in (line.split() for line in recorded if " " in line):
        before[paths[path], int(version)].update(key)
    for (cls, version), now in keys.items():
        path = known.get(cls, path_of(cls))
        if (cls, version) in before:
            old = before[cls, version]
            added = {key for key in now - old if not has_default(cls, key)}
            if added or old - now:
                breaks.append(
                    f"{path} lost the keys {sorted(old - now)} and gained {sorted(added)}: give it "
                    f"@storable(..., version={version + 1}) and a _migrate (see docs/saving.md). "
                    f"If no release wrote version {version}, delete its lines instead"
                )
                continue
        if version > 1 and not hasattr(cls, "_migrate"):
            breaks.append(f"{path} is at version {version}, and has no _migrate")
        new |= {f"{path} {version}", *(f"{path} {version} {key}" for key in now)}
    return breaks, new - recorded
