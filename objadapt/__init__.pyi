from objadapt import datasets, kernels, losses, metrics, plot
from objadapt import integrations as integrations
from objadapt.adaptation import Adaptable, ObjectiveSearch, Tuner, adapt, tune
from objadapt.bandits import DL2M, LinearThompson, PreferenceGP, RandomChallenger, Sampler
from objadapt.boosting import AdaptBoost, ResidualFitter
from objadapt.domains import Box, Choice, Integer, PositiveSphere, ShiftedBall, Simplex, Sphere
from objadapt.multilabel import LIMO, MarginRanker
from objadapt.multitask import (
    Clusters,
    Graph,
    Isotropic,
    Learned,
    MatrixCompletion,
    Mixture,
    MultiTaskBoost,
    MultiTaskClassifier,
    MultiTaskKernelRidge,
    MultiTaskKernelRidgeCV,
    MultiTaskRegressor,
    MultiTaskRidge,
    MultiTaskRidgeCV,
    MultiTaskSpectral,
    Separate,
    TaskStats,
)
from objadapt.page import serve
from objadapt.persistence import load, save
from objadapt.tabular import TableModel

__version__: str
__all__ = [
    "DL2M",
    "LIMO",
    "AdaptBoost",
    "Adaptable",
    "Box",
    "Choice",
    "Clusters",
    "Graph",
    "Integer",
    "Isotropic",
    "Learned",
    "LinearThompson",
    "MarginRanker",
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
    "ObjectiveSearch",
    "PositiveSphere",
    "PreferenceGP",
    "RandomChallenger",
    "ResidualFitter",
    "Sampler",
    "Separate",
    "ShiftedBall",
    "Simplex",
    "Sphere",
    "TableModel",
    "TaskStats",
    "Tuner",
    "adapt",
    "datasets",
    "kernels",
    "load",
    "losses",
    "metrics",
    "plot",
    "save",
    "serve",
    "tune",
]
