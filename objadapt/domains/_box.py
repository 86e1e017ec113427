"""The box: a range, or a list of choices, for each weight."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from objadapt._core.duels.geometry import Geometry, Shape
from objadapt._data.arrays import as_floats
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray
from objadapt.domains._base import Domain, Weights, weight_names
from objadapt.domains._discrete import Choice, Integer

Bound: TypeAlias = tuple[float, float] | Integer | Choice


@storable("Box")
class Box(Domain):
    """Each weight in its own range, or one of its own choices.

    Parameters
    ----------
    bounds : list, or dict by name, of (low, high), Integer or Choice
        The ranges, ends included.
    log : bool or list of str
        Search all ranges, or the named ones, in the logarithm. Use it where a range spans orders
        of magnitude.

    Attributes
    ----------
    low, high, log : ndarray of shape (k,)
        The ends of each range, and whether it is logarithmic. A choice runs over its indices.

    Examples
    --------
    >>> import objadapt as oa
    >>> bounds = {"kl": (1e-3, 10), "layers": oa.Integer(1, 8), "norm": oa.Choice(["batch", None])}
    >>> box = oa.Box(bounds, log=["kl"])
    >>> box.checked({"kl": 0.5, "layers": 3, "norm": None}).tolist()
    [0.5, 3.0, 1.0]
    >>> box.params([0.5, 3, 0])
    {'kl': 0.5, 'layers': 3, 'norm': 'batch'}
    """

    _rule = "each weight must lie in its range"

    def __init__(
        self,
        bounds: ArrayLike
        | Sequence[Sequence[float] | Integer | Choice]
        | Mapping[str, Sequence[float] | Integer | Choice],
        log: bool | Iterable[str] = False,
    ) -> None:
        named = isinstance(bounds, Mapping)
        entries = list(bounds.values()) if isinstance(bounds, Mapping) else bounds
        listed = enumerate(entries) if isinstance(entries, list | tuple) else ()
        self._discrete = {i: entry for i, entry in listed if isinstance(entry, Integer | Choice)}
        ends = _ends(entries)
        if ends.ndim != 2 or ends.shape[1] != 2 or not len(ends):
            raise ValueError(f"bounds must be one (low, high) pair for each weight; got {bounds!r}")
        super().__init__(bounds if named else len(ends), fewest=1)  # type: ignore[arg-type]
        self.low, self.high = ends[:, 0].copy(), ends[:, 1].copy()
        self._choices = {i: c for i, c in self._discrete.items() if isinstance(c, Choice)}
        self.log = _log_mask(log, self.names, list(self._choices))
        for name, (low, high), logged in zip(self.names, ends.tolist(), self.log, strict=True):
            _check_range(name, low, high, logged)
        for array in (self.low, self.high, self.log):
            array.flags.writeable = False
        # Half a step beyond each end gives the ends the same share of draws as any other value.
        margin = np.isin(np.arange(self.k), list(self._discrete)) / 2
        self._geometry = Geometry(Shape.BOX, self.low - margin, self.high + margin, self.log)

    @property
    def bounds(self) -> dict[str, Bound]:
        """A new dict of each weight's (low, high), `Integer` or `Choice`."""
        ranges = zip(self.names, self.low.tolist(), self.high.tolist(), strict=True)
        return {name: self._discrete.get(i, (a, b)) for i, (name, a, b) in enumerate(ranges)}

    @property
    def center(self) -> FloatArray:
        """The middle of each range, and the first of each `Choice`."""
        weights = super().center
        weights[list(self._choices)] = 0
        return weights

    def params(self, weights: Weights) -> dict[str, Any]:
        """Return `weights` as a dict by name, of floats, ints and the choices themselves."""
        params = super().params(weights)
        for i, entry in self._discrete.items():
            value = int(params[self.names[i]])
            params[self.names[i]] = entry.choices[value] if isinstance(entry, Choice) else value
        return params

    def _in_order(self, params: Any, name: str) -> list[Any]:
        values = super()._in_order(params, name)
        for i, choice in self._choices.items():
            try:
                values[i] = choice.index(values[i])
            except ValueError as error:
                raise ValueError(f"{self.names[i]!r} of {name}: {error}") from None
        return values

    def _as_point(self, weights: Any, name: str) -> FloatArray:
        array = super()._as_point(weights, name)
        for i in self._discrete:
            where = f"{self.names[i]!r} of {name} is {array[i].item()!r}"
            if i in self._choices and array[i] not in range(len(self._choices[i].choices)):
                raise ValueError(
                    f"{where}, which is no index into {self._choices[i]!r}; an array holds a "
                    "choice's index, and a dict by name the choice itself"
                )
            if not array[i].is_integer():
                raise ValueError(f"{where}, but it must be a whole number")
        return array

    def _inside(self, rows: FloatArray) -> NDArray[np.bool_]:
        inside = super()._inside(rows)
        if self._discrete:
            inside &= (self._rounded(rows.copy()) == rows).all(axis=1)
        return inside

    def _from_unit(self, units: FloatArray) -> FloatArray:
        return self._rounded(super()._from_unit(units))

    def _rounded(self, rows: FloatArray) -> FloatArray:
        for i in self._discrete:
            rows[:, i] = np.floor(rows[:, i] + 0.5).clip(self.low[i], self.high[i])
        return rows

    def _sample_unit(self, rng: np.random.Generator, n: int) -> FloatArray:
        return rng.random((n, self.k))

    def _arguments(self) -> list[str]:
        named = self.names != weight_names(self.k, 1)
        shown = [repr(self.bounds if named else list(self.bounds.values()))]
        if self.log.any():
            shown.append(f"log={True if self.log.all() else self.__getstate__()['log']!r}")
        return shown

    def __getstate__(self) -> dict[str, Any]:
        return {
            "bounds": self.bounds,
            "log": [name for name, logged in zip(self.names, self.log, strict=True) if logged],
        }

    def __eq__(self, other: object) -> bool:
        # Dicts compare without their order, but the order of the weights matters.
        return isinstance(other, Box) and other.names == self.names and super().__eq__(other)

    __hash__ = Domain.__hash__


def _ends(entries: Any) -> FloatArray:
    """Return the low and the high end of each entry."""

    def pair(entry: Any) -> Any:
        if isinstance(entry, Integer):
            return entry.low, entry.high
        return (0, len(entry.choices) - 1) if isinstance(entry, Choice) else entry

    if isinstance(entries, list | tuple):
        entries = [pair(entry) for entry in entries]
    try:
        return as_floats("bounds", entries)
    except (TypeError, ValueError) as error:
        cure = "give each weight a (low, high), an Integer(low, high) or a Choice([...])"
        raise type(error)(f"{error}; {cure}") from None


def _log_mask(log: Any, names: tuple[str, ...], choices: list[int]) -> NDArray[np.bool_]:
    if isinstance(log, bool | np.bool_):
        return np.array([log and i not in choices for i in range(len(names))], dtype=bool)
    if not isinstance(log, Iterable):
        raise TypeError(f"log must be a bool or a list of names; got {log!r}")
    chosen = [log] if isinstance(log, str) else list(log)
    if len(chosen) == len(names) and all(isinstance(flag, bool | np.bool_) for flag in chosen):
        chosen = [name for name, flag in zip(names, chosen, strict=True) if flag]
    if unknown := [name for name in chosen if name not in names]:
        raise ValueError(f"log names {unknown}, but the weights are {list(names)}")
    if unordered := [names[i] for i in choices if names[i] in chosen]:
        raise ValueError(f"log names {unordered}, but a Choice has no order and so no logarithm")
    return np.array([name in chosen for name in names])


def _check_range(name: str, low: float, high: float, logged: bool) -> None:
    where = f"the range ({low:g}, {high:g}) of {name!r}"
    if low >= high:
        raise ValueError(f"{where} is {'empty' if low == high else 'reversed'}; give low < high")
    if logged and low <= 0:
        raise ValueError(f"{where} is a log range that touches 0; give low > 0, or drop the log")
    if not 1e-9 * max(abs(low), abs(high)) < high - low < np.inf:
        raise ValueError(f"{where} is too narrow or too wide to search in float64; rescale it")
