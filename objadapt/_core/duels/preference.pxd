cimport cython


cdef extern from "duels/preference.h" nogil:
    ctypedef struct Terms "oa_prior":
        Py_ssize_t k, n
        const double* points
        const double* squares
        const double* cap
        const double* slope
        const double* bend
        const double* own
        const double* reach
        const double* joint
        double wiggle, level

    void prior_row "oa_prior_row"(
        const Terms* p, const double* x, Py_ssize_t n, double* out, double* near
    )
    void prior_by_point "oa_prior_by_point"(
        const Terms* p, const double* x, const double* w, const double* near, double* work,
        double* gradient,
    )
    void prior_by_logs "oa_prior_by_logs"(
        const Terms* p, const double* x, Py_ssize_t n, const double* w, const double* near,
        double* work, double* gradient,
    )


@cython.final
cdef class Prior:
    cdef Terms terms
    cdef const double[:, ::1] rows
    cdef double[:, ::1] store
    cdef double[::1] sizes
    cdef const double* curvature

    cdef double mean_at(self, const double* x) noexcept nogil
    cdef double variance_at(self, const double* x) noexcept nogil
    cdef int check_width(self, Py_ssize_t width) except -1
