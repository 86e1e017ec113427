"""CSV and TSV: from the rows that the csv module splits to a table."""

import re
from collections.abc import Iterator
from itertools import chain, islice, zip_longest

import numpy as np

from objadapt._core.text.parsing import read_cells
from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.datasets._numbers import may_be_grouped, sure_mark
from objadapt.datasets.columns import Notation, apply_options, find_numbers, keep_marks
from objadapt.datasets.csv._layout import find_delimiter, find_header, is_value, without_footer
from objadapt.datasets.csv._rows import CsvRow, QuoteError, Splitter
from objadapt.datasets.options import ReadOptions
from objadapt.datasets.table import UNNAMED, Table, distinct_names, warn
from objadapt.datasets.words import fold, unwrap

_ROWS_A_BLOCK = 128  # few enough new lists not to wake the garbage collector
_FOOTER_ROWS, _FOOTER_CELLS = 12, 1 << 13  # held back, to tell totals and notes from data
_JUDGED_COLUMNS = 200
_SEP_LINE = re.compile(rb'"?sep=([\t,;|: ])"?[,;\t]*\n', re.IGNORECASE)
_PADDED_QUOTE = re.compile(rb'" ++(?=[,;|\t\n]|\Z)')  # the csv module refuses those spaces
_COMMENT = re.compile(r"#(\s|#|$)")


def read_csv(source: str, text: bytes, options: ReadOptions, *, point: bool = False) -> Table:
    """Read a delimited file. `point` says that its plain numbers have a decimal point."""
    delimiter = options.delimiter
    if stated := _SEP_LINE.match(text):  # Excel's way to name the separator
        delimiter, text = delimiter or stated[1].decode(), text[stated.end() - 1 :]
    if b'"' in text and b'" ' in text:  # the search for one byte is far quicker
        text = _PADDED_QUOTE.sub(b'"', text)
    if fold(text[:1000].partition(b"\n")[0].decode(errors="ignore")) in map(fold, options.expected):
        delimiter = delimiter or ","  # one column, whose text may hold anything
    delimiter = delimiter or find_delimiter(source, text)
    try:
        return _read(_Body(Splitter(source, text, delimiter), options), options, point)
    except QuoteError as error:
        if delimiter != "\t" or "cut off" in str(error):
            raise
    # Plain TSV has no quoting, so its text may start with a quote.
    return _read(_Body(Splitter(source, text, delimiter, quotes=False), options), options, point)


class _Body:
    """The columns' names, and the rows between the header and any footer."""

    def __init__(self, splitter: Splitter, options: ReadOptions) -> None:
        self.splitter, self.source = splitter, splitter.source
        sample = splitter.sample()
        if not sample:
            next(splitter.rows(), None)  # raises if the first row is malformed
            raise ValueError(f"{self.source} is empty")
        header, self.first_line = find_header(self.source, sample, options.header, options.expected)
        self._every_row, self._start, self._quote_doubted = (
            options.every_row,
            self.first_line,
            False,
        )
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
        first, repeat = self._start, self.repeat
        rest = self.splitter.rows(blank_from=len(self.names) - 1 if self._every_row else None)
        rows: list[CsvRow] = []
        while more := list(islice(rest, size)):
            if len(rows) >= size + held:
                yield self._block(rows[:-held])
                del rows[:-held]
            rows += [row for row in more if row[0] >= first and row[1] != repeat]
        while rows and not rows[-1][1]:
            rows.pop()
        yield self._block(without_footer(self.source, rows, keep_totals=self._every_row))

    def _check_quotes(self, rows: list[CsvRow]) -> None:
        """Speak up if a quoted cell runs over lines that would each be a whole row."""
        delimiter = self.splitter.delimiter
        ends = [line for line, _ in rows[1:]] + [0]
        for (line, cells), end in zip(rows, ends, strict=False):
            if end == line + 1 or self._quote_doubted or len(cells) < 2:
                continue
            lines = delimiter.join(cells).split("\n")
            if len(lines) > 1 and {text.count(delimiter) for text in lines} == {len(cells) - 1}:
                doubt = (
                    f"{self.source}, line {line}: a quote joins {len(lines)} lines that look like "
                    'rows into one; if it is part of the text, quote its cell and write it as ""'
                )
                alike = len({tuple(map(is_value, text.split(delimiter))) for text in lines}) == 1
                if alike and delimiter == "\t":
                    raise QuoteError(doubt)
                if alike or len(lines) > 2:
                    self._quote_doubted = True
                    warn(doubt)

    def _block(self, rows: list[CsvRow]) -> tuple[IndexArray, list[list[str]]]:
        width = len(self.names)
        self._check_quotes(rows)
        if {len(cells) for _, cells in rows} != {width}:
            rows = [
                (line, self._fit(line, cells))
                for line, cells in rows
                if len(cells) == width or not (cells and _COMMENT.match(cells[0]))
            ]
        return np.array([line for line, _ in rows], np.intp), [cells for _, cells in rows]

    def _fit(self, line: int, cells: list[str]) -> list[str]:
        width = len(self.names)
        if (len(cells) >= self._needed or not any(cells)) and not "".join(cells[width:]).strip():
            return cells[:width] + [""] * (width - len(cells))
        cure = "is the file cut off? Give each row a separator for every column"
        if len(cells) > width:
            cure = f"quote any cell that holds {self.splitter.delimiter!r}"
        raise ValueError(
            f"{self.source}, line {line}: the row has {len(cells)} cells and the table has "
            f"{self._needed} columns; {cure}"
        )


def _read(body: _Body, options: ReadOptions, point: bool) -> Table:
    delimiter, sample = body.splitter.delimiter, [row[:_JUDGED_COLUMNS] for row in body.sample]
    mark = options.decimal or sure_mark(chain(*sample[:20])) or sure_mark(chain(*sample[20:]))
    trained = {fold(name): own for name, own in options.marks.items()}
    if options.decimal or (mark and mark not in trained.values()):
        trained = {}  # the whole file is written in the other way
    usual = next(iter(trained.values()), "," if delimiter == ";" else ".")
    plain = "." if point else mark or usual
    wanted = {*map(fold, options.spelt), *(name for name, own in trained.items() if own != plain)}
    kept = {j for j, name in enumerate(body.names) if fold(name) in wanted} if wanted else set()
    if mark is None and delimiter == "\t" and not trained:
        by_column = islice(zip_longest(*sample, fillvalue=""), len(body.names))
        kept |= {j for j, cells in enumerate(by_column) if may_be_grouped(cells)}
    texts: dict[int, dict[str, int]] = {j: {} for j in kept}
    values, lines = _read_rows(body, plain, texts)

    table = Table(body.source, body.names, values, named=body.named, lines=lines)
    for j, positions in texts.items():
        table.set_texts(j, list(map(unwrap, positions)), values[:, j].astype(np.intp))
    table = _without_empty_columns(table)
    apply_options(table, options)
    keep_marks(
        table, {name: trained[key] for name in table.names if (key := fold(name)) in trained}
    )
    spelt = set(map(table.find, options.spelt))
    mark = mark or sure_mark(chain(*(v[:1000] for j, v in table.levels.items() if j not in spelt)))
    find_numbers(table, options, Notation(mark, options.decimal is not None, delimiter != ","))
    if mark:
        table.marks = {
            j: mark for j in range(len(table.names)) if j not in table.levels
        } | table.marks
    return table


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
    table.names = distinct_names(table.source, [names[j] or f"{UNNAMED}{j}" for j in keep])
    unnamed = (j for j, name in enumerate(table.names) if name.startswith(UNNAMED))
    table.unusable = dict.fromkeys(unnamed, "without a name, as row numbers are")
    return table
