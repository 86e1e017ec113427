"""The Newton step of Eq. 3: minimise ½tᵀZt − bᵀt over |t| ≤ radius, with b = Zθ − grad.

On the coordinates that no sign constraint holds at 0, t = (Z + μI)⁻¹b for the smallest μ ≥ 0 that
keeps t in the ball. A few Lanczos steps shrink Z to a tiny tridiagonal matrix, so the search for μ
is nearly free and the step is O(n²). An active set around this handles the signs exactly.
"""

cimport cython
from cpython.buffer cimport PyBuffer_Release
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, isfinite, sqrt
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dtrsv
from scipy.linalg.cython_lapack cimport dpotrf

from ..shared.buffers cimport is_square, new_vector, open_array, read_number, read_row, read_vector
from ..shared.dense cimport combine_rows, lanczos_step, rescale
from ..shared.simd cimport axpy, dot

import warnings

import numpy as np

cdef object ndarray = np.ndarray, empty = np.empty, numbers = (int, np.floating, np.integer)
cdef double TOLERANCE = 1e-12  # on the relative error of t
cdef double GRADED = 1e3  # a wider diagonal goes to Cholesky, which is accurate in any units


@cython.final
cdef class BallSolver:
    """The work space for steps of one size, so that a step allocates nothing."""

    def __cinit__(self, Py_ssize_t n):
        if not 0 < n <= 46340:  # n² must fit LAPACK's int
            raise ValueError(f"the dimension must be from 1 to 46340; got {n}")
        self.n = n
        # Beyond this many steps, factorising Z is cheaper.
        self.max_steps = min(n, max(24, n // 4))
        self.memory = <double*>malloc((11 + self.max_steps + n) * n * sizeof(double))
        if self.memory == NULL:
            raise MemoryError()
        self.b = self.memory
        self.free_mask = self.b + n
        self.free_b = self.free_mask + n
        self.trial = self.free_b + n
        self.slope = self.trial + n
        self.alpha = self.slope + n
        self.beta = self.alpha + n
        self.pivot = self.beta + n
        self.ratio = self.pivot + n
        self.h = self.ratio + n
        self.factor = self.h + n
        self.basis = self.factor + n * n

    def __dealloc__(self):
        free(self.memory)

    cdef void solve(
        self, const double* Z, double floor, const double* theta, const double* grad,
        double radius, const unsigned char* nonnegative, double* t,
    ) noexcept nogil:
        """Write the step to `t`, which may be `theta`. `floor` is about Z's least eigenvalue."""
        cdef Py_ssize_t i, n = self.n
        self.Z, self.floor, self.radius = Z, floor, radius
        combine_rows(Z, n, n, theta, self.b)
        for i in range(n):
            self.b[i] -= grad[i]
            # A diagonal Newton step guesses the active set, and is nearly always right.
            self.free_mask[i] = not (
                nonnegative != NULL and nonnegative[i] and theta[i] * Z[i * n + i] <= grad[i]
            )
        if nonnegative == NULL:
            self.solve_free(t)
        elif not self.swap_blocks(nonnegative, t):
            self.descend(nonnegative, t)

    cdef bint swap_blocks(self, const unsigned char* nonnegative, double* t) noexcept nogil:
        """Swap all coordinates that break the KKT conditions at once: quick, but it may cycle."""
        cdef Py_ssize_t i, wrong, fewest = self.n + 1, patience = 3
        while patience:
            self.solve_free(t)
            self.find_slopes(t)
            wrong = 0
            for i in range(self.n):
                if nonnegative[i] and (t[i] < 0 if self.free_mask[i] else self.slope[i] < 0):
                    self.free_mask[i] = 1 - self.free_mask[i]
                    wrong += 1
            if wrong == 0:
                return True
            patience -= wrong >= fewest
            fewest = min(fewest, wrong)
        return False

    cdef void descend(self, const unsigned char* nonnegative, double* t) noexcept nogil:
        """The primal active-set method: t stays feasible and the objective falls, so it ends."""
        cdef Py_ssize_t i, _, blocked, n = self.n, released = -1
        cdef double length, steepest
        for i in range(n):
            self.free_mask[i] = not nonnegative[i] or t[i] > 0
            t[i] *= self.free_mask[i]
        for _ in range(100 * n):  # far above the n or so that it takes
            self.solve_free(self.trial)
            length, blocked = 1, -1
            for i in range(n):
                if nonnegative[i] and self.trial[i] < 0 and t[i] <= length * (t[i] - self.trial[i]):
                    length, blocked = t[i] / (t[i] - self.trial[i]), i
            for i in range(n):
                t[i] += length * (self.trial[i] - t[i])
                if nonnegative[i] and (t[i] < 0 or i == blocked):
                    t[i] = 0
            if blocked >= 0:
                if blocked == released and length == 0:  # its slope was rounding noise
                    return
                self.free_mask[blocked] = 0
                continue
            self.find_slopes(t)
            steepest, released = 0, -1
            for i in range(n):
                if not self.free_mask[i] and self.slope[i] < steepest:
                    steepest, released = self.slope[i], i
            if released < 0:
                return
            self.free_mask[released] = 1

    cdef void find_slopes(self, const double* t) noexcept nogil:
        """Set `slope` to the gradient Zt − b, or to 0 where that is within its rounding error."""
        cdef Py_ssize_t i, j, n = self.n
        cdef double size = self.b_norm
        combine_rows(self.Z, n, n, t, self.slope)
        axpy(-1, self.b, self.slope, n)
        for i in range(n):
            if self.graded:
                size = fabs(self.b[i])
                for j in range(n):
                    size += fabs(self.Z[i * n + j] * t[j])
            if fabs(self.slope[i]) <= 4 * DBL_EPSILON * size:
                self.slope[i] = 0

    cdef void solve_free(self, double* t) noexcept nogil:
        """Solve the problem in the ball, with t = 0 outside `free_mask`."""
        cdef Py_ssize_t i, n = self.n
        cdef double mu = 0
        for i in range(n):
            self.free_b[i] = self.b[i] if self.free_mask[i] else 0
        self.b_norm = sqrt(dot(self.free_b, self.free_b, n))
        if self.b_norm == 0:
            memset(t, 0, n * sizeof(double))
            return
        cdef bint converged = not self.graded and self.run_lanczos(&mu)
        if not self.graded:
            mu = self.find_multiplier(mu, False)
        if converged:
            combine_rows(self.basis, self.steps, n, self.h, t)
        else:
            mu = self.find_multiplier(mu, True)
            memcpy(t, self.h, n * sizeof(double))
        self.mu = mu
        cdef double length = sqrt(dot(t, t, n))
        if length > self.radius:  # by rounding only
            rescale(self.radius / length, t, t, n)

    cdef bint run_lanczos(self, double* mu) noexcept nogil:
        """Grow the basis until it holds t. Sets `mu` to a lower bound, which errs on more steps."""
        cdef Py_ssize_t j, n = self.n
        cdef double beta = self.b_norm, residual = self.b_norm
        cdef double pivot = 1, goal = 0, largest = 0, coupling = 0
        memcpy(self.basis, self.free_b, n * sizeof(double))
        for j in range(self.max_steps):
            rescale(1 / beta, self.basis + j * n, self.basis + j * n, n)
            beta = self.beta[j] = sqrt(lanczos_step(
                self.Z, n, self.free_mask, self.basis, j, coupling, self.alpha + j, self.h
            ))
            self.steps = j + 1
            if j == 0:
                mu[0] = max(self.b_norm / self.radius - self.alpha[0], 0)
                goal = TOLERANCE * self.b_norm * (self.floor + mu[0]) / (self.alpha[0] + mu[0])
            pivot = self.alpha[j] + mu[0] - coupling * coupling / pivot
            residual *= beta / pivot
            largest = max(largest, self.alpha[j])
            if fabs(residual) <= goal or beta <= 16 * DBL_EPSILON * largest:
                return True
            coupling = beta
        return self.steps == n

    cdef double find_multiplier(self, double mu, bint dense) noexcept nogil:
        """Bisect for μ from the guess `mu`, and leave the solution at μ in `h`.

        1/|t(μ)| is concave and almost linear, so Newton's point on it replaces the midpoint
        whenever it falls inside the bracket: three or four cuts do the work of fifty.
        """
        cdef double low = -1, high = self.b_norm / self.radius  # low < 0 until μ = 0 is ruled out
        cdef double length, blur, cut, decay = 1
        cdef int _
        for _ in range(200):
            length = self.solve_dense(mu, &decay) if dense else self.solve_tridiagonal(mu, &decay)
            if length <= self.radius:
                high = mu
            else:
                low = mu
            # A factorisation gives the length no better than the condition number allows.
            blur = 0
            if dense and not self.graded:
                blur = min(DBL_EPSILON * self.alpha[0] / (self.floor + mu), 1e-9)
            if high == 0 or fabs(length / self.radius - 1) <= 0.1 * TOLERANCE + blur:
                break
            cut = mu + length * length / decay * (length / self.radius - 1)
            if cut < 0:
                cut = 0
            if not low < cut < high:
                cut = (max(low, 0) + high) / 2
            if cut == mu:
                break
            mu = cut
        return mu

    cdef double solve_tridiagonal(self, double mu, double* decay) noexcept nogil:
        """Solve (T + μI)h = |b|e₁ by LDLᵀ. Returns |h|, and sets `decay` to hᵀ(T + μI)⁻¹h."""
        cdef Py_ssize_t j
        cdef double pivot, fill = 0, carry = self.b_norm, squares = 0
        for j in range(self.steps):
            pivot = self.alpha[j] + mu - fill
            # Only a Z that is singular to working precision needs this floor.
            self.pivot[j] = 1 / max(pivot, DBL_EPSILON * DBL_EPSILON * self.alpha[0])
            self.ratio[j] = self.beta[j] * self.pivot[j]
            fill = self.beta[j] * self.ratio[j]
            self.h[j] = carry * self.pivot[j]
            carry *= -self.ratio[j]
        carry = 0
        for j in reversed(range(self.steps)):
            carry = self.h[j] = self.h[j] - self.ratio[j] * carry
            squares += carry * carry
        carry = decay[0] = 0
        for j in range(self.steps):
            carry += self.h[j]
            decay[0] += carry * carry * self.pivot[j]
            carry *= -self.ratio[j]
        return sqrt(squares)

    cdef double solve_dense(self, double mu, double* decay) noexcept nogil:
        """Solve (Z + μI)h = b by Cholesky. Returns |h|, and sets `decay` to hᵀ(Z + μI)⁻¹h."""
        cdef Py_ssize_t i, j, n = self.n
        cdef int size = <int>n, one = 1, info
        for i in range(n):
            for j in range(i, n):
                self.factor[i * n + j] = self.Z[i * n + j] * (self.free_mask[i] * self.free_mask[j])
            self.factor[i * n + i] = self.Z[i * n + i] + mu
        memcpy(self.h, self.free_b, n * sizeof(double))
        dpotrf(b"L", &size, self.factor, &size, &info)
        if info:
            return INFINITY
        dtrsv(b"L", b"N", b"N", &size, self.factor, &size, self.h, &one)
        dtrsv(b"L", b"T", b"N", &size, self.factor, &size, self.h, &one)
        memcpy(self.pivot, self.h, n * sizeof(double))
        dtrsv(b"L", b"N", b"N", &size, self.factor, &size, self.pivot, &one)
        decay[0] = dot(self.pivot, self.pivot, n)
        return sqrt(dot(self.h, self.h, n))


cdef double copy_symmetric(const double* Z, Py_ssize_t n, double slack, double* out) except -1:
    """Write Z over its largest diagonal entry, so that no square overflows, and return that."""
    cdef Py_ssize_t i, j
    cdef double largest = 0, gap = 0, check = 0
    for i in range(n):
        largest = max(largest, fabs(Z[i * n + i]))
    cdef double half = 0.5 / largest if largest else 1
    for i in range(n):
        for j in range(i, n):
            out[i * n + j] = out[j * n + i] = half * Z[i * n + j] + half * Z[j * n + i]
            gap = max(gap, fabs(Z[i * n + j] - Z[j * n + i]))
        check += dot(out + i * n, out + i * n, n)
    if not isfinite(check):
        raise ValueError("Z contains NaN, infinity or entries far above its diagonal; rebuild it")
    if gap > slack * largest:
        raise ValueError("Z is not symmetric; pass a symmetric positive definite matrix")
    return largest


cdef double least_pivot(const double* Z, int n, double* factor) noexcept nogil:
    """Return the least pivot of Z's Cholesky factorisation, or 0 if it has none."""
    cdef int i, info
    cdef double least = INFINITY
    memcpy(factor, Z, <size_t>n * n * sizeof(double))
    dpotrf(b"L", &n, factor, &n, &info)
    for i in range(n):
        least = min(least, factor[i * n + i])
    return 0 if info else least * least


def ball_newton_step(theta, grad, Z, radius, bytes nonnegative):
    """Return the step as a new array, or None if an argument needs converting."""
    cdef Py_buffer view
    cdef Py_ssize_t i, n
    cdef double* t = NULL
    cdef const unsigned char* signs = NULL
    cdef double bound = 0, scale, floor, least = 1, error = 0
    cdef BallSolver solver
    if isinstance(radius, float):
        bound = radius
    elif not read_number(radius, numbers, &bound):
        return None
    cdef char kind = open_array(Z, ndarray, &view) if bound > 0 else 0
    if not kind:
        return None
    try:
        if not is_square(&view):
            return None
        n = view.shape[0]
        if nonnegative is not None:
            if len(nonnegative) != n:
                return None
            signs = nonnegative
        solver = BallSolver(n)
        t = <double*>malloc((n + 3) * n * sizeof(double))  # t, grad, Z, and its pivots
        if t == NULL:
            raise MemoryError()
        if not read_vector(theta, ndarray, t, n, False):
            return None
        if not read_vector(grad, ndarray, t + n, n, False):
            return None
        for i in range(n):
            read_row(&view, kind, i, solver.factor + i * n)
        scale = copy_symmetric(solver.factor, n, 1e-4 if kind == b"f" else 1e-6, t + 2 * n)
        with nogil:
            floor = least_pivot(t + 2 * n, <int>n, solver.factor)
            if floor:
                for i in range(n):
                    least = min(least, t[(2 + i) * n + i])
                    t[(n + 2) * n + i] = solver.factor[i * n + i]
                solver.graded = least * GRADED < 1
                rescale(1 / scale, t + n, t + n, n)
                solver.solve(t + 2 * n, floor, t, t + n, bound, signs, t)
        if not floor:
            raise ValueError("Z is not positive definite; add a multiple of the identity to it")
        if not isfinite(dot(solver.b, solver.b, n) + dot(t, t, n)):
            raise ValueError("theta or grad is so large beside Z that it overflows; rescale it")
        for i in range(n):
            error = max(error, t[(2 + i) * n + i] / (t[(n + 2) * n + i] ** 2 + solver.mu))
        if error * DBL_EPSILON > 1e-3:
            warnings.warn("precision is lost, since Z is nearly singular in any units; centre the "
                          "features, or add a multiple of the identity to Z", RuntimeWarning, 2)
        return new_vector(empty, t, n)
    finally:
        PyBuffer_Release(&view)
        free(t)
