"""MarginRanker's preparation of raw features. It goes by their values, never by the container."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, IndexArray, is_sparse

# Shares of non-zero values. The slack keeps rounding from deciding a share that is exactly this.
_DENSE_MATRIX = 0.5 + 1e-9
_DENSE_COLUMN = 0.9 + 1e-9  # any lower, and the commonest words of a text would qualify
_RAREST_AMOUNT = 0.05 + 1e-9
_MOSTLY_ONE = 0.1 + 1e-9  # the share of its smallest value from which a column is taken for a count
_TABLE_COLUMNS = 200  # fewer than any vocabulary
_ROUNDING = 1e-14  # a column that varies by less than this share of its size is constant


@storable("RankerMeasurements")
@dataclass(eq=False)
class Measurements:
    """Columns that are standardised, to mean 0 and one common variance."""

    columns: IndexArray
    divisor: FloatArray  # the largest absolute value; dividing first keeps squares in range
    shift: FloatArray
    factor: FloatArray

    @classmethod
    def learn(
        cls, X: Any, columns: IndexArray, peak: FloatArray, share: FloatArray, variance: float
    ) -> tuple[Self, FloatArray]:
        """Return the map, and the rows it makes of `X`. `share` weights the rows."""
        rows = _dense_columns(X, columns)
        rows /= peak[columns]
        shift = share @ rows
        rows -= shift
        spread = np.maximum(np.einsum("i,ij,ij->j", share, rows, rows), _ROUNDING**2)
        self = cls(columns, peak[columns], shift, np.sqrt(variance / spread))
        rows *= self.factor
        return self, rows

    def transform(self, X: Any) -> FloatArray:
        """Return a new dense array."""
        rows = _dense_columns(X, self.columns)
        rows /= self.divisor
        rows -= self.shift
        rows *= self.factor
        return rows


@storable("RankerCounts")
@dataclass(eq=False)
class Counts:
    """Columns that are treated like word counts, and stay sparse.

    Each is divided by its largest absolute value and multiplied by √idf. Then each row is brought
    to one length.
    """

    columns: IndexArray
    divisor: FloatArray
    row_length: float = 1.0

    @classmethod
    def learn(
        cls, X: Any, columns: IndexArray, peak: FloatArray, weight: FloatArray
    ) -> tuple[Self, Any]:
        """Return the map, and the rows it makes of `X`."""
        rows = _sparse_columns(X, columns)
        idf = 1 + np.log((1 + weight.sum()) / (1 + _filled(rows, weight)))
        self = cls(columns, peak[columns] / np.sqrt(idf))
        return self, self._rescale(rows)

    def transform(self, X: Any) -> Any:
        """Return a new CSR array."""
        return self._rescale(_sparse_columns(X, self.columns))

    def _rescale(self, rows: Any) -> Any:
        rows.data /= self.divisor.take(rows.indices)
        length = np.sqrt(squared_lengths(rows))
        length[length == 0] = 1
        rows.data *= np.repeat(self.row_length / length, np.diff(rows.indptr))
        return rows


@storable("RankerFeatures")
@dataclass(eq=False)
class Features:
    """The map from raw rows to rows of mean `mean` and of total variance 1.

    If most values are non-zero, every column is a measurement. Otherwise the result is sparse, and
    the solver subtracts the mean implicitly. Constant columns are left out.
    """

    counts: Counts | None
    measurements: Measurements
    mean: FloatArray

    @classmethod
    def learn(cls, X: Any, weight: FloatArray) -> tuple[Self, Any]:
        """Return the map for the weighted rows `X`, and those rows prepared."""
        low, high = _column_ranges(X)
        peak, share = np.maximum(high, -low), weight / weight.sum()
        varying = np.flatnonzero(high / 2 - low / 2 > _ROUNDING * peak)
        filled = _filled(X, share)[varying]
        if filled.sum() > _DENSE_MATRIX * len(varying):
            measurements, rows = Measurements.learn(X, varying, peak, share, 1 / len(varying))
            return cls(None, measurements, np.zeros(len(varying))), rows

        # A table's numeric columns, among its one-hot ones. Each weighs as much as one word.
        measured = _amounts(X, share, varying, filled, peak)
        counts, rows = Counts.learn(X, np.setdiff1d(varying, measured), peak, weight)
        words = max(share @ np.diff(rows.indptr), 1)
        measurements, dense = Measurements.learn(X, measured, peak, share, 1 / words)
        rows = _joined(rows, dense)

        mean = share @ rows
        variance = share @ squared_lengths(rows) - mean @ mean
        counts.row_length = scale = 1 / float(np.sqrt(variance)) if variance > 1e-12 else 1.0
        measurements.factor *= scale
        rows.data *= scale
        return cls(counts, measurements, mean * scale), rows

    @property
    def columns(self) -> IndexArray:
        """The raw column of each prepared one."""
        parts = self.counts, self.measurements
        return np.concatenate([part.columns for part in parts if part is not None])

    def transform(self, X: Any) -> Any:
        """Return checked raw rows prepared, in a new array or CSR array."""
        dense = self.measurements.transform(X)
        return dense if self.counts is None else _joined(self.counts.transform(X), dense)


def _amounts(
    X: Any, share: FloatArray, varying: IndexArray, filled: FloatArray, peak: FloatArray
) -> IndexArray:
    """Return the columns whose size matters, which bringing rows to one length would lose.

    A count of a word is mostly its smallest value, and a TF-IDF weight is one of many below 1.
    """
    may_be = (peak[varying] > 1) | (len(varying) <= _TABLE_COLUMNS)
    chosen = np.flatnonzero((filled > _DENSE_COLUMN) | (may_be & (filled > _RAREST_AMOUNT)))
    block, found = abs(_sparse_columns(X, varying[chosen]).tocsc()), []
    for j, (start, stop) in zip(chosen, pairwise(block.indptr), strict=True):
        sizes, weight = block.data[start:stop], share[block.indices[start:stop]]
        above = weight @ (sizes > sizes.min()) / filled[j]
        if above > (0 if filled[j] > _DENSE_COLUMN else 1 - _MOSTLY_ONE):
            found.append(varying[j])
    return np.array(found, np.intp)


def _column_ranges(X: Any) -> tuple[FloatArray, FloatArray]:
    if not is_sparse(X):
        return X.min(axis=0), X.max(axis=0)
    has_zero = np.bincount(X.indices, minlength=X.shape[1]) < X.shape[0]
    low, high = np.where(has_zero, 0, np.inf), np.where(has_zero, 0, -np.inf)
    np.minimum.at(low, X.indices, X.data)
    np.maximum.at(high, X.indices, X.data)
    return low, high


def _filled(X: Any, weight: FloatArray) -> FloatArray:
    """Return the weight of the rows in which each column is not zero."""
    if not is_sparse(X):
        return np.einsum("i,ij->j", weight, X != 0)
    by_entry = np.repeat(weight, np.diff(X.indptr)) * (X.data != 0)
    return np.bincount(X.indices, by_entry, X.shape[1]).astype(np.float64)


def _dense_columns(X: Any, columns: IndexArray) -> FloatArray:
    if not len(columns):
        return np.empty((X.shape[0], 0))
    return _take(X, columns).toarray() if is_sparse(X) else X.take(columns, axis=1)


def _sparse_columns(X: Any, columns: IndexArray) -> Any:
    rows = sparse.csr_array(X)
    rows = rows.copy() if len(columns) == X.shape[1] else _take(rows, columns)
    rows.eliminate_zeros()
    return rows


def _take(matrix: Any, columns: IndexArray) -> Any:
    # A damaged file may hold other indices than integers, and SciPy's C code would trust them.
    return matrix[:, np.asarray(columns).astype(np.intp, casting="safe")]


def _joined(rows: Any, dense: FloatArray) -> Any:
    return sparse.csr_array(sparse.hstack([rows, sparse.csr_array(dense)])) if dense.size else rows


def squared_lengths(rows: Any) -> FloatArray:
    """Return the squared length of each row of a dense or CSR array."""
    if not is_sparse(rows):
        return np.einsum("ij,ij->i", rows, rows)
    lengths, filled = np.zeros(rows.shape[0]), np.diff(rows.indptr) > 0
    lengths[filled] = np.add.reduceat(np.square(rows.data), rows.indptr[:-1][filled])
    return lengths
