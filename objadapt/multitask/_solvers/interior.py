"""An interior-point method for losses that have a `DualBox`: absolute, quantile and Huber.

Each is max (u r - κu²/2) over low ≤ u ≤ high, with r = y - f. At the optimum alpha W A = Xᵀ(ω u)
and r = κu + a - b, where the multipliers a and b vanish unless u is at `high` or at `low`. A Newton
step on these conditions is a weighted ridge fit, so every coupling, kernel and intercept is served.
"""

from typing import NamedTuple

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.losses.traits import DualBox
from objadapt.multitask._data import Entries, Solution
from objadapt.multitask._solvers.smooth import LOOSE_TOL, PenalisedLoss, SolverResult

_TO_BOUNDARY = 0.995  # the share of the way that a step goes, so that the point stays inside
_LEAST_CENTRING = 1e-4  # of the gap; aiming lower makes the next step's weights too unequal


class _Point(NamedTuple):
    """Four positive arrays: p = high - u and q = u - low, and their multipliers."""

    p: FloatArray
    q: FloatArray
    a: FloatArray
    b: FloatArray

    def moved(self, step: "_Point", length: float) -> "_Point":
        return _Point(*(now + length * change for now, change in zip(self, step, strict=True)))

    def longest(self, step: "_Point") -> float:
        """Return the longest step that stays inside the box, or 2."""
        rates = [(-change / now).max() for now, change in zip(self, step, strict=True)]
        return 1 / max(0.5, *rates)

    def gap(self, weight: FloatArray) -> float:
        return 2 * float(weight @ (self.a * self.p + self.b * self.q))


def interior_point(objective: PenalisedLoss, box: DualBox, max_iter: int) -> SolverResult:
    """Run Mehrotra's predictor and corrector until the duality gap closes. Needs `Entries`."""
    data, half = objective.data, (box.high - box.low) / 2
    level = data.per_entry(data.task_means(data.y)) if objective.centre else 0.0
    spread = np.abs(data.y - level).mean() or 1.0
    now = objective.weighted_fit(data.y, np.full(1, 1 / (spread / half + box.kappa)), None)
    r = data.y - data.predict(now)
    slack = max(np.abs(r).mean(), 1e-3 * spread)
    middle = np.full(len(r), half)
    point = _Point(middle, middle, r.clip(min=0) + slack, slack - r.clip(max=0))

    def direction(for_a: FloatArray | float, for_b: FloatArray | float) -> tuple[Solution, _Point]:
        """Return the Newton step towards a p = `for_a` and b q = `for_b`."""
        p, q, a, b = point
        u, theta = box.low + q, a / p + b / q
        z = data.y - for_a / p + for_b / q + theta * u
        fit = objective.weighted_fit(z, 1 / (theta + box.kappa), now)
        du = (z - data.predict(fit)) / (theta + box.kappa) - u
        return fit, _Point(-du, du, (for_a + a * du) / p - a, (for_b - b * du) / q - b)

    best, least, stalls, error, infeasible = now, np.inf, 0, np.inf, 1.0
    floor = 1e-6 * point.gap(data.weight)  # for an objective that reaches 0
    for _ in range(max_iter):
        objective.on_step()
        gap, trial = point.gap(data.weight), direction(0.0, 0.0)[1]
        shrink = point.moved(trial, min(point.longest(trial), 1)).gap(data.weight) / gap
        mu = max(shrink**3, _LEAST_CENTRING) * gap / (4 * data.weight.sum())
        fit, step = direction(mu - trial.a * trial.p, mu - trial.b * trial.q)
        length = min(_TO_BOUNDARY * point.longest(step), 1)
        point, infeasible = point.moved(step, length), infeasible * (1 - length)
        now = Solution(*(old + length * (new - old) for old, new in zip(now, fit, strict=True)))
        value = objective.data_term(data.predict(now)) + objective.product(now.coef, now.coef)
        if value <= least * (1 + 1e-14):
            best, least, stalls = now, value, 0
        elif error < LOOSE_TOL and (stalls := stalls + 1) > 2:  # rounding has taken over
            break
        error = max(point.gap(data.weight) / max(least, floor), infeasible)
        if error <= objective.tol / 100:  # W is less exact than the objective
            break
    return best, error <= max(objective.tol, LOOSE_TOL)


def with_middle_intercepts(data: Entries, box: DualBox, solution: Solution) -> Solution:
    """Where a whole interval of intercepts is optimal, as for an even median, take its middle."""
    r = data.y - data.predict(solution)
    room = np.full((2, data.n_tasks), np.inf)  # how far down, and up, the loss stays straight
    np.minimum.at(room, ((r > 0).astype(np.intp), data.task), np.abs(r) - box.kappa * box.high)
    slope = data.task_means(np.where(r > 0, box.high, box.low)) / (box.high - box.low)
    flat = (np.abs(slope) < 1e-12) & np.isfinite(room).all(axis=0) & (room.sum(axis=0) > 0)
    intercept = solution.intercept.copy()
    intercept[flat] += (room[1, flat] - room[0, flat]) / 2
    return Solution(solution.coef, intercept)
