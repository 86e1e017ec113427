"""CSV and TSV: from the rows that the csv module splits to a table."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

import numpy as np

from objadapt._core.text.parsing import read_cells
from objadapt._utils.validation import FloatArray, IndexArray, check_choice
from objadapt.datasets._columns import Notation, read_column
from objadapt.datasets._numbers import may_be_grouped, sure_mark
from objadapt.datasets.csv._layout import count_footer_rows, find_delimiter, find_header, is_value
from objadapt.datasets.csv._rows import CsvRow, QuoteError, Splitter
from objadapt.datasets.table import UNNAMED, Table, distinct_names
from objadapt.datasets.words import fold, unwrap

_ROWS_A_BLOCK = 128  # few enough new lists not to wake the garbage collector
_FOOTER_ROWS, _FOOTER_CELLS = 12, 1 << 13  # held back, to tell totals and notes from data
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

    def blocks(self) -> Iterator[tuple[IndexArray, list[list[str]]]]:
        """Yield the data rows in blocks: their lines, and their cells at the full width."""
        held = _FOOTER_ROWS + _FOOTER_CELLS // len(self.names)
        size = min(_ROWS_A_BLOCK, held)
        first, repeat, rest = self.first_line, self.repeat, self.splitter.rows()
        rows: list[CsvRow] = []
        while more := list(islice(rest, size)):
            if len(rows) >= size + held:
                yield self._block(rows[:-held])
                del rows[:-held]
            rows += [row for row in more if row[0] >= first and row[1] != repeat]
        yield self._block(rows[: len(rows) - count_footer_rows(self.source, rows)])

    def _block(self, rows: list[CsvRow]) -> tuple[IndexArray, list[list[str]]]:
        width = len(self.names)
        if {len(cells) for _, cells in rows} != {width}:
            rows = [
                (line, self._fit(line, cells))
                for line, cells in rows
                if len(cells) == width or not _COMMENT.match(cells[0])
            ]
        return np.array([line for line, _ in rows], np.intp), [cells for _, cells in rows]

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


def _read(body: _Body, options: CsvOptions) -> Table:
    delimiter, sample = body.splitter.delimiter, [row[:_JUDGED_COLUMNS] for row in body.sample]
    mark = options.decimal or sure_mark(chain(*sample[:20])) or sure_mark(chain(*sample[20:]))
    wanted = set(map(fold, options.verbatim))
    kept = {j for j, name in enumerate(body.names) if fold(name) in wanted} if wanted else set()
    doubted = set()
    if mark is None and delimiter == "\t":
        by_column = islice(zip_longest(*sample, fillvalue=""), len(body.names))
        doubted = {j for j, cells in enumerate(by_column) if may_be_grouped(cells)}
    texts: dict[int, dict[str, int]] = {j: {} for j in kept | doubted}
    values, lines = _read_rows(body, mark or ("," if delimiter == ";" else "."), texts)

    table = Table(body.source, body.names, values, named=body.named, lines=lines)
    for j, positions in texts.items():
        table.set_texts(j, list(map(unwrap, positions)), values[:, j].astype(np.intp))
    columns = sorted(texts.keys() - kept)
    mark = mark or sure_mark(chain(*(table.levels[j][:1000] for j in columns)))
    for j in columns:
        read_column(table, j, Notation(mark, options.decimal is not None, delimiter != ","))
    return _without_empty_columns(table)


def _read_rows(
    body: _Body, mark: str, texts: dict[int, dict[str, int]]
) -> tuple[FloatArray, IndexArray]:
    """Return the cells as `read_cells` gives them, and each row's line."""
    width, parts, lines, n_stale = len(body.names), [], [], 0
    for block_lines, rows in body.blocks():
        n_texts = len(texts)
        parts.append(read_cells(rows, width, ord(mark), texts))
        lines.append(block_lines)
        if len(texts) > n_texts:  # the earlier blocks took this column for plain numbers
            n_stale = len(parts) - 1
    for i, (_, rows) in enumerate(islice(body.blocks(), n_stale)):
        parts[i] = read_cells(rows, width, ord(mark), texts)
    if not any(map(len, parts)):
        raise ValueError(f"{body.source}, line {body.first_line}: no rows follow the header")
    return np.concatenate(parts), np.concatenate(lines)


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
