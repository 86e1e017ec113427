"""LIMO's training problem: the scaled rows, the pairs, and runs of its steps."""

import warnings
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import sparse

from objadapt._core.rankers.limo import Descent, Pairs, Rows
from objadapt._utils.validation import FloatArray, draw_seed, is_sparse
from objadapt.multilabel._data import TrainingData

_DENSE_FROM = 0.2  # the share of non-zeros from which whole rows are faster than their non-zeros
_SLICE = 5_000_000  # non-zeros visited between two looks for Ctrl-C


class LimoProblem:
    """Training data as LIMO reads it: each feature divided by its largest absolute value.

    A model is a (labels, features) matrix in those units. The values, not their container, decide
    whether rows are stored densely, so dense and sparse input give the same bits.
    """

    def __init__(self, data: TrainingData) -> None:
        self.data = data
        self.pairs = Pairs(data.codes, data.weights)
        self.rows, self.scaled, self.largest = _scaled_rows(data.X)
        n_rows = len(data.codes)
        share = None if data.weights is None else data.weights / data.weights.max()
        cardinality = np.average((data.codes == 1).sum(axis=1, dtype=np.int32), weights=share)
        self.epoch = n_rows * max(round(cardinality), 1)
        self._slice = 1 + _SLICE // (20 + self.scaled.size // n_rows)
        self.shape = (data.codes.shape[1], len(self.largest))

    def warn_if_idle(self, weights: FloatArray) -> None:
        """Warn if the terms that have weight have no pair to compare."""
        if not weights @ [self.pairs.has_labelwise, self.pairs.has_instancewise]:
            warnings.warn(
                "LIMO has nothing to learn from: the label-wise term needs a row, and the "
                "instance-wise term a label, with both a 0 and a 1 in y",
                stacklevel=2,
            )

    def train(
        self, weights: FloatArray, step_size: float, n_steps: int, rng: Generator, bar: Any
    ) -> FloatArray:
        """Return LIMO's model: the mean over `n_steps` steps from a start drawn from N(0, 1/d)."""
        start = rng.normal(scale=self.shape[1] ** -0.5, size=self.shape)
        return self.descend(start, step_size * weights, step_size, n_steps, rng, bar).average()

    def descend(
        self,
        start: FloatArray,
        moves: FloatArray,
        decay: float,
        n_steps: int,
        rng: Generator,
        bar: Any,
        *,
        base: FloatArray | None = None,
        gain: float = 1.0,
    ) -> Descent:
        """Take `n_steps` steps from `start`, which is changed. `Descent` explains the arguments."""
        seed = draw_seed(rng)
        descent = Descent(self.rows, self.pairs, start, moves[0], moves[1], decay, seed, base, gain)
        for done in range(0, n_steps, self._slice):
            descent.run(count := min(self._slice, n_steps - done))
            bar.update(count)
        return descent

    def in_raw_units(self, model: FloatArray) -> FloatArray:
        """Return the coefficients of the unscaled features, 0 for one that was always 0."""
        divisor = np.where(self.largest > 0, self.largest, np.inf)
        with np.errstate(over="ignore"):
            coef = np.divide(model, divisor, order="F")  # the order that products with X want
        if not np.isfinite(coef).all():
            raise ValueError(
                "a feature of X is so tiny that its coefficient overflows; scale it up"
            )
        return coef


def _scaled_rows(X: Any) -> tuple[Rows, Any, FloatArray]:
    """Return the scaled rows, compiled and as a matrix, and each feature's largest size."""
    n_rows, n_features = X.shape
    n_nonzero = np.count_nonzero(X.data[: X.nnz] if is_sparse(X) else X)
    if n_nonzero >= _DENSE_FROM * n_rows * n_features:
        X = X.toarray() if is_sparse(X) else X
        largest = np.maximum(X.max(axis=0), -X.min(axis=0))
        X = X / np.where(largest > 0, largest, 1)
        return Rows(X.ravel(), None, None, n_rows, n_features), X, largest
    X = sparse.csr_array(X, copy=True)
    X.eliminate_zeros()
    largest = np.zeros(n_features)
    np.maximum.at(largest, X.indices, np.abs(X.data))
    X.data /= largest[X.indices]
    return Rows(X.data, X.indices, X.indptr, n_rows, n_features), X, largest
