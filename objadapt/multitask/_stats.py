"""`TaskStats`: the squared loss of any number of rows, in O(T d²) numbers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from objadapt._data.containers import is_dask
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray
from objadapt.multitask import _ids
from objadapt.multitask._ids import Ids
from objadapt.multitask._inputs import (
    Layout,
    Observed,
    all_tasks,
    check_observed,
    read_training_data,
)
from objadapt.multitask._moments import Moments


@storable("TaskStats")
class TaskStats:
    """Each task's weight, mean and centred scatter of [x, y]: all that a ridge fit needs.

    Make them chunk by chunk with `from_arrays`, add them with ``+`` or `sum`, and pass the total to
    `MultiTaskRidge.fit_stats`. Chunks may hold different tasks. The result does not depend on how
    the rows were split, even for features with a large offset.

    Attributes
    ----------
    tasks : ndarray of shape (T,)
        The ids.
    counts : ndarray of shape (T,)
        The total weight of each task's observations.

    Examples
    --------
    >>> first = TaskStats.from_arrays([[0.0], [1.0]], [1.0, 2.0], task=["a", "b"])
    >>> second = TaskStats.from_arrays([[2.0]], [3.0], task=["a"])
    >>> (first + second).counts
    array([2., 1.])
    """

    def __init__(self, moments: Moments, tasks: Ids, layout: Layout) -> None:
        if not isinstance(moments, Moments):
            raise TypeError("make statistics with TaskStats.from_arrays(X, Y, task=None)")
        self._moments, self.tasks, self._layout = moments, tasks, layout

    @classmethod
    def from_arrays(
        cls,
        X: Any,
        Y: ArrayLike,
        task: ArrayLike | None = None,
        *,
        sample_weight: ArrayLike | None = None,
        task_column: str | int | None = None,
    ) -> "TaskStats":
        """Summarise rows, given as to `MultiTaskRidge.fit`. Dask input is reduced on its cluster.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            The features.
        Y : array-like of shape (n,) or (n, T)
            The targets; NaN means not observed.
        task : array-like of shape (n,), optional
            Each row's task.
        sample_weight : array-like of shape (n,), optional
            Each row's weight.
        task_column : str or int, optional
            The column of X that holds the ids, in place of `task`.
        """
        if is_dask(X):
            from objadapt.multitask._dask import Chunks

            stats = Chunks(X, Y, sample_weight, task, task_column).total(cls._of)
            check_observed(stats.counts)
            return stats
        return cls._of(read_training_data(X, Y, sample_weight, task, task_column))

    @classmethod
    def _of(cls, observed: Observed) -> "TaskStats":
        return cls(Moments.of(observed.data), observed.tasks, observed.layout)

    @property
    def counts(self) -> FloatArray:
        """The total weight of each task's observations."""
        return self._moments.task_weights.copy()

    def __add__(self, other: "TaskStats") -> "TaskStats":
        if not isinstance(other, TaskStats):
            return NotImplemented
        return self._plus(other, "the first TaskStats")

    def __radd__(self, other: int) -> "TaskStats":
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for sum()

    def __repr__(self) -> str:
        moments = self._moments
        size = f"{moments.n_tasks} tasks, {moments.n_features} features"
        return f"<TaskStats: {size}, total weight {moments.task_weights.sum():g}>"

    def _plus(self, other: "TaskStats", owner: str) -> "TaskStats":
        other._layout.check_like(self._layout, owner)
        if self._layout.n_outputs is None:
            _ids.check_same_kind("task", self.tasks, other.tasks)
        elif not np.array_equal(self.tasks, other.tasks):
            raise ValueError(
                f"y has the columns {_ids.show(other.tasks)}, but earlier had "
                f"{_ids.show(self.tasks)}; give the same, in that order"
            )
        first = self._with_tasks(other.tasks)
        moments = first._moments.merged(other._on(first.tasks))
        return TaskStats(moments, first.tasks, self._layout)

    def _on(self, tasks: Ids) -> Moments:
        """Return the statistics in the order of `tasks`, which include ours."""
        return self._moments.placed(_ids.locate(tasks, self.tasks), len(tasks))

    def _with_tasks(self, named: Ids) -> "TaskStats":
        tasks = all_tasks(self.tasks, named, self._layout)
        return TaskStats(self._on(tasks), tasks, self._layout)


def check_stats(stats: Any, task_column: Any) -> TaskStats:
    """Return `stats` if an estimator with this `task_column` could have made them."""
    if not isinstance(stats, TaskStats):
        raise TypeError(f"stats must come from TaskStats.from_arrays; got {type(stats).__name__}")
    layout = stats._layout
    spellings: list[Any] = [position := layout.task_column]
    if position is not None:
        spellings += [position - layout.n_columns, *(layout.column_names or [])[position:][:1]]
    if task_column not in spellings:
        raise ValueError(
            f"the estimator has task_column={task_column!r}, but stats were made with "
            f"task_column={layout.task_column!r}; give both the same"
        )
    return stats
