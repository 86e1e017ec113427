"""The masked squared error's gradient: in one call, or prepared for many."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from objadapt._core.tasks import masked as _masked
from objadapt._core.tasks import symmetric
from objadapt._data.arrays import as_csr, as_floats, check_finite
from objadapt._data.masked import (
    BLAS_DENSITY,
    BLOCK_VALUES,
    BLOCKS_PER_RUN,
    MIN_BLOCK_ROWS,
    MaskedProducts,
    sum_over_runs,
)
from objadapt._utils.parallel import Team, count_threads
from objadapt._utils.validation import FloatArray, check_real, is_sparse

_MOST_GRAM_BYTES = 1 << 30
_GRAM_ROWS = 2048  # of one task, gathered at a time


def masked_gradient(
    X: Any,
    W: ArrayLike,
    Y: Any,
    mask: Any,
    *,
    A: Any = None,
    lam: float = 0.0,
    n_jobs: int | None = None,
    dtype: DTypeLike = np.float64,
) -> NDArray[Any]:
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
    dtype : {numpy.float64, numpy.float32}, default=numpy.float64
        The type of the result, and of the products through BLAS.

    Returns
    -------
    ndarray of shape (d, T)

    Examples
    --------
    >>> masked_gradient([[1.0], [2.0]], [[1.0, 1.0]], [[0, 5], [0, 1]], [[1, 0], [0, 1]])
    array([[2., 4.]])
    """
    X, Y, mask = _read_matrix("X", X), _read_matrix("Y", Y), _read_matrix("mask", mask)
    W, kind = as_floats("W", W, ndim=2), _check_dtype(dtype)
    _check_shapes(X, W, Y, mask)
    penalty = _penalty_gradient(W, A, lam)
    with np.errstate(over="ignore", invalid="ignore"):
        if _suits_blas(mask, kind):
            gradient = _dense_mask_gradient(X, W.astype(kind, copy=False), Y, mask, n_jobs)
        else:
            products, weight, y = _entries(X, Y, mask, n_jobs)
            gradient = products.gradient(W.T, weight, y)
        gradient = (2 * (gradient.T + penalty)).astype(kind, copy=False)
    if not np.isfinite(gradient).all():
        _raise_not_finite(X, Y, mask)
    return gradient


class MaskedLeastSquares:
    """``|(X W - Y) * mask|² + lam * Tr(W A Wᵀ)``, prepared once for many W.

    Where tasks have more rows than there are features, each gets its Gram matrix, so that a
    gradient no longer depends on the number of rows. Otherwise the observed entries are listed.
    Nothing is shared with the arguments.

    Parameters
    ----------
    X, Y, mask, n_jobs, dtype
        As in `masked_gradient`.

    Examples
    --------
    >>> problem = MaskedLeastSquares([[1.0], [2.0]], [[0, 5], [0, 1]], [[1, 0], [0, 1]])
    >>> problem.value([[1.0, 1.0]]), problem.gradient([[1.0, 1.0]])
    (2.0, array([[2., 4.]]))
    """

    def __init__(
        self, X: Any, Y: Any, mask: Any, *, n_jobs: int | None = None, dtype: DTypeLike = np.float64
    ) -> None:
        X, Y, mask = _read_matrix("X", X), _read_matrix("Y", Y), _read_matrix("mask", mask)
        self._dtype, self._n_jobs = _check_dtype(dtype), n_jobs
        count_threads(n_jobs)
        if 0 in X.shape + Y.shape or Y.shape != mask.shape or Y.shape[0] != X.shape[0]:
            raise ValueError(
                f"X, Y and mask have the shapes {X.shape}, {Y.shape} and {mask.shape}; they must "
                "be n x d, n x T and n x T, and not empty"
            )
        (n, d), T = X.shape, Y.shape[1]
        own: Any = X.copy() if is_sparse(X) else np.array(X, np.float64, order="C")
        self._products, self._weight, y = _entries(own, Y, _observed(mask).copy(), n_jobs)
        self._y, self._shape = y.copy(), (d, T)
        if not all(
            np.isfinite(a).all() for a in (y, self._weight, own.data if is_sparse(X) else X)
        ):
            _raise_not_finite(X, Y, mask)
        self._grams = self._dense = None
        weights = self._weight.reshape(n, T) if len(y) == n * T else None
        shared = weights is not None and bool((weights == weights[:, :1]).all())
        size, row_cost = (1 if shared else T) * d * (d + 16) / 2, own.nnz / n if is_sparse(X) else d
        # A Gram matrix is read from memory, where BLAS multiplies dense rows several times as fast.
        worth = T * d * d < min(2 * len(y), n * T / (0.5 if shared else 8)) * row_cost
        if worth and size * self._dtype.itemsize <= _MOST_GRAM_BYTES:
            self._make_grams(1 if shared else T)
        elif _suits_blas(mask, self._dtype):
            self._dense = own.astype(self._dtype, copy=False), Y.copy(), mask.copy()

    def gradient(self, W: ArrayLike, A: Any = None, lam: float = 0.0) -> NDArray[Any]:
        """Return the gradient, of shape (d, T).

        Parameters
        ----------
        W, A, lam
            As in `masked_gradient`.
        """
        W = self._coefficients(W)
        penalty = _penalty_gradient(W, A, lam)
        with np.errstate(over="ignore", invalid="ignore"):
            if self._grams is not None:
                gradient = self._gram_times(W) - self._moments
            elif self._dense is not None:
                X, Y, mask = self._dense
                gradient = _dense_mask_gradient(X, W.astype(self._dtype), Y, mask, self._n_jobs)
            else:
                gradient = self._products.gradient(W.T, self._weight, self._y)
            return _finite((2 * (gradient.T + penalty)).astype(self._dtype, copy=False))

    def value(self, W: ArrayLike, A: Any = None, lam: float = 0.0) -> float:
        """Return the objective.

        Parameters
        ----------
        W, A, lam
            As in `masked_gradient`.
        """
        W = self._coefficients(W)
        with np.errstate(over="ignore", invalid="ignore"):
            penalty = np.vdot(W, _penalty_gradient(W, A, lam))
            if self._grams is not None:
                value = np.vdot(W.T, self._gram_times(W) - 2 * self._moments) + self._squares
                size = np.sum(self._diagonals * np.square(W.T)) + self._squares
                if value > size * np.sqrt(np.finfo(self._dtype).eps):  # else too much has cancelled
                    return float(_finite(value + penalty))
            errors = self._products.sample(W.T) - self._y
            return float(_finite(self._weight @ np.square(errors) + penalty))

    def _coefficients(self, W: Any) -> FloatArray:
        W = as_floats("W", W, ndim=2)
        if W.shape != self._shape:
            raise ValueError(f"W has shape {W.shape}; X and Y make it {self._shape}")
        return W

    def _make_grams(self, count: int) -> None:
        from scipy import sparse

        products, (d, T) = self._products, self._shape
        X = products.X.astype(self._dtype, copy=False)
        entries = np.sqrt(self._weight), products.task, products.indptr
        roots = sparse.csr_array(entries, (X.shape[0], T)).astype(self._dtype).tocsc()
        kept = np.ones((d, d), bool) if count == 1 else symmetric.stored(d)
        grams, self._diagonals = np.empty((count, kept.sum()), self._dtype), np.empty((count, d))

        def fill(t: int) -> None:
            total = np.zeros((d, d))
            for first in range(roots.indptr[t], roots.indptr[t + 1], _GRAM_ROWS):
                own = slice(first, min(first + _GRAM_ROWS, roots.indptr[t + 1]))
                rows, root = X[roots.indices[own]], roots.data[own]
                rows = rows.toarray() if is_sparse(rows) else rows
                if (root != 1).any():
                    rows *= root[:, None]
                with np.errstate(over="ignore", invalid="ignore"):
                    total += rows.T @ rows
            with np.errstate(over="ignore"):
                grams[t], self._diagonals[t] = total[kept], total.diagonal()

        with Team(self._n_jobs) as team:
            team.map(fill, range(count))
        self._grams, self._moments = _finite(grams), products.scatter(self._weight * self._y)
        self._squares = self._weight @ np.square(self._y)

    def _gram_times(self, W: FloatArray) -> NDArray[Any]:
        assert self._grams is not None
        coef = np.ascontiguousarray(W.T, self._dtype)
        if len(self._grams) == 1:
            return coef @ self._grams.reshape(len(W), -1)
        return symmetric.multiply(self._grams, coef)


def _check_dtype(dtype: Any) -> np.dtype[Any]:
    if dtype is None or not any(np.dtype(kind) == dtype for kind in (np.float64, np.float32)):
        raise ValueError(f"dtype must be np.float64 or np.float32; got {dtype!r}")
    return np.dtype(dtype)


def _check_shapes(X: Any, W: FloatArray, Y: Any, mask: Any) -> None:
    (n, d), T = X.shape, W.shape[1]
    if len(W) != d or not W.size:
        raise ValueError(f"W has shape {W.shape} and X has {X.shape}; W must be d x T, not empty")
    for name, matrix in (("Y", Y), ("mask", mask)):
        if matrix.shape != (n, T):
            raise ValueError(f"{name} has shape {matrix.shape}; X and W make it {(n, T)}")


def _penalty_gradient(W: FloatArray, A: Any, lam: float) -> FloatArray:
    """Return half the gradient of the penalty."""
    return check_real("lam", lam, low=0) * (W if A is None else W @ _read_coupling(A, W.shape[1]))


def _finite(result: Any) -> Any:
    if not np.isfinite(result).all():
        raise ValueError("the result overflows; scale X, W and Y down")
    return result


def _suits_blas(mask: Any, dtype: np.dtype[Any]) -> bool:
    """Tell whether dense blocks beat the loops over the entries, which are always in float64."""
    return _density(mask) > BLAS_DENSITY * (1 if dtype == np.float64 else 0.12)


def _entries(
    X: Any, Y: Any, mask: Any, n_jobs: int | None
) -> tuple[MaskedProducts, FloatArray, FloatArray]:
    """Return the products through the observed entries, and their weights and targets."""
    mask = _observed(mask)
    X = X if is_sparse(X) else np.require(X, np.float64, ["C", "A"])
    products = MaskedProducts(X, mask.indptr, mask.indices, mask.shape[1], n_jobs)
    return products, np.square(mask.data), _targets_at(Y, mask, products)


def _read_matrix(name: str, value: Any) -> Any:
    """Return a matrix of numbers, leaving NaN to show in the result: a scan would cost as much."""
    if is_sparse(value):
        return as_csr(name, value, scan=name != "Y")
    if type(value) is np.ndarray and value.ndim == 2 and value.dtype.kind in "biuf":
        return value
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
    X: Any, W: NDArray[Any], Y: Any, mask: Any, n_jobs: int | None
) -> FloatArray:
    def add(rows: slice, total: FloatArray) -> None:
        block = X[rows].astype(W.dtype, copy=False)
        residual, root = block @ W, _dense_rows(mask, rows).astype(W.dtype, copy=False)
        residual -= _dense_rows(Y, rows)
        residual *= root
        residual *= root
        if np.isnan(residual.sum()):  # NaN * 0 is NaN
            residual = np.where(root == 0, 0.0, residual)
        total += residual.T @ block

    step = max(BLOCK_VALUES * (8 // W.itemsize) // max(W.shape), MIN_BLOCK_ROWS)
    blocks = [slice(first, first + step) for first in range(0, X.shape[0], step)]
    runs = [blocks[i : i + BLOCKS_PER_RUN] for i in range(0, len(blocks), BLOCKS_PER_RUN)]
    return sum_over_runs(add, runs, (W.shape[1], W.shape[0]), n_jobs)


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
    raise ValueError("the gradient overflows; scale X, W and Y down")
