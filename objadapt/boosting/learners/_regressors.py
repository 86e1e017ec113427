"""Any scikit-learn regressor as the weak learner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from objadapt._data.arrays import as_floats
from objadapt._utils.parallel import Team
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray
from objadapt.boosting._weak import FeatureMatrix, WeakFit


@storable("RegressorSum")
@dataclass(eq=False, repr=False)
class Regressors:
    """A sum of fitted regressors; `factors` has shape (n_models, n_outputs, 1)."""

    models: list[Any]
    factors: FloatArray

    def scores(self, X: FeatureMatrix, team: Team) -> FloatArray:
        """Return the weighted sum of their predictions."""
        total = np.zeros((self.factors.shape[1], X.shape[0]))
        for model, factor in zip(self.models, self.factors, strict=True):
            predicted = as_floats("the weak learner's prediction", model.predict(X))
            total += factor * predicted.reshape(X.shape[0], -1).T
        return total

    def scaled(self, factors: FloatArray) -> Self:
        """Multiply each output by its factor."""
        return type(self)(self.models, self.factors * factors)

    @classmethod
    def total(cls, terms: Sequence[Self]) -> Self:
        """Return the sum of `terms`."""
        models = [model for term in terms for model in term.models]
        return cls(models, np.concatenate([term.factors for term in terms]))


class RegressorLearner:
    """Fits a clone of `regressor` to each residual; one for each output if it takes only one."""

    def __init__(self, X: FeatureMatrix, weight: FloatArray, regressor: Any) -> None:
        self.X, self.regressor = X, clone(regressor)
        self.fit_params = {} if (weight == 1).all() else {"sample_weight": weight}
        if self.fit_params and not has_fit_parameter(regressor, "sample_weight"):
            raise ValueError(
                f"sample_weight was given, but the fit of {type(regressor).__name__} takes none; "
                "choose another weak learner"
            )
        self.unseeded = [
            name
            for name, value in regressor.get_params().items()
            if name.split("__")[-1] == "random_state" and value is None
        ]

    def fit(self, residual: FloatArray, rng: np.random.Generator, team: Team) -> WeakFit:
        """Fit a fresh clone to `residual`."""
        model = clone(self.regressor)
        model.set_params(**{name: int(rng.integers(2**31)) for name in self.unseeded})
        has_tags = hasattr(model, "__sklearn_tags__")
        if len(residual) > 1 and not (has_tags and get_tags(model).target_tags.multi_output):
            model = MultiOutputRegressor(model)
        target = residual[0] if len(residual) == 1 else residual.T
        model.fit(self.X, target.copy(), **self.fit_params)
        hypothesis = Regressors([model], np.ones((1, len(residual), 1)))
        return WeakFit(hypothesis, hypothesis.scores(self.X, team))
