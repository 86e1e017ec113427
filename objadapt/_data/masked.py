"""Products through a mask of observed entries."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from objadapt._core.tasks import masked as _masked
from objadapt._utils import moved
from objadapt._utils.parallel import Team
from objadapt._utils.validation import FloatArray, IndexArray, is_sparse

# Above this share of observed entries, BLAS on dense blocks of rows beats the entrywise loops.
BLAS_DENSITY = 0.3
# Rows are handled in blocks that stay in the cache, and threads take runs of blocks.
BLOCK_VALUES = 1 << 16
MIN_BLOCK_ROWS = 256
BLOCKS_PER_RUN = 8

__getattr__ = moved.forward(__name__)


class MaskedProducts:
    """X W at the observed entries, and its adjoint, without the n x T matrix.

    `X` is a C-ordered float64 array or a CSR array. Row i has the entries
    ``indptr[i]:indptr[i + 1]``, and entry e belongs to ``task[e]``. Coefficients are T x d.
    """

    def __init__(
        self, X: Any, indptr: ArrayLike, task: ArrayLike, n_tasks: int, n_jobs: int | None = None
    ) -> None:
        self.X, self.n_tasks, self.n_jobs = X, n_tasks, n_jobs
        self.indptr: IndexArray = np.ascontiguousarray(indptr, np.intp)
        self.task: IndexArray = np.ascontiguousarray(task, np.intp)
        n, d = X.shape
        self._sparse = is_sparse(X)
        self._blas = not self._sparse and len(self.task) > BLAS_DENSITY * n * n_tasks
        if self._sparse:
            self._x_index = np.ascontiguousarray(X.indices, np.intp)
            self._x_indptr = np.ascontiguousarray(X.indptr, np.intp)
            self._x_data = np.ascontiguousarray(X.data)
        row_values = X.nnz // max(n, 1) + 1 if self._sparse else max(d, n_tasks * self._blas)
        rows = max(BLOCK_VALUES // row_values, MIN_BLOCK_ROWS)
        blocks = [slice(*ends) for ends in pairwise([*range(0, n, rows), n])]
        # Each run sums into its own T x d array, so it must do far more work than filling that.
        per_run = max(BLOCKS_PER_RUN, 8 * n_tasks * d // (rows * row_values))
        self._runs = [blocks[i : i + per_run] for i in range(0, len(blocks), per_run)]

    def sample(self, coef: FloatArray) -> FloatArray:
        """Return ``X[i] @ coef[t]`` for each entry (i, t)."""
        coef, out = np.ascontiguousarray(coef), np.empty(len(self.task))

        def fill(run: list[slice]) -> None:
            for rows in run:
                self._sample(rows, coef, out)

        with Team(self.n_jobs) as team:
            team.map(fill, self._runs)
        return out

    def scatter(self, values: FloatArray) -> FloatArray:
        """Return, for each task, the sum of ``values[e] * X[i]`` over its entries."""
        values = np.ascontiguousarray(values)
        return self._summed(lambda rows, total: self._scatter(rows, values, total))

    def gradient(self, coef: FloatArray, weight: FloatArray, y: FloatArray) -> FloatArray:
        """Return ``scatter(weight * (sample(coef) - y))``, reading X from memory once."""
        coef, weight, y = map(np.ascontiguousarray, (coef, weight, y))
        residual = np.empty(len(self.task))

        def fused(rows: slice, total: FloatArray) -> None:
            indptr = self.indptr[rows.start : rows.stop + 1]
            _masked.gradient(self.X[rows], coef, weight, y, indptr, self.task, total)

        def in_two_steps(rows: slice, total: FloatArray) -> None:
            entries = slice(self.indptr[rows.start], self.indptr[rows.stop])
            self._sample(rows, coef, residual)
            residual[entries] -= y[entries]
            residual[entries] *= weight[entries]
            self._scatter(rows, residual, total)

        # With about one entry a row, going row by row reads X in order, which is faster.
        several = len(self.task) > 2 * self.X.shape[0]
        return self._summed(fused if several and not (self._sparse or self._blas) else in_two_steps)

    def _summed(self, add: Callable[[slice, FloatArray], None]) -> FloatArray:
        return sum_over_runs(add, self._runs, (self.n_tasks, self.X.shape[1]), self.n_jobs)

    def _sample(self, rows: slice, coef: FloatArray, out: FloatArray) -> None:
        ends = slice(rows.start, rows.stop + 1)
        pattern = self.indptr[ends], self.task
        if self._sparse:
            X = self._x_data, self._x_index, self._x_indptr[ends]
            _masked.sample_sparse(*X, coef, *pattern, out)
        elif self._blas:
            _masked.pick(self.X[rows] @ coef.T, *pattern, out)
        else:
            _masked.sample(self.X[rows], coef, *pattern, out)

    def _scatter(self, rows: slice, values: FloatArray, total: FloatArray) -> None:
        ends = slice(rows.start, rows.stop + 1)
        pattern = self.indptr[ends], self.task
        if self._sparse:
            X = self._x_data, self._x_index, self._x_indptr[ends]
            _masked.scatter_sparse(*X, values, *pattern, total)
        elif self._blas:
            block = np.empty((rows.stop - rows.start, self.n_tasks))
            _masked.place(values, *pattern, block)
            total += block.T @ self.X[rows]
        else:
            _masked.scatter(self.X[rows], values, *pattern, total)


def sum_over_runs(
    add: Callable[[slice, FloatArray], None],
    runs: list[list[slice]],
    shape: tuple[int, int],
    n_jobs: int | None,
) -> FloatArray:
    """Sum ``add(rows, total)`` over all blocks, in an order that does not depend on `n_jobs`."""

    def sum_run(run: list[slice]) -> FloatArray:
        total = np.zeros(shape)
        with np.errstate(invalid="ignore", over="ignore"):  # callers check the result
            for rows in run:
                add(rows, total)
        return total

    result = np.zeros(shape)
    with Team(n_jobs) as team:
        for first in range(0, len(runs), team.n_threads):
            for total in team.map(sum_run, runs[first : first + team.n_threads]):
                result += total
    return result
