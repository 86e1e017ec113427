"""All that the squared loss needs: each task's weight, mean and centred scatter of [x, y]."""

from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse

from objadapt._core.tasks import grams
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.multitask._data import (
    Data,
    Entries,
    Solution,
    divide,
    group_by,
    shift_features,
)

# Dense copies are made of at most this many values at a time.
_CHUNK_VALUES = 1 << 22
# Sparse products beat BLAS on dense chunks above this many features, and below this density.
_SPARSE_FEATURES, _SPARSE_DENSITY = 100, 0.05
# A squared mean this many times the variance would cost an uncentred Gram matrix six digits.
_HUGE_MEAN = 1e6
# One call of the compiled loop does about this many multiplications, so Ctrl-C is answered soon.
_SLICE_WORK = 1 << 32


@storable("TaskMoments")
@dataclass(eq=False)
class Moments:
    """The statistics of T tasks.

    `x_mean` and `xx` have one entry a task, or a single one if the tasks share their rows.
    """

    task_weights: FloatArray  # (T,)
    x_mean: FloatArray  # (T or 1, d)
    y_mean: FloatArray  # (T,)
    xx: FloatArray  # (T or 1, d, d)
    xy: FloatArray  # (T, d)
    yy: FloatArray  # (T,)

    is_kernel = False

    @classmethod
    def of(cls, data: Data) -> "Moments":
        """Reduce observations to their statistics."""
        n, d = data.X.shape
        if (
            sparse.issparse(data.X)
            and d > _SPARSE_FEATURES
            and data.X.nnz < _SPARSE_DENSITY * n * d
        ):
            return _of_sparse(data)
        if isinstance(data, Entries) and not sparse.issparse(data.X):
            longest = n if n * d * d < _SLICE_WORK else np.bincount(data.task).max(initial=0)
            if longest * d * d < 2 * _SLICE_WORK:
                return _of_entries(data)
        step = max(_CHUNK_VALUES // d, d)
        chunks = (data.rows(np.arange(i, min(i + step, n))) for i in range(0, max(n, 1), step))
        return reduce(cls.merged, map(_of_chunk, chunks) if n > step else [_of_chunk(data)])

    @classmethod
    def zeros(cls, n_tasks: int, d: int, *, shared: bool = False) -> "Moments":
        """Return the statistics of no rows."""
        weight, y_mean, yy = np.zeros((3, n_tasks))
        size = 1 if shared else n_tasks
        xy = np.zeros((n_tasks, d))
        return cls(weight, np.zeros((size, d)), y_mean, np.zeros((size, d, d)), xy, yy)

    @property
    def n_tasks(self) -> int:
        """The number of tasks."""
        return len(self.xy)

    @property
    def n_features(self) -> int:
        """The number of features."""
        return self.xy.shape[1]

    @property
    def shared(self) -> bool:
        """Whether all tasks have the same rows."""
        return len(self.xx) == 1

    def merged(self, other: "Moments") -> "Moments":
        """Return the statistics of both sets of rows, by C = C₁ + C₂ + (n₁n₂/n) δδᵀ."""
        total = self.task_weights + other.task_weights
        share = divide(other.task_weights, total)
        cross = self.task_weights * share
        dx, dy = other.x_mean - self.x_mean, other.y_mean - self.y_mean
        xx = (cross[: len(dx), None] * dx)[:, :, None] * dx[:, None, :]
        xx += self.xx
        xx += other.xx
        return Moments(
            total,
            self.x_mean + share[: len(dx), None] * dx,
            self.y_mean + share * dy,
            xx,
            self.xy + other.xy + (cross * dy)[:, None] * dx,
            self.yy + other.yy + cross * dy * dy,
        )

    def placed(self, position: IndexArray, n_tasks: int) -> "Moments":
        """Renumber task t as ``position[t]`` among `n_tasks`; the others have no rows."""
        if n_tasks == self.n_tasks and np.array_equal(position, np.arange(n_tasks)):
            return self
        result = Moments.zeros(n_tasks, self.n_features)
        for name, values in vars(self).items():
            getattr(result, name)[position] = values
        return result

    def pooled_x(self) -> FloatArray:
        """Return the mean of the inputs over all observations."""
        weight = self.task_weights[: len(self.x_mean)]
        return weight @ self.x_mean / weight.sum()

    def pooled_y(self) -> float:
        """Return the mean of all observed targets."""
        return float(self.task_weights @ self.y_mean / self.task_weights.sum())

    def variances(self) -> FloatArray:
        """Return each feature's variance over all observations."""
        weight = self.task_weights[: len(self.x_mean)]
        between = weight @ np.square(self.x_mean - self.pooled_x())
        return (np.einsum("tjj->j", self.xx) + between) / weight.sum()

    def squared_error(self, solution: Solution) -> float:
        """Return Σ ω (prediction - y)² over the rows that these statistics stand for."""
        W = solution.coef
        bias = np.sum(self.x_mean * W, axis=1) + solution.intercept - self.y_mean
        spread = np.sum(W * (times(self.xx, W) - 2 * self.xy)) + self.yy.sum()
        return float(max(spread, 0) + self.task_weights @ np.square(bias))

    def normal_equations(self, centre: bool) -> tuple[FloatArray, FloatArray]:
        """Return G_t and b_t, for data centred task by task or left as it is."""
        if centre:
            return self.xx, self.xy
        weighted = self.task_weights[: len(self.x_mean), None] * self.x_mean
        gram = self.xx + weighted[:, :, None] * self.x_mean[:, None, :]
        return gram, self.xy + self.y_mean[:, None] * weighted

    def mean_weighted(self) -> Self:
        """Give every task a total weight of 1."""
        scale = divide(np.ones(self.n_tasks), self.task_weights)
        xx, xy = self.xx * scale[: len(self.xx), None, None], self.xy * scale[:, None]
        return replace(self, task_weights=np.sign(scale), xx=xx, xy=xy, yy=self.yy * scale)

    def scaled(self, origin: FloatArray, scales: FloatArray) -> Self:
        """Return the statistics of the features ``(x - origin) * scales``."""
        xx = self.xx * np.outer(scales, scales)
        return replace(self, x_mean=(self.x_mean - origin) * scales, xx=xx, xy=self.xy * scales)

    def with_constant(self, offset: float, value: float = 1.0) -> Self:
        """Append a constant feature, and take `offset` off the targets."""
        return replace(
            self,
            x_mean=np.pad(self.x_mean, [(0, 0), (0, 1)], constant_values=value),
            y_mean=self.y_mean - offset,
            xx=np.pad(self.xx, [(0, 0), (0, 1), (0, 1)]),
            xy=np.pad(self.xy, [(0, 0), (0, 1)]),
        )

    def reflected(self) -> tuple[Self, FloatArray | None]:
        """Turn a huge pooled mean onto one axis by I - vvᵀ, and return v if that was needed.

        The penalty is unchanged by a reflection. Uncentred, such a mean would cost every entry of
        G_t its digits; afterwards it is in one row and column, which does elimination no harm.
        """
        mean = self.pooled_x()
        if np.sum(np.square(mean) > _HUGE_MEAN * self.variances()) < 2:
            return self, None
        axis, v = np.abs(mean).argmax(), mean.copy()
        length = np.copysign(np.linalg.norm(mean), mean[axis])
        v[axis] += length
        v *= np.sqrt(2) / np.linalg.norm(v)
        x_mean = reflect(self.x_mean - mean, v)
        x_mean[:, axis] -= length
        xx = reflect(reflect(self.xx, v).swapaxes(1, 2), v)
        return replace(self, x_mean=x_mean, xx=xx, xy=reflect(self.xy, v)), v


def reflect(rows: FloatArray, v: FloatArray) -> FloatArray:
    """Apply I - vvᵀ along the last axis."""
    return rows - (rows @ v)[..., None] * v


def times(matrices: FloatArray, vectors: FloatArray) -> FloatArray:
    """Multiply each vector by its matrix, or by the only one."""
    if len(matrices) == 1:
        return vectors @ matrices[0].T
    return np.matmul(matrices, vectors[:, :, None])[:, :, 0]


def _of_chunk(data: Data) -> Moments:
    if sparse.issparse(data.X):
        data = replace(data, X=data.X.toarray())
    if isinstance(data, Entries):
        return _of_entries(data)
    return _of_table(data.X, data.y, data.weight[:, 0])


def _of_table(X: Any, Y: FloatArray, weight: FloatArray) -> Moments:
    total, n_tasks = weight.sum(), Y.shape[1]
    if total == 0:
        return Moments.zeros(n_tasks, X.shape[1], shared=True)
    root, y_mean = np.sqrt(weight)[:, None], weight @ Y / total
    Y = root * (Y - y_mean)
    if sparse.issparse(X):
        X, origin = shift_features(X, weight)
        mean = weight @ X / total
        X = sparse.csr_array(X.multiply(root))
        xx = (X.T @ X).toarray() - total * np.outer(mean, mean)
    else:
        origin = X[weight.argmax()]  # a row of the data, so that a constant feature becomes 0
        X = X - origin
        mean = weight @ X / total
        X -= mean
        if (weight != 1).any():
            X *= root
        xx = X.T @ X
    yy = np.einsum("it,it->t", Y, Y)
    return Moments(np.full(n_tasks, total), (origin + mean)[None], y_mean, xx[None], Y.T @ X, yy)


def _of_sparse(data: Data) -> Moments:
    if not isinstance(data, Entries):
        return _of_table(data.X, data.y, data.weight[:, 0])
    result = Moments.zeros(data.n_tasks, data.n_features)
    for t, own in enumerate(group_by(data.task, data.n_tasks)):
        one = _of_table(data.X[data.row[own]], data.y[own, None], data.weight[own])
        for name, values in vars(one).items():
            getattr(result, name)[t] = values[0]
    return result


def _of_entries(data: Entries) -> Moments:
    T, d = data.n_tasks, data.n_features
    task = np.ascontiguousarray(data.task)
    start, row, y, weight = grams.sort_by_task(task, T, data.row, data.y, data.weight)
    total, mean, scatter = np.zeros(T), np.zeros((T, d + 1)), np.zeros((T, d + 1, d + 1))
    cuts = np.flatnonzero(np.diff(start[:-1] // (_SLICE_WORK // (d + 8) ** 2 + 1))) + 1
    for first, last in pairwise([0, *cuts, T]):
        outputs = total[first:last], mean[first:last], scatter[first:last]
        grams.task_moments(data.X, row, y, weight, start[first : last + 1], *outputs)
    parts = mean[:, :d], mean[:, d], scatter[:, :d, :d], scatter[:, d, :d], scatter[:, d, d]
    return Moments(total, *(part.copy() for part in parts))
