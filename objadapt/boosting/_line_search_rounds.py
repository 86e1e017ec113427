"""Rounds of boosting in which every step is line-searched."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from objadapt._core.tasks.grams import group_by_task
from objadapt._core.trees.rounds import add_leaves
from objadapt._utils.validation import FloatArray
from objadapt.boosting._algorithm2 import Round
from objadapt.boosting._objective import ROUNDING, WeightedLoss
from objadapt.boosting._weak import WeakFit
from objadapt.boosting.trees.learner import with_leaves_for

_NEGLIGIBLE = 1e-10  # of the residual: a smaller h is rounding, which a search would blow up
_FAR = 0.25  # the distances' part in choosing splits; more of it fits the noise


def searched_rounds(
    objective: WeightedLoss,
    fit: Callable[[FloatArray], WeakFit],
    F: FloatArray,
    free_elements: Sequence[FloatArray],
    learning_rate: float,
    alpha: float,
    trees: bool,
) -> Iterator[Round]:
    """Yield rounds from the scores `F`, which they may overwrite, without end.

    A round fits h to the residual, searches for its best multiple and shrinks that. If a step
    along one of the `free_elements` lowers the objective more, it takes that instead.
    """
    leaf_search = _LeafSearch(objective, alpha)
    while True:
        R = objective.residual(F)
        if trees and objective.saturates:
            h = with_leaves_for(
                fit(_with_distances(objective, F, R)), R, objective.row_weight, alpha
            )
        else:
            h = fit(R)
        if h.leaf is not None and objective.quadratic:  # the leaves' means are already the best
            steps = np.full((len(F), 1), learning_rate / objective.scale)
        elif h.leaf is not None and objective.pointwise:
            steps = learning_rate * leaf_search.best_steps(F, h.values, h.leaf)
        else:
            values = h.on_rows()
            real = (abs(values).max(axis=1) > _NEGLIGIBLE * abs(R).max(axis=1))[:, None]
            steps = learning_rate * real * objective.best_output_steps(F, real * values)
        if h.leaf is None:
            update = steps * h.values + F
        else:
            update = F.copy() if free_elements else F
            add_leaves(update, np.ascontiguousarray(steps * h.values), h.leaf, objective.crew())
        moves = [Round(0, h.hypothesis.scaled(steps), 1.0, update)]
        for i, f in enumerate(free_elements, start=1):
            step = _element_step(objective, F, R, f)
            moves.append(Round(i, None, step, F + step * f))
        best = min(moves, key=lambda r: objective.value(r.scores)) if moves[1:] else moves[0]
        F = best.scores
        yield best


def _with_distances(objective: WeightedLoss, F: FloatArray, R: FloatArray) -> FloatArray:
    """Return what to split on, where the residual says on which side a target is, but not how far.

    Rows far below an upper quantile all have one residual, so no tree would tell them apart.
    """
    gap = np.nan_to_num(objective.y - F)
    sample = slice(None, None, gap.shape[1] // 1000 + 1)
    gap -= np.median(gap[:, sample], axis=1, keepdims=True)
    typical = np.median(abs(gap[:, sample]), axis=1, keepdims=True)
    gap /= np.where(typical > 0, 3 * typical, np.inf)
    return R + _FAR * R[:, sample].std(axis=1, keepdims=True) * gap.clip(-1, 1)


def _element_step(objective: WeightedLoss, F: FloatArray, R: FloatArray, f: FloatArray) -> float:
    weighted = f * objective.row_weight
    size = np.vdot(weighted, f)
    projection = np.vdot(weighted, R) / size if size else 0.0
    return projection * objective.best_step(F, projection * f, 1 / objective.scale)


class _LeafSearch:
    """Finds a step for each output and leaf of a tree, as in Friedman's TreeBoost.

    One step for the whole tree can be stuck at 0 for good, when many targets lie on a kink.
    """

    def __init__(self, objective: WeightedLoss, alpha: float) -> None:
        self.objective, self.penalty = objective, alpha * objective.scale
        self.guess = np.full(len(objective.y), 1 / objective.scale)

    def best_steps(self, F: FloatArray, values: FloatArray, leaf: Any) -> FloatArray:
        """Return the multiples of `values`, of shape (n_outputs, n_leaves)."""
        size = abs(values)
        # Residuals that cancel, as at a quantile, leave only rounding, which has no direction.
        values = np.where(size > ROUNDING * size.max(axis=1, keepdims=True), values, 0)
        first, order = group_by_task(leaf.astype(np.intp), values.shape[1])
        sizes, starts = np.diff(first), np.zeros(values.size + 1, np.intp)
        starts[1:] = (first[1:] + np.arange(0, F.size, F.shape[1])[:, None]).ravel()
        steps = (
            self.objective.reordered(order)
            .best_steps(
                F.take(order, axis=1),
                values.repeat(sizes, axis=1),
                starts,
                self.guess.repeat(len(sizes)),
                limit=self.objective.largest_step / np.maximum(abs(values.ravel()), 1e-300),
                curvature=self.penalty * values.ravel() ** 2 if self.penalty else None,
                wary=self.objective.may_level_off,
            )
            .reshape(values.shape)
        )
        typical = np.sort(steps)[:, len(sizes) // 2]
        self.guess = np.where(typical > 0, typical, self.guess)
        return steps
