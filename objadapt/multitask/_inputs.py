"""The one place that reads the three kinds of data: a full Y, a Y with NaN, and rows with ids."""

import numbers
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objadapt._data.arrays import as_floats, check_sample_weight
from objadapt._data.containers import column, column_labels, column_names, in_memory, take_columns
from objadapt._data.features import read_features
from objadapt._data.targets import read_numbers
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, check_sparse_structure, is_sparse
from objadapt.multitask import _ids
from objadapt.multitask._data import Complete, Data, Entries
from objadapt.multitask._ids import Ids
from objadapt.multitask._moments import Moments
from objadapt.multitask._solvers.choice import choose_form


@storable("TaskLayout")
@dataclass(frozen=True)
class Layout:
    """How the data was given, which later data must match."""

    n_columns: int  # of X, with the task column
    column_names: list[str] | None
    task_column: int | None  # its position
    n_outputs: int | None  # the columns of Y; None if each row has a task
    flat: bool  # y was 1-D

    def check_like(self, earlier: "Layout", owner: str) -> None:
        """Raise unless data of this layout can be added to data of the `earlier` one."""
        if self.n_columns != earlier.n_columns:
            raise ValueError(
                f"X has {self.n_columns} features, but {owner} is expecting {earlier.n_columns} "
                "features as input"
            )
        if None not in (self.column_names, earlier.column_names) and (
            self.column_names != earlier.column_names
        ):
            raise ValueError("X has other column names than before; give the same, in that order")
        if (self.task_column, self.n_outputs) != (earlier.task_column, earlier.n_outputs):
            raise ValueError(
                f"this data has {self._targets()}, but the earlier data had {earlier._targets()}; "
                "give all of it in one form"
            )

    def _targets(self) -> str:
        if self.task_column is not None:
            return f"task ids in column {self.task_column}"
        return "task ids" if self.n_outputs is None else f"{self.n_outputs} target columns"


@dataclass(frozen=True)
class Observed:
    """Observations, the id of each task, and how they were given."""

    data: Data
    tasks: Ids
    layout: Layout

    @cached_property
    def reduced(self) -> Data | Moments:
        """The data in the form for least squares, computed once for all of a search's arms."""
        return Moments.of(self.data) if choose_form(self.data) == "primal" else self.data

    def with_tasks(self, named: Ids) -> "Observed":
        """Add the tasks in `named` that have no data."""
        tasks = all_tasks(self.tasks, named, self.layout)
        if len(tasks) == len(self.tasks):
            return self
        entries = self.data.as_entries()
        task = _ids.locate(tasks, self.tasks)[entries.task]
        return Observed(replace(entries, task=task, n_tasks=len(tasks)), tasks, self.layout)


def all_tasks(tasks: Ids, named: Ids, layout: Layout) -> Ids:
    """Return `tasks` with `named`: sorted, except that the columns of a Y stay first, in order."""
    tasks = _ids.extended(tasks, named)
    return _ids.encode(tasks)[0] if layout.n_outputs is None and len(named) else tasks


def read_training_data(
    X: Any, y: Any, sample_weight: Any, task: Any, task_column: Any, *, chunk: bool = False
) -> Observed:
    """Check the arguments of `fit`. A `chunk` of a larger set may hold no observation."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    X, y = in_memory(X), in_memory(y)
    features, ids, position = read_rows(X, task, task_column, least_rows=0 if chunk else 1)
    n, d = features.shape
    Y, weight = read_numbers(y, n), _read_weights(sample_weight, n, chunk)
    if ids is not None and Y.ndim == 2:
        if Y.shape[1] > 1:
            raise ValueError(
                f"y has {Y.shape[1]} columns, but with task ids each row has one target; pass a "
                "1-D y, or leave the ids out to make each column a task"
            )
        Y = Y.ravel()
    layout = Layout(d + (position is not None), column_names(X), position, None, Y.ndim == 1)

    data: Data
    if ids is not None:
        tasks, codes = _ids.encode(ids)
        data = Entries.from_rows(features, Y, weight, codes, len(tasks))
    else:
        Y = Y[:, None] if layout.flat else Y
        tasks, layout = column_ids(y, Y.shape[1]), replace(layout, n_outputs=Y.shape[1])
        data = _from_table(features, Y, weight)
    if not chunk:
        check_observed(data.task_weights)
    return Observed(data, tasks, layout)


def check_observed(weights: NDArray[Any]) -> None:
    """Raise if there is nothing to learn from."""
    if not weights.any():
        raise ValueError("y has no observed value: each is NaN or has a sample_weight of 0")


def _from_table(X: Any, Y: FloatArray, weight: FloatArray) -> Data:
    missing = np.isnan(Y)
    if not missing.any():
        return Complete(X, Y, weight[:, None], Y.shape[1])
    blank = missing.all(axis=1)
    if (missing[~blank & (weight > 0)]).any():
        return Entries.from_table(X, Y, weight)
    # Only whole rows are missing, so the tasks still share their inputs.
    return Complete(X, np.where(missing, 0, Y), np.where(blank, 0, weight)[:, None], Y.shape[1])


def _read_weights(sample_weight: Any, n_rows: int, chunk: bool) -> FloatArray:
    if chunk and sample_weight is not None:
        given = as_floats("sample_weight", sample_weight)
        if given.shape == (n_rows,) and not given.any():
            return given
    weight = check_sample_weight(sample_weight, n_rows)
    return np.ones(n_rows) if weight is None else weight


def column_ids(table: Any, n_columns: int, name: str = "y") -> Ids:
    """Return the task ids of a table's columns: their names, or else their numbers."""
    if (labels := column_labels(table)) is None:
        return np.arange(n_columns)
    ids = _ids.as_ids(f"{name}.columns", labels)
    if len(_ids.encode(ids)[0]) < n_columns:
        raise ValueError(f"{name} has two columns of one name; rename one, since they are task ids")
    return ids


def read_rows(
    X: Any, task: Any, task_column: Any, *, least_rows: int = 1
) -> tuple[Any, Ids | None, int | None]:
    """Return the features, the rows' task ids if any, and the position of their column."""
    others, ids, position = split_ids(X, task, task_column)
    features = read_features(others, least_rows=least_rows)
    check_one_id_a_row(ids, features.shape[0])
    return features, ids, position


def check_one_id_a_row(ids: Ids | None, n_rows: int) -> None:
    """Raise if there are ids, and more or fewer than rows."""
    if ids is not None and len(ids) != n_rows:
        raise ValueError(f"task has {len(ids)} ids for {n_rows} rows; give one a row")


def split_ids(X: Any, task: Any, task_column: Any) -> tuple[Any, Ids | None, int | None]:
    """Do as `read_rows`, but leave the features unread."""
    if task_column is None:
        return X, None if task is None else _ids.as_ids("task", task), None
    if task is not None:
        raise ValueError("the ids come from task_column, so task must not be given as well")
    X = _as_table(X)
    ids, position = read_task_column(X, task_column)
    return take_columns(X, np.delete(np.arange(X.shape[1]), position)), ids, position


def read_task_column(X: Any, task_column: Any) -> tuple[Ids, int]:
    """Return the ids that a column of X holds, and its position."""
    X = _as_table(X)
    position = _find_column(X, task_column)
    ids = _ids.as_ids("task_column", column(X, position))
    if ids.dtype.kind == "f":
        raise ValueError(
            f"task_column={task_column!r} holds fractional ids such as "
            f"{_ids.show(ids[ids != np.rint(ids)][:1])}, so a scaler has probably changed them. "
            f'Pass the column through: ColumnTransformer([("task", "passthrough", '
            f"[{task_column!r}])], remainder=StandardScaler()), with task_column=0"
        )
    return ids, position


def _as_table(X: Any) -> Any:
    """Return X in a form whose columns can be taken, each still in its own type."""
    if is_sparse(X := in_memory(X)):
        check_sparse_structure("X", X)
        X = X.tocsr()
    elif column_labels(X) is None and not np.ma.isMaskedArray(X):
        X = np.asarray(X, object if isinstance(X, list | tuple) else None)
        X = X.astype(object) if X.dtype.kind in "US" else X
    if len(X.shape) != 2:
        raise ValueError(f"X must be 2-D, with the ids in task_column; got shape {X.shape}")
    return X


def _find_column(X: Any, column: Any) -> int:
    if isinstance(column, str):
        names = column_labels(X)
        if not names:
            raise ValueError(
                f"task_column={column!r} is a name, but X has no column names; pass a data frame "
                '(in a Pipeline, call set_output(transform="pandas")) or give the position'
            )
        if names.count(column) != 1:
            shown = _ids.show(np.fromiter(names, object), 8)
            raise ValueError(f"task_column={column!r} must name one column of X, which has {shown}")
        return names.index(column)
    if isinstance(column, bool) or not isinstance(column, numbers.Integral):
        raise TypeError(f"task_column must be a column's name or position; got {column!r}")
    if not -X.shape[1] <= int(column) < X.shape[1]:
        raise ValueError(f"task_column={column} is out of range: X has {X.shape[1]} columns")
    return int(column) % X.shape[1]
