"""The actions that change a study."""

from argparse import Namespace
from typing import Any

from objadapt._utils.text import printable
from objadapt.cli._output import note, print_json
from objadapt.cli._study import _arguments
from objadapt.cli._study._arguments import open_study
from objadapt.cli._study._printing import duel_json, print_pair, say, say_arm, title


def new(args: Namespace) -> None:
    """Begin a study."""
    from objadapt.adaptation import Tuner

    if len(set(args.directions or ())) > 1:
        raise ValueError("give --minimize or --maximize, not both")
    domain = _arguments.box("--weight", args.weight)
    tuner = Tuner(
        domain,
        direction=args.directions and args.directions[0],
        objective=args.objective,
        limits=args.limit and _arguments.limits(args.limit),
        answers_per_run=args.answers_per_run,
        raters=args.raters,
        sampler=args.sampler,
        start=args.start and _arguments.params("--start", args.start, domain),
        path=args.study,
        random_state=args.seed,
    )
    first, *others = tuner.arms
    if others:
        note(f"{args.study} holds this study already, and keeps its arms and answers")
    say_arm(args, first, "the study starts at")


def add(args: Namespace) -> None:
    """Add a run."""
    tuner = open_study(args)
    params = _arguments.params("each weight", args.weights, tuner.domain)
    say_arm(args, tuner.add(params, outside=args.outside, name=args.name), "added")


def import_(args: Namespace) -> None:
    """Add a past log."""
    from objadapt.adaptation.study import import_log

    new = import_log(open_study(args), args.runs, args.answers)
    text = f"added runs: {new.runs}, reports: {new.reports}, answers: {new.answers}"
    if not any(new[:3]):
        text = "nothing was added: the study holds all of this already"
    elif new.known_answers:
        text += f"; answers that the study held already: {new.known_answers}"
    say(args, new._asdict(), text)


def suggest(args: Namespace) -> None:
    """Print an arm to train."""
    say_arm(args, open_study(args).suggest(), "train")


def report(args: Namespace) -> None:
    """Record a number, or measures."""
    tuner, form = open_study(args), "one number, or NAME=VALUE for each measure"
    is_plain = len(args.values) == 1 and "=" not in args.values[0]
    try:
        value: Any = float(args.values[0]) if is_plain else None
    except ValueError:
        raise ValueError(f"a report must be {form}; got {args.values[0]!r}") from None
    if not is_plain:
        value = _arguments.by_name("a report", args.values, form, lambda _, x: float(x), "measure")
    tuner.report(given := _arguments.arm(tuner, args.arm), value)
    arm = next(arm for arm in tuner.arms if given in (arm.id, arm.name))
    failed, measures = arm in tuner.failed_arms, {tuner.objective: value} if is_plain else value
    text = "has failed" if failed else "has " + ", ".join(f"{k}={v:g}" for k, v in measures.items())
    record = {"arm": arm.id, "measures": measures, "failed": failed}
    say(args, record, f"{title(arm)} {printable(text)}")


def ask(args: Namespace) -> None:
    """Print a duel."""
    tuner = open_study(args)
    duel = tuner.ask(new=args.new, pair=args.pair and [_arguments.arm(tuner, x) for x in args.pair])
    if args.json:
        print_json(duel_json(duel))
    else:
        print(f"duel {duel.id}")
        print_pair(duel.a, duel.b)


def tell(args: Namespace) -> None:
    """Answer a duel."""
    open_study(args).tell(args.duel, args.answer, args.rater)
    record = {"duel": args.duel, "answer": args.answer, "rater": args.rater}
    say(args, record, f"duel {args.duel}: {args.answer}")


def fail(args: Namespace) -> None:
    """Fail an arm."""
    tuner = open_study(args)
    waiting = tuner.open_duels
    tuner.fail(given := _arguments.arm(tuner, args.arm))
    arm = next(arm for arm in tuner.arms if given in (arm.id, arm.name))
    closed = [duel.id for duel in waiting if arm in (duel.a, duel.b)]
    text = f"{title(arm)} has failed" + "".join(f"; duel {each} is closed" for each in closed)
    say(args, {"arm": arm.id, "closed_duels": closed}, text)


def undo(args: Namespace) -> None:
    """Take back an answer."""
    tuner = open_study(args)
    duel = tuner.undo(args.duel)
    is_open = duel in tuner.open_duels
    state = "is open again" if is_open else "has no answer now, and stays closed: an arm has failed"
    say(args, duel_json(duel) | {"open": is_open}, f"duel {duel.id} {state}")


def widen(args: Namespace) -> None:
    """Widen some of the ranges."""
    from objadapt.domains import Box, Choice, Integer

    tuner = open_study(args)
    if not isinstance(old := tuner.domain, Box):
        raise ValueError(f"only a Box can be widened; this study has {old!r}")
    tuner.widen(box := _arguments.box("each range", args.ranges, old))
    record: dict[str, Any] = {}
    for i, (name, bound) in enumerate(box.bounds.items()):
        ends = {"low": box.low[i], "high": box.high[i], "log": box.log[i]}
        ends["int"] = isinstance(bound, Integer)
        record[name] = {"choices": bound.choices} if isinstance(bound, Choice) else ends
    say(args, record, printable(f"the study now has {box!r}"))


def sampler(args: Namespace) -> None:
    """Change the sampler."""
    open_study(args).set_sampler(args.name)
    say(args, {"sampler": args.name}, f"the study now has the sampler {args.name}")
