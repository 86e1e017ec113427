"""``objadapt fit``: the options."""

import re
from argparse import ArgumentParser, Namespace
from typing import Any

from objadapt.cli._options import TARGETS_HELP, add_data_options, at_least, check_output, read_data


def add_parser(subparsers: Any) -> None:
    """Add the command."""
    parser = subparsers.add_parser(
        "fit",
        help="train a model on a file, and measure it on held-out rows",
        description="Train a model and measure it on a fifth of the rows, which are held out. "
        "Yes/no targets and classes get a ranker, whose loss weights are learned from duels. "
        "Numeric targets get a multi-task ridge model, whose coupling is learned.",
    )
    add_data_options(parser)
    columns = parser.add_argument_group("columns")
    columns.add_argument("--targets", action="append", help=TARGETS_HELP)
    columns.add_argument("--id", metavar="COLUMN", help="names each row, and `predict` repeats it")
    columns.add_argument("--task", metavar="COLUMN", help="names the task that each row belongs to")
    columns.add_argument(
        "--ignore", metavar="COLUMN", nargs="+", action="extend", default=[], help="not features"
    )
    add_training_options(parser)
    parser.set_defaults(run=run)


def add_training_options(parser: ArgumentParser) -> None:
    """Add the options that `demo` has too."""
    model = parser.add_argument_group("training")
    model.add_argument(
        "--prefer",
        metavar="MEASURE",
        help="what wins a duel: ranking_loss (the default), coverage, average_precision, "
        "one_error, instance_auc, macro_auc (the default for one label), micro_auc, hamming_loss, "
        "instance_f1, macro_f1 or micro_f1",
    )
    model.add_argument(
        "--model",
        choices=("auto", "margin", "limo", "ridge"),
        default="auto",
        help="MarginRanker, the paper's LIMO or MultiTaskRidgeCV (default: by the targets)",
    )
    model.add_argument(
        "--sampler",
        choices=("gp", "dl2m", "linear", "random"),
        default="gp",
        help="what suggests the weights; dl2m is the paper's (default: gp)",
    )
    model.add_argument("--duels", metavar="N", type=at_least(0), default=20, help="default: 20")
    model.add_argument("--seed", metavar="N", type=at_least(0), default=0, help="default: 0")
    model.add_argument(
        "--jobs", metavar="N", type=int, default=1, help="threads; -1 is every core (default: 1)"
    )
    output = parser.add_argument_group("output")
    output.add_argument("--out", metavar="MODEL", help="save a model refitted to all rows")
    output.add_argument("--plot", metavar="FILE", help="draw the duels or the coupling")
    output.add_argument("--json", action="store_true", help="print the report as JSON")
    output.add_argument("--quiet", action="store_true", help="show no progress bar")


def run(args: Namespace) -> None:
    """Read the file, then train and report."""
    check_output("--out", args.out, args.data)
    check_output("--plot", args.plot, args.data, args.out)
    from objadapt.cli._training import train

    roles = [name for name in (args.id, args.task) if name]
    words = [word for text in args.targets or () for word in re.split("[,:]", text)]
    train(lambda: read_data(args, verbatim=roles, expected=[*roles, *words, *args.ignore]), args)
