"""Losses for boosting and for the multi-task models, and the base classes for your own."""

from objadapt.losses._base import Loss, PointwiseLoss
from objadapt.losses._margin import InstancewiseMargin, LabelwiseMargin
from objadapt.losses._pointwise import Absolute, Gamma, Huber, Logistic, Poisson, Quantile, Squared

__all__ = [
    "Absolute",
    "Gamma",
    "Huber",
    "InstancewiseMargin",
    "LabelwiseMargin",
    "Logistic",
    "Loss",
    "PointwiseLoss",
    "Poisson",
    "Quantile",
    "Squared",
]
