"""MarginRanker's preparation of raw features. It goes by their values, never by the container."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, IndexArray, check_sparse_structure, is_sparse

_ROUNDING = 1e-14  # a column that varies by less than this share of its size is constant
_SPANNED = 1e-10  # the squared distance from the other landmarks' span that counts as none
_BLOCK = 2048  # rows whose kernel values are held at a time


@storable("RankerFeatures")
@dataclass(eq=False)
class Features:
    """The map from raw rows to rows of mean `mean` and of total variance 1.

    Features that are mostly zero are treated like word counts: divided by their largest absolute
    value, multiplied by √idf, and each row brought to one length. They stay sparse, so the solver
    subtracts their mean implicitly. Other features are standardised, and their `mean` is 0.
    """

    columns: IndexArray  # the raw columns that vary
    divisor: FloatArray
    shift: FloatArray | None  # subtracted after the division; None for sparse features
    factor: FloatArray
    mean: FloatArray
    row_length: float = 1.0

    @classmethod
    def learn(cls, X: Any, weight: FloatArray) -> tuple[Self, Any]:
        """Return the map for the weighted rows `X`, and those rows prepared."""
        low, high = _column_ranges(X)
        peak = np.maximum(high, -low)
        columns = np.flatnonzero(high / 2 - low / 2 > _ROUNDING * peak)
        size, share = len(columns), weight / weight.sum()
        is_dense = weight @ _count_nonzero(X, columns) > weight.sum() * size / 2
        self = cls(columns, peak[columns], None, np.ones(size), np.zeros(size))
        if is_dense:
            self.shift = np.zeros(size)
            rows = self.transform(X)
            self.shift = share @ rows
            rows -= self.shift
            variance = np.einsum("i,ij,ij->j", share, rows, rows)
            self.factor = 1 / np.sqrt(size * np.maximum(variance, _ROUNDING**2))
            rows *= self.factor
            return self, rows
        rows = self._select(X)
        seen_in = np.bincount(rows.indices, np.repeat(weight, np.diff(rows.indptr)), size)
        self.factor = np.sqrt(1 + np.log((1 + weight.sum()) / (1 + seen_in)))
        rows = self._to_length(rows)
        mean = share @ rows
        variance = share @ _squared_lengths(rows) - mean @ mean
        self.row_length = 1 / float(np.sqrt(variance)) if variance > 1e-12 else 1.0
        self.mean = mean * self.row_length
        rows.data *= self.row_length
        return self, rows

    def transform(self, X: Any) -> Any:
        """Return checked raw rows prepared: a new array, or a new CSR array if `shift` is None."""
        if self.shift is None:
            return self._to_length(self._select(X))
        rows = X[:, self.columns].toarray() if is_sparse(X) else X.take(self.columns, axis=1)
        rows /= self.divisor
        rows -= self.shift
        rows *= self.factor
        return rows

    def _select(self, X: Any) -> Any:
        rows = sparse.csr_array(X)
        rows = rows.copy() if len(self.columns) == X.shape[1] else rows[:, self.columns]
        rows.eliminate_zeros()
        return rows

    def _to_length(self, rows: Any) -> Any:
        """Scale the columns and then the rows of a CSR array, in place."""
        rows.data /= (self.divisor / self.factor).take(rows.indices)
        length = np.sqrt(_squared_lengths(rows))
        length[length == 0] = 1
        rows.data *= np.repeat(self.row_length / length, np.diff(rows.indptr))
        return rows


@storable("RankerLandmarks")
@dataclass(eq=False)
class Landmarks:
    """Prepared rows at which the kernel exp(−2d²/mean d²) is anchored.

    Prepared rows have a total variance of 1, so mean d² is 2, and the linear kernel has this one's
    trace.
    """

    rows: Any

    @classmethod
    def draw(
        cls, rows: Any, weight: FloatArray, count: int, rng: np.random.Generator
    ) -> tuple[Self, FloatArray]:
        """Choose among all `rows`, which makes the kernel exact, or among `count` (Nyström).

        Also returns the triangular matrix that turns kernel values into features whose inner
        product is the kernel.
        """
        if rows.shape[0] > count:
            arrival = rng.exponential(size=len(weight)) / weight
            rows = rows[np.sort(np.argpartition(arrival, count)[:count])]
        # Pivoting leaves out the rows that others already span, such as repeated ones.
        root, order, rank, _ = lapack.dpstrf(cls(rows)._kernel(rows), tol=_SPANNED)
        return cls(rows[order[:rank] - 1]), lapack.dtrtri(np.triu(root[:rank, :rank]))[0]

    def times(self, rows: Any, matrix: FloatArray) -> FloatArray:
        """Return the kernel between prepared `rows` and the landmarks, times `matrix`."""
        if is_sparse(self.rows):
            check_sparse_structure("the model's landmarks", self.rows)
        result = np.empty((rows.shape[0], matrix.shape[1]))
        for start in range(0, len(result), _BLOCK):
            block = slice(start, start + _BLOCK)
            np.matmul(self._kernel(rows[block]), matrix, out=result[block])
        return result

    def _kernel(self, rows: Any) -> FloatArray:
        exponent = rows @ self.rows.T
        exponent = exponent.toarray() if is_sparse(exponent) else exponent
        exponent *= 2
        exponent -= _squared_lengths(rows)[:, None]
        exponent -= _squared_lengths(self.rows)
        return np.exp(np.minimum(exponent, 0, out=exponent), out=exponent)


def _column_ranges(X: Any) -> tuple[FloatArray, FloatArray]:
    if not is_sparse(X):
        return X.min(axis=0), X.max(axis=0)
    has_zero = np.bincount(X.indices, minlength=X.shape[1]) < X.shape[0]
    low, high = np.where(has_zero, 0, np.inf), np.where(has_zero, 0, -np.inf)
    np.minimum.at(low, X.indices, X.data)
    np.maximum.at(high, X.indices, X.data)
    return low, high


def _count_nonzero(X: Any, columns: IndexArray) -> IndexArray:
    """Return each row's number of non-zero values among `columns`."""
    wanted = np.zeros(X.shape[1], bool)
    wanted[columns] = True
    if not is_sparse(X):
        return np.count_nonzero((X != 0) & wanted, axis=1)
    return np.diff(np.append(0, np.cumsum((X.data != 0) & wanted.take(X.indices)))[X.indptr])


def _squared_lengths(rows: Any) -> FloatArray:
    if not is_sparse(rows):
        return np.einsum("ij,ij->i", rows, rows)
    lengths, filled = np.zeros(rows.shape[0]), np.diff(rows.indptr) > 0
    lengths[filled] = np.add.reduceat(np.square(rows.data), rows.indptr[:-1][filled])
    return lengths
