"""Task statistics of Dask arrays and data frames, reduced where the chunks live.

Each chunk is read as `fit` reads data in memory, and only its statistics travel.
"""

import operator
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any

import dask
import numpy as np

from objadapt._utils.validation import IndexArray
from objadapt.multitask import _ids
from objadapt.multitask._folds import Dealt, splits_of
from objadapt.multitask._ids import Ids
from objadapt.multitask._inputs import (
    Observed,
    computed,
    is_dask,
    no_observations,
    read_rows,
    read_training_data,
)
from objadapt.multitask._moments import Moments
from objadapt.multitask._stats import TaskStats

_FAN_IN = 8


class Chunks:
    """The arguments of `fit`, cut alike into lazy chunks of rows."""

    def __init__(self, X: Any, y: Any, sample_weight: Any, task: Any, task_column: Any) -> None:
        if X.ndim != 2:
            raise ValueError(f"X must be 2-D; got {X.ndim} dimensions")
        blocks = _blocks(X)
        self._blocks, self._sizes = blocks, _known_sizes(X)
        named = {"y": y, "sample_weight": sample_weight, "task": task}
        others = [self._cut_like_x(name, value) for name, value in named.items()]
        read = dask.delayed(read_training_data)
        self._arguments = list(zip(blocks, *others, strict=True))
        self._task_column = task_column
        self._observed = [read(*each, task_column, chunk=True) for each in self._arguments]

    def stats(self) -> TaskStats:
        """Return the statistics of all rows, from one pass."""
        return _with_data(_total(self._each(TaskStats._of), operator.add))

    def dealt(self, k: int) -> Dealt:
        """Return the statistics of k folds, from one pass."""
        return _total(self._each(Dealt.of, k), operator.add)

    def split(self, cv: Any, groups: Any) -> list[TaskStats]:
        """Return the statistics of all rows, then of each split's training and test rows."""
        ends = np.cumsum([0, *self.sizes()])
        splits = splits_of(cv, ends[-1], computed(groups), self._ids)
        parts = []
        for observed, (first, last) in zip(self._observed, pairwise(ends), strict=True):
            own = [
                rows[slice(*rows.searchsorted([first, last]))] - first
                for pair in splits
                for rows in pair
            ]
            parts.append(dask.delayed(_stats_of_rows)(observed, own))
        stats = _total(parts, _added_lists)
        _with_data(stats[0])
        return stats

    def sizes(self) -> list[int]:
        """Return the number of rows in each chunk. A data frame needs a pass for that."""
        if self._sizes is None:
            self._sizes = _counted(self._blocks)
        return self._sizes

    def _each(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return [dask.delayed(function)(observed, *arguments) for observed in self._observed]

    def _ids(self) -> Ids | None:
        read = dask.delayed(read_rows)
        lazy = [
            read(X, task, self._task_column, least_rows=0)[1] for X, *_, task in self._arguments
        ]
        ids = dask.compute(*lazy)
        return None if ids[0] is None else reduce(_ids.joined, ids)

    def _cut_like_x(self, name: str, value: Any) -> list[Any]:
        if value is None or np.isscalar(value):
            return [value] * len(self._blocks)
        if is_dask(value):
            blocks, sizes = _blocks(value), _known_sizes(value)
            # Columns of one frame match, and counting their rows would take another pass.
            if len(blocks) == len(self._blocks) and sizes == self._sizes:
                return blocks
            sizes = sizes or _counted(blocks)
        else:
            blocks = [_ids.as_ids(name, value) if name == "task" else _sliceable(value)]
            sizes = [blocks[0].shape[0]]
        if sum(sizes) != sum(self.sizes()):
            raise ValueError(
                f"{name} has {sum(sizes)} rows and X has {sum(self.sizes())}; they must match"
            )
        return _recut(blocks, sizes, self.sizes())


def _blocks(value: Any) -> list[Any]:
    if hasattr(value, "chunks") and value.ndim == 2 and len(value.chunks[1]) > 1:
        value = value.rechunk({1: -1})
    # Unoptimised, X and y keep sharing the tasks that read their common source.
    lazy = value.to_delayed(optimize_graph=False)
    return list(lazy.ravel()) if isinstance(lazy, np.ndarray) else list(lazy)


def _known_sizes(value: Any) -> list[int] | None:
    sizes = value.chunks[0] if type(value).__module__.startswith("dask.array") else [np.nan]
    return None if np.isnan(sizes).any() else list(map(int, sizes))


def _counted(blocks: list[Any]) -> list[int]:
    return list(dask.compute(*(block.shape[0] for block in blocks)))


def _sliceable(value: Any) -> Any:
    return value if hasattr(value, "shape") else np.asarray(value)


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
        return np.concatenate(pieces)
    import pandas as pd

    return pd.concat(pieces)


def _stats_of_rows(observed: Observed, row_sets: list[IndexArray]) -> list[TaskStats]:
    parts = [observed.data, *map(observed.data.rows, row_sets)]
    return [TaskStats(Moments.of(part), observed.tasks, observed.layout) for part in parts]


def _added_lists(first: list[TaskStats], second: list[TaskStats]) -> list[TaskStats]:
    return list(map(operator.add, first, second))


def _total(parts: list[Any], add: Callable[[Any, Any], Any]) -> Any:
    """Add lazy `parts` in a tree that keeps their order, and compute the result."""
    while len(parts) > 1:
        groups = [parts[first : first + _FAN_IN] for first in range(0, len(parts), _FAN_IN)]
        parts = [dask.delayed(reduce)(add, group) for group in groups]
    return parts[0].compute()


def _with_data(stats: TaskStats) -> TaskStats:
    if not stats.counts.any():
        raise no_observations()
    return stats
