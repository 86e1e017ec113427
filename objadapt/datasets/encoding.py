"""From raw columns to a matrix of numbers, in a way that can be repeated on another file."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray
from objadapt.datasets import _limits
from objadapt.datasets._columns import Notation, level_numbers
from objadapt.datasets._numbers import read_number
from objadapt.datasets.table import Table, number_text, warn
from objadapt.datasets.words import (
    are_yes_no,
    category_key,
    is_id_name,
    is_missing,
    listed,
    shown,
    truth,
)

_FEW_CATEGORIES = 20
_MAX_CATEGORIES = 1000
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/. ])(\d\d?|[^\W\d]{3,9})\3\d\d(\d\d)?"
    r"|[^\W\d]{3,9} \d\d?, \d{4})([T ]\d\d?:.*)?"
)


@storable("Encoding")
class Encoding:
    """Named columns, and the categories of those that hold text.

    A number or a yes/no is one column of the matrix. So are two categories, with the second as 1.
    More get a 0/1 column each.
    """

    def __init__(self, names: list[str], categories: dict[str, list[str]]) -> None:
        self.names = names
        self.categories = categories

    @classmethod
    def infer(cls, table: Table, columns: Sequence[int]) -> Self:
        """Take the names and categories from these columns of `table`."""
        found = {table.names[j]: _categories(table, j) for j in columns if j in table.levels}
        names = [table.names[j] for j in columns]
        return cls(names, {name: levels for name, levels in found.items() if levels})

    def width(self, name: str) -> int:
        """Return the number of matrix columns that a raw column takes."""
        count = len(self.categories.get(name, ()))
        return count if count > 2 else 1

    def spans(self) -> dict[str, slice]:
        """Return the matrix columns of each raw column."""
        ends = itertools.accumulate(map(self.width, self.names), initial=0)
        return {
            n: slice(*span) for n, span in zip(self.names, itertools.pairwise(ends), strict=True)
        }

    def output_names(self) -> list[str]:
        """Return a name for each column of the matrix."""
        if not self.categories:
            return list(self.names)
        names = []
        for name in self.names:
            one_hot = self.width(name) > 1
            names += [f"{name}={level}" for level in self.categories[name]] if one_hot else [name]
        return names

    def apply(self, table: Table, columns: Sequence[int]) -> Any:
        """Encode the `columns` of `table` that stand for `names`. A sparse table stays sparse."""
        for name, j in zip(self.names, columns, strict=True) if table.faults else ():
            if j in table.faults and name not in self.categories:
                raise ValueError(table.faults[j])
        if not self.categories and table.levels.keys().isdisjoint(columns):
            return _take(table.values, columns)
        widths = np.array([self.width(name) for name in self.names])
        starts = np.cumsum(widths) - widths
        coded = [
            i
            for i, j in enumerate(columns)
            if j in table.levels or self.names[i] in self.categories
        ]
        plain = np.delete(np.arange(len(columns)), coded)
        dense = isinstance(table.values, np.ndarray)
        _limits.check_cells(table.source, len(table), widths.sum() if dense else len(coded))
        numbers = _take(table.values, np.asarray(columns)[plain])
        entries = (e for i in coded for e in self._entries(table, columns[i], i, starts[i]))
        if not dense:
            numbers = numbers.tocoo()
            first = numbers.row, starts[plain][numbers.col], numbers.data
            return _sparse([first, *entries], (len(table), widths.sum()))
        matrix = np.zeros((len(table), widths.sum()))
        matrix[:, starts[plain]] = numbers
        for rows, places, values in entries:
            matrix[rows, places] = values
        return matrix

    def _entries(self, table: Table, j: int, i: int, start: int) -> Iterator[tuple[Any, Any, Any]]:
        """Yield the rows, matrix columns and values that column `j` fills as `names[i]`."""
        name = self.names[i]
        codes, n_levels = self.codes(table, j, name), len(self.categories.get(name, ()))
        if n_levels > 2:
            rows, blank = np.flatnonzero(codes >= 0), np.flatnonzero(np.isnan(codes))
            _limits.check_cells(table.source, len(blank), n_levels)
            yield rows, start + codes[rows].astype(np.intp), 1.0
            yield blank[:, None], start + np.arange(n_levels), np.nan
            return
        if n_levels:  # a new category is neither of two, and is not the only one
            codes = np.where(codes < 0, np.nan, codes) if n_levels == 2 else codes + 1
        yield np.flatnonzero(codes), start, codes[codes != 0]

    def count_blanks(self, matrix: Any) -> int:
        """Return the number of blank raw cells behind an encoded matrix."""
        if self.categories:
            matrix = matrix[:, [span.start for span in self.spans().values()]]
        return int(np.isnan(matrix if isinstance(matrix, np.ndarray) else matrix.data).sum())

    def codes(self, table: Table, j: int, name: str) -> FloatArray:
        """Return column `j` as numbers, or as positions in `name`'s categories (-1 if new)."""
        column = table.column(j)
        if j not in table.levels and name not in self.categories:
            return column
        known = ~np.isnan(column)
        present, inverse = np.unique(column[known], return_inverse=True)
        if j in table.levels:
            texts = [table.levels[j][int(code)] for code in present]
        else:
            texts = list(map(number_text, present.tolist()))
        if name in self.categories:
            meanings = _positions(texts, self.categories[name])
            if new := [text for text, code in zip(texts, meanings, strict=True) if code == -1]:
                warn(
                    f"{table.source}: {shown(name)} has values that were not seen in training, "
                    f"and count as unknown: {listed(new)}"
                )
        else:
            meanings = values_of_levels(table, j, present.astype(np.intp).tolist())
            if None in meanings:
                at = meanings.index(None)
                raise ValueError(
                    f"{table.place(int(np.argmax(column == present[at])))}: {shown(name)} needs a "
                    f"number or yes/no, and has {shown(texts[at])}; correct it or leave it blank"
                )
        codes = np.full(len(table), np.nan)
        codes[known] = np.array(meanings, float)[inverse]
        return codes


def usable_features(table: Table, columns: Sequence[int]) -> list[int]:
    """Return `columns` without ids, dates and free text, and warn of those."""
    texts = (j for j in columns if j in table.levels or j in table.unusable)
    reasons = {j: reason for j in texts if (reason := why_unusable(table, j))}
    for j, reason in reasons.items():
        table.warn(j, f"is left out: it is {reason}")
    return [j for j in columns if j not in reasons]


def why_unusable(table: Table, j: int) -> str | None:
    """Say why a column of text makes no categories, if it does not."""
    if j in table.unusable or table.declared or j in table.faults:
        return table.unusable.get(j)
    levels = [level for level in table.levels[j] if not is_missing(level)]
    if levels and all(map(_DATE.fullmatch, levels)):
        return "dates; turn them into numbers to use them"
    n_filled = np.count_nonzero(~np.isnan(table.column(j)))
    if len(levels) > min(max(_FEW_CATEGORIES, n_filled / 2), _MAX_CATEGORIES):
        return f"an id or free text, with {len(levels):,} different values"
    return "an id" if len(levels) == n_filled and is_id_name(table.names[j]) else None


def _categories(table: Table, j: int) -> list[str] | None:
    """Return a text column's categories, or None if it holds yes/no."""
    levels = table.levels[j]
    if table.declared and j not in table.unusable:
        return None if len(levels) <= 2 and are_yes_no(levels) else list(levels)
    if j in table.faults:
        raise ValueError(table.faults[j])
    if are_yes_no(level for level in levels if not is_missing(level, among_numbers=True)):
        return None
    return all_categories(table, j)


def all_categories(table: Table, j: int) -> list[str]:
    """Return a column's distinct values as text: numbers in their order, then words in theirs."""
    if j not in table.levels:
        column = table.column(j)
        return list(map(number_text, np.unique(column[~np.isnan(column)]).tolist()))
    levels, name = table.levels[j], shown(table.names[j])
    spellings: dict[str, list[str]] = {}
    for level in sorted(set(levels)):
        if not is_missing(level):
            spellings.setdefault(category_key(level), []).append(level)
    if "NA" in levels and all(len(key) <= 3 for key in spellings):
        warn(f"{table.source}: 'NA' in {name} is read as no value; rename it if it is a category")
    if merged := next((same for same in spellings.values() if len(same) > 1), None):
        warn(f"{table.source}: spellings such as {listed(merged)} in {name} count as one category")
    return [spellings[key][0] for key in sorted(spellings, key=_numbers_first)]


def _numbers_first(key: str) -> tuple[float, str]:
    number = read_number(key, ".")
    return math.inf if number is None else number, key


def _positions(texts: list[str], categories: list[str]) -> list[Any]:
    exact = {level: code for code, level in enumerate(categories)}
    folded = {category_key(level): code for level, code in exact.items()}
    return [
        exact.get(text, folded.get(category_key(text), math.nan if is_missing(text) else -1))
        for text in texts
    ]


def values_of_levels(table: Table, j: int, present: list[int]) -> list[Any]:
    """Return the number or the yes/no that each of these levels stands for, or None."""
    levels, mark = table.levels[j], "." if table.declared else table.marks.get(j)
    numbers = level_numbers(table, j, Notation(mark, stated=mark is not None))
    filled = [i for i in present if not is_missing(levels[i], among_numbers=True)]
    signs = are_yes_no(levels if table.declared else (levels[i] for i in filled))
    if signs and not table.declared:  # -1 means no only beside a word
        signs = any(numbers[i] is None for i in filled)
    for i in filled:
        if signs or numbers[i] is None:
            numbers[i] = truth(levels[i])
    return [None if numbers[i] in (math.inf, -math.inf) else numbers[i] for i in present]


def _take(values: Any, columns: Any) -> Any:
    index = np.asarray(columns, np.intp)
    is_range = len(index) and (np.diff(index) == 1).all()
    chosen = slice(index[0], index[-1] + 1) if is_range else index  # a slice is quicker
    if isinstance(values, np.ndarray):
        return values[:, chosen].copy() if is_range else values.take(index, axis=1)
    block = values[:, chosen]
    block.sort_indices()
    return block


def _sparse(entries: list[tuple[Any, Any, Any]], shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    flat = ([part.ravel() for part in np.broadcast_arrays(*entry)] for entry in entries)
    rows, columns, values = map(np.concatenate, zip(*flat, strict=True))
    # scikit-learn's solvers refuse 64-bit indices.
    return csr_array((values, (rows.astype(np.int32), columns.astype(np.int32))), shape)
