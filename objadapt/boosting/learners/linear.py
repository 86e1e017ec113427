"""The linear learners: ridge regression, factorised once, and passes of SGD."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse

from objadapt._core.trees.sgd import descend
from objadapt._data.grading import drowns_columns, warn_of_drowning
from objadapt._utils.parallel import Team
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray
from objadapt.boosting._weak import FeatureMatrix, WeakFit, slices

_LARGEST_SPARSE_GRAM = 16_000  # its side: 2 GB
_LARGEST_WIDE_GRAM = 4_000  # columns, whose Gram matrix is worth a second to keep the small ones
_FEWEST_STEPS = 2_000  # of SGD in a round: one pass over a few rows would end far from the fit
_SLICE = 50_000_000  # multiplications in one call of the SGD kernel


@storable("LinearHypothesis")
@dataclass(eq=False, repr=False)
class Linear:
    """`coef` has shape (n_outputs, n_features), and `intercept` (n_outputs, 1)."""

    coef: FloatArray
    intercept: FloatArray

    def scores(self, X: FeatureMatrix, team: Team) -> FloatArray:
        """Return its values on `X`."""
        return (X @ self.coef.T).T + self.intercept

    def scaled(self, factors: FloatArray) -> Self:
        """Multiply each output by its factor."""
        return type(self)(self.coef * factors, self.intercept * factors)

    @classmethod
    def total(cls, terms: Sequence[Self]) -> Self:
        """Return the sum of `terms`, which is linear too."""
        return cls(np.sum([t.coef for t in terms], 0), np.sum([t.intercept for t in terms], 0))


class _LinearLearner:
    """Works on centred features, ``Z - shift``, times `scale`. A sparse Z is never centred.

    A constant feature has the scale 0: rounding would otherwise give it something to fit.
    """

    def __init__(self, X: FeatureMatrix, weight: FloatArray, *, standardise: bool) -> None:
        self.weight = weight
        self.mean = weight @ X / weight.sum()
        if sparse.issparse(X):
            varies = (X.max(axis=0) - X.min(axis=0)).toarray().ravel() > 0
            self.Z, self.shift = X.copy(), self.mean
        else:
            varies = np.ptp(X, axis=0) > 0
            self.Z, self.shift = X - self.mean, np.zeros(X.shape[1])
        self.scale = varies.astype(float)
        if standardise:
            variance = weight @ self.Z**2 / weight.sum() - self.shift**2
            self.scale /= np.sqrt(np.where(variance > 0, variance, np.inf))
        self.shift = self.shift * self.scale
        if sparse.issparse(X):
            self.Z.data *= self.scale[self.Z.indices]
        else:
            self.Z *= self.scale

    def _solve(self, centred: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Return the coefficients of ``Z - shift`` for a residual with mean zero."""
        raise NotImplementedError

    def fit(self, residual: FloatArray, rng: np.random.Generator, team: Team) -> WeakFit:
        """Fit `residual`, with an intercept that is not penalised."""
        level = residual @ self.weight[:, None] / self.weight.sum()
        coef = self._solve(residual - level, rng)
        values = Linear(coef, level - coef @ self.shift[:, None]).scores(self.Z, team)
        coef = coef * self.scale
        hypothesis = Linear(coef, level - coef @ self.mean[:, None])
        return WeakFit(hypothesis, np.ascontiguousarray(values))


class RidgeLearner(_LinearLearner):
    """Minimises Σ weight · error² + alpha · |coef|², in the dual if there are fewer rows."""

    def __init__(self, X: FeatureMatrix, weight: FloatArray, alpha: float) -> None:
        if sparse.issparse(X) and min(X.shape) > _LARGEST_SPARSE_GRAM:
            raise ValueError(
                f"X has shape {X.shape}, too large for the ridge learner to factorise; use 'sgd'"
            )
        super().__init__(X, weight, standardise=False)
        self.dual = X.shape[0] < X.shape[1]
        if self.dual and drowns_columns(X, centre=not sparse.issparse(X), penalty=alpha):
            self.dual = X.shape[1] > _LARGEST_WIDE_GRAM
            if self.dual:
                warn_of_drowning()
        gram = self._row_gram() if self.dual else self._column_gram()
        gram[np.diag_indices_from(gram)] += alpha
        self.root = _inverse_root(gram)

    def _column_gram(self) -> FloatArray:
        Z = sparse.diags(np.sqrt(self.weight)) @ self.Z
        return _dense(Z.T @ Z) - self.weight.sum() * np.outer(self.shift, self.shift)

    def _row_gram(self) -> FloatArray:
        along, root = self.Z @ self.shift, np.sqrt(self.weight)
        gram = _dense(self.Z @ self.Z.T) - along - along[:, None] + self.shift @ self.shift
        # Centring leaves this direction empty, and no centred residual has any part in it.
        return (gram + gram.diagonal().mean() / len(gram)) * np.outer(root, root)

    def _solve(self, centred: FloatArray, rng: np.random.Generator) -> FloatArray:
        if self.dual:
            root = np.sqrt(self.weight)
            return self._against_features((centred * root) @ self.root @ self.root.T * root)
        return self._against_features(centred * self.weight) @ self.root @ self.root.T

    def _against_features(self, rows: FloatArray) -> FloatArray:
        return rows @ self.Z - np.outer(rows.sum(axis=1), self.shift)


def _dense(matrix: FeatureMatrix) -> FloatArray:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def _inverse_root(gram: FloatArray) -> FloatArray:
    """Return S with S Sᵀ the inverse of `gram`, or a pseudo-inverse if it is singular."""
    if not np.isfinite(gram).all():
        raise ValueError("X is too large in magnitude for its products to be summed; rescale it")
    # On a unit diagonal, a feature's units cannot make it look redundant.
    diagonal = gram.diagonal()
    unit = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    gram = gram * np.outer(unit, unit)
    np.fill_diagonal(gram, 1)
    upper, failed = linalg.lapack.dpotrf(gram)
    if not failed and upper.diagonal().min() > 1e-5:  # a smaller pivot costs ten digits
        return unit[:, None] * linalg.lapack.dtrtri(upper)[0]
    values, vectors = linalg.eigh(gram)
    kept = values > 1e-13 * values[-1]
    return unit[:, None] * vectors[:, kept] / np.sqrt(values[kept])


class SGDLearner(_LinearLearner):
    """Approaches ridge regression on standardised features by one pass of SGD from zero."""

    def __init__(self, X: FeatureMatrix, weight: FloatArray, alpha: float) -> None:
        super().__init__(X, weight, standardise=True)
        self.penalty = alpha / weight.sum()
        n, d = X.shape
        if sparse.issparse(X):
            self.indices, self.indptr = (a.astype(np.intp) for a in (self.Z.indices, self.Z.indptr))
        else:
            self.indices, self.indptr = None, np.arange(n + 1, dtype=np.intp) * d

    def _solve(self, centred: FloatArray, rng: np.random.Generator) -> FloatArray:
        n_steps = max(len(self.weight), _FEWEST_STEPS)
        # Evenly spaced draws: each row comes up in proportion to its weight, as nearly as it can.
        ends = self.weight.cumsum()
        draws = (rng.permutation(n_steps) + rng.random()) * (ends[-1] / n_steps)
        rows = ends[:-1].searchsorted(draws, side="right")
        # A standardised row's mean square is the number of features. Ending at 0 damps the noise.
        rates = np.linspace(1, 0, n_steps, endpoint=False) / (np.count_nonzero(self.scale) or 1)
        data = self.Z.ravel() if self.indices is None else self.Z.data
        matrix = (data, self.indices, self.indptr, self.shift)
        coef = np.zeros((len(centred), len(self.scale)))
        for part in slices(n_steps, _SLICE / (len(centred) * (1 + len(data) / len(ends)))):
            descend(coef, *matrix, centred, rows[part], rates[part], self.penalty)
        return coef
