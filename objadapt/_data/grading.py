"""Tell when X Xᵀ would lose small columns beside large ones, as a flag beside a Unix time."""

import warnings
from typing import Any

import numpy as np

from objadapt._utils.validation import is_sparse

_MOST_SPREAD = 1e10  # of the squares, which leaves six digits


def drowns_columns(X: Any, *, centre: bool, penalty: float = 0.0) -> bool:
    """Return whether columns that decide the fit fall below the rounding errors of X Xᵀ.

    As many large columns as rows decide it alone, and nothing far below `penalty` matters.
    """
    n, d = X.shape
    with np.errstate(over="ignore", invalid="ignore"):
        mean = np.asarray(X.mean(axis=0)).ravel() * centre
        if is_sparse(X):
            X = X.tocsr()
            squares = np.bincount(X.indices, np.square(X.data - mean[X.indices]), d)
            squares = squares + (n - np.bincount(X.indices, minlength=d)) * mean**2
        else:
            moved = X - mean
            squares = np.einsum("ij,ij->j", moved, moved)
        squares = np.sort(squares[squares > 1e-26 * n * mean**2])  # the others are constant
        small = squares[: max(len(squares) - n, 0) + 1].sum()
        return bool(squares.sum() > _MOST_SPREAD * (small + penalty))


def warn_of_drowning() -> None:
    """Say that a fit through X Xᵀ has lost its small columns."""
    warnings.warn(
        "precision is lost: some columns of X are so much larger than others that the products of "
        "its rows drown the small ones. Standardise the columns",
        RuntimeWarning,
        stacklevel=3,
    )
