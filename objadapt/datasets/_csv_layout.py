"""Where a delimited file's table lies: its separator, its header, and what is above and below."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from objadapt.datasets import _limits
from objadapt.datasets._numbers import read_number
from objadapt.datasets._table import warn
from objadapt.datasets._words import fold, is_missing, listed, truth

_DELIMITERS = "\t;|,"  # in a tie the rarer one wins: a comma may be a decimal mark
_SAMPLE_ROWS = 200
_SAMPLE_BYTES = 1 << 18
_JUDGED_COLUMNS = 200
_TOTAL = re.compile(r"(grand |overall )?(totals?|totale|sum|summe|gesamt|average|mean):?")


class Row(NamedTuple):
    """A row's cells, and the line on which it starts."""

    line: int
    cells: list[str]


def split_rows(
    source: str, text: bytes, delimiter: str, *, quotes: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not empty, after the number of its first line."""
    lines: Iterator[str] = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="\n")
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(
        _narrow(source, lines, delimiter) if len(text) > _limits.MAX_COLUMNS else lines,
        delimiter=delimiter,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
    )
    end = 0
    try:
        for cells in reader:
            if any(cells):
                yield end + 1, cells
            end = reader.line_num
    except csv.Error as error:
        raise QuoteError(f"{source}, line {end + 1}: {_explain(error)}") from None


class QuoteError(ValueError):
    """The csv module could not split a row."""


def _explain(error: csv.Error) -> str:
    if "field limit" in str(error):
        return (
            f"a cell is longer than the limit of {csv.field_size_limit():,} characters; "
            "close its quote, or shorten it"
        )
    if "end of data" in str(error):
        return "a quote is never closed; is the file cut off?"
    return 'text follows a closing quote; quote the whole cell, and write a quote inside it as ""'


def _narrow(source: str, lines: Iterator[str], delimiter: str) -> Iterator[str]:
    for line in lines:
        if len(line) > _limits.MAX_COLUMNS:
            _limits.check_columns(source, line.count(delimiter) + 1)
        yield line


def sample_rows(source: str, text: bytes, delimiter: str, *, quotes: bool = True) -> list[Row]:
    """Return the first rows, as far as they can be split."""
    rows, size = [], 0
    try:
        for line, cells in split_rows(source, text, delimiter, quotes=quotes):
            rows.append(Row(line, cells))
            size += len(cells) + sum(map(len, cells))
            if len(rows) == _SAMPLE_ROWS or (size > _SAMPLE_BYTES and len(rows) >= 12):
                break
    except QuoteError:
        pass
    return rows


def find_delimiter(source: str, text: bytes) -> str:
    """Return the separator that gives most rows one width."""

    def regular_rows(delimiter: str, quotes: bool = True) -> float:
        rows = sample_rows(source, text, delimiter, quotes=quotes)
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        return max(widths.values(), default=0) / max(len(rows), n_lines, 1)

    start = text[: 4 * _SAMPLE_BYTES]
    n_lines = min(len(start.split(None, 3)), start.strip().count(b"\n") + 1, 3)
    shares = {d: regular_rows(d) for d in _DELIMITERS if d.encode() in start}
    if "\t" in shares:
        shares["\t"] = max(shares["\t"], regular_rows("\t", quotes=False))
    best = max(shares, key=shares.__getitem__, default=",")
    if shares.get(best, 0) < 0.2 and regular_rows(" ") > 0.5:
        last = sample_rows(source, text, " ")[-1].cells
        return " " if any(map(_is_number, last)) else best
    return best


def find_header(
    source: str, sample: list[Row], header: bool | None
) -> tuple[list[str] | None, int]:
    """Return the header's cells, or None if there is none, and the line where the data starts."""
    rows = [Row(line, [cell.strip() for cell in cells]) for line, cells in sample]
    body = rows[-min(20, (len(rows) + 1) // 2) :]
    counted = _counted_columns(body)
    filled = [sum(map(bool, row.cells)) for row in rows]
    usual = sorted(filled[-len(body) :])[len(body) // 2]
    first = next((i for i, row in enumerate(rows) if _is_data(row.cells, counted)), len(rows))
    if not counted or first == len(rows):
        first = next(i for i, n in enumerate(filled) if n >= min(max(usual - 1, 2), usual)) + 1
    # Of the rows above the data, titles fill fewer cells than the header, or stand apart from it.
    above = [i for i in range(first) if 2 * filled[i] > usual or filled[i] >= max(usual - 1, 2)]
    if above and header is not False:
        at = max(above, key=lambda i: (filled[i], _block_start(rows, i), -i))
    elif header or (header is None and _looks_like_names(source, rows, first, counted)):
        at = first
    else:
        return None, rows[min(above, default=first)].line
    ruled = at + 2 < len(rows) and not "".join(rows[at + 1].cells).strip("-=:")
    return sample[at].cells, rows[at + ruled].line + 1


def _is_number(cell: str) -> bool:
    return read_number(cell, ".") is not None or read_number(cell, ",") is not None


def _is_value(cell: str) -> bool:
    return _is_number(cell) or (len(cell) > 1 and truth(cell) is not None)


def _counted_columns(body: list[Row]) -> list[int]:
    """Return the columns that hold numbers or yes/no."""
    columns = itertools.zip_longest(*(row.cells for row in body), fillvalue="")
    counted = []
    for j, cells in enumerate(itertools.islice(columns, _JUDGED_COLUMNS)):
        present = [cell for cell in cells if not is_missing(cell, among_numbers=True)]
        if present and 2 * sum(map(_is_value, present)) >= len(present):
            counted.append(j)
    return counted


def _is_data(cells: list[str], counted: list[int]) -> bool:
    if not counted or len(cells) <= counted[len(counted) // 2]:
        return False
    present = [
        cells[j] for j in counted if j < len(cells) and not is_missing(cells[j], among_numbers=True)
    ]
    words = sum(not _is_value(cell) for cell in present)
    sparse_title = 2 * sum(map(bool, cells)) <= len(cells) and not all(
        _is_value(cell) for cell in cells if cell
    )
    return bool(present) and not words and not sparse_title


def _block_start(rows: list[Row], i: int) -> int:
    """Return the first row of the run of adjacent lines that row `i` is in."""
    while i and rows[i - 1].line == rows[i].line - 1:
        i -= 1
    return i


def _looks_like_names(source: str, rows: list[Row], at: int, counted: list[int]) -> bool:
    """Judge a first row that has numbers wherever the others do."""
    cells = [cell for cell in rows[at].cells if cell]
    if len(set(cells)) < len(cells) or at + 1 == len(rows):
        return False
    numbers = [cell for cell in cells if _is_value(cell)]
    if not all(cell.isascii() and cell.isdigit() and len(cell) < 19 for cell in numbers):
        return False
    values = list(map(int, numbers))
    if len(values) > 2 and values == list(range(len(values))):  # pandas' default names
        return True
    if values != sorted(values):
        return False
    words = {j: cell for j, cell in enumerate(rows[at].cells) if cell and not _is_value(cell)}
    below = (
        row.cells[j] == cell
        for row in rows[at + 1 :]
        for j, cell in words.items()
        if j < len(row.cells)
    )
    years = len(values) > 1 and all(1900 <= value <= 2100 for value in values)
    if any(below) or not (words or years):
        return False
    raise ValueError(
        f"{source}, line {rows[at].line}: {listed(cells, 4)} may be column names or data; "
        "say which with header=True or False (--header yes|no)"
    )


def count_footer_rows(source: str, rows: Sequence[tuple[int, list[str]]]) -> int:
    """Return how many of these last rows are totals and notes below the table."""
    cut = len(rows)
    for i in range(len(rows) - 1, 0, -1):
        line, cells = rows[i]
        filled = [cell.strip() for cell in cells if cell.strip()] or [""]
        is_note = len(filled) == 1 < len(rows[0][1]) and not _is_value(filled[0])
        if _TOTAL.fullmatch(fold(filled[0])) and not any(filled[0] in row for _, row in rows[:i]):
            cut = i
        elif not is_note:
            break
        elif line > rows[i - 1][0] + 1 or ": " in filled[0] or filled[0].count(" ") > 2:
            cut = i
    if cut < len(rows):
        warn(
            f"{source}: from line {rows[cut][0]} on, the rows are totals or notes and are left out"
        )
    return len(rows) - cut
