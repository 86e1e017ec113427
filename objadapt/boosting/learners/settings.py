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

    def prepare(self, X: FeatureMatrix, weight: FloatArray, team: Team) -> WeakLearner:
        """Do all the work that does not depend on the residual. Every weight must be positive."""
        if not isinstance(self.kind, str):
            return RegressorLearner(X, weight, self.kind)
        if self.kind in LINEAR:
            refuse_nan(X)
            return LINEAR[self.kind](X, weight, self.alpha)
        limits = self.max_depth, self.min_samples_leaf, self.max_bins
        return TreeLearner(X, weight, team, self.alpha, *limits)


def is_linear_learner(kind: Any) -> bool:
    """Tell whether `kind` names one of our linear learners."""
    return isinstance(kind, str) and kind in LINEAR


def refuse_nan(X: FeatureMatrix) -> None:
    """Raise if `X`, which is meant for a linear hypothesis, has missing values."""
    if np.isnan(X.data if sparse.issparse(X) else X).any():
        raise ValueError(
            "X contains NaN, which a linear learner cannot use; impute it or use 'tree'"
        )
