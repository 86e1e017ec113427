"""A saved model, and the data file that it is to be used on."""

from argparse import Namespace
from typing import Any

from objadapt.cli._options import named_columns, read_data, target_columns
from objadapt.cli._output import note
from objadapt.datasets._encoding import Encoding
from objadapt.datasets._load import feature_columns
from objadapt.datasets._model import TableModel
from objadapt.datasets._scaling import count_blanks
from objadapt.datasets._table import Table
from objadapt.persistence import load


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
    if blanks := count_blanks(saved._encode(table)):
        note(f"{blanks:,} missing feature values are filled with the training rows' means")
    return saved, table


def _wrap(estimator: Any, args: Namespace, needs_targets: bool) -> tuple[TableModel, Table]:
    """Find the columns for an estimator that was fitted in Python."""
    table = read_data(args, verbatim=list(filter(None, (args.id, args.task))))
    inner = getattr(estimator, "best_estimator_", estimator)
    taken = set(named_columns(table, [*args.ignore, *filter(None, (args.id, args.task))], "column"))
    try:
        outputs = target_columns(table, args.targets, taken)
    except ValueError:
        if args.targets or needs_targets:
            raise
        outputs = []
    features = _features(inner, table, taken.union(outputs))
    return TableModel(inner, task_column=args.task)._adopt(table, features, outputs), table


def _features(estimator: Any, table: Table, taken: set[int]) -> Encoding:
    if table.named and hasattr(estimator, "feature_names_in_"):
        names = list(map(str, estimator.feature_names_in_))
        return Encoding(names, {})
    note("the model was fitted without column names, so columns are matched by position")
    features = Encoding.infer(table, feature_columns(table, taken))
    found, wanted = len(features.output_names()), estimator.n_features_in_
    if found != wanted:
        raise ValueError(
            f"the model takes {wanted:,} features, and {table.source} gives {found:,}; "
            "name its other columns with --targets, --id or --ignore"
        )
    return features
