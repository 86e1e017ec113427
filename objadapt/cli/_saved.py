"""A saved model, and the data file that it is to be used on."""

import warnings
from argparse import Namespace
from typing import Any

from objadapt.cli._options import named_columns, read_data, target_columns
from objadapt.cli._output import counted, note
from objadapt.datasets.encoding import Encoding
from objadapt.datasets.loading import feature_columns
from objadapt.datasets.table import Table
from objadapt.persistence import load
from objadapt.tabular._matching import require
from objadapt.tabular._model import TableModel


def open_model(args: Namespace, *, needs_targets: bool = False) -> tuple[TableModel, Table]:
    """Return the model, and the data under the model's column names."""
    saved = load(args.model)
    if not hasattr(saved, "predict") or not any(name.endswith("_") for name in vars(saved)):
        raise ValueError(
            f"{args.model} holds a {type(saved).__name__}, which is no fitted model with predict; "
            "give a file from `objadapt fit --out`"
        )
    if not isinstance(saved, TableModel):
        return _wrap(saved, args, needs_targets)
    if args.targets or args.task or args.ignore:
        note(f"{args.model} knows its columns, so --targets, --task and --ignore are not used")
    texts = [*saved._features.categories, *saved._targets.categories]
    table = read_data(
        args,
        verbatim=[*texts, *filter(None, (args.id, saved.id_column, saved.task_column))],
        expected=saved._columns,
        multilabel=saved.target_names_ != ["target"],
    )
    if not (saved._named or table.named):
        note("the model was fitted without column names, so columns are matched by position")
    table = saved._match(table)
    if blanks := saved._features.count_blanks(saved._encode(table)):
        note(f"filled {counted(blanks, 'missing feature value')} with the training rows' means")
    return saved, table


def _wrap(saved: Any, args: Namespace, needs_targets: bool) -> tuple[TableModel, Table]:
    """Find the columns for an estimator that was fitted in Python."""
    estimator = getattr(saved, "best_estimator_", saved)
    names = list(map(str, getattr(estimator, "feature_names_in_", ())))
    position = getattr(estimator, "task_column", None)
    if position is not None:
        position = (
            names.index(position)
            if isinstance(position, str)
            else position % estimator.n_features_in_
        )
    task = args.task or (names[position] if names and position is not None else None)
    if task is None and position is not None:
        raise ValueError(f"the model in {args.model} needs each row's task; give --task COLUMN")
    roles = [name for name in (args.id, task) if name]
    table = read_data(args, verbatim=roles, expected=names)
    taken = {*named_columns(table, args.ignore, "--ignore"), *require(table, roles, "columns")}
    try:
        outputs = target_columns(table, args.targets, taken)
    except ValueError:
        if args.targets or needs_targets:
            raise
        outputs = []
    if names and table.named:
        features = Encoding([name for j, name in enumerate(names) if j != position], {})
    else:
        count = estimator.n_features_in_ - (position is not None)
        features = _by_position(table, taken.union(outputs), count)
    warnings.filterwarnings("ignore", "X does not have valid feature names")  # matched above
    model = TableModel(estimator, task_column=task)
    return model._adopt(table, features, outputs, position), table


def _by_position(table: Table, taken: set[int], count: int) -> Encoding:
    note("the model or the file has no column names, so columns are matched by position")
    features = Encoding.infer(table, feature_columns(table, taken))
    if table.open_ended and len(features.names) < count:
        raise ValueError(
            f"the model takes {count:,} features, and the last in {table.source} is number "
            f"{len(features.names):,}; end one row with that feature's INDEX:0"
        )
    if (found := len(features.output_names())) != count:
        raise ValueError(
            f"the model takes {count:,} features, and {table.source} gives {found:,}; "
            "name its other columns with --targets, --id or --ignore"
        )
    return features
