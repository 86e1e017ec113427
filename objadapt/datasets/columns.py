"""What raw columns hold, in a file or in a frame: blanks, numbers, or still text."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from objadapt.datasets._numbers import OTHER_MARK, is_plain, read_number, sure_mark
from objadapt.datasets.options import ReadOptions, stating
from objadapt.datasets.table import Table
from objadapt.datasets.words import are_yes_no, category_key, shown, truth

_INFINITE = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)
_CODE = re.compile(r"0[0-9]+|[0-9]{17,}")  # a leading zero, or more digits than a float keeps
_STRAY_WORDS = 20  # more different words than this among numbers make a column of ids
_FEW_NUMBERS = 12  # so many whole numbers beside words may be categories, as in 1, 2, 3+


class Notation(NamedTuple):
    """What is known of how a table writes its numbers."""

    mark: str | None = None
    stated: bool = False  # no other decimal mark is tried
    strict: bool = False  # a doubt about the mark is a fault, and not a warning


def apply_options(table: Table, options: ReadOptions) -> None:
    """Blank out the stated words for no value, and note the stated kinds."""
    table.kinds |= {
        j: kind for name, kind in options.kinds.items() if (j := table.find(name)) is not None
    }
    if options.missing is None:
        return
    table.missing, keys = options.missing, set(map(category_key, options.missing))
    numbers = [x for word in keys if (x := read_number(word.replace(",", "."), ".")) is not None]
    dense = isinstance(table.values, np.ndarray)
    if not dense:
        table.values = table.values.copy()
        if 0 in numbers:
            raise ValueError(f"{table.source} is sparse, so 0 cannot stand for no value")
    cells = table.values if dense else table.values.data
    blank = np.isin(cells, numbers)
    for j, levels in table.levels.items():
        own = (slice(None), j) if dense else table.values.indices == j
        codes = [i for i, level in enumerate(levels) if category_key(level) in keys]
        blank[own] = np.isin(cells[own], codes)
        if not table.declared:
            table.levels[j] = ["" if category_key(level) in keys else level for level in levels]
    cells[blank] = np.nan


def find_numbers(table: Table, options: ReadOptions, notation: Notation | None = None) -> None:
    """Turn the columns of text that hold only numbers, such as $4,420.74, into numbers."""
    kept = set(map(table.find, options.verbatim))
    columns = [
        j for j in table.levels if j not in kept and table.kinds.get(j, "number") == "number"
    ]
    for j in sorted(columns):
        if j in table.marks:
            _read_column(table, j, Notation(table.marks[j], stated=True))
        else:
            _read_column(table, j, notation or Notation())


def keep_marks(table: Table, marks: Mapping[str, str]) -> None:
    """Give columns of text the decimal `marks` of training, unless their cells prove another."""
    for j, levels in table.levels.items():
        if table.names[j] in marks and not table.declared:
            table.marks.setdefault(j, sure_mark(levels[:1000]) or marks[table.names[j]])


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
        numbers[i] = (
            math.nan if table.is_missing(text, among_numbers=True) else read_number(text, mark)
        )
        n_words += numbers[i] is None
        if n_words > _STRAY_WORDS:  # free text need not be read to its end
            break
    return numbers


def values_of_levels(table: Table, j: int, present: list[int]) -> list[Any]:
    """Return the number or the yes/no that each of these levels stands for, or None."""
    levels, mark = table.levels[j], "." if table.declared else table.marks.get(j)
    numbers = level_numbers(table, j, Notation(mark, stated=mark is not None))
    filled = [i for i in present if not table.is_missing(levels[i], among_numbers=True)]
    signs = are_yes_no(levels if table.declared else (levels[i] for i in filled))
    if signs and not table.declared:  # -1 means no only beside a word
        signs = any(numbers[i] is None for i in filled)
    for i in filled:
        if signs or numbers[i] is None:
            numbers[i] = truth(levels[i])
    return [None if numbers[i] in (math.inf, -math.inf) else numbers[i] for i in present]


def _read_column(table: Table, j: int, notation: Notation) -> None:
    """Turn a column of text into numbers if it holds only those. Stray words make a fault."""
    levels, name, stated = table.levels[j], table.names[j], j in table.kinds
    if not stated and _are_codes(table, j):
        return
    numbers = level_numbers(table, j, notation)
    if numbers.count(None) > _STRAY_WORDS:
        return
    words = [i for i, x in enumerate(numbers) if x is None]
    present = [i for i, x in enumerate(numbers) if x is not None and x == x]
    if not all(_INFINITE.fullmatch(levels[i]) for i in words):
        if not stated and _are_stray(table, j, words, present):
            cure = f"list it in missing= (--missing), or give {stating(name, 'category')}"
            _fault(table, j, words[0], f"is not a number; correct it, {cure}")
    elif infinite := words + [i for i in present if numbers[i] in (math.inf, -math.inf)]:
        _fault(table, j, min(infinite), "is infinite; replace it, or leave it blank")
    else:
        if marked := [i for i in present if "." in levels[i] or "," in levels[i]][:100]:
            as_point = all(read_number(levels[i], ".") == numbers[i] for i in marked)
            table.marks[j] = "." if as_point else ","
        table.values[:, j] = np.array([*numbers, math.nan])[table.codes(j)]
        table.writes_na |= "NA" in table.levels.pop(j)


def _are_codes(table: Table, j: int) -> bool:
    levels = table.levels[j]
    digits = (text.isdigit() or table.is_missing(text, among_numbers=True) for text in levels)
    return all(digits) and any(map(_CODE.fullmatch, levels))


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
    cure = "if the words mean no value, list them in missing= (--missing)"
    table.warn(j, f"mixes numbers and words, so each is read as a category; {cure}")
    return False


def _fault(table: Table, j: int, level: int, problem: str) -> None:
    place = table.place(int(np.argmax(table.column(j) == level)))
    cell, name = shown(table.levels[j][level]), shown(table.names[j])
    table.faults[j] = f"{place}: {cell} in the column {name} {problem}"
