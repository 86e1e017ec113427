"""Updates of an inverse in place: by one row, by many, and with the coefficients."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy  # which loads `linalg` on first use
from numpy.typing import ArrayLike, NDArray

from objadapt._core.duels import rank_one
from objadapt._data.arrays import as_floats
from objadapt._utils.validation import FloatArray, check_real

_FEW_PRODUCTS = 400_000  # rows times d², below which BLAS does not repay the calls around it
_MILD = 1e6  # Σ xᵢ²Pᵢᵢ up to which Woodbury's formula keeps ten digits
_SLICE = 1 << 28  # rows times d² in one compiled call, so that Ctrl-C is answered
_WINDS_UP = (
    ". With forgetting, Z_inv grows without bound along any direction that X lacks, such as a "
    "column that stays 0 or repeats others; leave that out"
)

# The core takes plain arrays as they are, and answers None to anything else. Only then do the
# NumPy checks run, which cost more than a small update does.


def sherman_morrison(Z_inv: NDArray[Any], x: ArrayLike, scale: float = 1.0) -> float:
    """Update `Z_inv` in place to (Z + scale·xxᵀ)⁻¹, in O(d²).

    Parameters
    ----------
    Z_inv : float64 or float32 ndarray of shape (d, d)
        The inverse of a symmetric positive definite Z. A view such as ``stack[i]`` works.
    x : array-like of shape (d,) or (d, 1)
        The direction of the update.
    scale : float
        Its weight. A negative one removes an earlier update.

    Returns
    -------
    float
        The gain in log det Z.

    Raises
    ------
    ValueError
        If Z, before or after, is seen not to be symmetric and positive definite; `Z_inv` is then
        unchanged. The tests look at O(d) entries and along `x`, since full ones would cost O(d³).

    Warns
    -----
    RuntimeWarning
        If the update leaves few digits, as all the in-place kernels do.
    """
    gain = rank_one.sherman_morrison(Z_inv, x, scale)
    return _update(rank_one.sherman_morrison, "Z_inv", Z_inv, x, scale) if gain is None else gain


def inverse_sqrt_update(S: NDArray[Any], x: ArrayLike, scale: float = 1.0) -> float:
    """Update `S`, with SSᵀ = Z⁻¹, in place to a factor of (Z + scale·xxᵀ)⁻¹, in O(d²).

    ``S @ rng.standard_normal(d)`` is then a draw from N(0, Z⁻¹), without a factorisation.

    Parameters
    ----------
    S : float64 or float32 ndarray of shape (d, d)
        Any square factor. It does not stay triangular or symmetric. A view such as ``stack[i]``
        works.
    x : array-like of shape (d,) or (d, 1)
        The direction of the update.
    scale : float
        Its weight. A negative one removes an earlier update.

    Returns
    -------
    float
        The gain in log det Z.
    """
    gain = rank_one.inverse_sqrt_update(S, x, scale)
    return _update(rank_one.inverse_sqrt_update, "S", S, x, scale) if gain is None else gain


def woodbury(Z_inv: NDArray[Any], X: ArrayLike, scale: float = 1.0) -> float:
    """Update `Z_inv` in place to (Z + scale·XᵀX)⁻¹: `sherman_morrison` for all rows at once.

    Parameters
    ----------
    Z_inv : float64 or float32 ndarray of shape (d, d)
        The inverse of a symmetric positive definite Z. After an error it is unchanged.
    X : array-like of shape (n, d)
        The rows.
    scale : float
        Their weight. A negative one removes earlier rows.

    Returns
    -------
    float
        The gain in log det Z.
    """
    P, scale = _symmetric_copy(Z_inv), check_real("scale", scale)
    X, d = _read_rows(X, len(P)), len(P)
    found = None
    if len(X) * d * d > _FEW_PRODUCTS and scale:
        with np.errstate(all="ignore"):  # whatever goes wrong is met again, and named, row by row
            found = (_by_woodbury if len(X) < d else _by_inverting)(P, X, scale)
    P, gain, error = found or (P, *_by_rows(P, X, scale))
    _store(Z_inv, P, error, X, scale)
    return float(gain)


def recursive_least_squares(
    X: ArrayLike, y: ArrayLike, w: NDArray[Any], Z_inv: NDArray[Any], forgetting: float = 1.0
) -> FloatArray:
    """Learn from the rows in turn, and update `w` and `Z_inv` in place.

    Each row does Z ← forgetting·Z + xxᵀ, and then w ← w + Z⁻¹x (y − w·x).

    Parameters
    ----------
    X : array-like of shape (n, d)
        The features.
    y : array-like of shape (n,)
        The targets.
    w : float64 or float32 ndarray of shape (d,)
        The coefficients; zeros at first.
    Z_inv : float64 or float32 ndarray of shape (d, d)
        At first the identity over the ridge penalty. After an error, it and `w` are unchanged.
    forgetting : float
        Above 0 and at most 1. A row's weight shrinks by this factor with each later one.

    Returns
    -------
    ndarray of shape (n,)
        Each row's error y − w·x, before its own update.
    """
    P = _symmetric_copy(Z_inv)
    forgetting = check_real("forgetting", forgetting, low=0, strict=True)
    check_real("forgetting", forgetting, high=1)
    X, errors = _read_rows(X, len(P)), as_floats("y", y, ndim=1).copy()
    if len(errors) != len(X):
        raise ValueError(f"y has {len(errors)} values and X has {len(X)} rows; give one each")
    _check_in_place("w", w)
    coef = read_vector("w", w, len(P)).copy()
    _, error = _by_rows(P, X, 1.0, forgetting, coef, errors)
    if not (abs(coef) <= np.finfo(w.dtype).max).all():
        raise ValueError("w overflows; scale y down")
    _store(Z_inv, P, error, X[-1:], 1.0)
    w[...] = coef.reshape(w.shape)
    return errors


def _by_rows(
    P: FloatArray,
    X: FloatArray,
    scale: float,
    forgetting: float = 1.0,
    coef: FloatArray | None = None,
    errors: FloatArray | None = None,
) -> tuple[float, float]:
    """Update P, and return the gain and the error that `rank_one` describes."""
    total, worst, step = 0.0, 0.0, _SLICE // (P.size + 100) + 1
    for rows in (slice(first, first + step) for first in range(0, len(X), step)):
        own = None if errors is None else errors[rows]
        gain, error, problem = rank_one.update_by_rows(P, X[rows], scale, forgetting, coef, own)
        if problem:
            raise ValueError(problem.format("Z_inv") + (_WINDS_UP if forgetting < 1 else ""))
        total, worst = total + gain, max(worst, error)
    return total, worst


def _by_woodbury(P: FloatArray, X: FloatArray, scale: float) -> Any:
    error = abs(scale) * np.sum(np.square(X) @ P.diagonal())
    V = X @ P
    C, failed = scipy.linalg.lapack.dpotrf(np.eye(len(X)) + scale * (V @ X.T), lower=True)
    if failed or not error / min(C.diagonal().min() ** 2, 1) < _MILD:
        return None
    V = scipy.linalg.solve_triangular(C, V * np.sqrt(abs(scale)), lower=True, check_finite=False)
    (np.subtract if scale > 0 else np.add)(P, V.T @ V, out=P)
    return P, 2 * np.log(C.diagonal()).sum(), error


def _by_inverting(P: FloatArray, X: FloatArray, scale: float) -> Any:
    def inverse(matrix: FloatArray) -> tuple[FloatArray, float]:
        C, failed = scipy.linalg.lapack.dpotrf(matrix, lower=True)
        lower = scipy.linalg.lapack.dpotri(C, lower=True)[0]
        return lower + np.tril(lower, -1).T, np.nan if failed else 2 * np.log(C.diagonal()).sum()

    (Z, before), gram = inverse(P), X.T @ X
    P, after = inverse(Z + scale * gram)
    error = P.diagonal() @ (Z.diagonal() + abs(scale) * gram.diagonal())
    return (P, before + after, error) if np.isfinite(before + after + error) else None


def _store(Z_inv: NDArray[Any], P: FloatArray, error: float, X: FloatArray, scale: float) -> None:
    limits = np.finfo(Z_inv.dtype)
    if not (limits.tiny <= P.diagonal().min() and P.diagonal().max() <= limits.max):
        raise ValueError(f"Z_inv leaves the range of {Z_inv.dtype}; rescale X{_WINDS_UP}")
    rank_one.remark_on_precision("Z_inv", error, False)
    if Z_inv.dtype == np.float32:  # the arithmetic was in float64, so only this rounding counts
        error = abs(scale) * float(np.einsum("ij,ij->j", X, X) @ P.diagonal())
        rank_one.remark_on_precision("Z_inv", error, True)
    Z_inv[...] = P


def _symmetric_copy(Z_inv: Any) -> FloatArray:
    _check_in_place("Z_inv", Z_inv)
    check_square("Z_inv", Z_inv)
    P = np.array(as_floats("Z_inv", Z_inv), order="C")
    if not np.array_equal(P, P.T):
        slack = 1e-3 if Z_inv.dtype == np.float32 else 1e-6
        if abs(P - P.T).max() > slack * abs(P.diagonal()).max():
            raise ValueError("Z_inv is not symmetric; pass the inverse of a symmetric matrix")
        P = P / 2 + P.T / 2
    if P.diagonal().min() <= 0:
        raise ValueError("Z_inv is not positive definite; pass the inverse of a matrix that is")
    return P


def _read_rows(X: Any, d: int) -> FloatArray:
    rows = as_floats("X", X, ndim=2)
    if rows.shape[1] != d:
        raise ValueError(f"X must have {d} columns to match Z_inv; got shape {rows.shape}")
    return rows


def _check_in_place(name: str, array: Any) -> None:
    if not isinstance(array, np.ndarray) or array.dtype not in (np.float64, np.float32):
        found = array.dtype if isinstance(array, np.ndarray) else type(array).__name__
        raise TypeError(
            f"{name} is updated in place, so it must be a float64 or float32 NumPy array; got "
            f"{found}. Convert it once with np.array({name}, dtype=float)"
        )
    if not array.flags.writeable:
        raise ValueError(f"{name} is updated in place, but it is read-only; pass a copy")


def _update(kernel: Callable[..., Any], name: str, matrix: Any, x: Any, scale: Any) -> float:
    _check_in_place(name, matrix)
    x = read_vector("x", x, check_square(name, matrix))
    packed = np.require(matrix, requirements=["C", "A", "E"]).view(matrix.dtype.type)
    gain: float = kernel(packed, x, check_real("scale", scale))
    if not np.may_share_memory(packed, matrix):
        matrix[...] = packed
    return gain


def check_square(name: str, matrix: NDArray[Any]) -> int:
    """Return the side of a square matrix."""
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise ValueError(f"{name} must be a non-empty square matrix; got shape {matrix.shape}")
    return len(matrix)


def read_vector(name: str, value: Any, d: int) -> FloatArray:
    """Return a vector or a column of length `d` as a vector."""
    vector = as_floats(name, value)
    if vector.shape not in ((d,), (d, 1)):
        raise ValueError(f"{name} must have shape ({d},) to match the matrix; got {vector.shape}")
    return vector.ravel().view(np.float64)
