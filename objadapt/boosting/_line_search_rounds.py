"""Rounds of boosting in which every step is line-searched."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.boosting._algorithm2 import Round
from objadapt.boosting._objective import ROUNDING, WeightedLoss
from objadapt.boosting._weak import Leaves, WeakFit
from objadapt.boosting.trees.learner import spread

_NEGLIGIBLE = 1e-10  # of the residual: a smaller h is rounding, which a search would blow up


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
        if objective.quadratic and leaves:  # the leaves' means are already the best
            steps = np.full((len(F), 1), learning_rate / objective.scale)
            update = steps * values
        elif objective.pointwise and leaves:
            steps = learning_rate * leaf_search.best_steps(F, leaves)
            update = spread(steps * leaves.values, leaves)
        else:
            real = (abs(values).max(axis=1) > _NEGLIGIBLE * abs(R).max(axis=1))[:, None]
            steps = learning_rate * real * objective.best_output_steps(F, real * values)
            update = steps * values
        update += F
        moves = [Round(0, h.scaled(steps), 1.0, update)]
        for i, f in enumerate(free_elements, start=1):
            step = _element_step(objective, F, R, f)
            moves.append(Round(i, None, step, F + step * f))
        best = min(moves, key=lambda r: objective.value(r.scores)) if moves[1:] else moves[0]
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
        self.guess = np.full(len(objective.y), 1 / objective.scale)

    def best_steps(self, F: FloatArray, leaves: Leaves) -> FloatArray:
        """Return the steps, of shape (n_outputs, n_leaves)."""
        values, size = leaves.values, abs(leaves.values)
        # Residuals that cancel, as at a quantile, leave only rounding, which has no direction.
        values = np.where(size > ROUNDING * size.max(axis=1, keepdims=True), values, 0)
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
                limit=self.objective.largest_step / np.maximum(abs(values.ravel()), 1e-300),
                curvature=self.penalty * values.ravel() ** 2 if self.penalty else None,
            )
            .reshape(values.shape)
        )
        typical = np.sort(steps)[:, len(sizes) // 2]
        self.guess = np.where(typical > 0, typical, self.guess)
        return steps
