"""What `fit` and `demo` do with a table: choose a model, train it, measure it and save it."""

import sys
from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np

import objadapt as oa
from objadapt._utils.parallel import count_threads
from objadapt._utils.validation import IndexArray, check_choice
from objadapt.cli._measures import measure
from objadapt.cli._options import named_columns, target_columns
from objadapt.cli._output import counted, note, print_json
from objadapt.cli._report import Picture, print_report
from objadapt.datasets._encoding import Encoding, why_unusable
from objadapt.datasets._load import dense, feature_columns
from objadapt.datasets._model import Kind, TableModel, encode_targets
from objadapt.datasets._table import Table
from objadapt.datasets._words import is_id_name, shown
from objadapt.metrics._table import MEASURES

_WITHIN_A_ROW = ("ranking_loss", "coverage", "average_precision", "one_error", "instance_auc")
_MIN_ROWS = 5
_ROUGH_TEST_ROWS = 30
_FEW_ROWS = 1000  # below this, one validation set is too noisy to judge a duel


@dataclass
class _Job:
    """A table, the role of each column, and the rows that have a target."""

    table: Table
    features: Encoding
    targets: Encoding
    kind: Kind
    id_column: str | None
    task_column: str | None
    train: IndexArray
    test: IndexArray

    def fit(self, estimator: Any, rows: IndexArray) -> TableModel:
        model = TableModel(estimator, id_column=self.id_column, task_column=self.task_column)
        part = self.table.take(rows)
        return model._fit(part, self.features, part, self.targets, self.kind)

    def measure(self, model: TableModel) -> dict[str, float]:
        return measure(model, self.table.take(self.test))


def train(table: Table, args: Namespace) -> None:
    """Train on most rows, report on the others, and save a model of all rows if asked to."""
    count_threads(args.jobs)
    picture = Picture(args.plot) if args.plot else None
    job = _plan(table, args)
    use_ridge = args.model == "ridge" or job.kind == "numbers" or job.task_column is not None
    learned, final, details = (_learn_coupling if use_ridge else _learn_weights)(job, args)
    report = {
        "data": table.source,
        "rows": len(table),
        "features": len(job.features.output_names()),
        "targets": job.targets.names,
        "kind": job.kind,
        "train_rows": len(job.train),
        "test_rows": len(job.test),
        "seed": args.seed,
        **details,
        "out": args.out,
    }
    if not args.json:
        print_report(report)
    if len(job.test) < _ROUGH_TEST_ROWS:
        note(f"with only {counted(len(job.test), 'test row')}, the measures are rough")
    if args.out:
        oa.save(job.fit(final, np.union1d(job.train, job.test)), args.out)
        note(f"saved {args.out}, refitted to all {len(job.train) + len(job.test):,} rows")
    if picture:
        picture.draw(learned.estimator_, job.targets.output_names())
    if args.json:
        print_json(report)


def _plan(table: Table, args: Namespace) -> _Job:
    taken = set(named_columns(table, args.ignore, "--ignore"))
    task = None if args.task is None else table.index(args.task, "--task")
    given_id = None if args.id is None else table.index(args.id, "--id")
    taken |= {j for j in (task, given_id) if j is not None}
    outputs = target_columns(table, args.targets, taken)
    taken |= set(outputs)
    row_id = _find_id(table, taken) if given_id is None else given_id
    inputs = feature_columns(table, taken if row_id is None else taken | {row_id})
    if not inputs:
        raise ValueError(f"{table.source} has no column left to be a feature; check --targets")
    for j in outputs:
        if j in table.levels and (reason := why_unusable(table, j)):
            raise ValueError(f"the target {shown(table.names[j])} is {reason}; check --targets")
    features = Encoding.infer(table, inputs)
    targets, kind = encode_targets(table, outputs, args.model in ("margin", "limo"))
    if blanks := features.count_blanks(features.apply(table, inputs)):
        note(f"filled {counted(blanks, 'missing feature value')} with the training rows' means")
    Y = dense(table.source, targets.apply(table, outputs))
    _check_model(args, Y.shape[1], task is not None)
    if args.model == "auto" and kind == "numbers" and task is None and _may_be_classes(Y):
        note("the target is read as a number; if its values are classes, give --model margin")
    strata = table.column(task) if task is not None else np.zeros(len(Y))
    if task is None and kind != "numbers" and len(outputs) == 1:
        strata = Y @ np.arange(1, Y.shape[1] + 1)
    rows = _hold_out(_usable_rows(table, Y), strata, args.seed)
    id_name, task_name = (None if j is None else table.names[j] for j in (row_id, task))
    return _Job(table, features, targets, kind, id_name, task_name, *rows)


def _find_id(table: Table, taken: set[int]) -> int | None:
    """Return a column that is called an id and differs in every row."""
    if not isinstance(table.values, np.ndarray):
        return None
    for j, name in enumerate(table.names):
        if j not in taken and is_id_name(name):
            column = table.column(j)
            if not (column % 1).any() and len(np.unique(column)) == len(table):
                note(f"{shown(name)} is taken as the id column, and is no feature")
                return j
    return None


def _may_be_classes(Y: Any) -> bool:
    values = np.unique(Y[~np.isnan(Y)]) if Y.shape[1] == 1 else ()
    return 0 < len(values) <= 30 and not np.any(np.mod(values, 1))


def _check_model(args: Namespace, n_outputs: int, has_task: bool) -> None:
    if has_task and args.model in ("margin", "limo"):
        raise ValueError(f"--task needs the multi-task model; leave out --model {args.model}")
    if has_task and n_outputs > 1:
        raise ValueError(
            "--task takes one target that is a number or a yes/no; fit each target by itself, or "
            "leave out --task to make each target a task"
        )


def _usable_rows(table: Table, Y: Any) -> IndexArray:
    usable = ~np.isnan(Y).all(axis=1)
    if not usable.all():
        note(f"left out {counted(int((~usable).sum()), 'row')} without a target")
    if table.sample_weight is not None:
        usable &= table.sample_weight > 0
    if usable.sum() < _MIN_ROWS:
        raise ValueError(
            f"{table.source} has {counted(int(usable.sum()), 'row')} with a target, too few to both train and "
            f"test; give at least {_MIN_ROWS}"
        )
    if not (np.fmax.reduce(Y[usable]) > np.fmin.reduce(Y[usable])).any():
        raise ValueError(
            f"{table.source}: the targets are the same in every row that has them, so there is "
            "nothing to learn. A blank cell means unknown; write 0 or no where it means no"
        )
    return np.flatnonzero(usable)


def _hold_out(rows: IndexArray, strata: Any, seed: int) -> tuple[IndexArray, IndexArray]:
    """Set aside a fifth of the rows, evenly over the tasks or classes, and never all of one."""
    shuffled = np.random.default_rng(seed).permutation(rows)
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    spare = order[1:][strata[order[1:]] == strata[order[:-1]]]
    spare = spare if len(spare) else order[1:]
    size = min(len(rows) // 5, len(spare))
    test = np.sort(spare[(2 * np.arange(size) + 1) * len(spare) // (2 * size)])
    return np.setdiff1d(rows, test), test


def _shows_progress(args: Namespace) -> bool:
    return not args.quiet and (sys.stderr.isatty() or not args.json)


def _learn_weights(job: _Job, args: Namespace) -> tuple[TableModel, Any, dict[str, Any]]:
    """Return the searched model, an unfitted one with its weights, and what to report."""
    one_label = len(job.targets.output_names()) == 1
    prefer = args.prefer or ("macro_auc" if one_label else "ranking_loss")
    check_choice("--prefer", prefer, MEASURES)
    if one_label and prefer in _WITHIN_A_ROW:
        raise ValueError(
            f"--prefer {prefer} compares the labels of a row, and there is only one; "
            "use macro_auc, micro_f1 or hamming_loss"
        )
    ranker = oa.LIMO() if args.model == "limo" else oa.MarginRanker(n_jobs=args.jobs)
    ranker.set_params(random_state=args.seed)
    if MEASURES[prefer].needs_labels:
        ranker.set_params(threshold=prefer)
    search = oa.ObjectiveSearch(
        ranker,
        prefer,
        n_duels=args.duels,
        sampler=args.sampler,
        cv=3 if len(job.train) < _FEW_ROWS else None,
        verbose=_shows_progress(args),
        random_state=args.seed,
    )
    learned, default = job.fit(search, job.train), job.fit(ranker, job.train)
    weights = learned.estimator_.best_params_
    details = {
        "model": type(ranker).__name__,
        "prefer": prefer,
        "sampler": args.sampler,
        "duels": args.duels,
        "weights": weights,
        "default_weights": dict(zip(weights, np.asarray(ranker.weights).tolist(), strict=True)),
        "test": {"learned": job.measure(learned), "default": job.measure(default)},
    }
    final = type(ranker)(**ranker.get_params() | {"weights": tuple(weights.values())})
    return learned, final, details


def _learn_coupling(job: _Job, args: Namespace) -> tuple[TableModel, Any, dict[str, Any]]:
    """Return the cross-validated model, an unfitted one like it, and what to report."""
    if args.prefer not in (None, "r2", "rmse"):
        raise ValueError(
            f"--prefer {args.prefer} is for a ranker, but numeric targets and --task get the "
            "multi-task model, which minimises squared error; leave it out, or, if the numbers "
            "are classes, give --model margin"
        )
    ridge = oa.MultiTaskRidgeCV(n_jobs=args.jobs, verbose=_shows_progress(args))
    learned = job.fit(ridge, job.train)
    apart = job.fit(oa.MultiTaskRidgeCV(coupling=None, n_jobs=args.jobs), job.train)
    details = {
        "model": type(ridge).__name__,
        "tasks": len(learned.estimator_.tasks_),
        "coupling": learned.estimator_.best_label_,
        "alpha": learned.estimator_.alpha_,
        "test": {"learned": job.measure(learned), "independent": job.measure(apart)},
    }
    return learned, ridge, details
