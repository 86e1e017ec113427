"""Related tasks learned together: Rosasco's multi-task regularisation."""

from objadapt.multitask._couplings import Clusters, Graph, Isotropic, Learned, Mixture
from objadapt.multitask._cv import MultiTaskKernelRidgeCV, MultiTaskRidgeCV
from objadapt.multitask._ridge import MultiTaskKernelRidge, MultiTaskRidge
from objadapt.multitask._stats import TaskStats

__all__ = [
    "Clusters",
    "Graph",
    "Isotropic",
    "Learned",
    "Mixture",
    "MultiTaskKernelRidge",
    "MultiTaskKernelRidgeCV",
    "MultiTaskRidge",
    "MultiTaskRidgeCV",
    "TaskStats",
]
