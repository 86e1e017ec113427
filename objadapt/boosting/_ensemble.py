"""A boosted function, F = Σ αᵢfⁱ + φ, and the elements fⁱ that it is built on."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from objadapt._data.arrays import as_floats
from objadapt._utils.parallel import Team
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray
from objadapt.boosting._weak import FeatureMatrix, Hypothesis
from objadapt.boosting.learners.linear import Linear

_SAMPLE_ROWS = 500  # enough to rank stages by the spread of their scores


@storable("Ensemble")
@dataclass(eq=False, repr=False)
class Ensemble:
    """intercept + Σ mix[i] · element i + Σ weight · stage.

    A stage is the sum of the weak hypotheses of one `fit` or `adapt`. A model shares its stages,
    under new weights, with the models adapted from it.
    """

    intercept: FloatArray
    mix: FloatArray
    stages: list[tuple[float, Hypothesis]] = field(default_factory=list)

    def scores(self, X: FeatureMatrix, elements: Iterable[Any], team: Team) -> FloatArray:
        """Return F on `X`, given the elements' scores there. Those with a mix of 0 are not read."""
        F = self.intercept.repeat(X.shape[0], axis=1)
        for share, scores in zip(self.mix, elements, strict=True):
            if share:
                F += share * scores
        for weight, stage in self.stages:
            F += weight * stage.scores(X, team)
        return F

    def is_linear(self, elements: list[Any]) -> bool:
        """Tell whether F is a linear function of the features."""
        used = [element for element, share in zip(elements, self.mix, strict=True) if share]
        return all(map(is_linear, used)) and all(isinstance(s, Linear) for _, s in self.stages)

    def plus(self, share: float, other: Self) -> Self:
        """Return this function plus `share` times one on the same elements."""
        stages = [(share * weight, stage) for weight, stage in other.stages if share]
        return type(self)(
            self.intercept + share * other.intercept,
            self.mix + share * other.mix,
            self.stages + stages,
        )

    def pruned(self, X: FeatureMatrix, most_stages: int, team: Team) -> Self:
        """Return this function with only the stages that contribute most on `X`.

        Without a bound, each model in a chain of adaptations would cost more than the last.
        Linear stages need no dropping: their sum is a single one.
        """
        if len(self.stages) <= most_stages:
            return self
        if all(isinstance(stage, Linear) for _, stage in self.stages):
            terms: list[Any] = [stage.scaled(np.array([[w]])) for w, stage in self.stages]
            return replace(self, stages=[(1.0, Linear.total(terms))])
        sample = X[:: max(X.shape[0] // _SAMPLE_ROWS, 1)].copy()
        sizes = [abs(w) * stage.scores(sample, team).std(axis=1).sum() for w, stage in self.stages]
        kept = np.sort(np.argsort(sizes, kind="stable")[-most_stages:])
        return replace(self, stages=[self.stages[i] for i in kept])


def is_linear(element: Any) -> bool:
    """Tell whether an element is linear; of a foreign one, by scikit-learn's convention."""
    if isinstance(getattr(element, "_ensemble", None), Ensemble):
        return element._ensemble.is_linear(element.elements_)
    return hasattr(element, "coef_")


def element_scores(index: int, element: Any, X: Any, shape: tuple[int, ...]) -> FloatArray:
    """Ask any fitted model for scores on the caller's own `X`, and check them against `shape`."""
    method = "decision_function" if hasattr(element, "decision_function") else "predict"
    name = f"the output of elements[{index}].{method}"
    try:
        scores = as_floats(name, getattr(element, method)(X), ndim=(1, 2))
    except NotFittedError:
        raise ValueError(f"elements[{index}] is not fitted; fit it first") from None
    by_output = scores.T if scores.ndim == 2 else scores[None]
    if by_output.shape != shape:
        raise ValueError(
            f"{name} has shape {scores.shape}, but there are {shape[1]} rows and {shape[0]} "
            "outputs; fit each element to the same targets as this model"
        )
    return by_output
