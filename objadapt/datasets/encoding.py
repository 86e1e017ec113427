"""From raw columns to a matrix of numbers, in a way that can be repeated on another file."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.datasets import _limits
from objadapt.datasets.categories import categories_of, positions
from objadapt.datasets.columns import values_of_levels
from objadapt.datasets.expanders import Expander
from objadapt.datasets.expanders.dates import Dates
from objadapt.datasets.expanders.tags import Tags
from objadapt.datasets.expanders.text import Terms
from objadapt.datasets.kinds import date_order, filled_texts, not_a_date, plain_kind
from objadapt.datasets.options import stating
from objadapt.datasets.table import Table, warn
from objadapt.datasets.words import counted, fold, listed, shown, truth

_MOST_DENSE = 1000  # matrix columns for one raw column
_MOST_TAGS = 5000  # as features
_Entries = tuple[Any, Any, Any]  # rows, matrix columns and values


@storable("Encoding", version=2)
class Encoding:
    """Named columns, and how those that hold text become numbers.

    A number or a yes/no is one column of the matrix. So are two `categories`, with the second as 1.
    More get a 0/1 column each. Those in `exact` are matched only as they are spelt. Dates, tags and
    text have `expanders`.
    """

    def __init__(
        self,
        names: list[str],
        categories: dict[str, list[str]],
        expanders: Mapping[str, Expander] | None = None,
        exact: Collection[str] = (),
    ) -> None:
        self.names, self.categories = names, categories
        self.expanders, self.exact = dict(expanders or {}), set(exact)
        self.sparse = any(each.kind == "text" for each in self.expanders.values()) or any(
            self.width(name) > _MOST_DENSE for name in (*categories, *self.expanders)
        )

    @staticmethod
    def _migrate(state: dict[str, Any], version: int) -> dict[str, Any]:
        return state | {"expanders": {}, "exact": set(), "sparse": False}

    @classmethod
    def infer(
        cls,
        table: Table,
        columns: Sequence[int],
        kinds: Mapping[int, str | None] | None = None,
        *,
        targets: bool = False,
    ) -> Self:
        """Learn from these columns. Given their `kinds`, a blank among words is a category."""
        categories, expanders = {}, {}
        for j in (
            j for j in columns if j in table.levels or j in table.kinds or j in (kinds or ())
        ):
            name, kind = table.names[j], (plain_kind(table, j) if kinds is None else kinds[j]) or ""
            if kind.startswith(("date", "tags", "text")):
                expanders[name] = _expander(table, j, kind, targets)
            elif kind == "category" or (j in table.levels and kind != "number"):
                if found := categories_of(table, j, blank=kinds is not None):
                    categories[name] = found
                if targets:
                    _check_ticks(table, j)
        exact = [table.names[j] for j in columns if table.kinds.get(j) == "category"]
        return cls([table.names[j] for j in columns], categories, expanders, exact)

    def kind(self, name: str) -> str:
        """Return how a raw column is read."""
        if name in self.expanders:
            return self.expanders[name].kind
        return "category" if name in self.categories else "number"

    def width(self, name: str) -> int:
        """Return the number of matrix columns that a raw column takes."""
        if name in self.expanders:
            return len(self.expanders[name].labels)
        count = len(self.categories.get(name, ()))
        return count if count > 2 else 1

    def spans(self) -> dict[str, slice]:
        """Return the matrix columns of each raw column."""
        ends = itertools.accumulate(map(self.width, self.names), initial=0)
        return {
            n: slice(*span) for n, span in zip(self.names, itertools.pairwise(ends), strict=True)
        }

    def output_names(self, *, targets: bool = False) -> list[str]:
        """Return a name for each column of the matrix. A target's tag is its own, if it is free."""
        if not (self.categories or self.expanders):
            return list(self.names)
        uses = Counter(self.names + [tag for e in self.expanders.values() for tag in e.labels])
        names = []
        for name in self.names:
            labels = self.expanders[name].labels if name in self.expanders else None
            if labels is None:
                labels = self.categories[name] if self.width(name) > 1 else None
            elif targets and len(labels) > 1:
                names += [tag if uses[tag] == 1 else f"{name}={tag}" for tag in labels]
                continue
            one = labels is None or (targets and len(labels) == 1)
            names += [name] if one else [f"{name}={label}" for label in labels or ()]
        return names

    def apply(self, table: Table, columns: Sequence[int], *, targets: bool = False) -> Any:
        """Encode the `columns` of `table` that stand for `names`. A sparse table stays sparse."""
        worded = self.categories.keys() | self.expanders.keys()
        for name, j in zip(self.names, columns, strict=True) if table.faults else ():
            if j in table.faults and name not in worded:
                raise ValueError(table.faults[j])
        if not worded and table.levels.keys().isdisjoint(columns):
            return _take(table.values, columns)
        widths = np.array([self.width(name) for name in self.names])
        starts, shape = np.cumsum(widths) - widths, (len(table), int(widths.sum()))
        coded = [i for i, j in enumerate(columns) if j in table.levels or self.names[i] in worded]
        plain = np.delete(np.arange(len(columns)), coded)
        dense = isinstance(table.values, np.ndarray) and not self.sparse
        _limits.check_cells(table.source, len(table), shape[1] if dense else len(coded))
        numbers = _take(table.values, np.asarray(columns)[plain])
        entries = (
            (rows, starts[i] + places, values)
            for i in coded
            for rows, places, values in self._entries(table, columns[i], self.names[i], targets)
        )
        if not dense:
            from scipy.sparse import coo_array

            numbers = coo_array(numbers)
            first = numbers.row, starts[plain][numbers.col], numbers.data
            return _sparse(itertools.chain([first], entries), shape)
        matrix = np.zeros(shape)
        matrix[:, starts[plain]] = numbers
        for rows, places, values in entries:
            matrix[rows, places] = values
        return matrix

    def _entries(self, table: Table, j: int, name: str, targets: bool) -> Iterator[_Entries]:
        """Yield what column `j` fills as `name`."""
        if name in self.expanders:
            yield from _expanded(table, j, self.expanders[name], targets)
            return
        codes, n_levels = self.codes(table, j, name), len(self.categories.get(name, ()))
        if n_levels > 2:
            rows, blank = np.flatnonzero(codes >= 0), np.flatnonzero(np.isnan(codes))
            yield rows, codes[rows].astype(np.intp), 1.0
            if targets or not self.sparse:  # a sparse row of NaN would be as long as a dense one
                _limits.check_cells(table.source, len(blank), n_levels)
                yield blank[:, None], np.arange(n_levels), np.nan
            return
        if n_levels:  # a new category is neither of two, and is not the only one
            codes = np.where(codes < 0, np.nan, codes) if n_levels == 2 else codes + 1
        yield np.flatnonzero(codes), 0, codes[codes != 0]

    def count_blanks(self, matrix: Any) -> int:
        """Return the number of blank raw cells behind an encoded matrix."""
        if self.categories or self.expanders:
            matrix = matrix[:, [span.start for span in self.spans().values()]]
        return int(np.isnan(matrix if isinstance(matrix, np.ndarray) else matrix.data).sum())

    def codes(self, table: Table, j: int, name: str) -> FloatArray:
        """Return column `j` as numbers, or as positions in `name`'s categories (-1 if new)."""
        if name in self.categories:
            texts, rows = table.distinct(j)
            exact = name in self.exact and j in table.levels
            found = np.array(positions(table, texts, self.categories[name], exact=exact), float)
            new = [text for text, code in zip(texts, found, strict=True) if code == -1]
            _remark_on_new(table, name, new, (found == -1)[rows])
            return found[rows]
        if j not in table.levels:
            return table.column(j)
        present, rows = np.unique(table.codes(j), return_inverse=True)
        filled = present[present < len(table.levels[j])].tolist()
        meanings = values_of_levels(table, j, filled)
        if None in meanings:
            text = table.levels[j][filled[meanings.index(None)]]
            raise ValueError(
                f"{table.place_of(j, text)}: {shown(name)} needs a number or yes/no, and has "
                f"{shown(text)}; correct it or leave it blank"
            )
        return np.array([*meanings, np.nan])[rows]


def _expander(table: Table, j: int, kind: str, target: bool) -> Expander:
    name = table.names[j]
    if target and kind != "tags":
        raise ValueError(
            f"the target {shown(name)} is {kind}; a target is a number, a category or tags"
        )
    if kind.startswith("date"):
        order = kind.partition(":")[2] or date_order(table, j)
        return Dates.learn(filled_texts(table, j), order)
    texts, rows = _cells(table, j)
    counts = np.bincount(rows).tolist()
    found = (
        Tags.learn(texts, counts, None if target else _MOST_TAGS)
        if kind == "tags"
        else Terms.learn(texts, counts)
    )
    if found.labels:
        return found
    if kind == "text":  # no word comes twice, so any one stands for the empty matrix
        return Terms([""], np.ones(1))
    raise ValueError(f"{table.source}: the column {shown(name)} has no tag in any row")


def _cells(table: Table, j: int) -> tuple[list[str], IndexArray]:
    """Return `Table.distinct`, with "" for each spelling of no value."""
    texts, rows = table.distinct(j)
    return ["" if table.is_missing(text, among_numbers=True) else text for text in texts], rows


def _expanded(table: Table, j: int, expander: Expander, targets: bool) -> Iterator[_Entries]:
    from scipy.sparse import csr_array

    texts, rows = _cells(table, j)
    block = expander.transform(texts)
    if isinstance(expander, Dates):
        for i in np.flatnonzero(np.isnan(block[:, 0])):
            if texts[i]:
                raise not_a_date(table, j, texts[i], expander.order)
    elif isinstance(expander, Tags) and len(expander.labels) < _MOST_TAGS:
        known = set(map(fold, expander.labels))
        new = [[tag for tag in tags if fold(tag) not in known] for tags in expander.lists(texts)]
        distinct = list(dict.fromkeys(itertools.chain(*new)))
        _remark_on_new(table, table.names[j], distinct, np.array(list(map(bool, new)))[rows])
    entries = csr_array(block)[rows].tocoo()
    yield entries.row, entries.col, entries.data
    if targets:  # an empty cell has no tags, and one that says NA has unknown ones
        unknown = np.array([bool(text) and table.is_missing(text) for text in table.distinct(j)[0]])
        yield np.flatnonzero(unknown[rows])[:, None], np.arange(block.shape[1]), np.nan


def _remark_on_new(table: Table, name: str, new: list[str], in_rows: Any) -> None:
    if new:
        warn(
            f"{table.source}: in {counted(int(in_rows.sum()), 'row')}, {shown(name)} has values "
            f"that were not seen in training, and count as unknown: {listed(new)}"
        )


def _check_ticks(table: Table, j: int) -> None:
    ticks = {fold(text) for text in filled_texts(table, j)}
    is_tick = all(truth(tick) == 1 or tick in ("x", "y", "✓", "✔") for tick in ticks)
    if ticks and is_tick and not table.declared and np.isnan(table.column(j)).sum() > 1:
        raise only_ticks(table, table.names[j])


def only_ticks(table: Table, name: str) -> ValueError:
    """Return the error for a target whose blanks surely mean no."""
    return ValueError(
        f"{table.source}: the target {shown(name)} is yes or blank in every row, and a blank means "
        f"unknown; write 0 or no where it means no, or give {stating(name, 'tags')}"
    )


def _take(values: Any, columns: Any) -> Any:
    index = np.asarray(columns, np.intp)
    is_range = len(index) and (np.diff(index) == 1).all()
    chosen = slice(index[0], index[-1] + 1) if is_range else index  # a slice is quicker
    if isinstance(values, np.ndarray):
        return values[:, chosen].copy() if is_range else values.take(index, axis=1)
    block = values[:, chosen]
    block.sort_indices()
    return block


def _sparse(entries: Iterator[_Entries], shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    kinds = np.int32, np.int32, np.float64  # scikit-learn's solvers refuse 64-bit indices
    flat = (map(np.ravel, map(np.asarray, np.broadcast_arrays(*entry), kinds)) for entry in entries)
    rows, columns, values = map(np.concatenate, zip(*flat, strict=True))
    return csr_array((values, (rows, columns)), shape)
