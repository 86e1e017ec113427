"""Related tasks learned together: Rosasco's multi-task regularisation."""

from objadapt.multitask._boost.estimator import MultiTaskBoost
from objadapt.multitask._classifier import MultiTaskClassifier
from objadapt.multitask._completion import MatrixCompletion
from objadapt.multitask._couplings import Clusters, Graph, Isotropic, Learned, Mixture, Separate
from objadapt.multitask._cv import MultiTaskKernelRidgeCV, MultiTaskRidgeCV
from objadapt.multitask._regressor import MultiTaskRegressor
from objadapt.multitask._ridge import MultiTaskKernelRidge, MultiTaskRidge
from objadapt.multitask._spectral import MultiTaskSpectral
from objadapt.multitask._stats import TaskStats

__all__ = [
    "Clusters",
    "Graph",
    "Isotropic",
    "Learned",
    "MatrixCompletion",
    "Mixture",
    "MultiTaskBoost",
    "MultiTaskClassifier",
    "MultiTaskKernelRidge",
    "MultiTaskKernelRidgeCV",
    "MultiTaskRegressor",
    "MultiTaskRidge",
    "MultiTaskRidgeCV",
    "MultiTaskSpectral",
    "Separate",
    "TaskStats",
]
