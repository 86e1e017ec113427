"""Tables of yes/no labels, as one byte each."""

from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from objadapt._core.measures import measures
from objadapt._data.arrays import as_csr, as_number_table
from objadapt._data.containers import plain
from objadapt._utils.validation import is_sparse

Codes: TypeAlias = NDArray[np.uint8]

MISSING = 2  # the code of a NaN target; 0 and 1 stand for themselves


def as_codes(name: str, value: Any, *, allow_nan: bool = True, allow_signs: bool = True) -> Codes:
    """Return 1-D or 2-D labels, 0/1 or -1/1, as a matrix of bytes. It may share their memory."""
    if is_sparse(value := plain(value)):
        return _scatter(name, value, allow_nan, allow_signs)
    array = as_number_table(name, value)
    codes, largest = _encode(array)
    if largest > MISSING and allow_signs and has_signs(array):
        codes, largest = _encode(array.clip(min=0))
    if largest > (MISSING if allow_nan else 1):
        where = np.unravel_index(codes.argmax(), codes.shape)
        _refuse_label(name, array[where], where, allow_nan)
    return codes.reshape(len(codes), -1)


def has_signs(y: NDArray[Any]) -> bool:
    """Tell whether labels say no by -1: some are -1, and the others are 1 or NaN."""
    no = y == -1
    return bool(no.any() and (no | (y == 1) | (y != y)).all())


def _scatter(name: str, value: Any, allow_nan: bool, allow_signs: bool) -> Codes:
    matrix = as_csr(name, value, allow_nan=allow_nan)
    if value.ndim == 1 or matrix.nnz == matrix.shape[0] * matrix.shape[1]:  # as signs fill it
        dense = matrix.toarray().reshape(value.shape)
        return as_codes(name, dense, allow_nan=allow_nan, allow_signs=allow_signs)
    codes = np.zeros(matrix.shape, np.uint8)
    if matrix.nnz:
        rows = np.repeat(np.arange(len(codes)), np.diff(matrix.indptr))
        stored, largest = _encode(matrix.data[: matrix.nnz])
        if largest > MISSING:
            at = stored.argmax()
            _refuse_label(name, matrix.data[at], (rows[at], matrix.indices[at]), allow_nan)
        codes[rows, matrix.indices[: matrix.nnz]] = stored
    return codes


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


def _refuse_label(name: str, value: Any, where: tuple[Any, ...], allow_nan: bool) -> NoReturn:
    allowed = "0, 1, or NaN for a label that was not observed" if allow_nan else "0 or 1"
    raise ValueError(
        f"{name} holds {'NaN' if value != value else value} at [{', '.join(map(str, where))}]; "
        f"give one column a label, with values {allowed}"
    )
