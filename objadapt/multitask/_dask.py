"""Sums over the chunks of Dask arrays and data frames, taken where the chunks live.

Each chunk is read as `fit` reads data in memory, and only its summary travels.
"""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import Any, TypeVar

import dask
import numpy as np

from objadapt._data.containers import in_memory, is_dask
from objadapt._utils.validation import IndexArray
from objadapt.multitask import _ids
from objadapt.multitask._ids import Ids
from objadapt.multitask._inputs import Observed, read_rows, read_training_data

Summary = TypeVar("Summary")

# Summaries are added this many at a time: a shallow tree, with few of them on one worker.
_FAN_IN = 8


class _CutDifferently(Exception):
    """Arguments with equally many chunks of unknown sizes turned out not to be cut alike."""


class Chunks:
    """The arguments of `fit`, cut alike into lazy chunks of rows."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, task: Any, task_column: Any) -> None:
        if X.ndim != 2:
            raise ValueError(f"X must be 2-D; got {X.ndim} dimensions")
        self._given = {"X": X, "y": y, "sample_weight": sample_weight, "task": task}
        self._task_column = task_column
        self._blocks: dict[str, list[Any]] = {}
        self._sizes: dict[str, list[int]] = {}  # empty where they are not known yet
        for name, value in self._given.items():
            if is_dask(value):
                self._blocks[name], self._sizes[name] = _blocks(value), _known_sizes(value)
            elif value is not None and not np.isscalar(value):
                whole = _ids.as_ids(name, value) if name == "task" else in_memory(value)
                whole = whole if hasattr(whole, "shape") else np.asarray(whole)
                self._blocks[name], self._sizes[name] = [whole], [whole.shape[0]]

    def total(self, summarise: Callable[[Observed], Summary]) -> Summary:
        """Return the sum of the chunks' summaries, from one pass if all are cut alike."""
        try:
            return _total(list(map(dask.delayed(summarise), self._observed())), operator.add)
        except _CutDifferently:
            self.sizes()
        return _total(list(map(dask.delayed(summarise), self._observed())), operator.add)

    def totals(
        self, summarise: Callable[[Observed], Summary], row_sets: list[IndexArray]
    ) -> list[Summary]:
        """Return the summary of each of the sorted `row_sets`."""
        parts, ends = [], pairwise(np.cumsum([0, *self.sizes()]))
        for observed, (first, last) in zip(self._observed(), ends, strict=True):
            own = [rows[slice(*rows.searchsorted([first, last]))] - first for rows in row_sets]
            parts.append(dask.delayed(_summaries)(summarise, observed, own))
        return _total(parts, lambda first, second: list(map(operator.add, first, second)))

    def sizes(self) -> list[int]:
        """Return the number of rows in each chunk of X. One pass counts all that is not known."""
        unknown = {
            name: [block.shape[0] for block in self._blocks[name]]
            for name, sizes in self._sizes.items()
            if not sizes
        }
        self._sizes |= dask.compute(unknown)[0]
        return self._sizes["X"]

    def ids(self) -> Ids | None:
        """Return each row's task id, if the rows have any. `sizes` must have been called."""
        read = dask.delayed(read_rows)
        pairs = zip(self._blocks["X"], self._cut_like_x("task"), strict=True)
        ids = dask.compute(*(read(*pair, self._task_column, least_rows=0)[1] for pair in pairs))
        return None if ids[0] is None else reduce(_ids.joined, ids)

    def _observed(self) -> list[Any]:
        arguments = zip(*map(self._cut_like_x, self._given), strict=True)
        return [dask.delayed(_read_chunk)(self._task_column, *each) for each in arguments]

    def _cut_like_x(self, name: str) -> list[Any]:
        blocks, count = self._blocks.get(name), len(self._blocks["X"])
        if blocks is None:
            return [self._given[name]] * count
        # Unknown sizes match for columns of one frame, and counting would take another pass.
        if len(blocks) == count and self._sizes[name] == self._sizes["X"]:
            return blocks
        wanted, sizes = self.sizes(), self._sizes[name]
        if sum(sizes) != sum(wanted):
            raise ValueError(
                f"{name} has {sum(sizes)} rows and X has {sum(wanted)}; they must match"
            )
        return _recut(blocks, sizes, wanted)


def _blocks(value: Any) -> list[Any]:
    if hasattr(value, "chunks") and value.ndim == 2 and len(value.chunks[1]) > 1:
        value = value.rechunk({1: -1})
    # Unoptimised, X and y keep sharing the tasks that read their common source.
    lazy = value.to_delayed(optimize_graph=False)
    return list(lazy.ravel()) if isinstance(lazy, np.ndarray) else list(lazy)


def _known_sizes(value: Any) -> list[int]:
    sizes = value.chunks[0] if type(value).__module__.startswith("dask.array") else [np.nan]
    return [] if np.isnan(sizes).any() else list(map(int, sizes))


def _recut(blocks: list[Any], sizes: list[int], wanted: list[int]) -> list[Any]:
    """Return the same rows in blocks of the `wanted` sizes."""
    starts, result = np.cumsum([0, *sizes[:-1]]), []
    for first, last in pairwise(np.cumsum([0, *wanted])):
        low = starts.searchsorted(first, side="right") - 1
        pieces = []
        for j in range(low, max(starts.searchsorted(last), low + 1)):
            cut = dask.delayed(_rows) if is_dask(blocks[j]) else _rows
            pieces.append(cut(blocks[j], max(first - starts[j], 0), last - starts[j]))
        result.append(pieces[0] if len(pieces) == 1 else dask.delayed(_stacked)(pieces))
    return result


def _rows(block: Any, first: int, last: int) -> Any:
    return getattr(block, "iloc", block)[first:last]


def _stacked(pieces: list[Any]) -> Any:
    if not hasattr(pieces[0], "iloc"):
        return np.ma.concatenate(pieces)
    import pandas as pd

    return pd.concat(pieces)


def _read_chunk(task_column: Any, X: Any, y: Any, sample_weight: Any, task: Any) -> Observed:
    if any(np.shape(other)[:1] not in ((), X.shape[:1]) for other in (y, sample_weight, task)):
        raise _CutDifferently
    return read_training_data(X, y, sample_weight, task, task_column, chunk=True)


def _summaries(summarise: Any, observed: Observed, row_sets: list[IndexArray]) -> list[Any]:
    return [summarise(replace(observed, data=observed.data.rows(rows))) for rows in row_sets]


def _total(parts: list[Any], add: Callable[[Any, Any], Any]) -> Any:
    """Add lazy `parts` in a tree that keeps their order, and compute the result."""
    while len(parts) > 1:
        groups = [parts[first : first + _FAN_IN] for first in range(0, len(parts), _FAN_IN)]
        parts = [dask.delayed(reduce)(add, group) for group in groups]
    return parts[0].compute()
