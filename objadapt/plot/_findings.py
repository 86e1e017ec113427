"""What a study has found: the optimum, the order of its runs, and the trade-off."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from objadapt._utils.validation import check_count
from objadapt.adaptation.study import Tuner, check_measures, label, leaders
from objadapt.plot._canvas import as_label, axes_for
from objadapt.plot._studies import STYLES, Scale, tuner_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLUE = "#0072B2"
_BEST: dict[str, Any] = STYLES["best so far"] | {"ls": "none", "label": "best", "zorder": 4}
_START: dict[str, Any] = {
    "color": "black",
    "marker": "D",
    "mfc": "none",
    "ms": 8,
    "ls": "none",
    "label": "start",
}
_Z80 = 1.2816  # a normal value is within so many sds of its mean four times in five


def summary(study: Any, ax: Axes | None = None) -> Axes:
    """Draw `Tuner.summary`: where each weight's optimum probably lies, and how much it matters.

    Parameters
    ----------
    study : Tuner, the result of `tune`, or a fitted ObjectiveSearch
        What to draw.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    tuner = tuner_of(study)
    found, domain, start = tuner.summary(), tuner.domain, tuner.arms[0]
    ax, names, marks = axes_for(ax), [], []
    band: dict[str, Any] = {"color": _BLUE, "alpha": 0.35, "lw": 12, "solid_capstyle": "round"}
    for row, name in enumerate(sorted(domain.names, key=lambda name: -found.importance[name])):
        column = domain.names.index(name)
        scale, likely = Scale.of(domain, column), found.ranges[name]
        spans = [likely]
        if scale.choices:
            spans = [
                scale.choices.index(as_label(option)) + np.array([0, 1e-3]) for option in likely
            ]
        ax.plot([0, 1], [row, row], color="0.6", lw=0.8)
        for span in spans:
            ax.plot(scale.place(span) + np.array([0, 1e-3]), [row, row], **band)
        for place, text in scale.marks():
            ax.annotate(
                text, (place, row), (0, -17), textcoords="offset points", ha="center", size=8
            )
        marks.append(scale.place([start.weights[column], found.best.weights[column]]))
        edge = f", {found.at_edge[name]} edge" if name in found.at_edge else ""
        names.append(f"{as_label(name)}\n(importance {found.importance[name]:.0%}{edge})")
    ax.plot([], [], label="optimum (80%)", color=_BLUE, alpha=band["alpha"], lw=8)
    for places, style in zip(np.transpose(marks), (_START, _BEST), strict=True):
        ax.plot(places, range(len(marks)), **style)
    ax.set_yticks(range(len(names)), names)
    ax.set(xticks=[], ylim=(len(names) - 0.4, -0.5))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize="small")
    return ax


def ranking(study: Any, ax: Axes | None = None, *, top: int = 25) -> Axes:
    """Draw `Tuner.ranking`: each run's value, with its 80% interval and its chance to be best.

    Parameters
    ----------
    study : Tuner, the result of `tune`, or a fitted ObjectiveSearch
        What to draw.
    ax : matplotlib Axes, optional
        Where to draw.
    top : int, default=25
        How many of the best runs to show.

    Returns
    -------
    matplotlib Axes
    """
    tuner = tuner_of(study)
    rows, arms = tuner.ranking()[: check_count("top", top)], tuner.arms
    if not rows:
        raise ValueError("no run has an answer or a number yet, so there is nothing to rank")
    ax, places = axes_for(ax), range(len(rows))
    sign = -1 if tuner.direction == "minimize" and tuner.reports else 1
    values, sds = np.array([(sign * row["value"], row["sd"]) for row in rows]).T
    ax.errorbar(values, places, xerr=_Z80 * sds, fmt="o", ms=4, color=_BLUE, lw=1.2)
    names = [row["name"] or label(arms[row["arm"]]) for row in rows]
    ax.set_yticks(places, list(map(as_label, names)), fontsize="small")
    chances = ax.secondary_yaxis("right")
    chances.set_yticks(places, [f"{row['probability_best']:.0%}" for row in rows], fontsize="small")
    chances.set_ylabel("probability of being best")
    what = f"expected {tuner.objective}" if tuner.objective and tuner.reports else "value (logits)"
    ax.set(xlabel=f"{as_label(what)}, with its 80% interval", ylim=(len(rows) - 0.5, -0.5))
    return ax


def tradeoff(study: Any, x: str, y: str, ax: Axes | None = None) -> Axes:
    """Draw two measures of each run, with the limits, the start and the best arm.

    The front is drawn too, if the objective or a limit tells which way each measure is better.

    Parameters
    ----------
    study : Tuner, the result of `tune`, or a fitted ObjectiveSearch
        What to draw.
    x, y : str
        The measures' names.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    tuner = tuner_of(study)
    means, failed = tuner.measures, {arm.id for arm in tuner.failed_arms}
    check_measures([x, y], list(dict.fromkeys(name for each in means.values() for name in each)))
    points = {
        arm: (each[x], each[y])
        for arm, each in means.items()
        if x in each and y in each and arm not in failed
    }
    if not points:
        raise ValueError(f"no run has both {x!r} and {y!r}; report them together")
    ax = axes_for(ax)
    ax.plot(*np.transpose([*points.values()]), "o", color="0.6", ms=4, label="runs")
    directions = {name: way for name in (x, y) if (way := _better(tuner, name))}
    if len(directions) == 2:
        front = np.transpose([points[arm.id] for arm in tuner.front(directions)])
        ax.plot(*front, "o-", color=_BLUE, ms=5, lw=1, drawstyle="steps-post", label="front")
    for arm, style in ((0, _START), (leaders(tuner, 1)[0].id, _BEST)):
        if arm in points:
            ax.plot(*points[arm], **style)
    limit: dict[str, Any] = {"color": "black", "ls": "--", "lw": 0.8, "label": "limit"}
    for name, draw, set_scale in ((x, ax.axvline, ax.set_xscale), (y, ax.axhline, ax.set_yscale)):
        ends = [end for end in tuner.limits.get(name, ()) if end is not None]
        for end in ends:
            draw(end, **limit)
            limit["label"] = None
        values = [*ends, *(means[arm][name] for arm in points)]
        if 0 < 20 * min(values) < max(values):  # or one poor run would squeeze all the others
            set_scale("log")
    ax.set(xlabel=as_label(x), ylabel=as_label(y))
    ax.legend(fontsize="small")
    return ax


def _better(tuner: Tuner, name: str) -> str | None:
    if name == tuner.objective:
        return tuner.direction
    low, high = tuner.limits.get(name, (None, None))
    return None if (low is None) == (high is None) else "minimize" if low is None else "maximize"
