"""What a table's targets are: labels, classes or numbers. And its tasks."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from objadapt.datasets.encoding import Encoding, all_categories
from objadapt.datasets.loading import dense
from objadapt.datasets.table import Table
from objadapt.datasets.words import listed, shown

TargetKind = Literal["labels", "classes", "numbers"]


def encode_targets(
    table: Table, columns: Sequence[int], as_classes: bool
) -> tuple[Encoding, TargetKind]:
    """Encode the targets. Two numbers such as -1 and 1 are classes, and any if `as_classes`."""
    targets = Encoding.infer(table, columns)
    Y = dense(table.source, targets.apply(table, columns))
    classes: list[int] = []
    numbers: list[int] = []
    for j, (name, span) in zip(columns, targets.spans().items(), strict=True):
        values = np.unique(Y[~np.isnan(Y[:, span.start]), span.start])
        if not len(values):
            raise ValueError(f"{table.source}: the target {shown(name)} is blank in every row")
        if len(values) > 2 or not {0, 1}.issuperset(values):
            is_class = not (values % 1).any() and (as_classes or len(values) == 2)
            (classes if is_class else numbers).append(j)
    if not numbers:
        targets.categories |= {table.names[j]: all_categories(table, j) for j in classes}
    elif as_classes or targets.categories:
        texts = f"{listed(targets.categories)} holds text"
        raise ValueError(
            f"{table.source}: the target {listed(table.names[j] for j in numbers)} holds numbers, "
            f"but {'a ranker needs labels or classes' if as_classes else texts}; "
            "fit the numbers by themselves, with the multi-task model"
        )
    if len(columns) == 1 and targets.categories:
        return targets, "classes"
    return targets, "numbers" if numbers else "labels"


def encode_tasks(table: Table, j: int) -> Encoding:
    """Return the tasks in column `j`, as its categories."""
    name = table.names[j]
    tasks = Encoding([name], {name: all_categories(table, j)})
    if (blank := np.isnan(tasks.codes(table, j, name))).any():
        raise ValueError(
            f"{table.place(int(blank.argmax()))}: the task column {shown(name)} is blank; "
            "give each training row a task"
        )
    return tasks
