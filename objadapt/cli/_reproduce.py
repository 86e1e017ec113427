"""``objadapt reproduce``: the figure and the tables of Ding and Zhou."""

import argparse
from collections.abc import Collection, Sequence
from importlib.util import find_spec
from os.path import expanduser
from pathlib import Path
from typing import Any

from objadapt.cli._options import at_least, check_output
from objadapt.cli._output import note, print_json, print_table

_count = at_least(1)


def add_parser(subparsers: Any) -> None:
    """Add the command."""
    about = "repeat an experiment of Ding and Zhou (2018)"
    parser = subparsers.add_parser("reproduce", help=about, description=about)
    experiments = parser.add_subparsers(title="experiments", required=True)

    about = "the regret of DL2M against a simulated judge, in six panels"
    figure = experiments.add_parser("figure1", help=about, description=about)
    add = figure.add_argument
    add("--panels", default="abcdef", metavar="LETTERS", help="which panels (default: abcdef)")
    add("--seeds", type=_count, metavar="N", help="runs a panel (default: 40 at K=10, 5 at K=100)")
    add("--rounds", type=_count, metavar="N", help="rounds a run (default: the paper's)")
    add("--out", type=_path, default="figure1.png", metavar="FILE", help="default: figure1.png")
    add("--json", action="store_true", help="print the table as JSON")
    figure.set_defaults(run=_figure1)

    about = "six multi-label sets by four measures, and the average ranks (Tables 1 and 2)"
    table = experiments.add_parser("table1", help=about, description=about)
    add = table.add_argument
    add("--sets", nargs="+", metavar="NAME", help="default: the paper's six")
    add(
        "--methods",
        nargs="+",
        metavar="NAME",
        help="any of LIMO-inst, LIMO-label, LIMO, ADAPT-hypo, ADAPT-obj, ADAPT-both, paper (those "
        "six), default (MarginRanker searched by PreferenceGP) and logistic (default: all)",
    )
    add("--splits", type=_count, default=10, metavar="N", help="random splits (default: 10)")
    add("--data", type=_path, metavar="DIR", help="read DIR/NAME.arff instead of downloading it")
    about = "the log of results, from which a later run resumes (default: table1.jsonl)"
    add("--out", type=_path, default="table1.jsonl", metavar="FILE", help=about)
    add("--fresh", action="store_true", help="run again what the log already has")
    add("--json", action="store_true", help="print the tables as JSON")
    where = table.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=int, metavar="N", help="processes; -1 is one a core")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    table.set_defaults(run=_table1)


def _path(text: str) -> Path:
    return Path(expanduser(text))


def _figure1(args: argparse.Namespace) -> None:
    import numpy as np

    from objadapt._utils.atomic import replacing
    from objadapt._utils.progress import progress_bar
    from objadapt.experiments import figure1

    letters = _chosen("--panels", [*args.panels], [panel.letter for panel in figure1.PANELS])
    panels = [
        panel._replace(n_rounds=args.rounds or panel.n_rounds, n_seeds=args.seeds or panel.n_seeds)
        for panel in figure1.PANELS
        if panel.letter in letters
    ]
    kind = _picture_format(args.out)
    regrets = [np.empty((panel.n_seeds, panel.n_rounds)) for panel in panels]
    with progress_bar(sum(r.size for r in regrets), "figure1", True, unit="round") as bar:
        for panel, runs in zip(panels, regrets, strict=True):
            for seed in range(panel.n_seeds):
                runs[seed] = figure1.simulate(panel.dl2m, panel.n_rounds, seed)
                bar.update(panel.n_rounds)

    rows = [
        [*panel, *np.quantile(figure1.final_regret(runs), [0.5, 0.25, 0.75])]
        for panel, runs in zip(panels, regrets, strict=True)
    ]
    if args.json:
        keys = ["panel", "k", "c", "rounds", "seeds", "median_final_regret", "q25", "q75"]
        print_json({"panels": [dict(zip(keys, row, strict=True)) for row in rows]})
    else:
        print("Regret over the last 5% of the rounds\n")
        print_table(
            ["panel", "K", "c", "rounds", "seeds", "median", "25%", "75%"], rows, spec=".3f"
        )
    if kind is None:
        note("to get the picture, install matplotlib (pip install 'objadapt[plot]') and run again")
        return
    with replacing(args.out) as file:
        figure1.draw(panels, regrets).savefig(file, format=kind, dpi=120)
    note(f"wrote {args.out}")


def _picture_format(path: Path) -> str | None:
    """Return the format for `path`, or None without matplotlib. Fail now, not after the runs."""
    if find_spec("matplotlib") is None:
        return None
    from matplotlib.backend_bases import FigureCanvasBase

    kind = path.suffix[1:].lower()
    if kind not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"--out must name a picture, such as a .png, .pdf or .svg; got {path}")
    check_output("--out", str(path))
    return kind


def _table1(args: argparse.Namespace) -> None:
    from objadapt.experiments import protocol, runs, table1
    from objadapt.experiments.methods import METHODS

    if args.jobs == 0:
        raise ValueError("--jobs must not be 0; use 1 for one process or -1 for one a core")
    asked = _chosen("--methods", args.methods or METHODS, [*METHODS, "paper"])
    methods = [m for m in METHODS if m in asked or ("paper" in asked and m in table1.PAPER_METHODS)]
    names = _chosen("--sets", args.sets or protocol.SETS, protocol.SETS, others=bool(args.data))
    results = runs.read_log(args.out)
    sets = {name: protocol.load_set(name, args.data) for name in names}

    jobs = runs.plan_jobs(sets, methods, args.splits)
    left = [job for job in jobs if args.fresh or job not in results]
    if len(left) < len(jobs):
        note(f"resuming: {len(jobs) - len(left)} of {len(jobs)} results are in {args.out}")
    if left:
        results |= runs.run_jobs(
            left, sets, args.out, n_jobs=args.jobs, scheduler=args.scheduler, verbose=True
        )
    cells = table1.table1({job: results[job] for job in jobs})
    ranks = table1.table2(cells)
    if args.json:
        first, second = ([row._asdict() for row in rows] for rows in (cells, ranks))
        print_json({"splits": args.splits, "table1": first, "table2": second})
    else:
        _print_tables(cells, ranks, args.splits)


def _print_tables(cells: Sequence[Any], ranks: Sequence[Any], n_splits: int) -> None:
    rows: dict[tuple[str, str], list[Any]] = {}
    for cell in cells:
        ours = f"{cell.mean:7.3f}" + ("" if cell.std is None else f" ± {cell.std:.3f}")
        rows.setdefault(cell[:2], [*cell[:2]]).extend([ours, cell.paper_mean])
    measures = dict.fromkeys(cell.measure for cell in cells)
    header = ["set", "method", *(title for name in measures for title in (name, "paper"))]
    print(f"Table 1: test measures over {n_splits} split{'s' * (n_splits > 1)}\n")
    print_table(header, rows.values(), spec=".3f")
    print("\nTable 2: average ranks (1 is the best)\n")
    print_table(["method", "among the paper's", "paper", "among all"], ranks, spec=".2f")


def _chosen(
    option: str, given: Collection[str], known: Collection[str], *, others: bool = False
) -> list[str]:
    """Return the distinct names in `given`, which may hold commas, spelt as in `known`."""
    spelling = {name.lower(): name for name in known}
    words = [word for part in given for word in part.replace(",", " ").split()]
    names = [spelling.get(word.lower(), word) for word in words]
    unknown = [name for name in names if name not in known and not others]
    if unknown or not names:
        raise ValueError(f"{option} takes {', '.join(known)}; got {' '.join(unknown)!r}")
    return list(dict.fromkeys(names))
