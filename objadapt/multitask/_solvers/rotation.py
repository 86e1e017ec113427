"""Shared inputs: the lecture's rotation.

With A = U diag(σ) Uᵀ, the columns of W U are plain ridge fits to those of Y U, with penalties
alpha σ_t. One eigendecomposition of XᵀX, or of the kernel matrix, serves them all.
"""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.multitask._data import Complete, Solution, divide
from objadapt.multitask._moments import Moments
from objadapt.multitask._penalties import Penalty
from objadapt.multitask._solvers.linalg import check_no_overflow, solve_symmetric, spectrum
from objadapt.multitask._solvers.system import System, with_intercept

Filter = Callable[[FloatArray], FloatArray]

_MAX_FACTORS = 6  # so many Cholesky factors cost about as much as the eigenvectors


class Equations:
    """G W + alpha W A = B, for any A and alpha. With G = K and B = Y, W is the dual solution."""

    def __init__(self, gram: FloatArray, rhs: FloatArray) -> None:
        check_no_overflow(gram.diagonal())
        self.gram, self.rhs, self._used = gram, rhs, False

    @cached_property
    def eigen(self) -> tuple[FloatArray, FloatArray]:
        """The eigenvalues s² and the eigenvectors of G."""
        self._used = True
        return spectrum(self.gram)

    @cached_property
    def _components(self) -> FloatArray:
        return self.rhs @ self.eigen[1]

    def solve(self, penalty: Penalty, alpha: float) -> FloatArray:
        """Return W."""
        shifts = alpha * penalty.eigenvalues
        if self._used or len(np.unique(shifts)) > _MAX_FACTORS:
            return self._scaled(penalty, divide(np.ones(1), self.eigen[0] + shifts[:, None]))
        self._used = True  # a second solve suggests more, which the eigenvectors would all serve
        return self.solve_directly(penalty, alpha)

    def solve_directly(
        self, penalty: Penalty, alpha: float, metric: Penalty | None = None
    ) -> FloatArray:
        """Return W by a factor for each distinct σ. A `metric` D turns W A into D W A."""
        shifts, rotated = alpha * penalty.eigenvalues, penalty.rotate(self.rhs).copy()
        for shift in np.unique(shifts):
            matrix, alike = self.gram.copy(), shifts == shift
            if metric is None:
                matrix.flat[:: len(matrix) + 1] += shift
            else:
                matrix += shift * metric.dense()
            rotated[alike] = solve_symmetric(matrix, rotated[alike].T, singular=shift == 0).T
        return penalty.unrotate(rotated)

    def filter(self, penalty: Penalty, kept: Filter) -> FloatArray:
        """Keep the share ``kept(z)`` of each least-squares component, where z = s² / σ.

        What A does not penalise is kept whole.
        """
        s2, sigma = self.eigen[0].clip(min=0), penalty.eigenvalues
        share = np.ones((len(sigma), len(s2)))
        if sigma.any():
            share[sigma > 0] = kept(s2 / sigma[sigma > 0, None])
        return self._scaled(penalty, divide(share, s2))

    def _scaled(self, penalty: Penalty, gains: FloatArray) -> FloatArray:
        return penalty.unrotate(gains * penalty.rotate(self._components)) @ self.eigen[1].T


def early_stopping(z: FloatArray, n_iter: int) -> FloatArray:
    """Return what `n_iter` gradient steps keep, preconditioned by A⁻¹ and of length 1 / max z."""
    with np.errstate(divide="ignore"):
        return -np.expm1(n_iter * np.log1p(-divide(z, z.max())))


def projection(z: FloatArray, alpha: float) -> FloatArray:
    """Return 1 for the components with z of at least `alpha`, and 0 for the others."""
    return (z >= alpha).astype(np.float64)


class Rotation(System):
    """The primal and the dual form differ only in their equations."""

    equations: Equations

    @abstractmethod
    def _solution(self, coef: FloatArray) -> Solution: ...

    def solve(self, penalty: Penalty, alpha: float, start: Solution | None = None) -> Solution:
        return self._solution(self.equations.solve(penalty, alpha))

    def filter(self, penalty: Penalty, kept: Filter) -> Solution:
        """Regularise by a spectral filter, in place of the penalty's weight."""
        return self._solution(self.equations.filter(penalty, kept))


class SharedGram(Rotation):
    """The primal form, from the d x d Gram matrix."""

    def __init__(self, source: Moments, centre: bool) -> None:
        super().__init__(source, centre)
        gram, rhs = source.normal_equations(centre)
        self.equations = Equations(gram[0], rhs)

    def _solution(self, coef: FloatArray) -> Solution:
        return with_intercept(self.source, coef, self.centre)

    def solve_in_metric(
        self, penalty: Penalty, alpha: float, metric: Penalty, start: Solution | None = None
    ) -> Solution:
        return self._solution(self.equations.solve_directly(penalty, alpha, metric))


class SharedKernel(Rotation):
    """The dual form, from the n x n kernel matrix."""

    def __init__(self, source: Complete, centre: bool) -> None:
        super().__init__(source, centre)
        self.root = np.sqrt(source.weight[:, 0])
        K = source.X if (self.root == 1).all() else self.root[:, None] * source.X * self.root
        rhs = source.y.T * self.root
        # Free intercepts take the direction of the constant out of the problem.
        self.constant = self.root / np.linalg.norm(self.root) if centre else np.zeros(len(K))
        self.constant_eigenvalue = 0.0
        if centre:
            e, Ke = self.constant, K @ self.constant
            rhs -= np.outer(rhs @ e, e)
            # Any eigenvalue will do there; a typical one keeps the matrix well conditioned.
            self.constant_eigenvalue = max(np.trace(K) - e @ Ke, 0) / len(K)
            half = Ke - (e @ Ke + self.constant_eigenvalue) / 2 * e
            K = K - np.outer(e, half) - np.outer(half, e)
        self.equations = Equations(K, rhs)

    def _solution(self, coef: FloatArray) -> Solution:
        coef = coef - np.outer(coef @ self.constant, self.constant)
        return with_intercept(self.source, coef * self.root, self.centre)
