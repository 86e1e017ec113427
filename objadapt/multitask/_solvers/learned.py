"""Learn A by alternating minimisation of loss + alpha Tr(A M) + gamma Tr(A⁻ᵖ), where M = WᵀW + εI.

For a given W the best A is κ M^(-1/(p+1)), with κ = (p gamma / alpha)^(1/(p+1)). The same optimum
is reached with M = W Wᵀ + εI and a d x d matrix in A's place. We alternate on the smaller side: on
the larger one M is singular, and its null space hardly moves from round to round.
"""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from scipy import linalg

from objadapt._utils.progress import progress_bar
from objadapt._utils.validation import FloatArray
from objadapt.multitask._data import Solution
from objadapt.multitask._moments import reflect
from objadapt.multitask._penalties import Blocks, LowRank, Unknown
from objadapt.multitask._solvers.grams import TaskGrams
from objadapt.multitask._solvers.linalg import solve_symmetric, warn_unconverged
from objadapt.multitask._solvers.system import System

_Fit = TypeVar("_Fit")

# ε as a share of M's largest eigenvalue: just above the rounding error of the smallest.
SMOOTHING = 1e-13
# Objectives closer than this are equal: the last digits of the smallest eigenvalues decide them.
_ROUNDING = 1e-11
_MEMORY = 8  # the rounds that Anderson's extrapolation uses, and that may pass without a gain
# A rough search moves to the features' side above this many unknowns, and below this much work.
_QUICK_UNKNOWNS, _QUICK_INVERSES = 200, 1e8


class Step(NamedTuple, Generic[_Fit]):
    """A minimiser for a fixed A, the part of the objective that A leaves alone, and WᵀW."""

    fit: _Fit
    loss: float
    gram: FloatArray


class _Round(NamedTuple, Generic[_Fit]):
    step: Step[_Fit]
    objective: float
    roots: FloatArray  # the eigenvalues of M^(1/(p+1)), which is κ A⁻¹ for the next round
    vectors: FloatArray
    eps: float


def kappa(unknown: Unknown, alpha: float) -> float:
    """Return the factor κ of the A-step."""
    return float((unknown.power * unknown.gamma / alpha) ** (1 / (unknown.power + 1)))


def eliminated_penalty(unknown: Unknown, alpha: float, roots: FloatArray) -> float:
    """Return both penalties at the best A, from the eigenvalues of M^(1/(p+1))."""
    p = unknown.power
    return float(alpha * kappa(unknown, alpha) * (1 + 1 / p) * np.sum(roots**p))


def alternate(
    w_step: Callable[[LowRank, _Fit], Step[_Fit]],
    first: Step[_Fit],
    unknown: Unknown,
    alpha: float,
    verbose: bool = False,
    larger_side: bool = False,
) -> tuple[_Fit, LowRank, list[float]]:
    """Return the last fit, the best A for it, and the objective after each round that lowered it.

    A round is taken from Anderson's extrapolation of the earlier ones if that does not raise the
    objective, and is otherwise plain. Lowering ε cannot raise it either.
    """
    k, least_eps = kappa(unknown, alpha), max(SMOOTHING**2 * np.trace(first.gram), 1e-200)

    def a_step(step: Step[_Fit], eps: float, smoothing: float) -> _Round[_Fit]:
        values, vectors = np.linalg.eigh(step.gram)
        values[values < SMOOTHING / 100 * values[-1]] = 0
        eps = max(min(eps, smoothing * values[-1]), least_eps)
        roots = (values + eps) ** (1 / (unknown.power + 1))
        return _Round(
            step, step.loss + eliminated_penalty(unknown, alpha, roots), roots, vectors, eps
        )

    def converge(now: _Round[_Fit], smoothing: float, tol: float) -> _Round[_Fit]:
        anderson, stalls = _Anderson(), 0
        while stalls < _MEMORY and next(rounds, None):
            bar.update()
            guess = anderson.extrapolated(now.roots, now.vectors)
            roots, vectors = guess or (now.roots, now.vectors)
            new = a_step(w_step(LowRank(vectors, k / roots, 0.0), now.step.fit), now.eps, smoothing)
            if not new.objective <= curve[-1] * (1 + _ROUNDING):
                if guess is None:  # a plain round can rise only by the W-step's own error
                    break
                anderson = _Anderson()
                continue
            now, stalls = new, 0 if new.objective < curve[-1] else stalls + 1
            if not stalls:
                curve.append(now.objective)
            if (
                anderson.record(
                    vectors * roots @ vectors.T, now.vectors * now.roots @ now.vectors.T
                )
                <= tol
            ):
                break
        return now

    stages, rounds = _stages(unknown, larger_side), iter(range(1, unknown.max_iter + 1))
    now = a_step(first, np.inf, stages[0][0])
    curve = [now.objective]
    with progress_bar(None, "learning the coupling", verbose, unit="round") as bar:
        for smoothing, tol in stages:
            now = a_step(now.step, now.eps, smoothing)
            curve[-1] = min(curve[-1], now.objective)
            now = converge(now, smoothing, tol)
    if next(rounds, None) is None:
        warn_unconverged("the search for the coupling", "raise Learned's max_iter or tol")
    return now.step.fit, LowRank(now.vectors, k / now.roots, 0.0), curve


def _stages(unknown: Unknown, larger_side: bool) -> list[tuple[float, float]]:
    """Return each stage's ε, as a share of M's largest eigenvalue, and its tolerance.

    Near the trace norm, singular values fall to 0, and with a tiny ε the others' directions would
    then be stuck. So ε is lowered step by step there, and on the larger side.
    """
    if larger_side:
        return [(1e-3, 10 * unknown.tol), (1e-6, unknown.tol)]
    shares = [10.0**-k for k in range(2, 13, 2) if unknown.power < 2]
    stages = [(share, max(1e-3 * share**0.5, unknown.tol)) for share in shares]
    return [*stages, (SMOOTHING, unknown.tol)]


class _Anderson:
    """Guesses the fixed point of a map of positive definite matrices from its last few values."""

    def __init__(self) -> None:
        self._outputs: list[FloatArray] = []
        self._changes: list[FloatArray] = []

    def record(self, given: FloatArray, returned: FloatArray) -> float:
        """Note one value of the map, and return the relative change that it made."""
        self._outputs = [*self._outputs[-_MEMORY:], returned]
        self._changes = [*self._changes[-_MEMORY:], (returned - given).ravel()]
        return float(np.linalg.norm(self._changes[-1]) / np.linalg.norm(given))

    def extrapolated(
        self, last_values: FloatArray, last_vectors: FloatArray
    ) -> tuple[FloatArray, FloatArray] | None:
        """Return the eigenvalues and eigenvectors of the guess, if there is one yet."""
        if len(self._outputs) < 2:
            return None
        differences = np.diff(self._changes, axis=0)
        products = differences @ differences.T
        # Damped, since nearly parallel differences would turn rounding errors into steps.
        products.flat[:: len(products) + 1] *= 1 + 1e-8
        mix = solve_symmetric(products, differences @ self._changes[-1])
        guess = self._outputs[-1] - np.tensordot(mix, np.diff(self._outputs, axis=0), 1)
        values, vectors = np.linalg.eigh(guess)
        # An eigenvalue that falls too far takes many rounds to recover.
        before = np.square(vectors.T @ last_vectors) @ last_values
        return np.maximum(values, before / 10), vectors


def learn_coupling(
    system: System,
    unknown: Unknown,
    alpha: float,
    *,
    mean_penalty: float = 0.0,
    start: Solution | None = None,
    verbose: bool = False,
) -> tuple[Solution, LowRank | Blocks, list[float]]:
    """Return W, A, and the objective after each round.

    With a shared mean m, A acts on the deviations from it, and m costs alpha mean_penalty |m|².
    """
    T, d = unknown.n_tasks, system.source.n_features
    basis = _TaskBasis(T, unknown.shared_mean, mean_penalty / T)
    fixed = Blocks.one_group(T, basis.mean_eigenvalue if unknown.shared_mean else 1.0)
    if alpha == 0 or basis.size == 0:
        return system.solve(fixed, alpha), fixed, []
    on_features = d < basis.size and not system.source.is_kernel
    # The tasks' side has no closed form for these, and may take thousands of steps a round.
    larger_side = unknown.rough and not on_features and isinstance(system, TaskGrams)
    larger_side = larger_side and T * d > _QUICK_UNKNOWNS and T * d**3 < _QUICK_INVERSES
    on_features = on_features or larger_side

    def measured(solution: Solution) -> Step[Solution]:
        W, lowered = solution.coef, system.lowered(solution.coef)
        loss = system.loss(solution)
        if unknown.shared_mean:
            loss += alpha * mean_penalty * W.mean(axis=0) @ lowered.mean(axis=0)
        W, lowered = basis.project(W), basis.project(lowered)
        return Step(solution, loss, W.T @ W if on_features else W @ lowered.T)

    def w_step(matrix: LowRank, last: Solution) -> Step[Solution]:
        if on_features:
            return measured(system.solve_in_metric(fixed, alpha, matrix, last))
        return measured(system.solve(basis.embed(matrix), alpha, last))

    first = measured(start or system.solve(fixed, alpha))
    solution, matrix, curve = alternate(w_step, first, unknown, alpha, verbose, larger_side)
    if larger_side:
        return solution, fixed, curve
    if on_features:
        vectors = linalg.svd(basis.project(solution.coef), full_matrices=False)[0]
        matrix = other_side(matrix, vectors, unknown)
    return solution, basis.embed(matrix), curve


def other_side(D: LowRank, vectors: FloatArray, unknown: Unknown) -> LowRank:
    """Return A, which has D's eigenvalues on W's other singular `vectors` (the leading first)."""
    at_zero = SMOOTHING ** (-1 / (unknown.power + 1)) * D.values[-1]
    return LowRank(vectors, D.values[::-1].copy(), max(at_zero, D.values[0]))


class _TaskBasis:
    """Orthonormal coordinates for the tasks' deviations from their mean, if that is shared."""

    def __init__(self, n_tasks: int, shared_mean: bool, mean_eigenvalue: float) -> None:
        self.shared_mean, self.mean_eigenvalue = shared_mean, mean_eigenvalue
        self.size = n_tasks - shared_mean
        self._mean = np.full(n_tasks, n_tasks**-0.5)
        v = self._mean + (np.arange(n_tasks) == 0)  # reflects the mean onto the first axis
        self._v = v * np.sqrt(2) / np.linalg.norm(v)

    def project(self, W: FloatArray) -> FloatArray:
        return reflect(W.T, self._v).T[1:] if self.shared_mean else W

    def embed(self, matrix: LowRank) -> LowRank:
        if not self.shared_mean:
            return matrix
        vectors = reflect(np.pad(matrix.vectors, [(1, 0), (0, 0)]).T, self._v).T
        values = np.append(matrix.values, self.mean_eigenvalue)
        return LowRank(np.column_stack([vectors, self._mean]), values, matrix.rest)
