cimport cython


@cython.final
cdef class BallSolver:
    cdef Py_ssize_t n, max_steps, steps
    cdef const double* Z
    cdef double radius, floor, b_norm, mu
    cdef bint graded  # set it if Z's diagonal spans so much that Lanczos would lose the small end
    cdef double* memory
    cdef double* b
    cdef double* free_mask
    cdef double* free_b
    cdef double* trial
    cdef double* slope
    cdef double* alpha
    cdef double* beta
    cdef double* pivot
    cdef double* ratio
    cdef double* h
    cdef double* basis
    cdef double* factor

    cdef void solve(
        self, const double* Z, double floor, const double* theta, const double* grad,
        double radius, const unsigned char* nonnegative, double* t,
    ) noexcept nogil
    cdef bint swap_blocks(self, const unsigned char* nonnegative, double* t) noexcept nogil
    cdef void descend(self, const unsigned char* nonnegative, double* t) noexcept nogil
    cdef void find_slopes(self, const double* t) noexcept nogil
    cdef void solve_free(self, double* t) noexcept nogil
    cdef bint run_lanczos(self, double* mu) noexcept nogil
    cdef double find_multiplier(self, double mu, bint dense) noexcept nogil
    cdef double solve_tridiagonal(self, double mu, double* decay) noexcept nogil
    cdef double solve_dense(self, double mu, double* decay) noexcept nogil
