"""Drop-ins that compute the usual cases themselves, and leave all others to scikit-learn.

So a rare option, or bad input, gives its very result or exception.
"""

import contextlib
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from objadapt._core.measures import measures, top
from objadapt._data.containers import plain
from objadapt._data.labels import Codes, as_codes
from objadapt._utils.validation import FloatArray, is_sparse
from objadapt.metrics._inputs import as_scores
from objadapt.metrics._ranking import micro_auc

_AVERAGES = ("micro", "macro", "weighted", "samples", None)


def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: str | None = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: ArrayLike | None = None,
) -> Any:
    """Return what `sklearn.metrics.roc_auc_score` returns.

    Parameters
    ----------
    y_true, y_score : array-like of shape (n_samples,) or (n_samples, n_labels)
        The true labels and their scores. Labels of 0 and 1 are compiled, and so is "ovr".
    average, sample_weight, max_fpr, multi_class, labels
        As in scikit-learn.

    Returns
    -------
    float or ndarray of shape (n_labels,)
    """
    return _ours_or_theirs(_auc, "roc_auc_score", **locals())


def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: Any = "warn",
) -> Any:
    """Return what `sklearn.metrics.f1_score` returns.

    Parameters
    ----------
    y_true, y_pred : array-like or sparse matrix of shape (n_samples,) or (n_samples, n_labels)
        The true and the predicted labels. Tables of 0 and 1 are compiled, as are classes from 0 on.
    labels, pos_label, average, sample_weight, zero_division
        As in scikit-learn.

    Returns
    -------
    float or ndarray of shape (n_labels,)
    """
    return _ours_or_theirs(_f1, "f1_score", **locals())


def ndcg_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    sample_weight: ArrayLike | None = None,
    ignore_ties: bool = False,
) -> float:
    """Return what `sklearn.metrics.ndcg_score` returns.

    Parameters
    ----------
    y_true, y_score : array-like of shape (n_samples, n_labels)
        Each label's relevance, 0 or more, and its score.
    k, sample_weight, ignore_ties
        As in scikit-learn.

    Returns
    -------
    float
    """
    return _ours_or_theirs(_ndcg, "ndcg_score", **locals())


def _ours_or_theirs(ours: Callable[..., Any], name: str, **arguments: Any) -> Any:
    with contextlib.suppress(ValueError, TypeError):
        return ours(**arguments)
    return getattr(import_module("sklearn.metrics"), name)(**arguments)


def _require(condition: Any) -> None:
    if not condition:
        raise ValueError("a case for scikit-learn")


def _numbers(value: Any) -> NDArray[Any]:
    array = np.asarray(plain(value))
    _require(array.dtype.kind in "biuf" and array.size and not np.ma.isMaskedArray(value))
    return array


def _codes(labels: Any) -> Codes:
    return as_codes("labels", labels, allow_nan=False, allow_signs=False)


def _weights(sample_weight: Any, n_rows: int) -> FloatArray | None:
    if sample_weight is None:
        return None
    weights = np.require(_numbers(sample_weight), np.float64, ["C", "A"])
    _require(weights.shape == (n_rows,) and 1e-100 < weights.min() <= weights.max() < 1e100)
    return weights


def _remark(message: str) -> None:
    from sklearn.exceptions import UndefinedMetricWarning

    warnings.warn(message, UndefinedMetricWarning, stacklevel=5)


def _auc(
    y_true: Any,
    y_score: Any,
    average: Any,
    sample_weight: Any,
    max_fpr: Any,
    multi_class: Any,
    labels: Any,
) -> Any:
    y, given = _numbers(y_true), _numbers(y_score)
    _require(max_fpr is None and labels is None and average in _AVERAGES)
    _require(multi_class in ("raise", "ovr", "ovo"))
    scores, weights = as_scores("y_score", given), _weights(sample_weight, len(y))
    if multi_class == "ovr" and y.ndim == 1 and scores.shape[1] > 2:
        classes = np.unique(y)
        _require(average != "samples" and y.dtype.kind != "f" and np.allclose(1, given.sum(axis=1)))
        y = y[:, None] == classes
    _require(y.shape == given.shape and (y.ndim == 1 or y.shape[1] > 1))
    codes = _codes(y)
    if y.ndim == 1 or average == "micro":
        return micro_auc(codes, scores, sample_weight=weights)
    if average == "samples":
        values, shares = measures.by_row("auc", codes, scores), weights
    else:
        values, shares = measures.auc_by_column(codes, scores, weights), None
    _require(values is not None)
    assert values is not None
    if average == "weighted":
        _require(not np.isnan(values).any())
        shares = codes.sum(axis=0) if weights is None else weights @ codes
    if np.isnan(values).any():
        _remark("Only one class is present in y_true for some of the scores, so their AUC is NaN.")
    return values if average is None else float(np.average(values, weights=shares))


def _f1(
    y_true: Any,
    y_pred: Any,
    labels: Any,
    pos_label: Any,
    average: Any,
    sample_weight: Any,
    zero_division: Any,
) -> Any:
    _require(labels is None and type(pos_label) is int and pos_label == 1)
    _require(average in (*_AVERAGES, "binary") and zero_division in ("warn", 0, 1))
    y, guess = (each if is_sparse(each) else _numbers(each) for each in (y_true, y_pred))
    _require(y.shape == guess.shape and y.ndim in (1, 2))
    weights, shares = _weights(sample_weight, y.shape[0]), None
    if y.ndim == 1 and average != "binary":
        _require(average != "samples")
        hits, errors, support = _class_counts(y, guess, weights)
    else:
        _require(y.ndim == 1 or (y.shape[1] > 1 and average != "binary"))
        y, guess = _codes(y), _codes(guess)
        if average == "samples":
            (hits, errors), shares = measures.confusion_by_row(y, guess), weights
        else:
            hits, errors = measures.confusion_by_column(y, guess, weights)
        if average == "weighted":
            support = measures.confusion_by_column(y, y, weights)[0]
    if average == "micro":
        hits, errors = hits.sum(keepdims=True), errors.sum(keepdims=True)
    elif average == "weighted":
        _require((shares := support).any())
    defined = hits + errors > 0
    values = np.full(len(hits), float(zero_division == 1))
    np.divide(2 * hits, 2 * hits + errors, out=values, where=defined)
    if zero_division == "warn" and not defined.all():
        _remark(
            "F-score is ill-defined and being set to 0.0 where nothing is true and nothing is "
            "predicted. zero_division chooses another value."
        )
    return values if average is None else float(np.average(values, weights=shares))


def _class_counts(y: Any, guess: Any, weights: FloatArray | None) -> FloatArray:
    """Return the hits, the errors and the true rows of each class that occurs."""
    _require(not is_sparse(y) and y.dtype.kind != "f" and guess.dtype.kind != "f")
    size = max(int(y.max()), int(guess.max())) + 1
    _require(size <= len(y) // 2)  # scikit-learn remarks on more classes than that
    true, predicted = (np.bincount(each, weights, size) for each in (y, guess))
    hits = np.bincount(y, (y == guess) * (1.0 if weights is None else weights), size)
    return np.array([hits, true + predicted - 2 * hits, true])[:, true + predicted > 0]


def _ndcg(y_true: Any, y_score: Any, k: Any, sample_weight: Any, ignore_ties: Any) -> float:
    gains, scores = _numbers(y_true), _numbers(y_score)
    _require(gains.ndim == 2 and gains.shape[1] > 1 and scores.dtype.kind in "if")
    _require(k is None or type(k) is int or isinstance(k, np.integer))
    _require(type(ignore_ties) is bool)
    depth = gains.shape[1] if k is None else min(k, gains.shape[1])
    if ignore_ties:  # they are then in the order that NumPy's sort leaves
        scores = scores.argsort().argsort()
    values = top.ndcg(as_scores("y_true", gains), as_scores("y_score", scores), depth)
    _require(values is not None)
    assert values is not None
    return float(np.average(values, weights=_weights(sample_weight, len(gains))))
