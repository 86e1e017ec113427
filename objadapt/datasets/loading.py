"""Read a data file of any format into features and targets."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.datasets import _limits
from objadapt.datasets._arff import read_arff
from objadapt.datasets._binary import read_parquet, read_workbook
from objadapt.datasets._libsvm import read_libsvm
from objadapt.datasets._text import as_text, unpacked_name
from objadapt.datasets.columns import apply_options, keep_marks
from objadapt.datasets.csv import read_csv
from objadapt.datasets.encoding import Encoding
from objadapt.datasets.frames import read_frame
from objadapt.datasets.kinds import plain_kind, why_unusable
from objadapt.datasets.options import ReadOptions, stating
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
        Sparse if the file is, or with text or a column of over 1,000 categories. A blank is NaN.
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
    columns: Mapping[str, str] | None = None,
    missing: Iterable[str | float] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Dataset:
    """Read a CSV, TSV, ARFF or LIBSVM file, compressed or not, or Parquet or an Excel workbook.

    Yes/no words become 1 and 0. Any other column with two categories becomes one 0/1 column, and
    one with more is one-hot, as tags are. Ids, dates and free text are left out, with a warning,
    unless `columns` names them.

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
    columns : dict, optional
        From a column's name to "number", "category", "text", "tags", "date" or "ignore". A stated
        category is taken exactly as it is spelt. "date:dmy" and "date:mdy" give the order too.
    missing : list of str, optional
        The words or numbers for no value, in place of the built-in ones. An empty cell always is.
    encoding : str, optional
        A text file's encoding, such as "cp1251", by default detected.
    sheet : str, optional
        The name of a workbook's sheet, by default the first that is filled.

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
    options = ReadOptions(delimiter, decimal, header, columns, missing, encoding, sheet, (), names)
    table = read_table(path, options)
    ignored = set(find_columns(table, () if ignore is None else ignore, "ignore"))
    ignored |= {j for j, kind in table.kinds.items() if kind == "ignore"}
    return as_dataset(table, find_targets(table, targets, ignored), ignored)


def _names_in(columns: Any) -> list[str]:
    items = (
        columns if isinstance(columns, Collection) and not isinstance(columns, str) else [columns]
    )
    return [item for item in items if isinstance(item, str)]


def as_dataset(table: Table, outputs: list[int], ignored: set[int]) -> Dataset:
    """Encode the columns `outputs` as the targets, and all that are not `ignored` as features."""
    inputs = feature_columns(table, ignored.union(outputs))
    features, labels = Encoding.infer(table, inputs), Encoding.infer(table, outputs, targets=True)
    tags = {
        n: e.labels for n, e in (features.expanders | labels.expanders).items() if e.kind == "tags"
    }
    return Dataset(
        features.apply(table, inputs),
        dense(table.source, labels.apply(table, outputs, targets=True)),
        features.output_names(),
        labels.output_names(targets=True),
        table.sample_weight,
        features.categories | labels.categories | tags,
    )


def read_table(
    path: str | os.PathLike[str], options: ReadOptions, *, multilabel: bool = False
) -> Table:
    """Read a file's raw columns."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a str or a Path; got {type(path).__name__}")
    with open(os.path.expanduser(path), "rb") as file:
        return parse_table(os.fspath(path), file.read(), options, multilabel=multilabel)


def parse_table(
    source: str, data: bytes, options: ReadOptions, *, multilabel: bool = False
) -> Table:
    """Read the content of a file called `source`.

    `multilabel` says that a LIBSVM file's targets are lists of labels, even if each has one entry.
    """
    suffix, options = (
        unpacked_name(source).suffix.lower(),
        replace(options, expected=[*options.expected, *options.kinds]),
    )
    if data.startswith(b"PK\3\4") and (suffix == ".xlsx" or b"xl/workbook" in data):
        table = read_workbook(source, data, options)
    elif options.sheet is not None:
        raise ValueError(
            f"{source} is no Excel workbook (.xlsx), so it has no sheet {options.sheet!r}"
        )
    elif data.startswith(b"PAR1") and (suffix == ".parquet" or data.endswith(b"PAR1")):
        table = read_parquet(source, data)
        keep_marks(table, options.marks)
        read_frame(table, options)
    else:
        table = _parse_text(source, as_text(source, data, options.encoding), options, multilabel)
    for name in options.kinds:
        table.index(name, "columns (--column)")
    return table


def _parse_text(source: str, text: bytes, options: ReadOptions, multilabel: bool) -> Table:
    suffix = unpacked_name(source).suffix.lower()
    if suffix == ".arff" or _ARFF.match(text):
        table = read_arff(source, text)
    elif suffix in _LIBSVM_SUFFIXES or (suffix not in (".csv", ".tsv") and _LIBSVM.match(text)):
        table = read_libsvm(source, text, multilabel=multilabel)
    elif _MARKUP.match(text):
        raise ValueError(f"{source} is XML, HTML or JSON; give an ARFF, CSV or LIBSVM file")
    else:
        return read_csv(source, text, options)
    apply_options(table, options)
    return table


def feature_columns(table: Table, taken: set[int]) -> list[int]:
    """Return the columns that have no other role, without ids, dates and free text."""
    unusable = set(taken)
    for j in sorted((table.levels.keys() | table.unusable.keys()) - taken):
        if (reason := why_unusable(table, j)) and not plain_kind(table, j):
            cure = stating(table.names[j], "date" if "date" in reason else "text")
            table.warn(j, f"is left out: it is {reason}; to use it, give its kind, as in {cure}")
            unusable.add(j)
    return [j for j in range(len(table.names)) if j not in unusable]


def dense(source: str, matrix: Any) -> FloatArray:
    """Return `matrix` as a dense array, within the limit on its size."""
    if isinstance(matrix, np.ndarray):
        return matrix
    _limits.check_cells(source, *matrix.shape)
    return matrix.toarray()
