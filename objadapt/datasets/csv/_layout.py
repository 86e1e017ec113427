"""Where a delimited file's table lies: its separator, its header, and what is above and below."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice, pairwise, zip_longest

from objadapt.datasets._numbers import read_number
from objadapt.datasets.csv._rows import SAMPLE_BYTES, CsvRow, Splitter
from objadapt.datasets.table import warn
from objadapt.datasets.words import fold, is_missing, listed, truth

_DELIMITERS = "\t;|,"  # in a tie the rarer one wins: a comma may be a decimal mark
_JUDGED_ROWS, _JUDGED_COLUMNS = 10, 50
_TOTAL = re.compile(r"(grand |overall )?(totals?|totale|sum|summe|gesamt):?")


def find_delimiter(source: str, text: bytes) -> str:
    """Return the separator that gives the most rows one width."""
    start = text[: 8 * SAMPLE_BYTES]

    def share(delimiter: str, quotes: bool = True) -> float:
        splitter = Splitter(source, text, delimiter, quotes)
        rows = splitter.sample()
        widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
        stopped = len(rows) < 3 and splitter.is_malformed()  # as a wrong guess may, at a quote
        at_least = min(start.strip().count(b"\n") + 1, 3) if stopped else 1
        return max(widths.values(), default=0) / max(len(rows), at_least)

    shares = {each: share(each) for each in _DELIMITERS if each.encode() in start}
    if "\t" in shares and b'"' in start:
        shares["\t"] = max(shares["\t"], share("\t", quotes=False))
    best = max(shares, key=shares.__getitem__, default=",")
    if shares.get(best, 0) < 0.5 and share(" ") > 0.5:
        _, last = Splitter(source, text, " ").sample()[-1]
        return " " if any(map(is_value, last)) else best
    return best


def is_value(cell: str) -> bool:
    """Tell whether a cell is a number, or a word for yes or no."""
    return _number(cell) is not None or (len(cell) > 1 and truth(cell) is not None)


def _number(cell: str) -> float | None:
    number = read_number(cell, ".")
    return read_number(cell, ",") if number is None else number


def find_header(
    source: str, sample: list[CsvRow], header: bool | None, expected: Collection[str]
) -> tuple[list[str] | None, int]:
    """Return the header's cells, or None if there is none, and the line where the data starts."""
    top = _Top(sample)
    at = top.likeliest_header()
    if header is None and not set(map(fold, expected)).isdisjoint(
        fold(cell) for cell in top.rows[at] if cell and not is_value(cell)
    ):
        header = True
    if guessed := header is None:
        header = top.holds_names(at)
    if header is None:
        raise ValueError(
            f"{source}, line {sample[at][0]}: {listed(top.rows[at], 4)} may be column names or "
            "data; say which with header=True or False (--header yes|no)"
        )
    if header and guessed and not top.numeric and 0 < top.recurring(at) <= 0.5:
        warn(
            f"{source}, line {sample[at][0]}: {listed(top.rows[at], 4)} are read as column names; "
            "if they are data, give header=False (--header no)"
        )
    if not header:
        return None, sample[at][0]
    ruled = at + 2 < len(sample) and not "".join(top.rows[at + 1]).strip("-=:")
    return sample[at][1], sample[at + ruled][0] + 1


class _Top:
    """The first rows. The later ones among them show what a row of data looks like."""

    def __init__(self, sample: list[CsvRow]) -> None:
        self.lines = [line for line, _ in sample]
        self.rows = [list(map(str.strip, cells)) for _, cells in sample]
        body = self.rows[-min(_JUDGED_ROWS, max(len(sample) // 2, 1)) :]
        self.usual = sorted(map(_filled, body))[len(body) // 2]
        columns = enumerate(zip_longest(*body, fillvalue=""))
        width = max(map(len, body))
        spread = islice(columns, (width - 1) % (step := width // _JUDGED_COLUMNS + 1), None, step)
        self.numeric = [j for j, cells in spread if _mostly_values(cells)]

    def likeliest_header(self) -> int:
        """Return the header's row, or else the first row of data. Titles may stand above it."""
        above = []
        for i, cells in enumerate(self.rows):
            if self._is_title(cells):
                continue
            if not self.numeric or (not self._words(i) and self._values(i)):
                break
            above.append(i)
        else:
            return next(iter(above), 0)
        # The header has a word over each column of numbers. A title may too, but stands apart.
        best = max(above, key=lambda i: (self._words(i), self._paragraph(i), -i), default=i)
        return best if self._words(best) or not above else above[0]

    def holds_names(self, at: int) -> bool | None:
        """Tell whether a row is a header, or return None if it could as well be data."""
        cells = [cell for cell in self.rows[at] if cell]
        words = [cell for cell in cells if not is_value(cell)]
        if not self.numeric:
            return self.recurring(at) <= 0.5
        if self._words(at) >= max(self._values(at), 1):
            return True
        numbers = [number for number in map(_number, cells) if number is not None]
        rising = all(a < b for a, b in pairwise(numbers))
        if self._words(at):
            return rising or None
        if not rising or len(self.rows) == at + 1 or self.recurring(at, repeats=True):
            return False
        if len(numbers) > 2 and numbers == list(range(len(numbers))):  # pandas' default names
            return True
        whole = all(number % 1 == 0 for number in numbers)
        years = whole and len(numbers) > 1 and 1900 <= numbers[0] < numbers[-1] <= 2100
        return None if years or (words and numbers and (whole or len(numbers) > 3)) else False

    def _is_title(self, cells: list[str]) -> bool:
        filled = _filled(cells)
        if 2 * filled > self.usual and (self.numeric or filled >= self.usual - 1):
            return False
        return not all(is_value(cell) for cell in cells if cell)

    def _present(self, i: int) -> list[str]:
        cells = (self.rows[i][j] for j in self.numeric if j < len(self.rows[i]))
        return [cell for cell in cells if not is_missing(cell, among_numbers=True)]

    def _values(self, i: int) -> int:
        return sum(map(is_value, self._present(i)))

    def _words(self, i: int) -> int:
        """Count the words in a row where the data has numbers."""
        return len(self._present(i)) - self._values(i)

    def _paragraph(self, i: int) -> int:
        """Count the empty lines above a row."""
        return self.lines[i] - i

    def recurring(self, at: int, *, repeats: bool = False) -> float:
        """Return the share of a row's words that come again in their column, as categories do.

        Joined files repeat their header, so a whole repeat counts only if `repeats`.
        """
        words = [(j, cell) for j, cell in enumerate(self.rows[at]) if cell and not is_value(cell)]
        below = [row for row in self.rows[at + 1 :] if repeats or row != self.rows[at]]
        found = [
            any(row[j : j + 1] == [cell] for row in below) for j, cell in words[:_JUDGED_COLUMNS]
        ]
        return sum(found) / max(len(found), 1)


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _mostly_values(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if not is_missing(cell, among_numbers=True)]
    return bool(present) and 2 * sum(map(is_value, present)) >= len(present)


def without_footer(source: str, rows: list[CsvRow], *, keep_totals: bool) -> list[CsvRow]:
    """Return these last rows without the totals and notes below the table."""
    cut = len(rows)
    for i in range(len(rows) - 1, 0, -1):
        line, cells = rows[i]
        first, *others = [cell for cell in cells if cell.strip()] or [""]
        if not first:
            continue
        at = cells.index(first)
        above = [row[at] for _, row in rows[max(i - _JUDGED_ROWS, 0) : i] if len(row) > at]
        if _TOTAL.fullmatch(fold(first)) and not any(first in row for _, row in rows[:i]):
            if keep_totals:
                cells[at] = "" if _mostly_values(above) else first
                break
            cut = i
        elif others or len(rows[0][1]) == 1 or is_value(first):
            break
        elif len(cells) == len(rows[0][1]) and 2 * sum(" " in cell for cell in above) > len(above):
            break  # a row of a text column, whose other cells are blank
        elif line > rows[i - 1][0] + 1 or ": " in first or first.count(" ") > 2:
            cut = i  # a sentence, or a word that stands apart; any other may be a row's id
    if cut < len(rows):
        warn(f"{source}: the rows from line {rows[cut][0]} on are left out as totals or notes")
    return rows[:cut]
