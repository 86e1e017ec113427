"""Learn loss weights from A/B answers, and related tasks together.

Names are imported on first use, so the kernels, measures and samplers never load scikit-learn.
"""

from importlib import import_module
from typing import Any

from objadapt._utils import moved

__version__ = "0.2.0.dev0"

_SUBMODULES = ("datasets", "integrations", "kernels", "losses", "metrics", "plot")
_EXPORTS = {
    "adaptation": ("Adaptable", "ObjectiveSearch", "Tuner", "adapt", "tune"),
    "bandits": ("DL2M", "LinearThompson", "PreferenceGP", "RandomChallenger", "Sampler"),
    "boosting": ("AdaptBoost", "ResidualFitter"),
    "domains": ("Box", "Choice", "Integer", "PositiveSphere", "ShiftedBall", "Simplex", "Sphere"),
    "multilabel": ("LIMO", "MarginRanker"),
    "multitask": (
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
    ),
    "page": ("serve",),
    "persistence": ("load", "save"),
    "tabular": ("TableModel",),
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}

# A star import must work without Optuna.
__all__ = sorted({*_HOME, *_SUBMODULES} - {"integrations"})

moved.install()


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES or name in _EXPORTS:
        return import_module(f"{__name__}.{name}")
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOME[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
