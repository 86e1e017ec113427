"""Figure 1 of Ding and Zhou: the regret of DL²M against a noisy linear judge (section 5.1)."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.bandits import DL2M, Sampler
from objadapt.domains import Sphere

RHO = 100.0  # how consistent the judge is


class Panel(NamedTuple):
    """One of the six settings, with the paper's number of rounds and our number of runs."""

    letter: str
    k: int
    c: float
    n_rounds: int
    n_seeds: int

    def dl2m(self, seed: int) -> Sampler:
        """Return this panel's sampler."""
        return DL2M(Sphere(self.k), c=self.c, lam=1.0, random_state=seed)


PANELS = (
    Panel("a", 10, 0.1, 200, 40),
    Panel("b", 10, 0.05, 200, 40),
    Panel("c", 10, 0.01, 3_000, 40),
    Panel("d", 100, 0.1, 50_000, 5),
    Panel("e", 100, 0.05, 50_000, 5),
    Panel("f", 100, 0.01, 50_000, 5),
)


def simulate(make_sampler: Callable[[int], Sampler], n_rounds: int, seed: int) -> FloatArray:
    """Return the regret |θ*| − w·θ* of each round's challenger w, for any sampler on a sphere.

    θ* is uniform in the unit ball, and a beats b with probability σ(ρ (a − b)·θ*).
    """
    sampler = make_sampler(seed)
    k = sampler.domain.k
    rng = np.random.default_rng([1, seed])  # a stream apart from the sampler's
    theta = rng.standard_normal(k)
    theta *= rng.random() ** (1 / k) / np.linalg.norm(theta)
    values = np.empty(n_rounds)
    for t, noise in enumerate(rng.logistic(scale=1 / RHO, size=n_rounds).tolist()):
        a, b = sampler.ask()
        values[t] = value = a.dot(theta)
        sampler.tell(a, b, 1 if value - b.dot(theta) > noise else -1)
    return np.linalg.norm(theta) - values


def final_regret(regrets: FloatArray) -> FloatArray:
    """Return each run's mean regret over its last 5% of rounds."""
    return regrets[..., -max(regrets.shape[-1] // 20, 1) :].mean(axis=-1)


def draw(panels: Sequence[Panel], regrets: Sequence[FloatArray]) -> Any:
    """Return a matplotlib Figure of each panel's (runs, rounds) regrets, three panels a row."""
    from matplotlib.figure import Figure

    from objadapt import plot

    n_columns = min(len(panels), 3)
    n_rows = -(-len(panels) // n_columns)
    figure = Figure(figsize=(4 * n_columns, 3.2 * n_rows), layout="constrained")
    for place, (panel, runs) in enumerate(zip(panels, regrets, strict=True), start=1):
        ax = figure.add_subplot(n_rows, n_columns, place)
        plot.regret(runs, ax, window=max(panel.n_rounds // 500, 1))
        ax.set(xlabel="t", ylabel="instantaneous regret", xlim=(0, panel.n_rounds), ylim=(0, 1))
        ax.set_title(f"({panel.letter}) K = {panel.k}, c = {panel.c}")
    return figure
