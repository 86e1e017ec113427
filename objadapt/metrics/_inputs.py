"""What the measures share: reading targets and scores, and averaging what is defined."""

from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from objadapt._core import measures
from objadapt._utils.validation import (
    FloatArray,
    as_csr,
    as_floats,
    check_finite,
    check_sample_weight,
    is_sparse,
)

Codes: TypeAlias = NDArray[np.uint8]
MISSING = 2  # the code of a NaN target; 0 and 1 stand for themselves


def as_codes(name: str, value: Any, *, allow_nan: bool = True) -> Codes:
    """Return 1-D or 2-D 0/1 targets as a matrix of one byte each. It may share their memory."""
    if is_sparse(value):
        return _scatter(name, value, allow_nan)
    array = _as_numbers(name, value)
    codes, largest = _encode(array)
    if largest > (MISSING if allow_nan else 1):
        where = np.unravel_index(codes.argmax(), codes.shape)
        _refuse_label(name, array[where], where, allow_nan)
    return codes.reshape(len(codes), -1)


def as_scores(name: str, value: Any) -> FloatArray:
    """Return 1-D or 2-D scores as a float64 matrix. The kernels check that they are finite."""
    array = _as_numbers(name, value)
    return np.require(array, np.float64, ["C", "A"]).reshape(len(array), -1)


def check_same_shape(name_a: str, a: NDArray[Any], name_b: str, b: NDArray[Any]) -> None:
    """Raise unless the two matrices have one shape."""
    if a.shape != b.shape:
        raise ValueError(
            f"{name_a} has shape {a.shape} but {name_b} has shape {b.shape}; "
            "give both one row a sample and one column a label"
        )


def relative_weights(sample_weight: Any, n_rows: int) -> FloatArray | None:
    """Return checked weights with a largest value of 1, so that no product of them overflows."""
    weights = check_sample_weight(sample_weight, n_rows)
    return None if weights is None else weights / weights.max()


def refuse_scores(name: str, scores: FloatArray) -> NoReturn:
    """Raise the error for scores in which a kernel met NaN or infinity."""
    check_finite(name, scores)
    raise ValueError(f"{name} changed while it was being read; pass a copy")


def undefined(measure: str, need: str) -> ValueError:
    """Return the error for data on which `measure` has no value at all."""
    return ValueError(f"{measure} is undefined on this Y: it needs {need}; use other rows")


def mean_of_defined(
    values: FloatArray, weights: FloatArray | None, measure: str, need: str
) -> float:
    """Return the weighted mean of the values that are not NaN."""
    defined = values == values
    share = defined if weights is None else defined * weights
    total = share.sum()
    if total == 0:
        raise undefined(measure, need)
    return float((values * share).sum(where=defined) / total)


def _as_numbers(name: str, value: Any) -> NDArray[Any]:
    """Return a non-empty 1-D or 2-D array, without touching one that already holds numbers."""
    if type(value) is not np.ndarray or value.dtype.kind not in "biuf":
        value = as_floats(name, value, allow_nan=True)
    if value.ndim not in (1, 2) or value.size == 0:
        raise ValueError(
            f"{name} must have one row a sample and one column a label, and not be empty; "
            f"got shape {value.shape}"
        )
    return value


def _encode(array: NDArray[Any]) -> tuple[Codes, int]:
    """Return the codes and the largest of them, which is above MISSING for any other value."""
    if array.itemsize == 1:
        codes = np.ascontiguousarray(array).view(np.uint8)
        if codes.max() <= 1:
            return codes, 1
    wide = np.require(array, np.float64 if array.dtype.kind == "f" else np.int64, ["A"])
    if wide.flags.f_contiguous and not wide.flags.c_contiguous:  # bytes are cheaper to transpose
        codes, largest = _encode(wide.T)
        return np.ascontiguousarray(codes.T), largest
    codes = np.empty(wide.shape, np.uint8)
    return codes, measures.encode(wide.ravel(), codes.ravel())


def _scatter(name: str, value: Any, allow_nan: bool) -> Codes:
    matrix = as_csr(name, value, allow_nan=allow_nan)
    if value.ndim == 1 or 0 in matrix.shape:
        return as_codes(name, matrix.toarray().reshape(value.shape), allow_nan=allow_nan)
    codes = np.zeros(matrix.shape, np.uint8)
    if matrix.nnz:
        rows = np.repeat(np.arange(len(codes)), np.diff(matrix.indptr))
        stored, largest = _encode(matrix.data[: matrix.nnz])
        if largest > MISSING:
            at = stored.argmax()
            _refuse_label(name, matrix.data[at], (rows[at], matrix.indices[at]), allow_nan)
        codes[rows, matrix.indices[: matrix.nnz]] = stored
    return codes


def _refuse_label(name: str, value: Any, where: tuple[Any, ...], allow_nan: bool) -> NoReturn:
    allowed = "0, 1, or NaN for a label that was not observed" if allow_nan else "0 or 1"
    raise ValueError(
        f"{name} holds {'NaN' if value != value else value} at [{', '.join(map(str, where))}]; "
        f"give one column a label, with values {allowed}"
    )
