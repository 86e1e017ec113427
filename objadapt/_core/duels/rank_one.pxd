cdef double update_root(
    double* S, Py_ssize_t n, const double* v, double vv, double scale, double* Sv
) noexcept nogil
