"""What the commands print: results on standard output, remarks on standard error."""

import contextlib
import csv
import io
import json
import math
import numbers
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from objadapt._utils.atomic import replacing
from objadapt._utils.text import guarded, printable

if TYPE_CHECKING:
    from objadapt.page import Page


def note(text: str) -> None:
    """Print a remark on one line of standard error."""
    print(f"objadapt: {printable(' '.join(text.split()))}", file=sys.stderr)


@contextlib.contextmanager
def held_remarks() -> Iterator[None]:
    """Print the block's remarks and warnings only if it succeeds, so that an error stands alone."""
    with contextlib.redirect_stderr(io.StringIO()) as remarks:
        yield
    sys.stderr.write(remarks.getvalue())


def keep_serving(page: "Page", as_json: bool) -> None:
    """Print a page's addresses, and wait for Ctrl-C."""
    with page:
        if as_json:
            print(json.dumps({"url": page.url, "owner_url": page.owner_url}), flush=True)
        else:
            print(f"for raters:    {page.url}\nfor you alone: {page.owner_url}", flush=True)
            note("serving; Ctrl-C stops")
        page.wait()


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], *, spec: str = ".4g") -> None:
    """Print aligned columns: text to the left, numbers (floats by `spec`) to the right."""
    body = [list(row) for row in rows]
    cells = [[_table_cell(value, spec) for value in row] for row in [header, *body]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(row[j], numbers.Real) for row in body) for j in range(len(header))]
    for row in cells:
        aligned = (
            text.rjust(width) if right else text.ljust(width)
            for text, width, right in zip(row, widths, numeric, strict=True)
        )
        print("  ".join(aligned).rstrip())


def _table_cell(value: Any, spec: str) -> str:
    value = _plain(value)
    if value is None:
        return "-"
    return format(value, spec) if isinstance(value, float) else printable(str(value))


def print_json(value: Any) -> None:
    """Print strict JSON: arrays become lists, and NaN and infinity become null."""
    print(json.dumps(_plain(value), indent=2, allow_nan=False))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_csv(
    header: Sequence[str], rows: Iterable[Sequence[Any]], path: str | os.PathLike[str] | None = None
) -> None:
    """Write a table to `path` atomically, or to standard output if it is None or "-".

    Floats keep every digit, None and NaN are blank, and text stays text in a spreadsheet.
    """
    if path is None or path == "-":
        _write_rows(sys.stdout, header, rows)
        return
    with replacing(path) as file:
        text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
        try:
            _write_rows(text, header, rows)
        finally:
            text.detach()


def _write_rows(file: Any, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_csv_cell, header))
    writer.writerows(map(_csv_cell, row) for row in rows)


def _csv_cell(value: Any) -> Any:
    if not isinstance(value, str):
        return None if value != value else value
    return guarded(value).replace("\r\n", "\n").replace("\r", "\n")  # csv leaves a lone \r unquoted
