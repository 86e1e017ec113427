"""The isotropic model as a linear mixed model, solved on the smaller side of each task.

In the coordinates z of a `Prior`, task t has the coefficients m + v_t, with v_t ~ N(0, σ²I) and
m ~ N(0, ratio σ²I). A task's rows enter only through a square root of their Gram matrix, which has
no more rows than the task has, nor than z has columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from objadapt._core.tasks import grams, mixed
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.multitask._data import CONSTANT, MAX_VALUES, Entries, Solution
from objadapt.multitask._moments import Moments

_MAX_FEATURES = 1500  # each step of the search for the prior costs their cube
_CHUNK_VALUES = 1 << 15  # rows are made dense in pieces that stay in the cache
_SLICE_WORK = 1 << 31  # multiplications a compiled call, so that Ctrl-C is answered soon


def fits(counts: IndexArray, n_features: int) -> bool:
    """Tell whether tasks with `counts` rows have square roots of a bearable size."""
    size = np.minimum(counts, n_features + 2).sum() * (n_features + 2.0)
    return bool(n_features <= _MAX_FEATURES and size <= MAX_VALUES)


@storable("TaskPrior")
class Prior(NamedTuple):
    """The coordinates z = [1, x − origin] @ basis, and the variance of the mean in them."""

    origin: FloatArray
    basis: FloatArray  # a matrix, or its diagonal
    ratio: float

    def times(self, rows: FloatArray) -> FloatArray:
        """Return ``rows @ basis``."""
        return rows * self.basis if self.basis.ndim == 1 else rows @ self.basis

    def coordinates(self, X: Any) -> FloatArray:
        """Return z for each row of `X`."""
        return self.times(_design(X, self.origin))


def _design(X: Any, origin: FloatArray) -> FloatArray:
    design = np.empty((X.shape[0], len(origin) + 1))
    design[:, 0] = 1
    np.subtract(X.toarray() if sparse.issparse(X) else X, origin, out=design[:, 1:])
    return design


@dataclass(frozen=True)
class Roots:
    """Square roots of each task's Gram matrix of [1, x − origin, y − level], stacked.

    The weights are divided by `unit`, their mean, so that nothing depends on their unit.
    """

    rows: FloatArray
    start: IndexArray  # task t has rows[start[t]:start[t + 1]]
    counts: IndexArray  # each task's observations
    origin: FloatArray
    level: float
    unit: float

    @classmethod
    def of(cls, source: Entries | Moments, counts: IndexArray, centre: bool) -> "Roots":
        """Reduce `source`. Without `centre`, the origin and the level are 0."""
        d, unit = source.n_features, source.task_weights.sum() / counts.sum()
        origin, level = (source.pooled_x(), source.pooled_y()) if centre else (np.zeros(d), 0.0)
        zero = np.append(origin, level)
        if isinstance(source, Moments):
            task, rows = _from_moments(source, zero, unit)
        else:
            task, rows = _from_entries(source, counts > d + 2, zero, unit)
        start, order = grams.group_by_task(np.ascontiguousarray(task), len(counts))
        rows = rows.take(order, axis=0)
        if not np.isfinite(squares := np.einsum("ij,ij->j", rows, rows)).all():
            raise ValueError("the products of the features overflow float64; scale X and y down")
        rows[:, 1:][:, squares[1:] <= counts.sum() * np.square(CONSTANT * zero)] = 0
        return cls(rows, start, counts, origin, level, unit)

    def less(self, level: float) -> "Roots":
        """Return the roots with `level` taken off the targets."""
        rows = self.rows.copy()
        rows[:, -1] -= level * rows[:, 0]
        return replace(self, rows=rows, level=self.level + level)

    @cached_property
    def sizes(self) -> FloatArray:
        """The root mean square of each column."""
        return np.sqrt(np.einsum("ij,ij->j", self.rows, self.rows) / self.counts.sum())

    @cached_property
    def task(self) -> IndexArray:
        """Each row's task."""
        return np.repeat(np.arange(len(self.counts)), np.diff(self.start))


def _from_moments(moments: Moments, zero: FloatArray, unit: float) -> tuple[IndexArray, FloatArray]:
    """Return each row's task, and the rows: one for a task's mean, the others for its scatter."""
    T, d = moments.n_tasks, moments.n_features
    scatter = np.empty((T, d + 1, d + 1))
    scatter[:, :d, :d], scatter[:, d, d] = moments.xx, moments.yy
    scatter[:, d, :d] = scatter[:, :d, d] = moments.xy
    step = _SLICE_WORK // (d + 8) ** 3 + 1
    ranks = np.concatenate([mixed.square_roots(scatter[t : t + step]) for t in range(0, T, step)])
    seen = np.flatnonzero(moments.task_weights)
    task = np.concatenate([seen, np.repeat(np.arange(T), ranks)])
    rows = np.zeros((len(task), d + 2))
    means = np.column_stack([np.broadcast_to(moments.x_mean, (T, d)), moments.y_mean])
    rows[: len(seen)] = np.sqrt(moments.task_weights[seen, None]) * _design(means[seen], zero)
    rows[len(seen) :, 1:] = scatter[np.arange(d + 1) < ranks[:, None]]
    rows /= np.sqrt(unit)
    return task, rows


def _from_entries(
    data: Entries, long: Any, zero: FloatArray, unit: float
) -> tuple[IndexArray, FloatArray]:
    """Do as `_from_moments` for the `long` tasks. The others keep their own rows."""
    short = ~long[data.task]
    rows = np.column_stack([_design(data.X[data.row[short]], zero[:-1]), data.y[short] - zero[-1]])
    rows *= np.sqrt(data.weight[short, None] / unit)
    if short.all():
        return data.task, rows
    kept = {name: getattr(data, name)[~short] for name in ("y", "weight", "row")}
    task = (np.cumsum(long) - 1)[data.task[~short]]
    moments = Moments.of(replace(data, task=task, n_tasks=int(long.sum()), **kept))
    task, more = _from_moments(moments, zero, unit)
    return np.append(data.task[short], np.flatnonzero(long)[task]), np.vstack([rows, more])


def _slices(start: IndexArray, width: int) -> Iterator[IndexArray]:
    """Cut `start` into runs of tasks, each of them the work of one compiled call."""
    cuts = np.flatnonzero(np.diff(start[:-1] // (_SLICE_WORK // (width + 8) ** 2 + 1))) + 1
    return (start[first : last + 1] for first, last in pairwise([0, *cuts, len(start) - 1]))


@storable("TaskUncertainty")
@dataclass(frozen=True)
class Uncertainty:
    """The posterior covariance of each task's coefficients, over σ²."""

    prior: Prior
    rows: FloatArray  # B: task t has (I + ZᵀZ)⁻¹ = I − BᵀB, without the last column
    start: IndexArray
    root: FloatArray  # the mean has the covariance root @ root.T

    def at(self, X: Any, task: IndexArray, row: IndexArray | None = None) -> FloatArray:
        """Return the variance of `task`'s prediction at each ``X[row]``. T is a new task."""
        result, step = np.empty(len(task)), max(_CHUNK_VALUES // len(self.root), 512)
        order = grams.group_by_task(np.ascontiguousarray(task), len(self.start))[1]
        for part in (order[first : first + step] for first in range(0, len(task), step)):
            own, Z = (
                np.empty(len(part)),
                self.prior.coordinates(X[part if row is None else row[part]]),
            )
            low, high = task[part[0]], task[part[-1]]
            start = self.start.take(np.arange(low, high + 2), mode="clip")
            first = np.searchsorted(task[part], np.arange(low, high + 2))
            mixed.unexplained(self.rows, start, Z, first, own)
            Z = Z @ self.root
            result[part] = own.clip(min=0) + np.einsum("ij,ij->i", Z, Z)
        return result


class MixedFit:
    """The fit under one prior, and its marginal likelihood with σ² at its best."""

    def __init__(self, roots: Roots, basis: FloatArray, ratio: float) -> None:
        self.roots, self.prior = roots, Prior(roots.origin, basis, ratio)
        self._size = roots.sizes[-1] or 1.0  # of y, which is scaled to keep its squares in range
        if basis.ndim == 1:
            self.rows = roots.rows * np.append(basis, 1 / self._size)
        else:
            self.rows = np.column_stack(
                [roots.rows[:, :-1] @ basis, roots.rows[:, -1] / self._size]
            )
        w, n = self.rows.shape[1] - 1, roots.counts.sum()
        log_det = sum(mixed.whiten(self.rows, start) for start in _slices(roots.start, w))
        gram = self.rows.T @ self.rows
        self.precision = gram[:w, :w]
        # Collinear features under a wide prior would leave the factor to rounding error.
        shifted = self.precision + np.diag(1 / ratio + 1e-14 * self.precision.diagonal())
        factor = linalg.cholesky(shifted, check_finite=False)
        self.root = np.ascontiguousarray(linalg.lapack.dtrtri(factor)[0])
        self.mean = self.root @ (gram[w, :w] @ self.root)
        self.residual = self.rows @ np.append(-self.mean, 1)
        squares = self.residual @ self.residual + self.mean @ self.mean / ratio
        self.noise = max(squares / n, 1e-30)
        log_det += 2 * np.log(factor.diagonal() * np.sqrt(ratio)).sum()
        self.log_likelihood = float(-(log_det + n * np.log(self.noise)) / 2)

    @cached_property
    def deviations(self) -> FloatArray:
        """Each task's v_t."""
        entries = self.residual, np.arange(len(self.residual)), self.roots.start
        return (sparse.csr_array(entries) @ self.rows)[:, :-1]

    def slopes(self) -> tuple[FloatArray, FloatArray]:
        """Return the log-likelihood's gradient, and nearly its Fisher information.

        The variables are the log variances of each coordinate of the v_t, and then those of m.
        """
        w, ratio = len(self.mean), self.prior.ratio
        shared, squares = np.zeros(w), np.zeros((w, w))
        H = self.rows @ np.vstack([self.root, np.zeros(w)])
        for start in _slices(self.roots.start, w):
            mixed.information(self.rows, H, start, shared, squares)
        learned = np.eye(w) - self.root @ self.root.T / ratio  # the share of m's prior variance
        own = self.precision.diagonal()
        expected = np.append((own - shared).clip(min=0), learned.diagonal())
        seen = np.append(np.square(self.deviations).sum(axis=0), np.square(self.mean) / ratio)
        left = expected[:w] / np.where(own > 0, own, 1)  # what m leaves to the deviations
        squares += np.tril(squares, -1).T
        fisher = linalg.block_diag(squares * np.sqrt(np.outer(left, left)), np.square(learned))
        fisher -= np.outer(expected, expected) / self.roots.counts.sum()  # σ² follows the others
        return (seen / self.noise - expected) / 2, fisher / 2

    def scores(self) -> FloatArray:
        """Return the deviations of the tasks that have data, over their expected size."""
        values, vectors = np.linalg.eigh(self.precision)
        kept = values > 1e-3 * values[-1]  # the other directions hardly matter to the fit
        return self.deviations[self.roots.counts > 0] @ (vectors[:, kept] / np.sqrt(values[kept]))

    def solution(self) -> Solution:
        """Return the coefficients of the features as they were given."""
        basis, coef = self.prior.basis, self._size * (self.mean + self.deviations)
        coef = coef * basis if basis.ndim == 1 else coef @ basis.T
        intercept = self.roots.level + coef[:, 0] - coef[:, 1:] @ self.roots.origin
        return Solution(np.ascontiguousarray(coef[:, 1:]), intercept)

    def uncertainty(self) -> Uncertainty:
        """Return what the predictive variance needs."""
        return Uncertainty(self.prior, self.rows, self.roots.start, self.root)

    def task_squares(self) -> Any:
        """Return each task's whitened squared error, which is σ² for each of its observations."""
        squares = np.bincount(self.roots.task, np.square(self.residual), len(self.roots.counts))
        return self._size**2 * squares

    def residual_share(self) -> float:
        """Return the share of the observations that the shared mean leaves to those errors."""
        used = np.vdot(self.root, self.precision @ self.root)
        return float(max(1 - used / self.roots.counts.sum(), 1e-3))

    def leave_one_out(self, data: Entries) -> float:
        """Return the mean squared error of predicting each observation from all the others."""
        leverage = (
            self.uncertainty().at(data.X, data.task, data.row) * data.weight / self.roots.unit
        )
        residual = (data.y - data.predict(self.solution())) / (1 - leverage).clip(min=1e-12)
        return float(data.weight @ np.square(residual) / data.weight.sum())
