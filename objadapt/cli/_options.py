"""The options that several commands share. Most say how to read a data file."""

from __future__ import annotations

import os
import re
import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from objadapt.cli._output import note

if TYPE_CHECKING:
    from objadapt.datasets.table import Table

# A `Wording`, for the library's messages.
FLAGS = ("--prefer", "--task", "--model {}", "--targets", "--ignore", note, note)
TARGETS_HELP = (
    "NAME,NAME,... or FIRST:LAST, n (the first n columns), -n (the last n) or an XML file"
)


def add_data_options(parser: ArgumentParser) -> None:
    """Add the data file, and the options for a CSV file that leaves a doubt."""
    parser.add_argument(
        "data", metavar="DATA", help="a CSV, TSV, ARFF, LIBSVM, Parquet or .xlsx file"
    )
    add = parser.add_argument_group("if a file is not detected rightly").add_argument
    add("--delimiter", metavar="CHAR", help="its separator, such as ';' or tab")
    add("--decimal", metavar="MARK", choices=(".", ","), help="its decimal mark: . or ,")
    add("--header", choices=("yes", "no"), help="whether it names its columns")
    about = "the words for no value, in place of the built-in ones; write --missing=-200"
    add("--missing", metavar="WORD", nargs="+", action="extend", help=about)
    add("--encoding", metavar="NAME", help="its encoding, such as cp1251")
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the first that is filled)")


def add_column_options(parser: ArgumentParser, title: str) -> None:
    """Add the options that say which columns are no features."""
    add = parser.add_argument_group(title).add_argument
    add("--targets", action="append", help=TARGETS_HELP)
    add("--task", metavar="COLUMN", help="names the task that each row belongs to")
    add("--ignore", metavar="COLUMN", nargs="+", action="extend", default=[], help="not features")


def at_least(low: int) -> Callable[[str], int]:
    """Return an argument type for whole numbers from `low`."""

    def count(text: str) -> int:
        if not re.fullmatch(r"-?[0-9]{1,30}", text) or int(text) < low:
            raise ArgumentTypeError(f"must be a whole number, {low} or more; got {text!r}")
        return int(text)

    return count


def stated_kind(text: str) -> tuple[str, str]:
    """Read the argument NAME=KIND."""
    name, _, kind = text.rpartition("=")
    if not name:
        raise ArgumentTypeError(f"must be NAME=KIND, such as zip=category; got {text!r}")
    return name, kind


def read_data(args: Namespace, *, multilabel: bool = False, **known: Any) -> Table:
    """Read the file that `add_data_options` describes."""
    from objadapt.datasets.loading import read_table
    from objadapt.datasets.options import ReadOptions

    delimiter = {"tab": "\t", "\\t": "\t", "space": " "}.get(args.delimiter, args.delimiter)
    header = None if args.header is None else args.header == "yes"
    known.update(
        encoding=args.encoding, sheet=args.sheet, missing=args.missing or known.get("missing")
    )
    options = ReadOptions(delimiter, args.decimal, header, **known)
    return read_table(args.data, options, multilabel=multilabel)


def taken_columns(table: Table, args: Namespace) -> set[int]:
    """Return the columns that ``--task``, ``--id`` and ``--ignore`` name."""
    roles = {"--task": args.task, "--id": args.id}
    taken = {table.index(name, option) for option, name in roles.items() if name is not None}
    taken |= {j for j, kind in table.kinds.items() if kind == "ignore"}
    return taken.union(_named_columns(table, args.ignore, "--ignore"))


def _named_columns(table: Table, words: Iterable[str], option: str) -> list[int]:
    """Return the columns for names, lists of them with commas, and ranges FIRST:LAST."""
    columns: list[int] = []
    for word in words:
        for part in [word] if table.find(word) is not None else filter(str.strip, word.split(",")):
            columns += _name_or_range(table, part, option)
    return list(dict.fromkeys(columns))


def _name_or_range(table: Table, word: str, option: str) -> range:
    if table.find(word) is not None or ":" not in word:
        first = last = word
    else:
        halves = [(word[: colon.start()], word[colon.end() :]) for colon in re.finditer(":", word)]
        known = (pair for pair in halves if None not in map(table.find, pair))  # names hold colons
        first, last = next(known, halves[0])
    start = table.index(first, option) if first else 0
    stop = table.index(last, option) + 1 if last else len(table.names)
    if start >= stop:
        raise ValueError(f"{option}: {first!r} comes after {last!r}; write {last}:{first}")
    return range(start, stop)


def target_columns(table: Table, words: list[str] | None, taken: Collection[int]) -> list[int]:
    """Return the columns that ``--targets`` names, or else those that the file states."""
    from objadapt.datasets.targets import find_targets

    word = words[0] if words and len(words) == 1 else ""
    is_count = bool(re.fullmatch(r"-?[0-9]{1,9}", word))
    if is_count and table.find(word) is not None:
        is_count = 0 < abs(int(word)) < len(table.names)
        if is_count:
            warnings.warn(
                f"--targets {word} is a count; {word}:{word} is that column", stacklevel=1
            )
    targets: Any = None
    if is_count or word.lower().endswith(".xml"):
        targets = int(word) if is_count else word
    elif words:
        targets = _named_columns(table, words, "--targets")
    try:
        columns = find_targets(table, targets, taken)
    except ValueError as error:
        raise ValueError(str(error).replace("give targets as", "give --targets as")) from None
    if not columns:
        raise ValueError(f"--targets names no column; give {TARGETS_HELP}")
    return columns


def check_output(option: str, path: str | None, *inputs: str | None) -> None:
    """Raise now, and not after the work, if `path` cannot be written or would replace an input."""
    if path is None:
        return
    if not path or os.path.isdir(path):
        raise ValueError(f"{option}: {path!r} is a folder; give a file's name")
    if not Path(path).parent.is_dir():
        raise ValueError(f"{option}: the folder {Path(path).parent} does not exist; make it first")
    for other in filter(None, inputs):
        if os.path.realpath(path) == os.path.realpath(os.path.expanduser(other)):
            raise ValueError(f"{option} would overwrite {other}; give another name")


def add_address(add: Callable[..., object]) -> None:
    """Add the options that say where a page is served."""
    add("--host", default="127.0.0.1", help="the address to listen on (default: this machine only)")
    add("--port", type=int, default=0, help="default: the one of last time, or a free one")
