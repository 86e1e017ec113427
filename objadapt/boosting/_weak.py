"""What boosting asks of a weak learner and of its hypotheses.

Throughout this package, targets, scores and residuals have shape (n_outputs, n_rows), so that each
output is contiguous. Features are a C-ordered float64 array or a canonical CSR array.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from objadapt._utils.parallel import Team
from objadapt._utils.validation import FloatArray

FeatureMatrix: TypeAlias = Any


class Hypothesis(Protocol):
    """A fitted function of the features. It never changes, so models can share it."""

    def scores(self, X: FeatureMatrix, team: Team) -> FloatArray:
        """Return its values on checked features."""

    def scaled(self, factors: FloatArray) -> Self:
        """Return it multiplied by a column of factors, one for each output."""

    @classmethod
    def total(cls, terms: Sequence[Self]) -> Self:
        """Return the sum of `terms` as one hypothesis."""


class WeakFit(NamedTuple):
    """A hypothesis and its values: on the training rows or, for a tree, in its leaves.

    A tree also gives each row's `leaf`, and its `scaled` takes a factor for each output and leaf.
    """

    hypothesis: Hypothesis
    values: FloatArray
    leaf: NDArray[np.int32] | None = None

    def on_rows(self) -> FloatArray:
        """Return the values on the training rows."""
        return self.values if self.leaf is None else self.values.take(self.leaf, axis=1)


class WeakLearner(Protocol):
    """Prepared training features. `fit` changes nothing, so models and threads can share it."""

    def fit(self, residual: FloatArray, rng: np.random.Generator, team: Team) -> WeakFit:
        """Fit `residual` by weighted least squares."""


def slices(length: int, size: float) -> list[slice]:
    """Cut ``range(length)`` into pieces of work, between which Ctrl-C is answered."""
    step = max(int(size), 1)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
