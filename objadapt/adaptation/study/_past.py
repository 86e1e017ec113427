"""Reading the tables of a past log: one of its runs, and one of its answers."""

import csv
import io
import json
import math
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from objadapt._utils.text import unguarded
from objadapt.adaptation.study._tables import MEASURE, RUN_COLUMNS, own_column
from objadapt.datasets.columns import values_of_levels
from objadapt.datasets.loading import parse_table
from objadapt.datasets.options import ReadOptions
from objadapt.datasets.table import warn
from objadapt.datasets.words import category_key, fold, listed, shown
from objadapt.domains import Choice, Domain
from objadapt.domains.coordinates import discrete_weights

_NAMES = ("run", "run name", "run_name", "model", "id", "run_id")  # where there is no "name"
_PAIRS = (
    ("a", "b"),
    ("left", "right"),
    ("first", "second"),
    *((f"{word}_a", f"{word}_b") for word in ("run", "name", "model", "arm")),
    *((f"{word}{gap}1", f"{word}{gap}2") for word in ("run", "name", "model") for gap in ("", "_")),
    ("winner", "loser"),
)
_VERDICTS = ("answer", "winner", "better", "choice", "preferred")
_RATERS = ("rater", "judge", "annotator", "user")
_WORDS = {
    "a": "a",
    "left": "a",
    "b": "b",
    "right": "b",
    "tie": "tie",
    "draw": "tie",
    "skip": "skip",
}
_DIVERGED = re.compile(r"[-+]?(nan|inf|infinity|∞)", re.IGNORECASE)


class PastRun(NamedTuple):
    """A row of the table of runs. It has a name, or the id that an export gave it, or both."""

    place: str
    name: str
    id: str
    status: str
    params: dict[str, Any]
    measures: dict[str, float]


class PastAnswer(NamedTuple):
    """A row of the table of answers. Each side is a run's (name, id)."""

    place: str
    a: tuple[str, str]
    b: tuple[str, str]
    answer: str
    rater: str | None
    left: str | None


class _Sheet:
    """A file's columns, both as they are spelt and as numbers."""

    def __init__(self, path: str | os.PathLike[str], expected: Sequence[str]) -> None:
        source, data = os.fspath(path), Path(path).expanduser().read_bytes()
        if is_json := source.lower().endswith(".json"):
            data = _as_csv(source, data)
        options = ReadOptions(delimiter="," if is_json else None, expected=expected)
        self.table = parse_table(source, data, options)
        self._spelt = parse_table(source, data, replace(options, verbatim=self.table.names))
        self.table.lines = None if is_json else self.table.lines
        self.table.names = [unguarded(name) for name in self.table.names]

    def find(self, *names: str) -> int | None:
        return next((j for j in map(self.table.find, names) if j is not None), None)

    def texts(self, j: int | None) -> list[str]:
        return [""] * len(self.table) if j is None else list(map(unguarded, self._spelt.texts(j)))

    def numbers(self, j: int) -> list[float | None]:
        """Return a column with None for a blank, or raise at the first cell that is no number."""
        table, texts = self.table, self.texts(j)
        diverged = [bool(_DIVERGED.fullmatch(text)) for text in texts]
        if j in table.faults and not any(diverged):
            raise ValueError(table.faults[j])
        numbers = table.column(j).tolist()
        if j in table.levels:
            values = values_of_levels(table, j, list(range(len(table.levels[j]))))
            numbers = [[*values, math.nan][code] for code in table.codes(j)]
        for row, number in enumerate(numbers):
            if number is None and not diverged[row]:
                raise self.fault(row, j, "is not a number")
        cells = zip(numbers, diverged, strict=True)
        return [math.nan if bad else None if x != x else x for x, bad in cells]

    def fault(self, row: int, j: int, problem: str) -> ValueError:
        cell, name = shown(self.texts(j)[row]), shown(self.table.names[j])
        return ValueError(f"{self.table.place(row)}: {cell} in the column {name} {problem}")


def read_runs(path: str | os.PathLike[str], domain: Domain, needed: list[str]) -> list[PastRun]:
    """Read a table with a name, each weight and any measures. Text in other columns is left out."""
    sheet = _Sheet(path, [*domain.names, "name"])
    table, discrete = sheet.table, discrete_weights(domain)
    weights = [table.index(name, "the study's weight") for name in domain.names]
    arm, name, status = (sheet.find(own_column(word, domain.names)) for word in RUN_COLUMNS)
    if name is None:
        spare = [j for j in map(table.find, _NAMES) if j is not None and j not in weights]
        name = spare[0] if spare else 0 if arm is None and 0 not in weights else None
    params: list[list[Any]] = []
    for i, j in enumerate(weights):
        if isinstance(entry := discrete.get(i), Choice):
            params.append(_choices(sheet, j, entry))
            continue
        params.append(sheet.numbers(j))
        if None in params[-1]:
            raise sheet.fault(params[-1].index(None), j, "is blank, but a run needs every weight")
    measures, left_out = {}, []
    for j in sorted({*range(len(table.names))} - {*weights, arm, name, status, *table.unusable}):
        title = table.names[j]
        bare = title.removeprefix(MEASURE)
        title = bare if bare in (*domain.names, *RUN_COLUMNS) else title
        title = next((each for each in needed if fold(each) == fold(title)), title)
        try:
            measures[title] = sheet.numbers(j)
        except ValueError:
            if title in needed:
                raise
            left_out.append(title)
    if left_out:
        warn(f"{table.source}: {listed(left_out)} left out, since a measure must hold only numbers")
    rows = zip(sheet.texts(name), sheet.texts(arm), map(fold, sheet.texts(status)), strict=True)
    return [
        PastRun(
            table.place(row),
            *texts,
            {key: column[row] for key, column in zip(domain.names, params, strict=True)},
            {key: x for key, column in measures.items() if (x := column[row]) is not None},
        )
        for row, texts in enumerate(rows)
    ]


def read_answers(path: str | os.PathLike[str]) -> list[PastAnswer]:
    """Read a table with two runs, the winner, and perhaps a rater."""
    sheet = _Sheet(path, [*_VERDICTS, *_RATERS, *(name for pair in _PAIRS for name in pair)])
    table, verdict, rater = sheet.table, sheet.find(*_VERDICTS), sheet.find(*_RATERS)
    titles: tuple[str, ...] = next((x for x in _PAIRS if None not in map(sheet.find, x)), ())
    others = [j for j in range(len(table.names)) if j not in (verdict, rater, *table.unusable)]
    columns = [*map(sheet.find, titles)] or [*others]
    if verdict is None or len(columns) != 2:
        raise ValueError(
            f"{table.source} has the columns {listed(table.names)}; name them a, b, winner and "
            "rater, or else winner, loser and rater"
        )
    firsts, seconds, said = map(sheet.texts, [*columns, verdict])
    # An export gives ids, and beside them the names of the runs that have one.
    is_export = titles == ("a", "b") and None not in (sheet.find("duel"), sheet.find("answer"))
    sides = [
        zip(sheet.texts(sheet.find(f"name_{side}")), cells, strict=True)
        if is_export
        else ((cell, cell) for cell in cells)
        for side, cells in (("a", firsts), ("b", seconds))
    ]
    words = _WORDS | dict(zip(titles, "ab", strict=False))
    rows = list(zip(said, firsts, seconds, strict=True))
    # Runs may be called "a" and "b", so the whole column decides what its cells are.
    by_name = all(x in pair or words.get(fold(x)) in ("tie", "skip") for x, *pair in rows)
    answers = []
    for row, (cell, first, second) in enumerate(rows):
        named = {first: "a", second: "b"}.get(cell)
        answer = (by_name and not is_export and named) or words.get(fold(cell)) or named
        if answer is None:
            raise sheet.fault(row, verdict, "is neither of the two runs, nor a, b, tie or skip")
        answers.append(answer)
    lefts: list[str | None] = ["a"] * len(rows)
    if titles[:1] != ("left",) and (j := sheet.find("left")) is not None:
        cells = zip(sheet.texts(j), firsts, seconds, strict=True)
        lefts = [_WORDS.get(fold(x)) or {p: "a", q: "b"}.get(x) for x, p, q in cells]
    elif not (is_export or {"a", "b"} <= set(answers)):
        lefts = [None] * len(rows)  # it lists the winners first or last, and not as they were shown
    raters = [text or None for text in sheet.texts(rater)]
    places = map(table.place, range(len(rows)))
    return [PastAnswer(*row) for row in zip(places, *sides, answers, raters, lefts, strict=True)]


def _choices(sheet: _Sheet, j: int, entry: Choice) -> list[Any]:
    """Return the choice that each cell spells: exactly, or as a spreadsheet may save it."""
    exact = {str(option): option for option in entry.choices}
    near = {category_key(text): option for text, option in exact.items()}
    near = (near if len(near) == len(exact) else {}) | ({"": None} if None in entry.choices else {})
    found = []
    for row, text in enumerate(sheet.texts(j)):
        if text not in exact and category_key(text) not in near:
            raise sheet.fault(row, j, f"is not one of the choices {list(entry.choices)}")
        found.append(exact[text] if text in exact else near[category_key(text)])
    return found


def _as_csv(source: str, data: bytes) -> bytes:
    """Turn the JSON of an export into the same table."""
    try:
        records, text = json.loads(data), io.StringIO()
        header = list(dict.fromkeys(key for record in records for key in record.keys()))  # noqa: SIM118
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"{source} is not a JSON list of rows by column ({error})") from None
    writer = csv.DictWriter(text, header)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue().encode()
