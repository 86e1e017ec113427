"""Rank-one updates of an inverse and of its square root, in place and in O(n²).

Rounding P's entries changes xᵀPx by about ε Σ xᵢ²Pᵢᵢ, and an update leaves xᵀPx below 1 / scale.
The ratio of the two is the update's `error`: the share by which Z may be wrong along x.
"""

from cpython.buffer cimport PyBuffer_Release
from cython cimport floating
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport fabs, isfinite, log1p, sqrt
from libc.stdint cimport uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from ..shared.buffers cimport is_square, open_array, read_number, read_vector
from ..shared.dense cimport add_outer, combine_rows, deflate, rescale
from ..shared.simd cimport axpy, dot

import warnings

import numpy as np


cdef extern from "duels/rank_one.h" nogil:
    void oa_combine_rows_f32(const float* a, Py_ssize_t n, const double* c, double* out)
    void oa_add_outer_f32(float* a, Py_ssize_t n, double sign, const double* x)
    void oa_deflate_f32(float* a, Py_ssize_t n, double c, const double* v, double* row)


cdef object ndarray = np.ndarray, numbers = (int, np.floating, np.integer)

cdef enum:
    SMALL = 64  # up to here scratch is on the stack, and dropping the GIL costs more than it frees

cdef enum Status:
    DONE, NOT_FINITE, ASYMMETRIC, INDEFINITE, DOWNDATE_TOO_LARGE

PROBLEMS = {
    NOT_FINITE: "{} contains NaN or infinity, or the update overflows; check and rescale it and x",
    ASYMMETRIC: "{} is not symmetric; pass the inverse of a symmetric positive definite Z",
    INDEFINITE: "{} is not positive definite; pass the inverse of a positive definite Z. If it was "
                "one, rounding has worn it down: standardise the features, and forget less",
    DOWNDATE_TOO_LARGE: "scale is so negative that Z + scale·xxᵀ is not positive definite; "
                        "raise scale ({} is unchanged)",
}


cdef struct Outcome:
    double growth  # det Z has grown by the factor 1 + growth
    double error  # over ε


def remark_on_precision(str name, double error, bint single):
    """Warn if `error`, which is in units of ε, leaves too few digits."""
    if error * FLT_EPSILON > 1e-2 if single else error * DBL_EPSILON > 1e-4:
        warnings.warn(
            f"precision is lost in {name}, whose entries cancel along x. Centre and scale the "
            "features, leave out any that others determine, and start from a smaller inverse"
            + (", or keep it in float64" if single else ""),
            RuntimeWarning, stacklevel=2,
        )


cdef inline void times(const floating* A, Py_ssize_t n, const double* x,
                       double* out) noexcept nogil:
    if floating is float:
        oa_combine_rows_f32(A, n, x, out)
    else:
        combine_rows(A, n, n, x, out)


cdef inline Py_ssize_t some_row(double seed, Py_ssize_t n) noexcept nogil:
    """Pick a row to look at, since looking at all would cost as much as the update."""
    cdef uint64_t bits
    memcpy(&bits, &seed, sizeof(bits))
    return <Py_ssize_t>((bits * 0x9E3779B97F4A7C15ULL >> 32) * <uint64_t>n >> 32)


cdef double update_root(
    double* S, Py_ssize_t n, const double* v, double vv, double scale, double* Sv
) noexcept nogil:
    """Given v = Sᵀx and vv = |v|², move S to the root for Z + scale·xxᵀ.

    Leaves the old Z⁻¹x in `Sv`, and returns the gain in log det Z.
    """
    cdef double rho = sqrt(1 + scale * vv)
    deflate(S, n, scale / (rho * (rho + 1)), v, Sv)
    return log1p(scale * vv)


# In the next two, `v` has room for two vectors. The matrix is written only once all checks pass.

cdef Status checked_root(floating* S, Py_ssize_t n, const double* x, double* v, double scale,
                         Outcome* outcome) noexcept nogil:
    times(S, n, x, v)
    cdef double rho, terms = 0, vv = dot(v, v, n)  # any NaN or infinity in S reaches this sum
    cdef Py_ssize_t i, j = some_row(vv, n)
    if not isfinite(scale * vv):
        return NOT_FINITE
    if scale * vv <= -1:
        return DOWNDATE_TOO_LARGE
    for i in range(n):
        terms = max(terms, fabs(x[i] * S[i * n + j]))
    outcome.growth = scale * vv
    outcome.error = sqrt(fabs(scale) * max(vv, terms * terms)) / min(1 + scale * vv, 1)
    if floating is float:
        rho = sqrt(1 + scale * vv)
        oa_deflate_f32(S, n, scale / (rho * (rho + 1)), v, v + n)
    else:
        update_root(S, n, v, vv, scale, v + n)
    return DONE


cdef Status checked_inverse(floating* P, Py_ssize_t n, const double* x, double* v, double scale,
                            bint symmetric, Outcome* outcome) noexcept nogil:
    """Leave the old Px in `v`. A P that is not known to be `symmetric` to the bit is made so."""
    cdef double term, terms = 0, most = 0, least = 1, largest = 0
    cdef bint single = sizeof(floating) == 4
    cdef double eps = FLT_EPSILON if single else DBL_EPSILON
    cdef Py_ssize_t i, k = 0
    times(P, n, x, v)
    cdef double q = dot(x, v, n)
    if not isfinite(scale * q + dot(v, v, n)):
        return NOT_FINITE
    for i in range(n):
        term = x[i] * x[i] * P[i * n + i]
        terms += term
        most, least = max(most, term), min(least, P[i * n + i])
        largest = max(largest, P[i * n + i])
    cdef double gap = 0 if symmetric else asymmetry(P, n, some_row(q, n))
    if least <= 0:
        return INDEFINITE
    if gap > (1e-3 if single else 1e-6) * largest:
        return ASYMMETRIC
    if q < -50 * n * eps * terms:
        return INDEFINITE
    q = max(q, 0)
    if scale * q <= -1:
        return DOWNDATE_TOO_LARGE
    if gap:  # no update would ever shrink it, and forgetting makes it grow
        symmetrise(P, n)
        return checked_inverse(P, n, x, v, scale, True, outcome)
    rescale(sqrt(fabs(scale) / (1 + scale * q)), v, v + n, n)
    cdef bint dominated = scale * most > 100 and most > 0.99 * terms
    if dominated:
        terms = 0
        for i in range(n):
            k = i if x[i] * x[i] * P[i * n + i] == most else k
        for i in range(n):
            terms += x[i] * x[i] * P[i * n + i] if i != k else 0
    if floating is float:
        oa_add_outer_f32(P, n, -1 if scale > 0 else 1, v + n)
    else:
        add_outer(P, n, -1 if scale > 0 else 1, v + n)
    if dominated:
        restore_row(P, n, k, x, v, 1 + scale * q)
    outcome.growth, outcome.error = scale * q, fabs(scale) * terms / min(1 + scale * q, 1)
    return DONE


cdef inline double asymmetry(const floating* P, Py_ssize_t n, Py_ssize_t row) noexcept nogil:
    cdef double gap = 0
    cdef Py_ssize_t i
    for i in range(1, n):
        gap = max(gap, fabs(P[row * n + i] - P[i * n + row]) + fabs(P[i] - P[i * n])
                  + fabs(P[i * n + i - 1] - P[(i - 1) * n + i]))
    return gap


cdef void symmetrise(floating* P, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(n):
        for j in range(i):
            P[i * n + j] = P[j * n + i] = P[i * n + j] / 2 + P[j * n + i] / 2


cdef void restore_row(floating* P, Py_ssize_t n, Py_ssize_t k, const double* x, const double* v,
                      double factor) noexcept nogil:
    """A feature that dwarfs the others has cancelled its row. Px = v / factor gives it back."""
    cdef Py_ssize_t i, j, step
    cdef double rest
    for step in range(n):
        j, rest = (k + 1 + step) % n, 0  # k itself comes last
        for i in range(n):
            rest += P[j * n + i] * x[i] if i != k else 0
        P[j * n + k] = P[k * n + j] = <floating>((v[j] / factor - rest) / x[k])


cdef Status update(bint root, bint single, void* matrix, Py_ssize_t n, double* x, double scale,
                   Outcome* outcome) noexcept nogil:
    if root and single:
        return checked_root(<float*>matrix, n, x, x + n, scale, outcome)
    if root:
        return checked_root(<double*>matrix, n, x, x + n, scale, outcome)
    if single:
        return checked_inverse(<float*>matrix, n, x, x + n, scale, False, outcome)
    return checked_inverse(<double*>matrix, n, x, x + n, scale, False, outcome)


cdef object apply(bint root, str name, object matrix, object x, object scale):
    cdef Py_buffer view
    cdef double[3 * SMALL] on_stack
    cdef double* scratch = on_stack
    cdef double factor = 0
    cdef Py_ssize_t n
    cdef Outcome outcome
    cdef Status status
    if not read_number(scale, numbers, &factor):
        return None
    cdef char kind = open_array(matrix, ndarray, &view)
    if not kind:
        return None
    cdef bint single = kind == b"f"
    try:
        if view.readonly or not ((single or kind == b"d") and is_square(&view)):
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
                status = update(root, single, view.buf, n, scratch, factor, &outcome)
        else:
            status = update(root, single, view.buf, n, scratch, factor, &outcome)
    finally:
        PyBuffer_Release(&view)
        if scratch != &on_stack[0]:
            free(scratch)
    if status != DONE:
        raise ValueError(PROBLEMS[status].format(name))
    if outcome.error > 1e4:
        remark_on_precision(name, outcome.error, single)
    return log1p(outcome.growth)


def sherman_morrison(Z_inv, x, scale):
    """Update Z⁻¹ and return the gain in log det Z, or None if an argument needs converting."""
    return apply(False, "Z_inv", Z_inv, x, scale)


def inverse_sqrt_update(S, x, scale):
    """Update S and return the gain in log det Z, or None if an argument needs converting."""
    return apply(True, "S", S, x, scale)


def update_by_rows(double[:, ::1] P not None, const double[:, ::1] X not None, double scale,
                   double forgetting, double[::1] w, double[::1] errors):
    """Do Z ← forgetting·Z + scale·xxᵀ for each row, where P is Z⁻¹ and symmetric to the bit.

    With coefficients `w`, also fit them to the targets in `errors`, which become each row's error
    before its update. Returns the sum of the gains in log det Z, or 0 with `w`; the worst error
    over ε; and None, or else the problem that stopped it half-way.
    """
    cdef Py_ssize_t i, n = P.shape[0]
    cdef bint fits = w is not None
    if not 0 < n == P.shape[1] == X.shape[1] or (
            fits and (errors is None or w.shape[0] != n or errors.shape[0] != X.shape[0])):
        raise ValueError("the shapes of the arrays do not agree")
    cdef double[::1] v = np.empty(2 * n)
    cdef double gain = 0, worst = 0, grown = 1  # the true P is grown·P, which spares a pass a row
    cdef Outcome outcome
    cdef Status status = DONE
    with nogil:
        for i in range(X.shape[0]):
            grown /= forgetting
            if grown > 1e10:
                rescale(grown, &P[0, 0], &P[0, 0], n * n)
                grown = 1
            status = checked_inverse(&P[0, 0], n, &X[i, 0], &v[0], scale * grown, True, &outcome)
            if status != DONE:
                break
            worst = max(worst, outcome.error)
            if fits:
                errors[i] -= dot(&w[0], &X[i, 0], n)
                axpy(errors[i] * scale * grown / (1 + outcome.growth), &v[0], &w[0], n)
            else:
                gain += log1p(outcome.growth)
        rescale(grown, &P[0, 0], &P[0, 0], n * n)
    return gain, worst, None if status == DONE else PROBLEMS[status]
