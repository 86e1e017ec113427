"""The actions that only show a study."""

import json
import os
from argparse import Namespace
from typing import Any

from objadapt._utils.atomic import replacing
from objadapt.cli._output import print_json, print_table, write_csv
from objadapt.cli._study._arguments import open_study
from objadapt.cli._study._printing import arm_json, cells, duel_json, say, say_arm, title


def best(args: Namespace) -> None:
    """Print the best arm."""
    say_arm(args, open_study(args).best(), "the best so far is")


def list_(args: Namespace) -> None:
    """Print the arms and the open duels."""
    from objadapt.adaptation.study import standings

    tuner = open_study(args)
    history, waiting, facts, means = (
        tuner.history,
        tuner.open_duels,
        standings(tuner),
        tuner.measures,
    )
    if args.json:
        arms = [
            arm_json(arm) | more | ({"measures": means.get(arm.id, {})} if means else {})
            for arm, more in facts.items()
        ]
        duels = [duel_json(duel) for duel in waiting]
        print_json({"arms": arms, "open_duels": duels, "n_answers": len(history)})
        return
    named = any(arm.name is not None for arm in facts)
    measures = list(dict.fromkeys(name for found in means.values() for name in found))
    header = ["arm", *["name"] * named, "status", "won", "lost", "tied", *tuner.domain.names]
    rows = (
        [arm.id, *[arm.name] * named, *more.values(), *cells(arm)]
        + [means.get(arm.id, {}).get(name) for name in measures]
        for arm, more in facts.items()
    )
    print_table(header + measures, rows)
    print(f"answers: {len(history)}")
    for duel in waiting:
        print(f"open: duel {duel.id}, {title(duel.a)} against {title(duel.b)}")


def summary(args: Namespace) -> None:
    """Print what has been learned."""
    found = open_study(args).summary()
    record = {name: value for name, value in vars(found).items() if not name.startswith("_")}
    say(args, record | {"best": arm_json(found.best)}, str(found))


def ranking(args: Namespace) -> None:
    """Print the runs in order."""
    rows = open_study(args).ranking()
    _print_rows(args, rows, "no run has an answer or a number yet", ("params", "measures"))


def raters(args: Namespace) -> None:
    """Print the raters."""
    _print_rows(args, open_study(args).raters(), "there is no answer yet", ())


def export(args: Namespace) -> None:
    """Write the answers or the runs."""
    from objadapt.adaptation import study

    header, rows = study.export(open_study(args), runs=args.runs)
    out = None if args.out in ("-", None) else os.path.expanduser(args.out)
    if out and os.path.exists(out) and os.path.samefile(out, os.path.expanduser(args.study)):
        raise ValueError(f"--out {out} is the study itself; give another file")
    if out and (args.json or out.lower().endswith(".json")):
        with replacing(out) as file:
            file.write(json.dumps(rows, indent=2).encode() + b"\n")
    elif args.json:
        print_json(rows)
    else:
        write_csv(header, ([row[key] for key in header] for row in rows), out)


def _print_rows(
    args: Namespace, rows: list[dict[str, Any]], if_none: str, nested: tuple[str, ...]
) -> None:
    if args.json or not rows:
        say(args, rows, if_none)
        return
    unnamed = ("name",) * all(row.get("name") is None for row in rows)
    header = [key for key in rows[0] if key not in nested + unnamed]
    print_table(header, ([row[key] for key in header] for row in rows))
