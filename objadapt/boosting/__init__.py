"""Adapt-Boost, and the weak learners that it fits to residuals."""

from objadapt.boosting._algorithm2 import Round as Round
from objadapt.boosting._algorithm2 import printed_rounds as printed_rounds
from objadapt.boosting._checks import check_losses as check_losses
from objadapt.boosting._checks import check_targets as check_targets
from objadapt.boosting._checks import check_weights as check_weights
from objadapt.boosting._estimator import AdaptBoost
from objadapt.boosting._residual_fitter import ResidualFitter

__all__ = ["AdaptBoost", "ResidualFitter"]
