"""``objadapt fit``."""

import contextlib
import re
import sys
import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from os.path import expanduser
from typing import Any

import objadapt as oa
from objadapt._utils.parallel import count_threads
from objadapt.cli import _options
from objadapt.cli._output import held_remarks, note, print_json

_ROUGH_TEST_ROWS = 30  # with fewer, one row moves an accuracy by over three points


def add_parser(subparsers: Any) -> None:
    """Add the command."""
    parser = subparsers.add_parser(
        "fit",
        help="train a model on a file, and measure it on held-out rows",
        description="Train a model and measure it on a fifth of the rows, which are held out. "
        "The default mixes a linear model, a kernel model and trees, in shares that are fitted out "
        "of fold. For yes/no targets and classes the linear one is a ranker, whose loss weights "
        "are learned from duels.",
    )
    _options.add_data_options(parser)
    _options.add_column_options(parser, "columns")
    parser.add_argument("--id", metavar="COLUMN", help="names each row, and `predict` repeats it")
    parser.add_argument(
        "--column",
        metavar="NAME=KIND",
        type=_options.stated_kind,
        nargs="+",
        action="extend",
        default=[],
        help="read a column as a number, category, text, tags, date (date:dmy, date:mdy) or ignore",
    )
    add_training_options(parser)
    parser.set_defaults(run=run)


def add_training_options(parser: ArgumentParser) -> None:
    """Add the options that `demo` has too."""
    add = parser.add_argument_group("training").add_argument
    add(
        "--prefer",
        metavar="MEASURE",
        help="what wins a duel: ranking_loss, coverage, average_precision, one_error, "
        "instance_auc, macro_auc, micro_auc, hamming_loss, instance_f1, macro_f1, micro_f1 or "
        "precision_at_3 (default: by the targets)",
    )
    about = "the mix (the default), MarginRanker, LIMO, MultiTaskRidgeCV or boosted trees"
    add("--model", choices=("auto", "margin", "limo", "ridge", "trees"), default="auto", help=about)
    about = "what suggests the weights; dl2m is the paper's (default: gp)"
    add("--sampler", choices=("gp", "dl2m", "linear", "random"), default="gp", help=about)
    add("--duels", metavar="N", type=_options.at_least(0), default=20, help="default: 20")
    add("--seed", metavar="N", type=_options.at_least(0), default=0, help="default: 0")
    add("--jobs", metavar="N", type=int, help="threads (default: every core)")
    add = parser.add_argument_group("output").add_argument
    add("--out", metavar="MODEL", type=expanduser, help="save a model refitted to all rows")
    add("--plot", metavar="FILE", type=expanduser, help="draw which columns matter, and more")
    add("--json", action="store_true", help="print the report as JSON")
    add("--quiet", action="store_true", help="show no progress bar")


def run(args: Namespace) -> None:
    """Read the file, then train and report."""
    roles = [name for name in (args.id, args.task) if name]
    words = [word for text in args.targets or () for word in re.split("[,:]", text)]
    expected = [*roles, *words, *args.ignore]
    known: dict[str, Any] = {"verbatim": roles, "expected": expected, "columns": dict(args.column)}
    train(lambda: _options.read_data(args, **known), args)


def train(read: Callable[[], Any], args: Namespace) -> None:
    """Report on a model of the table that `read` gives, and save one of all rows if asked to."""
    _options.check_output("--out", args.out, args.data)
    _options.check_output("--plot", args.plot, args.data, args.out)
    from objadapt.cli._report import Picture, print_report
    from objadapt.datasets.words import counted
    from objadapt.tabular.assessment import assess, refit
    from objadapt.tabular.plan import TablePlan, Wording
    from objadapt.tabular.report import importances

    verbose = not args.quiet and (sys.stderr.isatty() or not args.json)
    with held_remarks():
        picture, table = Picture(args.plot) if args.plot else None, read()
        taken = _options.taken_columns(table, args)
        outputs = _options.target_columns(table, args.targets, taken)
        settings = oa.TableModel(
            args.model,
            id_column=args.id,
            task_column=args.task,
            ignore=list(taken),
            prefer=args.prefer,
            sampler=args.sampler,
            n_duels=args.duels,
            n_jobs=count_threads(args.jobs, every_core=True),
            verbose=verbose,
            random_state=args.seed,
        )
        plan = TablePlan(settings, table, table, outputs, Wording(*_options.FLAGS))
    learned, report = assess(plan)
    if not args.json:
        print_report(report)
    if len(plan.test) < _ROUGH_TEST_ROWS:
        note(f"with only {counted(len(plan.test), 'test row')}, the measures are rough")
    if args.out:
        oa.save(refit(plan, learned), args.out)
        note(f"saved {args.out}, refitted to all {len(plan.train) + len(plan.test):,} rows")
    if picture:
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(ValueError):
            report["importances"] = importances(learned, table.take(plan.test), report["measure"])
        picture.draw(learned.estimator_, report, plan.targets.output_names(targets=True))
    if args.json:
        print_json(report | {"out": args.out})
