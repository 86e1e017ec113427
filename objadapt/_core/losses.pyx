"""Weighted sums of the pointwise losses: values, gradients, and slopes along a direction.

`terms` has a row for each loss in the sum: its kind, its parameter and its weight.
"""

from objadapt._core.simd cimport dot


cdef extern from "losses.h" nogil:
    enum:
        OA_SQUARED
        OA_ABSOLUTE
        OA_HUBER
        OA_QUANTILE
        OA_LOGISTIC
        OA_N_LOSSES
        BLOCK "OA_LOSS_BLOCK"
    void oa_loss_values(const double* terms, Py_ssize_t n_terms, const double* y,
                        const double* f, double* out, Py_ssize_t n)
    void oa_loss_gradients(const double* terms, Py_ssize_t n_terms, const double* y,
                           const double* f, double* out, Py_ssize_t n)


SQUARED = OA_SQUARED
ABSOLUTE = OA_ABSOLUTE
HUBER = OA_HUBER
QUANTILE = OA_QUANTILE
LOGISTIC = OA_LOGISTIC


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


def values(const double[:, ::1] terms not None, const double[::1] y not None,
           const double[::1] f not None, double[::1] out not None):
    """Write each entry's loss to `out`."""
    cdef Py_ssize_t at = 0, n = y.shape[0]
    check(terms, n, f.shape[0], out.shape[0])
    with nogil:
        while at < n:
            oa_loss_values(
                &terms[0, 0], terms.shape[0], &y[at], &f[at], &out[at], min(BLOCK, n - at)
            )
            at += BLOCK


def gradients(const double[:, ::1] terms not None, const double[::1] y not None,
              const double[::1] f not None, double[::1] out not None):
    """Write each entry's derivative in `f` to `out`."""
    cdef Py_ssize_t at = 0, n = y.shape[0]
    check(terms, n, f.shape[0], out.shape[0])
    with nogil:
        while at < n:
            oa_loss_gradients(
                &terms[0, 0], terms.shape[0], &y[at], &f[at], &out[at], min(BLOCK, n - at)
            )
            at += BLOCK
