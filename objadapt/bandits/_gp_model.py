"""A Gaussian process over the value of an arm, fitted to duels by expectation propagation.

In units of the judge's noise, and in coordinates z that are 0 at the start, the prior is

    f(z) = Σ (slopeᵢ·zᵢ − curvatureᵢ·zᵢ²) + wiggle·g(z),

with normal slopes and curvatures and a unit RBF process g. The bowl says that a best point exists
and that values fall away from it, which a few dozen answers cannot show; g bends the bowl where
the answers demand it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from objadapt._core import preference
from objadapt._utils.validation import FloatArray, IndexArray

C = dict(a=3.0, a_sd=1.2, a_pow=0.0, s=1.6, s_sd=0.5, b=2.0, b_sd=1.0, l=1.2, l_sd=0.5, r_sd=0.35, bend=0.4, lapse=0.02, iters=8, noise=1.0, explore=1.0, b_pow=0.0,
         rad=1.0, up=1.0, down=1.0, rmin=0.1, starts=6, steps=10, pool=48, ptau=1.0, mid=0.0, clear=0.5)


@dataclass(frozen=True)
class Prior:
    """The prior for one vector of log hyperparameters."""

    mean: FloatArray  # of the coefficients of (z, z²)
    variance: FloatArray
    wiggle: float  # the variance of the RBF part
    scale: FloatArray  # its inverse length scales

    @classmethod
    def at(cls, logs: FloatArray) -> "Prior":
        """Read the logs of: sharpness, slope, wiggle, length, and each weight's relevance."""
        values = np.exp(logs)
        sharpness, slope, wiggle, length = values[:4].tolist()
        curvature = sharpness * values[4:] ** 2
        return cls(
            mean=np.concatenate([0 * curvature, -curvature]),
            variance=np.concatenate([slope * curvature, C["bend"] * curvature]) ** 2,
            wiggle=(sharpness * wiggle) ** 2,
            scale=values[4:] / length,
        )


def hyperprior(k: int) -> tuple[FloatArray, FloatArray]:
    centre = np.log([C["a"] * (k / 5) ** C["a_pow"], C["s"], C["b"] * (k / 5) ** C["b_pow"], C["l"] * k**0.5, *[1.0] * k])
    return centre, np.array([C["a_sd"], C["s_sd"], C["b_sd"], C["l_sd"], *[C["r_sd"]] * k])


class Posterior:
    """The posterior over the gaps of some duels, given their sites."""

    def __init__(
        self, prior: Prior, arms: FloatArray, pairs: IndexArray, tau: FloatArray, nu: FloatArray
    ) -> None:
        self.prior, self.arms, self.pairs = prior, arms, pairs
        self.tau, self.nu = tau.copy(), nu.copy()
        self._scaled = arms * prior.scale
        powers = np.concatenate([arms, arms**2], axis=1)
        self._powers = powers[pairs[:, 0]] - powers[pairs[:, 1]]
        self._kernel, self._rbf = preference.gap_covariance(self._scaled, pairs)
        self.mean = self._powers @ prior.mean
        self.covariance = (self._powers * prior.variance) @ self._powers.T
        self.covariance += prior.wiggle * self._rbf
        preference.sweep(self.mean, self.covariance, self.tau, self.nu, None, 0)

    def refine(self, outcomes: FloatArray, lapse: float) -> None:
        preference.sweep(self.mean, self.covariance, self.tau, self.nu, outcomes, lapse)

    def _dual(self) -> tuple[FloatArray, FloatArray]:
        """Return α and R = (K + 1/τ)⁻¹: a prediction gains cᵀα in mean and loses cᵀRc in variance."""
        R = self.covariance * -self.tau * self.tau[:, None]
        R.flat[:: len(R) + 1] += self.tau
        return self.nu - self.tau * self.mean, R

    def evidence_gradient(self) -> FloatArray:
        alpha, R = self._dual()
        W = alpha * alpha[:, None] - R
        prior, k = self.prior, len(self.prior.scale)
        by_sd = prior.variance * ((W @ self._powers) * self._powers).sum(axis=0)
        by_curvature = by_sd + prior.mean * (alpha @ self._powers)
        by_curvature = by_curvature[:k] + by_curvature[k:]
        by_wiggle = prior.wiggle * np.vdot(W, self._rbf)
        by_scale = prior.wiggle * preference.length_gradient(self._scaled, self.pairs, self._kernel, W)
        shared = [by_curvature.sum() + by_wiggle, by_sd[:k].sum(), by_wiggle, -by_scale.sum()]
        return np.concatenate([shared, 2 * by_curvature + by_scale])

    def _features(self, points: FloatArray) -> FloatArray:
        rbf = np.exp(-cdist(points * self.prior.scale, self._scaled, "sqeuclidean") / 2)
        return np.concatenate([points, points**2, rbf], axis=1)

    def _loadings(self) -> FloatArray:
        signs = np.zeros((len(self.pairs), len(self.arms)))
        rows = np.arange(len(self.pairs))
        signs[rows, self.pairs[:, 0]] += 1
        signs[rows, self.pairs[:, 1]] -= 1
        return np.concatenate([self._powers * self.prior.variance, self.prior.wiggle * signs], axis=1)

    def _coefficients(self, loadings: FloatArray) -> FloatArray:
        coef = (self.nu - self.tau * self.mean) @ loadings
        coef[: len(self.prior.mean)] += self.prior.mean
        return coef

    def values(self, points: FloatArray) -> FloatArray:
        return (self._features(points) * self._coefficients(self._loadings())).sum(axis=1)

    def extended(self, arms: FloatArray, pairs: IndexArray, tau: FloatArray, gaps: FloatArray) -> "Posterior":
        return Posterior(
            self.prior,
            np.concatenate([self.arms, arms]),
            np.concatenate([self.pairs, len(self.arms) + pairs]),
            np.concatenate([self.tau, tau]),
            np.concatenate([self.nu, tau * gaps]),
        )

    def gain_over(self, opponent: int) -> Callable[[FloatArray], tuple[FloatArray, FloatArray]]:
        loadings, n_powers = self._loadings(), len(self.prior.mean)
        quadratic = -loadings.T @ self._dual()[1] @ loadings
        quadratic[np.diag_indices(n_powers)] += self.prior.variance
        linear = np.zeros(len(quadratic))
        linear[n_powers + opponent] = -2 * self.prior.wiggle
        origin = self._features(self.arms[[opponent]])[0]
        e = C["explore"] ** 2
        model = (self._scaled, self.prior.scale, origin, self._coefficients(loadings), e * linear, e * quadratic, e * C["noise"])
        return lambda points: preference.expected_gain(points, *model)


def fit(arms: FloatArray, pairs: IndexArray, outcomes: FloatArray) -> Posterior:
    centre, width = hyperprior(arms.shape[1])
    logs, limit, step = centre, 0.5 * width, 0 * width
    zeros = np.zeros(len(pairs))
    posterior = Posterior(Prior.at(logs), arms, pairs, zeros, zeros)
    posterior.refine(outcomes, C["lapse"])
    for _ in range(C["iters"]):
        posterior.refine(outcomes, C["lapse"])
        wanted = width**2 * posterior.evidence_gradient() - (logs - centre)
        limit = np.where(wanted * step < 0, np.minimum(limit, np.abs(step)) / 2, limit * 1.1)
        step = np.minimum(np.maximum(wanted, -limit), limit)
        logs = logs + step
        posterior = Posterior(Prior.at(logs), arms, pairs, posterior.tau, posterior.nu)
    for _ in range(2):
        posterior.refine(outcomes, C["lapse"])
    posterior.logs = logs
    return posterior
