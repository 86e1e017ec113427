"""Pictures of multi-task models."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from objadapt.plot._canvas import MAX_TICKS, as_label, axes_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
    ax = axes_for(ax)
    image = ax.imshow(similarity, cmap="RdBu_r", vmin=-1, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="similarity (cosine)")
    ticks = range(0, len(tasks), -(-len(tasks) // MAX_TICKS))
    labels = [as_label(tasks[i]) for i in ticks]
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
    ax = axes_for(ax)
    for i, (label, errors) in enumerate(model.cv_errors_.items()):
        tried = np.isfinite(errors)
        style: dict[str, Any] = {"color": f"C{i % 10}", "ls": "-" if i < 10 else "--", "lw": 1}
        if label == model.best_label_:
            style |= {"lw": 2.5, "zorder": 3}
        ax.plot(alphas[tried], errors[tried], marker=".", ms=3, label=as_label(label), **style)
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
