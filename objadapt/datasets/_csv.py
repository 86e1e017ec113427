"""CSV and TSV. The csv module splits the rows, and compiled code reads the plain numbers."""

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

import numpy as np

from objadapt._core.parsing import read_cells
from objadapt._utils.validation import FloatArray
from objadapt.datasets import _csv_layout as layout
from objadapt.datasets._numbers import OTHER_MARK, may_be_grouped, read_number, sure_mark
from objadapt.datasets._table import UNNAMED, Table, distinct_names, warn
from objadapt.datasets._words import are_yes_no, fold, is_missing, shown

_CELLS_A_BLOCK = 1 << 14  # small enough for their strings to stay in the cache
_FOOTER_ROWS = 12
_SEP_LINE = re.compile(rb'"?sep=([\t -~])"?[,;\t]*\n', re.IGNORECASE)
_WRAPPED = re.compile(r"""="(.*)"|'([^']*)'|'([-+=@0-9].*)""")  # how cells are forced to be text
_INFINITE = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)


def read_csv(
    source: str,
    text: bytes,
    delimiter: str | None,
    decimal: str | None,
    header: bool | None,
    verbatim: Collection[str],
) -> Table:
    """Read a delimited file. The columns named in `verbatim` keep their spelling."""
    if stated := _SEP_LINE.match(text):  # Excel's way to name the separator
        delimiter, text = delimiter or stated[1].decode(), text[stated.end() - 1 :]
    delimiter = delimiter or layout.find_delimiter(source, text)
    if delimiter != " " and b'" ' in text:  # padding after a closing quote
        text = re.sub(rb'" ++(?=%s|\n|\Z)' % re.escape(delimiter.encode()), b'"', text)
    try:
        return _read(_File(source, text, delimiter, True), decimal, header, verbatim)
    except layout.QuoteError as error:
        if delimiter != "\t" or "cut off" in str(error):
            raise
        # Plain TSV has no quoting, so its text may start with a quote.
        return _read(_File(source, text, delimiter, False), decimal, header, verbatim)


@dataclass
class _File:
    source: str
    text: bytes
    delimiter: str
    quotes: bool
    first_line: int = 0
    header: list[str] | None = None
    width: int = 0
    needed: int = 0  # a row may stop short of unnamed last columns

    def blocks(self) -> Iterator[tuple[list[int], list[list[str]]]]:
        """Yield the data rows in blocks: their lines, and their cells at the full width."""
        size, rows = _CELLS_A_BLOCK // self.width + 1, []
        for row in layout.split_rows(self.source, self.text, self.delimiter, quotes=self.quotes):
            if row[0] >= self.first_line and row[1] != self.header:  # joined files repeat it
                rows.append(row)
                if len(rows) == size + _FOOTER_ROWS:
                    yield self._block(rows[:size])
                    del rows[:size]
        yield self._block(rows[: len(rows) - layout.count_footer_rows(self.source, rows)])

    def _block(self, rows: list[tuple[int, list[str]]]) -> tuple[list[int], list[list[str]]]:
        if any(len(cells) != self.width for _, cells in rows):
            comment = re.compile(r"#(\s|#|$)")
            rows = [
                (line, self._fit(line, cells))
                for line, cells in rows
                if len(cells) == self.width or not comment.match(cells[0])
            ]
        return [line for line, _ in rows], [cells for _, cells in rows]

    def _fit(self, line: int, cells: list[str]) -> list[str]:
        if len(cells) >= self.needed and not "".join(cells[self.width :]).strip():
            return cells[: self.width] + [""] * (self.width - len(cells))
        cure = "is the file cut off? Give each row a separator for every column"
        if len(cells) > self.width:
            cure = f"quote any cell that holds {self.delimiter!r}"
        raise ValueError(
            f"{self.source}, line {line}: the row has {len(cells)} cells and the table has "
            f"{self.needed} columns; {cure}"
        )


class _Texts:
    """A column as its distinct texts, and the position of each cell's among them."""

    def __init__(self) -> None:
        self.positions: dict[str, int] = {}
        self.codes: list[int] = []

    def extend(self, rows: list[list[str]], j: int) -> None:
        positions = self.positions
        self.codes += [positions.setdefault(row[j], len(positions)) for row in rows]


def _read(
    file: _File, decimal: str | None, header: bool | None, verbatim: Collection[str]
) -> Table:
    sample = layout.sample_rows(file.source, file.text, file.delimiter, quotes=file.quotes)
    if not sample:
        next(layout.split_rows(file.source, file.text, file.delimiter, quotes=file.quotes), None)
        raise ValueError(f"{file.source} is empty")
    names = _lay_out(file, sample, header)
    body = [row.cells[:200] for row in sample if row.line >= file.first_line]
    mark = decimal or sure_mark(chain(*body[:20])) or sure_mark(chain(*body[20:]))
    wanted = set(map(fold, verbatim))
    kept = {j for j, name in enumerate(names) if fold(name) in wanted} if wanted else set()
    doubted = set()
    if mark is None and file.delimiter == "\t":
        columns = islice(zip_longest(*body, fillvalue=""), file.width)
        doubted = {j for j, cells in enumerate(columns) if may_be_grouped(cells)}
    comma = mark == "," or (mark is None and file.delimiter == ";")
    values, lines, texts = _read_rows(file, comma, kept | doubted)
    table = Table(file.source, names, values, named=file.header is not None, lines=lines)
    levels = {j: [_unwrap(text) for text in column.positions] for j, column in texts.items()}
    mark = mark or sure_mark(text for j in levels.keys() - kept for text in levels[j])
    for j, column in texts.items():
        codes = np.array(column.codes)
        numbers = (
            None if j in kept else _as_numbers(table, j, levels[j], codes, mark, decimal, file)
        )
        if numbers is None:
            table.levels[j] = levels[j]
            numbers = [i if text else math.nan for i, text in enumerate(levels[j])]
        values[:, j] = np.array(numbers, float)[codes]
    return _without_empty_columns(table)


def _lay_out(file: _File, sample: list[layout.Row], header: bool | None) -> list[str]:
    file.header, file.first_line = layout.find_header(file.source, sample, header)
    body = [row.cells for row in sample if row.line >= file.first_line]
    if file.header is None:
        file.width = len(body[0])
        file.needed = max(
            j + 1 for cells in body for j in range(file.width) if any(cells[j : j + 1])
        )
        return [f"column{j + 1}" if j < file.needed else "" for j in range(file.width)]
    names = [" ".join(_unwrap(name).split("\n")) for name in file.header]
    names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes it
    longer = body and all(len(cells) == len(names) + 1 for cells in body)
    if longer and file.delimiter in "\t " and any(cells[-1] for cells in body):
        names.insert(0, "")  # R gives its row names no heading
    file.width = len(names)
    file.needed = max((j + 1 for j, name in enumerate(names) if name), default=1)
    return names


def _read_rows(
    file: _File, comma: bool, kept: set[int]
) -> tuple[FloatArray, np.ndarray, dict[int, _Texts]]:
    """Return the plain numbers, each row's line, and the columns that hold anything else."""
    odd = np.zeros(file.width, np.uint8)
    odd[list(kept)] = True
    parts, all_lines, texts = [], [], None
    for lines, rows in file.blocks():
        parts.append(np.empty((len(rows), file.width)))
        read_cells(rows, comma, parts[-1], odd)
        all_lines.append(np.array(lines, np.intp))
        if texts is None:
            texts = {j: _Texts() for j in np.flatnonzero(odd).tolist()}
        for j, column in texts.items():
            column.extend(rows, j)
    values, texts = np.concatenate(parts), texts or {}
    if not len(values):
        raise ValueError(f"{file.source}, line {file.first_line}: no rows follow the header")
    if late := {j: _Texts() for j in np.flatnonzero(odd).tolist() if j not in texts}:
        for _, rows in file.blocks():  # these had only plain numbers in the first block
            for j, column in late.items():
                column.extend(rows, j)
    return values, np.concatenate(all_lines), texts | late


def _unwrap(cell: str) -> str:
    cell = cell.strip().strip("\u200b")
    wrapped = _WRAPPED.fullmatch(cell) if cell[:1] in "='" else None
    return wrapped[wrapped.lastindex or 0] if wrapped else cell


def _as_numbers(
    table: Table,
    j: int,
    levels: list[str],
    codes: np.ndarray,
    mark: str | None,
    decimal: str | None,
    file: _File,
) -> list[float | None] | None:
    """Return the number that each of a column's texts is, or None if it is a column of text."""

    def fault(level: int, problem: str) -> None:
        place = table.place(int(np.argmax(codes == level)))
        table.faults[j] = f"{place}: {shown(levels[level])} in {shown(table.names[j])} {problem}"

    def read(mark: str) -> list[float | None]:
        return [
            math.nan if is_missing(t, among_numbers=True) else read_number(t, mark) for t in levels
        ]

    first = mark or "."
    numbers = read(first)
    if decimal is None and (None in numbers or mark is None):
        other = read(OTHER_MARK[first])
        if other.count(None) < numbers.count(None):
            numbers = other
            if mark and None not in other:
                warn(
                    f"{table.source}: {shown(table.names[j])} is read with "
                    f"{OTHER_MARK[mark]!r} as its decimal mark, unlike other columns"
                )
        elif None not in numbers and None not in other:
            differ = (i for i, x in enumerate(numbers) if x == x and x != other[i])
            if (level := next(differ, None)) is not None:
                doubt = f"may be {numbers[level]:g} or {other[level]:g}"
                cure = "give the decimal mark as decimal='.' or ',' (--decimal)"
                if file.delimiter != ",":
                    return fault(level, f"{doubt}; {cure}")
                warn(
                    f"{table.source}: {shown(levels[level])} is read as the first, but {doubt}; {cure}"
                )
    for level, number in enumerate(numbers):
        if (number is not None and math.isinf(number)) or _INFINITE.fullmatch(levels[level]):
            if numbers.count(None) <= 2 + (number is None):
                return fault(level, "is infinite; replace it, or leave it blank")
    if None not in numbers:
        return numbers
    if _is_spoilt(table, j, levels, numbers, np.bincount(codes)):
        fault(numbers.index(None), "is not a number; correct it, blank it, or ignore the column")
    return None


def _is_spoilt(
    table: Table, j: int, levels: list[str], numbers: list[float | None], counts: np.ndarray
) -> bool:
    """Tell numbers with a few stray words from ids, yes/no, and categories such as 1, 2, 3+."""
    words = [i for i, x in enumerate(numbers) if x is None]
    proper = [i for i, x in enumerate(numbers) if x is not None and x == x]
    if counts[proper].sum() < counts[words].sum() or len(words) > 20:
        return False
    if are_yes_no(levels[i] for i in words + proper):
        return False
    whole = len(proper) <= 12 and all(levels[i].isdigit() for i in proper)
    if not whole or counts[words].min() < max(2, counts.sum() / 50):
        return True
    warn(f"{table.source}: {shown(table.names[j])} mixes numbers and words; each is a category")
    return False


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
