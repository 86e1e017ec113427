"""Arms and duels, as text and as JSON."""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from objadapt._utils.text import printable
from objadapt.cli._output import print_json, print_table

if TYPE_CHECKING:
    from objadapt.adaptation.study import Arm, Duel


def arm_json(arm: "Arm") -> dict[str, Any]:
    """Return an arm's id and weights, and its name if it has one."""
    name = {} if arm.name is None else {"name": arm.name}
    return {"id": arm.id, **name, "weights": arm.weights, "params": arm.params}


def duel_json(duel: "Duel") -> dict[str, Any]:
    """Return a duel's id and arms."""
    return {"id": duel.id, "a": arm_json(duel.a), "b": arm_json(duel.b)}


def title(arm: "Arm") -> str:
    """Return what a person calls an arm."""
    from objadapt.adaptation.study import label

    return printable(label(arm))


def cells(arm: "Arm") -> list[Any]:
    """Return an arm's weights for a table, in which None would stand for a blank."""
    return ["None" if value is None else value for value in arm.params.values()]


def print_pair(a: "Arm", b: "Arm") -> None:
    """Print two arms side by side."""
    rows = zip(a.params, cells(a), cells(b), strict=True)
    print_table(["weight", f"a: {title(a)}", f"b: {title(b)}"], rows, spec=".6g")


def say(args: Namespace, record: Any, text: str) -> None:
    """Print `record` if JSON is wanted, or else `text`."""
    if args.json:
        print_json(record)
    else:
        print(text)


def say_arm(args: Namespace, arm: "Arm", words: str) -> None:
    """Print an arm, after `words` unless JSON is wanted."""
    say(args, arm_json(arm), f"{words} {title(arm)}")
    if not args.json:
        print_table(["weight", "value"], zip(arm.params, cells(arm), strict=True), spec=".6g")
