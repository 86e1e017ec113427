"""Fill in a partly observed matrix, with its columns as tasks."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from objadapt._data.arrays import check_sample_weight
from objadapt._data.containers import in_memory
from objadapt._data.features import read_features_for
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, all_or_nothing, check_count, check_real
from objadapt.multitask import _ids
from objadapt.multitask._base import CoupledModel, cosines
from objadapt.multitask._couplings import as_coupling
from objadapt.multitask._inputs import column_ids
from objadapt.multitask._penalties import Penalty, Unknown
from objadapt.multitask._solvers import completion

_DEFAULT_RANK = 40
# A free A costs T² in memory, and the cube of the smaller side for each row and round.
_FULL_COLUMNS, _FULL_SIDE = 300, 150
_ROUGH_TOL = 1e-4  # a nearly square matrix would take 25 times the rounds for the same predictions
_CHUNK_VALUES = 1 << 20  # `transform` makes dense copies of at most this many values at a time


@storable("MatrixCompletion")
class MatrixCompletion(OneToOneFeatureMixin, TransformerMixin, CoupledModel):
    """Matrix completion: multi-task regression with X = I and one task a column.

    It takes off a bias for each row and column, and then minimises Σ (W - Y)² + alpha Tr(W A Wᵀ)
    over the observed entries. `fit` makes no dense copy of sparse input.

    Parameters
    ----------
    alpha : float, default=1.0
        The weight of the penalty, above 0. Noisy data wants more.
    coupling : "learned", a coupling object or a matrix, default="learned"
        How the columns are related, as in `MultiTaskRidge`. With a diagonal A only the biases
        remain. The row biases are the shared mean, so `Learned`'s `shared_mean` has no effect.
    fit_intercept : bool, default=True
        Whether to fit the biases. They are shrunk by as much as the data suggests. With them,
        columns in very different units are standardised first.
    rank : int, optional
        A learned A has this many eigenvalues of their own, and the others are equal. None leaves A
        free where that is cheap, and is 40 otherwise, so that no T x T matrix is formed. The number
        of columns leaves A free, and solves to the coupling's full tolerance, at any cost.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    intercept_ : ndarray of shape (T,)
        Each column's level.
    tasks_ : ndarray of shape (T,)
        The columns' names or numbers.
    coupling_ : ndarray of shape (T, T)
        The matrix A.
    loss_curve_ : ndarray
        With a learned coupling, the objective after each round.
    """

    _units: FloatArray | None = None  # each column's mean and spread, if they are unlike

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        coupling: Any = "learned",
        fit_intercept: bool = True,
        rank: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.coupling = coupling
        self.fit_intercept = fit_intercept
        self.rank = rank
        self.verbose = verbose

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the biases and the coupling.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, T)
            NaN is not observed. Nor is an entry that a sparse matrix does not store; a stored 0 is
            data.
        y : None
            Ignored.
        sample_weight : array-like of shape (n,), optional
            A row counts as this many copies of itself.
        """
        return self._solve(*self._prepare(X, y, sample_weight))

    def _prepare(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, FloatArray, int | None]:
        self._alpha = check_real("alpha", self.alpha, low=0, strict=True)
        rank = None if self.rank is None else check_count("rank", self.rank)
        if not isinstance(self.fit_intercept, bool | np.bool_):
            raise TypeError(f"fit_intercept must be a bool; got {self.fit_intercept!r}")
        X, coupling = in_memory(X), as_coupling(self.coupling)
        Y = self._read(X, reset=True)
        weight = check_sample_weight(sample_weight, Y.shape[0])
        Y, weight = (
            (Y, np.ones(Y.shape[0])) if weight is None else (Y[weight > 0], weight[weight > 0])
        )
        if not Y.nnz:
            raise ValueError(
                "X has no observed value: each is NaN, not stored, or has a weight of 0"
            )
        self.tasks_ = _ids.extended(column_ids(X, Y.shape[1], "X"), coupling._named_tasks())
        self._units = completion.column_units(Y, weight) if self.fit_intercept else None
        Y = Y if self._units is None else completion.standardised(Y, self._units)
        no_biases = completion.Biases(np.zeros(Y.shape[1]), np.inf)
        self._biases = completion.fit_biases(Y, weight) if self.fit_intercept else no_biases
        self.intercept_, self._power = self._biases.columns, 0.0
        if self._units is not None:
            self.intercept_ = self._units[0] + self._units[1] * self.intercept_
        self.__dict__.pop("loss_curve_", None)
        return Y, weight, rank

    def _solve(self, Y: Any, weight: FloatArray, rank: int | None) -> Self:
        if isinstance(penalty := self._coupling_matrix(), Unknown):
            self._power = penalty.power
            residual = self._biases.removed(Y)[0]
            residual.data *= np.sqrt(weight).repeat(np.diff(Y.indptr))  # gives the copies' WᵀW
            penalty = self._learn(residual, penalty, rank)
        self._penalty = penalty
        return self

    def _learn(self, Y: Any, unknown: Unknown, rank: int | None) -> Penalty:
        T, side = Y.shape[1], min(Y.shape)
        if rank is None:
            rank = T if T <= _FULL_COLUMNS and side <= _FULL_SIDE else _DEFAULT_RANK
            if rank == T and side > _DEFAULT_RANK:
                unknown = replace(unknown, tol=max(unknown.tol, _ROUGH_TOL))
        if rank >= T - 1:
            penalty, curve = completion.learn_in_full(Y, unknown, self._alpha, self.verbose)
        else:
            penalty, curve = completion.learn_with_rank(Y, unknown, self._alpha, rank, self.verbose)
        self.loss_curve_ = np.array(curve)
        return penalty

    def transform(self, X: Any) -> FloatArray:
        """Return `X` with its missing entries filled in. Its rows may be new.

        Each row is completed on its own, so a large matrix can be passed a few rows at a time.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, T)
            As in `fit`.

        Returns
        -------
        ndarray of shape (n, T)
            Observed entries keep their values.
        """
        check_is_fitted(self)
        Y = self._read(X, reset=False)
        units = self._units
        (n, T), B = Y.shape, completion.covariance(self._penalty)
        residual, levels = self._biases.removed(
            Y if units is None else completion.standardised(Y, units)
        )
        C = completion.solve_rows(residual, B, self._alpha)
        C = sparse.csr_array((C.data, C.indices, C.indptr), shape=(n, B.n_tasks))
        filled, step = np.add.outer(levels, self._biases.columns), _CHUNK_VALUES // B.n_tasks + 1
        for first in range(0, n, step):
            rows = slice(first, first + step)
            filled[rows] += B.apply(C[rows].toarray().T)[:T].T
        if units is not None:
            filled *= units[1]
            filled += units[0]
        filled[np.repeat(np.arange(n), np.diff(Y.indptr)), Y.indices] = Y.data
        return filled

    def _read(self, X: Any, *, reset: bool) -> Any:
        """Return the observed entries as a CSR array."""
        Y = read_features_for(self, X, reset=reset, allow_nan=True)
        if sparse.issparse(Y):
            seen = ~np.isnan(Y.data)
            ends = np.concatenate([[0], np.cumsum(seen)])[Y.indptr]
            return sparse.csr_array((Y.data[seen], Y.indices[seen], ends), shape=Y.shape)
        seen = ~np.isnan(Y)
        ends = np.concatenate([[0], np.cumsum(seen.sum(axis=1))])
        return sparse.csr_array((Y[seen], seen.nonzero()[1], ends), shape=Y.shape)

    def task_similarity(self) -> FloatArray:
        """Return the T x T cosines between the columns, without their biases and their mean.

        They are those of the completed columns if A was learned, and else those that A expects.
        """
        check_is_fitted(self)
        values, vectors = np.linalg.eigh(completion.covariance(self._penalty).dense())
        columns = vectors * (values.clip(min=0) / values[-1]) ** ((self._power + 1) / 2)
        return cosines(columns, columns)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
