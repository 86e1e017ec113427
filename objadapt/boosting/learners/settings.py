"""The choice of a weak learner, and the checks of its settings and its features."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from objadapt._utils.parallel import Team
from objadapt._utils.validation import FloatArray, check_count, check_real
from objadapt.boosting._weak import FeatureMatrix, WeakLearner
from objadapt.boosting.learners._regressors import RegressorLearner
from objadapt.boosting.learners.linear import RidgeLearner, SGDLearner
from objadapt.boosting.trees.learner import TreeLearner

LINEAR = {"ridge": RidgeLearner, "sgd": SGDLearner}


@dataclass
class LearnerSettings:
    """Checked settings of a weak learner; `argument` is the caller's name for `kind`."""

    argument: str
    kind: Any
    alpha: float
    max_depth: int | None
    min_samples_leaf: int
    max_bins: int
    categorical: tuple[int, ...] = ()
    subsample: float = 1.0
    max_features: float = 1.0

    def __post_init__(self) -> None:
        kind = self.kind
        if isinstance(kind, str):
            known = kind == "tree" or kind in LINEAR
        else:
            known = (
                not isinstance(kind, type)
                and all(hasattr(kind, name) for name in ("fit", "predict", "get_params"))
                and not (hasattr(kind, "__sklearn_tags__") and is_classifier(kind))
            )
        if not known:
            raise (ValueError if isinstance(kind, str) else TypeError)(
                f"{self.argument} must be 'tree', 'ridge', 'sgd' or an instance of a scikit-learn "
                f"regressor; got {kind!r}"
            )
        self.alpha = check_real("alpha", self.alpha, low=0)
        if self.max_depth is not None:
            self.max_depth = check_count("max_depth", self.max_depth)
        self.min_samples_leaf = check_count("min_samples_leaf", self.min_samples_leaf)
        self.max_bins = check_count("max_bins", self.max_bins, low=2, high=255)
        self.subsample = check_share("subsample", self.subsample)
        self.max_features = check_share("max_features", self.max_features)

    @property
    def is_tree(self) -> bool:
        """Whether the learner is our own tree."""
        return is_tree_learner(self.kind)

    def prepare(self, X: FeatureMatrix, weight: FloatArray, team: Team) -> WeakLearner:
        """Do all the work that does not depend on the residual. Every weight must be positive."""
        if not isinstance(self.kind, str):
            return RegressorLearner(X, weight, self.kind)
        if self.kind in LINEAR:
            refuse_nan(X)
            return LINEAR[self.kind](X, weight, self.alpha)
        limits = self.max_depth, self.min_samples_leaf, self.max_bins
        choices = self.categorical, self.subsample, self.max_features
        return TreeLearner(X, weight, team, self.alpha, *limits, *choices)


def is_tree_learner(kind: Any) -> bool:
    """Tell whether `kind` names our tree."""
    return isinstance(kind, str) and kind == "tree"


def check_share(name: str, value: Any) -> float:
    """Return a number above 0 and at most 1."""
    return check_real(name, check_real(name, value, low=0, strict=True), high=1)


def is_linear_learner(kind: Any) -> bool:
    """Tell whether `kind` names one of our linear learners."""
    return isinstance(kind, str) and kind in LINEAR


def refuse_nan(X: FeatureMatrix) -> None:
    """Raise if `X`, which is meant for a linear hypothesis, has missing values."""
    if np.isnan(X.data if sparse.issparse(X) else X).any():
        raise ValueError(
            "X contains NaN, which a linear learner cannot use; impute it or use 'tree'"
        )
