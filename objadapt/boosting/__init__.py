"""Adapt-Boost, and the weak learners that it fits to residuals."""

from objadapt.boosting._algorithm2 import Round as Round
from objadapt.boosting._algorithm2 import printed_rounds as printed_rounds
from objadapt.boosting._estimator import AdaptBoost
from objadapt.boosting._residual_fitter import ResidualFitter

__all__ = ["AdaptBoost", "ResidualFitter"]
