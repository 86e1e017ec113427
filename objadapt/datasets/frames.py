"""Data frames and arrays as tables of raw columns."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from objadapt._data.arrays import as_csr
from objadapt._utils.validation import FloatArray, is_sparse
from objadapt.datasets.table import Table, number_text
from objadapt.datasets.words import shown


def as_table(name: str, value: Any) -> Table:
    """Return a frame, a dict of columns, an array or a sparse matrix as a table."""
    if is_sparse(value):
        matrix = as_csr(name, value, allow_nan=True)
        return Table(name, _numbered(name, matrix.shape[1]), matrix, named=False)
    names, columns = _columns(name, value)
    if not columns or any(c.ndim != 1 or len(c) != len(columns[0]) for c in columns):
        raise ValueError(f"{name} must have columns of one length, each with a name of its own")
    if not len(columns[0]):
        raise ValueError(f"{name} has no rows; give at least one")
    values = np.empty((len(columns[0]), len(columns)))
    table = Table(name, names or _numbered(name, len(columns)), values, named=bool(names))
    for j, column in enumerate(columns):
        values[:, j] = _read_column(table, j, column)
        if (infinite := np.isinf(values[:, j])).any():
            table.faults[j] = (
                f"{table.place(int(infinite.argmax()))}: {shown(table.names[j])} is infinite; "
                "replace it, or use NaN"
            )
    return table


def _numbered(name: str, count: int) -> list[str]:
    return [f"{name}{j + 1}" for j in range(count)]


def _columns(name: str, value: Any) -> tuple[list[str], list[Any]]:
    if isinstance(value, Mapping) or hasattr(value, "columns"):
        keys = list(value if isinstance(value, Mapping) else value.columns)
        names = [] if keys == list(range(len(keys))) else [str(key).strip() for key in keys]
        return names, [_as_array(value[key]) for key in keys]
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


def _as_array(value: Any) -> Any:
    if isinstance(value, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(value), None, value.astype(object))  # type: ignore[call-overload]
    return np.asarray(value, object if isinstance(value, list | tuple) else None)


def _read_column(table: Table, j: int, column: Any) -> FloatArray:
    kind = column.dtype.kind
    if kind in "bf" or (kind in "iu" and -(2**53) < column.min() <= column.max() < 2**53):
        return column
    positions: dict[str, int] = {}
    texts = map(_text, column.tolist() if kind in "iuU" else column)
    codes = [positions.setdefault(text, len(positions)) if text else math.nan for text in texts]
    table.levels[j] = list(positions)
    if kind == "O" and all(isinstance(cell, numbers.Real) or not _text(cell) for cell in column):
        floats = np.array([*map(float, positions), math.nan])
        # Longer whole numbers are ids, which a float would round.
        if not any(len(text) > 15 and text.isdigit() for text in positions):
            del table.levels[j]
            return floats[np.nan_to_num(codes, nan=-1).astype(np.intp)]
    return np.array(codes)


def _text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if cell is None or type(cell).__name__ == "NAType" or np.any(cell != cell):
        return ""
    if isinstance(cell, numbers.Integral | np.bool_):
        return str(int(cell))
    if isinstance(cell, bytes):  # as scipy.io.arff gives them
        return cell.decode(errors="replace").strip()
    return number_text(float(cell)) if isinstance(cell, numbers.Real) else str(cell).strip()
