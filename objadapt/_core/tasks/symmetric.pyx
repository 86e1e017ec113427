"""A stack of symmetric matrices times a vector each. Memory sets the pace, so half is stored."""

import numpy as np

from cython cimport floating


cdef extern from "tasks/symmetric.h" nogil:
    const Py_ssize_t STEP "OA_STAIR"
    void oa_symmetric_times_float(const float* stairs, Py_ssize_t d, const float* w, float* out)
    void oa_symmetric_times_double(const double* stairs, Py_ssize_t d, const double* w, double* out)


def stored(Py_ssize_t d):
    """Return the d x d mask of the entries to store: the diagonal blocks, and all below them."""
    block = np.arange(d) // STEP
    return block <= block[:, None]


def multiply(const floating[:, ::1] stairs not None, const floating[:, ::1] W not None):
    """Return each matrix, given as ``matrix[stored(d)]``, times its row of `W`."""
    cdef Py_ssize_t t, d = W.shape[1], rest = d % STEP
    if stairs.shape[0] != W.shape[0] or stairs.shape[1] != (d - rest) * (
            d - rest + STEP) // 2 + rest * d:
        raise ValueError("the matrices do not match the vectors")
    result = np.zeros_like(W)
    cdef floating[:, ::1] out = result
    with nogil:
        for t in range(W.shape[0] if d else 0):
            if floating is float:
                oa_symmetric_times_float(&stairs[t, 0], d, &W[t, 0], &out[t, 0])
            else:
                oa_symmetric_times_double(&stairs[t, 0], d, &W[t, 0], &out[t, 0])
    return result
