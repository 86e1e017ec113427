"""Read a data file of any format into features and targets."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.datasets import _limits
from objadapt.datasets._arff import read_arff
from objadapt.datasets._libsvm import read_libsvm
from objadapt.datasets._text import as_text, unpacked_name
from objadapt.datasets.csv import CsvOptions, read_csv
from objadapt.datasets.encoding import Encoding, usable_features
from objadapt.datasets.table import Table
from objadapt.datasets.targets import Columns, TargetChoice, find_columns, find_targets

_ARFF = re.compile(rb"(?i)(?:\s++|%.*+)*+@(?:relation|attribute)\s")
_LIBSVM = re.compile(
    rb"(?:[-+0-9.eE,\s]++|#.*+)*+"  # labels and comments, up to the first index
    rb"(?:qid)?(?<=[0-9d]):[-+0-9.eE]++(?:[ \t]*+(?:#|\n|\Z)|[ \t]++[0-9]++:)"
)
_LIBSVM_SUFFIXES = (".svm", ".libsvm", ".svmlight")
_MARKUP = re.compile(rb'(?i)\s*+(?:<[?!]|<html|(?:\[\s*+)?\{\s*+")')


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


def load(
    path: str | os.PathLike[str],
    targets: TargetChoice = None,
    *,
    ignore: Columns = (),
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
) -> Dataset:
    """Read an ARFF, CSV, TSV or LIBSVM file, compressed or not.

    Yes/no words become 1 and 0. Any other column with two categories becomes one 0/1 column, and
    one with more is one-hot. Ids, dates and free text are left out, with a warning.

    Parameters
    ----------
    path : str or path-like
        The file. Its format and encoding are read off its content.
    targets : str, int, list or path-like, optional
        A column's name, a list of names or positions, n for the first n columns, -n for the last
        n, or the path of a Mulan XML file, whose targets come in the data file's order. By default
        the XML file beside `path`, then MEKA's ``-C``, or a LIBSVM file's labels.
    ignore : str or list, optional
        The names or positions of columns to leave out. n and -n do not count them.
    delimiter : str, optional
        A CSV file's separator, by default detected. " " stands for any run of spaces.
    decimal : {".", ","}, optional
        A CSV file's decimal mark, by default detected.
    header : bool, optional
        Whether a CSV file names its columns, by default detected.

    Returns
    -------
    Dataset
        With ``X``, ``Y``, ``feature_names``, ``target_names`` and ``sample_weight``.

    Raises
    ------
    ValueError
        If the file is malformed, ambiguous or beyond a limit. The message names the line.
    """
    names = [*_names_in(targets), *_names_in(ignore)]
    table = read_table(path, CsvOptions(delimiter, decimal, header, expected=names))
    ignored = set(find_columns(table, () if ignore is None else ignore, "ignore"))
    return as_dataset(table, find_targets(table, targets, ignored), ignored)


def _names_in(columns: Any) -> list[str]:
    items = (
        columns if isinstance(columns, Collection) and not isinstance(columns, str) else [columns]
    )
    return [item for item in items if isinstance(item, str)]


def as_dataset(table: Table, outputs: list[int], ignored: set[int]) -> Dataset:
    """Encode the columns `outputs` as the targets, and all that are not `ignored` as features."""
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


def read_table(
    path: str | os.PathLike[str], options: CsvOptions, *, multilabel: bool = False
) -> Table:
    """Read a file's raw columns."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a str or a Path; got {type(path).__name__}")
    with open(os.path.expanduser(path), "rb") as file:
        return parse_table(os.fspath(path), file.read(), options, multilabel=multilabel)


def parse_table(
    source: str, data: bytes, options: CsvOptions, *, multilabel: bool = False
) -> Table:
    """Read the content of a file called `source`.

    `multilabel` says that a LIBSVM file's targets are lists of labels, even if each has one entry.
    """
    text = as_text(source, data)
    suffix = unpacked_name(source).suffix.lower()
    if suffix == ".arff" or _ARFF.match(text):
        return read_arff(source, text)
    if suffix in _LIBSVM_SUFFIXES or (suffix not in (".csv", ".tsv") and _LIBSVM.match(text)):
        return read_libsvm(source, text, multilabel=multilabel)
    if _MARKUP.match(text):
        raise ValueError(f"{source} is XML, HTML or JSON; give an ARFF, CSV or LIBSVM file")
    return read_csv(source, text, options)


def feature_columns(table: Table, taken: set[int]) -> list[int]:
    """Return the columns that have no other role and can be features."""
    return usable_features(table, [j for j in range(len(table.names)) if j not in taken])


def dense(source: str, matrix: Any) -> FloatArray:
    """Return `matrix` as a dense array, within the limit on its size."""
    if isinstance(matrix, np.ndarray):
        return matrix
    _limits.check_cells(source, *matrix.shape)
    return matrix.toarray()
