"""What a study seeks: its direction, objective and limits, and how it takes answers."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeAlias

import numpy as np

from objadapt._utils.validation import check_choice, check_count, one_element

Measures: TypeAlias = dict[str, float | None]  # None stands for NaN or infinity, as JSON needs
Limits: TypeAlias = dict[str, tuple[float | None, float | None]]

SIGNS = {"minimize": -1.0, "maximize": 1.0}
PLAIN = "value"  # the name of a number that is reported without one


@dataclass(frozen=True)
class Goal:
    """The arguments of `Tuner` with these names. None means that one was not given."""

    direction: str | None = None
    objective: str | None = None
    limits: Limits | None = None
    answers_per_run: int | None = None
    raters: str | None = None

    @classmethod
    def checked(
        cls,
        direction: Any = None,
        objective: Any = None,
        limits: Any = None,
        answers_per_run: Any = None,
        raters: Any = None,
    ) -> Self:
        """Check the arguments of `Tuner`, or those that a study's file holds."""
        check_choice("direction", direction, (*SIGNS, None))
        if raters is not None:
            check_choice("raters", raters, ("learn", "equal"))
        if objective is not None:
            _check_name("objective", objective)
            if direction is None:
                raise ValueError(
                    f"the objective {objective!r} needs a direction; say whether to 'minimize' or "
                    "'maximize' it"
                )
        if answers_per_run is not None:
            answers_per_run = check_count("answers_per_run", answers_per_run)
        return cls(direction, objective, _checked_limits(limits) or None, answers_per_run, raters)

    @property
    def target(self) -> str | None:
        """The name of the measure to optimise, or None in a study of answers."""
        return None if self.direction is None else self.objective or PLAIN

    @property
    def needed(self) -> list[str]:
        """The measures that every report must hold."""
        return list(dict.fromkeys(filter(None, [self.target, *(self.limits or ())])))

    def updated(self, wanted: "Goal", where: str) -> Self:
        """Take in what a call that reopens the study gives. What it seeks is never replaced."""
        for what, stored, given in (
            ("direction", self.direction, wanted.direction),
            ("objective", self.target, wanted.objective),
            ("limits", self.limits, wanted.limits),
        ):
            if None not in (stored, given) and stored != given:
                raise mismatch(where, what, stored, given)
        return replace(self, **wanted.to_json())

    def to_json(self) -> dict[str, Any]:
        """Return the arguments that were given."""
        given = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {name: value for name, value in given if value is not None}

    def measures_of(self, value: Any) -> Measures:
        """Check what is reported about a run: a number, or numbers by name."""
        # A Series with the default index has keys too, but is a plain sequence.
        keys = list(value.keys()) if hasattr(value, "keys") else []
        if isinstance(value, Mapping) or any(isinstance(key, str) for key in keys):
            for name in keys:
                _check_name("a measure's name", name)
            found = {str(name): as_number(f"the measure {name!r}", value[name]) for name in keys}
        elif self.target is None:
            raise ValueError(
                "this study has no direction, so it cannot tell whether a number is good; begin it "
                "with direction='minimize' or 'maximize' (--minimize or --maximize), or report "
                "measures by name"
            )
        else:
            found = {self.target: as_number("value", value)}
        measures: Measures = {k: v if math.isfinite(v) else None for k, v in found.items()}
        if not self.spoilt(measures):  # a run that diverged need not give its other measures
            self.check_complete(measures)
        return measures

    def spoilt(self, measures: Measures) -> list[str]:
        """Return those of the needed measures that are NaN or infinite."""
        return [name for name in self.needed if measures.get(name, 0) is None]

    def check_complete(self, measures: Measures) -> None:
        """Raise unless a report holds the objective and each limited measure."""
        for name in self.needed:
            if measures.get(name) is None:
                role = "objective" if name == self.target else "limited measure"
                unnamed = name == PLAIN and self.objective is None and role == "objective"
                cure = "name the study's objective when you begin it" if unnamed else "add it"
                raise ValueError(
                    f"the report lacks the {role} {name!r}, and has {list(measures)}; {cure}"
                )
        if not measures:
            raise ValueError("the report is empty; give at least one measure")


def mismatch(where: str, what: str, stored: Any, given: Any, cure: str = "") -> ValueError:
    """Return the error for a call that describes another study than its file does."""
    return ValueError(
        f"the study {where} has the {what} {stored!r}, not {given!r}; "
        f"use Tuner.open(path) to go on with it{cure}, or another path for a new study"
    )


def as_number(name: str, value: Any) -> float:
    """Return a number, or an array or tensor of one, as a float. It need not be finite."""
    number = one_element(value)
    if isinstance(number, bool) or not isinstance(number, numbers.Real):
        shape = getattr(value, "shape", None)
        got = f"the shape {tuple(shape)}" if shape else f"{value!r:.80}"
        raise TypeError(f"{name} must be one number; got {got}")
    try:
        return float(number)
    except OverflowError:
        return -math.inf if number < 0 else math.inf


def _check_name(what: str, name: Any) -> None:
    if not isinstance(name, str) or not name:
        raise TypeError(f"{what} must be a non-empty string; got {name!r}")


def _checked_limits(limits: Any) -> Limits:
    if not isinstance(limits, Mapping | None):
        raise TypeError(f"limits must be a dict such as {{'error': (None, 0.2)}}; got {limits!r}")
    checked: Limits = {}
    for name, ends in (limits or {}).items():
        _check_name("a limit's name", name)
        where = f"the limit on {name!r}"
        if isinstance(ends, str) or not isinstance(ends, Sequence | np.ndarray) or len(ends) != 2:
            raise TypeError(f"{where} must be (low, high), with None for no end; got {ends!r}")
        low = -math.inf if ends[0] is None else as_number(f"the low end of {where}", ends[0])
        high = math.inf if ends[1] is None else as_number(f"the high end of {where}", ends[1])
        if low > high:
            raise ValueError(f"{where} has its low end {low:g} above its high end {high:g}")
        if math.isnan(low) or math.isnan(high) or (math.isinf(low) and math.isinf(high)):
            raise ValueError(f"{where} is {tuple(ends)!r}; give a finite low end, high end or both")
        checked[str(name)] = (None if math.isinf(low) else low, None if math.isinf(high) else high)
    return checked
