"""The numbers that a column of text holds, in a file or in a frame."""

import math
import re
from typing import NamedTuple

import numpy as np

from objadapt.datasets._numbers import OTHER_MARK, is_plain, read_number
from objadapt.datasets.table import Table
from objadapt.datasets.words import are_yes_no, is_missing, shown

_INFINITE = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)
_STRAY_WORDS = 20  # more different words than this among numbers make a column of ids
_FEW_NUMBERS = 12  # so many whole numbers beside words may be categories, as in 1, 2, 3+


class Notation(NamedTuple):
    """What is known of how a table writes its numbers."""

    mark: str | None = None
    stated: bool = False  # no other decimal mark is tried
    strict: bool = False  # a doubt about the mark is a fault, and not a warning


def level_numbers(table: Table, j: int, notation: Notation) -> list[float | None]:
    """Return the number of each level of column `j`: NaN for no value, and None for a word."""
    levels, mark = table.levels[j], notation.mark or "."
    numbers = _read_with(table, j, mark)
    if notation.stated or (notation.mark and None not in numbers):
        return numbers
    other = _read_with(table, j, OTHER_MARK[mark])
    if other.count(None) < numbers.count(None):
        if notation.mark and None not in other:
            table.warn(j, f"is read with {OTHER_MARK[mark]!r} as its decimal mark, unlike the rest")
        return other
    differ = (i for i, x in enumerate(numbers) if x == x and x != other[i])
    doubtful = (i for i in differ if notation.strict or not is_plain(levels[i], mark))
    if None in numbers or None in other or (at := next(doubtful, None)) is None:
        return numbers
    cure = "give the decimal mark as decimal='.' or ',' (--decimal) when the file is read"
    if notation.strict:
        _fault(table, j, at, f"may be {numbers[at]:g} or {other[at]:g}; {cure}")
        return [None] * len(levels)
    table.warn(j, f"has {shown(levels[at])}, read as {numbers[at]:g}; if that is wrong, {cure}")
    return numbers


def _read_with(table: Table, j: int, mark: str) -> list[float | None]:
    numbers: list[float | None] = [None] * len(table.levels[j])
    n_words = 0
    for i, text in enumerate(table.levels[j]):
        numbers[i] = math.nan if is_missing(text, among_numbers=True) else read_number(text, mark)
        n_words += numbers[i] is None
        if n_words > _STRAY_WORDS:  # free text need not be read to its end
            break
    return numbers


def read_column(table: Table, j: int, notation: Notation) -> None:
    """Turn a column of text into numbers if it holds only those. Stray words make a fault."""
    levels, numbers = table.levels[j], level_numbers(table, j, notation)
    if numbers.count(None) > _STRAY_WORDS:
        return
    words = [i for i, x in enumerate(numbers) if x is None]
    present = [i for i, x in enumerate(numbers) if x is not None and x == x]
    if not all(_INFINITE.fullmatch(levels[i]) for i in words):
        if _are_stray(table, j, words, present):
            _fault(
                table, j, words[0], "is not a number; correct it, blank it, or ignore the column"
            )
    elif infinite := words + [i for i in present if numbers[i] in (math.inf, -math.inf)]:
        _fault(table, j, min(infinite), "is infinite; replace it, or leave it blank")
    else:
        table.values[:, j] = np.array([*numbers, math.nan])[table.codes(j)]
        del table.levels[j]


def _are_stray(table: Table, j: int, words: list[int], numbers: list[int]) -> bool:
    """Tell numbers with a few stray words from yes/no, and from categories like 1, 2, 3+."""
    levels, counts = table.levels[j], np.bincount(table.codes(j))
    if counts[numbers].sum() < counts[words].sum() or are_yes_no(
        levels[i] for i in words + numbers
    ):
        return False
    whole = len(numbers) <= _FEW_NUMBERS and all(levels[i].isdigit() for i in numbers)
    if not whole or counts[words].min() < max(2, len(table) / 50):
        return True
    table.warn(j, "mixes numbers and words; each is read as a category")
    return False


def _fault(table: Table, j: int, level: int, problem: str) -> None:
    place = table.place(int(np.argmax(table.column(j) == level)))
    cell, name = shown(table.levels[j][level]), shown(table.names[j])
    table.faults[j] = f"{place}: {cell} in the column {name} {problem}"
