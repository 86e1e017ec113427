"""Decide what a CSV column is that holds more than plain numbers."""

import math
import re
from dataclasses import dataclass

import numpy as np

from objadapt._utils.validation import IndexArray
from objadapt.datasets._numbers import OTHER_MARK, read_number
from objadapt.datasets.table import Table, warn
from objadapt.datasets.words import are_yes_no, is_missing, shown

_WRAPPED = re.compile(r"""="(.*)"|'([^']*)'|'([-+=@0-9].*)""")  # how cells are forced to be text
_INFINITE = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)
_STRAY_WORDS = 20  # more different words than this among numbers make a column of ids
_FEW_NUMBERS = 12


@dataclass(frozen=True)
class Notation:
    """What is known of how a file writes its numbers."""

    mark: str | None
    stated: bool  # the user gave the mark
    comma_separated: bool


def unwrap(cell: str) -> str:
    """Return a cell's text without the padding and quotes around it."""
    cell = cell.strip().strip("\u200b")
    wrapped = _WRAPPED.fullmatch(cell) if cell[:1] in "='" else None
    return wrapped[wrapped.lastindex or 0] if wrapped else cell


@dataclass
class TextColumn:
    """Column `j` of `table`, as its distinct texts and each cell's position among them."""

    table: Table
    j: int
    levels: list[str]
    codes: IndexArray

    def store_as_text(self) -> None:
        """Put the column into the table as it is spelt."""
        self.table.levels[self.j] = self.levels
        self._store([i if text else math.nan for i, text in enumerate(self.levels)])

    def store(self, notation: Notation) -> None:
        """Put the column into the table: as numbers if it holds only those."""
        numbers = self._read(notation)
        if numbers is not None and self._are_sound(numbers):
            self._store(numbers)
        else:
            self.store_as_text()

    def _store(self, values: list[float] | list[float | None]) -> None:
        self.table.values[:, self.j] = np.array(values, float)[self.codes]

    def _read_with(self, mark: str) -> list[float | None] | None:
        """Return each text's number or None. Give up at too many that are none."""
        numbers, words = [], 0
        for text in self.levels:
            number = math.nan if is_missing(text, among_numbers=True) else read_number(text, mark)
            words += number is None
            if words > _STRAY_WORDS:
                return None
            numbers.append(number)
        return numbers

    def _read(self, notation: Notation) -> list[float | None] | None:
        mark = notation.mark or "."
        numbers = self._read_with(mark)
        if notation.stated or (notation.mark and numbers and None not in numbers):
            return numbers
        other = self._read_with(OTHER_MARK[mark])
        if other is None:
            return numbers
        if numbers is None or other.count(None) < numbers.count(None):
            if notation.mark and None not in other:
                self._warn(
                    f"is read with {OTHER_MARK[mark]!r} as its decimal mark, unlike the rest"
                )
            return other
        differ = (i for i, x in enumerate(numbers) if x == x and x != other[i])
        if None in numbers or None in other or (at := next(differ, None)) is None:
            return numbers
        cure = "give the decimal mark as decimal='.' or ',' (--decimal)"
        if not notation.comma_separated:
            self._fault(at, f"may be {numbers[at]:g} or {other[at]:g}; {cure}")
            return None
        self._warn(
            f"has {shown(self.levels[at])}, read as {numbers[at]:g}; if that is wrong, {cure}"
        )
        return numbers

    def _are_sound(self, numbers: list[float | None]) -> bool:
        words = [i for i, x in enumerate(numbers) if x is None]
        infinite = [i for i in words if _INFINITE.fullmatch(self.levels[i])]
        if len(infinite) == len(words):
            infinite += [i for i, x in enumerate(numbers) if x is not None and math.isinf(x)]
            if infinite:
                self._fault(min(infinite), "is infinite; replace it, or leave it blank")
        elif self._are_stray(words, [i for i, x in enumerate(numbers) if x is not None and x == x]):
            self._fault(words[0], "is not a number; correct it, blank it, or ignore the column")
        return not words and not infinite

    def _are_stray(self, words: list[int], numbers: list[int]) -> bool:
        """Tell numbers with a few stray words from yes/no, and from categories like 1, 2, 3+."""
        counts = np.bincount(self.codes)
        if counts[numbers].sum() < counts[words].sum():
            return False
        if are_yes_no(self.levels[i] for i in words + numbers):
            return False
        whole = len(numbers) <= _FEW_NUMBERS and all(self.levels[i].isdigit() for i in numbers)
        if not whole or counts[words].min() < max(2, len(self.codes) / 50):
            return True
        self._warn("mixes numbers and words; each is read as a category")
        return False

    def _warn(self, remark: str) -> None:
        warn(f"{self.table.source}: the column {shown(self.table.names[self.j])} {remark}")

    def _fault(self, level: int, problem: str) -> None:
        place = self.table.place(int(np.argmax(self.codes == level)))
        cell, name = shown(self.levels[level]), shown(self.table.names[self.j])
        self.table.faults[self.j] = f"{place}: {cell} in the column {name} {problem}"
