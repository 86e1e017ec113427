"""Pictures of studies and multi-task models.

Each function draws on `ax`, or on a new figure, and returns the Axes. They need matplotlib, which
the extra ``objadapt[plot]`` installs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from objadapt._data.arrays import as_floats
from objadapt._utils.validation import FloatArray, check_count
from objadapt.adaptation.study import Tuner, leaders
from objadapt.domains import Box, ShiftedBall, Sphere

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["coupling", "path", "regret", "weights"]

# By colour and by shape, so that the picture also works in grey. Later ones are drawn on top.
_STYLES: dict[str, dict[str, Any]] = {
    "not judged": {"color": "0.55", "marker": "o", "mfc": "none", "ms": 5, "ls": ":", "lw": 0.8},
    "never won": {"color": "0.65", "marker": "o", "ms": 4, "ls": "-", "lw": 0.6},
    "won a duel": {"color": "#0072B2", "marker": "s", "ms": 5, "ls": "-", "lw": 1.2},
    "failed": {"color": "black", "marker": "x", "ms": 6, "ls": "--", "lw": 0.6},
    "best so far": {"color": "#D55E00", "marker": "*", "ms": 15, "ls": "-", "lw": 2.5},
}
_MAX_TICKS = 30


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
    ax = _axes(ax)
    for name, runs in curves.items():
        rounds = np.arange(1, runs.shape[1] + 1)
        runs = _moving_mean(runs.cumsum(axis=1) if cumulative else runs, window)
        low, median, high = np.quantile(runs, [0.25, 0.5, 0.75], axis=0)
        (line,) = ax.plot(rounds, median, label=None if name is None else _text(name))
        if len(runs) > 1:
            ax.fill_between(rounds, low, high, color=line.get_color(), alpha=0.2, lw=0)
    ax.set(xlabel="round", ylabel="cumulative regret" if cumulative else "regret")
    if log:
        ax.set_yscale("log")
    if any(name is not None for name in curves):
        ax.legend(loc="upper left" if cumulative else "upper right")
    return ax


def weights(study: Any, ax: Axes | None = None, *, names: Sequence[str] | None = None) -> Axes:
    """Draw a study's arms, who won, and the best so far.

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
    tuner = getattr(study, "tuner_", getattr(study, "tuner", study))
    if not isinstance(tuner, Tuner):
        raise TypeError(
            "study must be a Tuner, the result of tune, or a fitted ObjectiveSearch; "
            f"got {type(study).__name__}"
        )
    columns = _columns(tuner.domain.names, names)
    wins, groups = _results(tuner)
    points = np.array([arm.weights for arm in tuner.arms])
    ax = _axes(ax)
    if len(columns) <= 2:
        _draw_plane(ax, tuner, points, columns, groups, wins)
    else:
        _draw_parallel(ax, tuner, points, columns, groups)
    tight = {"columnspacing": 0.8, "handletextpad": 0.3, "handlelength": 1.5, "borderaxespad": 0.2}
    ax.legend(loc="upper center", ncols=len(groups), frameon=False, fontsize="small", **tight)
    return ax


def coupling(model: Any, ax: Axes | None = None, *, cluster: bool = False) -> Axes:
    """Draw how alike a fitted multi-task model's tasks are: ``model.task_similarity()``.

    Parameters
    ----------
    model : fitted multi-task estimator
        Or a search or a pipeline that holds one.
    ax : matplotlib Axes, optional
        Where to draw.
    cluster : bool, default=False
        Put alike tasks next to each other, instead of in the order of ``tasks_``.

    Returns
    -------
    matplotlib Axes
    """
    model = _holding(model, ("task_similarity", "tasks_"), "a fitted multi-task model")
    similarity, tasks = np.asarray(model.task_similarity()), np.asarray(model.tasks_)
    if cluster and len(tasks) > 2:
        from scipy.cluster.hierarchy import leaves_list, linkage

        distances = np.maximum(1 - similarity[np.triu_indices(len(tasks), 1)], 0)
        order = leaves_list(linkage(distances, "average"))
        similarity, tasks = similarity[np.ix_(order, order)], tasks[order]
    ax = _axes(ax)
    image = ax.imshow(similarity, cmap="RdBu_r", vmin=-1, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="similarity (cosine)")
    ticks = range(0, len(tasks), -(-len(tasks) // _MAX_TICKS))
    labels = [_text(tasks[i]) for i in ticks]
    crowded = len(labels) * max(map(len, labels)) > 40
    ax.set_xticks(ticks, labels, fontsize="small", rotation=90 if crowded else 0)
    ax.set_yticks(ticks, labels, fontsize="small")
    ax.set(xlabel="task", ylabel="task")
    return ax


def path(model: Any, ax: Axes | None = None) -> Axes:
    """Draw the validation error against `alpha` for each coupling that a model has tried.

    Parameters
    ----------
    model : fitted MultiTaskRidgeCV or MultiTaskKernelRidgeCV
        Or a pipeline that ends in one.
    ax : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    model = _holding(model, ("cv_errors_",), "a fitted MultiTaskRidgeCV or MultiTaskKernelRidgeCV")
    alphas = np.asarray(model.alphas_)
    ax = _axes(ax)
    for i, (label, errors) in enumerate(model.cv_errors_.items()):
        tried = np.isfinite(errors)
        style: dict[str, Any] = {"color": f"C{i % 10}", "ls": "-" if i < 10 else "--", "lw": 1}
        if label == model.best_label_:
            style |= {"lw": 2.5, "zorder": 3}
        ax.plot(alphas[tried], errors[tried], marker=".", ms=3, label=_text(label), **style)
    chosen = f"chosen: alpha = {model.alpha_:.3g}"
    ax.plot(model.alpha_, model.best_error_, "k*", ms=13, zorder=4, label=chosen)
    if alphas.min() > 0:
        ax.set_xscale("log")
    # Far from their minima the curves rise so high that they would flatten the comparison.
    minima = [np.nanmin(each) for each in model.cv_errors_.values() if np.isfinite(each).any()]
    span = max(3 * np.ptp(minima), 0.25 * min(minima))
    if 0 < span < ax.get_ylim()[1] - min(minima):
        ax.set_ylim(min(minima) - 0.05 * span, min(minima) + span)
    ax.set(xlabel="alpha", ylabel="validation mean squared error")
    ax.legend(fontsize="x-small")
    return ax


def _axes(ax: Any) -> Axes:
    try:
        from matplotlib.axes import Axes
    except ImportError:
        raise ImportError("pictures need matplotlib; run `pip install matplotlib`") from None
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, or None; got {type(ax).__name__}")
    return ax


def _text(value: object) -> str:
    """Return a user's name as a label that matplotlib does not take for a formula."""
    return str(value).replace("$", r"\$")


def _holding(model: Any, members: Sequence[str], what: str) -> Any:
    """Look inside searches and pipelines for the model that has `members`."""
    while not all(hasattr(model, member) for member in members):
        if hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif hasattr(model, "steps"):
            model = model.steps[-1][1]
        else:
            raise TypeError(f"model must be {what}; this {type(model).__name__} is not")
    return model


def _moving_mean(runs: FloatArray, window: int) -> FloatArray:
    if window == 1:
        return runs
    sums = runs.cumsum(axis=1)
    sums[:, window:] -= sums[:, :-window].copy()
    return sums / np.minimum(np.arange(1, runs.shape[1] + 1), window)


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
    style |= {record[side]: "never won" for record in answers for side in "ab"}
    style |= {winner: "won a duel" for _, winner in wins}
    style |= {arm.id: "failed" for arm in tuner.failed_arms}
    style |= {arm.id: "best so far" for arm in leaders(tuner, 1)}
    groups = {name: [arm for arm in style if style[arm] == name] for name in _STYLES}
    return wins, {name: arms for name, arms in groups.items() if arms}


def _range(tuner: Tuner, column: int) -> tuple[float, float, bool]:
    """Return the least and the greatest value of a weight, and whether its scale is logarithmic."""
    domain = tuner.domain
    if isinstance(domain, Box):
        return domain.low[column], domain.high[column], domain.log[column]
    if isinstance(domain, ShiftedBall):
        return 0, 2 * domain.radius, False
    return -1 if isinstance(domain, Sphere) else 0, 1, False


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
        low, high, log = _range(tuner, column)
        ends = np.log([low, high]) if log else np.array([low, high])
        ends = ends + np.ptp(ends) * np.array([-0.04, 0.14 if axis == "y" else 0.04])  # the legend
        settings = {
            "label": _text(tuner.domain.names[column]),
            "scale": "log" if log else "linear",
            "lim": np.exp(ends) if log else ends,
        }
        for key, value in settings.items():
            getattr(ax, f"set_{axis}{key}")(value)
    if len(columns) == 1:
        ax.set_xlabel("arm")
        ax.locator_params("x", integer=True)
    arrow = {"arrowstyle": "->", "color": "0.75", "lw": 0.6, "shrinkA": 3, "shrinkB": 5}
    for loser, winner in dict.fromkeys(wins):
        ax.annotate("", tuple(xy[winner]), tuple(xy[loser]), arrowprops=arrow, zorder=1)
    for name, arms in groups.items():
        (line,) = ax.plot(*xy[arms].T, label=name, **_STYLES[name])
        line.set_linestyle("none")


def _draw_parallel(
    ax: Axes, tuner: Tuner, points: FloatArray, columns: list[int], groups: dict[str, list[int]]
) -> None:
    heights = np.empty((len(points), len(columns)))
    names = []
    for x, column in enumerate(columns):
        low, high, log = _range(tuner, column)
        scale: Any = np.log if log else np.asarray
        heights[:, x] = (scale(points[:, column]) - scale(low)) / (scale(high) - scale(low))
        names.append(_text(tuner.domain.names[column]) + ("\n(log)" if log else ""))
        ax.plot([x, x], [0, 1], color="0.2", lw=0.8, zorder=1)
        if len(columns) <= _MAX_TICKS // 2:
            for y, value in ((-0.05, low), (1.05, high)):
                ax.text(x, y, f"{value:.3g}", ha="center", va="center", fontsize="small")
    for name, arms in groups.items():
        first, *_ = ax.plot(heights[arms].T, **_STYLES[name])
        first.set_label(name)
    ticks = range(0, len(names), -(-len(names) // _MAX_TICKS))
    slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    crowded = len(ticks) * max(len(name.removesuffix("\n(log)")) for name in names) > 60
    labels = [names[i].replace("\n", " ") if crowded else names[i] for i in ticks]
    ax.set_xticks(ticks, labels, **slant if crowded else {})
    ax.set(yticks=[], ylim=(-0.1, 1.2), ylabel="place in the weight's range")
    ax.spines[:].set_visible(False)
