"""What every domain offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from objadapt._core.duels.geometry import Geometry
from objadapt._data.arrays import as_floats
from objadapt._utils.validation import FloatArray, check_count

Weights: TypeAlias = ArrayLike | Mapping[str, Any]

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
        self.names = weight_names(k, fewest)
        self.k = len(self.names)

    @property
    def center(self) -> FloatArray:
        """The middle of the domain, and (1, ..., 1)/√k on the spheres."""
        return self._from_unit(np.full((1, self.k), 0.5))[0]

    def checked(self, weights: Weights, name: str = "weights") -> FloatArray:
        """Return `weights` as a new array, or raise if they are outside the domain.

        Parameters
        ----------
        weights : array-like of shape (k,), or a dict or Series by name
            One point. By name, a `Choice` is given as itself; in an array, by its index.
        name : str
            What an error message calls the argument.
        """
        array = self._as_point(weights, name)
        if not self._inside(array[None])[0]:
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

    def params(self, weights: Weights) -> dict[str, Any]:
        """Return `weights` as a dict by name: floats, and a box's integers and choices."""
        return dict(zip(self.names, self._as_point(weights, "weights").tolist(), strict=True))

    def sample(self, rng: np.random.Generator, n: int) -> FloatArray:
        """Return `n` rows of weights drawn uniformly, in the logarithm on a log range."""
        return self._from_unit(self._sample_unit(rng, check_count("n", n, low=0)))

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
            weights = self._in_order(weights, name)
        array = as_floats(name, weights, ndim=1)
        if len(array) != self.k:
            raise ValueError(f"{name} has {len(array)} values; the domain has {self.k} weights")
        return array

    def _in_order(self, params: Any, name: str) -> list[Any]:
        return [params[key] for key in self.names]

    def _inside(self, rows: FloatArray) -> NDArray[np.bool_]:
        return self._geometry.to_arms(rows)[1]

    def _from_unit(self, units: FloatArray) -> FloatArray:
        return self._geometry.from_unit(units)

    @abstractmethod
    def _sample_unit(self, rng: np.random.Generator, n: int) -> FloatArray: ...

    def _arguments(self) -> list[str]:
        named = self.names != weight_names(self.k, 1)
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


def weight_names(k: Any, fewest: int) -> tuple[str, ...]:
    """Check a list of names, or make up `k` of them."""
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
