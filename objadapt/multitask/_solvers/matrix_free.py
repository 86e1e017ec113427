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


def solve_matrix_free(
    data: Data, penalty: Penalty, alpha: float, centre: bool, start: FloatArray | None = None
) -> FloatArray:
    """Return the coefficients, in O(T d) memory beside X."""
    y, diagonal = data.y, gram_diagonals(data)
    check_no_overflow(diagonal)
    if centre:  # G_t loses n_t x̄_t x̄_tᵀ, so X itself stays as it is
        y = y - data.per_entry(data.task_means(y))
        mean = divide(data.scatter(data.weight), np.sqrt(data.task_weights)[:, None])
        diagonal = np.maximum(diagonal - np.square(mean), 1e-8 * diagonal)
    diagonal += alpha * penalty.diagonal()[:, None]

    def operator(W: FloatArray) -> FloatArray:
        image = data.gram_times(W) + alpha * penalty.apply(W)
        if centre:
            image -= mean * np.einsum("td,td->t", mean, W)[:, None]
        return image

    # Without a penalty, scaling by the diagonal would lead away from the shortest solution.
    jacobi = divide(np.ones(1), diagonal) if alpha and not penalty.singular else 1.0
    return conjugate_gradients(operator, data.scatter(data.weight * y), lambda r: jacobi * r, start)


class MatrixFree(System):
    """The primal form without any d x d matrix."""

    def __init__(self, source: Data, centre: bool) -> None:
        super().__init__(source, centre)
        self._shifted = source.shifted()[0] if centre else source

    def solve(self, penalty: Penalty, alpha: float, start: Solution | None = None) -> Solution:
        begin = start.coef if start else None
        coef = solve_matrix_free(self._shifted, penalty, alpha, self.centre, begin)
        return with_intercept(self.source, coef, self.centre)
