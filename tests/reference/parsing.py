"""Plain twins of the parsing kernels."""

import re

import numpy as np


def read_cell(cell, mark="."):
    """Return a plain finite number, NaN for a blank, or None."""
    cell = cell.strip(" \t")
    if not cell:
        return np.nan
    if not re.fullmatch(rf"[-+]?([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][-+]?[0-9]+)?", cell):
        return None
    value = float(cell.replace(",", "."))
    return value if np.isfinite(value) else None


def read_arff_rows(lines, width):
    """Read dense and sparse rows of numbers and ?."""
    rows = np.zeros((len(lines), width))
    for row, line in zip(rows, lines, strict=True):
        line = line.replace("?", "nan")
        if line.startswith("{"):
            for entry in filter(str.strip, line.strip("{}").split(",")):
                index, value = entry.split()
                row[int(index)] = float(value)
        else:
            row[:] = [float(value) for value in line.split(",")]
    return rows
