"""What a study has learned, and what to do next, in plain words."""

import textwrap
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from objadapt.adaptation.study import html
from objadapt.adaptation.study._goal import Limits
from objadapt.adaptation.study._policy import Position
from objadapt.adaptation.study._records import Arm, label
from objadapt.adaptation.study._tables import mean_measures
from objadapt.adaptation.study._text import aligned, cell
from objadapt.bandits.advice import model_of
from objadapt.bandits.evidence import Outlook
from objadapt.domains import Box, Domain

# Before so many runs, and so many more for each weight, the model mostly repeats its prior.
_FIRST_RUNS, _RUNS_PER_WEIGHT = 4, 2
_SMALL_HEADROOM = 0.1  # of the value's sd over the domain: more runs then gain next to nothing
_NO_EFFECT, _PATIENCE = 0.25, 2  # this unlikely after twice the first runs: the weights do nothing


@dataclass(frozen=True, repr=False)
class Summary:
    """What `Tuner.summary` returns. It prints as a short report.

    Attributes
    ----------
    best : Arm
        As `Tuner.best`.
    probability_better_than_start : float
        That a new run with the best arm's weights is expected to beat one with the start's. It is
        0 if they are the same.
    ranges : dict
        For each weight, the (low, high) or the list of choices that holds the optimum with about
        80% probability.
    importance : dict
        Each weight's share in how much the value varies over the domain. The sum is 1.
    at_edge : dict
        "low" or "high" for each weight whose optimum probably lies at or past that end.
    measures : dict
        The mean of the best arm's reports.
    limits : dict
        For each limited measure, the probability that the best arm keeps its limit.
    binding : str or None
        The limit that most holds the objective back.
    keeps_limits : bool
        False if no arm is likely to keep all limits. Then `best` is the likeliest.
    advice : str
        Whether to widen a range, stop or go on, and why.
    n_runs, n_answers : int
        How many runs were judged or reported, and how many answers there are, without skips.
    """

    best: Arm
    probability_better_than_start: float
    ranges: dict[str, Any]
    importance: dict[str, float]
    at_edge: dict[str, str]
    measures: dict[str, float]
    limits: dict[str, float]
    binding: str | None
    keeps_limits: bool
    advice: str
    n_runs: int
    n_answers: int
    _ends: Limits = field(default_factory=dict)

    def __repr__(self) -> str:
        tables = [aligned(header, rows) for header, rows in self._tables()]
        first, last = (textwrap.fill(cell(text), 88) for text in (self._headline(), self.advice))
        return "\n\n".join([first, *tables, last])

    def _repr_html_(self) -> str:
        tables = [html.table(header, rows) for header, rows in self._tables()]
        return html.block(html.paragraph(self._headline()), *tables, html.paragraph(self.advice))

    def _headline(self) -> str:
        if not self.n_runs:
            return "No run has an answer or a number yet."
        counts = _counted(self.n_runs, "run")
        counts += f" and {_counted(self.n_answers, 'answer')}" if self.n_answers else ""
        if not self.best.id:
            return f"After {counts}, the best is still the start, arm 0."
        return (
            f"After {counts}, the best is {label(self.best)}. It beats the start with probability "
            f"{_percent(self.probability_better_than_start)}."
        )

    def _tables(self) -> list[tuple[list[str], list[list[Any]]]]:
        weights: list[list[Any]] = [
            [name, _param(value), self._range(name), f"{self.importance[name]:.0%}"]
            for name, value in self.best.params.items()
        ]
        tables = [(["weight", "best", "optimum (80%)", "importance"], weights)]
        if names := list(dict.fromkeys([*self.measures, *self.limits])):
            header = ["measure", "best", *(["limit", "holds"] if self.limits else [])]
            rows = [[name, self.measures.get(name), *self._limit(name)] for name in names]
            tables.append((header, [row[: len(header)] for row in rows]))
        return tables

    def _range(self, name: str) -> str:
        found = self.ranges[name]
        if isinstance(found, list):
            return ", ".join(map(_param, found))
        edge = f" ({self.at_edge[name]} edge)" if name in self.at_edge else ""
        return " to ".join(dict.fromkeys(cell(end, 3) for end in found)) + edge

    def _limit(self, name: str) -> tuple[str, str]:
        if name not in self.limits:
            return "", ""
        binds = " (binds)" if name == self.binding else ""
        return _worded(*self._ends[name]), _percent(self.limits[name]) + binds


def summarise(position: Position) -> Summary:
    """Return the summary of a study. It depends on the study alone, and changes nothing in it."""
    if not (leaders := position.leaders(1)):
        raise ValueError("every arm has failed, so there is nothing to sum up; try another arm")
    best, setup, evidence = leaders[0], position.setup, position.evidence
    found = model_of(position.advisor).outlook(evidence, best.id, np.random.default_rng(setup.seed))
    repeats = len(evidence.numbers) - len({arm for arm, _ in evidence.numbers})
    n_runs, ends = len(evidence.contenders()) + repeats, setup.goal.limits or {}
    return Summary(
        best=best,
        probability_better_than_start=found.probability_better_than_start,
        ranges=found.ranges,
        importance=found.importance,
        at_edge=found.at_edge,
        measures=mean_measures(position.reports).get(best.id, {}),
        limits=dict(found.limits),
        binding=found.binding,
        keeps_limits=found.keeps_limits,
        advice=" ".join(
            _on_limits(found, ends, n_runs) + _on_going_on(found, setup.domain, n_runs)
        ),
        n_runs=n_runs,
        n_answers=len(evidence.answers),
        _ends=ends,
    )


def _on_limits(found: Outlook, ends: Limits, n_runs: int) -> list[str]:
    if not (ends and n_runs):
        return []
    if not found.keeps_limits:
        worst = min(found.limits, key=found.limits.__getitem__)
        return [
            f"No arm keeps the limits: even the likeliest has {worst!r} {_worded(*ends[worst])} "
            f"only with probability {_percent(found.limits[worst])}."
        ]
    if found.binding is None:
        return []
    return [f"The limit on {found.binding!r} binds: a looser one would allow a better result."]


def _on_going_on(found: Outlook, domain: Domain, n_runs: int) -> list[str]:
    enough = _FIRST_RUNS + _RUNS_PER_WEIGHT * domain.k
    if n_runs < enough and not (found.at_edge and found.probability_of_effect > 0.9):
        return [f"Go on: it takes about {enough} runs to say much about these weights."]
    if found.at_edge and found.probability_of_effect > 0.5 and isinstance(domain, Box):
        return [_on_edge(domain, name, end) for name, end in found.at_edge.items()]
    if not found.keeps_limits:
        return ["Go on to look for one that does, or loosen the limits."]
    if found.probability_of_effect < _NO_EFFECT and n_runs >= _PATIENCE * enough:
        return [
            f"Stop: in {n_runs} runs the weights have shown no difference beyond luck. If they "
            "should, try larger ranges, a surer judge, or more answers a run."
        ]
    if found.probability_of_effect < 0.5:
        return ["Go on: so far the differences between the runs could be luck."]
    if found.headroom < _SMALL_HEADROOM:
        return ["Stop: more runs are unlikely to find anything much better in these ranges."]
    return ["Go on: better weights can probably still be found."]


def _on_edge(box: Box, name: str, end: str) -> str:
    value = (box.low if end == "low" else box.high)[box.names.index(name)]
    way, cure = "above" if end == "high" else "below", ""
    if end == "low" and value == 0:
        cure = " If it cannot be negative, leave its term out."
    return f"Widen the range of {name!r}: the optimum probably lies at or {way} {value:g}.{cure}"


def _worded(low: float | None, high: float | None) -> str:
    if low is None or high is None:
        return f"at most {high:g}" if low is None else f"at least {low:g}"
    return f"from {low:g} to {high:g}"


def _percent(probability: float) -> str:
    """Round a probability, but never to a certainty that the model does not have."""
    if probability > 0.99:
        return "over 99%"
    return "under 1%" if probability < 0.01 else f"{probability:.0%}"


def _param(value: Any) -> str:
    return "None" if value is None else cell(value)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)
