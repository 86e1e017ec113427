"""Shared inputs: the lecture's rotation.

With A = U diag(σ) Uᵀ, the columns of W U are plain ridge fits to those of Y U, with penalties
alpha σ_t. One eigendecomposition of XᵀX, or of the kernel matrix, serves them all.
"""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.multitask._data import Complete, Solution, divide
from objadapt.multitask._moments import Moments
from objadapt.multitask._penalties import Penalty
from objadapt.multitask._solvers.linalg import Shifted
from objadapt.multitask._solvers.system import System, with_intercept

Filter = Callable[[FloatArray], FloatArray]


def solve_by_rotation(gram: Shifted, rhs: FloatArray, penalty: Penalty, alpha: float) -> FloatArray:
    """Solve G W + alpha W A = B. With G = K and B = Y, W holds the dual coefficients."""
    return penalty.unrotate(gram.solve(penalty.rotate(rhs), alpha * penalty.eigenvalues))


def filter_by_rotation(
    gram: Shifted, rhs: FloatArray, penalty: Penalty, kept: Filter
) -> FloatArray:
    """Keep the share ``kept(z)`` of each least-squares component, where z = s² / σ.

    What A does not penalise is kept whole.
    """
    s2, sigma = gram.eigen[0].clip(min=0), penalty.eigenvalues
    share = np.ones((len(sigma), len(s2)))
    if sigma.any():
        share[sigma > 0] = kept(s2 / sigma[sigma > 0, None])
    return penalty.unrotate(gram.filtered(penalty.rotate(rhs), divide(share, s2)))


def early_stopping(z: FloatArray, n_iter: int) -> FloatArray:
    """Return what `n_iter` gradient steps keep, preconditioned by A⁻¹ and of length 1 / max z."""
    with np.errstate(divide="ignore"):
        return -np.expm1(n_iter * np.log1p(-divide(z, z.max())))


def projection(z: FloatArray, alpha: float) -> FloatArray:
    """Return 1 for the components with z of at least `alpha`, and 0 for the others."""
    return (z >= alpha).astype(np.float64)


class Rotation(System):
    """The primal and the dual form differ only in their `gram` and `rhs`."""

    gram: Shifted
    rhs: FloatArray

    @abstractmethod
    def _solution(self, coef: FloatArray) -> Solution: ...

    def solve(self, penalty: Penalty, alpha: float, start: Solution | None = None) -> Solution:
        return self._solution(solve_by_rotation(self.gram, self.rhs, penalty, alpha))

    def filter(self, penalty: Penalty, kept: Filter) -> Solution:
        """Regularise by a spectral filter, in place of the penalty's weight."""
        return self._solution(filter_by_rotation(self.gram, self.rhs, penalty, kept))


class SharedGram(Rotation):
    """The primal form, from the d x d Gram matrix."""

    def __init__(self, source: Moments, centre: bool) -> None:
        super().__init__(source, centre)
        gram, self.rhs = source.normal_equations(centre)
        self.gram = Shifted(gram[0])

    def _solution(self, coef: FloatArray) -> Solution:
        return with_intercept(self.source, coef, self.centre)

    def solve_in_metric(
        self, penalty: Penalty, alpha: float, metric: Penalty, start: Solution | None = None
    ) -> Solution:
        whiten = metric.unrotate(np.diag(metric.eigenvalues**-0.5))
        gram = Shifted(whiten.T @ self.gram.matrix @ whiten)
        return self._solution(solve_by_rotation(gram, self.rhs @ whiten, penalty, alpha) @ whiten.T)


class SharedKernel(Rotation):
    """The dual form, from the n x n kernel matrix."""

    def __init__(self, source: Complete, centre: bool) -> None:
        super().__init__(source, centre)
        self.root = np.sqrt(source.weight[:, 0])
        K = source.X if (self.root == 1).all() else self.root[:, None] * source.X * self.root
        self.rhs = source.y.T * self.root
        # Free intercepts take the direction of the constant out of the problem.
        self.constant = self.root / np.linalg.norm(self.root) if centre else np.zeros(len(K))
        self.constant_eigenvalue = 0.0
        if centre:
            e, Ke = self.constant, K @ self.constant
            self.rhs = self.rhs - np.outer(self.rhs @ e, e)
            # Any eigenvalue will do there; a typical one keeps the matrix well conditioned.
            self.constant_eigenvalue = max(np.trace(K) - e @ Ke, 0) / len(K)
            half = Ke - (e @ Ke + self.constant_eigenvalue) / 2 * e
            K = K - np.outer(e, half) - np.outer(half, e)
        self.gram = Shifted(K)

    def _solution(self, coef: FloatArray) -> Solution:
        coef = coef - np.outer(coef @ self.constant, self.constant)
        return with_intercept(self.source, coef * self.root, self.centre)
