"""Numbers from any container, with messages that name the argument, the cause and the cure."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from objadapt._data.containers import plain
from objadapt._data.missing import missing
from objadapt._utils.validation import FloatArray, check_sparse_structure, is_sparse


class NotFiniteError(ValueError):
    """The argument called `name` holds NaN or infinity."""

    name: str
    is_nan: bool


def as_floats(
    name: str,
    value: Any,
    *,
    ndim: int | tuple[int, ...] | None = None,
    allow_nan: bool = False,
    scan: bool = True,
) -> FloatArray:
    """Return `value` as a dense, finite, C-ordered float64 array, copying only if it must.

    Without `scan`, it is left to the caller whether the values are finite.
    """
    if is_sparse(value := plain(value)):
        value = as_csr(name, value, scan=False).toarray().reshape(value.shape)
    try:
        if isinstance(value, np.ma.MaskedArray):
            value = np.ma.filled(value.astype(np.float64), np.nan)
        array = np.asarray(value)
        if array.dtype.kind == "O" and array.ndim:  # pandas' NA is no float
            array = np.where(missing(array), np.nan, array)
        if value is None or array.dtype.kind not in "biufO":
            raise TypeError("got None" if value is None else f"got values of type {array.dtype}")
        array = np.asarray(array, np.float64, order="C")
        array = array if array.flags.aligned else array.copy()
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name} must be a rectangular array of real numbers: {error}") from None
    allowed = (ndim,) if isinstance(ndim, int) else ndim
    if allowed is not None and array.ndim not in allowed:
        wanted = " or ".join(f"{n}-D" for n in allowed)
        raise ValueError(f"{name} must be {wanted}; got shape {array.shape}")
    if scan:
        check_finite(name, array, allow_nan=allow_nan)
    return array


def check_finite(name: str, array: NDArray[Any], *, allow_nan: bool = False) -> None:
    """Raise if `array` holds an infinite value, or NaN unless that is allowed."""
    bad = np.isinf(array) if allow_nan else ~np.isfinite(array)
    if bad.any():
        where = np.unravel_index(bad.argmax(), array.shape)
        raise _not_finite(name, float(array[where]), where)


def _not_finite(name: str, value: float, where: tuple[Any, ...]) -> ValueError:
    what = "NaN" if math.isnan(value) else "infinity"
    place = f" at [{', '.join(map(str, where))}]" if where else ""
    error = NotFiniteError(f"{name} contains {what}{place}; remove or replace it")
    error.name, error.is_nan = name, math.isnan(value)
    return error


def as_csr(name: str, value: Any, *, allow_nan: bool = False, scan: bool = True) -> Any:
    """Return a sparse `value` as a finite float64 CSR array with sorted, distinct, valid indices.

    The result may share memory with `value`. Stored zeros are kept. `scan` is as in `as_floats`.
    """
    from scipy import sparse

    if value.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers; got values of type {value.dtype}")
    check_sparse_structure(name, value)
    matrix = sparse.csr_array(value.reshape(1, -1) if value.ndim == 1 else value, dtype=np.float64)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if not scan:
        return matrix
    bad = np.isinf(matrix.data) if allow_nan else ~np.isfinite(matrix.data)
    if bad.any():
        at = bad.argmax()
        row = np.searchsorted(matrix.indptr, at, side="right") - 1
        raise _not_finite(name, matrix.data[at], (row, matrix.indices[at]))
    return matrix


def check_sample_weight(value: Any, n_rows: int) -> FloatArray | None:
    """Return one non-negative weight a row, or None if none were given."""
    if value is None:
        return None
    weight = as_floats("sample_weight", value, ndim=(0, 1))
    if weight.ndim == 0:
        weight = np.full(n_rows, weight)
    if len(weight) != n_rows:
        raise ValueError(f"sample_weight has {len(weight)} values for {n_rows} rows; give one each")
    if (weight < 0).any():
        raise ValueError(f"sample_weight is negative in row {weight.argmin()}; use 0 or more")
    if not weight.any():
        raise ValueError("sample_weight is all zero; at least one weight must be above zero")
    return weight


def as_number_table(name: str, value: Any) -> NDArray[Any]:
    """Return a non-empty 1-D or 2-D array, without touching one that already holds numbers."""
    value = plain(value)
    if type(value) is not np.ndarray or value.dtype.kind not in "biuf":
        value = as_floats(name, value, allow_nan=True)
    if value.ndim not in (1, 2) or value.size == 0:
        raise ValueError(
            f"{name} must have one row a sample and one column a label, and not be empty; "
            f"got shape {value.shape}"
        )
    return value


def check_same_shape(name_a: str, a: NDArray[Any], name_b: str, b: NDArray[Any]) -> None:
    """Raise unless the two matrices have one shape."""
    if a.shape != b.shape:
        raise ValueError(
            f"{name_a} has shape {a.shape} but {name_b} has shape {b.shape}; "
            "give both one row a sample and one column a label"
        )
