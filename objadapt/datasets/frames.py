"""Data frames and arrays as tables of raw columns."""

import datetime
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from objadapt._data import containers
from objadapt._data.arrays import as_csr
from objadapt._data.missing import is_missing, missing
from objadapt._utils.validation import is_sparse
from objadapt.datasets.columns import apply_options, find_numbers
from objadapt.datasets.expanders.tags import as_cell
from objadapt.datasets.options import ReadOptions
from objadapt.datasets.table import Table, number_text
from objadapt.datasets.words import are_yes_no, shown

_LISTS = (list, tuple, set, frozenset, np.ndarray)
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
    for j in containers.word_columns(value, text=False):
        if not are_yes_no(filter(None, table.distinct(j)[0])):
            table.kinds[j] = "category"
    return table


def read_frame(table: Table, options: ReadOptions) -> Table:
    """Read a frame's columns of text by the rules for files."""
    apply_options(table, options)
    find_numbers(table, options)
    return table


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}{j + 1}" for j in range(count)]


def _columns(name: str, value: Any) -> tuple[list[str], list[Any]]:
    if isinstance(value, Mapping):
        return _names(list(value)), list(map(_as_column, value.values()))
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


def _as_column(value: Any) -> Any:
    """Return a dict's column. Its cells may be lists of tags, even of one length."""
    is_list = isinstance(value, list | tuple)
    if is_list and any(
        isinstance(cell, _LISTS) and all(isinstance(t, str) for t in cell) for cell in value
    ):
        return np.fromiter(value, object, len(value))
    return _as_array(value)


def _store(table: Table, j: int, column: Any) -> None:
    known = ~missing(column)
    cells = np.asarray(column)[known]
    if cells.dtype.kind == "m":
        cells = cells / np.timedelta64(1, "D")
    elif cells.dtype.kind == "M":
        cells = np.array(
            [text.removesuffix("T00:00:00") for text in cells.astype("M8[s]").astype(str)], object
        )
    kinds = set(map(type, cells)) if cells.dtype == object else {cells.dtype.type}
    numeric = {kind for kind in kinds if issubclass(kind, numbers.Real | np.bool_)}
    table.values[:, j] = np.nan
    ticks = kinds in ({bool}, {np.bool_}) and not known.all()  # as a file's yes, no and blank
    if ticks:
        cells, kinds, numeric = np.where(cells, "True", "False").astype(object), {str}, set()
    if numeric == kinds and not _has_long_ids(cells, kinds):
        table.values[known, j] = cells
        return
    positions: dict[str, int] = {}
    texts = map(str.strip if kinds == {str} else _text, cells)
    table.values[known, j] = [
        positions.setdefault(t, len(positions)) if t else np.nan for t in texts
    ]
    table.levels[j] = list(positions)
    if kinds and all(issubclass(kind, _LISTS) for kind in kinds):
        table.kinds[j] = "tags"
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
    if isinstance(cell, _LISTS):
        return as_cell(sorted(_text(tag) for tag in cell if not is_missing(tag)))
    if isinstance(cell, datetime.timedelta):
        return number_text(cell / datetime.timedelta(1))
    if isinstance(cell, bytes):  # as scipy.io.arff gives them
        return cell.decode(errors="replace").strip()
    return number_text(float(cell)) if isinstance(cell, numbers.Real) else str(cell).strip()
