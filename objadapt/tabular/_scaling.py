"""Fill blank cells with their column's mean, and give the columns one scale."""

from typing import Any, Self

import numpy as np

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray


@storable("Scaling")
class Scaling:
    """Each column's mean and, if the columns are standardised, its spread."""

    def __init__(self, mean: FloatArray, spread: FloatArray | None, centred: bool) -> None:
        self.mean = mean
        self.spread = spread
        self.centred = centred

    @classmethod
    def learn(cls, X: Any, *, standardise: bool, unscaled: Any = None) -> Self:
        """Measure the training rows, dense or sparse. Sparse rows are never centred.

        The `unscaled` columns, such as a text's, keep their spread.
        """
        dense = isinstance(X, np.ndarray)
        known = X.shape[0] - _sums(X, np.isnan(_cells(X)))
        mean = _sums(X, np.nan_to_num(_cells(X))) / np.maximum(known, 1)
        if not standardise:
            return cls(mean, None, False)
        gaps = np.nan_to_num(X - mean if dense else X.data - mean[X.indices])
        unstored = 0 if dense else X.shape[0] - _sums(X, np.ones(len(gaps)))
        spread = np.sqrt((_sums(X, gaps**2) + unstored * mean**2) / np.maximum(known, 1))
        # What is left of a constant column is the rounding of its mean.
        spread = np.where(spread > 1e-12 * np.abs(mean), spread, np.abs(mean) + 1)
        return cls(mean, spread if unscaled is None else np.where(unscaled, 1, spread), dense)

    def apply(self, X: Any, *, fill: bool = True) -> Any:
        """Return the filled and scaled rows, and leave `X` as it is."""
        if X.shape[1] != len(self.mean):
            raise ValueError(f"X has {X.shape[1]} prepared columns; expected {len(self.mean)}")
        X = X.toarray() if self.centred and not isinstance(X, np.ndarray) else X
        dense = isinstance(X, np.ndarray)
        cells, columns = _cells(X), slice(None) if dense else X.indices
        if fill and (blank := np.isnan(cells)).any():
            cells = np.where(blank, self.mean[columns], cells)
        if self.spread is not None:
            cells = (cells - self.mean if self.centred else cells) / self.spread[columns]
        return cells if dense else type(X)((cells, X.indices, X.indptr), X.shape)

    def undo(self, scaled: FloatArray) -> FloatArray:
        """Return dense, standardised rows in their own units."""
        return scaled * self.spread + self.mean  # type: ignore[operator]


def _cells(X: Any) -> FloatArray:
    return X if isinstance(X, np.ndarray) else X.data


def _sums(X: Any, cells: Any) -> Any:
    """Sum values that lie as the cells of `X` do, by column."""
    if isinstance(X, np.ndarray):
        return cells.sum(axis=0)
    return np.bincount(X.indices, cells, X.shape[1])
