"""What a fitted model says about any weights."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from objadapt._core.duels.preference import Prior
from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.bandits._gp._raters import RaterTraits
from objadapt.bandits._gp._space import Places


@dataclass(frozen=True)
class Posterior:
    """A prior, and what was learned about some runs.

    A value with prior covariances c to the runs gains cᵀ·alpha in mean, and loses cᵀ·precision·c in
    variance.
    """

    runs: Places
    arms: IndexArray  # of the runs
    cap: FloatArray
    sizes: FloatArray  # as `Hyperprior` orders them
    level: float  # the variance of a constant in every value, which only numbers show
    alpha: FloatArray
    precision: FloatArray
    traits: RaterTraits

    @property
    def luck(self) -> float:
        """The variance of a run's value about the expected value of its weights."""
        return float(self.sizes[-2])

    @property
    def noise(self) -> float:
        """The variance of the error with which the judge sees the gap between two runs."""
        return float(self.sizes[-1])

    @cached_property
    def prior(self) -> Prior:
        """The prior, seen from the runs."""
        return Prior(self.runs.points, self.cap, self.sizes[:-2], self.level)

    def across(self, places: Places) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the prior mean and variance at each place, and its covariances with the runs."""
        mean, variance, c = self.prior.across(places.points)
        return mean, variance + places.surprise**2, c + places.shared_surprise(self.runs)

    def values(self, places: Places) -> FloatArray:
        """Return the expected value at each place."""
        mean, _, c = self.across(places)
        # Not a matrix product, whose rounding would depend on the other rows.
        return mean + (c * self.alpha).sum(axis=1)

    def marginals(self, places: Places) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the variance of the expected value at each place."""
        mean, variance, c = self.across(places)
        return mean + c @ self.alpha, np.maximum(variance - (c @ self.precision * c).sum(axis=1), 0)

    def joint(
        self, places: Places, arms: IndexArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """Return the mean and the covariance of the expected values at the places.

        Given the arms that lie there, return those of the arms' first runs, luck included.
        """
        mean, covariance = self.prior_moments(places, 0.0 if arms is None else self.luck)
        c = self.across(places)[2]
        if arms is not None:
            known = arms[:, None] == self.arms
            c += self.luck * (known & (known.cumsum(axis=1) == 1))
        return mean + c @ self.alpha, covariance - c @ self.precision @ c.T

    def including(self, places: Places) -> "Posterior":
        """Return the same beliefs, with a further run at each place, of which nothing is known."""
        n, more = len(self.arms), len(places.points)
        precision = np.zeros((n + more, n + more))
        precision[:n, :n] = self.precision
        return replace(
            self,
            runs=Places(*map(np.concatenate, zip(self.runs, places, strict=True))),
            arms=np.concatenate([self.arms, np.full(more, -1)]),
            alpha=np.concatenate([self.alpha, np.zeros(more)]),
            precision=precision,
        )

    def supposing(self, count: int, shifts: FloatArray, blur: float) -> "Posterior":
        """Suppose that each of the last `count` runs was compared with the one before them all.

        Each gap was seen through noise of variance `blur`, at its expectation plus its shift.
        """
        n = len(self.arms)
        gaps = np.eye(n, count, count - n)
        gaps[n - count - 1] = -1
        c = self.prior_moments(self.runs, 0.0)[1] @ gaps
        pulls = gaps - self.precision @ c
        gain = np.linalg.solve(c.T @ pulls + blur * np.eye(count), pulls.T)
        return replace(
            self, alpha=self.alpha + shifts @ gain, precision=self.precision + pulls @ gain
        )

    def prior_moments(self, places: Places, luck: float) -> tuple[FloatArray, FloatArray]:
        """Return the prior mean and covariance at the places, with `luck` in each variance."""
        mean, covariance = Prior(places.points, self.cap, self.sizes[:-2], self.level).moments(luck)
        return mean, covariance + places.shared_surprise(places)
