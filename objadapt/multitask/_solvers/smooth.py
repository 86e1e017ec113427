"""Minimise 2 Σ ω loss + alpha Tr(W A Wᵀ) for a differentiable loss.

The gradient is 2 Xᵀ(ω loss′) + 2 alpha W A. In kernel form it is 2 ω loss′ + 2 alpha C A.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from objadapt._utils.validation import FloatArray
from objadapt.losses import PointwiseLoss
from objadapt.losses.traits import curvatures, shortcuts
from objadapt.multitask._data import Data, Solution, divide
from objadapt.multitask._penalties import Penalty
from objadapt.multitask._solvers.choice import least_squares
from objadapt.multitask._solvers.matrix_free import gram_diagonals

SolverResult = tuple[Solution, bool]  # a solution, and whether it met the tolerance
LOOSE_TOL = 1e-6  # counts as met by a solver that rounding has stopped short of `tol`
_ARMIJO = 1e-4  # the share of its promised gain that a step must make; the customary value
_HALVINGS = 40  # of a Newton step: 1e-12 of it is below the objective's rounding
_POWER_STEPS = 30  # enough, since descent needs the largest curvature only within a factor of 2


@dataclass(frozen=True)
class PenalisedLoss:
    """What is minimised, and when to stop. `on_step` is called once a step."""

    data: Data
    loss: PointwiseLoss
    penalty: Penalty
    alpha: float
    centre: bool
    tol: float
    on_step: Callable[[], None]
    offset: float = 0.0  # the loss sees the predictions plus this
    metric: Penalty | None = None  # a matrix D for the penalty alpha Tr(D W A Wᵀ)

    def zero(self) -> Solution:
        """Return the functions that are 0 everywhere."""
        T = self.data.n_tasks
        return Solution(np.zeros((T, self.data.n_features)), np.zeros(T))

    def data_term(self, f: FloatArray) -> float:
        """Return 2 Σ ω loss at the predictions `f`."""
        values = self.loss.entry_values(self.data.y, f + self.offset)
        return 2 * float(np.sum(self.data.weight * values))

    def slopes(self, f: FloatArray) -> FloatArray:
        """Return each entry's loss′."""
        return self.loss.entry_gradients(self.data.y, f + self.offset)

    def product(self, first: FloatArray, second: FloatArray) -> float:
        """Return the penalty's inner product of two sets of coefficients."""
        lowered = second @ self.data.X if self.data.is_kernel else second
        return float(np.vdot(self.penalised(first), lowered))

    def penalised(self, coef: FloatArray) -> FloatArray:
        """Return alpha D W A."""
        coupled = self.alpha * self.penalty.apply(coef)
        return coupled if self.metric is None else self.metric.apply(coupled.T).T

    def gradient(self, coef: FloatArray, f: FloatArray) -> Solution:
        """Return the gradient at the coefficients that predict `f`."""
        return self.gradient_from(coef, self.slopes(f))

    def gradient_from(self, coef: FloatArray, slopes: FloatArray) -> Solution:
        """Return the gradient if the entries' losses have these `slopes`."""
        weighted = 2 * self.data.weight * slopes
        own = self.data.table(weighted) if self.data.is_kernel else self.data.scatter(weighted)
        return Solution(own + 2 * self.penalised(coef), self.data.per_task(weighted) * self.centre)

    def weighted_fit(self, y: FloatArray, weight: FloatArray, start: Solution | None) -> Solution:
        """Return the ridge fit to other targets, with ω multiplied by `weight`."""
        data = replace(self.data, y=y, weight=self.data.weight * weight)
        system = least_squares(data, self.centre)
        if self.metric is None:
            return system.solve(self.penalty, self.alpha, start)
        return system.solve_in_metric(self.penalty, self.alpha, self.metric, start)


def newton(objective: PenalisedLoss, start: Solution, max_iter: int) -> SolverResult:
    """Take Newton steps. Each is a weighted ridge fit, so the data must be `Entries`."""
    data, loss, now = objective.data, objective.loss, start
    f, damping = data.predict(now), 1.0
    # Where nothing is penalised, separable classes have no minimum: stop while digits are left.
    singular = objective.penalty.singular
    floor, tol = (1e-6, 100 * objective.tol) if singular else (1e-12, objective.tol)
    first = value = objective.data_term(f) + objective.product(now.coef, now.coef)
    for _ in range(max_iter):
        objective.on_step()
        g, h = objective.slopes(f), curvatures(loss, data.y, f + objective.offset)
        # Where the loss is straight, borrow from the parabola that reweighted least squares uses.
        h = np.where(h > 0, h, damping * np.abs(divide(g, data.y - f)))
        h = h.clip(min=floor * h.max() or 1.0)
        target = objective.weighted_fit(f - g / h, h, now)
        step = Solution(target.coef - now.coef, target.intercept - now.intercept)
        df = data.predict(step)
        W, dW = now.coef, step.coef
        held, cross, own = (objective.product(*pair) for pair in [(W, W), (W, dW), (dW, dW)])
        gain = float(np.sum(data.weight * h * df * df)) + own  # what the quadratic model promises
        if gain <= tol * max(abs(value), 1e-3 * abs(first)):
            return target, True
        for t in 0.5 ** np.arange(_HALVINGS):
            with np.errstate(over="ignore", invalid="ignore"):  # a long step is just refused
                tried = objective.data_term(f + t * df) + held + t * (2 * cross + t * own)
            if tried <= value - _ARMIJO * t * gain:
                break
        else:
            return now, gain <= LOOSE_TOL * abs(value)
        now = Solution(now.coef + t * step.coef, now.intercept + t * step.intercept)
        f, value = f + t * df, tried
        damping = max(damping / 10, 1e-6) if t == 1 else min(damping / t, 1.0)
    return now, False


def lbfgs(objective: PenalisedLoss, start: Solution, max_iter: int) -> SolverResult:
    """Run L-BFGS on explicit features, with each unknown scaled by its curvature."""
    data, typical = objective.data, shortcuts(objective.loss).typical_curvature
    on_features = 1.0 if objective.metric is None else objective.metric.diagonal()
    diagonal = objective.alpha * objective.penalty.diagonal()[:, None] * on_features
    diagonal = diagonal + typical * gram_diagonals(data)
    scale = divide(np.ones(1), np.sqrt(np.column_stack([diagonal, typical * data.task_weights])))
    unit = objective.data_term(np.zeros(data.y.shape)) or 1.0
    scale *= np.sqrt(unit)

    def unpacked(x: FloatArray) -> Solution:
        z = x.reshape(scale.shape) * scale
        return Solution(z[:, :-1], z[:, -1])

    def value_and_gradient(x: FloatArray) -> tuple[float, FloatArray]:
        at = unpacked(x)
        f = data.predict(at)
        value = objective.data_term(f) + objective.product(at.coef, at.coef)
        gradient = np.column_stack(objective.gradient(at.coef, f)) * scale
        return value / unit, gradient.ravel() / unit

    result = optimize.minimize(
        value_and_gradient,
        divide(np.column_stack([start.coef, start.intercept]), scale).ravel(),
        jac=True,
        method="L-BFGS-B",
        callback=lambda _: objective.on_step(),
        options={"maxiter": max_iter, "maxfun": 20 * max_iter, "ftol": 0, "gtol": objective.tol},
    )
    # The line search ends where the objective has no digits left to fall by.
    converged = np.abs(result.jac).max() <= max(objective.tol, LOOSE_TOL * (result.status != 1))
    return unpacked(result.x), converged


def gradient_descent(objective: PenalisedLoss, start: Solution, max_iter: int) -> SolverResult:
    """Run the lecture's iteration W ← W - γ ∇, with γ the inverse of the largest curvature."""
    data, now, zero = objective.data, start, objective.zero()
    gamma = 1 / (_largest_curvature(objective) or 1.0)
    goal = objective.tol * _length(objective.gradient(zero.coef, data.predict(zero)))
    for _ in range(max_iter):
        objective.on_step()
        gradient = objective.gradient(now.coef, data.predict(now))
        if _length(gradient) <= goal:
            return now, True
        now = Solution(now.coef - gamma * gradient.coef, now.intercept - gamma * gradient.intercept)
    return now, False


def _length(solution: Solution) -> float:
    return float(np.hypot(np.linalg.norm(solution.coef), np.linalg.norm(solution.intercept)))


def _largest_curvature(objective: PenalisedLoss) -> float:
    """Estimate it by power iteration."""
    data, rng = objective.data, np.random.default_rng(0)
    most = max(curvatures(objective.loss, data.y, f).max() for f in (data.y, 0 * data.y))
    v, size = Solution(*(rng.normal(size=part.shape) for part in objective.zero())), 0.0
    for _ in range(_POWER_STEPS):
        v = objective.gradient_from(v.coef, most * data.predict(v))
        size = _length(v)
        v = Solution(v.coef / (size or 1), v.intercept / (size or 1))
    return size
