"""Checks of settings, with messages that name the argument, the cause and the cure."""

import functools
import math
import numbers
import os
import sys
from collections.abc import Callable, Collection
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

FloatArray: TypeAlias = NDArray[np.float64]
IndexArray: TypeAlias = NDArray[np.intp]
Seed: TypeAlias = int | np.integer | np.random.Generator | np.random.RandomState | None

_Method = TypeVar("_Method", bound=Callable[..., Any])
_ALWAYS_FITS = 5e8  # bytes


def is_sparse(value: object) -> bool:
    """Tell whether `value` is a SciPy sparse container, without importing SciPy."""
    sparse = sys.modules.get("scipy.sparse")
    return type(value) is not np.ndarray and sparse is not None and sparse.issparse(value)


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


def one_element(value: Any) -> Any:
    """Return what a tensor or an array of one element holds, and anything else as it is."""
    shape = getattr(value, "shape", None)
    if isinstance(shape, tuple) and all(type(n) is int and n == 1 for n in shape):
        return value.item() if hasattr(value, "item") else value
    return value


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


def check_memory(what: str, n_bytes: float, cure: str) -> None:
    """Raise, before anything is allocated, if `what` would take more than this process can have."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (room := _memory_limit()):
        raise ValueError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB, and the limit here is {room / 1e9:,.1f} "
            f"GB; {cure}"
        )


def _memory_limit() -> float:
    if sys.platform == "win32":
        return 64e9
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), cap if cap > 0 else np.inf)
