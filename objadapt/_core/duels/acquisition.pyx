"""The expected gain from a duel with one opponent, and the search for its peak."""

cimport cython
from libc.math cimport sqrt

from ..shared.dense cimport combine_rows, rescale
from .geometry cimport Geometry
from .preference cimport rbf
from .probit cimport normal_cdf, normal_pdf
from ..shared.simd cimport axpy, dot

import numpy as np


@cython.final
cdef class Gain:
    """A posterior, seen from one opponent. Not for use by two threads at once.

    Take the features ψ = (z, z², RBF between scale·z and each of `arms`) less the opponent's, which
    are `base`. The gap to the opponent has mean coef·ψ and variance linear·ψ + ψᵀ·quadratic·ψ.
    """

    cdef const double[:, ::1] arms, quadratic
    cdef const double[::1] scale, base, coef, linear
    cdef double[:, ::1] scratch
    cdef double noise
    cdef Py_ssize_t k, size

    def __cinit__(self, arms, scale, base, coef, linear, quadratic, double noise):
        m, k = arms.shape
        shapes = [array.shape for array in (scale, base, coef, linear, quadratic)]
        self.k, self.size, self.noise = k, 2 * k + m, noise
        if not k or shapes != [(k,), *[(self.size,)] * 3, (self.size, self.size)]:
            raise ValueError("the arrays of the preference model do not match in shape")
        self.arms, self.scale, self.base = arms, scale, base
        self.coef, self.linear, self.quadratic = coef, linear, quadratic
        self.scratch = np.empty((6, self.size))

    cdef double evaluate(self, const double* z, double* gradient) noexcept nogil:
        cdef Py_ssize_t j, d, k = self.k, size = self.size
        cdef double* psi = &self.scratch[0, 0]
        cdef double* pull = &self.scratch[1, 0]
        cdef double* scaled = &self.scratch[2, 0]
        for d in range(k):
            psi[d], psi[k + d], scaled[d] = z[d], z[d] * z[d], self.scale[d] * z[d]
        for j in range(size - 2 * k):
            psi[2 * k + j] = rbf(scaled, &self.arms[j, 0], k)
        axpy(-1, &self.base[0], psi, size)
        combine_rows(&self.quadratic[0, 0], size, size, psi, pull)
        cdef double mean = dot(&self.coef[0], psi, size)
        cdef double variance = max(dot(&self.linear[0], psi, size) + dot(pull, psi, size), 1e-12)

        # A noisy look at the gap moves its mean by about `spread`, and the better arm is kept.
        cdef double spread = variance / sqrt(variance + self.noise)
        cdef double by_mean = normal_cdf(mean / spread), by_spread = normal_pdf(mean / spread)
        cdef double weight, by_variance
        by_variance = by_spread * spread * (1 / variance - 0.5 / (variance + self.noise))
        for j in range(size):
            pull[j] = by_mean * self.coef[j] + by_variance * (self.linear[j] + 2 * pull[j])
        for d in range(k):
            gradient[d] = pull[d] + 2 * z[d] * pull[k + d]
        for j in range(size - 2 * k):
            weight = pull[2 * k + j] * (psi[2 * k + j] + self.base[2 * k + j])
            for d in range(k):
                gradient[d] += weight * self.scale[d] * (self.arms[j, d] - scaled[d])
        return mean * by_mean + spread * by_spread

    def at(self, const double[::1] z not None):
        """Return the gain at one point, and its gradient."""
        self.check_width(z.shape[0])
        cdef double[::1] gradient = np.empty(self.k)
        return self.evaluate(&z[0], &gradient[0]), gradient.base

    def climb(
        self,
        const double[:, ::1] starts not None,
        Py_ssize_t n_steps,
        double radius,
        Geometry geometry not None,
        const double[::1] origin not None,
        double spread,
    ):
        """Return where projected ascent from each start ends, and the gain there.

        Points stay within `radius` of the opponent, and in the domain, whose unit coordinates are
        origin + spread·z.
        """
        cdef Py_ssize_t p, _, k = self.k
        for p in (starts.shape[1], geometry.k, origin.shape[0]):
            self.check_width(p)
        cdef double[:, ::1] points = np.array(starts)
        cdef double[::1] gains = np.empty(starts.shape[0])
        cdef double* slope = &self.scratch[3, 0]
        cdef double* trial = &self.scratch[4, 0]
        cdef double* trial_slope = &self.scratch[5, 0]
        cdef double step, gain, steepness
        with nogil:
            for p in range(points.shape[0]):
                step = self.confine(&points[p, 0], radius, geometry, &origin[0], spread) / 2
                gains[p] = self.evaluate(&points[p, 0], slope)
                for _ in range(n_steps):
                    steepness = sqrt(dot(slope, slope, k))
                    if not steepness > 0:
                        break
                    rescale(step / steepness, slope, trial, k)
                    axpy(1, &points[p, 0], trial, k)
                    self.confine(trial, radius, geometry, &origin[0], spread)
                    gain = self.evaluate(trial, trial_slope)
                    if gain > gains[p]:
                        rescale(1, trial, &points[p, 0], k)
                        gains[p], step = gain, 1.3 * step
                        slope, trial_slope = trial_slope, slope
                    else:
                        step *= 0.4
        return points.base, gains.base

    cdef double confine(
        self, double* z, double radius, Geometry geometry, const double* origin, double spread
    ) noexcept nogil:
        """Pull `z` into the trust region, then into the domain. Returns its reach in between."""
        cdef Py_ssize_t d
        axpy(-1, &self.base[0], z, self.k)
        cdef double reach = sqrt(dot(z, z, self.k)), shrink = radius / max(reach, radius)
        for d in range(self.k):
            z[d] = origin[d] + spread * (self.base[d] + shrink * z[d])
        geometry.project(z)
        for d in range(self.k):
            z[d] = (z[d] - origin[d]) / spread
        return shrink * reach

    cdef int check_width(self, Py_ssize_t width) except -1:
        if width != self.k:
            raise ValueError(f"a point must have {self.k} coordinates; got {width}")
        return 0
