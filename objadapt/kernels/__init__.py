"""Compiled replacements for NumPy lines that online learners repeat millions of times."""

from objadapt.kernels._arms import RidgeArms
from objadapt.kernels._inverses import (
    inverse_sqrt_update,
    recursive_least_squares,
    sherman_morrison,
    woodbury,
)
from objadapt.kernels._masked import MaskedLeastSquares, masked_gradient
from objadapt.kernels._newton import ball_newton_step

__all__ = [
    "MaskedLeastSquares",
    "RidgeArms",
    "ball_newton_step",
    "inverse_sqrt_update",
    "masked_gradient",
    "recursive_least_squares",
    "sherman_morrison",
    "woodbury",
]
