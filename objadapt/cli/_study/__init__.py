"""``objadapt study``: the tuner for a trainer in any language."""

import re
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from objadapt.cli._options import add_address
from objadapt.cli._study import _changes, _rate, _views
from objadapt.cli._study._arguments import ANSWERS, LIMIT, RANGE

_SAMPLERS = ("gp", "dl2m", "linear", "random")
_MANY = {"nargs": "+", "action": "extend"}
_ARM = {"metavar": "ARM", "help": "the arm's id or name"}
_NEGATIVE = re.compile(r"-(\.?\d|inf|nan)", re.IGNORECASE)  # argparse takes -1e-3 for an option


def add_parser(subparsers: Any) -> None:
    """Add the command and its actions."""
    summary = "tune any trainer's weights by numbers or A/B answers, kept in one file"
    study = subparsers.add_parser("study", help=summary, description=summary)
    actions = study.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(name: str, run: Callable[[Namespace], None], summary: str) -> Any:
        parser = actions.add_parser(name, help=summary, description=summary)
        parser.add_argument("study", metavar="STUDY", help="the study's file")
        parser.add_argument("--json", action="store_true", help="print JSON, with every digit")
        parser.set_defaults(run=run)
        parser._negative_number_matcher = _NEGATIVE
        return parser.add_argument

    option = action("new", _changes.new, "begin a study")
    option("--weight", **_MANY, required=True, metavar="NAME=RANGE", help=RANGE)
    option("--start", **_MANY, metavar="NAME=VALUE", help="the first arm (default: the centre)")
    for word in ("minimize", "maximize"):
        text = f"{word} the numbers that are reported"
        option(f"--{word}", action="append_const", const=word, dest="directions", help=text)
    option("--objective", metavar="NAME", help="the measure to minimize or maximize")
    option("--limit", **_MANY, metavar=LIMIT, help="what a measure of the best arm must keep to")
    option("--answers-per-run", type=int, metavar="M", help="set a new arm against up to M others")
    option("--raters", choices=("learn", "equal"), help="whether to learn whom to trust (default)")
    option("--sampler", choices=_SAMPLERS, default="gp")
    option("--seed", type=int, help="make the suggestions repeatable")
    option = action("add", _changes.add, "add a run that you already have")
    option("weights", nargs="+", metavar="NAME=VALUE", help="one for each weight")
    option("--outside", action="store_true", help="allow weights beyond the ranges")
    option("--name", help="what to call the run")
    option = action("import", _changes.import_, "add a past log of runs and answers")
    option("runs", metavar="RUNS", help="a table: a name, the weights, and any measures")
    option("answers", nargs="?", metavar="ANSWERS", help="a table: a, b, winner and rater")
    action("suggest", _changes.suggest, "print another arm to train")
    option = action("report", _changes.report, "record how a run did")
    option("arm", **_ARM)
    option("values", nargs="+", metavar="[NAME=]VALUE", help="one number, or measures by name")
    option = action("ask", _changes.ask, "print the oldest open duel, or open one")
    option("--new", action="store_true", help="always open another duel, to train several at once")
    option("--pair", nargs=2, metavar="ARM", help="open a duel between two known arms")
    option = action("tell", _changes.tell, "answer a duel")
    option("duel", type=int, metavar="DUEL", help="the duel's id")
    option("answer", choices=ANSWERS, help="the better arm")
    option("--rater", metavar="NAME", help="who answered")
    option = action("fail", _changes.fail, "mark an arm that could not be trained")
    option("arm", **_ARM)
    option = action("undo", _changes.undo, "take back an answer")
    option("duel", type=int, nargs="?", metavar="DUEL", help="default: the last")
    option = action("widen", _changes.widen, "go on with wider ranges or more choices")
    option("ranges", nargs="+", metavar="NAME=RANGE", help="a log or whole range stays one")
    option = action("sampler", _changes.sampler, "go on with another sampler")
    option("name", choices=_SAMPLERS)
    action("list", _views.list_, "print the arms and the open duels")
    action("best", _views.best, "print the best weights so far")
    action("summary", _views.summary, "say what has been learned, and what to do next")
    action("ranking", _views.ranking, "print the runs in order, with their uncertainty")
    action("raters", _views.raters, "print each rater's reliability and lean")
    option = action("export", _views.export, "write the answers or the runs as CSV or JSON")
    option("--runs", action="store_true", help="write the runs and their measures")
    option("--out", metavar="FILE", help="a .json file gets JSON (default: standard output)")
    option = action("rate", _rate.rate, "answer duels at a prompt")
    option("--show", metavar="PATTERN", help="each arm's files, such as 'runs/{id}/*.png'")
    option("--rater", metavar="NAME", help="who answers")
    option("--blind", action="store_true", help="shuffle the sides, and hide weights and paths")
    option = action("serve", _rate.serve, "let people answer duels in a browser")
    option("--show", metavar="PATTERN", required=True, help="such as 'runs/{id}/*.png'")
    add_address(option)
