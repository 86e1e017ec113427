"""The expected gain of a new run over the best one, and the search for its peak."""

cimport cython
from libc.math cimport sqrt

from ..shared.dense cimport combine_rows, rescale
from ..shared.simd cimport axpy, dot
from .geometry cimport Geometry
from .preference cimport Prior, Terms, prior_by_point, prior_row
from .probit cimport normal_cdf, normal_pdf

import numpy as np


@cython.final
cdef class Gain:
    """A posterior, seen from the prior's point number `best`. Not for two threads at once.

    `alpha` and `precision` are those of `Sites.dual`. A new run shows its gap to the best one
    through noise of variance `blur`.
    """

    cdef Prior prior
    cdef const double[:, ::1] precision
    cdef const double[::1] alpha
    cdef double[:, ::1] by_run, by_weight
    cdef double blur, best_mean, best_variance
    cdef Py_ssize_t k, n, best

    def __cinit__(self, Prior prior not None, alpha, precision, Py_ssize_t best, double blur):
        self.k, self.n = prior.terms.k, prior.terms.n
        if alpha.shape != (self.n,) or precision.shape != (self.n,) * 2 or not 0 <= best < self.n:
            raise ValueError(f"alpha, precision and best must be about {self.n} points")
        self.prior, self.alpha, self.precision = prior, alpha, precision
        self.best, self.blur = best, blur
        self.by_run, self.by_weight = np.empty((4, self.n)), np.empty((3, self.k))
        cdef const double* z = &prior.rows[best, 0]
        prior_row(&prior.terms, z, self.n, &self.by_run[0, 0], &self.by_run[1, 0])
        self.best_mean, self.best_variance = prior.mean_at(z), self.by_run[0, best]

    cdef double evaluate(self, const double* z, double* gradient) noexcept nogil:
        """Return the gain at `z`, and write its gradient unless that is NULL."""
        cdef Py_ssize_t j, d, n = self.n
        cdef const Terms* p = &self.prior.terms
        cdef double* near = &self.by_run[1, 0]
        cdef double* c = &self.by_run[2, 0]  # the gap's covariances with the runs
        cdef double* pull = &self.by_run[3, 0]
        prior_row(p, z, n, c, near)
        cdef double variance = self.prior.variance_at(z) - 2 * c[self.best] + self.best_variance
        axpy(-1, &self.by_run[0, 0], c, n)
        combine_rows(&self.precision[0, 0], n, n, c, pull)
        variance = max(variance - dot(pull, c, n), 1e-14)
        cdef double mean = self.prior.mean_at(z) - self.best_mean + dot(&self.alpha[0], c, n)

        # A noisy look at the gap moves its mean by about `spread`, and the better arm is kept.
        cdef double spread = variance / sqrt(variance + self.blur)
        cdef double by_mean = normal_cdf(mean / spread), by_spread = normal_pdf(mean / spread)
        cdef double by_variance = by_spread * spread * (1 / variance - 0.5 / (variance + self.blur))
        if gradient != NULL:
            for j in range(n):
                pull[j] = by_mean * self.alpha[j] - 2 * by_variance * pull[j]
            pull[self.best] -= 2 * by_variance
            prior_by_point(p, z, pull, near, c, gradient)
            for d in range(self.k):
                gradient[d] += 2 * z[d] * (
                    by_variance * (p.slope[d] + 2 * p.bend[d] * z[d] * z[d])
                    - by_mean * self.prior.curvature[d]
                )
        return mean * by_mean + spread * by_spread

    def at(self, const double[:, ::1] points not None):
        """Return the gain at each row."""
        self.prior.check_width(points.shape[1])
        cdef Py_ssize_t i
        cdef double[::1] gains = np.empty(points.shape[0])
        with nogil:
            for i in range(points.shape[0]):
                gains[i] = self.evaluate(&points[i, 0], NULL)
        return gains.base

    def gradient(self, const double[::1] z not None):
        """Return the gain's gradient at one point."""
        self.prior.check_width(z.shape[0])
        cdef double[::1] gradient = np.empty(self.k)
        self.evaluate(&z[0], &gradient[0])
        return gradient.base

    def climb(
        self,
        const double[:, ::1] starts not None,
        Py_ssize_t n_steps,
        double radius,
        Geometry geometry not None,
        const double[::1] origin not None,
        const double[::1] spread not None,
        const double[::1] movable not None,
    ):
        """Return where projected ascent from each start ends.

        Only coordinates where `movable` is 1 change. They stay within `radius` of the best point,
        and in the domain, whose unit coordinates are origin + spread·z.
        """
        cdef Py_ssize_t p, d, _, k = self.k
        for p in (starts.shape[1], geometry.k, origin.shape[0], spread.shape[0], movable.shape[0]):
            self.prior.check_width(p)
        cdef double[:, ::1] points = np.array(starts)
        cdef const double* centre = &self.prior.rows[self.best, 0]
        cdef double* z
        cdef double* slope = &self.by_weight[0, 0]
        cdef double* trial = &self.by_weight[1, 0]
        cdef double* trial_slope = &self.by_weight[2, 0]
        cdef double step, gain, top, steepness, shrink
        with nogil:
            for p in range(points.shape[0]):
                z = &points[p, 0]
                step = max(distance(z, centre, &movable[0], k), 1e-3) / 2
                top = self.evaluate(z, slope)
                for _ in range(n_steps):
                    for d in range(k):
                        slope[d] *= movable[d]
                    steepness = sqrt(dot(slope, slope, k))
                    if not steepness > 0:
                        break
                    rescale(step / steepness, slope, trial, k)
                    axpy(1, z, trial, k)
                    shrink = 1 - radius / max(distance(trial, centre, &movable[0], k), radius)
                    for d in range(k):
                        trial[d] -= shrink * movable[d] * (trial[d] - centre[d])
                        trial[d] = origin[d] + spread[d] * trial[d]
                    geometry.project(trial)
                    for d in range(k):
                        trial[d] = (trial[d] - origin[d]) / spread[d]
                    gain = self.evaluate(trial, trial_slope)
                    if gain > top:
                        rescale(1, trial, z, k)
                        top, step = gain, 1.3 * step
                        slope, trial_slope = trial_slope, slope
                    else:
                        step *= 0.4
        return points.base


cdef inline double distance(
    const double* x, const double* y, const double* counted, Py_ssize_t k
) noexcept nogil:
    cdef Py_ssize_t d
    cdef double total = 0
    for d in range(k):
        total += counted[d] * (x[d] - y[d]) * (x[d] - y[d])
    return sqrt(total)
