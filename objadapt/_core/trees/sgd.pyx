"""Stochastic gradient descent on the squared loss, at the cost of each row's stored entries."""

import numpy as np

from ..shared.simd cimport axpy, dot


cdef struct Row:
    const double* values
    const Py_ssize_t* columns  # NULL for a dense row
    Py_ssize_t size


cdef inline double row_dot(Row x, const double* v) noexcept nogil:
    if not x.columns:
        return dot(x.values, v, x.size)
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(x.size):
        total += x.values[i] * v[x.columns[i]]
    return total


cdef inline void row_axpy(double a, Row x, double* v) noexcept nogil:
    cdef Py_ssize_t i
    if not x.columns:
        axpy(a, x.values, v, x.size)
        return
    for i in range(x.size):
        v[x.columns[i]] += a * x.values[i]


cdef int check_rows(const Py_ssize_t[::1] rows, const Py_ssize_t[::1] indptr,
                    const Py_ssize_t[::1] indices, Py_ssize_t n_values, Py_ssize_t d) except -1:
    cdef Py_ssize_t t, at, i
    for t in range(rows.shape[0]):
        i = rows[t]
        if not (0 <= i < indptr.shape[0] - 1 and 0 <= indptr[i] <= indptr[i + 1] <= n_values):
            raise ValueError("a row is out of range")
        if indices is None:
            if indptr[i + 1] - indptr[i] != d:
                raise ValueError("a dense row must have every feature")
            continue
        for at in range(indptr[i], indptr[i + 1]):
            if not 0 <= indices[at] < d:
                raise ValueError("a column is out of range")
    return 0


def descend(double[:, ::1] coef not None, const double[::1] data not None,
            const Py_ssize_t[::1] indices, const Py_ssize_t[::1] indptr not None,
            const double[::1] shift not None, const double[:, ::1] targets not None,
            const Py_ssize_t[::1] rows not None, const double[::1] rates not None, double penalty):
    """Take one step for each of `rows`, in place on `coef`, of shape (n_outputs, n_features).

    The features are a CSR matrix (dense if `indices` is None) less `shift` in every row, and
    `targets` has shape (n_outputs, n_rows). With z the shifted row, a step is
    w ← (w + rate · (target − w·z) · z / (1 + rate · |z|²)) / (1 + rate · penalty),
    which no rate can make diverge.
    """
    cdef Py_ssize_t t, k, j, i, n_outputs = coef.shape[0], d = coef.shape[1]
    if d < 1 or shift.shape[0] != d or rates.shape[0] != rows.shape[0] or not penalty >= 0:
        raise ValueError("shift, rates or penalty do not match the problem")
    if targets.shape[0] != n_outputs or targets.shape[1] != indptr.shape[0] - 1:
        raise ValueError("targets must have a row for each output and a column for each row")
    if indices is not None and indices.shape[0] != data.shape[0]:
        raise ValueError("data and indices must have the same length")
    check_rows(rows, indptr, indices, data.shape[0], d)
    # Each w is kept as scale · (v − c · shift), with v in `coef` and m = v·shift.
    cdef double[::1] c = np.zeros(n_outputs), m = np.asarray(coef) @ np.asarray(shift)
    cdef double scale = 1, square = dot(&shift[0], &shift[0], d), along, length, gain, move
    cdef bint dense = indices is None
    cdef Row x
    with nogil:
        for t in range(rows.shape[0]):
            i = rows[t]
            x = Row(&shift[0], NULL, indptr[i + 1] - indptr[i])
            if x.size:
                x.values = &data[indptr[i]]
                if not dense:
                    x.columns = &indices[indptr[i]]
            along = row_dot(x, &shift[0]) if square else 0
            length = dot(x.values, x.values, x.size) - 2 * along + square
            gain = rates[t] / (1 + rates[t] * length) / scale
            for k in range(n_outputs):
                move = row_dot(x, &coef[k, 0]) - m[k] - c[k] * (along - square)
                move = gain * (targets[k, i] - scale * move)
                row_axpy(move, x, &coef[k, 0])
                c[k] += move
                m[k] += move * along
            scale /= 1 + rates[t] * penalty
            if scale < 1e-50 or t == rows.shape[0] - 1:
                for k in range(n_outputs):
                    for j in range(d):
                        coef[k, j] = scale * (coef[k, j] - c[k] * shift[j])
                    c[k], m[k] = 0, dot(&coef[k, 0], &shift[0], d)
                scale = 1
