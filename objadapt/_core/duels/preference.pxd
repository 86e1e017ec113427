from libc.math cimport exp


cdef inline double rbf(const double* x, const double* y, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t d
    cdef double total = 0
    for d in range(k):
        total += (x[d] - y[d]) * (x[d] - y[d])
    return exp(-total / 2)
