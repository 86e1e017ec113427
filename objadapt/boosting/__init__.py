"""Adapt-Boost, and the weak learners that it fits to residuals."""

from objadapt.boosting._estimator import AdaptBoost
from objadapt.boosting._fitter import ResidualFitter

__all__ = ["AdaptBoost", "ResidualFitter"]
