"""Symmetric systems: direct, for many shifts, and by conjugate gradients."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

from objadapt._utils.validation import FloatArray
from objadapt.multitask._data import divide
from objadapt.multitask._solvers.eigen import eigh

# Below this share of the largest eigenvalue, or of a pivot's diagonal entry, all is rounding.
_NOISE = 5e-14
# Features whose scales differ by more than this would lose six digits in a plain eigh.
_GRADED = 1e3
# The relative residual at which conjugate gradients agree with a direct solver.
_CG_TOL = 1e-11
_CG_MAX_ITER = 10_000

Operator = Callable[[FloatArray], FloatArray]


def warn_unconverged(method: str, cure: str) -> None:
    """Say that `method` returns a result short of its tolerance."""
    message = f"{method} stopped short of its tolerance, so the fit is approximate; {cure}"
    warnings.warn(message, ConvergenceWarning, stacklevel=3)


def spectrum(gram: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the eigenvalues and eigenvectors of a Gram matrix; its null space gets exact zeros."""
    scale = np.sqrt(np.abs(gram.diagonal()))
    graded = scale.any() and scale.max() > _GRADED * scale[scale > 0].min()
    scaled = divide(gram, np.outer(scale, scale)) if graded else gram
    values, vectors = eigh(scaled)
    values[np.abs(values) <= _NOISE * np.abs(values).max()] = 0
    if not graded:
        return values, vectors
    if values[0] < -1e-8 * values[-1]:  # an indefinite kernel has no square root
        return np.linalg.eigh(gram)
    # Features in very different units: eigh would lose the small ones beside the large ones. The
    # singular values of a square root keep twice as many digits.
    kept = values > 0
    root = scale[:, None] * vectors[:, kept] * np.sqrt(values[kept])
    vectors, singular, _ = linalg.svd(root, check_finite=False)
    return np.pad(singular**2, (0, len(gram) - len(singular))), vectors


def solve_symmetric(matrix: FloatArray, rhs: FloatArray, *, singular: bool = False) -> FloatArray:
    """Return matrix⁻¹ rhs, or the shortest solution if the matrix is, or may be, `singular`."""
    if not singular:
        factor, failed = linalg.lapack.dpotrf(matrix.T, lower=True, clean=False)
        if not failed and (np.square(factor.diagonal()) > _NOISE * matrix.diagonal()).all():
            return linalg.lapack.dpotrs(factor, rhs, lower=True)[0]
    values, vectors = spectrum(matrix)
    return divide(vectors, values) @ (vectors.T @ rhs)


def check_no_overflow(squares: FloatArray) -> None:
    """Raise if the diagonal of a Gram matrix is not finite."""
    if not np.isfinite(squares).all():
        raise ValueError("the products of the features overflow float64; scale X down")


def conjugate_gradients(
    operator: Operator, rhs: FloatArray, precondition: Operator, start: FloatArray | None = None
) -> FloatArray:
    """Solve ``operator(x) = rhs`` for a positive semi-definite operator on arrays of any shape."""
    goal = _CG_TOL**2 * np.vdot(rhs, precondition(rhs))
    x = np.zeros(rhs.shape) if start is None or goal == 0 else start.copy()
    residual = rhs - operator(x) if x.any() else rhs.copy()
    direction = precondition(residual)
    size = np.vdot(residual, direction)
    best, least = x, size
    for _ in range(_CG_MAX_ITER):
        if size <= goal or size > 1e12 * least:  # past the rounding floor, a singular system drifts
            break
        image = operator(direction)
        curvature = np.vdot(direction, image)
        if not curvature > 0:
            break
        x = x + size / curvature * direction
        residual = residual - size / curvature * image
        preconditioned = precondition(residual)
        size, previous = np.vdot(residual, preconditioned), size
        direction = preconditioned + size / previous * direction
        if size < least:
            best, least = x, size
    if not least <= 1e8 * goal:
        warn_unconverged("conjugate gradients", "raise alpha, or put the features on one scale")
    return best
