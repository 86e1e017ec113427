"""The small dense steps of a linear mixed model, one for each task.

Task t has the rows ``start[t]:start[t + 1]`` of a stack whose last column is the target. Fortran
sees each block of rows transposed.
"""

import numpy as np

from libc.math cimport log, sqrt
from scipy.linalg.cython_blas cimport dgemm, dsymm, dsyrk, dtrmm
from scipy.linalg.cython_lapack cimport dpotrf, dpstrf, dtrtri

from ..shared.simd cimport axpy, dot

cdef enum:
    FEW_ROWS = 40  # up to here plain loops beat the cost of calling LAPACK
    FEW_COLUMNS = 100

# Of a column's own scatter, a remainder below this share is rounding error.
cdef double LEAST_PIVOT = 1e-14
cdef double ONE = 1, ZERO = 0


cdef Py_ssize_t longest(const Py_ssize_t[::1] start, Py_ssize_t n_rows) except -1:
    """Return the most rows of any task, after checking that all lie among `n_rows`."""
    cdef Py_ssize_t t, most = 0
    if start.shape[0] == 0:
        raise ValueError("the tasks' starts are empty")
    for t in range(start.shape[0] - 1):
        if not 0 <= start[t] <= start[t + 1] <= n_rows:
            raise ValueError("the tasks' starts are out of order or out of range")
        most = max(most, start[t + 1] - start[t])
    if most > 46000:
        raise ValueError("a task has too many rows for LAPACK")
    return most


def square_roots(double[:, :, ::1] scatter):
    """Overwrite each positive semi-definite S with an R such that RᵀR = S; return their ranks.

    The rows of R beyond its rank are 0. The rank is judged column by column, in any units.
    """
    cdef int w = <int>scatter.shape[1], rank, info, i, j
    cdef Py_ssize_t t
    if not 0 < w == scatter.shape[2] < 46000:
        raise ValueError("the matrices are not square")
    ranks = np.zeros(scatter.shape[0], np.intp)
    cdef Py_ssize_t[::1] rank_of = ranks
    cdef double[:, ::1] work = np.empty((w + 4, w))  # then two rows for LAPACK, sizes, inverses
    cdef int[::1] order = np.empty(w, np.intc)
    with nogil:
        for t in range(scatter.shape[0]):
            for j in range(w):
                work[w + 2, j] = sqrt(max(scatter[t, j, j], 0))
                work[w + 3, j] = 1 / work[w + 2, j] if work[w + 2, j] else 0
            for i in range(w):
                for j in range(w):
                    work[i, j] = scatter[t, i, j] * work[w + 3, i] * work[w + 3, j]
                    scatter[t, i, j] = 0
            dpstrf(b"L", &w, &work[0, 0], &w, &order[0], &rank, &LEAST_PIVOT, &work[w, 0], &info)
            for i in range(rank):
                for j in range(i, w):
                    scatter[t, i, order[j] - 1] = work[i, j] * work[w + 2, order[j] - 1]
            rank_of[t] = rank
    return ranks


def whiten(double[:, ::1] rows, const Py_ssize_t[::1] start):
    """Turn each task's [Z, y] into C⁻¹[Z, y], where CCᵀ = I + ZZᵀ. Returns Σ log det CCᵀ."""
    cdef int width = <int>rows.shape[1], w = width - 1, r, info, i, k
    cdef Py_ssize_t t, most = longest(start, rows.shape[0])
    cdef double log_det = 0, pivot
    cdef double* block
    if w < 1:
        raise ValueError("the rows need a feature and a target")
    cdef double[::1] scratch = np.empty(most * most + 1)
    cdef double* C = &scratch[0]
    with nogil:
        for t in range(start.shape[0] - 1):
            r = <int>(start[t + 1] - start[t])
            if r == 0:
                continue
            block = &rows[start[t], 0]
            if r <= FEW_ROWS:
                for i in range(r):  # row i of C is z_i times the rows that are done
                    pivot = 1 + dot(block + i * width, block + i * width, w)
                    for k in range(i):
                        C[k] = dot(block + i * width, block + k * width, w)
                        pivot -= C[k] * C[k]
                    for k in range(i):
                        axpy(-C[k], block + k * width, block + i * width, width)
                    pivot = max(pivot, 1)
                    log_det += log(pivot)
                    pivot = 1 / sqrt(pivot)
                    for k in range(width):
                        block[i * width + k] *= pivot
                continue
            dsyrk(b"L", b"T", &r, &w, &ONE, block, &width, &ZERO, C, &r)
            for i in range(r):
                C[i * r + i] += 1
            dpotrf(b"L", &r, C, &r, &info)
            for i in range(r):
                log_det += 2 * log(C[i * r + i])
            dtrtri(b"L", b"N", &r, C, &r, &info)  # twice as fast as a triangular solve
            dtrmm(b"R", b"L", b"T", b"N", &width, &r, &ONE, C, &r, block, &width)
    return log_det


def information(const double[:, ::1] rows, const double[:, ::1] H, const Py_ssize_t[::1] start,
                double[::1] shared, double[:, ::1] squares):
    """Add Σ diag(BᵀHHᵀB) to `shared`, and Σ (BᵀB)∘(BᵀB) to the lower triangle of `squares`.

    B is a task's `rows` without the target, and H has its shape.
    """
    cdef int width = <int>rows.shape[1], w = width - 1, r, i, j
    cdef Py_ssize_t t, most = longest(start, rows.shape[0])
    cdef double* B
    cdef double* own
    if not (0 < w == H.shape[1] == shared.shape[0] == squares.shape[0] == squares.shape[1]
            and H.shape[0] == rows.shape[0]):
        raise ValueError("the shapes of the arrays do not agree")
    cdef double[::1] N = np.empty(most * most + 1)
    cdef double[:, ::1] NB = np.empty((most + 1, w)), F = np.empty((w, w))
    with nogil:
        for t in range(start.shape[0] - 1):
            r = <int>(start[t + 1] - start[t])
            if r == 0:
                continue
            B, own = <double*>&rows[start[t], 0], <double*>&H[start[t], 0]
            if r <= FEW_ROWS and w <= FEW_COLUMNS:  # only dgemm has a short way for small sizes
                dgemm(b"T", b"N", &r, &r, &w, &ONE, own, &w, own, &w, &ZERO, &N[0], &r)
                dgemm(b"N", b"N", &w, &r, &r, &ONE, B, &width, &N[0], &r, &ZERO, &NB[0, 0], &w)
                dgemm(b"N", b"T", &w, &w, &r, &ONE, B, &width, B, &width, &ZERO, &F[0, 0], &w)
            else:
                dsyrk(b"L", b"T", &r, &w, &ONE, own, &w, &ZERO, &N[0], &r)
                dsymm(b"R", b"L", &w, &r, &ONE, &N[0], &r, B, &width, &ZERO, &NB[0, 0], &w)
                dsyrk(b"U", b"N", &w, &r, &ONE, B, &width, &ZERO, &F[0, 0], &w)
            for i in range(r):
                for j in range(w):
                    shared[j] += NB[i, j] * B[i * width + j]
            for i in range(w):
                for j in range(i + 1):
                    squares[i, j] += F[i, j] * F[i, j]


def unexplained(const double[:, ::1] rows, const Py_ssize_t[::1] start, double[:, ::1] Z,
                const Py_ssize_t[::1] first, double[::1] out):
    """Turn each row z of task t into (I − BᵀB)z, and set `out` to zᵀ(I − BᵀB)z.

    Task t has the rows ``first[t]:first[t + 1]`` of Z. B is as in `information`.
    """
    cdef int width = <int>rows.shape[1], w = width - 1, r, n
    cdef Py_ssize_t t, i, at, most = longest(start, rows.shape[0]), step = 256
    cdef double minus = -1
    cdef double* B
    if not (0 < w == Z.shape[1] and first.shape[0] == start.shape[0] and len(out) == len(Z)):
        raise ValueError("the shapes of the arrays do not agree")
    for t in range(first.shape[0] - 1):
        if not 0 <= first[t] <= first[t + 1] <= Z.shape[0]:
            raise ValueError("the tasks' starts are out of order or out of range")
    cdef double[::1] U = np.empty(step * most + 1)
    with nogil:
        for t in range(start.shape[0] - 1):
            r, at = <int>(start[t + 1] - start[t]), first[t]
            while at < first[t + 1]:
                n = <int>min(step, first[t + 1] - at)
                for i in range(at, at + n):
                    out[i] = dot(&Z[i, 0], &Z[i, 0], w)
                if r:
                    B = <double*>&rows[start[t], 0]
                    dgemm(b"T", b"N", &r, &n, &w, &ONE, B, &width, &Z[at, 0], &w, &ZERO, &U[0], &r)
                    dgemm(b"N", b"N", &w, &n, &r, &minus, B, &width, &U[0], &r, &ONE, &Z[at, 0], &w)
                    for i in range(n):
                        out[at + i] -= dot(&U[i * r], &U[i * r], r)
                at += n
