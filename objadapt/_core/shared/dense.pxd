cdef extern from "shared/dense.h" nogil:
    void combine_rows "oa_combine_rows"(
        const double* a, Py_ssize_t rows, Py_ssize_t n, const double* c, double* out
    )
    void multiply "oa_multiply"(const double* a, Py_ssize_t n, const double* x, double* out)
    void add_outer "oa_add_outer"(double* a, Py_ssize_t n, double sign, const double* x)
    void deflate "oa_deflate"(double* a, Py_ssize_t n, double c, const double* v, double* av)
    double lanczos_step "oa_lanczos_step"(
        const double* z, Py_ssize_t n, const double* keep, double* q, Py_ssize_t j, double beta,
        double* alpha, double* overlap,
    )


cdef inline void rescale(double factor, const double* x, double* out, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = factor * x[i]
