"""Regret against the round."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from objadapt._data.arrays import as_floats
from objadapt._utils.validation import FloatArray, check_count
from objadapt.plot._canvas import as_label, axes_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def regret(
    regrets: ArrayLike | Mapping[str, ArrayLike],
    ax: Axes | None = None,
    *,
    label: str | None = None,
    cumulative: bool = False,
    window: int = 1,
    log: bool = False,
) -> Axes:
    """Draw regret against the round: the median of the runs, in a band between their quartiles.

    Parameters
    ----------
    regrets : array-like of shape (rounds,) or (runs, rounds), or a dict of them by label
        The regret of each round.
    ax : matplotlib Axes, optional
        Where to draw.
    label : str, optional
        The legend's entry, unless `regrets` is a dict.
    cumulative : bool, default=False
        Draw the sum up to each round.
    window : int, default=1
        Average each run over its last so many rounds.
    log : bool, default=False
        Use a logarithmic scale for the regret.

    Returns
    -------
    matplotlib Axes
    """
    window = check_count("window", window)
    given = regrets if isinstance(regrets, Mapping) else {label: regrets}
    curves = {k: np.atleast_2d(as_floats("regrets", v, ndim=(1, 2))) for k, v in given.items()}
    if not curves or not all(runs.size for runs in curves.values()):
        raise ValueError("regrets is empty; give at least one round")
    ax = axes_for(ax)
    for name, runs in curves.items():
        rounds = np.arange(1, runs.shape[1] + 1)
        runs = _moving_mean(runs.cumsum(axis=1) if cumulative else runs, window)
        low, median, high = np.quantile(runs, [0.25, 0.5, 0.75], axis=0)
        (line,) = ax.plot(rounds, median, label=None if name is None else as_label(name))
        if len(runs) > 1:
            ax.fill_between(rounds, low, high, color=line.get_color(), alpha=0.2, lw=0)
    ax.set(xlabel="round", ylabel="cumulative regret" if cumulative else "regret")
    if log:
        ax.set_yscale("log")
    if any(name is not None for name in curves):
        ax.legend(loc="upper left" if cumulative else "upper right")
    return ax


def _moving_mean(runs: FloatArray, window: int) -> FloatArray:
    if window == 1:
        return runs
    sums = runs.cumsum(axis=1)
    sums[:, window:] -= sums[:, :-window].copy()
    return sums / np.minimum(np.arange(1, runs.shape[1] + 1), window)
