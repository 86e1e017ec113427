"""The eight measures of scores."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from objadapt._core.measures import measures, top
from objadapt._data.arrays import check_finite, check_same_shape
from objadapt._data.labels import Codes, as_codes
from objadapt._utils.validation import FloatArray, check_count
from objadapt.metrics._inputs import (
    as_scores,
    like,
    mean_of_defined,
    refuse_scores,
    relative_weights,
    undefined,
)

# From here on, a search among the positives misses the cache so often that sorting all is faster.
_MANY_POSITIVES = 60_000
_A_POSITIVE = "a row with a positive label"
_A_PAIR = "a row with both a positive and a negative label"


def ranking_loss(
    Y: ArrayLike, scores: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return the mean share of a row's (positive, negative) label pairs that are misordered.

    A tie is misordered. Rows without a positive or without a negative label are left out.

    Parameters
    ----------
    Y : array-like or sparse matrix of shape (n_samples, n_labels)
        The true labels: 0, 1, or NaN for a label that was not observed.
    scores : array-like of shape (n_samples, n_labels)
        Finite scores; a higher one says that the label is more likely.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        From 0 to 1; smaller is better.
    """
    return _mean_of_rows("ranking_loss", _A_PAIR, Y, scores, sample_weight)


def coverage(Y: ArrayLike, scores: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Return the mean number of steps down a row's ranking to its last positive label.

    The top label is at step 0, and a positive comes after all that tie with it. Rows without a
    positive label are left out.

    Parameters
    ----------
    Y : array-like or sparse matrix of shape (n_samples, n_labels)
        The true labels: 0, 1, or NaN for a label that was not observed.
    scores : array-like of shape (n_samples, n_labels)
        Finite scores; a higher one says that the label is more likely.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        From 0 to ``n_labels - 1``; smaller is better.
    """
    return _mean_of_rows("coverage", _A_POSITIVE, Y, scores, sample_weight)


def average_precision(
    Y: ArrayLike, scores: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return the label-ranking average precision.

    For each positive label of a row, take the share of positives among the labels that score at
    least as much; average over the row, then over the rows. Rows without a positive label are
    left out. This is not scikit-learn's ``average_precision_score``, which ranks the samples.

    Parameters
    ----------
    Y : array-like or sparse matrix of shape (n_samples, n_labels)
        The true labels: 0, 1, or NaN for a label that was not observed.
    scores : array-like of shape (n_samples, n_labels)
        Finite scores; a higher one says that the label is more likely.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        From 0 to 1; larger is better.
    """
    return _mean_of_rows("average_precision", _A_POSITIVE, Y, scores, sample_weight)


def one_error(Y: ArrayLike, scores: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Return the share of rows whose top label is not a positive one.

    A tie at the top with a negative label is an error. Rows without a positive are left out.

    Parameters
    ----------
    Y : array-like or sparse matrix of shape (n_samples, n_labels)
        The true labels: 0, 1, or NaN for a label that was not observed.
    scores : array-like of shape (n_samples, n_labels)
        Finite scores; a higher one says that the label is more likely.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        From 0 to 1; smaller is better.
    """
    return _mean_of_rows("one_error", _A_POSITIVE, Y, scores, sample_weight)


def precision_at_k(
    Y: ArrayLike, scores: ArrayLike, k: int, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return the mean share of positives among a row's `k` top labels.

    A positive comes after the negatives that tie with it. A row without a positive counts as 0, and
    one with fewer than `k` observed labels is judged on those.

    Parameters
    ----------
    Y : array-like or sparse matrix of shape (n_samples, n_labels)
        The true labels: 0, 1, or NaN for a label that was not observed.
    scores : array-like of shape (n_samples, n_labels)
        Finite scores; a higher one says that the label is more likely.
    k : int
        The number of labels, at least 1.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        From 0 to 1; larger is better.
    """
    codes, matrix, weights = _read(Y, scores, sample_weight)
    values = top.precision(codes, matrix, min(check_count("k", k), codes.shape[1]))
    if values is None:
        refuse_scores("scores", matrix)
    return mean_of_defined(values, weights, "precision_at_k", "an entry that is not NaN")


def instance_auc(
    Y: ArrayLike, scores: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return the mean over the rows of the area under the ROC curve.

    A tie counts half. Rows without a positive or without a negative label are left out.

    Parameters
    ----------
    Y : array-like or sparse matrix of shape (n_samples, n_labels)
        The true labels: 0, 1, or NaN for a label that was not observed.
    scores : array-like of shape (n_samples, n_labels)
        Finite scores; a higher one says that the label is more likely.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        From 0 to 1; larger is better.
    """
    return _mean_of_rows("instance_auc", _A_PAIR, Y, scores, sample_weight)


def macro_auc(Y: ArrayLike, scores: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Return the mean over the labels of the area under the ROC curve.

    A tie counts half. Labels without a positive or without a negative row are left out.

    Parameters
    ----------
    Y : array-like or sparse matrix of shape (n_samples, n_labels)
        The true labels: 0, 1, or NaN for a label that was not observed.
    scores : array-like of shape (n_samples, n_labels)
        Finite scores; a higher one says that the label is more likely.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        From 0 to 1; larger is better.
    """
    codes, matrix, weights = _read(Y, scores, sample_weight)
    values = measures.auc_by_column(codes, matrix, weights)
    if values is None:
        refuse_scores("scores", matrix)
    need = "a label with both a positive and a negative row"
    return mean_of_defined(values, None, "macro_auc", need)


def micro_auc(Y: ArrayLike, scores: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Return the area under the ROC curve of all entries taken as one list.

    A tie counts half.

    Parameters
    ----------
    Y : array-like or sparse matrix of shape (n_samples, n_labels)
        The true labels: 0, 1, or NaN for a label that was not observed.
    scores : array-like of shape (n_samples, n_labels)
        Finite scores; a higher one says that the label is more likely.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        From 0 to 1; larger is better.
    """
    codes, matrix, weights = _read(Y, scores, sample_weight)
    if weights is not None:
        weights = np.repeat(weights, codes.shape[1])
    if weights is None and np.count_nonzero(codes == 1) > _MANY_POSITIVES:
        check_finite("scores", matrix)
        lists = [matrix.compress((codes == code).ravel()) for code in (1, 0)]
        for values in lists:
            values.sort()
        value: float | None = measures.auc_of_sorted(*lists)
    else:
        value = measures.auc(codes.ravel(), matrix.ravel(), weights)
    if value is None:
        refuse_scores("scores", matrix)
    if np.isnan(value):
        raise undefined("micro_auc", "both a positive and a negative entry")
    return value


def _read(Y: Any, scores: Any, sample_weight: Any) -> tuple[Codes, FloatArray, FloatArray | None]:
    codes, matrix = as_codes("Y", Y), as_scores("scores", like(Y, "scores", scores))
    check_same_shape("Y", codes, "scores", matrix)
    return codes, matrix, relative_weights(sample_weight, len(codes))


def _mean_of_rows(measure: str, need: str, Y: Any, scores: Any, sample_weight: Any) -> float:
    codes, matrix, weights = _read(Y, scores, sample_weight)
    values = measures.by_row(measure.removeprefix("instance_"), codes, matrix)
    if values is None:
        refuse_scores("scores", matrix)
    return mean_of_defined(values, weights, measure, need)
