"""Data frames and arrays as tables of raw columns."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from objadapt._data import containers
from objadapt._data.arrays import as_csr
from objadapt._data.missing import missing
from objadapt._utils.validation import is_sparse
from objadapt.datasets._columns import Notation, read_column
from objadapt.datasets.table import Table, number_text
from objadapt.datasets.words import shown

_MAX_EXACT = 2**53  # a longer whole number is an id, which a float would round


def as_table(name: str, value: Any) -> Table:
    """Return a frame, a dict of columns, an array or a sparse matrix as a table.

    Text stays text, since a fitted model knows which columns hold categories.
    """
    value = containers.in_memory(value)
    if is_sparse(value):
        matrix = as_csr(name, value, allow_nan=True)
        return Table(name, _numbered(name, matrix.shape[1]), matrix, named=False)
    names, columns = _columns(name, value)
    repeats = len(set(names)) < len(names)
    if repeats or not columns or any(c.ndim != 1 or len(c) != len(columns[0]) for c in columns):
        raise ValueError(f"{name} must have columns of one length, each with a name of its own")
    if not len(columns[0]):
        raise ValueError(f"{name} has no rows; give at least one")
    values = np.empty((len(columns[0]), len(columns)))
    table = Table(name, names or _numbered(name, len(columns)), values, named=bool(names))
    for j, column in enumerate(columns):
        _store(table, j, column)
        if (infinite := np.isinf(values[:, j])).any():
            table.faults[j] = (
                f"{table.place(int(infinite.argmax()))}: {shown(table.names[j])} is infinite; "
                "replace it, or use NaN"
            )
    return table


def find_numbers(table: Table, verbatim: Iterable[str | None] = ()) -> None:
    """Read a frame's text columns as a file's are read, so that $4,420.74 is a number.

    The columns named in `verbatim` stay text. So do digits alone, which were kept as a code.
    """
    kept = {table.find(name) for name in verbatim if isinstance(name, str)}
    for j in sorted(table.levels.keys() - kept):
        if not "".join(table.levels[j]).isdigit():
            read_column(table, j, Notation(table.marks.get(j), stated=j in table.marks))


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}{j + 1}" for j in range(count)]


def _columns(name: str, value: Any) -> tuple[list[str], list[Any]]:
    if isinstance(value, Mapping):
        return _names(list(value)), list(map(_as_array, value.values()))
    if (labels := containers.column_labels(value)) is not None:
        return _names(labels), [containers.column(value, j) for j in range(len(labels))]
    array = _as_array(value)
    if array.ndim == 1 and name == "y":
        title = getattr(value, "name", None)
        return [title] if title and isinstance(title, str) else [], [array]
    if array.ndim != 2:
        raise ValueError(
            f"{name} must be a data frame or a 2-D array; got {type(value).__name__} of shape "
            f"{array.shape}. Read a file with pandas first"
        )
    return [], list(array.T)


def _names(labels: list[Any]) -> list[str]:
    return [] if labels == list(range(len(labels))) else [str(label).strip() for label in labels]


def _as_array(value: Any) -> Any:
    return np.asanyarray(value, object if isinstance(value, list | tuple) else None)


def _store(table: Table, j: int, column: Any) -> None:
    known = ~missing(column)
    cells = np.asarray(column)[known]
    kinds = set(map(type, cells)) if cells.dtype == object else {cells.dtype.type}
    numeric = {kind for kind in kinds if issubclass(kind, numbers.Real | np.bool_)}
    table.values[:, j] = np.nan
    if numeric == kinds and not _has_long_ids(cells, kinds):
        table.values[known, j] = cells
        return
    positions: dict[str, int] = {}
    texts = map(str.strip if kinds == {str} else _text, cells)
    table.values[known, j] = [
        positions.setdefault(t, len(positions)) if t else np.nan for t in texts
    ]
    table.levels[j] = list(positions)
    if numeric:
        table.marks[j] = "."  # as `_text` spells the numbers


def _has_long_ids(cells: Any, kinds: set[type]) -> bool:
    if not any(issubclass(kind, numbers.Integral) for kind in kinds):
        return False
    sizes = np.abs(cells.astype(float))
    return any(isinstance(cell, numbers.Integral) for cell in cells[sizes >= _MAX_EXACT])


def _text(cell: Any) -> str:
    if isinstance(cell, numbers.Integral | np.bool_):
        return str(int(cell))
    if isinstance(cell, bytes):  # as scipy.io.arff gives them
        return cell.decode(errors="replace").strip()
    return number_text(float(cell)) if isinstance(cell, numbers.Real) else str(cell).strip()
