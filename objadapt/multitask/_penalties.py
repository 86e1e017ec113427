"""The matrix A of a coupling, for a known list of tasks, in the form that is cheapest to use.

Every array here has one row a task.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, IndexArray

# An eigenvalue of A below this share of the largest is zero: that direction is not penalised.
ZERO = 1e-12


def _inverted(values: FloatArray) -> FloatArray:
    return 1 / np.where(values > 0, values, np.inf)


class Penalty(ABC):
    """A symmetric positive semi-definite T x T matrix A."""

    n_tasks: int

    @abstractmethod
    def apply(self, V: FloatArray) -> FloatArray:
        """Return A V."""

    @abstractmethod
    def diagonal(self) -> FloatArray:
        """Return the diagonal of A."""

    def dense(self) -> FloatArray:
        """Return A as a new array."""
        return self.apply(np.eye(self.n_tasks))

    @property
    def singular(self) -> bool:
        """Whether some combination of the tasks goes unpenalised."""
        return not self.eigenvalues.all()

    @property
    def eigenvalues(self) -> FloatArray:
        """The eigenvalue that goes with each row of `rotate`."""
        return self._eigen[0]

    def rotate(self, V: FloatArray) -> FloatArray:
        """Return Uᵀ V, where A = U diag(eigenvalues) Uᵀ and U Uᵀ = I."""
        return self._eigen[1].T @ V

    def unrotate(self, V: FloatArray) -> FloatArray:
        """Return U V."""
        return self._eigen[1] @ V

    def inverse(self) -> "Blocks | Matrix":
        """Return B = A⁻¹, the covariance of the tasks. A must not be singular."""
        values, U = self._eigen
        return Matrix((U / values) @ U.T)

    def variances(self, s2: FloatArray, alpha: float) -> FloatArray:
        """Return the diagonal of (s + alpha A)⁻¹ for each s of `s2`, as columns."""
        values, U = self._eigen
        return np.square(U) @ _inverted(s2 + alpha * values[:, None])

    @cached_property
    def _eigen(self) -> tuple[FloatArray, FloatArray]:
        values, vectors = np.linalg.eigh(self.dense())  # an SVD would hide a sign
        return np.where(values > ZERO * values[-1], values, 0.0), vectors

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


@storable("PenaltyBlocks")
class Blocks(Penalty):
    """Tasks in disjoint groups, in O(T) memory: the identity, isotropic and cluster couplings.

    In group g, A has the eigenvalue ``common[g]`` on the group's mean and ``spread[g]`` on the
    deviations from it.
    """

    def __init__(self, group: IndexArray, spread: FloatArray, common: FloatArray) -> None:
        self.group, self.spread, self.common = group, spread, common
        self.n_tasks = len(group)

    @classmethod
    def one_group(cls, n_tasks: int, common: float = 1.0) -> "Blocks":
        """Return the isotropic matrix with `common` on the mean; by default, the identity."""
        return cls(np.zeros(n_tasks, np.intp), np.ones(1), np.full(1, common))

    @cached_property
    def _sizes(self) -> IndexArray:
        return np.bincount(self.group, minlength=len(self.spread))

    @cached_property
    def _averager(self) -> Any:
        entries = 1 / self._sizes[self.group], (self.group, np.arange(self.n_tasks))
        return sparse.csr_array(entries, shape=(len(self.spread), self.n_tasks))

    @property
    def uncoupled(self) -> bool:
        """Whether A is diagonal."""
        return np.array_equal(self.spread, self.common)

    def means(self, V: FloatArray) -> FloatArray:
        """Return each group's mean of the rows of `V`."""
        return V.mean(axis=0, keepdims=True) if len(self.spread) == 1 else self._averager @ V

    def apply(self, V: FloatArray) -> FloatArray:
        means = self.means(V)[self.group]
        return self.spread[self.group, None] * (V - means) + self.common[self.group, None] * means

    def diagonal(self) -> FloatArray:
        return (self.spread + (self.common - self.spread) / self._sizes)[self.group]

    def entries(self, rows: IndexArray, columns: IndexArray) -> FloatArray:
        """Return ``A[rows, columns]``."""
        group = self.group[rows]
        within = ((self.common - self.spread) / self._sizes)[group]
        return within * (group == self.group[columns]) + self.spread[group] * (rows == columns)

    # U has T + G columns, for the deviations and then the means. They are not independent, but
    # U Uᵀ = I is all that the solvers need.
    @property
    def eigenvalues(self) -> FloatArray:
        spread = self.spread[self.group]
        return spread if self.uncoupled else np.concatenate([spread, self.common])

    def rotate(self, V: FloatArray) -> FloatArray:
        if self.uncoupled:
            return V
        means = self.means(V)
        return np.concatenate([V - means[self.group], np.sqrt(self._sizes)[:, None] * means])

    def unrotate(self, V: FloatArray) -> FloatArray:
        if self.uncoupled:
            return V
        deviations, means = V[: self.n_tasks], V[self.n_tasks :] / np.sqrt(self._sizes)[:, None]
        return deviations + (means - self.means(deviations))[self.group]

    def inverse(self) -> "Blocks":
        return Blocks(self.group, 1 / self.spread, 1 / self.common)

    def variances(self, s2: FloatArray, alpha: float) -> FloatArray:
        apart, mean = (_inverted(s2 + alpha * part[:, None]) for part in (self.spread, self.common))
        return (apart + (mean - apart) / self._sizes.clip(min=1)[:, None])[self.group]


@storable("PenaltyMatrix")
class Matrix(Penalty):
    """Any A, dense or sparse. `definite` spares the eigenvalues where the answer is known."""

    def __init__(self, values: Any, definite: bool | None = None) -> None:
        self.values, self.definite, self.n_tasks = values, definite, values.shape[0]

    def apply(self, V: FloatArray) -> FloatArray:
        return self.values @ V

    def diagonal(self) -> FloatArray:
        return self.values.diagonal()

    def dense(self) -> FloatArray:
        return self.values.toarray() if sparse.issparse(self.values) else self.values.copy()

    def entries(self, rows: IndexArray, columns: IndexArray) -> FloatArray:
        """Return ``A[rows, columns]``."""
        return self.values[rows, columns]

    @property
    def singular(self) -> bool:
        return super().singular if self.definite is None else not self.definite


@storable("PenaltySum")
class Sum(Penalty):
    """A weighted sum of penalties that share no structure."""

    def __init__(self, parts: list[Penalty], weights: FloatArray) -> None:
        self.parts, self.weights, self.n_tasks = parts, weights, parts[0].n_tasks

    def apply(self, V: FloatArray) -> FloatArray:
        terms = (w * part.apply(V) for w, part in zip(self.weights, self.parts, strict=True))
        return sum(terms, np.zeros(V.shape))

    def diagonal(self) -> FloatArray:
        return self.weights @ np.array([part.diagonal() for part in self.parts])

    @property
    def singular(self) -> bool:
        return all(part.singular for part in self.parts) and super().singular


@storable("PenaltyLowRank")
class LowRank(Penalty):
    """A with `values` on the orthonormal columns of `vectors`, and `rest` everywhere else."""

    def __init__(self, vectors: FloatArray, values: FloatArray, rest: float) -> None:
        self.vectors, self.values, self.rest = vectors, values, rest
        self.n_tasks = len(vectors)

    def apply(self, V: FloatArray) -> FloatArray:
        along = (self.values - self.rest)[:, None] * (self.vectors.T @ V)
        return self.rest * V + self.vectors @ along

    def diagonal(self) -> FloatArray:
        return self.rest + np.square(self.vectors) @ (self.values - self.rest)

    @cached_property
    def _eigen(self) -> tuple[FloatArray, FloatArray]:
        if len(self.values) == self.n_tasks:
            return self.values, self.vectors
        others = linalg.qr(self.vectors)[0][:, len(self.values) :]
        values = np.append(self.values, np.full(others.shape[1], self.rest))
        return values, np.hstack([self.vectors, others])


@dataclass(frozen=True)
class Unknown:
    """An A that is still to be learned, with the checked settings of `Learned`."""

    n_tasks: int
    gamma: float
    power: float
    shared_mean: bool
    tol: float
    max_iter: int
    rough: bool = False  # only a validation error is wanted


def weighted_sum(parts: list[Penalty], weights: FloatArray) -> Penalty:
    """Return Σ wᵢAᵢ, as `Blocks` if the parts group the tasks alike."""
    parts = [part for part, weight in zip(parts, weights, strict=True) if weight > 0]
    weights = weights[weights > 0]
    blocks = [part for part in parts if isinstance(part, Blocks)]
    if len(blocks) < len(parts):
        return Sum(parts, weights)
    group = next((part.group for part in blocks if not part.uncoupled), blocks[0].group)
    spread, common = np.zeros((2, group.max() + 1))
    for part, weight in zip(blocks, weights, strict=True):
        is_multiple_of_identity = part.uncoupled and len(part.spread) == 1
        if not (is_multiple_of_identity or np.array_equal(part.group, group)):
            return Sum(parts, weights)
        spread += weight * part.spread
        common += weight * part.common
    return Blocks(group, spread, common)
