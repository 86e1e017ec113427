"""From observations to a solution, by way of the intercept, the task weights and the coupling."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.multitask._data import Data, Solution, divide
from objadapt.multitask._moments import Moments, reflect
from objadapt.multitask._penalties import Penalty, Unknown
from objadapt.multitask._solvers.choice import least_squares
from objadapt.multitask._solvers.learned import learn_coupling
from objadapt.multitask._solvers.linalg import conjugate_gradients
from objadapt.multitask._solvers.system import System


class Fit(NamedTuple):
    """A solution, with the A that it was found for."""

    solution: Solution
    penalty: Penalty
    curve: list[float]  # the objective after each round, if A was learned
    inner: Solution  # the solution in the system's own coordinates, to start another from


class Problem:
    """Observations made ready for any coupling and alpha.

    The systems know a free intercept or none. A coupled one is made here, from a feature of ones.
    It starts from the pooled mean, which is taken off y, or else from an `offset` that the system
    adds to its scores. `mean_penalty` is `learn_coupling`'s.

    The features are multiplied by `scales`. With an `intercept_ratio`, they are centred too, and
    the intercept is coupled under that many times their penalty.
    """

    def __init__(
        self,
        source: Data | Moments,
        fit_intercept: bool | str,
        task_weight: str | None = None,
        *,
        system: Callable[[Data | Moments, bool], System] = least_squares,
        offset: float | None = None,
        mean_penalty: float = 0.0,
        scales: FloatArray | None = None,
        intercept_ratio: float | None = None,
    ) -> None:
        self._origin, self._scales, self._constant = np.zeros(source.n_features), scales, 1.0
        if intercept_ratio is not None:
            fit_intercept = "coupled" if intercept_ratio else True
            self._scales = np.ones(source.n_features) if scales is None else scales
        if intercept_ratio:
            self._origin, self._constant = source.pooled_x(), intercept_ratio**-0.5
        if self._scales is not None:
            source = source.scaled(self._origin, self._scales)
        self._source, self._mean_penalty, self.task_weight = source, mean_penalty, task_weight
        self._coupled, self._reflector = fit_intercept == "coupled", None
        if self._coupled:
            self._offset = source.pooled_y() if offset is None else offset
            source = source.with_constant(self._offset if offset is None else 0.0, self._constant)
        if task_weight == "mean":
            source = source.mean_weighted()
        if isinstance(source, Moments) and fit_intercept is not True:
            source, self._reflector = source.reflected()
        self.system = system(source, fit_intercept is True)

    def solve(
        self,
        coupling: Penalty | Unknown,
        alpha: float,
        start: Fit | None = None,
        verbose: bool = False,
    ) -> Fit:
        """Minimise the objective; an iterative method begins at `start`."""
        begin = start.inner if start else None
        if isinstance(coupling, Penalty):
            return self.finish(self.system.solve(coupling, alpha, begin), coupling)
        inner, penalty, curve = learn_coupling(
            self.system,
            coupling,
            alpha,
            mean_penalty=self._mean_penalty,
            start=begin,
            verbose=verbose,
        )
        return self.finish(inner, penalty)._replace(curve=curve)

    def finish(self, inner: Solution, penalty: Penalty) -> Fit:
        """Turn a solution of `system` into one for the original features."""
        coef, intercept = inner
        if self._reflector is not None:
            coef = reflect(coef, self._reflector)
        if self._coupled and self._source.is_kernel:
            intercept = self._offset + coef.sum(axis=1)
        elif self._coupled:
            coef, intercept = coef[:, :-1], self._offset + self._constant * coef[:, -1]
        elif self.system.centre and not self._source.task_weights.all():
            intercept = self._with_missing_intercepts(coef, intercept, penalty)
        if self._scales is not None:
            coef = coef * self._scales
            intercept = intercept - coef @ self._origin
        if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
            raise ValueError("the fit overflows float64; scale X, y or alpha nearer to 1")
        return Fit(Solution(np.ascontiguousarray(coef), intercept), penalty, [], inner)

    def _with_missing_intercepts(
        self, coef: FloatArray, intercept: FloatArray, penalty: Penalty
    ) -> FloatArray:
        """Give the tasks without data an intercept, which the objective leaves open.

        At the mean input, such a task lies as far from the overall level as the coupling suggests.
        """
        weights, slope = self._source.task_weights, coef @ self._source.pooled_x()
        empty = (weights == 0)[:, None]
        overall = weights @ (slope + intercept) / weights.sum()
        known = ~empty * (slope + intercept - overall)[:, None]
        rhs, diagonal = -penalty.apply(known) * empty, penalty.diagonal()[:, None]
        rhs[np.abs(rhs) <= 1e-12 * diagonal * np.abs(known).max()] = 0
        inferred = conjugate_gradients(
            lambda level: penalty.apply(level) * empty, rhs, lambda r: divide(r, diagonal)
        )
        return np.where(empty[:, 0], overall + inferred[:, 0] - slope, intercept)
