"""Many rows and features: conjugate gradients that touch X only through the masked products."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from objadapt._utils.validation import FloatArray
from objadapt.multitask._data import Data, Solution, divide
from objadapt.multitask._penalties import Penalty
from objadapt.multitask._solvers.linalg import check_no_overflow, conjugate_gradients
from objadapt.multitask._solvers.system import System, with_intercept


def gram_diagonals(data: Data) -> FloatArray:
    """Return the diagonal of each G_t."""
    squares = data.X.power(2) if sparse.issparse(data.X) else np.square(data.X)
    return replace(data, X=squares).scatter(data.weight)


class MatrixFree(System):
    """The primal form without any d x d matrix, in O(T d) memory beside X."""

    def __init__(self, source: Data, centre: bool) -> None:
        super().__init__(source, centre)
        data = self._data = source.shifted()[0] if centre else source
        y, diagonal = data.y, gram_diagonals(data)
        check_no_overflow(diagonal)
        if centre:  # G_t loses n_t x̄_t x̄_tᵀ, so X itself stays as it is
            y = y - data.per_entry(data.task_means(y))
            self._mean = divide(data.scatter(data.weight), np.sqrt(data.task_weights)[:, None])
            diagonal = np.maximum(diagonal - np.square(self._mean), 1e-8 * diagonal)
        self._diagonal, self._rhs = diagonal, data.scatter(data.weight * y)

    def solve(self, penalty: Penalty, alpha: float, start: Solution | None = None) -> Solution:
        def operator(W: FloatArray) -> FloatArray:
            image = self._data.gram_times(W) + alpha * penalty.apply(W)
            if self.centre:
                image -= self._mean * np.einsum("td,td->t", self._mean, W)[:, None]
            return image

        # Without a penalty, scaling by the diagonal would lead away from the shortest solution.
        diagonal = self._diagonal + alpha * penalty.diagonal()[:, None]
        jacobi = divide(np.ones(1), diagonal) if alpha and not penalty.singular else 1.0
        begin = start.coef if start else None
        coef = conjugate_gradients(operator, self._rhs, lambda r: jacobi * r, begin)
        return with_intercept(self.source, coef, self.centre)
