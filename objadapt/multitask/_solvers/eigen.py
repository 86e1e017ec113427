"""The symmetric eigenproblem, which is most of the time of a kernel path."""

import numpy as np
from scipy.linalg import blas, lapack

from objadapt._utils.validation import FloatArray

_LARGE = 1000  # below this, one LAPACK call is as fast
_BLOCK = 128


def eigh(matrix: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return what `numpy.linalg.eigh` does, by the same three steps.

    LAPACK takes the last step 32 reflectors at a time, at half the speed of a matrix product.
    """
    n = len(matrix)
    # Older SciPy lacks dstevd, and only the one call rescales extreme entries.
    if n < _LARGE or not hasattr(lapack, "dstevd") or not 1e-100 < np.abs(matrix).max() < 1e100:
        return np.linalg.eigh(matrix)
    reflectors, diagonal, beside, tau, _ = lapack.dsytrd(matrix.T, lower=True, lwork=64 * n)
    values, vectors, failed = lapack.dstevd(diagonal, beside)
    if failed:
        return np.linalg.eigh(matrix)
    vectors = np.ascontiguousarray(vectors)
    for first in reversed(range(0, n - 1, _BLOCK)):
        block = slice(first, min(first + _BLOCK, n - 1))
        _reflect(vectors[first + 1 :], reflectors[first + 1 :, block], tau[block])
    return values, vectors


def _reflect(rows: FloatArray, packed: FloatArray, tau: FloatArray) -> None:
    """Multiply C-ordered `rows` in place by the product of the I − τvvᵀ, which is I − V T Vᵀ."""
    V = np.tril(packed, -1)
    np.fill_diagonal(V, 1)
    V[:, tau == 0] = 0
    T_inverse = np.triu(V.T @ V, 1) + np.diag(1 / np.where(tau == 0, 1, tau))
    VT = blas.dtrsm(1, T_inverse, V, side=1)
    blas.dgemm(-1, (V.T @ rows).T, VT, 1, rows.T, trans_b=True, overwrite_c=True)
