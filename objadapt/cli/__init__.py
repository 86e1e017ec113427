"""The ``objadapt`` command.

Each command is a module with ``add_parser(subparsers)``, which sets ``run=`` to a function of the
parsed arguments. It imports NumPy and the rest inside that function, so that ``--help`` is quick
and Ctrl-C during an import is caught here.
"""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from objadapt import __version__
from objadapt.cli._output import note

__all__ = ["main"]

_COMMANDS = ("_demo", "_fit", "_predict", "_study", "_reproduce")  # in the order of --help


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see `{self.prog} --help`)")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit code: 0, 2 for bad input, 130 for Ctrl-C."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a name may not fit a terminal's code page
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            _warn_in_one_line()
            code = _run(argv)
        sys.stdout.flush()
        return code
    except KeyboardInterrupt:
        # A half-built object, such as a progress bar, would print a traceback from its __del__.
        sys.unraisablehook = lambda unraisable: None
        note("interrupted")
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain at its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        note(f"error: {_describe(error)}")
        return 2


def _run(argv: Sequence[str] | None) -> int:
    parser = _Parser(
        prog="objadapt",
        description="Learn loss weights from A/B answers, and related tasks together.",
    )
    parser.add_argument("--version", action="version", version=f"objadapt {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in _COMMANDS:
        import_module(f"{__name__}.{name}").add_parser(subparsers)
    try:
        args = parser.parse_args(argv)
    except SystemExit:  # --help and --version
        return 0
    if not hasattr(args, "run"):
        parser.error(f"give a command: {', '.join(subparsers.choices)}")
    return int(args.run(args) or 0)


def _warn_in_one_line() -> None:
    seen: set[str] = set()

    def show(message: Warning | str, *details: Any, **more: Any) -> None:
        if str(message) not in seen:
            seen.add(str(message))
            note(f"warning: {message}")

    warnings.showwarning = show


def _describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return f"out of memory; use fewer rows or columns. {error}"
    return str(error)
