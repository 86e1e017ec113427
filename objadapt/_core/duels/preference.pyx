"""The hot loops of fitting the preference Gaussian process.

Duel i observes the gap f(arms[first[i]]) − f(arms[second[i]]). The posterior is kept over these
gaps, so repeated arms cost nothing and no matrix needs to be invertible.
"""

from scipy.linalg.cython_blas cimport dgemm

from ..shared.dense cimport combine_rows, rescale
from .probit cimport match_moments
from ..shared.simd cimport axpy

import numpy as np

cdef enum:
    BLOCK = 32  # sites whose rank-one updates reach the covariance as one matrix product


cdef int check(bint condition) except -1:
    if not condition:
        raise ValueError("the arrays of the preference model do not match in shape")
    return 0


cdef int check_pairs(const Py_ssize_t[:, ::1] pairs, Py_ssize_t n_arms) except -1:
    cdef Py_ssize_t i
    check(pairs.shape[1] == 2 and pairs.shape[0] > 0)
    for i in range(pairs.shape[0]):
        check(0 <= pairs[i, 0] < n_arms and 0 <= pairs[i, 1] < n_arms)
    return 0


def gap_covariance(const double[:, ::1] arms not None, const Py_ssize_t[:, ::1] pairs not None):
    """Return the unit RBF kernel between the arms, and the covariance that it gives the gaps."""
    cdef Py_ssize_t i, j, m = arms.shape[0], n = pairs.shape[0], k = arms.shape[1]
    check_pairs(pairs, m)
    check(k > 0)
    kernel, covariance = np.empty((m, m)), np.empty((n, n))
    cdef double[:, ::1] E = kernel, K = covariance
    cdef const double* a
    cdef const double* b
    with nogil:
        for i in range(m):
            for j in range(i + 1):
                E[i, j] = E[j, i] = rbf(&arms[i, 0], &arms[j, 0], k)
        for i in range(n):
            a, b = &E[pairs[i, 0], 0], &E[pairs[i, 1], 0]
            for j in range(i + 1):
                K[i, j] = K[j, i] = (
                    (a[pairs[j, 0]] - b[pairs[j, 0]]) - (a[pairs[j, 1]] - b[pairs[j, 1]])
                )
    return kernel, covariance


def length_gradient(
    const double[:, ::1] arms not None,
    const Py_ssize_t[:, ::1] pairs not None,
    const double[:, ::1] kernel not None,
    const double[:, ::1] W not None,
):
    """Differentiate ½⟨W, covariance⟩, for a symmetric W, by the log of each column's scale."""
    cdef Py_ssize_t i, j, d, m = arms.shape[0], n = pairs.shape[0], k = arms.shape[1]
    check_pairs(pairs, m)
    check(kernel.shape[0] == kernel.shape[1] == m and W.shape[0] == W.shape[1] == n)
    gradient = np.zeros(k)
    cdef double[::1] g = gradient
    cdef double[:, ::1] by_arm = np.zeros((m, m))
    cdef double weight
    with nogil:
        for i in range(n):
            for j in range(n):
                by_arm[pairs[i, 0], pairs[j, 0]] += W[i, j]
                by_arm[pairs[i, 0], pairs[j, 1]] -= W[i, j]
                by_arm[pairs[i, 1], pairs[j, 0]] -= W[i, j]
                by_arm[pairs[i, 1], pairs[j, 1]] += W[i, j]
        for i in range(m):
            for j in range(i):
                weight = by_arm[i, j] * kernel[i, j]
                for d in range(k):
                    g[d] -= weight * (arms[i, d] - arms[j, d]) * (arms[i, d] - arms[j, d])
    return gradient


cdef void refine_site(
    double mean, double variance, double outcome, double lapse, double* tau, double* nu
) noexcept nogil:
    """Replace one site so that the marginal has the moments of cavity × likelihood."""
    cdef double slope, curvature, rest = 1 - tau[0] * variance
    if variance <= 0 or rest <= 1e-12:
        return
    mean, variance = (mean - variance * nu[0]) / rest, variance / rest
    match_moments(mean, variance, outcome, lapse, &slope, &curvature)
    rest = 1 - curvature * variance
    tau[0], nu[0] = curvature / rest, (slope + curvature * mean) / rest


def sweep(
    double[::1] mean not None,
    double[:, ::1] covariance not None,
    double[::1] tau not None,
    double[::1] nu not None,
    const double[::1] outcomes,
    double lapse,
):
    """Pass once over the sites exp(−½τf² + νf) of expectation propagation, in place.

    With `outcomes`, refine each site of a posterior that holds them. With None, multiply the sites
    as they are into a prior.
    """
    cdef Py_ssize_t i, j, held = 0, n = mean.shape[0]
    cdef bint refine = outcomes is not None
    check(0 < n == covariance.shape[0] == covariance.shape[1] == tau.shape[0] == nu.shape[0])
    check(not refine or outcomes.shape[0] == n)
    cdef double[:, :, ::1] panels = np.empty((2, BLOCK, n))
    cdef double[BLOCK] mix
    cdef double* column
    cdef double d_tau, d_nu, scale, one = 1
    cdef int size = <int>n, rank
    with nogil:
        for i in range(n):
            # Row i of the covariance, with the updates that are still held back.
            column = &panels[0, held, 0]
            if held:
                for j in range(held):
                    mix[j] = panels[1, j, i]
                combine_rows(&panels[0, 0, 0], held, n, mix, column)
                axpy(1, &covariance[i, 0], column, n)
            else:
                rescale(1, &covariance[i, 0], column, n)
            d_tau, d_nu = tau[i], nu[i]
            if refine:
                refine_site(mean[i], column[i], outcomes[i], lapse, &tau[i], &nu[i])
                d_tau, d_nu = tau[i] - d_tau, nu[i] - d_nu
            scale = 1 / (1 + d_tau * column[i])
            axpy((d_nu - d_tau * mean[i]) * scale, column, &mean[0], n)
            rescale(-d_tau * scale, column, &panels[1, held, 0], n)
            held += 1
            if held == BLOCK or i == n - 1:
                rank, held = <int>held, 0
                dgemm(
                    b"N", b"T", &size, &size, &rank, &one, &panels[0, 0, 0], &size,
                    &panels[1, 0, 0], &size, &one, &covariance[0, 0], &size,
                )


def features(
    const double[:, ::1] points not None,
    const double[::1] scale not None,
    const double[:, ::1] arms not None,
):
    """Return (z, z², RBF between scale·z and each arm) for each row z of `points`."""
    cdef Py_ssize_t p, d, j, k = scale.shape[0]
    check(0 < k == points.shape[1] == arms.shape[1])
    cdef double[:, ::1] out = np.empty((points.shape[0], 2 * k + arms.shape[0]))
    cdef double[::1] scaled = np.empty(k)
    with nogil:
        for p in range(points.shape[0]):
            for d in range(k):
                out[p, d], out[p, k + d] = points[p, d], points[p, d] * points[p, d]
                scaled[d] = scale[d] * points[p, d]
            for j in range(arms.shape[0]):
                out[p, 2 * k + j] = rbf(&scaled[0], &arms[j, 0], k)
    return out.base
