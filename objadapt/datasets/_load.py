"""Read a data file of any format into features and targets."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.datasets import _limits
from objadapt.datasets._arff import read_arff
from objadapt.datasets._encoding import Encoding, usable_features
from objadapt.datasets._table import Table
from objadapt.datasets._targets import Columns, Targets, find_columns, find_targets
from objadapt.datasets._text import as_text


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Features and targets, as `load` and `fetch` return them.

    Attributes
    ----------
    X : ndarray or scipy.sparse.csr_array of shape (n_rows, n_features)
        Sparse if the file is. A blank cell is NaN.
    Y : ndarray of shape (n_rows, n_targets)
        A blank cell is NaN.
    feature_names, target_names : list of str
        A one-hot column is called ``COLUMN=CATEGORY``.
    sample_weight : ndarray of shape (n_rows,) or None
        An ARFF file's row weights, if it has any.
    categories : dict of str to list of str
        The categories of each text column, in order. Of two, the second is coded as 1.
    """

    X: Any
    Y: FloatArray
    feature_names: list[str]
    target_names: list[str]
    sample_weight: FloatArray | None
    categories: dict[str, list[str]]

    def __repr__(self) -> str:
        kind = "" if isinstance(self.X, np.ndarray) else "sparse "
        rows, features = self.X.shape
        return f"<Dataset: {rows} rows, {features} {kind}features, {self.Y.shape[1]} targets>"


def load(path: str | os.PathLike[str], targets: Targets = None, *, ignore: Columns = ()) -> Dataset:
    """Read an ARFF file, gzipped or not."""
    table = read_table(path)
    ignored = set(find_columns(table, () if ignore is None else ignore, "ignore"))
    outputs = find_targets(table, Path(path), targets, ignored)
    inputs = feature_columns(table, ignored.union(outputs))
    features, labels = Encoding.infer(table, inputs), Encoding.infer(table, outputs)
    return Dataset(
        features.apply(table, inputs),
        dense(table.source, labels.apply(table, outputs)),
        features.output_names(),
        labels.output_names(),
        table.sample_weight,
        features.categories | labels.categories,
    )


def read_table(path: str | os.PathLike[str]) -> Table:
    """Read a file's raw columns."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a str or a Path; got {type(path).__name__}")
    source = os.fspath(path)
    return read_arff(source, as_text(source, Path(path).read_bytes()))


def feature_columns(table: Table, taken: set[int]) -> list[int]:
    """Return the columns that have no other role and can be features."""
    return usable_features(table, [j for j in range(len(table.names)) if j not in taken])


def dense(source: str, matrix: Any) -> FloatArray:
    """Return `matrix` as a dense array, within the limit on its size."""
    if isinstance(matrix, np.ndarray):
        return matrix
    _limits.check_cells(source, *matrix.shape)
    return matrix.toarray()
