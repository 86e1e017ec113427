"""Maps between a domain's weights, its unit coordinates, and arms on a sphere (Remark 3)."""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, log10, pow, sqrt

from ..shared.dense cimport rescale
from ..shared.simd cimport dot

import numpy as np

cdef double SLACK = 1e-6  # weights that passed through float32 still count as inside


cdef inline double largest(const double* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef double size = 0
    for i in range(n):
        size = max(size, fabs(x[i]))
    return size


cdef inline double total(const double* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef double result = 0
    for i in range(n):
        result += x[i]
    return result


cdef double simplex_shift(const double* z, Py_ssize_t k) noexcept nogil:
    """Find the s for which max(z − s, 0) sums to 1, by Michelot's iteration."""
    cdef Py_ssize_t i, _, kept
    cdef double above, shift = (total(z, k) - 1) / k
    for _ in range(k):
        above, kept = 0, 0
        for i in range(k):
            if z[i] > shift:
                above, kept = above + z[i], kept + 1
        if kept == 0 or (above - 1) / kept <= shift:
            break
        shift = (above - 1) / kept
    return shift


@cython.final
cdef class Geometry:
    """A shape with k weights between `low` and `high`, and arms of n coordinates.

    Unit coordinates run from 0 to 1 over a ball or a box, and are the weights on the other shapes.
    """

    def __cinit__(self, Shape shape, low, high, logged):
        low, high = np.array(low, dtype=float), np.array(high, dtype=float)
        logged = np.array(logged, dtype=bool)
        if not (low.ndim == 1 and low.size and low.shape == high.shape == logged.shape):
            raise ValueError("low, high and logged must have one entry a weight")
        self.shape, self.k = shape, len(low)
        self.n = self.k + (shape == BALL or shape == BOX)
        self.low, self.high, self.logged = low, high, logged.view(np.uint8)
        # Base 10 keeps round numbers round, such as the centre of a range from 0.01 to 100.
        origin = np.log10(low, out=low.copy(), where=logged)
        self.origin, self.span = origin, np.log10(high, out=high.copy(), where=logged) - origin
        signs = np.full(self.n, shape == POSITIVE_SPHERE or shape == SIMPLEX, dtype=np.uint8)
        signs[self.k:] = 1
        self.signed_ = signs

    @property
    def signs(self):
        """A mask of the coordinates of an arm that may not be negative."""
        return np.array(self.signed_, dtype=bool)

    cdef const unsigned char* nonnegative(self) noexcept nogil:
        """The same mask, or NULL if it is empty."""
        if self.shape == SPHERE:
            return NULL
        return &self.signed_[0]

    cdef void unit_of(self, const double* w, double* z) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.k):
            z[i] = w[i]
            if self.n > self.k:
                z[i] = ((log10(w[i]) if self.logged[i] else w[i]) - self.origin[i]) / self.span[i]

    cdef void weights_of(self, const double* z, double* w) noexcept nogil:
        cdef Py_ssize_t i
        cdef double value
        for i in range(self.k):
            value = z[i]
            if self.n > self.k:
                if value <= 0:
                    value = self.low[i]
                elif value >= 1:
                    value = self.high[i]
                else:
                    value = self.origin[i] + value * self.span[i]
                    value = pow(10, value) if self.logged[i] else value
            w[i] = min(max(value, self.low[i]), self.high[i])

    cdef void project(self, double* z) noexcept nogil:
        """Move unit coordinates to the nearest point of the domain."""
        cdef Py_ssize_t i, top = 0, k = self.k
        cdef double size = 0
        if self.shape == BOX:
            for i in range(k):
                z[i] = min(max(z[i], 0), 1)
        elif self.shape == BALL:
            for i in range(k):
                size += (z[i] - 0.5) * (z[i] - 0.5)
            if size > 0.25:
                for i in range(k):
                    z[i] = 0.5 + (z[i] - 0.5) / (2 * sqrt(size))
        elif self.shape == SIMPLEX:
            size = simplex_shift(z, k)
            for i in range(k):
                z[i] = max(z[i] - size, 0)
        else:
            for i in range(k):
                top = i if z[i] > z[top] else top
            if self.shape == POSITIVE_SPHERE:
                for i in range(k):
                    z[i] = max(z[i], 0)
            if dot(z, z, k) == 0:
                z[top] = 1
            rescale(1 / sqrt(dot(z, z, k)), z, z, k)

    cdef bint arm_of(self, const double* w, double* u) noexcept nogil:
        """Write the arm of `w` to `u`, or return False if `w` is outside the domain."""
        cdef Py_ssize_t i, k = self.k
        cdef double length, size
        if self.n == k:
            length = sqrt(dot(w, w, k))
            size = total(w, k) if self.shape == SIMPLEX else length
            for i in range(k):
                if w[i] < self.low[i] - DBL_EPSILON:
                    return False
            rescale(1 / length, w, u, k)
            return fabs(size - 1) <= SLACK
        self.unit_of(w, u)
        for i in range(k):
            u[i] = 2 * u[i] - 1
        length = sqrt(dot(u, u, k))
        size = largest(u, k) if self.shape == BOX else length
        if not (size <= 1 + SLACK and length == length):
            return False
        if length > 0:
            rescale(min(size, 1) / length, u, u, k)
        # On the edge, the root would turn a rounding error of 1e-16 into 1e-8.
        u[k] = sqrt(1 - size * size) if size < 1 - 4 * DBL_EPSILON else 0
        return True

    cdef void weights_of_arm(self, double* u, double* w) noexcept nogil:
        """Write the weights of the arm in the direction of `u`, which is overwritten."""
        cdef Py_ssize_t i, k = self.k
        cdef double size = total(u, k) if self.shape == SIMPLEX else sqrt(dot(u, u, self.n))
        cdef double factor = 1 / size
        if self.n == k:
            rescale(factor, u, u, k)
        else:
            size = largest(u, k)
            if self.shape == BOX and size > 0:
                factor *= sqrt(dot(u, u, k)) / size
            for i in range(k):
                u[i] = (1 + factor * u[i]) / 2
        self.weights_of(u, w)

    def to_arms(self, const double[:, ::1] weights not None):
        """Return the arm of each row, and whether the row is inside the domain."""
        check_width(weights, self.k)
        cdef Py_ssize_t i, rows = weights.shape[0]
        arms, inside = np.zeros((rows, self.n)), np.empty(rows, dtype=np.uint8)
        cdef double[:, ::1] u = arms
        cdef unsigned char[::1] flags = inside
        for i in range(rows):
            flags[i] = self.arm_of(&weights[i, 0], &u[i, 0])
        return arms, inside.view(bool)

    def from_arms(self, const double[:, ::1] directions not None):
        """Return the weights of the arm in the direction of each row."""
        check_width(directions, self.n)
        cdef Py_ssize_t i
        weights = np.empty((directions.shape[0], self.k))
        cdef double[:, ::1] u = np.array(directions), w = weights
        for i in range(u.shape[0]):
            self.weights_of_arm(&u[i, 0], &w[i, 0])
        return weights

    def to_unit(self, const double[:, ::1] weights not None):
        """Return the unit coordinates of each row."""
        check_width(weights, self.k)
        cdef Py_ssize_t i
        units = np.empty((weights.shape[0], self.k))
        cdef double[:, ::1] z = units
        for i in range(z.shape[0]):
            self.unit_of(&weights[i, 0], &z[i, 0])
        return units

    def from_unit(self, const double[:, ::1] units not None):
        """Return the weights nearest to each row of unit coordinates."""
        check_width(units, self.k)
        cdef Py_ssize_t i
        weights = np.empty((units.shape[0], self.k))
        cdef double[:, ::1] z = np.array(units), w = weights
        for i in range(w.shape[0]):
            self.project(&z[i, 0])
            self.weights_of(&z[i, 0], &w[i, 0])
        return weights


cdef int check_width(const double[:, ::1] rows, Py_ssize_t width) except -1:
    if rows.shape[1] != width:
        raise ValueError(f"each row must have {width} values; got {rows.shape[1]}")
    return 0
