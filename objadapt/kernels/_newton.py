"""The projected step of the online Newton method."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from objadapt._core.duels import newton
from objadapt._data.arrays import as_floats
from objadapt._utils.validation import FloatArray, check_real
from objadapt.kernels._inverses import check_square, read_vector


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

    Warns
    -----
    RuntimeWarning
        If Z is so nearly singular, whatever the features' units, that few digits are left.
    """
    signs = None if nonnegative is None else _sign_mask(nonnegative, theta)
    step = newton.ball_newton_step(theta, grad, Z, radius, signs)
    if step is None:
        Z = as_floats("Z", Z)
        d = check_square("Z", Z)
        if not (isinstance(radius, float) and radius == np.inf):
            radius = check_real("radius", radius, low=0, strict=True)
        theta, grad = read_vector("theta", theta, d), read_vector("grad", grad, d)
        if signs is not None and len(signs) != d:
            raise ValueError(f"nonnegative has {len(signs)} entries; Z has {d} rows")
        step = newton.ball_newton_step(theta, grad, Z, radius, signs)
        assert step is not None
    return step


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
