"""The observations in the two layouts that the solvers know: `Complete` and `Entries`.

Coefficients are T x d, the transpose of the lecture's W. With a kernel, X is the kernel matrix and
the coefficients are the dual ones, so a prediction is ``X @ coef.T + intercept`` either way.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from objadapt._core.tasks import grams
from objadapt._data.masked import MaskedProducts
from objadapt._utils.validation import FloatArray, IndexArray

# A direct method may hold this many numbers (400 MB).
MAX_VALUES = 5e7
# A spread below this share of a column's own size is rounding error.
CONSTANT = 1e-14


class Solution(NamedTuple):
    """One function for each task."""

    coef: FloatArray
    intercept: FloatArray


@dataclass(frozen=True, eq=False)
class Data(ABC):
    """Inputs, and targets `y` with weights that broadcast to them. Values are shaped like `y`."""

    X: Any
    y: FloatArray
    weight: FloatArray
    n_tasks: int
    is_kernel: bool = field(default=False, kw_only=True)
    n_jobs: int | None = field(default=None, kw_only=True)

    @abstractmethod
    def sample(self, coef: FloatArray) -> FloatArray:
        """Return X W at the observed entries."""

    @abstractmethod
    def scatter(self, values: FloatArray) -> FloatArray:
        """Return (Xᵀ V)ᵀ, for the n x T matrix V that holds `values` and 0 elsewhere."""

    @abstractmethod
    def table(self, values: FloatArray) -> FloatArray:
        """Return Vᵀ itself."""

    @abstractmethod
    def per_entry(self, per_task: FloatArray) -> FloatArray:
        """Repeat one number a task, so that it broadcasts to `y`."""

    @abstractmethod
    def per_task(self, values: FloatArray) -> FloatArray:
        """Sum `values` over each task."""

    @abstractmethod
    def row_weights(self) -> FloatArray:
        """Return each row's total weight."""

    @abstractmethod
    def as_entries(self) -> "Entries":
        """Return the same observations one by one."""

    @abstractmethod
    def rows(self, index: IndexArray) -> Self:
        """Return the observations of some rows."""

    @abstractmethod
    def mean_weighted(self) -> Self:
        """Give every task a total weight of 1."""

    @property
    def n_features(self) -> int:
        """The number of columns of X."""
        return self.X.shape[1]

    @cached_property
    def task_weights(self) -> FloatArray:
        """Each task's total weight."""
        return self.per_task(np.broadcast_to(self.weight, self.y.shape))

    @cached_property
    def counts(self) -> IndexArray:
        """Each task's number of observations."""
        return self.per_task(np.broadcast_to(self.weight > 0, self.y.shape)).astype(np.intp)

    def task_means(self, values: FloatArray) -> FloatArray:
        """Return each task's weighted mean of `values`, or 0 if it has no data."""
        return divide(self.per_task(self.weight * values), self.task_weights)

    def pooled_x(self) -> FloatArray:
        """Return the mean of the inputs over all observations."""
        weights = self.row_weights()
        return weights @ self.X / weights.sum()

    def pooled_y(self) -> float:
        """Return the mean of all observed targets."""
        return float(np.sum(self.weight * self.y) / self.task_weights.sum())

    def predict(self, solution: Solution) -> FloatArray:
        """Return the predictions at the observed entries."""
        return self.sample(solution.coef) + self.per_entry(solution.intercept)

    def squared_error(self, solution: Solution) -> float:
        """Return Σ ω (prediction - y)²."""
        return float(np.sum(self.weight * np.square(self.predict(solution) - self.y)))

    def gram_times(self, coef: FloatArray) -> FloatArray:
        """Return G_t w_t for each task, where G_t = Xᵀ diag(ω_t) X."""
        return self.scatter(self.weight * self.sample(coef))

    def scaled(self, origin: FloatArray, scales: FloatArray) -> Self:
        """Return the data with the features ``(x - origin) * scales``."""
        if not sparse.issparse(self.X):
            return replace(self, X=(self.X - origin) * scales)
        if not origin.any():
            return replace(self, X=sparse.csr_array(self.X @ sparse.diags(scales)))
        if self.X.shape[0] * self.X.shape[1] > MAX_VALUES:
            raise ValueError(
                f"intercept_alpha centres X, which would make its {self.X.shape} values dense; "
                'use fit_intercept="coupled" in its place'
            )
        return replace(self, X=(self.X.toarray() - origin) * scales)

    def with_constant(self, offset: float, value: float = 1.0) -> Self:
        """Append a constant feature, and take `offset` off the targets."""
        if self.is_kernel:
            return replace(self, X=self.X + value**2, y=self.y - offset)
        ones = np.full((self.X.shape[0], 1), value)
        if sparse.issparse(self.X):
            X = sparse.csr_array(sparse.hstack([self.X, ones], format="csr"))
            return replace(self, X=X, y=self.y - offset)
        return replace(self, X=np.hstack([self.X, ones]), y=self.y - offset)

    def shifted(self) -> tuple[Self, FloatArray]:
        """Return the data with the bulk of each feature's mean removed, and what was removed."""
        X, origin = shift_features(self.X, self.row_weights())
        return replace(self, X=X), origin


@dataclass(frozen=True, eq=False)
class Complete(Data):
    """Every task is observed at every row: `y` is n x T, and `weight` is n x 1."""

    def sample(self, coef: FloatArray) -> FloatArray:
        return self.X @ coef.T

    def scatter(self, values: FloatArray) -> FloatArray:
        return np.broadcast_to(values, self.y.shape).T @ self.X

    def table(self, values: FloatArray) -> FloatArray:
        return values.T

    def per_entry(self, per_task: FloatArray) -> FloatArray:
        return per_task

    def per_task(self, values: FloatArray) -> FloatArray:
        return values.sum(axis=0)

    def row_weights(self) -> FloatArray:
        return self.weight[:, 0] * self.n_tasks

    def as_entries(self) -> "Entries":
        entries = Entries.from_table(self.X, self.y, self.weight[:, 0])
        return replace(entries, is_kernel=self.is_kernel, n_jobs=self.n_jobs)

    def rows(self, index: IndexArray) -> Self:
        return replace(self, X=self.X[index], y=self.y[index], weight=self.weight[index])

    def mean_weighted(self) -> Self:
        return replace(self, weight=self.weight / self.weight.sum())


@dataclass(frozen=True, eq=False)
class Entries(Data):
    """Single observations, sorted by row: ``y[e]`` is for ``task[e]`` at ``X[row[e]]``.

    Every weight is positive.
    """

    row: IndexArray
    task: IndexArray

    @classmethod
    def from_table(cls, X: Any, Y: FloatArray, weight: FloatArray) -> "Entries":
        """Read an n x T table in which NaN means not observed."""
        row, task = np.nonzero(~np.isnan(Y) & (weight > 0)[:, None])
        return cls(X, Y[row, task], weight[row], Y.shape[1], row, task)

    @classmethod
    def from_rows(
        cls, X: Any, y: FloatArray, weight: FloatArray, task: IndexArray, n_tasks: int
    ) -> "Entries":
        """Read rows that each belong to one task."""
        row = np.flatnonzero(~np.isnan(y) & (weight > 0))
        if len(row) < len(y):
            y, weight, task = y[row], weight[row], task[row]
        return cls(X, y, weight, n_tasks, row, task)

    @cached_property
    def _indptr(self) -> IndexArray:
        return np.concatenate([[0], np.cumsum(np.bincount(self.row, minlength=self.X.shape[0]))])

    @cached_property
    def _products(self) -> MaskedProducts:
        return MaskedProducts(self.X, self._indptr, self.task, self.n_tasks, self.n_jobs)

    def sample(self, coef: FloatArray) -> FloatArray:
        return self._products.sample(coef)

    def scatter(self, values: FloatArray) -> FloatArray:
        return self._products.scatter(values)

    def gram_times(self, coef: FloatArray) -> FloatArray:
        return self._products.gradient(coef, self.weight, np.zeros(len(self.y)))

    def table(self, values: FloatArray) -> FloatArray:
        table = np.zeros((self.n_tasks, self.X.shape[0]))
        table[self.task, self.row] = values
        return table

    def per_entry(self, per_task: FloatArray) -> FloatArray:
        return per_task[self.task]

    def per_task(self, values: FloatArray) -> FloatArray:
        return np.bincount(self.task, values, self.n_tasks).astype(np.float64, copy=False)

    def row_weights(self) -> FloatArray:
        return np.bincount(self.row, self.weight, self.X.shape[0]).astype(np.float64, copy=False)

    def as_entries(self) -> "Entries":
        return self

    def rows(self, index: IndexArray) -> Self:
        counts = np.diff(self._indptr)[index]
        row = np.repeat(np.arange(len(index), dtype=np.intp), counts)
        kept = np.arange(len(row)) + (self._indptr[index] - np.cumsum(counts) + counts)[row]
        y, weight, task = self.y[kept], self.weight[kept], self.task[kept]
        return replace(self, X=self.X[index], y=y, weight=weight, row=row, task=task)

    def mean_weighted(self) -> Self:
        return replace(self, weight=self.weight / self.task_weights[self.task])


def group_by(codes: IndexArray, count: int) -> list[IndexArray]:
    """Return the places of each code below `count`, in order."""
    start, order = grams.group_by_task(np.ascontiguousarray(codes, np.intp), count)
    return np.split(order, start[1:-1])


def divide(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    """Divide, with 0 wherever the denominator is 0."""
    return numerator / np.where(denominator == 0, np.inf, denominator)


def shift_features(X: Any, weight: FloatArray) -> tuple[Any, FloatArray]:
    """Return ``X - origin`` and `origin`, near the mean, so that products lose no digits to it.

    A sparse X stays sparse: only a column that is mostly filled can have a mean far above its
    spread, and only those are moved.
    """
    origin = weight @ X / weight.sum()
    if not sparse.issparse(X):
        return X - origin, origin
    n, d = X.shape
    origin[np.bincount(X.indices, minlength=d) <= n / 2] = 0
    if not origin.any():
        return X, origin
    return sparse.csr_array(
        X - sparse.csr_array(np.ones((n, 1))) @ sparse.csr_array([origin])
    ), origin
