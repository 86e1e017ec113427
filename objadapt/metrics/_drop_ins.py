"""Three functions of `sklearn.metrics`, with its signatures and its conventions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from objadapt._core.measures import measures
from objadapt._data.arrays import as_floats, check_same_shape
from objadapt._data.labels import as_codes
from objadapt._utils.validation import FloatArray
from objadapt.metrics._inputs import as_scores, refuse_scores


class _BadInputError(ValueError, TypeError):
    """Input of the wrong type, for which scikit-learn raises either of the two."""


class _ZeroWeightError(ValueError, ZeroDivisionError):
    """Weights that sum to zero, likewise."""


def label_ranking_loss(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return what `sklearn.metrics.label_ranking_loss` returns.

    Unlike `ranking_loss`, it counts a row without a positive or without a negative label as 0.

    Parameters
    ----------
    y_true : array-like or sparse matrix of shape (n_samples, n_labels)
        The true labels, 0 or 1.
    y_score : array-like of shape (n_samples, n_labels)
        Finite scores; a higher one says that the label is more likely.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        From 0 to 1; smaller is better.
    """
    return _average(_by_row("ranking_loss", y_true, y_score), 0.0, sample_weight)


def coverage_error(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return what `sklearn.metrics.coverage_error` returns.

    Unlike `coverage`, it counts from 1, and counts a row without a positive label as 0.

    Parameters
    ----------
    y_true : array-like or sparse matrix of shape (n_samples, n_labels)
        The true labels, 0 or 1.
    y_score : array-like of shape (n_samples, n_labels)
        Finite scores; a higher one says that the label is more likely.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        From 0 to ``n_labels``; smaller is better.
    """
    return _average(_by_row("coverage", y_true, y_score) + 1, 0.0, sample_weight)


def label_ranking_average_precision_score(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return what `sklearn.metrics.label_ranking_average_precision_score` returns.

    Unlike `average_precision`, it counts a row without a positive label as 1.

    Parameters
    ----------
    y_true : array-like or sparse matrix of shape (n_samples, n_labels)
        The true labels, 0 or 1.
    y_score : array-like of shape (n_samples, n_labels)
        Finite scores; a higher one says that the label is more likely.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        From 0 to 1; larger is better.
    """
    return _average(_by_row("average_precision", y_true, y_score), 1.0, sample_weight)


def _by_row(measure: str, y_true: Any, y_score: Any) -> FloatArray:
    try:
        codes = as_codes("y_true", y_true, allow_nan=False, allow_signs=False)
        scores = as_scores("y_score", y_score)
    except TypeError as error:
        raise _BadInputError(error) from None
    if codes.shape[1] == 1 and np.ndim(y_true) == 1:
        raise ValueError("y_true is 1-D; give one column a label, or [y_true] for a single sample")
    check_same_shape("y_true", codes, "y_score", scores)
    values = measures.by_row(measure, codes, scores)
    if values is None:
        refuse_scores("y_score", scores)
    return values


def _average(values: FloatArray, if_undefined: float, sample_weight: Any) -> float:
    values[np.isnan(values)] = if_undefined
    if sample_weight is None:
        return float(values.sum() / len(values))
    try:
        weights = as_floats("sample_weight", sample_weight, ndim=1)  # negative ones are allowed
    except TypeError as error:
        raise _BadInputError(error) from None
    if len(weights) != len(values):
        raise ValueError(
            f"sample_weight has {len(weights)} values for {len(values)} rows; give one each"
        )
    if weights.sum() == 0:
        raise _ZeroWeightError("sample_weight sums to zero; give weights with another sum")
    return float((values * weights).sum() / weights.sum())
