"""Weighted sums of the pointwise losses: each entry's value and gradient.

`terms` has a row for each loss in the sum: its kind, its parameter and its weight.
"""

cdef extern from "shared/losses.h" nogil:
    cpdef enum:
        SQUARED "OA_SQUARED"
        ABSOLUTE "OA_ABSOLUTE"
        HUBER "OA_HUBER"
        QUANTILE "OA_QUANTILE"
        LOGISTIC "OA_LOGISTIC"
        POISSON "OA_POISSON"
        GAMMA "OA_GAMMA"


cdef int each_entry(bint derivative, const double[:, ::1] terms, const double[::1] y,
                    const double[::1] f, double[::1] out) except -1:
    cdef Py_ssize_t size, at = 0, n = y.shape[0]
    check_terms(terms)
    if f.shape[0] != n or out.shape[0] != n:
        raise ValueError("the arrays must have the same length")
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
