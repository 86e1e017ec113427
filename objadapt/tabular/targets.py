"""A table's targets: whether they are labels, classes or numbers, and how well they are met."""

import contextlib
from collections.abc import Sequence
from typing import Literal

import numpy as np

from objadapt._utils.validation import FloatArray, check_memory
from objadapt.datasets.categories import all_categories
from objadapt.datasets.encoding import Encoding, only_ticks
from objadapt.datasets.loading import dense
from objadapt.datasets.table import Table, warn
from objadapt.datasets.words import listed, shown
from objadapt.metrics.by_name import ALL_MEASURES, MEASURES, NUMERIC_MEASURES, check_measure
from objadapt.metrics.scoring import label_accuracy

TargetKind = Literal["labels", "classes", "numbers"]
_FOR_ONE_LABEL = ("macro_auc", "hamming_loss", "micro_f1")  # the others compare labels in a row


def encode_targets(
    table: Table, columns: Sequence[int], as_classes: bool
) -> tuple[Encoding, TargetKind]:
    """Encode the targets. Two numbers such as -1 and 1 are classes, and any if `as_classes`."""
    targets = Encoding.infer(table, columns, targets=True)
    width = sum(map(targets.width, targets.names))
    cure = "leave out the rare labels or classes, or fit them in groups"
    check_memory(f"{width:,} labels for {len(table):,} rows", 48.0 * width * len(table), cure)
    Y = dense(table.source, targets.apply(table, columns, targets=True))
    classes: list[int] = []
    numbers: list[int] = []
    constant: list[str] = []
    for j, (name, span) in zip(columns, targets.spans().items(), strict=True):
        values = np.unique(Y[~np.isnan(Y[:, span.start]), span.start])
        if not len(values):
            raise ValueError(f"{table.source}: the target {shown(name)} is blank in every row")
        if len(values) == 1 and span.stop == span.start + 1:
            constant.append(name)
            if values[0] == 1 and np.isnan(Y[:, span.start]).sum() > 1:
                raise only_ticks(table, name)
        if len(values) > 2 or not {0, 1}.issuperset(values):
            is_class = not (values % 1).any() and (as_classes or len(values) == 2)
            (classes if is_class else numbers).append(j)
    if 0 < len(constant) < len(columns):
        warn(f"{table.source}: the target {listed(constant)} is the same in every row")
    if not numbers:
        targets.categories |= {table.names[j]: all_categories(table, j) for j in classes}
    elif as_classes or targets.categories or targets.expanders:
        texts = f"{listed([*targets.categories, *targets.expanders])} holds text"
        raise ValueError(
            f"{table.source}: the target {listed(table.names[j] for j in numbers)} holds numbers, "
            f"but {'a ranker needs labels or classes' if as_classes else texts}; "
            "fit the numbers by themselves, with the multi-task model"
        )
    if len(columns) == 1 and targets.categories:
        return targets, "classes"
    return targets, "numbers" if numbers else "labels"


def better(name: str) -> str:
    """Say in which direction a measure improves."""
    return (
        "higher" if name == "accuracy" or check_measure("name", name).greater_is_better else "lower"
    )


def measure(
    table: Table, kind: TargetKind, truth: FloatArray, guess: FloatArray, scores: FloatArray
) -> dict[str, float]:
    """Return each measure that is defined on the rows of `table`. Blank targets are left out."""
    weight, results, one = table.sample_weight, {}, truth.shape[1] == 1
    known = truth[~np.isnan(truth) & (True if weight is None else weight[:, None] > 0)]
    if not len(known):
        raise ValueError(f"{table.source} has no row with a target; there is nothing to measure")
    if kind != "numbers" and not np.isin(known, (0, 1)).all():
        raise ValueError(
            f"{table.source}: the model predicts 0 or 1, but a target is another number"
        )
    if kind == "classes" or (kind == "labels" and one):
        results["accuracy"] = label_accuracy(truth, guess, weight)
    for name in NUMERIC_MEASURES if kind == "numbers" else _FOR_ONE_LABEL if one else MEASURES:
        function, _, needs_labels = ALL_MEASURES[name]
        with contextlib.suppress(ValueError):  # it is undefined, as AUC is without a positive
            results[name] = function(truth, guess if needs_labels else scores, sample_weight=weight)
    return results


def encode_tasks(table: Table, j: int) -> Encoding:
    """Return the tasks in column `j`, as its categories."""
    name = table.names[j]
    exact = [name] * (table.kinds.get(j) == "category")
    tasks = Encoding([name], {name: all_categories(table, j)}, exact=exact)
    if (blank := np.isnan(tasks.codes(table, j, name))).any():
        raise ValueError(
            f"{table.place(int(blank.argmax()))}: the task column {shown(name)} is blank; "
            "give each training row a task"
        )
    return tasks
