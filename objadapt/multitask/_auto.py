"""``alpha="auto"`` under any loss."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from objadapt._data.splits import cross_validation
from objadapt.losses import PointwiseLoss
from objadapt.losses.traits import traits, working_curvature
from objadapt.multitask._couplings import as_coupling
from objadapt.multitask._data import Data, Entries
from objadapt.multitask._folds import fold_rows, row_fold
from objadapt.multitask._inputs import Observed
from objadapt.multitask._problem import Fit
from objadapt.multitask._search import likeliest
from objadapt.multitask._selection import Scales
from objadapt.multitask._solvers import mixed

_ROUNDS = 6  # of Laplace's approximation; the penalties settle long before the fit does
_FARTHEST = 8.0  # of a working target from the fit under a link
_FOLDS = 4
_STEP = 10**0.5  # between two alphas
_REACH = 24  # steps


class Penalties(NamedTuple):
    """The three settings that name a model."""

    alpha: float
    coupling: Any
    intercept: bool | str


def has_likelihood(data: Data) -> bool:
    """Tell whether `by_likelihood` can choose."""
    if not isinstance(data, Entries) or data.is_kernel:
        return False
    enough = np.count_nonzero(data.counts) > 1 and data.counts.sum() > 2
    return bool(enough and mixed.fits(data.counts, data.n_features))


def by_likelihood(data: Entries, loss: PointwiseLoss, intercept: bool | str) -> Penalties:
    """Choose as `MultiTaskRidgeCV` does, for the parabola that follows the loss at the fit."""
    link, mode = traits(loss).link, intercept and "coupled"
    f = np.full(len(data.y), _level(data, loss))
    for _ in range(_ROUNDS):
        g, h = loss.entry_gradients(data.y, f), working_curvature(loss, data.y, f)
        h = np.maximum(h, np.abs(g) / _FARTHEST + 1e-300) if link else h
        working = replace(data, y=f - g / h, weight=data.weight * h)
        posterior, alpha, coupling = likeliest(working, data.counts, mode)
        before, f = f, working.predict(posterior.solution())
        if working.weight @ np.square(f - before) < 1e-3 * working.weight @ np.square(g / h):
            break
    return Penalties(alpha, coupling, mode)


def by_folds(
    observed: Observed, loss: PointwiseLoss, solver: Callable[[Data], Any], coupling: Any
) -> float:
    """Walk down the held-out loss from a strong penalty, each fit starting from the last."""
    data, penalty = observed.data, as_coupling(coupling)._penalty(observed.tasks)
    f = np.full(data.y.shape, _level(data, loss))
    scales = Scales.of(data, data.y.size, None)
    first = np.mean(working_curvature(loss, data.y, f)) * scales.task_weight * scales.features.sum()
    splits = cross_validation(fold_rows(observed, _FOLDS), data.X.shape[0])
    folds: list[Any] = [row_fold(data, *split) for split in splits if all(map(len, split))]
    folds = [fold for fold in folds if fold.train.task_weights.any()]
    problems, fits = [solver(fold.train) for fold in folds], list[Fit | None]([None] * len(folds))
    best, least, failures = 1.0, np.inf, 0
    for alpha in 10 * (first or 1.0) * _STEP ** -np.arange(_REACH if folds else 0.0):
        error = 0.0
        for i, test in enumerate(fold.test for fold in folds):
            fit = fits[i] = problems[i].solve(penalty, alpha, fits[i])
            error += np.sum(test.weight * loss.entry_values(test.y, test.predict(fit.solution)))
        if error < least - 1e-4 * abs(error):
            best, least, failures = float(alpha), error, 0
        elif (failures := failures + 1) >= (2 if alpha < first / _STEP**6 else 4):
            break
    return best


def _level(data: Data, loss: PointwiseLoss) -> float:
    link = traits(loss).link
    return float(link(data.pooled_y()) if link else np.median(data.y))
