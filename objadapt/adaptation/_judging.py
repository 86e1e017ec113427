"""The user's judge: what it makes of one trained model, and what it says about two."""

import cmath
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from objadapt._utils.validation import check_count, one_element
from objadapt.adaptation.study import OUTCOMES, Duel, Tuner, as_number

_MIRRORED = {"a": "b", "b": "a", "tie": "tie", "skip": "skip"}


class DivergedError(ArithmeticError):
    """A run gave NaN or infinity: its weights are at fault, and not the trainer."""


class WrongResultError(TypeError):
    """A user's function returned the wrong kind of thing, which no other weights would mend."""


class Trained(NamedTuple):
    """What one training gave."""

    model: Any
    shown: Any  # what `prefer` is given: the model itself, or an evaluation that may outlast it
    measures: dict[str, float]  # for the study; empty if there are none


@dataclass(frozen=True)
class Criterion:
    """The arguments of `tune` and `adapt` that say what "better" means."""

    prefer: Callable[[Any, Any], Any] | None = None
    direction: str | None = None
    score: Callable[[Any], Any] | None = None
    objective: str = "value"  # the name of the number, which is `score` or one of the measures
    measure: Callable[[Any], Any] | None = None
    limited: tuple[str, ...] = ()
    both_orders: bool = False
    retries: int = 0

    @classmethod
    def checked(
        cls,
        prefer: Any,
        minimize: Any,
        maximize: Any,
        *,
        measure: Any = None,
        limits: Any = None,
        both_orders: bool = False,
        retries: int = 0,
    ) -> Self:
        """Check the user's arguments."""
        options = {"prefer": prefer, "minimize": minimize, "maximize": maximize}
        given = [name for name, value in options.items() if value is not None]
        if len(given) != 1:
            got = " and ".join(given) or "none"
            raise ValueError(f"give exactly one of prefer, minimize and maximize; got {got}")
        name, function = given[0], options[given[0]]
        if measure is not None:
            check_function("measure", measure)
        elif limits:
            raise ValueError("limits are on measures; give measure=, a function f(model) -> dict")
        limited = tuple(limits) if isinstance(limits, Mapping) else ()  # the tuner checks them
        rest = measure, limited, bool(both_orders), check_count("retries", retries, low=0)
        if name == "prefer":
            return cls(check_function(name, function), None, None, cls.objective, *rest)
        if both_orders:
            raise ValueError(f"both_orders is for prefer; {name} sees one model at a time")
        if isinstance(function, str) and measure is not None:
            return cls(None, name, None, function, *rest)
        check_function(name, function, "a function f(model) -> number, or a name in measure's dict")
        return cls(None, name, function, cls.objective, *rest)

    def examine(self, model: Any) -> Trained:
        """Measure a new model, or raise `DivergedError`."""
        if self.prefer is not None:
            value = one_element(model)
            if isinstance(value, float | complex) and not cmath.isfinite(value):
                raise DivergedError(f"train gave {value}, which is not finite")
        measures = {}
        if self.measure is not None:
            found = self._call(self.measure, model)
            if not isinstance(found, Mapping):
                raise WrongResultError(f"measure must return a dict by name; got {found!r}")
            measures = {name: _number(f"the measure {name!r}", found[name]) for name in found}
        if self.score is not None:
            if self.objective in measures:
                raise WrongResultError(
                    f"measure gives {self.objective!r}, under which the result of "
                    f"{self.direction} is stored; rename it, or pass {self.direction} that name"
                )
            score = self._call(self.score, model)
            measures[self.objective] = _number(f"the result of {self.direction}", score)
        check_finite_measures(measures, [self.objective] * bool(self.direction) + [*self.limited])
        return Trained(model, model, measures)

    def answer(self, a: Trained, b: Trained) -> str:
        """Return "a", "b", "tie" or "skip"."""
        if self.prefer is None:
            first, second = a.measures[self.objective], b.measures[self.objective]
            wins = (first > second) == (self.direction == "maximize")
            return as_answer(None if first == second else wins)
        answer = as_answer(self._call(self.prefer, a.shown, b.shown))
        if not self.both_orders or answer == "skip":
            return answer
        swapped = _MIRRORED[as_answer(self._call(self.prefer, b.shown, a.shown))]
        return swapped if swapped in (answer, "skip") else "tie"

    def tell(self, tuner: Tuner, duel: Duel, answer: str) -> None:
        """Record an answer, with the side that it may lean to if it had one."""
        has_sides = self.prefer is not None and not self.both_orders
        tuner.tell(duel, answer, left="a" if has_sides else None)

    def _call(self, function: Callable[..., Any], *models: Any) -> Any:
        for _ in range(self.retries):
            try:
                return function(*models)
            except Exception:
                continue
        return function(*models)


def check_function(name: str, value: Any, kind: str = "a function") -> Any:
    """Return `value` if it can be called."""
    if not callable(value):
        raise TypeError(f"{name} must be {kind}; got {value!r}")
    return value


def check_finite_measures(measures: Mapping[str, float], names: Iterable[str]) -> None:
    """Raise `DivergedError` if one of the named measures is NaN or infinite."""
    for name in names:
        if not math.isfinite(measures.get(name, 0)):  # the tuner refuses a missing one
            raise DivergedError(f"its {name} is {measures[name]}, which is not finite")


def as_answer(value: Any) -> str:
    """Read what `prefer` returned."""
    said = one_element(value)
    if isinstance(said, bool | np.bool_):
        return "a" if said else "b"
    if said is None:
        return "tie"
    if isinstance(said, str) and (said in OUTCOMES or said == "skip"):
        return str(said)
    raise TypeError(
        "prefer must return True (a is better), False (b is), None (a tie), or 'a', 'b', 'tie' or "
        f"'skip'; got {value!r}. To judge by a number, compare the two: score_a > score_b"
    )


def _number(name: str, value: Any) -> float:
    try:
        return as_number(name, value)
    except (TypeError, ValueError) as error:
        raise WrongResultError(str(error)) from None
