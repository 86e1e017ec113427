"""Checks of arguments, with messages that name the argument, the cause and the cure."""

import functools
import math
import numbers
import sys
from collections.abc import Callable, Collection
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.float64]
IndexArray: TypeAlias = NDArray[np.intp]
Seed: TypeAlias = int | np.integer | np.random.Generator | np.random.RandomState | None

_Method = TypeVar("_Method", bound=Callable[..., Any])


def is_sparse(value: object) -> bool:
    """Tell whether `value` is a SciPy sparse container, without importing SciPy."""
    sparse = sys.modules.get("scipy.sparse")
    return type(value) is not np.ndarray and sparse is not None and sparse.issparse(value)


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
    if is_sparse(value):
        value = as_csr(name, value, scan=False).toarray().reshape(value.shape)
    try:
        if isinstance(value, np.ma.MaskedArray):
            value = np.ma.filled(value.astype(np.float64), np.nan)
        array = np.asarray(value)
        if array.dtype.kind == "O" and hasattr(value, "isna"):  # pandas' NA is no float
            array = np.where(np.asarray(value.isna()), np.nan, array)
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
    return ValueError(f"{name} contains {what}{place}; remove or replace it")


def is_ready_for(model: Any, X: Any) -> bool:
    """Tell whether scikit-learn's checks would pass X unchanged to a fitted `model`.

    They take far longer than the prediction of a few rows does.
    """
    return (
        type(X) is np.ndarray
        and X.dtype == np.float64
        and X.shape[1:] == (getattr(model, "n_features_in_", None),)
        and not hasattr(model, "feature_names_in_")
        and X.flags.c_contiguous
        and X.flags.aligned
        and 0 < X.size <= 10**5
        and bool(np.isfinite(X).all())
    )


def check_sparse_structure(name: str, value: Any) -> None:
    """Raise if a sparse container's indices are out of range, which SciPy's own C code trusts."""
    try:
        if value.format in ("csr", "csc", "bsr"):
            # A second container, because the check may rebind the arrays of the one it is given.
            parts = (value.data, value.indices, value.indptr)
            type(value)(parts, shape=value.shape).check_format(full_check=True)
            if (np.diff(value.indptr) < 0).any():
                raise ValueError("its index pointers decrease")
        elif value.format == "coo" and value.ndim == 2:
            type(value)((value.data, (value.row, value.col)), shape=value.shape)
    except ValueError as error:
        raise ValueError(f"{name} is a malformed sparse matrix ({error}); rebuild it") from None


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


def check_real(
    name: str, value: Any, *, low: float = -math.inf, high: float = math.inf, strict: bool = False
) -> float:
    """Return `value` as a finite float in [low, high], or in (low, high) if `strict`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number; got {value!r}")
    number = float(value)
    if not (math.isfinite(number) and (low < number < high if strict else low <= number <= high)):
        above, below = ("above", "below") if strict else ("at least", "at most")
        limits = [f"{w} {x:g}" for w, x in ((above, low), (below, high)) if math.isfinite(x)]
        raise ValueError(f"{name} must be {' and '.join(['finite', *limits])}; got {value!r}")
    return number


def check_count(name: str, value: Any, *, low: int = 1, high: int | None = None) -> int:
    """Return `value` as an int from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer; got {value!r}")
    count = int(value)
    if count < low or (high is not None and count > high):
        limit = f"at least {low}" if high is None else f"from {low} to {high}"
        raise ValueError(f"{name} must be {limit}; got {count}")
    return count


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> None:
    """Raise unless `value` is one of `choices`."""
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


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


def as_generator(random_state: Seed) -> np.random.Generator:
    """Return the Generator for an int, a Generator (itself), a RandomState or None."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31, size=4))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return np.random.default_rng(random_state)
    if isinstance(random_state, bool) or not isinstance(random_state, int | np.integer):
        raise TypeError(
            f"random_state must be an int, a Generator, a RandomState or None; got {random_state!r}"
        )
    return np.random.default_rng(check_count("random_state", random_state, low=0))


def draw_seed(rng: np.random.Generator) -> int:
    """Draw the seed of one compiled random stream."""
    return int(rng.integers(2**63))


def all_or_nothing(method: _Method) -> _Method:
    """Put the object's attributes back if `method` raises or is interrupted.

    The method must rebind attributes, and not change the objects they refer to.
    """

    @functools.wraps(method)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return method(self, *args, **kwargs)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    return cast(_Method, guarded)
