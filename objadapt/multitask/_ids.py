"""Task ids: reading them, numbering them, and finding them again."""

import numbers
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from objadapt._utils.validation import IndexArray

Ids: TypeAlias = NDArray[Any]


def as_ids(name: str, value: Any) -> Ids:
    """Return one label a row, as integers, floats or strings wherever they all are such."""
    if isinstance(value, list | tuple | range):
        ids = np.fromiter(value, object, len(value))  # NumPy would turn [1, "a"] into strings
    else:
        ids = np.asarray(value)
    if ids.ndim == 2 and ids.shape[1] == 1:
        ids = ids[:, 0]
    if ids.ndim != 1:
        raise ValueError(f"{name} must hold one id for each row; got shape {ids.shape}")
    if ids.dtype.kind in "OT":
        ids = _narrowed(name, ids.astype(object, copy=False))
    if ids.dtype.kind in "fMm" and not (finite := np.isfinite(ids)).all():
        raise _missing(name, int(finite.argmin()))
    if ids.dtype.kind == "f" and (ids == np.rint(ids)).all() and (np.abs(ids) < 2**63).all():
        return ids.astype(np.int64)
    return ids


def _narrowed(name: str, ids: Ids) -> Ids:
    labels = ids.tolist()
    kinds = set(map(type, labels))
    if all(issubclass(kind, numbers.Real | np.bool_) for kind in kinds):
        return np.array(labels)
    if all(issubclass(kind, str) for kind in kinds):
        return np.array(labels, str)
    for row, label in enumerate(labels):
        if is_missing(label):
            raise _missing(name, row)
        if isinstance(label, list | np.ndarray | dict | set):
            raise ValueError(f"{name} must hold one id for each row; row {row} has {label!r}")
    if all(hasattr(kind, "to_datetime64") for kind in kinds) and labels[0].tzinfo is None:
        return np.array([label.to_datetime64() for label in labels])
    return ids


def is_missing(label: Any) -> bool:
    """Tell None, NaN and pandas' missing values from a label."""
    return label is None or type(label).__name__ == "NAType" or bool(np.any(label != label))


def _missing(name: str, row: int) -> ValueError:
    return ValueError(f"{name} has no id in row {row}; drop that row or give it an id")


def encode(ids: Ids) -> tuple[Ids, IndexArray]:
    """Return the sorted distinct ids, and the position of each id among them."""
    if ids.dtype.kind == "i" and len(ids):
        low, high = int(ids.min()), int(ids.max())
        if high - low < 4 * len(ids):  # a table of counts is linear in n, where sorting is not
            offsets = ids.astype(np.intp) - low
            present = np.bincount(offsets) > 0
            return np.flatnonzero(present) + low, (np.cumsum(present) - 1)[offsets]
    if ids.dtype.kind != "O":
        tasks, codes = np.unique(ids, return_inverse=True)
        return tasks, codes.astype(np.intp, copy=False)
    distinct = _sorted(set(ids.tolist()))
    tasks = np.fromiter(distinct, object, len(distinct))
    return tasks, locate(tasks, ids)


def _sorted(labels: Iterable[Any]) -> list[Any]:
    try:
        return sorted(labels)
    except TypeError:
        return sorted(labels, key=lambda label: (type(label).__name__, str(label)))


def _family(ids: Ids) -> str:
    return {"b": "i", "u": "i", "f": "i"}.get(ids.dtype.kind, ids.dtype.kind)


def joined(first: Ids, second: Ids) -> Ids:
    """Concatenate ids without turning numbers into strings."""
    if not len(first) or not len(second):
        return first if len(first) else second
    if _family(first) == _family(second):
        return np.concatenate([first, second])
    return np.concatenate([first.astype(object), second.astype(object)])


def extended(tasks: Ids, named: Ids) -> Ids:
    """Return `tasks`, and then those of `named` that it lacks, sorted."""
    new = named[locate(tasks, named) < 0]
    return joined(tasks, encode(new)[0]) if len(new) else tasks


def locate(tasks: Ids, ids: Ids) -> IndexArray:
    """Return the position of each id in `tasks`, or -1 where it is absent."""
    if _family(tasks) == _family(ids) != "O" and len(tasks):
        order = np.argsort(tasks)
        found = order[np.searchsorted(tasks[order], ids).clip(max=len(tasks) - 1)]
        return np.where(tasks[found] == ids, found, -1)
    position = {task: t for t, task in enumerate(tasks.tolist())}
    return np.array([position.get(label, -1) for label in ids.tolist()], np.intp)


def check_same_kind(name: str, tasks: Ids, ids: Ids) -> None:
    """Raise if numbers meet strings: then no id could match, and all would pass as new tasks."""
    families = {_family(tasks), _family(ids)}
    if len(ids) and len(tasks) and len(families) == 2 and "O" not in families:
        raise ValueError(
            f"{name} has ids such as {show(ids[:1])}, but the earlier ids are such as "
            f"{show(tasks[:1])}; convert them to the same type"
        )


def show(ids: Ids, limit: int = 3) -> str:
    """Name the first few ids for a message."""
    listed = ", ".join(map(repr, ids[:limit].tolist()))
    return listed if len(ids) <= limit else f"{listed} and {len(ids) - limit} more"
