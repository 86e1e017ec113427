"""What is believed about a study before its first run.

In coordinates z that are 0 at the first guess, the expected value of a run is

    f(z) = Σ (slopeᵢ·zᵢ − curvatureᵢ·zᵢ² + ownᵢ(zᵢ)) + wiggle(z),

and the run itself has the value f(z) + luck. The bowl says that a best point exists and that values
fall away from it, which a few dozen answers cannot show. The smooth random functions bend it: one
for each weight alone, as for a plateau that ends in a cliff, and one for all together.

The sizes of these parts are unknown too. They start at the typical values below, and move along a
few directions, each under a standard normal prior.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from objadapt._utils.validation import FloatArray

# Typical sizes at four weights, where f has an sd of about 1 over the domain. These and the doubts
# were chosen on simulated and real problems: see docs/samplers.md.
_CURVATURE = 0.14
_SLOPE = 1.2  # over the curvature: at 2, the bowl's peak is as far away as a random point
_BEND = 0.3  # the curvature's own sd, over its mean
_OWN, _OWN_LENGTH = 0.3, 0.6
_WIGGLE, _WIGGLE_LENGTH = 0.5, 0.65
_LUCK = 0.12
_NOISE = 0.07  # of the judge


class Hyperprior:
    """A log-normal prior on the sizes that `Prior` takes, the luck's variance and the judge's."""

    def __init__(self, ordered: NDArray[np.bool_]) -> None:
        self._k = k = len(ordered)
        row, share = self._row, (4 / k) ** 0.5
        curvature = _CURVATURE * share * ordered  # choices have no order, and so no bowl
        self._typical = row(
            slope=(_SLOPE * curvature) ** 2,
            bend=(_BEND * curvature) ** 2,
            own=(_OWN * share) ** 2,
            reach=1 / (4 * _OWN_LENGTH**2),
            joint=1 / (4 * k * _WIGGLE_LENGTH**2),
            wiggle=_WIGGLE**2,
            curvature=curvature,
            luck=_LUCK**2,
            noise=_NOISE**2,
        )
        each = np.eye(k)
        # Each is a doubt, the sd of a logarithm, times the powers in which it enters the sizes.
        self.directions = np.array([
            0.65 * row(slope=2, bend=2, own=2, wiggle=2, curvature=1),  # all of f
            0.9 * row(slope=2, bend=2, curvature=1),  # the bowl
            0.5 * row(slope=2),  # the distance to its peak
            1.0 * row(wiggle=2),
            0.65 * row(joint=2),
            1.0 * row(own=2),
            0.65 * row(reach=2),
            1.0 * row(luck=2),
            1.2 * row(noise=2),
            0.5 * row(own=2, wiggle=2, luck=2, noise=2),  # all that is not the bowl
            *(0.7 * row(slope=2 * e, bend=2 * e, own=2 * e, joint=e, curvature=e) for e in each),
            *(0.3 * row(own=2 * e) for e in each),
            *(0.3 * row(reach=2 * e, joint=2 * e) for e in each),
        ])  # fmt: skip

    def sizes(self, place: FloatArray) -> FloatArray:
        """Return the sizes after so many standard deviations along each direction."""
        return self._typical * np.exp(place @ self.directions)

    def _row(self, **parts: ArrayLike) -> FloatArray:
        counts = dict.fromkeys(("slope", "bend", "own", "reach", "joint"), self._k)
        counts |= {"wiggle": 1, "curvature": self._k, "luck": 1, "noise": 1}
        return np.concatenate([np.full(n, parts.get(name, 0.0)) for name, n in counts.items()])
