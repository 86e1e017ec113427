"""A study as flat tables: one of its answers, and one of its runs."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from objadapt.adaptation.study._goal import Measures
from objadapt.adaptation.study._log import Ledger

RUN_COLUMNS = ("arm", "name", "status")
MEASURE = "measure_"  # before the name of a measure that another column has


class Sheet(NamedTuple):
    """Rows by the names of their columns, which are known even if there is no row."""

    header: list[str]
    rows: list[dict[str, Any]]


def numeric(measures: Measures) -> dict[str, float]:
    """Return measures with NaN for each that was not finite."""
    return {name: math.nan if value is None else value for name, value in measures.items()}


def mean_measures(reports: Iterable[tuple[int, Measures]]) -> dict[int, dict[str, float]]:
    """Return the mean of each arm's finite values of each measure."""
    seen: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for arm, measures in reports:
        for name, value in measures.items():
            if value is not None:
                seen[arm][name].append(value)
    return {
        arm: {name: math.fsum(x / len(xs) for x in xs) for name, xs in seen[arm].items()}
        for arm in sorted(seen)
    }


def measure_columns(
    reports: Iterable[tuple[int, Measures]], taken: Collection[str]
) -> dict[str, str]:
    """Return the heading for each measure. A loss term often has the name of its weight."""
    names = dict.fromkeys(name for _, measures in reports for name in measures)
    headings: dict[str, str] = {}
    for name in names:
        heading = name
        while heading in taken or (heading != name and heading in names):
            heading = MEASURE + heading
        headings[name] = heading
    return headings


def own_column(word: str, weights: Sequence[str]) -> str:
    """Return the heading for one of our own columns, which gives way to a weight's."""
    return own_column(f"{word}_", weights) if word in weights else word


def answers(ledger: Ledger) -> Sheet:
    """Return a row for each answer, with the weights and the mean measures of both arms."""
    names, means = ledger.setup.domain.names, mean_measures(ledger.reports)
    measures = measure_columns(ledger.reports, [*names, *RUN_COLUMNS])
    header = ["duel", "a", "b", "answer", "rater"]
    header += ["left"] * any(said.left != "a" for said in ledger.answers.values())
    header += ["name_a", "name_b"] * bool(ledger.names)
    facts = [f"{side}_{name}" for side in "ab" for name in (*names, *measures.values())]
    cells = [
        (*arm.params.values(), *map(means.get(arm.id, {}).get, measures)) for arm in ledger.arms
    ]
    rows = []
    for number, said in ledger.answers.items():
        a, b = said.duel.a, said.duel.b
        row = {"duel": number, "a": a.id, "b": b.id, "answer": said.answer, "rater": said.rater}
        row |= {"left": said.left, "name_a": a.name, "name_b": b.name}
        row = {key: row[key] for key in header}
        rows.append(row | dict(zip(facts, cells[a.id] + cells[b.id], strict=True)))
    return Sheet(header + facts, rows)


def runs(ledger: Ledger) -> Sheet:
    """Return a row for each report, and one for each arm that has none."""
    names = ledger.setup.domain.names
    own = [own_column(word, names) for word in RUN_COLUMNS]
    measures = measure_columns(ledger.reports, [*names, *own])
    reports = defaultdict(list)
    for number, report in ledger.reports:
        reports[number].append(report)
    header, rows = [*own, *names, *measures.values()], []
    for arm in ledger.arms:
        is_pending = arm.id in ledger.awaited or arm.id in ledger.fresh
        status = "failed" if arm.id in ledger.failed else "pending" if is_pending else None
        for report in reports.get(arm.id, [{}]):
            cells = (arm.id, arm.name, status, *arm.params.values(), *map(report.get, measures))
            rows.append(dict(zip(header, cells, strict=True)))
    return Sheet(header, rows)
