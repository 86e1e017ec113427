"""From a table and `fit`'s options to a job: each column's role, the model, and the test rows."""

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np

from objadapt._utils.parallel import count_threads
from objadapt._utils.validation import FloatArray, IndexArray, check_choice
from objadapt.cli._options import named_columns, target_columns
from objadapt.cli._output import counted, note
from objadapt.datasets.encoding import Encoding, why_unusable
from objadapt.datasets.loading import dense, feature_columns
from objadapt.datasets.table import Table
from objadapt.datasets.words import is_id_name, shown
from objadapt.metrics.by_name import MEASURES
from objadapt.tabular._model import TableModel, encode_tasks
from objadapt.tabular._outputs import Kind, encode_targets

_WITHIN_A_ROW = ("ranking_loss", "coverage", "average_precision", "one_error", "instance_auc")
_MIN_ROWS = 5
_FEW_CLASSES = 30


@dataclass
class Job:
    """What to learn from a table. `prefer` is None for the multi-task model."""

    table: Table
    features: Encoding
    targets: Encoding
    kind: Kind
    prefer: str | None
    id_column: str | None
    task_column: str | None
    train: IndexArray
    test: IndexArray

    def fit(self, estimator: Any, rows: IndexArray) -> TableModel:
        """Return `estimator` fitted to these rows, with their preparation."""
        model = TableModel(estimator, id_column=self.id_column, task_column=self.task_column)
        part = self.table.take(rows)
        return model._fit(part, self.features, part, self.targets, self.kind)


def plan(table: Table, args: Namespace) -> Job:
    """Check all that can be checked before training."""
    count_threads(args.jobs)
    inputs, outputs, row_id, task = _roles(table, args)
    features = Encoding.infer(table, inputs)
    if blanks := features.count_blanks(features.apply(table, inputs)):
        note(f"filled {counted(blanks, 'missing feature value')} with the training rows' means")
    targets, kind = encode_targets(table, outputs, args.model in ("margin", "limo"))
    Y = dense(table.source, targets.apply(table, outputs))
    prefer = _preference(args, kind, Y)
    rows = _usable_rows(table, Y)

    id_name, task_name = (None if j is None else table.names[j] for j in (row_id, task))
    if task is not None:
        encode_tasks(table.take(rows), task)  # raises for a row without a task
        strata = table.column(task)
    elif kind != "numbers" and len(outputs) == 1:
        strata = Y @ np.arange(1, Y.shape[1] + 1)
    else:
        strata = np.zeros(len(Y))
    train, test = _hold_out(rows, strata, args.seed)
    return Job(table, features, targets, kind, prefer, id_name, task_name, train, test)


def _roles(table: Table, args: Namespace) -> tuple[list[int], list[int], int | None, int | None]:
    """Return the columns of the features, the targets, the id and the task."""
    task = None if args.task is None else table.index(args.task, "--task")
    row_id = None if args.id is None else table.index(args.id, "--id")
    taken = {
        j for j in (*named_columns(table, args.ignore, "--ignore"), task, row_id) if j is not None
    }
    outputs = target_columns(table, args.targets, taken)
    for j in outputs:
        if j in table.levels and (reason := why_unusable(table, j)):
            raise ValueError(f"the target {shown(table.names[j])} is {reason}; check --targets")
    taken.update(outputs)
    if row_id is None and (row_id := _find_id(table, taken)) is not None:
        note(f"{shown(table.names[row_id])} is taken as the id column, and is no feature")
        taken.add(row_id)
    inputs = feature_columns(table, taken)
    if not inputs:
        raise ValueError(
            f"{table.source} has no column left to be a feature (ids, dates and free text are "
            "none); check --targets and --ignore"
        )
    return inputs, outputs, row_id, task


def _find_id(table: Table, taken: set[int]) -> int | None:
    """Return a column that is called an id and differs in every row."""
    for j, name in enumerate(() if table.open_ended else table.names):
        if j not in taken and is_id_name(name):
            column = table.column(j)
            if not (column % 1).any() and len(np.unique(column)) == len(table):
                return j
    return None


def _preference(args: Namespace, kind: Kind, Y: FloatArray) -> str | None:
    """Return the measure that judges a ranker's duels, or None for the multi-task model."""
    if args.task is None and args.model != "ridge" and kind != "numbers":
        prefer = args.prefer or ("macro_auc" if Y.shape[1] == 1 else "ranking_loss")
        check_choice("--prefer", prefer, MEASURES)
        if Y.shape[1] == 1 and prefer in _WITHIN_A_ROW:
            raise ValueError(
                f"--prefer {prefer} compares the labels of a row, and there is only one; "
                "use macro_auc, micro_f1 or hamming_loss"
            )
        return prefer
    if args.model in ("margin", "limo"):
        raise ValueError(f"--task needs the multi-task model; leave out --model {args.model}")
    if args.task is not None and Y.shape[1] > 1:
        raise ValueError(
            "--task takes one target that is a number or a yes/no; fit each target by itself, or "
            "leave out --task to make each target a task"
        )
    if args.prefer not in (None, "r2", "rmse"):
        raise ValueError(
            f"--prefer {args.prefer} is for a ranker, but numeric targets and --task get the "
            "multi-task model, which minimises squared error; leave it out, or, if the numbers "
            "are classes, give --model margin"
        )
    if args.model == "auto" and args.task is None and Y.shape[1] == 1:
        values = np.unique(Y[~np.isnan(Y)])
        if len(values) <= _FEW_CLASSES and not (values % 1).any():
            note("the target is read as a number; if its values are classes, give --model margin")
    return None


def _usable_rows(table: Table, Y: FloatArray) -> IndexArray:
    usable = ~np.isnan(Y).all(axis=1)
    if not usable.all():
        note(f"left out {counted(int((~usable).sum()), 'row')} without a target")
    if table.sample_weight is not None:
        usable &= table.sample_weight > 0
    if usable.sum() < _MIN_ROWS:
        raise ValueError(
            f"{table.source} has {counted(int(usable.sum()), 'row')} with a target, too few to "
            f"both train and test; give at least {_MIN_ROWS}"
        )
    if not (np.fmax.reduce(Y[usable]) > np.fmin.reduce(Y[usable])).any():
        raise ValueError(
            f"{table.source}: the targets are the same in every row that has them, so there is "
            "nothing to learn. A blank cell means unknown; write 0 or no where it means no"
        )
    return np.flatnonzero(usable)


def _hold_out(rows: IndexArray, strata: FloatArray, seed: int) -> tuple[IndexArray, IndexArray]:
    """Set aside a fifth of the rows, evenly over the tasks or classes, and never all of one."""
    shuffled = np.random.default_rng(seed).permutation(rows)
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    spare = order[1:][strata[order[1:]] == strata[order[:-1]]]
    spare = spare if len(spare) else order[1:]
    size = min(len(rows) // 5, len(spare))
    test = np.sort(spare[(2 * np.arange(size) + 1) * len(spare) // (2 * size)])
    return np.setdiff1d(rows, test), test
