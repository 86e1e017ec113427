"""Rounds of boosting in which every step is line-searched."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from objadapt._core.shared.losses import LOGISTIC, SQUARED
from objadapt._utils.validation import FloatArray
from objadapt.boosting._algorithm2 import Round
from objadapt.boosting._objective import WeightedLoss
from objadapt.boosting._weak import Leaves, WeakFit
from objadapt.boosting.trees.learner import spread

# A leaf with a single label has no best value. This is the limit of Newton's step there.
_LARGEST_LOG_ODDS = 1.0


def searched_rounds(
    objective: WeightedLoss,
    fit: Callable[[FloatArray], WeakFit],
    F: FloatArray,
    free_elements: Sequence[FloatArray],
    learning_rate: float,
    alpha: float,
) -> Iterator[Round]:
    """Yield rounds from the scores `F`, without end.

    A round fits h to the residual, searches for its best multiple and shrinks that. If a step
    along one of the `free_elements` lowers the objective more, it takes that instead.
    """
    leaf_search = _LeafSearch(objective, alpha)
    while True:
        R = objective.residual(F)
        h, values, leaves = fit(R)
        if objective.is_only(SQUARED) and leaves:  # the leaves' means are already the best
            steps = np.full((len(F), 1), learning_rate / objective.scale)
            update = steps * values
        elif objective.pointwise and leaves:
            steps = learning_rate * leaf_search.best_steps(F, leaves)
            update = spread(steps * leaves.values, leaves)
        else:
            # If h explains nothing it is only rounding, which a search would blow up.
            real = (abs(values).max(axis=1) > 1e-10 * abs(R).max(axis=1))[:, None]
            steps = learning_rate * real * objective.best_output_steps(F, real * values)
            update = steps * values
        update += F
        offers = [Round(0, h.scaled(steps), 1.0, update)]
        for i, f in enumerate(free_elements, start=1):
            step = _element_step(objective, F, R, f)
            offers.append(Round(i, None, step, F + step * f))
        best = min(offers, key=lambda r: objective.value(r.scores)) if offers[1:] else offers[0]
        F = best.scores
        yield best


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
        self.largest = _LARGEST_LOG_ODDS if objective.is_only(LOGISTIC) else np.inf
        self.guess = np.full(len(objective.y), 1 / objective.scale)

    def best_steps(self, F: FloatArray, leaves: Leaves) -> FloatArray:
        """Return the steps, of shape (n_outputs, n_leaves)."""
        values = leaves.values
        # Residuals that cancel, as at a quantile, leave only rounding, which has no direction.
        values = np.where(abs(values) > 1e-12 * abs(values).max(axis=1, keepdims=True), values, 0)
        sizes = np.diff(leaves.starts)
        starts = np.zeros(values.size + 1, np.intp)
        starts[1:] = (leaves.starts[1:] + np.arange(0, F.size, F.shape[1])[:, None]).ravel()
        steps = (
            self.objective.reordered(leaves.order)
            .best_steps(
                F.take(leaves.order, axis=1),
                values.repeat(sizes, axis=1),
                starts,
                self.guess.repeat(len(sizes)),
                limit=self.largest / np.maximum(abs(values.ravel()), 1e-300),
                curvature=self.penalty * values.ravel() ** 2 if self.penalty else None,
            )
            .reshape(values.shape)
        )
        typical = np.sort(steps)[:, len(sizes) // 2]
        self.guess = np.where(typical > 0, typical, self.guess)
        return steps
