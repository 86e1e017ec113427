"""``objadapt predict`` and ``objadapt evaluate``: a saved model on a new file."""

from argparse import Namespace
from os.path import expanduser
from typing import Any

import objadapt as oa
from objadapt._utils.text import printable
from objadapt.cli import _options
from objadapt.cli._options import read_data
from objadapt.cli._output import held_remarks, note, print_json, print_table, write_csv


def add_parser(subparsers: Any) -> None:
    """Add the two commands."""
    predict = subparsers.add_parser(
        "predict",
        help="write a saved model's predictions as CSV",
        description="Write one row for each row of DATA: the id column, NAME for each target or "
        "tag, and NAME_score (a margin) and NAME_probability for each yes/no one. Columns are "
        "matched by name, and the targets need not be there.",
    )
    evaluate = subparsers.add_parser(
        "evaluate",
        help="measure a saved model on a file with known targets",
        description="Measure a saved model on every row of DATA that has a target.",
    )
    for parser, run in ((predict, _predict), (evaluate, _evaluate)):
        parser.add_argument("model", metavar="MODEL", help="from `fit --out` or objadapt.save")
        _options.add_data_options(parser)
        _options.add_column_options(parser, "for a model from objadapt.save, which lacks them")
        parser.set_defaults(run=run, id=None)
    predict.add_argument("--id", metavar="COLUMN", help="the column to repeat (default: fit's)")
    predict.add_argument("--out", metavar="FILE", type=expanduser, help="default: standard output")
    evaluate.add_argument("--json", action="store_true", help="print the measures as JSON")


def _predict(args: Namespace) -> None:
    from objadapt.tabular.commands import predict

    _options.check_output("--out", args.out, args.model, args.data)
    with held_remarks():
        model, table, say = _open(args, needs_targets=False)
        row_id = table.index(args.id, "--id") if args.id else table.find(model.id_column or "")
        columns = predict(model, table, say)
    if row_id is not None:
        columns.insert(0, (table.names[row_id], table.texts(row_id)))
    elif model.id_column:
        note(f"{table.source} has no id column {model.id_column!r}; the rows are in its order")
    lines = table.lines
    if row_id is None and lines is not None and lines[-1] - lines[0] >= len(table):
        note(f"some lines of {table.source} are no rows of their own; --id shows which is which")
    names, cells = zip(*columns, strict=True)
    write_csv(names, zip(*cells, strict=True), args.out)


def _evaluate(args: Namespace) -> None:
    from objadapt.tabular.commands import evaluate
    from objadapt.tabular.targets import better

    with held_remarks():
        model, table, say = _open(args, needs_targets=True)
        measures = evaluate(model, table, say)
    if args.json:
        print_json(
            {"model": args.model, "data": args.data, "rows": len(table), "measures": measures}
        )
        return
    print(printable(f"{args.model} on the {len(table):,} rows of {args.data}:"))
    rows = [(name, value, better(name)) for name, value in measures.items()]
    print_table(("measure", "value", "better is"), rows, spec=".4f")


def _open(args: Namespace, needs_targets: bool) -> tuple[Any, Any, Any]:
    """Return the saved model as a `TableModel`, the data under its column names, and a Wording."""
    from objadapt.tabular.commands import BareEstimator, match, options_for
    from objadapt.tabular.matching import require
    from objadapt.tabular.plan import Wording

    model, say = oa.load(expanduser(args.model)), Wording(*_options.FLAGS)
    if not hasattr(model, "predict") or not any(name.endswith("_") for name in vars(model)):
        raise ValueError(
            f"{args.model} holds a {type(model).__name__}, which is no fitted model with predict; "
            "give a file from `objadapt fit --out`"
        )
    if isinstance(model, oa.TableModel):
        if args.targets or args.task or args.ignore:
            note(f"{args.model} knows its columns, so --targets, --task and --ignore are not used")
        several = model.target_names_ != ["target"]
        table = read_data(
            args, multilabel=several, every_row=not needs_targets, **options_for(model, args.id)
        )
        return model, match(model, table, say), say
    bare = BareEstimator(model, args.task)
    if bare.task is None and bare.task_position is not None:
        raise ValueError(f"the model in {args.model} needs each row's task; give --task COLUMN")
    roles = [name for name in (args.id, bare.task) if name]
    table = read_data(args, verbatim=roles, expected=bare.names, every_row=not needs_targets)
    taken = {*require(table, roles, "columns"), *_options.taken_columns(table, args)}
    try:
        outputs = _options.target_columns(table, args.targets, taken)
    except ValueError:
        if args.targets or needs_targets:
            raise
        outputs = []
    return bare.adopt(table, taken, outputs, say), table, say
