"""The rankers' input: features, and targets as a matrix of one byte each."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from objadapt._utils.validation import (
    FloatArray,
    as_csr,
    as_floats,
    check_finite,
    check_sample_weight,
    check_sparse_structure,
    is_ready_for,
    is_sparse,
)
from objadapt.metrics._inputs import MISSING, Codes, as_codes


@dataclass(frozen=True)
class TrainingData:
    """Checked training rows. The arrays may share memory with the caller's: never change them.

    Rows of weight 0 and rows without any observed target are gone.
    """

    X: Any  # a C-ordered float64 array, or a canonical float64 CSR array
    codes: Codes  # (rows, labels): 0, 1 or MISSING; a 1-D y is one column a class
    weights: FloatArray | None  # all above 0
    multilabel: bool  # False if y was 1-D
    attributes: dict[str, Any]  # classes_, n_features_in_ and so on, for the fitted model


def read_training_data(estimator: BaseEstimator, X: Any, y: Any, weights: Any) -> TrainingData:
    """Check the arguments of `fit`, without changing `estimator`."""
    probe = object.__new__(type(estimator))
    vars(probe).update(estimator.get_params(deep=False))
    X = read_features(probe, X, reset=True)
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    y = read_targets(y)
    if len(y) != X.shape[0]:
        raise ValueError(f"y has {len(y)} rows but X has {X.shape[0]}; give one target a row")
    weights = check_sample_weight(weights, len(y))

    keep = is_observed(y) if y.ndim == 1 else y.min(axis=1) < MISSING
    if weights is not None:
        keep &= weights > 0
    if not keep.any():
        raise ValueError("y is NaN in every row that has weight; give some observed targets")
    if not keep.all():
        X, y, weights = X[keep], y[keep], None if weights is None else weights[keep]

    classes, codes = _one_hot(y) if y.ndim == 1 else (np.arange(y.shape[1]), y)
    attributes = {name: value for name, value in vars(probe).items() if name.endswith("_in_")}
    attributes.update(classes_=classes, multilabel_=y.ndim == 2)
    return TrainingData(X, codes, weights, y.ndim == 2, attributes)


def read_features(estimator: BaseEstimator, X: Any, *, reset: bool) -> Any:
    """Return X as a finite float64 array or CSR array; record or compare its columns."""
    if not reset and is_ready_for(estimator, X):
        return X
    if is_sparse(X):
        check_sparse_structure("X", X)
    elif isinstance(X, np.ma.MaskedArray | np.matrix):
        X = as_floats("X", X)
    X = validate_data(
        estimator, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False
    )
    if is_sparse(X):
        return as_csr("X", X)
    check_finite("X", X)
    return np.require(X, requirements=["C", "A"])


def read_targets(y: Any) -> NDArray[Any]:
    """Return a matrix of labels as codes, and anything else as a 1-D array of classes."""
    if is_sparse(y):
        return as_codes("y", y) if y.ndim == 2 else as_floats("y", y, allow_nan=True)
    try:
        array = np.asarray(y)
    except ValueError:
        raise ValueError(
            "y has rows of different lengths; give one 0/1 column a label (see MultiLabelBinarizer)"
        ) from None
    if isinstance(y, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(y), np.nan, array.astype(object))
    elif array.dtype.kind == "U" and isinstance(y, list | tuple) and (array == "nan").any():
        array = np.array(y, object)  # NumPy has spelt out a missing class
    if array.ndim == 1:
        return array
    try:
        return as_codes("y", array if array.dtype.kind in "biuf" else y)
    except (TypeError, ValueError):
        if array.shape[1:] != (1,):
            raise
    warnings.warn(
        "A column-vector y was passed when a 1d array was expected. It is not 0/1, so its values "
        "are read as classes; pass y.ravel() to say so.",
        DataConversionWarning,
        stacklevel=2,
    )
    return array.ravel()


def is_observed(y: NDArray[Any]) -> NDArray[np.bool_]:
    """Tell which entries of a 1-D y are not NaN, None or pandas' NA."""
    if y.dtype.kind != "O":
        return y == y
    return np.array([value is not None and str(value == value) == "True" for value in y], bool)


def _one_hot(y: NDArray[Any]) -> tuple[NDArray[Any], Codes]:
    if y.dtype.kind == "O" and all(isinstance(v, int | float | np.number | np.bool_) for v in y):
        y = np.array(y.tolist())  # numbers that were boxed for the sake of a missing value
    if y.dtype.kind == "f":
        check_finite("y", y)
    check_classification_targets(y)
    classes, index = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes[0]}; give rows of two classes or more")
    codes = np.zeros((len(y), len(classes)), np.uint8)
    codes[np.arange(len(y)), index] = 1
    return classes, codes
