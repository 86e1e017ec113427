"""From what is typed to weights, ranges, limits and arms."""

import math
from argparse import Namespace
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from objadapt.cli._output import note

if TYPE_CHECKING:
    from objadapt.adaptation.study import Tuner
    from objadapt.domains import Box, Domain

ANSWERS = ("a", "b", "tie", "skip")
RANGE = "NAME=LOW:HIGH[:log][:int] or NAME=A,B,C"
LIMIT = "NAME=[LOW]:[HIGH]"
_CONSTANTS = {"true": True, "false": False, "True": True, "False": False, "None": None}


def open_study(args: Namespace) -> "Tuner":
    """Open the study that the command names."""
    from objadapt.adaptation import Tuner

    return Tuner.open(args.study)


def by_name(
    option: str, items: Iterable[str], form: str, read: Callable[[str, str], Any], what: str
) -> dict[str, Any]:
    """Read items such as NAME=TEXT, each by ``read(name, text)``."""
    values = {}
    for item in items:
        name, _, text = item.rpartition("=")
        if name in values:
            raise ValueError(f"the {what} {name!r} is given twice; give it once")
        try:
            values[name] = read(name, text if name else "")
        except ValueError:
            raise ValueError(f"{option} must look like {form}; got {item!r}") from None
    return values


def box(option: str, items: Iterable[str], old: "Box | None" = None) -> "Box":
    """Return the box with these ranges, and those of `old` that they do not replace."""
    from objadapt.domains import Box, Choice, Integer

    bounds = {} if old is None else old.bounds
    logs = set() if old is None else {x for x, log in zip(old.names, old.log, strict=True) if log}
    for name, (values, flags) in by_name(option, items, RANGE, _range, "weight").items():
        if old is not None and name not in bounds:
            raise ValueError(f"the study has no weight {name!r}; it has {list(old.names)}")
        if flags is None:
            bounds[name] = Choice([_known(bounds.get(name), text) for text in values])
            continue
        is_whole = "int" in flags or isinstance(bounds.get(name), Integer)
        bounds[name] = Integer(*values) if is_whole else tuple(values)
        if "log" in flags:
            logs.add(name)
        elif values[0] <= 0:  # a log range that is widened to 0 can be one no longer
            logs.discard(name)
    return Box(bounds, log=[name for name in bounds if name in logs])


def params(option: str, items: Iterable[str], domain: "Domain") -> dict[str, Any]:
    """Return one setting of the weights by name."""
    from objadapt.domains import Box, Choice

    bounds = domain.bounds if isinstance(domain, Box) else {}

    def read(name: str, text: str) -> Any:
        return _known(bounds[name], text) if isinstance(bounds.get(name), Choice) else float(text)

    return by_name(option, items, "NAME=VALUE", read, "weight")


def limits(items: Iterable[str]) -> dict[str, Any]:
    """Return the (low, high) of each measure."""

    def read(name: str, text: str) -> tuple[float | None, ...]:
        low, high = text.split(":")
        return tuple(float(end) if end.strip() else None for end in (low, high))

    return by_name("--limit", items, LIMIT, read, "limit on")


def arm(tuner: "Tuner", text: str) -> int | str:
    """Return an arm's id or name. A number that could be either is the id."""
    arms = tuner.arms
    named = next((each.id for each in arms if each.name == text), None)
    try:
        number = int(text)
    except ValueError:
        return text
    if named not in (None, number) and 0 <= number < len(arms):
        note(f"{text} is taken as an id; the run with that name is arm {named}")
    return number if named is None or 0 <= number < len(arms) else text


def _range(name: str, text: str) -> tuple[list[Any], set[str] | None]:
    """Return the two ends and the flags, or the texts of the choices and None."""
    if ":" not in text:
        if len(options := [part.strip() for part in text.split(",")]) < 2 or not all(options):
            raise ValueError
        return options, None
    low, high, *flags = text.split(":")
    if not set(flags) <= {"log", "int"}:
        raise ValueError
    return [float(low), float(high)], set(flags)


def _known(entry: Any, text: str) -> Any:
    """Return the choice of `entry` that is spelt so, or else what the text spells."""
    for option in getattr(entry, "choices", ()):
        if str(option) == text:
            return option
    for kind in (int, float):
        try:
            number = kind(text)
        except ValueError:
            continue
        # "007" and "1_0" are names, which a number would not give back.
        is_name = "_" in text or (kind is int and str(number) != text) or not math.isfinite(number)
        return text if is_name else number
    return _CONSTANTS.get(text, text)
