"""Folds for cross-validation, as rows or as statistics.

With a count k, row i of a table goes to fold i mod k, and with task ids the j-th observation of the
t-th task goes to fold (t + j) mod k. So each task is spread evenly, and a chunk can be divided
before anyone knows how many rows precede it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from sklearn import model_selection

from objadapt._core.tasks import grams
from objadapt._data.splits import Split, folds_in_turn, read_splits
from objadapt._utils.validation import IndexArray
from objadapt.multitask import _ids
from objadapt.multitask._data import Data, Entries
from objadapt.multitask._ids import Ids
from objadapt.multitask._inputs import Observed
from objadapt.multitask._moments import Moments
from objadapt.multitask._stats import TaskStats

_STRATIFIED = (
    model_selection.StratifiedKFold,
    model_selection.RepeatedStratifiedKFold,
    model_selection.StratifiedShuffleSplit,
    model_selection.StratifiedGroupKFold,
)


class Fold(NamedTuple):
    """What one fit learns from, and what it is tested on."""

    train: Data | Moments
    test: Data | Moments


def fold_rows(observed: Observed, k: int, *, shift_by_task: bool = True) -> list[IndexArray]:
    """Return the rows of each of k folds. Without `shift_by_task`, every task starts at fold 0."""
    data = observed.data
    if observed.layout.n_outputs is not None:
        return folds_in_turn(np.arange(data.X.shape[0]), k)
    assert isinstance(data, Entries)
    start, order = grams.group_by_task(np.ascontiguousarray(data.task), data.n_tasks)
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order)) - start[data.task[order]]
    return [data.row[entries] for entries in folds_in_turn(rank + data.task * shift_by_task, k)]


def splits_of(cv: Any, n_rows: int, groups: Any, ids: Callable[[], Ids | None]) -> list[Split]:
    """Return a splitter's rows. One that stratifies is given the task ids as its classes."""
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise TypeError(f"cv must be None, a count, a splitter or a list of splits; got {cv!r}")
    classes = None
    if isinstance(cv, _STRATIFIED):
        if (task := ids()) is None:
            raise ValueError(f"cv={type(cv).__name__} stratifies by task id, and there are none")
        classes = _ids.encode(task)[1]
    pairs = cv.split(np.zeros((n_rows, 1)), classes, groups) if hasattr(cv, "split") else cv
    return [(np.sort(train), np.sort(test)) for train, test in read_splits(pairs, n_rows)]


def row_fold(data: Data, train: IndexArray, test: IndexArray) -> Fold:
    """Return a fold that keeps its rows. A kernel also loses the columns outside `train`."""
    parts = data.rows(train), data.rows(test)
    if data.is_kernel:
        return Fold(*(replace(part, X=part.X.take(train, axis=1)) for part in parts))
    return Fold(*parts)


def complementary(parts: list[Moments]) -> tuple[Moments, list[Fold]]:
    """Return the statistics of all of `parts`, and the folds that each test on one of them."""
    before = list(accumulate(parts, Moments.merged))
    after = list(accumulate(parts[:0:-1], Moments.merged))[::-1]  # after[j] starts at part j + 1
    trains = [after[0], *map(Moments.merged, before[:-2], after[1:]), before[-2]]
    return before[-1], list(map(Fold, trains, parts))


@dataclass(frozen=True)
class FoldStats:
    """The statistics of the k folds of some consecutive rows, and how many each task has."""

    parts: list[TaskStats]
    counts: IndexArray  # of rows that were dealt to the folds, and of observations

    @classmethod
    def of(cls, observed: Observed, k: int) -> "FoldStats":
        """Divide a chunk as if it were the first."""
        data, tasks, layout = observed.data, observed.tasks, observed.layout
        folds = fold_rows(observed, k, shift_by_task=False)
        parts = [TaskStats(Moments.of(data.rows(rows)), tasks, layout) for rows in folds]
        dealt = data.counts if layout.n_outputs is None else np.full(len(tasks), data.X.shape[0])
        return cls(parts, np.column_stack([dealt, data.counts]))

    def __add__(self, later: "FoldStats") -> "FoldStats":
        rotated = later.rotated(self.counts_of(later.parts[0].tasks)[:, 0])
        parts = [ours + theirs for ours, theirs in zip(self.parts, rotated, strict=True)]
        tasks = parts[0].tasks
        return FoldStats(parts, self.counts_of(tasks) + later.counts_of(tasks))

    def folds(self, named: Ids) -> list[TaskStats]:
        """Return what `fold_rows` gives for all of the rows, with the `named` tasks added."""
        parts = [part._with_tasks(named) for part in self.parts]
        if parts[0]._layout.n_outputs is not None:
            return parts
        return replace(self, parts=parts).rotated(np.arange(len(parts[0].tasks)))

    def counts_of(self, tasks: Ids) -> IndexArray:
        """Return the rows of `counts` for `tasks`."""
        return np.pad(self.counts, [(0, 1), (0, 0)])[_ids.locate(self.parts[0].tasks, tasks)]

    def rotated(self, steps: IndexArray) -> list[TaskStats]:
        """Return the folds with task t's rows moved on by ``steps[t]`` folds."""
        k, first = len(self.parts), self.parts[0]
        source = (np.arange(k)[:, None] - steps) % k
        if not len(steps):
            return self.parts
        if (source == source[:, :1]).all():
            return [self.parts[j] for j in source[:, 0]]
        fields = zip(*(vars(part._moments).values() for part in self.parts), strict=True)
        rotated = [np.stack(field)[source, np.arange(len(steps))] for field in fields]
        return [
            TaskStats(Moments(*each), first.tasks, first._layout)
            for each in zip(*rotated, strict=True)
        ]
