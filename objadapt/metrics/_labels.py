"""The four measures of predicted labels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from objadapt._core.measures import measures
from objadapt._data.arrays import check_same_shape
from objadapt._data.labels import MISSING, Codes, as_codes
from objadapt._utils.validation import FloatArray
from objadapt.metrics._inputs import like, mean_of_defined, relative_weights, undefined

_A_POSITIVE = "a true or a predicted positive"


def hamming_loss(
    Y: ArrayLike, labels: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return the share of the observed entries that are predicted wrongly.

    Parameters
    ----------
    Y : array-like or sparse matrix of shape (n_samples, n_labels)
        The true labels: 0, 1, or NaN for a label that was not observed.
    labels : array-like or sparse matrix of shape (n_samples, n_labels)
        The predicted labels, 0 or 1.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        From 0 to 1; smaller is better.
    """
    codes, guess, weights = _read(Y, labels, sample_weight)
    _, errors = measures.confusion_by_row(codes, guess)
    observed = np.full(len(codes), float(codes.shape[1]))
    if codes.max() == MISSING:
        observed -= (codes == MISSING).sum(axis=1, dtype=np.uint32)
    total = _total(observed, weights)
    if total == 0:
        raise undefined("hamming_loss", "an entry that is not NaN")
    return _total(errors, weights) / total


def instance_f1(
    Y: ArrayLike, labels: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return the mean over the rows of the F1 score.

    Rows with neither a true nor a predicted positive are left out.

    Parameters
    ----------
    Y : array-like or sparse matrix of shape (n_samples, n_labels)
        The true labels: 0, 1, or NaN for a label that was not observed.
    labels : array-like or sparse matrix of shape (n_samples, n_labels)
        The predicted labels, 0 or 1.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        From 0 to 1; larger is better.
    """
    codes, guess, weights = _read(Y, labels, sample_weight)
    values = _f1(*measures.confusion_by_row(codes, guess))
    return mean_of_defined(values, weights, "instance_f1", _A_POSITIVE)


def macro_f1(Y: ArrayLike, labels: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Return the mean over the labels of the F1 score.

    Labels with neither a true nor a predicted positive are left out.

    Parameters
    ----------
    Y : array-like or sparse matrix of shape (n_samples, n_labels)
        The true labels: 0, 1, or NaN for a label that was not observed.
    labels : array-like or sparse matrix of shape (n_samples, n_labels)
        The predicted labels, 0 or 1.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        From 0 to 1; larger is better.
    """
    values = _f1(*measures.confusion_by_column(*_read(Y, labels, sample_weight)))
    return mean_of_defined(values, None, "macro_f1", _A_POSITIVE)


def micro_f1(Y: ArrayLike, labels: ArrayLike, *, sample_weight: ArrayLike | None = None) -> float:
    """Return the F1 score of all entries taken together.

    Parameters
    ----------
    Y : array-like or sparse matrix of shape (n_samples, n_labels)
        The true labels: 0, 1, or NaN for a label that was not observed.
    labels : array-like or sparse matrix of shape (n_samples, n_labels)
        The predicted labels, 0 or 1.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row.

    Returns
    -------
    float
        From 0 to 1; larger is better.
    """
    codes, guess, weights = _read(Y, labels, sample_weight)
    hits, errors = (_total(count, weights) for count in measures.confusion_by_row(codes, guess))
    if hits + errors == 0:
        raise undefined("micro_f1", _A_POSITIVE)
    return 2 * hits / (2 * hits + errors)


def _read(Y: Any, labels: Any, sample_weight: Any) -> tuple[Codes, Codes, FloatArray | None]:
    codes, guess = as_codes("Y", Y), as_codes("labels", like(Y, "labels", labels), allow_nan=False)
    check_same_shape("Y", codes, "labels", guess)
    return codes, guess, relative_weights(sample_weight, len(codes))


def _total(counts: FloatArray, weights: FloatArray | None) -> float:
    return float((counts if weights is None else counts * weights).sum())


def _f1(hits: FloatArray, errors: FloatArray) -> FloatArray:
    with np.errstate(invalid="ignore"):  # 0/0 marks what is left out
        return 2 * hits / (2 * hits + errors)
