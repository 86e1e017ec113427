"""Products through a mask of observed entries, and the masked gradient that is built on them."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from objadapt._core.tasks import masked as _masked
from objadapt._data.arrays import as_csr, as_floats, check_finite
from objadapt._utils.parallel import Team
from objadapt._utils.validation import FloatArray, IndexArray, check_real, is_sparse

# Above this share of observed entries, BLAS on dense blocks of rows beats the entrywise loops.
_BLAS_DENSITY = 0.3
# Rows are handled in blocks that stay in the cache, and threads take runs of blocks.
_BLOCK_VALUES = 1 << 16
_MIN_BLOCK_ROWS = 256
_BLOCKS_PER_RUN = 8


class MaskedProducts:
    """X W at the observed entries, and its adjoint, without the n x T matrix.

    `X` is a C-ordered float64 array or a CSR array. Row i has the entries
    ``indptr[i]:indptr[i + 1]``, and entry e belongs to ``task[e]``. Coefficients are T x d.
    """

    def __init__(
        self, X: Any, indptr: ArrayLike, task: ArrayLike, n_tasks: int, n_jobs: int | None = None
    ) -> None:
        self.X, self.n_tasks, self.n_jobs = X, n_tasks, n_jobs
        self.indptr: IndexArray = np.ascontiguousarray(indptr, np.intp)
        self.task: IndexArray = np.ascontiguousarray(task, np.intp)
        n, d = X.shape
        self._sparse = is_sparse(X)
        self._blas = not self._sparse and len(self.task) > _BLAS_DENSITY * n * n_tasks
        if self._sparse:
            self._x_index = np.ascontiguousarray(X.indices, np.intp)
            self._x_indptr = np.ascontiguousarray(X.indptr, np.intp)
            self._x_data = np.ascontiguousarray(X.data)
        row_values = X.nnz // max(n, 1) + 1 if self._sparse else max(d, n_tasks * self._blas)
        rows = max(_BLOCK_VALUES // row_values, _MIN_BLOCK_ROWS)
        blocks = [slice(*ends) for ends in pairwise([*range(0, n, rows), n])]
        # Each run sums into its own T x d array, so it must do far more work than filling that.
        per_run = max(_BLOCKS_PER_RUN, 8 * n_tasks * d // (rows * row_values))
        self._runs = [blocks[i : i + per_run] for i in range(0, len(blocks), per_run)]

    def sample(self, coef: FloatArray) -> FloatArray:
        """Return ``X[i] @ coef[t]`` for each entry (i, t)."""
        coef, out = np.ascontiguousarray(coef), np.empty(len(self.task))

        def fill(run: list[slice]) -> None:
            for rows in run:
                self._sample(rows, coef, out)

        with Team(self.n_jobs) as team:
            team.map(fill, self._runs)
        return out

    def scatter(self, values: FloatArray) -> FloatArray:
        """Return, for each task, the sum of ``values[e] * X[i]`` over its entries."""
        values = np.ascontiguousarray(values)
        return self._summed(lambda rows, total: self._scatter(rows, values, total))

    def gradient(self, coef: FloatArray, weight: FloatArray, y: FloatArray) -> FloatArray:
        """Return ``scatter(weight * (sample(coef) - y))``, reading X from memory once."""
        coef, weight, y = map(np.ascontiguousarray, (coef, weight, y))
        residual = np.empty(len(self.task))

        def fused(rows: slice, total: FloatArray) -> None:
            indptr = self.indptr[rows.start : rows.stop + 1]
            _masked.gradient(self.X[rows], coef, weight, y, indptr, self.task, total)

        def in_two_steps(rows: slice, total: FloatArray) -> None:
            entries = slice(self.indptr[rows.start], self.indptr[rows.stop])
            self._sample(rows, coef, residual)
            residual[entries] -= y[entries]
            residual[entries] *= weight[entries]
            self._scatter(rows, residual, total)

        # With about one entry a row, going row by row reads X in order, which is faster.
        several = len(self.task) > 2 * self.X.shape[0]
        return self._summed(fused if several and not (self._sparse or self._blas) else in_two_steps)

    def _summed(self, add: Callable[[slice, FloatArray], None]) -> FloatArray:
        return _sum_over_runs(add, self._runs, (self.n_tasks, self.X.shape[1]), self.n_jobs)

    def _sample(self, rows: slice, coef: FloatArray, out: FloatArray) -> None:
        ends = slice(rows.start, rows.stop + 1)
        pattern = self.indptr[ends], self.task
        if self._sparse:
            X = self._x_data, self._x_index, self._x_indptr[ends]
            _masked.sample_sparse(*X, coef, *pattern, out)
        elif self._blas:
            _masked.pick(self.X[rows] @ coef.T, *pattern, out)
        else:
            _masked.sample(self.X[rows], coef, *pattern, out)

    def _scatter(self, rows: slice, values: FloatArray, total: FloatArray) -> None:
        ends = slice(rows.start, rows.stop + 1)
        pattern = self.indptr[ends], self.task
        if self._sparse:
            X = self._x_data, self._x_index, self._x_indptr[ends]
            _masked.scatter_sparse(*X, values, *pattern, total)
        elif self._blas:
            block = np.empty((rows.stop - rows.start, self.n_tasks))
            _masked.place(values, *pattern, block)
            total += block.T @ self.X[rows]
        else:
            _masked.scatter(self.X[rows], values, *pattern, total)


def _sum_over_runs(
    add: Callable[[slice, FloatArray], None],
    runs: list[list[slice]],
    shape: tuple[int, int],
    n_jobs: int | None,
) -> FloatArray:
    """Sum ``add(rows, total)`` over all blocks, in an order that does not depend on `n_jobs`."""

    def sum_run(run: list[slice]) -> FloatArray:
        total = np.zeros(shape)
        with np.errstate(invalid="ignore", over="ignore"):  # callers check the result
            for rows in run:
                add(rows, total)
        return total

    result = np.zeros(shape)
    with Team(n_jobs) as team:
        for first in range(0, len(runs), team.n_threads):
            for total in team.map(sum_run, runs[first : first + team.n_threads]):
                result += total
    return result


def masked_gradient(
    X: Any,
    W: ArrayLike,
    Y: Any,
    mask: Any,
    *,
    A: Any = None,
    lam: float = 0.0,
    n_jobs: int | None = None,
) -> FloatArray:
    """Return the gradient in W of ``|(X W - Y) * mask|² + lam * Tr(W A Wᵀ)``.

    That is ``2 Xᵀ((X W - Y) * mask²) + 2 lam W A``. The cost follows the number of observed
    entries; above a density of 30% the products go through BLAS, a block of rows at a time. No
    n x T array of numbers is formed.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, d)
        The features.
    W : array-like of shape (d, T)
        One column of coefficients a task.
    Y : array-like or sparse matrix of shape (n, T)
        The targets. Entries where `mask` is 0 are ignored, and may be NaN or infinite.
    mask : array-like or sparse matrix of shape (n, T)
        0 where a target is not observed, and elsewhere the square root of its weight. A CSR mask is
        fastest.
    A : array-like or sparse matrix of shape (T, T), optional
        The symmetric coupling matrix. None is the identity.
    lam : float, default=0.0
        The weight of the penalty.
    n_jobs : int, optional
        The number of threads. It does not change the result.

    Returns
    -------
    ndarray of shape (d, T)

    Examples
    --------
    >>> masked_gradient([[1.0], [2.0]], [[1.0, 1.0]], [[0, 5], [0, 1]], [[1, 0], [0, 1]])
    array([[2., 4.]])
    """
    W, lam = as_floats("W", W, ndim=2), check_real("lam", lam, low=0)
    X, Y, mask = _read_matrix("X", X), _read_matrix("Y", Y), _read_matrix("mask", mask)
    (n, d), T = X.shape, W.shape[1]
    if len(W) != d or not W.size:
        raise ValueError(f"W has shape {W.shape} and X has {X.shape}; W must be d x T, not empty")
    for name, matrix in (("Y", Y), ("mask", mask)):
        if matrix.shape != (n, T):
            raise ValueError(f"{name} has shape {matrix.shape}; X and W make it {(n, T)}")
    penalty = W if A is None else W @ _read_coupling(A, T)

    if _density(mask) > _BLAS_DENSITY:
        gradient = _dense_mask_gradient(X, W, Y, mask, n_jobs)
    else:
        mask = _observed(mask)
        products = MaskedProducts(X, mask.indptr, mask.indices, T, n_jobs)
        gradient = products.gradient(W.T, np.square(mask.data), _targets_at(Y, mask, products))
    if not np.isfinite(gradient).all():
        _raise_not_finite(X, Y, mask)
    return 2 * (gradient.T + lam * penalty)


def _read_matrix(name: str, value: Any) -> Any:
    """Return a float64 matrix, leaving NaN to show in the result: a scan would cost as much."""
    if is_sparse(value):
        return as_csr(name, value, scan=name != "Y")
    if type(value) is np.ndarray and value.ndim == 2 and value.dtype.kind in "biuf":
        return np.require(value, np.float64, ["C", "A"]) if name == "X" else value
    return as_floats(name, value, ndim=2, scan=name != "Y")


def _read_coupling(A: Any, n_tasks: int) -> Any:
    A = as_csr("A", A) if is_sparse(A) else as_floats("A", A, ndim=2)
    if A.shape != (n_tasks, n_tasks):
        raise ValueError(
            f"A has shape {A.shape}; for {n_tasks} tasks it must be square of that size"
        )
    if abs(A - A.T).max() > 1e-6 * abs(A).max():
        raise ValueError("A is not symmetric; (A + A.T) / 2 gives the same penalty")
    return A


def _density(mask: Any) -> float:
    """Return the share of observed entries; for a dense mask, that of a sample of its rows."""
    if is_sparse(mask):
        return mask.nnz / max(mask.shape[0] * mask.shape[1], 1)
    sample = mask[:: len(mask) // 251 + 1]
    return np.count_nonzero(sample) / max(sample.size, 1)


def _observed(mask: Any) -> Any:
    """Return `mask` as a CSR array without stored zeros."""
    from scipy import sparse

    if not is_sparse(mask):
        n, T = mask.shape
        places = np.flatnonzero(mask != 0)
        indptr = np.searchsorted(places, np.arange(n + 1) * T)
        values = mask.ravel()[places].astype(np.float64)
        return sparse.csr_array((values, places % T, indptr), shape=mask.shape)
    if not mask.data.all():
        mask = mask.copy()
        mask.eliminate_zeros()
    return mask


def _targets_at(Y: Any, mask: Any, products: MaskedProducts) -> FloatArray:
    """Return the entries of `Y` that the CSR `mask` stores."""
    y = np.empty(mask.nnz)
    if not mask.nnz:
        return y
    if is_sparse(Y):
        if np.array_equal(Y.indptr, mask.indptr) and np.array_equal(Y.indices, mask.indices):
            return Y.data
    elif Y.dtype == np.float64 and Y.flags.c_contiguous and Y.flags.aligned:
        _masked.pick(Y, products.indptr, products.task, y)
        return y
    rows = np.repeat(np.arange(mask.shape[0]), np.diff(mask.indptr))
    return np.asarray(Y[rows, mask.indices], np.float64).ravel()


def _dense_mask_gradient(
    X: Any, W: FloatArray, Y: Any, mask: Any, n_jobs: int | None
) -> FloatArray:
    def add(rows: slice, total: FloatArray) -> None:
        residual, root = X[rows] @ W, _dense_rows(mask, rows)
        residual -= _dense_rows(Y, rows)
        residual *= root
        residual *= root
        if np.isnan(residual.sum()):  # NaN * 0 is NaN
            residual = np.where(root == 0, 0.0, residual)
        total += residual.T @ X[rows]

    step = max(_BLOCK_VALUES // max(W.shape), _MIN_BLOCK_ROWS)
    blocks = [slice(first, first + step) for first in range(0, X.shape[0], step)]
    runs = [blocks[i : i + _BLOCKS_PER_RUN] for i in range(0, len(blocks), _BLOCKS_PER_RUN)]
    return _sum_over_runs(add, runs, (W.shape[1], W.shape[0]), n_jobs)


def _dense_rows(matrix: Any, rows: slice) -> Any:
    if not is_sparse(matrix):
        return matrix[rows]
    indptr = matrix.indptr[rows.start : rows.stop + 1].astype(np.intp)
    entries, block = slice(indptr[0], indptr[-1]), np.empty((len(indptr) - 1, matrix.shape[1]))
    values, columns = np.ascontiguousarray(matrix.data[entries]), matrix.indices[entries]
    _masked.place(values, indptr - indptr[0], columns.astype(np.intp), block)
    return block


def _raise_not_finite(X: Any, Y: Any, mask: Any) -> None:
    if not is_sparse(X):
        check_finite("X", X)
    mask = as_csr("mask", _observed(mask))
    rows, tasks = mask.nonzero()
    bad = ~np.isfinite(np.asarray(Y[rows, tasks], np.float64).ravel())
    if bad.any():
        place = f"[{rows[bad.argmax()]}, {tasks[bad.argmax()]}]"
        raise ValueError(f"Y is NaN or infinite at {place}, where mask is not 0; mask it out")
    raise ValueError("the gradient overflows float64; scale X, W and Y down")
