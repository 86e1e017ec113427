"""What every solver offers, so that a learned coupling or a search can drive any of them."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.multitask._data import Data, Solution
from objadapt.multitask._moments import Moments
from objadapt.multitask._penalties import Penalty


class System(ABC):
    """A data term, ready to be minimised together with any penalty alpha Tr(W A Wᵀ).

    `centre` gives each task a free intercept.
    """

    def __init__(self, source: Data | Moments, centre: bool) -> None:
        self.source, self.centre = source, centre

    @abstractmethod
    def solve(self, penalty: Penalty, alpha: float, start: Solution | None = None) -> Solution:
        """Return the minimiser. An iterative method begins at `start`."""

    def loss(self, solution: Solution) -> float:
        """Return the data term."""
        return self.source.squared_error(solution)

    def solve_in_metric(
        self, penalty: Penalty, alpha: float, metric: Penalty, start: Solution | None = None
    ) -> Solution:
        """Minimise with the penalty alpha Tr(D W A Wᵀ), where `metric` is the d x d matrix D."""
        assert isinstance(self.source, Data)
        root = np.sqrt(metric.eigenvalues)[:, None]
        whiten = metric.unrotate(np.diagflat(1 / root))  # D is the identity for X @ whiten
        if start is not None:
            start = start._replace(coef=(root * metric.rotate(start.coef.T)).T)
        system = type(self)(replace(self.source, X=self.source.X @ whiten), self.centre)
        coef, intercept = system.solve(penalty, alpha, start)
        return Solution(coef @ whiten.T, intercept)

    def lowered(self, coef: FloatArray) -> FloatArray:
        """Return the array whose plain products with `coef` are those of the tasks' functions."""
        source = self.source
        return coef @ source.X if isinstance(source, Data) and source.is_kernel else coef


def with_intercept(source: Data | Moments, coef: FloatArray, centre: bool) -> Solution:
    """Complete `coef` with the best intercepts, or with zeros."""
    if not centre:
        return Solution(coef, np.zeros(len(coef)))
    if isinstance(source, Moments):
        return Solution(coef, source.y_mean - np.sum(source.x_mean * coef, axis=1))
    return Solution(coef, source.task_means(source.y - source.sample(coef)))
