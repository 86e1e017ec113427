"""``objadapt predict`` and ``objadapt evaluate``: a saved model on a new file."""

from argparse import Namespace
from typing import Any

from objadapt.cli._options import TARGETS_HELP, add_data_options, check_output
from objadapt.cli._output import held_remarks, note, print_json, print_table, printable, write_csv


def add_parser(subparsers: Any) -> None:
    """Add the two commands."""
    predict = subparsers.add_parser(
        "predict",
        help="write a saved model's predictions as CSV",
        description="Write one row for each row of DATA: the id column, NAME for each target, and "
        "NAME_score (a margin, not a probability) for each yes/no target. Columns are matched by "
        "name, and the targets need not be there.",
    )
    evaluate = subparsers.add_parser(
        "evaluate",
        help="measure a saved model on a file with known targets",
        description="Measure a saved model on every row of DATA that has a target.",
    )
    for parser, run in ((predict, _predict), (evaluate, _evaluate)):
        parser.add_argument("model", metavar="MODEL", help="from `fit --out` or objadapt.save")
        add_data_options(parser)
        parser.set_defaults(run=run, id=None)
        group = parser.add_argument_group(
            "for a model from objadapt.save, which does not know them"
        )
        group.add_argument("--targets", action="append", help=TARGETS_HELP)
        group.add_argument("--task", metavar="COLUMN", help="names each row's task")
        group.add_argument(
            "--ignore",
            metavar="COLUMN",
            nargs="+",
            action="extend",
            default=[],
            help="not features",
        )
    predict.add_argument("--id", metavar="COLUMN", help="the column to repeat (default: fit's)")
    predict.add_argument("--out", metavar="FILE", help="default: standard output")
    evaluate.add_argument("--json", action="store_true", help="print the measures as JSON")


def _predict(args: Namespace) -> None:
    from objadapt.cli._saved import open_model

    check_output("--out", args.out, args.model, args.data)
    with held_remarks():
        model, table = open_model(args)
        row_id = table.index(args.id, "--id") if args.id else table.find(model.id_column or "")
        guess, scores = model._respond(table)
    names, columns = model.target_names_, [c.tolist() for c in model._decode(guess)]
    if model.kind_ != "numbers":
        single = {n: s.start for n, s in model._targets.spans().items() if s.stop == s.start + 1}
        names += [f"{name}_score" for name in single]
        columns += [scores[:, j].tolist() for j in single.values()]
    if row_id is not None:
        names, columns = [table.names[row_id], *names], [table.texts(row_id), *columns]
    elif model.id_column:
        note(f"{table.source} has no id column {model.id_column!r}; the rows are in its order")
    if (
        row_id is None
        and table.lines is not None
        and table.lines[-1] - table.lines[0] >= len(table)
    ):
        note(f"some lines of {table.source} are no rows of their own; --id shows which is which")
    write_csv(names, zip(*columns, strict=True), args.out)


def _evaluate(args: Namespace) -> None:
    from objadapt.cli._measures import better, measure
    from objadapt.cli._saved import open_model

    with held_remarks():
        model, table = open_model(args, needs_targets=True)
        measures = measure(model, table)
    if args.json:
        print_json(
            {"model": args.model, "data": args.data, "rows": len(table), "measures": measures}
        )
        return
    print(printable(f"{args.model} on the {len(table):,} rows of {args.data}:"))
    rows = [(name, value, better(name)) for name, value in measures.items()]
    print_table(("measure", "value", "better is"), rows, spec=".4f")
