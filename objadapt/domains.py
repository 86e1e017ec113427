"""Domains: where the weights live."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from objadapt._core.duels.geometry import Geometry, Shape
from objadapt._data.arrays import as_floats
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, check_count, check_real

__all__ = ["Box", "Domain", "PositiveSphere", "ShiftedBall", "Simplex", "Sphere"]

Weights: TypeAlias = ArrayLike | Mapping[str, float]

_MAX_WEIGHTS = 10_000  # DL²M holds three K×K matrices, 2.4 GB at this size


class Domain(ABC):
    """What the five domains have in common.

    Attributes
    ----------
    k : int
        The number of weights.
    names : tuple of str
        Their names: w1, w2, ... unless others were given.
    """

    _rule: ClassVar[str]
    _geometry: Geometry

    def __init__(self, k: int | Iterable[str], *, fewest: int) -> None:
        self.names = _names(k, fewest)
        self.k = len(self.names)

    @property
    def center(self) -> FloatArray:
        """The middle of the domain, and (1, ..., 1)/√k on the spheres."""
        return self._geometry.from_unit(np.full((1, self.k), 0.5))[0]

    def checked(self, weights: Weights, name: str = "weights") -> FloatArray:
        """Return `weights` as a new array, or raise if they are outside the domain.

        Parameters
        ----------
        weights : array-like of shape (k,), or a dict or Series by name
            One point.
        name : str
            What an error message calls the argument.
        """
        array = self._as_point(weights, name)
        if not self._geometry.to_arms(array[None])[1][0]:
            shown = np.array2string(array, separator=", ", threshold=12, max_line_width=1000)
            raise ValueError(f"{name} = {shown} is outside {self!r}: {self._rule}")
        return array.copy()

    def contains(self, weights: Weights) -> bool:
        """Tell whether `weights` are k finite numbers inside the domain, to within 1e-6."""
        try:
            self.checked(weights)
        except (TypeError, ValueError):
            return False
        return True

    def params(self, weights: Weights) -> dict[str, float]:
        """Return `weights` as a dict by name."""
        return dict(zip(self.names, self._as_point(weights, "weights").tolist(), strict=True))

    def sample(self, rng: np.random.Generator, n: int) -> FloatArray:
        """Return `n` rows of weights drawn uniformly, in the logarithm on a log range."""
        return self._geometry.from_unit(self._sample_unit(rng, check_count("n", n, low=0)))

    def to_unit(self, weights: ArrayLike) -> FloatArray:
        """Return one point, or rows of them, in the coordinates in which distances are measured.

        These run from 0 to 1 over a ball or a box, in the logarithm on a log range. On the spheres
        and the simplex they are the weights themselves.
        """
        array = as_floats("weights", weights, ndim=(1, 2))
        return self._geometry.to_unit(np.atleast_2d(array)).reshape(array.shape)

    def _as_point(self, weights: Any, name: str) -> FloatArray:
        # A Series with the default index has keys too, but is a plain sequence.
        keys = list(weights.keys()) if hasattr(weights, "keys") else []
        if isinstance(weights, Mapping) or any(isinstance(key, str) for key in keys):
            if set(keys) != set(self.names):
                raise ValueError(f"{name} has the names {keys}; give exactly {list(self.names)}")
            weights = [weights[key] for key in self.names]
        array = as_floats(name, weights, ndim=1)
        if len(array) != self.k:
            raise ValueError(f"{name} has {len(array)} values; the domain has {self.k} weights")
        return array

    @abstractmethod
    def _sample_unit(self, rng: np.random.Generator, n: int) -> FloatArray: ...

    def _arguments(self) -> list[str]:
        named = self.names != _names(self.k, 1)
        return [repr(list(self.names) if named else self.k)]

    def __getstate__(self) -> dict[str, Any]:
        return {"k": list(self.names)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, **state)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.__getstate__() == self.__getstate__()

    def __hash__(self) -> int:
        return hash((type(self), self.names))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._arguments())})"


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


@storable("Box")
class Box(Domain):
    """Each weight in its own range.

    Parameters
    ----------
    bounds : list of (low, high), or dict of name to (low, high)
        The ranges, ends included.
    log : bool or list of str
        Search all ranges, or the named ones, in the logarithm. Use it where a range spans orders
        of magnitude.

    Attributes
    ----------
    low, high, log : ndarray of shape (k,)
        The ends of each range, and whether it is logarithmic.
    """

    _rule = "each weight must lie in its range"

    def __init__(
        self,
        bounds: ArrayLike | Mapping[str, Sequence[float]],
        log: bool | Iterable[str] = False,
    ) -> None:
        named = isinstance(bounds, Mapping)
        ends = as_floats("bounds", list(bounds.values()) if isinstance(bounds, Mapping) else bounds)
        if ends.ndim != 2 or ends.shape[1] != 2 or not len(ends):
            raise ValueError(f"bounds must be one (low, high) pair for each weight; got {bounds!r}")
        super().__init__(bounds if named else len(ends), fewest=1)  # type: ignore[arg-type]
        self.low, self.high = ends[:, 0].copy(), ends[:, 1].copy()
        self.log = _log_mask(log, self.names)
        for name, (low, high), logged in zip(self.names, ends.tolist(), self.log, strict=True):
            _check_range(name, low, high, logged)
        for array in (self.low, self.high, self.log):
            array.flags.writeable = False
        self._geometry = Geometry(Shape.BOX, self.low, self.high, self.log)

    def _sample_unit(self, rng: np.random.Generator, n: int) -> FloatArray:
        return rng.random((n, self.k))

    def _arguments(self) -> list[str]:
        state = self.__getstate__()
        bounds = state["bounds"]
        shown = [repr(list(bounds.values()) if self.names == _names(self.k, 1) else bounds)]
        if self.log.any():
            shown.append(f"log={True if self.log.all() else state['log']!r}")
        return shown

    def __getstate__(self) -> dict[str, Any]:
        ends = zip(self.low.tolist(), self.high.tolist(), strict=True)
        return {
            "bounds": dict(zip(self.names, ends, strict=True)),
            "log": [name for name, logged in zip(self.names, self.log, strict=True) if logged],
        }

    def __eq__(self, other: object) -> bool:
        # Dicts compare without their order, but the order of the weights matters.
        return isinstance(other, Box) and other.names == self.names and super().__eq__(other)

    __hash__ = Domain.__hash__


def geometry_of(domain: Domain) -> Geometry:
    """Return the compiled maps between weights, unit coordinates and arms, which samplers use."""
    return domain._geometry


def _names(k: Any, fewest: int) -> tuple[str, ...]:
    if isinstance(k, str) or not isinstance(k, Iterable):
        count = check_count("k, the number of weights,", k, low=fewest, high=_MAX_WEIGHTS)
        return tuple(f"w{i + 1}" for i in range(count))
    if isinstance(k, set | frozenset):
        raise TypeError("the weights' names need an order; give a list, not a set")
    names = tuple(k)
    if not all(isinstance(name, str) and name for name in names):
        raise TypeError(f"the weights' names must be non-empty strings; got {list(names)}")
    if len(set(names)) < len(names):
        raise ValueError(f"the weights' names must differ; got {list(names)}")
    check_count("the number of weights", len(names), low=fewest, high=_MAX_WEIGHTS)
    return tuple(map(str, names))


def _log_mask(log: Any, names: tuple[str, ...]) -> np.ndarray[Any, np.dtype[np.bool_]]:
    if isinstance(log, bool | np.bool_):
        return np.full(len(names), log)
    if not isinstance(log, Iterable):
        raise TypeError(f"log must be a bool or a list of names; got {log!r}")
    chosen = [log] if isinstance(log, str) else list(log)
    if len(chosen) == len(names) and all(isinstance(flag, bool | np.bool_) for flag in chosen):
        return np.array(chosen)
    if unknown := [name for name in chosen if name not in names]:
        raise ValueError(f"log names {unknown}, but the weights are {list(names)}")
    return np.array([name in chosen for name in names])


def _check_range(name: str, low: float, high: float, logged: bool) -> None:
    where = f"the range ({low:g}, {high:g}) of {name!r}"
    if low >= high:
        raise ValueError(f"{where} is {'empty' if low == high else 'reversed'}; give low < high")
    if logged and low <= 0:
        raise ValueError(f"{where} is a log range that touches 0; give low > 0, or drop the log")
    if not 1e-9 * max(abs(low), abs(high)) < high - low < np.inf:
        raise ValueError(f"{where} is too narrow or too wide to search in float64; rescale it")
