"""Tables 1 and 2 of Ding and Zhou from our results, beside the paper's own figures.

ding_zhou_table1.csv holds Table 1 of Yao-Xiang Ding and Zhi-Hua Zhou, "Preference based adaptation
for learning objectives" (NeurIPS 2018).
"""

import csv
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import NamedTuple

import numpy as np

from objadapt.experiments.methods import Values
from objadapt.experiments.runs import Job
from objadapt.metrics.by_name import MEASURES

PAPER_METHODS = ("LIMO-inst", "LIMO-label", "LIMO", "ADAPT-hypo", "ADAPT-obj", "ADAPT-both")


class Cell(NamedTuple):
    """A test measure over the splits. The paper's figures are None where it has none."""

    set: str
    method: str
    measure: str
    mean: float
    std: float | None
    paper_mean: float | None
    paper_std: float | None
    paper_rank: float | None


class Rank(NamedTuple):
    """A method's average rank: among the paper's methods, in the paper, and among all methods."""

    method: str
    rank: float | None
    paper_rank: float | None
    rank_among_all: float | None


def paper_figures() -> dict[tuple[str, str, str], tuple[float, ...]]:
    """Return the paper's mean, standard deviation and rank for each (set, method, measure)."""
    text = resources.files("objadapt.experiments").joinpath("ding_zhou_table1.csv").read_text()
    return {
        (row["set"], row["method"], row["measure"]): tuple(
            float(row[name]) for name in ("mean", "std", "rank")
        )
        for row in csv.DictReader(text.splitlines())
    }


def table1(results: Mapping[Job, Values]) -> list[Cell]:
    """Return one cell for each set, method and measure, in the order of `results`."""
    samples = defaultdict(list)
    for job, values in results.items():
        for measure, value in values.items():
            samples[job.set, job.method, measure].append(value)
    paper, cells = paper_figures(), []
    for key, sample in samples.items():
        std = float(np.std(sample, ddof=1)) if len(sample) > 1 else None
        cells.append(Cell(*key, float(np.mean(sample)), std, *paper.get(key, (None,) * 3)))
    return cells


def table2(cells: Sequence[Cell]) -> list[Rank]:
    """Return each method's rank, averaged over the sets and measures in `cells`.

    As in the paper, means are compared to three decimals, and ties share their best rank.
    """
    ours = {
        cell: round(cell.mean, 3) * (-1 if MEASURES[cell.measure].greater_is_better else 1)
        for cell in cells
    }
    ranks = [
        _average_ranks({cell: ours[cell] for cell in cells if cell.method in PAPER_METHODS}),
        _average_ranks({cell: cell.paper_rank for cell in cells if cell.paper_rank is not None}),
        _average_ranks(ours),
    ]
    return [Rank(method, *(column.get(method) for column in ranks)) for method in ranks[-1]]


def _average_ranks(losses: Mapping[Cell, float]) -> dict[str, float]:
    ranks = defaultdict(list)
    for cell, loss in losses.items():
        rivals = (
            other for other in losses if (other.set, other.measure) == (cell.set, cell.measure)
        )
        ranks[cell.method].append(1 + sum(losses[other] < loss for other in rivals))
    return {method: float(np.mean(places)) for method, places in ranks.items()}
