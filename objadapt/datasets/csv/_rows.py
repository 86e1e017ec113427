"""Split delimited text into rows with the csv module, and keep their line numbers."""

import contextlib
import csv
import io
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from objadapt.datasets import _limits
from objadapt.datasets._text import long_lines

CsvRow: TypeAlias = tuple[int, list[str]]  # the line on which it starts, and its cells

SAMPLE_BYTES = 1 << 17
_SAMPLE_ROWS = range(12, 200)


class QuoteError(ValueError):
    """The csv module could not split a row."""


@dataclass(frozen=True)
class Splitter:
    """A file's text and one way to split it. The delimiter " " stands for any run of blanks."""

    source: str
    text: bytes
    delimiter: str
    quotes: bool = True

    def rows(self, blank_from: int | None = None) -> Iterator[CsvRow]:
        """Yield each row that is not empty, and empty ones with `blank_from` separators."""
        for start, stop in long_lines(self.text, _limits.MAX_COLUMNS):
            n_separators = self.text.count(self.delimiter.encode(), start, stop)
            _limits.check_columns(self.source, n_separators + 1)
        lines: Iterator[str] = io.TextIOWrapper(io.BytesIO(self.text), "utf-8", newline="\n")
        if self.delimiter == " ":
            lines = (line.replace("\t", " ").strip() for line in lines)
        reader = csv.reader(
            lines,
            delimiter=self.delimiter,
            skipinitialspace=True,
            strict=True,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
        )
        end = 0
        try:
            for cells in reader:
                if any(cells) or (blank_from is not None and max(len(cells), 1) > blank_from):
                    yield end + 1, cells
                end = reader.line_num
        except csv.Error as error:
            raise QuoteError(f"{self.source}, line {end + 1}: {_explain(error)}") from None

    def sample(self) -> list[CsvRow]:
        """Return the first rows, as far as they can be split."""
        rows, size = [], 0
        with contextlib.suppress(QuoteError):
            for line, cells in self.rows():
                _limits.check_columns(self.source, len(cells))
                rows.append((line, cells))
                size += len(cells) + sum(map(len, cells))
                if len(rows) >= (_SAMPLE_ROWS.start if size > SAMPLE_BYTES else _SAMPLE_ROWS.stop):
                    break
        return rows

    def is_malformed(self) -> bool:
        """Tell whether some row cannot be split."""
        try:
            deque(self.rows(), maxlen=0)
        except QuoteError:
            return True
        return False


def _explain(error: csv.Error) -> str:
    if "field limit" in str(error):
        return (
            f"a cell is longer than the limit of {csv.field_size_limit():,} characters; "
            "close its quote, or shorten it"
        )
    if "end of data" in str(error):
        return "a quote is never closed; is the file cut off?"
    return 'text follows a closing quote; quote the whole cell, and write a quote inside it as ""'
