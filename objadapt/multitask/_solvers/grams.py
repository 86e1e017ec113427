"""Tasks with their own rows, from each one's Gram matrix: G_t w_t + alpha Σ_s A_ts w_s = b_t."""

from functools import cached_property
from typing import Any

import numpy as np

from objadapt._core.tasks import grams
from objadapt._utils.validation import FloatArray
from objadapt.multitask._data import Solution
from objadapt.multitask._moments import Moments, times
from objadapt.multitask._penalties import Blocks, Penalty
from objadapt.multitask._solvers.linalg import (
    check_no_overflow,
    conjugate_gradients,
    solve_symmetric,
    spectrum,
)
from objadapt.multitask._solvers.system import System, with_intercept

# Up to this many features the compiled sweep beats LAPACK, which has a high cost a call.
_SWEEP_FEATURES = 96
_SWEEP_WORK = 1 << 30  # multiplications a call, so that Ctrl-C is answered soon
# Above this bound on the condition number, a solution gets a step of refinement.
_REFINE_ABOVE = 1e4
# Up to this many unknowns, one Cholesky factor beats conjugate gradients.
_DIRECT_UNKNOWNS = 600
_CACHED_VALUES = 1 << 21  # 16 MB of inverses are kept for other couplings at the same alpha


def invert_blocks(gram: FloatArray, scale: FloatArray, metric: FloatArray) -> FloatArray:
    """Return R_t = (G_t + scale_t D)⁻¹ for each task; a pseudo-inverse where it is singular."""
    T, d, _ = gram.shape
    inverse, left = np.empty((T, d, d)), list(range(T))
    if d <= _SWEEP_FEATURES and scale.all():
        step, left = _SWEEP_WORK // (d + 8) ** 3, []
        for first in range(0, T, step):
            part = slice(first, first + step)
            failed = grams.invert_shifted(gram[part], scale[part], metric, inverse[part])
            left += [first + t for t in failed]
    for t in left:
        inverse[t] = solve_symmetric(
            gram[t] + scale[t] * metric, np.eye(d), singular=not scale[t]
        ).T
    return inverse


class Inverses:
    """R_t = (G_t + scale_t D)⁻¹, and what else the closed form needs that A's mean leaves alone."""

    def __init__(self, gram: FloatArray, scale: FloatArray, metric: FloatArray) -> None:
        self.gram, self.scale, self.metric = gram, scale, metric
        self.R = invert_blocks(gram, scale, metric)
        # Explicit inverses lose digits with the condition number, which this bounds.
        traces = np.einsum("tjj,tjj->t", gram, self.R) + scale * np.einsum(
            "jj,tjj->t", metric, self.R
        )
        self.accurate = bool(scale.all() and traces.max() < _REFINE_ABOVE)

    @cached_property
    def mean_product(self) -> FloatArray:
        """The mean of R_t G_t. R_t is symmetric, so the whole sum is one product."""
        T, d, _ = self.gram.shape
        return self.R.reshape(-1, d).T @ self.gram.reshape(-1, d) / T


def solve_grouped(inverses: Inverses, rhs: FloatArray, penalty: Blocks, alpha: float) -> FloatArray:
    """Solve in closed form when tasks meet only through their group's mean m.

    With λ = alpha spread and ρ = 1 - common / spread, w_t = R_t (b_t + ρ λ D m). Averaging that
    over the group gives ((1 - ρ) I + ρ mean R_t G_t) m = mean R_t b_t.
    """
    (T, d), R, gram, metric = rhs.shape, inverses.R, inverses.gram, inverses.metric
    rho, coupled = 1 - penalty.common / penalty.spread, alpha > 0 and not penalty.uncoupled
    if coupled:
        one_group = len(rho) == 1
        products = inverses.mean_product if one_group else penalty.means((R @ gram).reshape(T, -1))
        identity = np.multiply.outer(penalty.common / penalty.spread, np.eye(d))
        # A cluster with a free mean may leave some of it undetermined.
        equations = identity + rho[:, None, None] * products.reshape(-1, d, d)
        to_mean = _inverse(equations, singular=penalty.singular and not one_group)

    def solve(b: FloatArray) -> FloatArray:
        alone = times(R, b)
        if not coupled:
            return alone
        pull = rho[:, None] * times(to_mean, penalty.means(alone)) @ metric
        return alone + times(R, inverses.scale[:, None] * pull[penalty.group])

    W = solve(rhs)
    if inverses.accurate and penalty.common.all():
        return W
    return W + solve(rhs - times(gram, W) - alpha * penalty.apply(W) @ metric)  # refinement


def _inverse(matrices: FloatArray, singular: bool) -> Any:
    try:
        return np.linalg.pinv(matrices, 1e-11) if singular else np.linalg.inv(matrices)
    except np.linalg.LinAlgError:
        return np.linalg.pinv(matrices)


def solve_directly(gram: FloatArray, rhs: FloatArray, penalty: Penalty, alpha: float) -> FloatArray:
    """Solve blockdiag(G_t) + alpha A ⊗ I as one system."""
    T, d = rhs.shape
    system = np.zeros((T, d, T, d))
    system[:, np.arange(d), :, np.arange(d)] = alpha * penalty.dense()
    system[np.arange(T), :, np.arange(T), :] += gram
    return solve_symmetric(system.reshape(T * d, -1), rhs.ravel(), singular=not alpha).reshape(T, d)


def solve_iteratively(
    gram: FloatArray, rhs: FloatArray, penalty: Penalty, alpha: float, start: FloatArray | None
) -> FloatArray:
    """Solve the same system by conjugate gradients, preconditioned by its diagonal blocks."""
    R = invert_blocks(gram, alpha * penalty.diagonal(), np.eye(rhs.shape[1]))
    return conjugate_gradients(
        lambda W: times(gram, W) + alpha * penalty.apply(W), rhs, lambda r: times(R, r), start
    )


class TaskGrams(System):
    """The primal form for a mask or per-task rows, from cached statistics."""

    def __init__(self, source: Moments, centre: bool) -> None:
        super().__init__(source, centre)
        gram, self.rhs = source.normal_equations(centre)
        self.gram = np.ascontiguousarray(gram)
        check_no_overflow(np.einsum("tjj->j", self.gram))
        self._inverses: dict[float, Inverses] = {}

    @cached_property
    def _completed(self) -> FloatArray:
        """G_t with curvature added where no task has any, which pins those coefficients to 0.

        A singular A needs this for collinear features, such as a full set of dummies.
        """
        mean = self.gram.mean(axis=0)
        values, vectors = spectrum(mean)
        null = vectors[:, values <= 0]
        if not null.size:
            return self.gram
        size = np.square(null).T @ mean.diagonal()
        least = mean.diagonal()[mean.diagonal() > 0].min(initial=1)
        return self.gram + (null * size.clip(min=least)) @ null.T

    def solve(self, penalty: Penalty, alpha: float, start: Solution | None = None) -> Solution:
        gram = self._completed if penalty.singular else self.gram
        if isinstance(penalty, Blocks):
            coef = solve_grouped(self._inverted(gram, penalty, alpha), self.rhs, penalty, alpha)
        elif self.rhs.size <= _DIRECT_UNKNOWNS:
            coef = solve_directly(gram, self.rhs, penalty, alpha)
        else:
            coef = solve_iteratively(gram, self.rhs, penalty, alpha, start.coef if start else None)
        return with_intercept(self.source, coef, self.centre)

    def solve_in_metric(
        self, penalty: Penalty, alpha: float, metric: Penalty, start: Solution | None = None
    ) -> Solution:
        assert isinstance(penalty, Blocks)
        gram = self._completed if penalty.singular else self.gram
        inverses = Inverses(gram, alpha * penalty.spread[penalty.group], metric.dense())
        return with_intercept(
            self.source, solve_grouped(inverses, self.rhs, penalty, alpha), self.centre
        )

    def _inverted(self, gram: FloatArray, penalty: Blocks, alpha: float) -> Inverses:
        """Invert the blocks, and keep a few: a search tries many strengths at each alpha."""
        scale, identity = alpha * penalty.spread[penalty.group], np.eye(gram.shape[1])
        if len(penalty.spread) > 1 or gram is not self.gram:
            return Inverses(gram, scale, identity)
        inverses = self._inverses.pop(scale[0], None) or Inverses(gram, scale, identity)
        self._inverses[scale[0]] = inverses
        if len(self._inverses) * gram.size > _CACHED_VALUES:
            del self._inverses[next(iter(self._inverses))]
        return inverses
