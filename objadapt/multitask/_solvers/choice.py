"""Choose the least-squares solver from the shape of the data."""

from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import linalg, sparse

from objadapt._data.grading import drowns_columns, warn_of_drowning
from objadapt._utils.validation import FloatArray
from objadapt.multitask._data import MAX_VALUES, Complete, Data, Entries, Solution
from objadapt.multitask._moments import Moments
from objadapt.multitask._penalties import Matrix, Penalty
from objadapt.multitask._solvers.dual import MaskedKernel
from objadapt.multitask._solvers.grams import TaskGrams
from objadapt.multitask._solvers.linalg import check_no_overflow, spectrum
from objadapt.multitask._solvers.matrix_free import MatrixFree
from objadapt.multitask._solvers.rotation import Filter, Rotation, SharedGram, SharedKernel
from objadapt.multitask._solvers.system import System

Form = Literal["primal", "dual", "matrix-free"]

# Multiplications, at the speed of BLAS, that take too little time to think about.
_CHEAP = 1e8
# One iterative solve: a few hundred steps, each far slower a multiplication than BLAS.
_ITERATIVE_COST = 3000
# Columns far below any usual penalty, such as what rounding leaves of a constant, are no loss.
_LEAST_PENALTY = 1e-4


def choose_form(data: Data, *, dual: bool = True, iterative: bool = True) -> Form:
    """Return the cheapest form that fits in memory, by a rough count of multiplications."""
    if data.is_kernel:
        return "dual"
    (n, d), T, N = data.X.shape, data.n_tasks, data.y.size
    stored = data.X.nnz if sparse.issparse(data.X) else n * d
    blocks, rows = (1, n) if isinstance(data, Complete) else (T, N)
    max_values = max(MAX_VALUES, stored)
    costs: dict[Form, float] = {}
    if blocks * d * d <= max_values or (not iterative and d <= rows):
        costs["primal"] = rows * stored / n * d / 2 + blocks * d**3
        if costs["primal"] < _CHEAP and d <= rows:
            return "primal"
    if dual and (max(n, rows) ** 2 <= max_values or not iterative):
        costs["dual"] = n * stored / 2 + float(rows) ** 3
    if iterative:
        costs["matrix-free"] = 10 * _CHEAP + _ITERATIVE_COST * (N * stored / n + 5 * T * d)
    best, *others = sorted(costs, key=costs.__getitem__)
    if best == "dual" and others and drowns_columns(data.X, centre=True):
        return others[0]
    return best


def least_squares(source: Data | Moments, centre: bool, form: Form | None = None) -> System:
    """Return the system that minimises the squared error of `source`."""
    if isinstance(source, Data):
        form = form or choose_form(source)
        if form == "dual":
            return Dual(source, centre)
        if form == "matrix-free":
            return MatrixFree(source, centre)
        source = Moments.of(source)
    return SharedGram(source, centre) if source.shared else TaskGrams(source, centre)


def kernel_features(K: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return Φ with Φ Φᵀ = K, and the matrix that turns coefficients of Φ into dual ones."""
    values, vectors = spectrum(K)
    kept = values > 0
    if not kept.any():
        return np.zeros((len(K), 1)), np.zeros((1, len(K)))
    root = np.sqrt(values[kept])
    return np.ascontiguousarray(vectors[:, kept] * root), (vectors[:, kept] / root).T


class Dual(System):
    """The n x n form: for a kernel, or for more features than rows, with K = X Xᵀ."""

    source: Data

    def __init__(self, source: Data, centre: bool) -> None:
        super().__init__(source, centre)
        kernel = source
        if not source.is_kernel:
            zero = np.zeros(source.n_features)
            self._moved, self._origin = source.shifted() if centre else (source, zero)
            if drowns_columns(self._moved.X, centre=False, penalty=_LEAST_PENALTY):
                warn_of_drowning()
            K = self._moved.X @ self._moved.X.T
            kernel = replace(source, X=K.toarray() if sparse.issparse(K) else K, is_kernel=True)
        check_no_overflow(kernel.X.diagonal())
        self._kernel = kernel
        self.inner: System = (
            SharedKernel(kernel, centre)
            if isinstance(kernel, Complete)
            else MaskedKernel(kernel, centre)
        )

    @cached_property
    def _explicit(self) -> tuple[System, FloatArray]:
        """The same problem on explicit features, for a penalty that has no inverse."""
        features, to_dual = kernel_features(self._kernel.X)
        data = replace(self._kernel, X=features, is_kernel=False)
        return least_squares(data, self.centre, choose_form(data, dual=False)), to_dual

    def solve(self, penalty: Penalty, alpha: float, start: Solution | None = None) -> Solution:
        if isinstance(self.source, Entries) and (alpha == 0 or penalty.singular):
            system, to_dual = self._explicit
            coef, intercept = system.solve(penalty, alpha)
            return self._from_dual(Solution(coef @ to_dual, intercept))
        return self._from_dual(self.inner.solve(penalty, alpha))

    def filter(self, penalty: Penalty, kept: Filter) -> Solution:
        """Regularise complete data by a spectral filter."""
        assert isinstance(self.inner, Rotation)
        return self._from_dual(self.inner.filter(penalty, kept))

    def _from_dual(self, solution: Solution) -> Solution:
        if self.source.is_kernel:
            return solution
        coef = np.ascontiguousarray(solution.coef @ self._moved.X)
        return Solution(coef, solution.intercept - coef @ self._origin)


class CoupledErrors(System):
    """The data term Tr(E P Eᵀ) of complete errors E.

    With P = L Lᵀ, W L is an ordinary fit to the targets Y L, with the coupling L⁻¹ A L⁻ᵀ.
    """

    def __init__(self, source: Data | Moments, centre: bool, P: FloatArray) -> None:
        L = linalg.cholesky(P, lower=True)
        self._L, self._inverse = L, linalg.solve_triangular(L, np.eye(len(L)), lower=True)
        if isinstance(source, Moments):
            # The products of two targets were not kept. A bound on them only adds a constant.
            yy = np.square(np.sqrt(source.yy) @ np.abs(L))
            mixed: Data | Moments = replace(
                source, xy=L.T @ source.xy, y_mean=source.y_mean @ L, yy=yy
            )
        else:
            mixed = replace(source, y=source.y @ L)
        super().__init__(source, centre)
        self._system = least_squares(mixed, centre)

    def solve(self, penalty: Penalty, alpha: float, start: Solution | None = None) -> Solution:
        return self._unmixed(self._system.solve(self._mixed(penalty), alpha))

    def solve_in_metric(
        self, penalty: Penalty, alpha: float, metric: Penalty, start: Solution | None = None
    ) -> Solution:
        return self._unmixed(self._system.solve_in_metric(self._mixed(penalty), alpha, metric))

    def loss(self, solution: Solution) -> float:
        return self._system.loss(Solution(*(self._L.T @ part for part in solution)))

    def _mixed(self, penalty: Penalty) -> Penalty:
        return Matrix(self._inverse @ penalty.apply(self._inverse.T))

    def _unmixed(self, solution: Solution) -> Solution:
        return Solution(*(self._inverse.T @ part for part in solution))
