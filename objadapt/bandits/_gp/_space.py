"""The coordinates in which the Gaussian process sees a domain."""

from typing import NamedTuple

import numpy as np

from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.domains import Choice, Domain
from objadapt.domains.coordinates import discrete_weights, from_unit, geometry_of, inside

_DOUBT = 0.7  # the first guess at the optimum lies this far from the start towards the centre
_CHOICE_GAP = 2.0  # two choices differ as much as the quartiles of a range, and a little more
_MANY_STEPS = 16  # an integer with more steps than this is climbed as a float, and then rounded
_SURPRISE = 3.0  # the sd of what a run far outside the domain adds to the value at its edge


class Places(NamedTuple):
    """Points of the domain. One that stands for weights outside has a value of its own too."""

    points: FloatArray
    surprise: FloatArray  # the sd of that value, and 0 inside

    def take(self, rows: IndexArray | list[int]) -> "Places":
        """Return some of the places."""
        return Places(self.points[rows], self.surprise[rows])

    def shared_surprise(self, other: "Places") -> FloatArray | float:
        """Return the covariance of those values, which only the same weights share."""
        if not (self.surprise.any() and other.surprise.any()):
            return 0.0
        same = self.surprise[:, None] == other.surprise
        for ours, theirs in zip(self.points.T, other.points.T, strict=True):
            same &= ours[:, None] == theirs
        return same * other.surprise**2


class Space:
    """Coordinates in standard deviations of a uniform draw, with 0 at the first guess."""

    def __init__(self, domain: Domain, start: FloatArray) -> None:
        self.domain, self.k, self.geometry = domain, domain.k, geometry_of(domain)
        draws = self.geometry.to_unit(domain.sample(np.random.default_rng(0), 256))
        self.spread = np.full(self.k, np.sqrt(draws.var(axis=0).mean()))
        self.origin = (1 - _DOUBT) * domain.to_unit(start) + _DOUBT * domain.to_unit(domain.center)
        self.cap = np.full(self.k, np.inf)  # on the squared distance along each coordinate
        self.movable = np.ones(self.k)
        for i, entry in discrete_weights(domain).items():
            if isinstance(entry, Choice):
                self.cap[i] = _CHOICE_GAP**2
                self.spread[i] = 1 / (len(entry.choices) * _CHOICE_GAP)
            self.movable[i] = not isinstance(entry, Choice) and entry.high - entry.low > _MANY_STEPS
        self.ordered = np.isinf(self.cap)

    def points(self, weights: FloatArray) -> FloatArray:
        """Return the coordinates of rows of weights."""
        return (self.geometry.to_unit(weights) - self.origin) / self.spread

    def weights(self, points: FloatArray) -> FloatArray:
        """Return the weights in the domain that are nearest to each row of coordinates."""
        return from_unit(self.domain, self.origin + self.spread * points)

    def places(self, weights: FloatArray) -> Places:
        """Place rows of weights, which may lie outside the domain."""
        points, surprise = self.points(weights), np.zeros(len(weights))
        if (outside := ~inside(self.domain, weights)).any():
            # On a log range, 0 is at −∞ and a negative weight has no logarithm.
            far = np.nan_to_num(points[outside], nan=-2e6).clip(-2e6, 2e6)
            far[np.isneginf(points[outside])] /= 2
            points[outside] = self.points(self.weights(far))
            beyond = np.linalg.norm(far - points[outside], axis=1)
            surprise[outside] = _SURPRISE * beyond / (beyond + 3)
        return Places(points, surprise)

    def around(
        self, centres: FloatArray, sizes: FloatArray, rng: np.random.Generator
    ) -> FloatArray:
        """Return weights a normal step of each size away from the centres."""
        points = centres + sizes[:, None] * rng.standard_normal((len(sizes), self.k))
        if not self.movable.all():
            # A short step would never change a choice or a small integer, so some are drawn anew.
            fixed = self.movable == 0
            redrawn = fixed & (rng.random(points.shape) < 1 / (1 + fixed.sum()))
            points = np.where(self.ordered, points, centres)
            points = np.where(redrawn, self.points(self.domain.sample(rng, len(sizes))), points)
        return self.weights(points)
