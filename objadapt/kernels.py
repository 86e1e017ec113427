"""Compiled replacements for NumPy lines that online learners repeat millions of times."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from objadapt._core.duels import newton, rank_one
from objadapt._data.arrays import as_floats
from objadapt._data.masked import masked_gradient
from objadapt._utils.validation import FloatArray, check_real

__all__ = ["ball_newton_step", "inverse_sqrt_update", "masked_gradient", "sherman_morrison"]

# The core takes float64 arrays as they are, and answers None to anything else. Only then do the
# NumPy checks run, which cost more than a small update does.


def sherman_morrison(Z_inv: FloatArray, x: ArrayLike, scale: float = 1.0) -> float:
    """Update `Z_inv` in place to (Z + scale·xxᵀ)⁻¹, in O(d²).

    Parameters
    ----------
    Z_inv : float64 ndarray of shape (d, d)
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
    """
    gain = rank_one.sherman_morrison(Z_inv, x, scale)
    return _update(rank_one.sherman_morrison, "Z_inv", Z_inv, x, scale) if gain is None else gain


def inverse_sqrt_update(S: FloatArray, x: ArrayLike, scale: float = 1.0) -> float:
    """Update `S`, with SSᵀ = Z⁻¹, in place to a factor of (Z + scale·xxᵀ)⁻¹, in O(d²).

    ``S @ rng.standard_normal(d)`` is then a draw from N(0, Z⁻¹), without a factorisation.

    Parameters
    ----------
    S : float64 ndarray of shape (d, d)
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


def ball_newton_step(
    theta: ArrayLike,
    grad: ArrayLike,
    Z: ArrayLike,
    *,
    radius: float = 1.0,
    nonnegative: bool | ArrayLike | None = None,
) -> FloatArray:
    """Return argmin ½(t − θ)ᵀZ(t − θ) + gradᵀ(t − θ) over |t| ≤ radius.

    This is the projected step of the online Newton method, and Eq. 3 of Ding and Zhou (2018).

    Parameters
    ----------
    theta, grad : array-like of shape (d,)
        The current point, which need not be feasible, and the gradient there.
    Z : array-like of shape (d, d)
        Symmetric and positive definite.
    radius : float
        The radius of the ball. It may be infinite.
    nonnegative : None, True or boolean array-like of shape (d,)
        The coordinates of t that may not be negative. These are solved for exactly, not clipped.

    Returns
    -------
    ndarray of shape (d,)
        A new array.
    """
    signs = None if nonnegative is None else _sign_mask(nonnegative, theta)
    step = newton.ball_newton_step(theta, grad, Z, radius, signs)
    if step is None:
        Z = as_floats("Z", Z)
        d = _check_square("Z", Z)
        if not (isinstance(radius, float) and radius == np.inf):
            radius = check_real("radius", radius, low=0, strict=True)
        theta, grad = _vector("theta", theta, d), _vector("grad", grad, d)
        if signs is not None and len(signs) != d:
            raise ValueError(f"nonnegative has {len(signs)} entries; Z has {d} rows")
        step = newton.ball_newton_step(theta, grad, Z, radius, signs)
        assert step is not None
    return step


def _update(kernel: Callable[..., Any], name: str, matrix: Any, x: Any, scale: Any) -> float:
    if not isinstance(matrix, np.ndarray) or matrix.dtype != np.float64:
        found = matrix.dtype if isinstance(matrix, np.ndarray) else type(matrix).__name__
        raise TypeError(
            f"{name} is updated in place, so it must be a float64 NumPy array; got {found}. "
            f"Convert it once with np.array({name}, dtype=float)"
        )
    if not matrix.flags.writeable:
        raise ValueError(f"{name} is updated in place, but it is read-only; pass a copy")
    x = _vector("x", x, _check_square(name, matrix))
    packed = np.require(matrix, requirements=["C", "A", "E"]).view(np.float64)
    gain: float = kernel(packed, x, check_real("scale", scale))
    if not np.may_share_memory(packed, matrix):
        matrix[...] = packed
    return gain


def _check_square(name: str, matrix: FloatArray) -> int:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise ValueError(f"{name} must be a non-empty square matrix; got shape {matrix.shape}")
    return len(matrix)


def _vector(name: str, value: Any, d: int) -> FloatArray:
    vector = as_floats(name, value)
    if vector.shape not in ((d,), (d, 1)):
        raise ValueError(f"{name} must have shape ({d},) to match the matrix; got {vector.shape}")
    return vector.ravel().view(np.float64)


def _sign_mask(nonnegative: Any, theta: Any) -> bytes:
    if isinstance(nonnegative, bool | np.bool_):
        return bytes([bool(nonnegative)]) * np.size(theta)
    mask = np.asarray(nonnegative)
    if mask.dtype != bool or mask.ndim != 1:
        raise TypeError(
            "nonnegative must be None, True or a 1-D boolean mask (not a list of indices); "
            f"got {mask.dtype} values of shape {mask.shape}"
        )
    return mask.tobytes()
