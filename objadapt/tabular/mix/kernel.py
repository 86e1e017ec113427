"""The kernel element: kernel ridge regression that chooses its kernel, width and penalty."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from objadapt._data.splits import Split
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, IndexArray

MOST_ROWS = 3000
_PILOT = 450  # rows on which the settings are chosen
_ALWAYS = 1200  # rows, up to which the full fit costs no more than the choice
_HOPELESS = 1.5  # times the best other element's squared error, in the pilot
_WIDTHS = {"rbf": (0.7, 2.0, 8.0), "laplacian": (0.5, 2.0)}  # over the mean distance
_ALPHAS = (0.003, 0.03, 0.2, 1.0, 4.0)
_FARTHEST = 5.0  # standard deviations; an outlier would otherwise be near nothing
_CHUNK = 1 << 22


@storable("TableKernelElement")
@dataclass(eq=False, repr=False)
class KernelElement:
    """Σ dual_coef · exp(−distance / width), on standardised numbers and one-hot categories."""

    mean: FloatArray
    scale: FloatArray
    levels: list[FloatArray]  # of the last columns, which hold codes
    kernel: str = "rbf"
    width: float = 1.0
    alpha: float = 1.0
    rows: Any = None
    dual_coef: Any = None
    level: Any = None

    @classmethod
    def fit(
        cls,
        X: FloatArray,
        n_codes: int,
        Y: FloatArray,
        weight: FloatArray,
        splits: list[Split],
        rival: float,
    ) -> tuple[Self, FloatArray] | None:
        """Return it and its out-of-fold values, or None if it cannot match the error `rival`."""
        numbers, codes = np.hsplit(X, [X.shape[1] - n_codes])
        values = np.ma.masked_invalid(numbers)
        mean, spread = values.mean(axis=0).filled(0), values.std(axis=0).filled(0)
        is_flag = np.isin(np.nan_to_num(numbers), (0, 1)).all(axis=0)
        scale = np.where(is_flag, 1, 1 / np.where(spread > 1e-12 * np.abs(mean), spread, np.inf))
        self = cls(mean, scale, [_common(column) for column in codes.T])
        self.rows, self.level = self._prepared(X), np.average(Y, axis=0, weights=weight)
        Y, noise = Y - self.level, weight.mean() / weight
        error = self._choose(Y, noise, splits)
        if not np.isfinite(error) or (len(X) > _ALWAYS and error > _HOPELESS * rival):
            return None
        K = self._kernel_of(self.rows)
        self.dual_coef = _solve(K, np.arange(len(K)), Y, self.alpha * noise)
        return self, _out_of_fold(K, Y, self.alpha * noise, splits) + self.level

    def predict(self, X: FloatArray) -> FloatArray:
        """Return a row of values for each row of the compact features."""
        step = _CHUNK // len(self.rows) + 1
        parts = (self._prepared(X[first : first + step]) for first in range(0, len(X), step))
        return np.vstack([self._kernel_of(part) @ self.dual_coef for part in parts]) + self.level

    def _prepared(self, X: FloatArray) -> FloatArray:
        numbers, codes = np.hsplit(X, [len(self.mean)])
        numbers = np.nan_to_num((numbers - self.mean) * self.scale).clip(-_FARTHEST, _FARTHEST)
        flags = (column[:, None] == own for column, own in zip(codes.T, self.levels, strict=True))
        return np.hstack([numbers, *(flag * 0.7 for flag in flags)])

    def _kernel_of(self, rows: FloatArray) -> FloatArray:
        K = _distances(self.kernel, rows, self.rows)
        K /= -self.width
        return np.exp(K, out=K)

    def _choose(self, Y: FloatArray, noise: FloatArray, splits: list[Split]) -> float:
        pilot = np.unique(np.linspace(0, len(Y) - 1, _PILOT).astype(np.intp))
        splits = [(_among(pilot, train), _among(pilot, test)) for train, test in splits]
        rows, Y, noise, least = self.rows[pilot], Y[pilot], noise[pilot], np.inf
        for kernel, widths in _WIDTHS.items():
            distances = _distances(kernel, rows, rows)
            for width in np.multiply(widths, distances.mean() or 1.0):
                K, before = np.exp(distances / -width), np.inf
                for alpha in _ALPHAS[::-1]:
                    errors = np.square(_out_of_fold(K, Y, alpha * noise, splits) - Y).mean(axis=1)
                    if (error := np.average(errors, weights=1 / noise)) >= before:
                        break
                    if (before := error) < least:
                        least, self.kernel, self.width, self.alpha = (
                            error,
                            kernel,
                            float(width),
                            alpha,
                        )
        return float(least)


def _among(pilot: IndexArray, rows: IndexArray) -> IndexArray:
    return np.flatnonzero(np.isin(pilot, rows))


def _common(codes: FloatArray) -> FloatArray:
    levels, counts = np.unique(codes[~np.isnan(codes)], return_counts=True)
    return levels[np.argsort(-counts, kind="stable")[:50]]


def _distances(kernel: str, A: FloatArray, B: FloatArray) -> FloatArray:
    if kernel == "laplacian":
        return cdist(A, B, "cityblock")
    squares = A @ (-2 * B.T)
    squares += np.einsum("ij,ij->i", A, A)[:, None]
    squares += np.einsum("ij,ij->i", B, B)
    return squares


def _solve(K: FloatArray, rows: IndexArray, Y: FloatArray, noise: FloatArray) -> FloatArray:
    system = K.take(rows, axis=0).take(rows, axis=1)
    system.flat[:: len(rows) + 1] += noise[rows] + 1e-9
    factor = linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, Y[rows], check_finite=False)


def _out_of_fold(
    K: FloatArray, Y: FloatArray, noise: FloatArray, splits: list[Split]
) -> FloatArray:
    values = np.zeros(Y.shape)
    for train, test in splits:
        coef = np.zeros(Y.shape)
        coef[train] = _solve(K, train, Y, noise)
        values[test] = K[test] @ coef
    return values
