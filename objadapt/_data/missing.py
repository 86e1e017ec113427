"""Which values stand for no value: None, NaN, NaT, pandas' NA, and what a mask hides."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_missing(cell: Any) -> bool:
    """Tell whether one cell holds no value."""
    unequal = cell is None or cell != cell
    if type(unequal) in (bool, np.bool_):
        return bool(unequal)
    # pandas' NA and NumPy's masked constant answer every comparison with themselves.
    return unequal is cell


def missing(array: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark the entries that hold no value."""
    if isinstance(array, np.ma.MaskedArray):
        return np.ma.getmaskarray(array) | missing(array.data)
    if array.dtype.kind not in "OT":
        return array != array
    try:
        return (array != array) | np.equal(array.astype(object, copy=False), None)  # type: ignore[call-overload]
    except (TypeError, ValueError):  # a cell such as NA, whose comparison is no bool
        return np.fromiter(map(is_missing, array.flat), bool, array.size).reshape(array.shape)
