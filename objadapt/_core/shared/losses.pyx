"""Weighted sums of the pointwise losses: values, gradients, and slopes along a direction.

`terms` has a row for each loss in the sum: its kind, its parameter and its weight.
"""

from libc.stdint cimport uint8_t

from .simd cimport dot


cdef extern from "shared/losses.h" nogil:
    cpdef enum:
        SQUARED "OA_SQUARED"
        ABSOLUTE "OA_ABSOLUTE"
        HUBER "OA_HUBER"
        QUANTILE "OA_QUANTILE"
        LOGISTIC "OA_LOGISTIC"
        POISSON "OA_POISSON"
        GAMMA "OA_GAMMA"
    enum:
        OA_N_LOSSES
        BLOCK "OA_LOSS_BLOCK"
    void oa_loss_values(const double* terms, Py_ssize_t n_terms, const double* y,
                        const double* f, double* out, Py_ssize_t n)
    void oa_loss_gradients(const double* terms, Py_ssize_t n_terms, const double* y,
                           const double* f, double* out, Py_ssize_t n)
    void oa_move(const double* f, double step, const double* h, double* out, Py_ssize_t n)


cdef int check(const double[:, ::1] terms, Py_ssize_t n, Py_ssize_t n_f, Py_ssize_t n_3) except -1:
    cdef Py_ssize_t k
    if terms.shape[0] < 1 or terms.shape[1] != 3:
        raise ValueError("terms must have three columns and at least one row")
    for k in range(terms.shape[0]):
        if not 0 <= terms[k, 0] < OA_N_LOSSES:
            raise ValueError("terms names an unknown kind of loss")
    if n_f != n or n_3 != n:
        raise ValueError("the arrays must have the same length")
    return 0


cdef int each_entry(bint derivative, const double[:, ::1] terms, const double[::1] y,
                    const double[::1] f, double[::1] out) except -1:
    cdef Py_ssize_t size, at = 0, n = y.shape[0]
    check(terms, n, f.shape[0], out.shape[0])
    with nogil:
        while at < n:
            size = min(BLOCK, n - at)
            if derivative:
                oa_loss_gradients(&terms[0, 0], terms.shape[0], &y[at], &f[at], &out[at], size)
            else:
                oa_loss_values(&terms[0, 0], terms.shape[0], &y[at], &f[at], &out[at], size)
            at += size
    return 0


def values(terms not None, y not None, f not None, out not None):
    """Write each entry's loss to `out`."""
    each_entry(False, terms, y, f, out)


def gradients(terms not None, y not None, f not None, out not None):
    """Write each entry's derivative in `f` to `out`."""
    each_entry(True, terms, y, f, out)


def slopes(const double[:, ::1] terms not None, const double[::1] y not None,
           const double[::1] f not None, const double[::1] direction not None,
           const double[::1] weighted not None, const Py_ssize_t[::1] starts not None,
           const double[::1] steps not None, const uint8_t[::1] wanted not None,
           double[::1] out not None):
    """Write Σ weighted · loss′(y, f + step · direction) for each wanted segment of the entries.

    Segment s runs from ``starts[s]`` to ``starts[s + 1]``, and has a step of its own.
    """
    cdef Py_ssize_t s, at, size, n = y.shape[0], n_segments = steps.shape[0]
    cdef double moved[BLOCK]
    cdef double gradient[BLOCK]
    cdef double step
    check(terms, n, f.shape[0], direction.shape[0])
    if weighted.shape[0] != n or not (
        starts.shape[0] - 1 == wanted.shape[0] == out.shape[0] == n_segments
    ):
        raise ValueError("the arrays must match the entries and the segments")
    for s in range(n_segments):
        if not 0 <= starts[s] <= starts[s + 1] <= n:
            raise ValueError("a segment is out of range")
    with nogil:
        for s in range(n_segments):
            out[s], at, step = 0, starts[s], steps[s]
            while wanted[s] and at < starts[s + 1]:
                size = min(BLOCK, starts[s + 1] - at)
                oa_move(&f[at], step, &direction[at], moved, size)
                oa_loss_gradients(&terms[0, 0], terms.shape[0], &y[at], moved, gradient, size)
                out[s] += dot(&weighted[at], gradient, size)
                at += size
