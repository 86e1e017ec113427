"""MarginRanker's training rows, prepared once for fits with any weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse

from objadapt._core.rankers.margin import LANES, Targets
from objadapt._data.splits import random_folds
from objadapt._utils.parallel import Team
from objadapt._utils.validation import FloatArray, IndexArray, is_sparse
from objadapt.multilabel._data import TrainingData
from objadapt.multilabel._design import (
    AnyDesign,
    Array,
    aligned_zeros,
    design_for,
    from_stripes,
    to_stripes,
)
from objadapt.multilabel._features import Features
from objadapt.multilabel._landmarks import Landmarks
from objadapt.multilabel._lbfgs import Lbfgs, Minimum, count_vectors
from objadapt.multilabel._objective import MarginLoss
from objadapt.multilabel._preconditioner import Spectrum
from objadapt.multilabel._scorer import Scorer

_FOLDS = 5
_SCALES = 1e-50, 1e50  # of the largest weight, so that squared gradients stay within float64
_TIGHT = 1e-5  # a tolerance under this needs float64, and gains from a longer memory
_TINY = 4096  # with no more scores than this, float32 would save no time
_NARROW = 100  # columns whose Gram matrix costs less than the products that would stand for it
_SINGLE_RANGE = 1e-3, 1e10  # of the objective's size, where float32 resolves its changes


@dataclass
class Workspace:
    """What a fit needs in one precision. Reusing the buffers spares each fit their page faults."""

    design: AnyDesign
    spectrum: Spectrum
    scores: Array
    slopes: Array
    vectors: list[Array]


class MarginProblem:
    """The prepared features and the indexed targets. With `n_landmarks`, the kernel is added."""

    def __init__(
        self, data: TrainingData, n_landmarks: int | None, tol: float, rng: np.random.Generator
    ) -> None:
        self.data, self.tol = data, tol
        self.n_rows, self.n_labels = data.codes.shape
        self.row_weight = np.ones(self.n_rows) if data.weights is None else data.weights
        _check_scale("sample_weight", self.row_weight)
        self._share = self.row_weight / self.row_weight.sum()
        self._fold_seed = int(rng.integers(2**63))
        self.features, rows = Features.learn(data.X, self.row_weight)
        empty = np.empty((self.n_rows, 0))
        self._sparse = rows if is_sparse(rows) else sparse.csr_array(empty.shape)
        self._dense: FloatArray = empty if is_sparse(rows) else rows
        self.landmarks = None
        if n_landmarks is not None:
            self.landmarks, self._whitener = Landmarks.draw(rows, self.row_weight, n_landmarks, rng)
            kernel = self.landmarks.times(rows, self._whitener)
            self._kernel_mean = self._share @ kernel
            kernel -= self._kernel_mean
            self._dense = np.hstack([self._dense, kernel])
        self._mean = self.features.mean[: self._sparse.shape[1]]
        # Where the prepared features lie among the columns [sparse, 1, dense, kernel] of Φ.
        size = len(self.features.columns)
        self._linear = slice(0, size) if is_sparse(rows) else slice(1, size + 1)

        self.targets = self.targets_for(self.row_weight)
        self.n_positives = np.count_nonzero(data.codes == 1, axis=1)
        self._cardinality = self._share @ self.n_positives or 1.0
        self._idle: dict[type, list[Workspace]] = {np.float32: [], np.float64: []}

    def targets_for(self, row_weight: FloatArray) -> Targets:
        """Index the targets with other row weights. A row of weight 0 is held out."""
        return Targets(self.data.codes == 1, self.data.codes == 0, row_weight)

    @cached_property
    def folds(self) -> list[IndexArray]:
        """Random folds, the same for every fit. Very few rows form a single one."""
        count = _FOLDS if self.n_rows >= 2 * _FOLDS else 1
        return random_folds(self.n_rows, count, np.random.default_rng(self._fold_seed))

    @contextmanager
    def workspace(self, weights: FloatArray, team: Team) -> Iterator[Workspace]:
        """Lend a workspace that is precise enough for `weights`."""
        _check_scale("weights", weights)
        size = float(weights.max()) * float(self.row_weight.sum())
        is_plain = _SINGLE_RANGE[0] < size < _SINGLE_RANGE[1] and self.tol >= _TIGHT
        dtype = np.float32 if is_plain and self.data.codes.size > _TINY else np.float64
        try:
            space = self._idle[dtype].pop()
        except IndexError:
            space = self._new_workspace(dtype, team)
        yield space
        self._idle[dtype].append(space)

    def solve(
        self,
        space: Workspace,
        weights: FloatArray,
        max_iter: int,
        team: Team,
        bar: Any,
        targets: Targets,
        start: Array | float,
    ) -> Minimum:
        """Minimise the objective from `start`. The solution's scores are left in `space`."""
        factors = weights / (1, 1, 1, self._cardinality)
        loss = MarginLoss(
            space.design, space.spectrum, targets, factors, space.scores, space.slopes, team
        )
        space.vectors[0][:] = start
        with np.errstate(over="ignore", invalid="ignore"):
            solution = Lbfgs(loss, space.vectors, team).minimise(self.tol, max_iter, bar)
        if not np.isfinite(solution.objective):
            raise ValueError("the objective overflows; use smaller weights or sample_weight")
        return solution._replace(coef=solution.coef.copy())

    def scorer(self, solution: Array) -> Scorer:
        """Return the function of raw rows that the striped `solution` stands for."""
        matrix = from_stripes(solution)[:, : self.n_labels]
        coef = matrix[self._linear].astype(np.float64)
        intercept = matrix[len(self._mean)] - np.einsum("j,jl->l", self.features.mean, coef)
        dual_coef = matrix[len(coef) + 1 :].astype(np.float64)
        if self.landmarks is not None:
            intercept -= self._kernel_mean @ dual_coef
            dual_coef = self._whitener @ dual_coef
        return Scorer(self.features, coef, intercept, self.landmarks, dual_coef)

    def start_from(self, scorer: Scorer, dtype: np.dtype[Any]) -> Array:
        """Undo `scorer`. One that was fitted on other rows gives a rougher start."""
        matrix = np.zeros((len(self._mean) + 1 + self._dense.shape[1], self.n_labels), dtype)
        if scorer.features is self.features:
            matrix[self._linear] = scorer.coef
        else:
            both = self.features.columns, scorer.features.columns
            _, ours, theirs = np.intersect1d(*both, assume_unique=True, return_indices=True)
            matrix[self._linear][ours] = scorer.coef[theirs]
        intercept = scorer.intercept + np.einsum("j,jl->l", scorer.features.mean, scorer.coef)
        if scorer.landmarks is not None:
            if scorer.landmarks is not self.landmarks:
                return to_stripes(np.zeros_like(matrix), dtype)
            whitened = linalg.solve_triangular(self._whitener, scorer.dual_coef, check_finite=False)
            matrix[len(scorer.coef) + 1 :] = whitened
            intercept += self._kernel_mean @ whitened
        matrix[len(self._mean)] = intercept
        return to_stripes(matrix, dtype)

    def _new_workspace(self, dtype: type, team: Team) -> Workspace:
        design = design_for(self._sparse, self._mean, self._dense, dtype, self.n_labels)
        gram = None
        if not self._sparse.shape[1] and design.n_columns <= _NARROW:
            gram = np.zeros((design.n_columns,) * 2)
            rows = self._dense
            if self.data.weights is not None:
                rows = rows * np.sqrt(self._share * self.n_rows)[:, None]
            gram[0, 0], gram[1:, 1:] = 1, rows.T @ rows / self.n_rows
            variances = gram.diagonal()
        else:
            variances = np.r_[
                self._share @ self._sparse.power(2) - self._mean**2,
                1,
                np.einsum("i,ij,ij->j", self._share, self._dense, self._dense),
            ]
        spectrum = Spectrum.estimate(design, self._share, variances, self.n_labels, team, gram)
        scores, slopes = aligned_zeros((2, *self.targets.shape), dtype)
        count = count_vectors(memory=3 if self.tol >= _TIGHT else 8)
        vectors = aligned_zeros((count, self.targets.n_stripes, design.n_columns, LANES), dtype)
        return Workspace(design, spectrum, scores, slopes, list(vectors))


def _check_scale(name: str, weights: FloatArray) -> None:
    if not _SCALES[0] <= weights.max() <= _SCALES[1]:
        raise ValueError(
            f"the largest value of {name} is {weights.max():g}; scale it to between "
            f"{_SCALES[0]:g} and {_SCALES[1]:g}"
        )
