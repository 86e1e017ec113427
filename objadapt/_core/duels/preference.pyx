"""The Gaussian process prior over the value of a setting. preference.h has its covariance."""

cimport cython

import numpy as np


@cython.final
cdef class Prior:
    """The prior, seen from a fixed set of points. Its mean is −Σ curvature·x².

    `sizes` holds slope, bend, own, reach and joint for each coordinate, then wiggle, then the
    curvature for each coordinate.
    """

    def __cinit__(
        self,
        const double[:, ::1] points not None,
        const double[::1] cap not None,
        const double[::1] sizes not None,
        double level,
    ):
        cdef Py_ssize_t d, j, n = points.shape[0], k = points.shape[1]
        if not n or not k or cap.shape[0] != k or sizes.shape[0] != 6 * k + 1:
            raise ValueError("the points, caps and sizes of the prior do not match in shape")
        self.rows, self.store, self.sizes = points, np.empty((2 * k, n)), np.empty(7 * k + 1)
        for d in range(k):
            for j in range(n):
                self.store[d, j], self.store[k + d, j] = points[j, d], points[j, d] * points[j, d]
        self.sizes[: 6 * k + 1] = sizes
        self.sizes[6 * k + 1 :] = cap
        cdef const double* s = &self.sizes[0]
        self.terms = Terms(
            k, n, &self.store[0, 0], &self.store[k, 0], s + 6 * k + 1,
            s, s + k, s + 2 * k, s + 3 * k, s + 4 * k, s[5 * k], level,
        )
        self.curvature = s + 5 * k + 1

    cdef double mean_at(self, const double* x) noexcept nogil:
        cdef Py_ssize_t d
        cdef double total = 0
        for d in range(self.terms.k):
            total -= self.curvature[d] * x[d] * x[d]
        return total

    cdef double variance_at(self, const double* x) noexcept nogil:
        cdef Py_ssize_t d
        cdef const Terms* p = &self.terms
        cdef double square, total = p.level + p.wiggle
        for d in range(p.k):
            square = x[d] * x[d]
            total += (p.slope[d] + p.bend[d] * square) * square + p.own[d]
        return total

    cdef int check_width(self, Py_ssize_t width) except -1:
        if width != self.terms.k:
            raise ValueError(f"a point must have {self.terms.k} coordinates; got {width}")
        return 0

    def moments(self, double luck):
        """Return the mean at the points and their covariance, with `luck` on its diagonal."""
        cdef Py_ssize_t i, j, n = self.terms.n
        mean, covariance = np.empty(n), np.empty((n, n))
        cdef double[::1] m = mean
        cdef double[:, ::1] K = covariance
        with nogil:
            for i in range(n):  # m is the scratch space until it is filled
                prior_row(&self.terms, &self.rows[i, 0], i + 1, &K[i, 0], &m[0])
                for j in range(i):
                    K[j, i] = K[i, j]
                K[i, i] += luck
            for i in range(n):
                m[i] = self.mean_at(&self.rows[i, 0])
        return mean, covariance

    def across(self, const double[:, ::1] others not None):
        """Return the mean and the variance at each row, and its covariances with the points."""
        self.check_width(others.shape[1])
        cdef Py_ssize_t i, count = others.shape[0], n = self.terms.n
        mean, variance, covariance = np.empty(count), np.empty(count), np.empty((count, n))
        cdef double[::1] m = mean, v = variance, near = np.empty(n)
        cdef double[:, ::1] K = covariance
        with nogil:
            for i in range(count):
                m[i], v[i] = self.mean_at(&others[i, 0]), self.variance_at(&others[i, 0])
                prior_row(&self.terms, &others[i, 0], n, &K[i, 0], &near[0])
        return mean, variance, covariance

    def evidence_gradient(
        self, const double[::1] alpha not None, const double[:, ::1] precision not None
    ):
        """Differentiate the log evidence by the logs of `sizes`, and last by the luck itself.

        The evidence has the gradient α in the mean, and ½(ααᵀ − precision) in the covariance.
        """
        cdef Py_ssize_t i, j, d, k = self.terms.k, n = self.terms.n
        if not alpha.shape[0] == precision.shape[0] == precision.shape[1] == n:
            raise ValueError(f"alpha and precision must be about {n} points")
        gradient = np.zeros(6 * k + 2)
        cdef double[::1] g = gradient, scratch = np.empty(6 * n)
        cdef double* w = &scratch[0]
        cdef double* near = &scratch[n]
        with nogil:
            for i in range(n):
                prior_row(&self.terms, &self.rows[i, 0], i + 1, w, near)
                for j in range(i + 1):
                    w[j] = alpha[i] * alpha[j] - precision[i, j]
                w[i] /= 2
                g[6 * k + 1] += w[i]
                prior_by_logs(&self.terms, &self.rows[i, 0], i + 1, w, near, &scratch[2 * n], &g[0])
                for d in range(k):
                    g[5 * k + 1 + d] -= alpha[i] * self.curvature[d] * self.store[k + d, i]
        return gradient
