"""A Gaussian process over the value of an arm, fitted to duels by expectation propagation (EP).

In units of the judge's noise, and in coordinates z that are 0 at the start, the prior is

    f(z) = Σ (slopeᵢ·zᵢ − curvatureᵢ·zᵢ²) + wiggle·g(z),

with normal slopes and curvatures and a unit RBF process g. The bowl says that a best point exists
and that values fall away from it, which a few dozen answers cannot show; g bends the bowl where
the answers demand it.
"""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from objadapt._core.duels import preference
from objadapt._core.duels.acquisition import Gain
from objadapt._utils.validation import FloatArray, IndexArray

LAPSE = 0.025  # the share of answers taken to be slips, so that one cannot wreck the fit
_BEND = 0.3  # the relative spread of each curvature
_LOOK_NOISE = 0.3  # below the true 1: a duel also teaches about arms other than its own two
_N_STEPS = 6  # on the hyperparameters; their prior keeps the optimum near


class Prior(NamedTuple):
    """The prior at one setting of the hyperparameters."""

    mean: FloatArray  # of the coefficients of (z, z²)
    variance: FloatArray
    wiggle: float  # the variance of the RBF part
    scale: FloatArray  # its inverse length scales

    @classmethod
    def at(cls, logs: FloatArray) -> Self:
        """Read the logs of sharpness, slope, wiggle, length, and each weight's relevance."""
        values = np.exp(logs)
        sharpness, slope, wiggle, length = values[:4].tolist()
        curvature = sharpness * values[4:] ** 2
        return cls(
            mean=np.concatenate([0 * curvature, -curvature]),
            variance=np.concatenate([slope * curvature, _BEND * curvature]) ** 2,
            wiggle=(sharpness * wiggle) ** 2,
            scale=values[4:] / length,
        )


def hyperprior(k: int) -> tuple[FloatArray, FloatArray]:
    """Return the centre and the standard deviation of the normal prior on `Prior.at`'s logs."""
    # A slope of 2 puts the bowl's peak about as far from the start as a random point is.
    centre = np.log([3.0, 2.0, 1.2, 1.2 * k**0.5, *[1.0] * k])
    return centre, np.array([1.2, 0.4, 1.0, 0.5, *[0.35] * k])


class Duels:
    """Points, and the pairs of them whose gaps f(first) − f(second) were judged."""

    def __init__(self, arms: FloatArray, pairs: IndexArray) -> None:
        self.arms, self.pairs = arms, pairs
        powers = np.concatenate([arms, arms**2], axis=1)
        self.powers = powers[pairs[:, 0]] - powers[pairs[:, 1]]


class Posterior:
    """A prior, times one site exp(−½τ·gap² + ν·gap) for each duel."""

    def __init__(self, prior: Prior, duels: Duels, tau: FloatArray, nu: FloatArray) -> None:
        self.prior, self.duels, self.tau, self.nu = prior, duels, tau.copy(), nu.copy()
        self._scaled = duels.arms * prior.scale
        self._kernel, self._rbf = preference.gap_covariance(self._scaled, duels.pairs)
        self.mean = duels.powers @ prior.mean
        self.covariance = (duels.powers * prior.variance) @ duels.powers.T
        self.covariance += prior.wiggle * self._rbf
        preference.sweep(self.mean, self.covariance, self.tau, self.nu, None, 0)

    def refine(self, outcomes: FloatArray) -> None:
        """Run one sweep of EP. All sweeps must come before the first prediction."""
        preference.sweep(self.mean, self.covariance, self.tau, self.nu, outcomes, LAPSE)

    def evidence_gradient(self) -> FloatArray:
        """Differentiate EP's log evidence by `Prior.at`'s logs."""
        prior, powers, k = self.prior, self.duels.powers, len(self.prior.scale)
        alpha = self._alpha()
        W = alpha * alpha[:, None] - self._precision()
        by_sd = prior.variance * ((W @ powers) * powers).sum(axis=0)
        by_size = by_sd + prior.mean * (alpha @ powers)
        by_curvature = by_size[:k] + by_size[k:]
        by_wiggle = prior.wiggle * np.vdot(W, self._rbf)
        by_scale = preference.length_gradient(self._scaled, self.duels.pairs, self._kernel, W)
        by_scale *= prior.wiggle
        shared = [by_curvature.sum() + by_wiggle, by_sd[:k].sum(), by_wiggle, -by_scale.sum()]
        return np.concatenate([shared, 2 * by_curvature + by_scale])

    def values(self, points: FloatArray) -> FloatArray:
        """Return the posterior mean at each row."""
        # Not a matrix product, whose rounding would depend on the other rows.
        return (self._features(points) * self._coefficients).sum(axis=1)

    def supposing(self, points: FloatArray, gaps: FloatArray) -> "Posterior":
        """Return the posterior if each point were seen to lead the first one by its gap."""
        new = len(self.duels.arms) + np.arange(len(points))
        pairs = np.concatenate([self.duels.pairs, np.column_stack([new, 0 * new + new[0]])])
        duels = Duels(np.concatenate([self.duels.arms, points]), pairs)
        tau = np.concatenate([self.tau, np.ones(len(points))])
        return Posterior(self.prior, duels, tau, np.concatenate([self.nu, gaps]))

    def gain_over(self, opponent: int) -> Gain:
        """Return the expected gain from a duel with the arm of that index."""
        n_powers = len(self.prior.mean)
        quadratic = -self._loadings.T @ self._precision() @ self._loadings
        quadratic[np.diag_indices(n_powers)] += self.prior.variance
        linear = np.zeros(len(quadratic))
        linear[n_powers + opponent] = -2 * self.prior.wiggle
        base = self._features(self.duels.arms[[opponent]])[0]
        return Gain(
            self._scaled, self.prior.scale, base, self._coefficients, linear, quadratic, _LOOK_NOISE
        )

    # A value with prior covariances c to the gaps gains cᵀα in mean, and loses cᵀRc in variance.
    def _alpha(self) -> FloatArray:
        return self.nu - self.tau * self.mean

    def _precision(self) -> FloatArray:
        R = self.covariance * -self.tau * self.tau[:, None]
        R.flat[:: len(R) + 1] += self.tau
        return R

    def _features(self, points: FloatArray) -> FloatArray:
        return preference.features(points, self.prior.scale, self._scaled)

    @cached_property
    def _loadings(self) -> FloatArray:
        """The matrix that turns a point's features into its c."""
        first, second = np.eye(len(self.duels.arms))[self.duels.pairs.T]
        parts = [self.duels.powers * self.prior.variance, self.prior.wiggle * (first - second)]
        return np.concatenate(parts, axis=1)

    @cached_property
    def _coefficients(self) -> FloatArray:
        coefficients = self._alpha() @ self._loadings
        coefficients[: len(self.prior.mean)] += self.prior.mean
        return coefficients


def fit(duels: Duels, outcomes: FloatArray) -> Posterior:
    """Interleave sweeps of EP with steps towards the most probable hyperparameters.

    It always starts from the prior, so the result depends on the answers alone.
    """
    centre, width = hyperprior(duels.arms.shape[1])
    logs, limit, step = centre, width / 2, 0 * width
    posterior = Posterior(Prior.at(logs), duels, 0 * outcomes, 0 * outcomes)
    posterior.refine(outcomes)
    for _ in range(_N_STEPS):
        posterior.refine(outcomes)
        # Newton's step for the hyperprior alone, capped by limits that halve on an overshoot.
        wanted = width**2 * posterior.evidence_gradient() - (logs - centre)
        limit = np.where(wanted * step < 0, np.minimum(limit, np.abs(step)) / 2, 1.15 * limit)
        step = np.minimum(np.maximum(wanted, -limit), limit)
        logs = logs + step
        posterior = Posterior(Prior.at(logs), duels, posterior.tau, posterior.nu)
    posterior.refine(outcomes)
    posterior.refine(outcomes)
    return posterior


def extend(earlier: Posterior, duels: Duels, outcomes: FloatArray) -> Posterior:
    """Fit `duels`, which begin with those of `earlier`, at its hyperparameters."""
    blank = np.zeros(len(outcomes) - len(earlier.tau))
    tau, nu = np.concatenate([earlier.tau, blank]), np.concatenate([earlier.nu, blank])
    posterior = Posterior(earlier.prior, duels, tau, nu)
    for _ in range(3):
        posterior.refine(outcomes)
    return posterior
