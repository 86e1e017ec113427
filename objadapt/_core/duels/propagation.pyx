"""Expectation propagation (EP) over the values of runs, for answers and numbers alike.

Observation i is about the gap y[first] − y[second], or about y[first] alone if second is −1. Its
likelihood is replaced by a site exp(−½τ·gap² + ν·gap). No matrix needs to be invertible.
"""

cimport cython
from libc.math cimport fabs, log, sqrt

from ..shared.dense cimport add_outer, rescale
from ..shared.simd cimport axpy
from .probit cimport match_moments, outcome_chance, tie_variance

import numpy as np


cdef inline double log_mass(double mean, double variance, double tau, double nu) noexcept nogil:
    """The log of a site's expectation, for a normal gap."""
    cdef double grown = 1 + tau * variance
    return ((nu * nu * variance + (2 * nu - tau * mean) * mean) / grown - log(grown)) / 2


@cython.final
cdef class Sites:
    """Observations, their sites, and the posterior that they give. For one thread at a time.

    `seen` is an answer's outcome, or a number. `tau` and `nu` are where the sites start, and a
    number's site never changes. The first run wins with the chance Φ(reliability·gap/noise + lean),
    but a share `lapse` of the answers is taken to be flipped.
    """

    cdef const Py_ssize_t[:, ::1] pairs
    cdef const double[::1] seen, reliability, lean
    cdef double[::1] tau, nu, mean, column
    cdef double[:, ::1] covariance
    cdef Py_ssize_t n
    cdef double lapse, mass

    def __cinit__(self, Py_ssize_t n, pairs, seen, tau, nu, double lapse):
        self.n, self.lapse, self.pairs, self.seen = n, lapse, pairs, seen
        self.tau, self.nu, self.column = np.array(tau), np.array(nu), np.empty(n)
        cdef Py_ssize_t i, m = self.pairs.shape[0]
        if n < 1 or self.pairs.shape[1] != 2 or not len(seen) == len(tau) == len(nu) == m:
            raise ValueError("the arrays of the observations do not match in shape")
        for i in range(m):
            if not (0 <= self.pairs[i, 0] < n and -1 <= self.pairs[i, 1] < n):
                raise ValueError(f"observation {i} is about an unknown run")
        self.mean, self.covariance = None, None
        self.reliability, self.lean = np.ones(m), np.zeros(m)

    def weigh(self, const double[::1] reliability not None, const double[::1] lean not None):
        """Set each answer's reliability and lean, which are 1 and 0 at first."""
        if not reliability.shape[0] == lean.shape[0] == self.pairs.shape[0]:
            raise ValueError("the arrays of the observations do not match in shape")
        self.reliability, self.lean = reliability, lean

    def cavities(self):
        """Return the mean and the variance of each answer's gap, as the others have it."""
        cdef Py_ssize_t i, m = self.pairs.shape[0]
        cdef double[::1] mean = np.empty(m), variance = np.empty(m)
        self.check_begun()
        for i in range(m):
            self.cavity(i, &mean[i], &variance[i])
        return mean.base, variance.base

    @property
    def terms(self):
        """Copies of τ and ν."""
        return np.array(self.tau), np.array(self.nu)

    cdef void gap(self, Py_ssize_t i, double* mean, double* variance) noexcept nogil:
        cdef Py_ssize_t a = self.pairs[i, 0], b = self.pairs[i, 1]
        mean[0], variance[0] = self.mean[a], self.covariance[a, a]
        if b >= 0:
            mean[0] -= self.mean[b]
            variance[0] += self.covariance[b, b] - 2 * self.covariance[a, b]
        variance[0] = max(variance[0], 0)

    cdef void multiply(self, Py_ssize_t i, double tau, double nu) noexcept nogil:
        """Multiply the posterior by a site on the gap of observation i."""
        cdef Py_ssize_t n = self.n, b = self.pairs[i, 1]
        cdef double* column = &self.column[0]
        cdef double mean, variance
        if tau == 0 and nu == 0:
            return
        self.gap(i, &mean, &variance)
        rescale(1, &self.covariance[self.pairs[i, 0], 0], column, n)
        if b >= 0:
            axpy(-1, &self.covariance[b, 0], column, n)
        cdef double shrink = 1 / (1 + tau * variance)
        self.mass += log_mass(mean, variance, tau, nu)
        axpy((nu - tau * mean) * shrink, column, &self.mean[0], n)
        rescale(sqrt(fabs(tau * shrink)), column, column, n)
        add_outer(&self.covariance[0, 0], n, -1 if tau > 0 else 1, column)

    cdef bint cavity(self, Py_ssize_t i, double* mean, double* variance) noexcept nogil:
        """The gap without its own site. False for a number, or if rounding has spoilt it."""
        self.gap(i, mean, variance)
        cdef double rest = 1 - self.tau[i] * variance[0]
        if self.pairs[i, 1] < 0 or rest <= 1e-12:
            return False
        mean[0], variance[0] = (mean[0] - variance[0] * self.nu[i]) / rest, variance[0] / rest
        return True

    cdef int check_begun(self) except -1:
        if self.mean is None:
            raise ValueError("there is no posterior before condition() is called")
        return 0

    def condition(self, double[::1] mean not None, double[:, ::1] covariance not None):
        """Multiply the sites into a prior. Its arrays become the posterior's, in place."""
        cdef Py_ssize_t i
        if not mean.shape[0] == covariance.shape[0] == covariance.shape[1] == self.n:
            raise ValueError(f"the prior must be about {self.n} runs")
        self.mean, self.covariance, self.mass = mean, covariance, 0
        with nogil:
            for i in range(self.pairs.shape[0]):
                self.multiply(i, self.tau[i], self.nu[i])

    def refine(self, double noise):
        """Match each answer's site to its likelihood once, for a judge with that noise's sd."""
        cdef Py_ssize_t i
        cdef double mean, variance, scale, tau, nu
        self.check_begun()
        with nogil:
            for i in range(self.pairs.shape[0]):
                if self.cavity(i, &mean, &variance):
                    scale = self.reliability[i] / noise
                    matched_site(
                        mean, variance, self.seen[i], scale, self.lean[i], self.lapse, &tau, &nu
                    )
                    self.multiply(i, tau - self.tau[i], nu - self.nu[i])
                    self.tau[i], self.nu[i] = tau, nu

    def log_evidence(self, double noise):
        """Return EP's log probability of the observations, up to a term in the numbers alone."""
        cdef Py_ssize_t i
        cdef double mean, variance, scale, chance, total = self.mass
        self.check_begun()
        for i in range(self.pairs.shape[0]):
            if self.cavity(i, &mean, &variance):
                scale = self.reliability[i] / noise
                chance = outcome_chance(
                    scale * mean + self.lean[i], scale * scale * variance, self.seen[i], self.lapse
                )
                total += log(chance) - log_mass(mean, variance, self.tau[i], self.nu[i])
        return total

    def dual(self, double noise):
        """Return α, R, and the log evidence's derivative by the variance of the judge's noise.

        A value with prior covariances c to the runs gains cᵀα in mean, and loses cᵀRc in variance.
        With Λ the sites' precision and Σ the posterior's covariance, R = Λ − ΛΣΛ.
        """
        cdef Py_ssize_t i, j, a, b, n = self.n
        cdef double mean, variance, pull, tau, trust, blur, by_noise = 0
        self.check_begun()
        alpha, precision = np.zeros(n), np.zeros((n, n))
        cdef double[::1] pulls = alpha
        cdef double[:, ::1] R = precision, rest = np.zeros((n, n))
        with nogil:
            for i in range(self.pairs.shape[0]):
                a, b, tau = self.pairs[i, 0], self.pairs[i, 1], self.tau[i]
                self.gap(i, &mean, &variance)
                pull = self.nu[i] - tau * mean
                pulls[a] += pull
                if b >= 0:
                    pulls[b] -= pull
                    trust = self.reliability[i]
                    if fabs(trust) > 1e-3:  # in the gap's units, noise and lean are over this
                        blur = (pull * pull - tau * (1 - tau * variance)) / (trust * trust)
                        blur *= 1 if self.seen[i] else tie_variance()
                        by_noise += (blur + pull * self.lean[i] / (trust * noise)) / 2
                        if not self.seen[i]:  # a tie's site is a density, and its chance is not
                            by_noise += 1 / (2 * noise * noise)
            self.add_precision_times(-1, self.covariance, rest)
            for i in range(n):  # from −ΛΣ to I − ΣΛ
                rest[i, i] += 1
                for j in range(i):
                    rest[i, j], rest[j, i] = rest[j, i], rest[i, j]
            self.add_precision_times(1, rest, R)
        return alpha, precision, by_noise

    cdef void add_precision_times(
        self, double sign, const double[:, ::1] matrix, double[:, ::1] out
    ) noexcept nogil:
        cdef Py_ssize_t i, a, b, n = self.n
        cdef double* row = &self.column[0]
        for i in range(self.pairs.shape[0]):
            a, b = self.pairs[i, 0], self.pairs[i, 1]
            rescale(1, &matrix[a, 0], row, n)
            if b >= 0:
                axpy(-1, &matrix[b, 0], row, n)
                axpy(-sign * self.tau[i], row, &out[b, 0], n)
            axpy(sign * self.tau[i], row, &out[a, 0], n)


cdef inline void matched_site(
    double mean,
    double variance,
    double outcome,
    double scale,
    double lean,
    double lapse,
    double* tau,
    double* nu,
) noexcept nogil:
    """Find the site that gives a normal gap the moments that an answer gives it."""
    cdef double slope, curvature
    match_moments(scale * mean + lean, scale * scale * variance, outcome, lapse, &slope, &curvature)
    slope, curvature = scale * slope, scale * scale * curvature
    cdef double rest = 1 - curvature * variance
    tau[0], nu[0] = curvature / rest, (slope + curvature * mean) / rest


def answer_sites(
    const double[::1] mean not None,
    const double[::1] variance not None,
    const double[::1] outcomes not None,
    const double[::1] scale not None,
    const double[::1] lean not None,
    double lapse,
):
    """Return τ and ν for answers about gaps with these moments, each on its own.

    `scale` is an answer's reliability over the judge's noise.
    """
    cdef Py_ssize_t i, m = mean.shape[0]
    if not variance.shape[0] == outcomes.shape[0] == scale.shape[0] == lean.shape[0] == m:
        raise ValueError("the arrays of the observations do not match in shape")
    cdef double[::1] tau = np.empty(m), nu = np.empty(m)
    for i in range(m):
        matched_site(mean[i], variance[i], outcomes[i], scale[i], lean[i], lapse, &tau[i], &nu[i])
    return tau.base, nu.base


def log_chances(
    const double[::1] mean not None,
    const double[::1] variance not None,
    const double[::1] outcomes not None,
    const double[::1] sides not None,
    const double[::1] scales not None,
    const double[::1] leans not None,
    double lapse,
):
    """Return the log probability of one rater's answers, for each scale (rows) and lean."""
    cdef Py_ssize_t i, j, k, m = mean.shape[0]
    if not variance.shape[0] == outcomes.shape[0] == sides.shape[0] == m:
        raise ValueError("the arrays of the observations do not match in shape")
    cdef double[:, ::1] total = np.zeros((scales.shape[0], leans.shape[0]))
    cdef double seen, unsure
    with nogil:
        for i in range(m):
            for j in range(scales.shape[0]):
                unsure = scales[j] * scales[j] * variance[i]
                for k in range(leans.shape[0]):
                    seen = scales[j] * mean[i] + leans[k] * sides[i]
                    total[j, k] += log(outcome_chance(seen, unsure, outcomes[i], lapse) + 1e-300)
    return total.base
