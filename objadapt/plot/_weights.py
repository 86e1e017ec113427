"""Where a study's arms lie, and how they fared."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.adaptation.study import Tuner, leaders
from objadapt.plot._canvas import MAX_TICKS, as_label, axes_for
from objadapt.plot._studies import STYLES, Scale, tuner_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def weights(study: Any, ax: Axes | None = None, *, names: Sequence[str] | None = None) -> Axes:
    """Draw a study's arms, who won, and the best so far.

    An arm far outside a range is drawn just beyond its end.

    One weight is drawn against the arm's id, and two against each other, with an arrow from each
    loser to its winner. With more, each arm is a line across one upright axis for each weight.

    Parameters
    ----------
    study : Tuner, the result of `tune`, or a fitted ObjectiveSearch
        What to draw.
    ax : matplotlib Axes, optional
        Where to draw.
    names : list of str, optional
        The weights to show. By default all of them.

    Returns
    -------
    matplotlib Axes
    """
    tuner = tuner_of(study)
    columns = _columns(tuner.domain.names, names)
    wins, groups = _results(tuner)
    points = np.array([arm.weights for arm in tuner.arms])
    for column in columns:
        points[:, column] = Scale.of(tuner.domain, column).in_view(points[:, column])
    ax = axes_for(ax)
    if len(columns) <= 2:
        _draw_plane(ax, tuner, points, columns, groups, wins)
    else:
        _draw_parallel(ax, tuner, points, columns, groups)
    tight = {"columnspacing": 0.8, "handletextpad": 0.3, "handlelength": 1.5, "borderaxespad": 0.2}
    ax.legend(loc="upper center", ncols=len(groups), frameon=False, fontsize="small", **tight)
    return ax


def _columns(known: Sequence[str], names: Sequence[str] | None) -> list[int]:
    chosen = known if names is None else [names] if isinstance(names, str) else list(names)
    if not chosen or not all(name in known for name in chosen):
        raise ValueError(f"names must be some of {list(known)}; got {names!r}")
    return [known.index(name) for name in chosen]


def _results(tuner: Tuner) -> tuple[list[tuple[int, int]], dict[str, list[int]]]:
    """Return each (loser, winner), and the ids of the arms in each of the styles that has any."""
    answers = [record for record in tuner.history if record["answer"] != "skip"]
    wins = [
        (record["b"], record["a"]) if record["answer"] == "a" else (record["a"], record["b"])
        for record in answers
        if record["answer"] != "tie"
    ]
    style = {arm.id: "not judged" for arm in tuner.arms}
    style |= dict.fromkeys(tuner.measures if tuner.direction else (), "reported")
    style |= {record[side]: "never won" for record in answers for side in "ab"}
    style |= {winner: "won a duel" for _, winner in wins}
    style |= {arm.id: "failed" for arm in tuner.failed_arms}
    style |= {arm.id: "best so far" for arm in leaders(tuner, 1)}
    groups = {name: [arm for arm in style if style[arm] == name] for name in STYLES}
    return wins, {name: arms for name, arms in groups.items() if arms}


def _draw_plane(
    ax: Axes,
    tuner: Tuner,
    points: FloatArray,
    columns: list[int],
    groups: dict[str, list[int]],
    wins: list[tuple[int, int]],
) -> None:
    xy = np.column_stack([np.arange(len(points)), points[:, columns]])[:, -2:]
    for axis, column in zip("yx", reversed(columns), strict=False):
        scale = Scale.of(tuner.domain, column)
        places = scale.place(points[:, column])
        margins = np.array([-0.04, 0.14 if axis == "y" else 0.04])  # room for the legend
        settings = {
            "label": as_label(tuner.domain.names[column]),
            "scale": "log" if scale.log else "linear",
            "lim": scale.weight(margins + np.array([min(0, *places), max(1, *places)])),
        }
        for key, value in settings.items():
            getattr(ax, f"set_{axis}{key}")(value)
        if scale.choices:
            getattr(ax, f"set_{axis}ticks")(range(len(scale.choices)), scale.choices)
        elif scale.is_whole and not scale.log:
            ax.locator_params(axis, integer=True)  # type: ignore[arg-type]
    if len(columns) == 1:
        ax.set_xlabel("arm")
        ax.locator_params("x", integer=True)
    arrow = {"arrowstyle": "->", "color": "0.75", "lw": 0.6, "shrinkA": 3, "shrinkB": 5}
    for loser, winner in dict.fromkeys(wins):
        ax.annotate("", tuple(xy[winner]), tuple(xy[loser]), arrowprops=arrow, zorder=1)
    for name, arms in groups.items():
        (line,) = ax.plot(*xy[arms].T, label=name, **STYLES[name])
        line.set_linestyle("none")


def _draw_parallel(
    ax: Axes, tuner: Tuner, points: FloatArray, columns: list[int], groups: dict[str, list[int]]
) -> None:
    heights = np.empty((len(points), len(columns)))
    names = []
    for x, column in enumerate(columns):
        scale = Scale.of(tuner.domain, column)
        heights[:, x] = scale.place(points[:, column])
        names.append(as_label(tuner.domain.names[column]) + ("\n(log)" if scale.log else ""))
        ax.plot([x, x], [0, 1], color="0.2", lw=0.8, zorder=1)
        for y, text in scale.marks() if len(columns) <= MAX_TICKS // 2 else ():
            y = {0: -0.05, 1: 1.05}.get(y, y + 0.04)  # type: ignore[call-overload]
            ax.text(x, y, text, ha="center", va="center", fontsize="small")
    for name, arms in groups.items():
        first, *_ = ax.plot(heights[arms].T, **STYLES[name])
        first.set_label(name)
    ticks = range(0, len(names), -(-len(names) // MAX_TICKS))
    slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    crowded = len(ticks) * max(len(name.removesuffix("\n(log)")) for name in names) > 60
    labels = [names[i].replace("\n", " ") if crowded else names[i] for i in ticks]
    ax.set_xticks(ticks, labels, **slant if crowded else {})
    ax.set(yticks=[], ylim=(-0.12, 1.22), ylabel="place in the weight's range")
    ax.spines[:].set_visible(False)
