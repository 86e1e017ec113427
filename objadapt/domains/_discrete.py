"""Entries of a box that take whole numbers, or one of a few values."""

import math
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from objadapt._utils.state import storable

Option: TypeAlias = str | int | float | bool | None

_LARGEST = 10**12  # far enough below 2⁵³ for a weight to survive its logarithm and be rounded back


@storable("Integer")
class Integer:
    """A weight of a `Box` that takes the whole numbers from `low` to `high`, ends included.

    An arm's `params` hold it as an int. Name it in the box's `log` to search it in the logarithm.

    Parameters
    ----------
    low, high : int
        The ends, with `low` below `high`.
    """

    def __init__(self, low: int, high: int) -> None:
        self._low, self._high = _whole("low", low), _whole("high", high)
        if self._low >= self._high:
            fault = "has one value, so nothing to search" if low == high else "is empty"
            raise ValueError(f"the range {self!r} {fault}; give low < high")

    @property
    def low(self) -> int:
        """The smallest value."""
        return self._low

    @property
    def high(self) -> int:
        """The largest value."""
        return self._high

    def __getstate__(self) -> dict[str, Any]:
        return {"low": self.low, "high": self.high}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Integer.__init__(self, **state)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Integer) and (other.low, other.high) == (self.low, self.high)

    def __hash__(self) -> int:
        return hash((self.low, self.high))

    def __repr__(self) -> str:
        return f"Integer({self.low}, {self.high})"


@storable("Choice")
class Choice:
    """A weight of a `Box` that takes one of a few values, which have no order.

    An arm's `params` hold the value itself, and its `weights` the value's index.

    Parameters
    ----------
    choices : list of str, number, bool or None
        Two or more different values. The first is the default start's.
    """

    def __init__(self, choices: Iterable[Option]) -> None:
        if isinstance(choices, set | frozenset):
            raise TypeError("choices need a fixed order, for their indices; give a list, not a set")
        if isinstance(choices, str | bytes | Mapping) or not isinstance(choices, Iterable):
            raise TypeError(f"choices must be a list, such as ['batch', 'layer']; got {choices!r}")
        self._choices = tuple(map(_option, choices))
        self._indices: dict[tuple[bool, Option], int] = {}
        for index, option in enumerate(self._choices):
            if self._indices.setdefault(_key(option), index) != index:
                raise ValueError(f"the choice {option!r} is repeated; give each one once")
        if len(self._choices) < 2:
            fault = "has one value" if self._choices else "is empty"
            raise ValueError(f"{self!r} {fault}; give at least two choices")

    @property
    def choices(self) -> tuple[Option, ...]:
        """The values, in the order of their indices."""
        return self._choices

    def index(self, value: Any) -> int:
        """Return the index of `value`, or raise ValueError. True and 1 are different choices."""
        try:
            return self._indices[_key(_option(value))]
        except (KeyError, TypeError, ValueError):
            raise ValueError(f"{value!r} is not one of the choices {list(self.choices)}") from None

    def __getstate__(self) -> dict[str, Any]:
        return {"choices": list(self.choices)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Choice.__init__(self, **state)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Choice) and other._indices == self._indices

    def __hash__(self) -> int:
        return hash(self.choices)

    def __repr__(self) -> str:
        return f"Choice({list(self.choices)})"


def _whole(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"an Integer's {name} must be a whole number; got {value!r}")
    if not -_LARGEST <= value <= _LARGEST or value % 1:  # type: ignore[operator]
        raise ValueError(f"an Integer's {name} must be a whole number within ±1e12; got {value!r}")
    return int(float(value))


def _option(value: Any) -> Option:
    """Return `value` as one of the plain types that a study's file can hold."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is not None and type(value) not in (str, int, float, bool):
        raise TypeError(
            f"a choice must be a string, a number, a bool or None; got {value!r}. "
            "Choose among names, and look the object up by its name"
        )
    if isinstance(value, float) and math.isnan(value):
        raise ValueError("NaN cannot be a choice, since it equals nothing; use None")
    return value


def _key(option: Option) -> tuple[bool, Option]:
    return isinstance(option, bool), option
