"""The rankers' input: features, and targets as a matrix of one byte each."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from objadapt._data.arrays import check_sample_weight
from objadapt._data.containers import column_names
from objadapt._data.features import read_features_for
from objadapt._data.labels import MISSING, Codes
from objadapt._data.missing import missing
from objadapt._data.targets import encode_classes, read_labels
from objadapt._utils.validation import FloatArray, IndexArray, check_memory

_ROWS_A_FEATURE = 50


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

    def overfits_little(self) -> bool:
        """Tell whether a linear model scores its own rows as it would new ones."""
        rarest = min((self.codes == value).sum(axis=0).min() for value in (0, 1))
        return bool(rarest > _ROWS_A_FEATURE * self.X.shape[1])

    def take(self, rows: IndexArray) -> "TrainingData":
        """Return some of the rows."""
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, X=self.X[rows], codes=self.codes[rows], weights=weights)


def read_training_data(estimator: BaseEstimator, X: Any, y: Any, weights: Any) -> TrainingData:
    """Check the arguments of `fit`, without changing `estimator`."""
    probe = object.__new__(type(estimator))
    vars(probe).update(estimator.get_params(deep=False))
    X = read_features_for(probe, X, reset=True)
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    if getattr(y, "ndim", None) == 2:
        _check_size(X, y.shape[1])
    names, y = column_names(y), read_labels(y)
    if len(y) != X.shape[0]:
        raise ValueError(f"y has {len(y)} rows but X has {X.shape[0]}; give one target a row")
    weights = check_sample_weight(weights, len(y))

    keep = ~missing(y) if y.ndim == 1 else y.min(axis=1) < MISSING
    if weights is not None:
        keep &= weights > 0
    if not keep.any():
        raise ValueError("y is NaN in every row that has weight; give some observed targets")
    if not keep.all():
        X, y, weights = X[keep], y[keep], None if weights is None else weights[keep]

    classes, codes = _one_hot(X, y) if y.ndim == 1 else (np.arange(y.shape[1]), y)
    attributes = {name: value for name, value in vars(probe).items() if name.endswith("_in_")}
    attributes.update(classes_=classes, multilabel_=y.ndim == 2)
    if names and y.ndim == 2:
        attributes.update(_target_names=names)
    return TrainingData(X, codes, weights, y.ndim == 2, attributes)


def _check_size(X: Any, n_labels: int) -> None:
    n, d = X.shape
    what = f"{n_labels:,} labels for {n:,} rows and {d:,} features"
    check_memory(
        what, 4.0 * n_labels * (4 * n + 16 * d), "leave out the rare labels, or fit them in groups"
    )


def _one_hot(X: Any, y: NDArray[Any]) -> tuple[NDArray[Any], Codes]:
    classes, index = encode_classes(y)
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {classes[0]}; give rows of two classes or more")
    _check_size(X, len(classes))
    codes = np.zeros((len(y), len(classes)), np.uint8)
    codes[np.arange(len(y)), index] = 1
    return classes, codes
