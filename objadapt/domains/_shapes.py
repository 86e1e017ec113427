"""The spheres, the simplex and the ball."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from objadapt._core.duels.geometry import Geometry, Shape
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, check_real
from objadapt.domains._base import Domain


class _Surface(Domain):
    """A domain on which only the direction of the weights counts."""

    _shape: ClassVar[Shape]

    def __init__(self, k: int | Iterable[str]) -> None:
        super().__init__(k, fewest=2)
        ones = np.ones(self.k)
        low = -ones if self._shape == Shape.SPHERE else 0 * ones
        self._geometry = Geometry(self._shape, low, ones, 0 * ones)


@storable("Sphere")
class Sphere(_Surface):
    """Weights of either sign with Euclidean length 1: the arms of DL²M.

    Parameters
    ----------
    k : int or list of str
        The number of weights, at least 2, or their names.
    """

    _shape = Shape.SPHERE
    _rule = "the weights must have length 1, so divide them by their norm"

    def _sample_unit(self, rng: np.random.Generator, n: int) -> FloatArray:
        return rng.standard_normal((n, self.k))


@storable("PositiveSphere")
class PositiveSphere(_Surface):
    """Non-negative weights with Euclidean length 1, for a sum of losses without a regulariser.

    Parameters
    ----------
    k : int or list of str
        The number of weights, at least 2, or their names.
    """

    _shape = Shape.POSITIVE_SPHERE
    _rule = "no weight may be negative and they must have length 1, so divide them by their norm"

    def _sample_unit(self, rng: np.random.Generator, n: int) -> FloatArray:
        return np.abs(rng.standard_normal((n, self.k)))


@storable("Simplex")
class Simplex(_Surface):
    """Non-negative weights that sum to 1.

    Parameters
    ----------
    k : int or list of str
        The number of weights, at least 2, or their names.
    """

    _shape = Shape.SIMPLEX
    _rule = "no weight may be negative and they must sum to 1, so divide them by their sum"

    def _sample_unit(self, rng: np.random.Generator, n: int) -> FloatArray:
        return rng.dirichlet(np.ones(self.k), n)


@storable("ShiftedBall")
class ShiftedBall(Domain):
    """Weights within `radius` of (radius, ..., radius), for a sum of losses with a regulariser.

    Parameters
    ----------
    k : int or list of str
        The number of weights, or their names.
    radius : float
        R in Ding and Zhou's |w − R·1| ≤ R. Each weight lies between 0 and 2R.
    """

    _rule = "the weights must lie within the radius of (radius, ..., radius)"

    def __init__(self, k: int | Iterable[str], radius: float = 1.0) -> None:
        super().__init__(k, fewest=1)
        self.radius = check_real("radius", radius, low=0, high=1e300, strict=True)
        zeros = np.zeros(self.k)
        self._geometry = Geometry(Shape.BALL, zeros, zeros + 2 * self.radius, zeros)

    def _sample_unit(self, rng: np.random.Generator, n: int) -> FloatArray:
        # Dropping two coordinates of a uniform point on a sphere leaves one uniform in a ball.
        points = rng.standard_normal((n, self.k + 2))
        return 0.5 + points[:, : self.k] / (2 * np.linalg.norm(points, axis=1, keepdims=True))

    def _arguments(self) -> list[str]:
        return [*super()._arguments(), f"radius={self.radius!r}"]

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "radius": self.radius}
