"""Task ids: reading them, numbering them, and finding them again."""

import numbers
import warnings
from bisect import bisect_left
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from objadapt._data.missing import missing
from objadapt._data.targets import as_targets
from objadapt._utils.validation import IndexArray

Ids: TypeAlias = NDArray[Any]

# Integer ids are counted in a table while it is at most this many times as long, to spare a sort.
_COUNTS_PER_ID = 4
# One search in Python costs as much as a vectorised pass over this many tasks.
_IDS_PER_LOOKUP = 200


def as_ids(name: str, value: Any) -> Ids:
    """Return one label a row, as integers, floats or strings wherever they all are such."""
    if isinstance(value, list | tuple | range):
        value = np.fromiter(value, object, len(value))  # NumPy would turn [1, "a"] into strings
    ids = as_targets(name, value)
    ids = ids[:, 0] if ids.shape[1:] == (1,) else ids
    if ids.ndim != 1:
        raise ValueError(f"{name} must hold one id for each row; got shape {ids.shape}")
    if (absent := ~np.isfinite(ids) if ids.dtype.kind == "f" else missing(ids)).any():
        raise ValueError(
            f"{name} has no id in row {absent.argmax()}; drop that row or give it an id"
        )
    if ids.dtype.kind in "OT":
        ids = _narrowed(name, ids.astype(object, copy=False))
    if ids.dtype.kind != "f" or (ids != np.rint(ids)).any():
        return ids
    if _too_long(ids):
        warnings.warn(
            f"{name} holds ids as {ids.dtype}, which cannot keep such long ones apart; pass them "
            "as integers or strings",
            stacklevel=2,
        )
    return ids.astype(np.int64) if (np.abs(ids) < 2.0**63).all() else ids


def _too_long(floats: Ids) -> bool:
    """Tell whether some are so large that their type skips whole numbers."""
    return bool((np.abs(floats) >= 2.0 ** (np.finfo(floats.dtype).nmant + 1)).any())


def _narrowed(name: str, ids: Ids) -> Ids:
    labels = ids.tolist()
    kinds = set(map(type, labels))
    if all(issubclass(kind, numbers.Real | np.bool_) for kind in kinds):
        array = np.array(labels)
        if array.dtype.kind != "f" or not _too_long(array):
            return array
        # No NumPy type may hold them all, as with 7 and 2**63 + 1. Python's numbers do.
        return np.array([int(x) if isinstance(x, numbers.Integral) else x for x in labels], object)
    if all(issubclass(kind, str) for kind in kinds):
        return np.array(labels, str)
    for row, label in enumerate(labels):
        if isinstance(label, list | np.ndarray | dict | set):
            raise ValueError(f"{name} must hold one id for each row; row {row} has {label!r}")
    if all(hasattr(kind, "to_datetime64") for kind in kinds) and labels[0].tzinfo is None:
        return np.array([label.to_datetime64() for label in labels])
    return ids


def encode(ids: Ids) -> tuple[Ids, IndexArray]:
    """Return the sorted distinct ids, and the position of each id among them."""
    if ids.dtype.kind == "i" and len(ids):
        low, high = int(ids.min()), int(ids.max())
        if high - low < _COUNTS_PER_ID * len(ids):
            offsets = ids.astype(np.intp) - low
            present = np.bincount(offsets) > 0
            return np.flatnonzero(present) + low, (np.cumsum(present, dtype=np.intp) - 1)[offsets]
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


def _share_a_type(first: Ids, second: Ids) -> bool:
    """Tell whether NumPy compares them exactly. It takes int64 beside uint64 as float64."""
    if _family(first) != _family(second) or _family(first) == "O":
        return False
    common = np.result_type(first, second)
    return common.kind != "f" or not any(_too_long(ids.astype(common)) for ids in (first, second))


def joined(first: Ids, second: Ids) -> Ids:
    """Concatenate ids without turning numbers into strings, or rounding them."""
    if not len(first) or not len(second):
        return first if len(first) else second
    return np.concatenate([first, second], dtype=None if _share_a_type(first, second) else object)


def extended(tasks: Ids, named: Ids) -> Ids:
    """Return `tasks`, and then those of `named` that it lacks, sorted."""
    new = named[locate(tasks, named) < 0]
    return joined(tasks, encode(new)[0]) if len(new) else tasks


def locate(tasks: Ids, ids: Ids, *, ordered: bool = False) -> IndexArray:
    """Return the position of each id in `tasks`, or -1 where it is absent.

    If `encode` has `ordered` the tasks, a few ids are found without a pass over them.
    """
    if ordered and _IDS_PER_LOOKUP * len(ids) < len(tasks):
        found = _bisected(tasks, ids)
        if found is not None:
            return found
    if len(tasks) and _share_a_type(tasks, ids):
        order = np.argsort(tasks, kind="stable")  # which takes sorted ids in one pass
        found = order[np.searchsorted(tasks[order], ids).clip(max=len(tasks) - 1)]
        return np.where(tasks[found] == ids, found, -1)
    position = {task: t for t, task in enumerate(tasks.tolist())}
    return np.array([position.get(label, -1) for label in ids.tolist()], np.intp)


def _bisected(tasks: Ids, ids: Ids) -> IndexArray | None:
    """Locate `ids` by Python's exact comparisons, or return None if they may not be ordered so."""
    if _family(tasks) not in "iUO" or _family(ids) not in "iUO":
        return None
    found, last = [], len(tasks) - 1
    try:
        for label in ids.tolist():
            place = bisect_left(range(last), label, key=tasks.item)
            found.append(place if tasks.item(place) == label else -1)
    except TypeError:
        return None
    return None if _family(tasks) == "O" and -1 in found else np.array(found, np.intp)


def check_same_kind(name: str, tasks: Ids, ids: Ids) -> None:
    """Raise if numbers meet strings: then no id could match, and all would pass as new tasks."""
    families = {_family(tasks), _family(ids)}
    if len(ids) and len(tasks) and len(families) == 2 and "O" not in families:
        raise ValueError(
            f"{name} has ids such as {show(ids[:1])}, but the earlier ids are such as "
            f"{show(tasks[:1])}; convert them to the same type"
        )


def report_no_match(tasks: Ids, ids: Ids) -> None:
    """Speak up when none of `ids` is a task, unless they are plainly those of one new task."""
    new = encode(ids)[0]
    if _family(tasks) != _family(ids) and {*map(str, new)} & {*map(str, tasks)}:
        check_same_kind("task", tasks, ids)
    if len(new) > 1 or _family(tasks) != _family(ids):
        warnings.warn(
            f"none of the task ids ({show(new)}) was seen in fit ({show(tasks)}), so every row "
            "gets the mean of the tasks; if they are no new tasks, spell them as in fit",
            stacklevel=2,
        )


def show(ids: Ids, limit: int = 3) -> str:
    """Name the first few ids for a message."""
    listed = ", ".join(map(repr, ids[:limit].tolist()))
    return listed if len(ids) <= limit else f"{listed} and {len(ids) - limit} more"
