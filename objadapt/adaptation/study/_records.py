"""What a study is made of: arms, duels, answers, and the showings of duels to raters."""

from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.domains import Domain
from objadapt.domains.coordinates import discrete_weights

Event: TypeAlias = tuple[str, dict[str, Any]]  # a kind, and JSON values; docs/studies.md lists them

OUTCOMES = {"a": 1, "b": -1, "tie": 0}
ANSWERS = (*OUTCOMES, "skip")
OTHER_SIDE = {"a": "b", "b": "a"}


@dataclass(frozen=True, repr=False, eq=False)
class Arm:
    """One setting of the weights, which stands for one training run. It may have a `name`."""

    id: int
    _names: tuple[str, ...]
    _values: tuple[float, ...]
    name: str | None = None
    _params: tuple[Any, ...] | None = None  # where integers and choices differ from the values

    @classmethod
    def _of(cls, domain: Domain, number: int, weights: FloatArray, name: str | None) -> Self:
        params = tuple(domain.params(weights).values()) if discrete_weights(domain) else None
        return cls(number, domain.names, tuple(weights.tolist()), name, params)

    @property
    def weights(self) -> FloatArray:
        """The weights, as a new array. It holds a choice's index."""
        return np.array(self._values)

    @property
    def params(self) -> dict[str, Any]:
        """The weights by name: floats, and a box's integers and choices themselves."""
        return dict(zip(self._names, self._params or self._values, strict=True))

    def __eq__(self, other: object) -> bool:
        # Not by the weights: a wider domain may put its names and choices in another order.
        return self is other or (
            isinstance(other, Arm) and self.id == other.id and self.params == other.params
        )

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        name = "" if self.name is None else f" name={self.name!r},"
        return f"Arm(id={self.id},{name} params={self.params})"


@dataclass(frozen=True)
class Duel:
    """The question whether arm `a` or arm `b` is better."""

    id: int
    a: Arm
    b: Arm


@dataclass(frozen=True)
class Answer:
    """What a rater said about a duel."""

    duel: Duel
    answer: str
    rater: str | None
    left: str | None  # "a" or "b": the arm that was shown on the left, if that is known
    key: str | None  # of the showing, if there was one


@dataclass(frozen=True)
class Showing:
    """Two arms as one rater sees them. `duel` is None if only the answer will open one."""

    key: str
    left: Arm
    right: Arm
    duel: int | None


def label(arm: Arm) -> str:
    """Return what a person calls an arm."""
    return f"arm {arm.id}" + ("" if arm.name is None else f" ({arm.name})")
