"""Preconditioned L-BFGS for ½|W|² + loss(W), on coefficients in stripes.

The two-loop recursion is done on inner products, so that a direction takes a fixed few passes over
the vectors. Threads share each pass by stripes, and sums over stripes are always taken in order.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from objadapt._core.rankers.stripes import combine
from objadapt._utils.parallel import Team
from objadapt._utils.validation import FloatArray
from objadapt.multilabel._design import Array
from objadapt.multilabel._objective import MarginLoss

_FIRST_STEP = 1 / 3  # the gradient leans on the positives, which bend more than a label's mean
_ROUGH = 5e-3  # with a looser tolerance, a second step would double the cost of a warm start
_NOTHING = 1e-24  # of the objective at the start
_ARMIJO = 1e-4
_MOST_BACKTRACKS = 30
_CURVATURE_SETTLED = 0.02  # after a relative decrease under this, the preconditioner is kept


class Minimum(NamedTuple):
    """Where the solver stopped. `coef` is one of the vectors that it was lent."""

    coef: Array
    objective: float
    n_iter: int
    converged: bool


class _Trial(NamedTuple):
    point: Array
    penalty: float  # ½|point|²


def count_vectors(memory: int) -> int:
    """Return how many work vectors `Lbfgs` needs to remember `memory` steps."""
    return 2 * memory + 4


class Lbfgs:
    """One run of the solver, from ``vectors[0]``. The other `vectors` are work space."""

    def __init__(self, loss: MarginLoss, vectors: Sequence[Array], team: Team) -> None:
        self._loss, self._team = loss, team
        self._x, self._gradient, *self._free = vectors
        self._memory = (len(vectors) - count_vectors(0)) // 2
        self._steps: list[Array] = []  # s, oldest first
        self._changes: list[Array] = []  # y, the change of the gradient over each step
        self._sy = np.zeros((0, 0))  # the upper triangle of SᵀY

    def minimise(self, tol: float, max_iter: int, bar: Any) -> Minimum:
        """Descend until two steps in a row (one, if rough) gain under `tol` of the objective."""
        value = self._sum(partial(combine, self._x, [], [], [self._x]), 1)[0] / 2
        value += self._loss.value(self._x, refresh=True)
        if not np.isfinite(value):
            return Minimum(self._x, value, 0, False)
        step, gain, small_gains, first = None, 1.0, 0, value
        enough = 1 if tol > _ROUGH else 2
        for n_iter in range(1, max_iter + 1):
            step, slope, trial = self._direction(self._learn(step))
            if not slope < 0:
                return Minimum(self._x, value, n_iter, slope == 0)
            refresh = gain > _CURVATURE_SETTLED
            before, value = value, self._search(step, slope, trial, value, refresh)
            if np.isnan(value):
                return Minimum(self._x, before, n_iter, -slope <= tol * before)
            bar.update()
            if value <= _NOTHING * first:  # as without any positive; it would go on until underflow
                return Minimum(self._x, value, n_iter, True)
            gain = (before - value) / before
            small_gains = small_gains + 1 if gain <= tol else 0
            if small_gains == enough:
                break
        return Minimum(self._x, value, n_iter, small_gains == enough)

    def _learn(self, step: Array | None) -> FloatArray:
        """Find the gradient g at x, remember the `step` that led there, and return Sᵀg."""
        if step is None:
            self._loss.gradient(self._gradient)
            self._gradient += self._x
            return np.empty(0)
        if len(self._steps) == self._memory:
            self._free += self._steps.pop(0), self._changes.pop(0)
            self._sy = self._sy[1:, 1:]
        change, gradient, steps = self._gradient, self._free.pop(), [*self._steps, step]
        self._loss.gradient(gradient)

        def sweep(start: int, stop: int) -> FloatArray:
            sg = combine(gradient, [1, 1], [gradient, self._x], steps, start, stop)
            return np.hstack([sg, combine(change, [1, -1], [gradient, change], steps, start, stop)])

        sg, sy = self._sum(sweep, 3 + len(steps)).reshape(2, -1)
        self._gradient = gradient
        if not sy[-1] > 0:  # the objective is strictly convex, so the step was lost in rounding
            self._free += step, change
            return sg[:-1]
        grown = np.zeros((len(steps), len(steps)))
        grown[:-1, :-1], grown[:, -1] = self._sy, sy
        self._steps, self._changes, self._sy = steps, [*self._changes, change], grown
        return sg

    def _direction(self, sg: FloatArray) -> tuple[Array, float, _Trial]:
        """Return the quasi-Newton step, the objective's slope along it, and where it leads."""
        step, gradient, changes = self._free.pop(), self._gradient, self._changes
        preconditioner = self._loss.preconditioner
        alpha = np.linalg.solve(self._sy, sg) if changes else sg

        def sweep(start: int, stop: int) -> FloatArray:
            combine(step, [1, *-alpha], [gradient, *changes], [], start, stop)
            preconditioner.apply(step, start, stop)
            norms = [preconditioner.norms(newest, start, stop) for newest in changes[-1:]]
            return np.column_stack([combine(step, [], [], changes, start, stop), *norms])

        sums = self._sum(sweep, 3 * preconditioner.cost / step.size)
        gamma, delta = _FIRST_STEP, alpha
        if changes:
            gamma = self._sy[-1, -1] / sums[-1] if sums[-1] > 0 else _FIRST_STEP
            delta = np.linalg.solve(self._sy.T, self._sy.diagonal() * alpha - gamma * sums[:-1])
        slope, trial = self._aim(step, [-gamma, *-delta], [step, *self._steps], self._free.pop())
        return step, slope, trial

    def _aim(
        self, step: Array, factors: list[float], vectors: list[Array], point: Array
    ) -> tuple[float, _Trial]:
        """Set `step` to a combination and `point` to x + step. Return the slope, and that trial."""

        def sweep(start: int, stop: int) -> FloatArray:
            slopes = combine(step, factors, vectors, [self._gradient], start, stop)
            return np.hstack(
                [slopes, combine(point, [1, 1], [self._x, step], [point], start, stop)]
            )

        slope, norm = self._sum(sweep, len(vectors) + 4).tolist()
        return slope, _Trial(point, norm / 2)

    def _search(
        self, step: Array, slope: float, trial: _Trial, value: float, refresh: bool
    ) -> float:
        """Shorten `step` in place until it descends, take it, and return the objective or NaN."""
        rounding = 4 * float(np.finfo(step.dtype).eps) * value
        for _ in range(_MOST_BACKTRACKS):
            reached = trial.penalty + self._loss.value(trial.point, refresh=refresh)
            if reached <= value + _ARMIJO * slope + rounding:
                self._free.append(self._x)
                self._x = trial.point
                return reached
            # The bottom of the parabola through what we know.
            lowest = -slope / (2 * (reached - value - slope))
            factor = min(lowest, 0.5) if lowest > 0.1 else 0.1
            slope, trial = slope * factor, self._aim(step, [factor], [step], trial.point)[1]
        return np.nan

    def _sum(self, sweep: Callable[[int, int], FloatArray], passes: float) -> FloatArray:
        parts = self._team.share(sweep, len(self._x), 2 * passes * self._x.size)
        return np.concatenate(parts).sum(axis=0)
