cdef extern from "shared/simd.h" nogil:
    double dot "oa_dot"(const double* x, const double* y, Py_ssize_t n)
    void axpy "oa_axpy"(double a, const double* x, double* y, Py_ssize_t n)
