"""Rank-one updates of an inverse and of its square root, in place and in O(n²)."""

from cpython.buffer cimport PyBuffer_Release
from libc.math cimport fabs, isfinite, log1p, sqrt
from libc.stdlib cimport free, malloc

from ..shared.buffers cimport borrow, is_square, read_vector
from ..shared.dense cimport add_outer, combine_rows, deflate, rescale
from ..shared.simd cimport dot

import numpy as np

cdef object ndarray = np.ndarray

cdef enum:
    SMALL = 64  # up to here scratch is on the stack, and dropping the GIL costs more than it frees

cdef enum Status:
    DONE, NOT_FINITE, ASYMMETRIC, INDEFINITE, DOWNDATE_TOO_LARGE

PROBLEMS = {
    NOT_FINITE: "{} contains NaN or infinity, or the update overflows; check and rescale it and x",
    ASYMMETRIC: "{} is not symmetric; pass the inverse of a symmetric positive definite Z",
    INDEFINITE: "{} is not positive definite; pass the inverse of a positive definite Z",
    DOWNDATE_TOO_LARGE: "scale is so negative that Z + scale·xxᵀ is not positive definite; "
                        "raise scale ({} is unchanged)",
}

# `x` is followed by room for two more vectors. The matrix is written only once all checks pass.
ctypedef Status (*Update)(double*, Py_ssize_t, double*, double, double*) noexcept nogil


cdef double update_root(
    double* S, Py_ssize_t n, const double* v, double vv, double scale, double* Sv
) noexcept nogil:
    """Given v = Sᵀx and vv = |v|², move S to the root for Z + scale·xxᵀ.

    Leaves the old Z⁻¹x in `Sv`, and returns the gain in log det Z.
    """
    cdef double rho = sqrt(1 + scale * vv)
    deflate(S, n, scale / (rho * (rho + 1)), v, Sv)
    return log1p(scale * vv)


cdef Status checked_root(
    double* S, Py_ssize_t n, double* x, double scale, double* gain
) noexcept nogil:
    cdef double* v = x + n
    combine_rows(S, n, n, x, v)
    cdef double vv = dot(v, v, n)  # any NaN or infinity in S reaches this sum
    if not isfinite(scale * vv):
        return NOT_FINITE
    if scale * vv <= -1:
        return DOWNDATE_TOO_LARGE
    gain[0] = update_root(S, n, v, vv, scale, v + n)
    return DONE


cdef Status checked_inverse(
    double* P, Py_ssize_t n, double* x, double scale, double* gain
) noexcept nogil:
    cdef double* v = x + n
    cdef double size = 0, gap = 0, largest = 0
    cdef Py_ssize_t i
    combine_rows(P, n, n, x, v)
    cdef double q = dot(x, v, n)
    if not isfinite(scale * q + dot(v, v, n)):
        return NOT_FINITE
    # Full tests would cost more than the update. These O(n) ones catch a wrong kind of matrix.
    for i in range(n):
        if P[i * n + i] <= 0:
            return INDEFINITE
        largest = max(largest, P[i * n + i])
        size += fabs(x[i])
        if i:
            gap = max(gap, fabs(P[i] - P[i * n]) + fabs(P[i * n + i - 1] - P[(i - 1) * n + i]))
    if gap > 1e-6 * largest:
        return ASYMMETRIC
    if q < -1e-14 * largest * size * size:
        return INDEFINITE
    q = max(q, 0)
    if scale * q <= -1:
        return DOWNDATE_TOO_LARGE
    rescale(sqrt(fabs(scale) / (1 + scale * q)), v, v, n)
    add_outer(P, n, -1 if scale > 0 else 1, v)
    gain[0] = log1p(scale * q)
    return DONE


cdef object apply(Update update, str name, object matrix, object x, object scale):
    cdef Py_buffer view
    cdef double[3 * SMALL] on_stack
    cdef double* scratch = on_stack
    cdef double factor, gain = 0
    cdef Py_ssize_t n
    cdef Status status
    if not isinstance(scale, float):
        return None
    factor = scale
    if not isfinite(factor) or not borrow(matrix, ndarray, &view):
        return None
    try:
        if view.readonly or not is_square(&view):
            return None
        n = view.shape[0]
        if n > SMALL:
            scratch = <double*>malloc(3 * n * sizeof(double))
            if scratch == NULL:
                raise MemoryError()
        if not read_vector(x, ndarray, scratch, n, True):
            return None
        if n > SMALL:
            with nogil:
                status = update(<double*>view.buf, n, scratch, factor, &gain)
        else:
            status = update(<double*>view.buf, n, scratch, factor, &gain)
    finally:
        PyBuffer_Release(&view)
        if scratch != &on_stack[0]:
            free(scratch)
    if status != DONE:
        raise ValueError(PROBLEMS[status].format(name))
    return gain


def sherman_morrison(Z_inv, x, scale):
    """Update Z⁻¹ and return the gain in log det Z, or None if an argument needs converting."""
    return apply(checked_inverse, "Z_inv", Z_inv, x, scale)


def inverse_sqrt_update(S, x, scale):
    """Update S and return the gain in log det Z, or None if an argument needs converting."""
    return apply(checked_root, "S", S, x, scale)
