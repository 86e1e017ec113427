"""CSV and TSV. Compiled code reads a simple table, and the csv module splits any other."""

import csv
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice, zip_longest
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from objadapt._core.text.delimited import read_cells, read_simple_lines, read_texts
from objadapt._utils.validation import FloatArray, IndexArray, check_choice
from objadapt.datasets._numbers import may_be_grouped, sure_mark
from objadapt.datasets.csv._columns import Notation, TextColumn, unwrap
from objadapt.datasets.csv._layout import (
    count_footer_rows,
    find_delimiter,
    find_header,
    is_value,
    may_be_footer,
)
from objadapt.datasets.csv._rows import QuoteError, Row, Splitter
from objadapt.datasets.table import UNNAMED, Table, distinct_names
from objadapt.datasets.words import fold

_CELLS_A_BLOCK = 1 << 13  # few enough for their strings to stay in the cache
_FOOTER_ROWS = 12
_JUDGED_COLUMNS = 200
_SEP_LINE = re.compile(rb'"?sep=([\t,;|: ])"?[,;\t]*\n', re.IGNORECASE)
_DELIMITER = re.compile(r'[^\w"\n\r\0.\ud800-\udfff]')
_PADDED_QUOTE = re.compile(rb'" ++(?=[,;|\t\n]|\Z)')  # the csv module refuses those spaces
_COMMENT = re.compile(r"#(\s|#|$)")


@dataclass(frozen=True)
class CsvOptions:
    """What the caller knows of a file. None means that it is to be detected."""

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    verbatim: Collection[str] = ()
    """The names of columns that keep their spelling, even if they hold numbers."""
    expected: Collection[str] = ()
    """Names that show a row to be the header."""

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, (".", ",", None))
        delimiter = "," if self.delimiter is None else self.delimiter
        if not (isinstance(delimiter, str) and _DELIMITER.fullmatch(delimiter)):
            raise ValueError(f"delimiter must be one character, such as ';'; got {delimiter!r}")
        if not isinstance(self.header, bool | None):
            raise TypeError(f"header must be True, False or None; got {self.header!r}")


def read_csv(source: str, text: bytes, options: CsvOptions) -> Table:
    """Read a delimited file."""
    delimiter = options.delimiter
    if stated := _SEP_LINE.match(text):  # Excel's way to name the separator
        delimiter, text = delimiter or stated[1].decode(), text[stated.end() - 1 :]
    if b'"' in text and b'" ' in text:  # the search for one byte is far quicker
        text = _PADDED_QUOTE.sub(b'"', text)
    delimiter = delimiter or find_delimiter(source, text)
    try:
        return _read(_Body(Splitter(source, text, delimiter), options), options)
    except QuoteError as error:
        if delimiter != "\t" or "cut off" in str(error):
            raise
    # Plain TSV has no quoting, so its text may start with a quote.
    return _read(_Body(Splitter(source, text, delimiter, quotes=False), options), options)


class _Body:
    """The columns' names, and the rows between the header and any footer."""

    def __init__(self, splitter: Splitter, options: CsvOptions) -> None:
        self.splitter, self.source = splitter, splitter.source
        sample = splitter.sample()
        if not sample:
            next(splitter.rows(), None)  # raises if the first row is malformed
            raise ValueError(f"{self.source} is empty")
        header, self.first_line = find_header(self.source, sample, options.header, options.expected)
        # A header's quoted names may run over several lines.
        self.first_line = next((n for n, _ in sample if n >= self.first_line), self.first_line)
        self.sample = [cells for line, cells in sample if line >= self.first_line]
        self.named = header is not None
        self.names = self._numbered() if header is None else self._cleaned(header)
        # Joined files repeat their header.
        self.repeat = None if header is None or all(map(is_value, header)) else header
        # A row may stop short of unnamed last columns.
        self._needed = max((j + 1 for j, name in enumerate(self.names) if name), default=1)

    def _numbered(self) -> list[str]:
        columns = islice(zip_longest(*self.sample), len(self.sample[0]))
        filled = [any(cells) for cells in columns]
        last = len(filled) - filled[::-1].index(True)
        return [f"column{j + 1}" if j < last else "" for j in range(len(filled))]

    def _cleaned(self, header: list[str]) -> list[str]:
        names = [unwrap(name).replace("\n", " ") for name in header]
        names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes it
        longer = all(len(cells) == len(names) + 1 for cells in self.sample)
        if longer and self.splitter.delimiter in "\t " and any(row[-1] for row in self.sample):
            names.insert(0, "")  # R gives its row names no heading
        return names

    def blocks(self) -> Iterator[tuple[list[int], list[list[str]]]]:
        """Yield the data rows in blocks: their lines, and their cells at the full width."""
        size, rows = _CELLS_A_BLOCK // len(self.names) + 1, []
        for row in self.splitter.rows():
            if row[0] >= self.first_line and row[1] != self.repeat:
                rows.append(row)
                if len(rows) == size + _FOOTER_ROWS:
                    yield self._block(rows[:size])
                    del rows[:size]
        yield self._block(rows[: len(rows) - count_footer_rows(self.source, rows)])

    def _block(self, rows: list[Row]) -> tuple[list[int], list[list[str]]]:
        width = len(self.names)
        if any(len(cells) != width for _, cells in rows):
            rows = [
                (line, self._fit(line, cells))
                for line, cells in rows
                if len(cells) == width or not _COMMENT.match(cells[0])
            ]
        return [line for line, _ in rows], [cells for _, cells in rows]

    def _fit(self, line: int, cells: list[str]) -> list[str]:
        width = len(self.names)
        if len(cells) >= self._needed and not "".join(cells[width:]).strip():
            return cells[:width] + [""] * (width - len(cells))
        cure = "is the file cut off? Give each row a separator for every column"
        if len(cells) > width:
            cure = f"quote any cell that holds {self.splitter.delimiter!r}"
        raise ValueError(
            f"{self.source}, line {line}: the row has {len(cells)} cells and the table has "
            f"{self._needed} columns; {cure}"
        )


@dataclass
class _Texts:
    """Collects a column's distinct texts, and the position of each cell's among them."""

    positions: dict[str, int] = field(default_factory=dict)
    codes: Any = field(default_factory=list)

    def extend(self, rows: list[list[str]], j: int) -> None:
        positions = self.positions
        self.codes += [positions.setdefault(row[j], len(positions)) for row in rows]


# The plain numbers, each row's line, and the columns that hold anything else.
_Cells: TypeAlias = tuple[FloatArray, IndexArray, dict[int, _Texts]]


def _read(body: _Body, options: CsvOptions) -> Table:
    delimiter, sample = body.splitter.delimiter, [row[:_JUDGED_COLUMNS] for row in body.sample]
    mark = options.decimal or sure_mark(chain(*sample[:20])) or sure_mark(chain(*sample[20:]))
    wanted = set(map(fold, options.verbatim))
    kept = {j for j, name in enumerate(body.names) if fold(name) in wanted} if wanted else set()
    doubted = set()
    if mark is None and delimiter == "\t":
        columns = islice(zip_longest(*sample, fillvalue=""), len(body.names))
        doubted = {j for j, cells in enumerate(columns) if may_be_grouped(cells)}
    decimal_comma = mark == "," or (mark is None and delimiter == ";")
    odd = np.zeros(len(body.names), np.uint8)
    odd[list(kept | doubted)] = True
    simple = _read_simple_rows(body, decimal_comma, odd.copy())
    values, lines, texts = simple or _read_any_rows(body, decimal_comma, odd)

    table = Table(body.source, body.names, values, named=body.named, lines=lines)
    others = [
        TextColumn(table, j, list(map(unwrap, found.positions)), np.array(found.codes))
        for j, found in texts.items()
    ]
    mark = mark or sure_mark(chain(*(c.levels[:1000] for c in others if c.j not in kept)))
    for column in others:
        if column.j in kept:
            column.store_as_text()
        else:
            column.store(Notation(mark, options.decimal is not None, delimiter == ","))
    return _without_empty_columns(table)


def _read_simple_rows(body: _Body, decimal_comma: bool, odd: NDArray[np.uint8]) -> _Cells | None:
    """Give the result of `_read_any_rows` without a string for each number, or else None."""
    splitter, text = body.splitter, body.splitter.text
    if splitter.delimiter not in ",;|\t" or not splitter.quotes or not body.sample:
        return None
    delimiter, longest = ord(splitter.delimiter), csv.field_size_limit()
    found = read_simple_lines(text, body.first_line, delimiter, decimal_comma, odd, longest)
    if found is None or not len(found[0]):
        return None
    values, lines, offsets = found
    if may_be_footer(next(replace(splitter, text=text[offsets[-1] :]).rows())[1]):
        return None
    columns = np.flatnonzero(odd).tolist()
    parts = map(_Texts, *read_texts(text, offsets, delimiter, odd))
    texts = dict(zip(columns, parts, strict=True))
    header = body.repeat or ()
    if texts and len(header) == len(odd) and all(header[j] in texts[j].positions for j in texts):
        return None
    return values, lines, texts


def _read_any_rows(body: _Body, decimal_comma: bool, odd: NDArray[np.uint8]) -> _Cells:
    """Read the rows that the csv module splits. `odd` marks the columns that are kept as text."""
    width = len(body.names)
    parts, all_lines, texts = [], [], None
    for lines, rows in body.blocks():
        parts.append(np.empty((len(rows), width)))
        read_cells(rows, decimal_comma, parts[-1], odd)
        all_lines.append(np.array(lines, np.intp))
        if texts is None:
            texts = {j: _Texts() for j in np.flatnonzero(odd).tolist()}
        for j, column in texts.items():
            column.extend(rows, j)
    values, texts = np.concatenate(parts), texts or {}
    if not len(values):
        raise ValueError(f"{body.source}, line {body.first_line}: no rows follow the header")
    if late := {j: _Texts() for j in np.flatnonzero(odd).tolist() if j not in texts}:
        for _, rows in body.blocks():  # these had only plain numbers in the first block
            for j, column in late.items():
                column.extend(rows, j)
    return values, np.concatenate(all_lines), texts | late


def _without_empty_columns(table: Table) -> Table:
    """Drop what stray separators leave, and name the other columns that have no name."""
    names = table.names
    keep = [j for j, name in enumerate(names) if name or not np.isnan(table.values[:, j]).all()]
    if len(keep) < len(names):
        moved = {j: i for i, j in enumerate(keep)}
        table.values = table.values.take(keep, axis=1)
        table.levels = {moved[j]: item for j, item in table.levels.items() if j in moved}
        table.faults = {moved[j]: item for j, item in table.faults.items() if j in moved}
    table.names = distinct_names(table.source, [names[j] or f"{UNNAMED}{j}" for j in keep])
    unnamed = (j for j, name in enumerate(table.names) if name.startswith(UNNAMED))
    table.unusable = dict.fromkeys(unnamed, "without a name, as row numbers are")
    return table
