"""A kernel with a mask or per-task rows: (K[i, i'] B[t, t'] + alpha diag(1 / ω)) c = y.

B is A⁻¹, and c has one value for each observed entry. Free intercepts add the condition that c sums
to 0 over each task.
"""

from functools import cached_property

import numpy as np

from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.multitask._data import Entries, Solution, divide, group_by
from objadapt.multitask._penalties import Blocks, Matrix, Penalty
from objadapt.multitask._solvers.linalg import (
    Operator,
    conjugate_gradients,
    solve_symmetric,
    spectrum,
)
from objadapt.multitask._solvers.system import System, with_intercept

# A direct solve of this many entries takes a second or so. A larger one must fit in K's memory.
_DIRECT_ENTRIES = 4000
# Weights further apart than this are too uneven for the preconditioner that takes them as equal.
_UNEVEN = 1e3


def _is_small(n_entries: int, data: Entries) -> bool:
    return n_entries <= max(_DIRECT_ENTRIES, data.n_features)


def independent_parts(task: IndexArray, B: Blocks | Matrix) -> list[IndexArray]:
    """Split the entries into sets that B does not link."""
    if not isinstance(B, Blocks):
        return [np.arange(len(task))]
    parts = group_by(task if B.uncoupled else B.group[task], B.n_tasks)
    return [entries for entries in parts if len(entries)]


def solve_directly(
    data: Entries, entries: IndexArray, B: Blocks | Matrix, alpha: float, centre: bool
) -> FloatArray:
    """Return c at `entries`, by one Cholesky factor."""
    row, y = data.row[entries], data.y[entries]
    tasks, task = np.unique(data.task[entries], return_inverse=True)
    system = data.X.take(row, axis=0).take(row, axis=1)
    system *= B.entries(tasks[:, None], tasks).take(task, axis=1).take(task, axis=0)
    system.flat[:: len(row) + 1] += alpha / data.weight[entries]
    if not centre:
        return solve_symmetric(system, y)
    indicators = (task[:, None] == np.arange(len(tasks))).astype(np.float64)
    solved = solve_symmetric(system, np.column_stack([y, indicators]))
    sums = indicators.T @ solved
    return solved[:, 0] - solved[:, 1:] @ solve_symmetric(sums[:, 1:], sums[:, 0])


def solve_iteratively(
    data: Entries, B: Blocks | Matrix, alpha: float, centre: bool, precondition: Operator
) -> FloatArray:
    """Return c by conjugate gradients; no matrix is larger than K or n x T."""

    def balanced(c: FloatArray) -> FloatArray:  # sums to 0 over each task
        return c - data.weight * divide(data.per_task(c), data.task_weights)[data.task] * centre

    def centred(values: FloatArray) -> FloatArray:  # the transpose of `balanced`
        return values - data.task_means(values)[data.task] * centre

    def operator(c: FloatArray) -> FloatArray:
        return centred(data.sample(B.apply(data.table(c))) + alpha * c / data.weight)

    return conjugate_gradients(
        operator, centred(data.y), lambda r: balanced(precondition(centred(r)))
    )


class MaskedKernel(System):
    """The dual form for a mask or per-task rows. A must not be singular, nor alpha 0."""

    source: Entries

    @cached_property
    def _eigen(self) -> tuple[FloatArray, FloatArray]:
        return spectrum(self.source.X)

    def solve(self, penalty: Penalty, alpha: float, start: Solution | None = None) -> Solution:
        data, B = self.source, penalty.inverse()
        parts = independent_parts(data.task, B)
        if _is_small(max(map(len, parts)), data):
            c = np.empty(len(data.y))
            for entries in parts:
                c[entries] = solve_directly(data, entries, B, alpha, self.centre)
        else:
            c = solve_iteratively(data, B, alpha, self.centre, self._preconditioner(B, alpha))
        return with_intercept(data, B.apply(data.table(c)), self.centre)

    def _preconditioner(self, B: Blocks | Matrix, alpha: float) -> Operator:
        data = self.source
        if data.weight.max() > _UNEVEN * data.weight.min():
            diagonal = data.X.diagonal()[data.row] * B.diagonal()[data.task] + alpha / data.weight
            return lambda r: r / diagonal
        # The rotation solves the problem that has every entry, at an even weight.
        s2, P = self._eigen
        gains = 1 / (B.eigenvalues[:, None] * s2.clip(min=0) + alpha / data.weight.mean())

        def as_if_complete(r: FloatArray) -> FloatArray:
            solved = B.unrotate(gains * B.rotate(data.table(r) @ P)) @ P.T
            return solved[data.task, data.row]

        return as_if_complete
