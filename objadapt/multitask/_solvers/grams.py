"""Tasks with their own rows, from each one's Gram matrix: G_t w_t + alpha Σ_s A_ts w_s = b_t."""

from functools import cached_property

import numpy as np

from objadapt._core import grams
from objadapt._utils.validation import FloatArray
from objadapt.multitask._data import Solution
from objadapt.multitask._moments import Moments, times
from objadapt.multitask._penalties import Blocks, Penalty
from objadapt.multitask._solvers.linalg import conjugate_gradients, solve_symmetric, spectrum
from objadapt.multitask._solvers.system import System, with_intercept

# Up to this many features the compiled sweep beats LAPACK, which has a high cost a call.
_SWEEP_FEATURES = 96
_SWEEP_WORK = 1 << 30
# Up to this many unknowns, one Cholesky factor beats conjugate gradients.
_DIRECT_UNKNOWNS = 600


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


def solve_grouped(
    gram: FloatArray, rhs: FloatArray, penalty: Blocks, alpha: float, metric: FloatArray
) -> FloatArray:
    """Solve in closed form when tasks meet only through their group's mean m.

    With λ = alpha spread and ρ = 1 - common / spread, w_t = R_t (b_t + ρ λ D m). Averaging that over
    the group gives ((1 - ρ) I + ρ mean R_t G_t) m = mean R_t b_t.
    """
    d, group = rhs.shape[1], penalty.group
    scale = alpha * penalty.spread[group]
    R = invert_blocks(gram, scale, metric)
    if penalty.uncoupled or alpha == 0:
        first = times(R, rhs)
        return first + times(R, rhs - times(gram, first) - scale[:, None] * (first @ metric))

    rest = (penalty.common / penalty.spread)[:, None, None]
    mean_equation = rest * np.eye(d) + (1 - rest) * _mean_products(R, gram, penalty)
    # A cluster with a free mean may leave some of it undetermined.
    invert = np.linalg.pinv if len(rest) > 1 and penalty.singular else _inverse
    to_mean, pull = invert(mean_equation), scale[:, None] * (1 - rest[group, 0])

    def solve(b: FloatArray) -> FloatArray:
        alone = times(R, b)
        mean = times(to_mean, penalty.means(alone)) @ metric
        return alone + times(R, pull * mean[group])

    first = solve(rhs)  # explicit inverses lose digits; one round of refinement wins them back
    return first + solve(rhs - times(gram, first) - alpha * penalty.apply(first) @ metric)


def _inverse(matrices: FloatArray) -> FloatArray:
    try:
        return np.linalg.inv(matrices)
    except np.linalg.LinAlgError:
        return np.linalg.pinv(matrices)


def _mean_products(R: FloatArray, gram: FloatArray, penalty: Blocks) -> FloatArray:
    T, d, _ = gram.shape
    if len(penalty.spread) == 1:  # R_t is symmetric, so the whole sum is one product
        return (R.reshape(-1, d).T @ gram.reshape(-1, d) / T)[None]
    return penalty.means(np.matmul(R, gram).reshape(T, -1)).reshape(-1, d, d)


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
        if not np.isfinite(np.einsum("tjj->", self.gram)):
            raise ValueError("the products of the features overflow float64; scale X down")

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
            coef = solve_grouped(gram, self.rhs, penalty, alpha, np.eye(self.rhs.shape[1]))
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
        coef = solve_grouped(gram, self.rhs, penalty, alpha, metric.dense())
        return with_intercept(self.source, coef, self.centre)
