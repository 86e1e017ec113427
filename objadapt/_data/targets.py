"""Targets, as every model takes them: numbers, classes, or a table of labels."""

import numbers
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.multiclass import check_classification_targets

from objadapt._data.arrays import as_floats, check_finite
from objadapt._data.containers import plain
from objadapt._data.labels import as_codes
from objadapt._utils.validation import FloatArray, IndexArray, is_sparse


def read_numbers(y: Any, n_rows: int, *, allow_nan: bool = True) -> FloatArray:
    """Return 1-D or 2-D numeric targets, with NaN where they are not observed."""
    y = plain(y)
    if isinstance(y, np.ndarray) and y.dtype.kind == "c":
        raise ValueError(
            "Complex data not supported in y; split it into its real and imaginary parts"
        )
    Y = as_floats("y", y, ndim=(1, 2), allow_nan=allow_nan)
    if len(Y) != n_rows:
        raise ValueError(f"y has {len(Y)} rows and X has {n_rows}; give one row of y for each")
    if not Y.shape[-1] and Y.ndim == 2:
        raise ValueError("y has no columns; give at least one target")
    return Y


def as_targets(name: str, y: Any) -> NDArray[Any]:
    """Return targets of any type as a dense array, in which `missing` finds the unobserved ones."""
    y = plain(y)
    if is_sparse(y):
        return as_floats(name, y, allow_nan=True)
    if isinstance(y, np.ma.MaskedArray):
        hidden = np.ma.getmaskarray(y)  # boxed, so that whole numbers stay whole
        values = y.data if y.dtype.kind == "f" else y.data.astype(object)
        return np.where(hidden, np.nan, values) if hidden.any() else y.data
    try:
        array = np.asarray(y)
    except ValueError:
        raise ValueError(
            f"{name} has rows of different lengths; make it a table, with one 0/1 column a label "
            "(see MultiLabelBinarizer)"
        ) from None
    if array.dtype.kind == "U" and isinstance(y, list | tuple) and (array == "nan").any():
        return np.array(y, object)  # NumPy has spelt out a missing class
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers or labels")
    return array


def read_labels(y: Any) -> NDArray[Any]:
    """Return a table of labels as codes, and anything else as a 1-D array of classes.

    A single column is a table only if it holds 0 and 1.
    """
    y = plain(y)
    array = y if is_sparse(y) and y.ndim == 2 else as_targets("y", y)
    if array.ndim == 1:
        return array
    is_column = array.shape[1:] == (1,) and not is_sparse(array)
    try:
        return as_codes("y", array, allow_signs=not is_column)
    except (TypeError, ValueError):
        if not is_column:
            raise
    warnings.warn(
        "A column-vector y was passed when a 1d array was expected. It is not 0/1, so its values "
        "are read as classes; pass y.ravel() to say so.",
        DataConversionWarning,
        stacklevel=2,
    )
    return array.ravel()


def encode_classes(y: NDArray[Any]) -> tuple[NDArray[Any], IndexArray]:
    """Return the sorted classes of observed 1-D targets, and each row's position among them."""
    if y.dtype.kind == "O" and all(isinstance(v, numbers.Real | np.bool_) for v in y):
        y = np.array(y.tolist())  # numbers that were boxed for the sake of a missing value
    if y.dtype.kind == "f":
        check_finite("y", y)
    check_classification_targets(y)
    classes, positions = np.unique(y, return_inverse=True)
    return classes, positions
