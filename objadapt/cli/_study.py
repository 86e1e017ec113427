"""``objadapt study``: the tuner for a trainer in any language."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from objadapt.cli._output import note, print_json, print_table, printable, write_csv

if TYPE_CHECKING:
    from objadapt.adaptation.study import Arm, Duel, Rating, Tuner

_ANSWERS = ("a", "b", "tie", "skip")
_REPLIES = {key: word for word in (*_ANSWERS, "undo", "quit") for key in (word, word[0])}


def add_parser(subparsers: Any) -> None:
    """Add the command and its actions."""
    summary = "tune any trainer's weights by A/B answers, kept in one file"
    study = subparsers.add_parser("study", help=summary, description=summary)
    actions = study.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(name: str, run: Callable[[Namespace], None], summary: str) -> Any:
        parser = actions.add_parser(name, help=summary, description=summary)
        parser.add_argument("study", metavar="STUDY", help="the study's file")
        parser.add_argument("--json", action="store_true", help="print JSON, with every digit")
        parser.set_defaults(run=run)
        return parser.add_argument

    many = {"nargs": "+", "action": "extend"}
    option = action("new", _new, "begin a study")
    option("--weight", **many, required=True, metavar="NAME=LOW:HIGH[:log]", help="a range")
    option("--start", **many, metavar="NAME=VALUE", help="the first arm (default: the centre)")
    option("--sampler", choices=("gp", "dl2m", "linear", "random"), default="gp")
    option("--seed", type=int, help="make the suggestions repeatable")
    option = action("add", _add, "add a run that you already have")
    option("weights", nargs="+", metavar="NAME=VALUE", help="one for each weight")
    option = action("ask", _ask, "print the oldest open duel, or open one")
    option("--new", action="store_true", help="always open another duel, to train several at once")
    option("--pair", nargs=2, type=int, metavar="ARM", help="open a duel between two known arms")
    option = action("tell", _tell, "answer a duel")
    option("duel", type=int, metavar="DUEL", help="the duel's id")
    option("answer", choices=_ANSWERS, help="the better arm")
    option("--rater", metavar="NAME", help="who answered")
    option = action("fail", _fail, "mark an arm that could not be trained")
    option("arm", type=int, metavar="ARM", help="the arm's id")
    option = action("undo", _undo, "take back an answer")
    option("duel", type=int, nargs="?", metavar="DUEL", help="default: the last")
    action("list", _list, "print the arms and the open duels")
    action("best", _best, "print the best weights so far")
    option = action("rate", _rate, "answer duels at a prompt")
    option("--show", metavar="PATH", help="each arm's file, such as 'runs/{id}/samples.png'")
    option("--rater", metavar="NAME", help="who answers")
    option = action("export", _export, "write the answers as CSV or JSON")
    option("--out", metavar="FILE", help="a .json file gets JSON (default: standard output)")


def _new(args: Namespace) -> None:
    from objadapt.adaptation import Tuner
    from objadapt.domains import Box

    form = "NAME=LOW:HIGH or NAME=LOW:HIGH:log"
    ranges = _by_name("--weight", args.weight, form, _range)
    bounds = {name: ends for name, (ends, _) in ranges.items()}
    domain = Box(bounds, log=[name for name, (_, log) in ranges.items() if log])
    start = args.start and _by_name("--start", args.start, "NAME=VALUE", float)
    tuner = Tuner(
        domain, sampler=args.sampler, start=start, path=args.study, random_state=args.seed
    )
    first, *others = tuner.arms
    if others:
        note(f"{args.study} holds this study already, and is unchanged")
    _report_arm(args, first, "the study starts at arm 0")


def _add(args: Namespace) -> None:
    arm = _open(args).add(_by_name("each weight", args.weights, "NAME=VALUE", float))
    _report_arm(args, arm, f"added arm {arm.id}")


def _ask(args: Namespace) -> None:
    duel = _open(args).ask(new=args.new, pair=args.pair)
    if args.json:
        print_json(_duel_json(duel))
    else:
        _print_duel(duel)


def _tell(args: Namespace) -> None:
    _open(args).tell(args.duel, args.answer, args.rater)
    record = {"duel": args.duel, "answer": args.answer, "rater": args.rater}
    _report(args, record, f"duel {args.duel}: {args.answer}")


def _fail(args: Namespace) -> None:
    tuner = _open(args)
    closed = [duel.id for duel in tuner.open_duels if args.arm in (duel.a.id, duel.b.id)]
    tuner.fail(args.arm)
    text = f"arm {args.arm} has failed" + "".join(f"; duel {each} is closed" for each in closed)
    _report(args, {"arm": args.arm, "closed_duels": closed}, text)


def _undo(args: Namespace) -> None:
    tuner = _open(args)
    duel = tuner.undo(args.duel)
    is_open = duel in tuner.open_duels
    state = "is open again" if is_open else "has no answer now, and stays closed: an arm has failed"
    _report(args, _duel_json(duel) | {"open": is_open}, f"duel {duel.id} {state}")


def _best(args: Namespace) -> None:
    arm = _open(args).best()
    _report_arm(args, arm, f"the best so far is arm {arm.id}")


def _list(args: Namespace) -> None:
    from objadapt.adaptation.study import standings

    tuner = _open(args)
    history, waiting, facts = tuner.history, tuner.open_duels, standings(tuner)
    if args.json:
        arms = [_arm_json(arm) | more for arm, more in facts.items()]
        duels = [_duel_json(duel) for duel in waiting]
        print_json({"arms": arms, "open_duels": duels, "n_answers": len(history)})
        return
    rows = ([arm.id, *more.values(), *arm.weights] for arm, more in facts.items())
    print_table(["arm", "status", "won", "lost", "tied", *tuner.domain.names], rows)
    print(f"answers: {len(history)}")
    for duel in waiting:
        print(f"open: duel {duel.id}, arm {duel.a.id} against arm {duel.b.id}")


def _export(args: Namespace) -> None:
    import json

    from objadapt._utils.atomic import replacing

    tuner = _open(args)
    history, out = tuner.history, None if args.out in ("-", None) else os.path.expanduser(args.out)
    if out and os.path.exists(out) and os.path.samefile(out, os.path.expanduser(args.study)):
        raise ValueError(f"--out {out} is the study itself; give another file")
    if out and (args.json or out.lower().endswith(".json")):
        with replacing(out) as file:
            file.write(json.dumps(history, indent=2).encode() + b"\n")
    elif args.json:
        print_json(history)
    else:
        weights = [f"{side}_{name}" for side in "ab" for name in tuner.domain.names]
        header = ["duel", "a", "b", "answer", "rater", *weights]
        write_csv(header, ([record[key] for key in header] for record in history), out)


def _rate(args: Namespace) -> None:
    from contextlib import redirect_stdout

    from objadapt.adaptation.study import Rating, leaders

    tuner = _open(args)
    rating = Rating(tuner, args.show, args.rater)
    with redirect_stdout(sys.stderr if args.json else sys.stdout):
        _converse(rating)
    best = leaders(tuner, 1)
    answers = [record for record in tuner.history if record["duel"] in rating.answered]
    text = f"answers given: {len(rating.answered)}"
    text += "".join(f"; the best so far is arm {arm.id}" for arm in best)
    _report(args, {"answers": answers, "best": _arm_json(best[0]) if best else None}, text)


def _converse(rating: "Rating") -> None:
    """Ask about duels until the rater or the duels run out."""
    while duel := rating.next_duel():
        print()
        _print_duel(duel)
        for side, path in zip("ab", rating.files(duel.a.id, duel.b.id), strict=False):
            print(f"{side}: {printable(path)}")
        reply = _read_reply()
        if reply == "quit":
            return
        try:
            if reply == "undo":
                print(f"took back the answer to duel {rating.undo().id}")
            else:
                rating.answer(duel, reply)
        except ValueError as error:  # such as another rater's having been quicker
            note(str(error))
    waiting = rating.tuner.open_duels
    for duel in waiting:
        absent = " and ".join(rating.absent(duel.a.id, duel.b.id))
        print(f"duel {duel.id} waits for {printable(absent)}")
    print("no duel is ready" + ("" if waiting else "; `objadapt study ask` opens the next"))


def _read_reply() -> str:
    while True:
        try:
            reply = input("Which is better? a, b, (t)ie, (s)kip, (u)ndo or (q)uit: ")
        except EOFError:
            print()
            return "quit"
        except KeyboardInterrupt:
            print()  # ends the prompt's line
            raise
        if not sys.stdin.isatty():
            print(printable(reply))  # no terminal has echoed it
        if word := _REPLIES.get(reply.strip().lower()):
            return word


def _open(args: Namespace) -> "Tuner":
    from objadapt.adaptation import Tuner

    return Tuner.open(args.study)


def _by_name(
    option: str, items: Iterable[str], form: str, read: Callable[[str], Any]
) -> dict[str, Any]:
    values = {}
    for item in items:
        name, _, text = item.rpartition("=")
        if name in values:
            raise ValueError(f"the weight {name!r} is given twice; give it once")
        try:
            values[name] = read(text if name else "")
        except ValueError:
            raise ValueError(f"{option} must look like {form}; got {item!r}") from None
    return values


def _range(text: str) -> tuple[tuple[float, float], bool]:
    low, high = text.removesuffix(":log").split(":")
    return (float(low), float(high)), text.endswith(":log")


def _arm_json(arm: "Arm") -> dict[str, Any]:
    return {"id": arm.id, "weights": arm.weights, "params": arm.params}


def _duel_json(duel: "Duel") -> dict[str, Any]:
    return {"id": duel.id, "a": _arm_json(duel.a), "b": _arm_json(duel.b)}


def _print_duel(duel: "Duel") -> None:
    print(f"duel {duel.id}")
    rows = zip(duel.a.params, duel.a.weights, duel.b.weights, strict=True)
    print_table(["weight", f"a: arm {duel.a.id}", f"b: arm {duel.b.id}"], rows, spec=".6g")


def _report(args: Namespace, record: dict[str, Any], text: str) -> None:
    if args.json:
        print_json(record)
    else:
        print(text)


def _report_arm(args: Namespace, arm: "Arm", text: str) -> None:
    _report(args, _arm_json(arm), text)
    if not args.json:
        print_table(["weight", "value"], arm.params.items(), spec=".6g")
