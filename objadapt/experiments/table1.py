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
from objadapt.metrics._table import MEASURES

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


class Rank(NamedTuple):
    """A method's average rank: among the paper's methods, in the paper, and among all methods."""

    method: str
    rank: float | None
    paper_rank: float | None
    rank_among_all: float | None


def paper_figures() -> dict[tuple[str, str, str], tuple[float, float]]:
    """Return the paper's mean and standard deviation for each (set, method, measure)."""
    text = resources.files("objadapt.experiments").joinpath("ding_zhou_table1.csv").read_text()
    return {
        (row["set"], row["method"], row["measure"]): (float(row["mean"]), float(row["std"]))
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
        cells.append(Cell(*key, float(np.mean(sample)), std, *paper.get(key, (None, None))))
    return cells


def table2(cells: Sequence[Cell]) -> list[Rank]:
    """Return each method's rank, averaged over the sets and measures in `cells`."""
    in_paper = [cell for cell in cells if cell.method in PAPER_METHODS]
    printed = [c._replace(mean=c.paper_mean) for c in cells if c.paper_mean is not None]
    ranks = [_average_ranks(some) for some in (in_paper, printed, cells)]
    return [Rank(method, *(column.get(method) for column in ranks)) for method in ranks[-1]]


def _average_ranks(cells: Sequence[Cell]) -> dict[str, float]:
    """Rank as the paper does: by the mean to three decimals, with ties at their best rank."""
    contests: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for cell in cells:
        sign = -1 if MEASURES[cell.measure].greater_is_better else 1
        contests[cell.set, cell.measure][cell.method] = sign * round(cell.mean, 3)
    ranks = defaultdict(list)
    for losses in contests.values():
        for method, loss in losses.items():
            ranks[method].append(1 + sum(other < loss for other in losses.values()))
    return {method: float(np.mean(places)) for method, places in ranks.items()}
