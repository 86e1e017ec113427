cimport cython


cpdef enum Shape:
    SPHERE, POSITIVE_SPHERE, SIMPLEX, BALL, BOX


@cython.final
cdef class Geometry:
    cdef readonly Shape shape
    cdef readonly Py_ssize_t k, n
    cdef const double[::1] low, high, origin, span
    cdef const unsigned char[::1] logged, signed_

    cdef const unsigned char* nonnegative(self) noexcept nogil
    cdef void unit_of(self, const double* w, double* z) noexcept nogil
    cdef void weights_of(self, const double* z, double* w) noexcept nogil
    cdef void project(self, double* z) noexcept nogil
    cdef bint arm_of(self, const double* w, double* u) noexcept nogil
    cdef void weights_of_arm(self, double* u, double* w) noexcept nogil
