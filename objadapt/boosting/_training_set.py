"""The prepared training data, which a model shares with those adapted from it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from objadapt._utils.parallel import Team
from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.boosting._weak import FeatureMatrix, WeakLearner
from objadapt.boosting.learners.settings import LearnerSettings


@dataclass(eq=False, repr=False)
class Rows:
    """Some of the caller's rows: those at `index`, or all if it is None.

    `elements` holds the elements' scores on them, with shape (n_elements, n_outputs, n_rows).
    """

    index: IndexArray | None
    X: FeatureMatrix
    y: FloatArray
    weight: FloatArray
    elements: FloatArray

    @classmethod
    def pick(cls, X: FeatureMatrix, y: FloatArray, weight: FloatArray, index: IndexArray) -> Self:
        """Take the rows at `index`, which is sorted. X is not copied if that is all of them."""
        y, none = y.take(index, axis=1), np.empty((0, len(y), len(index)))
        if len(index) == len(weight):
            return cls(None, X, y, weight.copy(), none)
        return cls(index, X[index], y, weight[index], none)

    def with_elements(self, scores: FloatArray) -> Self:
        """Return these rows with their part of `scores`, which covers all of the caller's."""
        return replace(self, elements=scores if self.index is None else scores.take(self.index, 2))


@dataclass(eq=False, repr=False)
class TrainingSet:
    """The rows to fit, a learner prepared for them, and any rows held out for early stopping."""

    rows: Rows
    held_out: Rows | None
    settings: LearnerSettings
    learner: WeakLearner

    @classmethod
    def prepare(
        cls,
        X: FeatureMatrix,
        y: FloatArray,
        weight: FloatArray,
        settings: LearnerSettings,
        held_out_share: float,
        seed: int,
        team: Team,
    ) -> Self:
        """Leave out the rows without weight, hold out a share of the rest, and prepare those."""
        index, held_out = np.flatnonzero(weight), None
        if held_out_share:
            if len(index) < 2:
                raise ValueError("early_stopping cannot hold out any of 1 sample; turn it off")
            n_held_out = min(max(round(held_out_share * len(index)), 1), len(index) - 1)
            shuffled = np.random.default_rng(seed).permutation(index)
            held_out = Rows.pick(X, y, weight, np.sort(shuffled[:n_held_out]))
            index = np.sort(shuffled[n_held_out:])
        rows = Rows.pick(X, y, weight, index)
        return cls(rows, held_out, settings, settings.prepare(rows.X, rows.weight, team))

    def with_elements(self, scores: FloatArray) -> Self:
        """Return the same data with the elements' `scores` on all of the caller's rows."""
        held_out = self.held_out and self.held_out.with_elements(scores)
        return replace(self, rows=self.rows.with_elements(scores), held_out=held_out)

    def with_settings(self, settings: LearnerSettings, team: Team) -> Self:
        """Return the same data, with a new learner if `settings` differ from this one's."""
        if settings == self.settings:
            return self
        learner = settings.prepare(self.rows.X, self.rows.weight, team)
        return replace(self, settings=settings, learner=learner)

    def extends(self, other: Self | None) -> bool:
        """Tell whether these are the rows of `other`, with the same features, and perhaps more.

        It is not so if, say, a pipeline's earlier steps were fitted again in between. Nor is it
        if rows are held out here, since a model of `other` may have seen them.
        """
        if other is None or self.held_out is not None:
            return False
        mine, theirs = self.rows, other.rows
        if (mine.X.shape[1], len(mine.y)) != (theirs.X.shape[1], len(theirs.y)):
            return False
        found = np.isin(_fingerprints(theirs.X), _fingerprints(mine.X))
        return bool(found.mean() > 0.99 and np.isin(theirs.y[0], mine.y[0]).all())

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self  # it never changes


def _fingerprints(X: FeatureMatrix) -> NDArray[np.float32]:
    """Return a number for each row, rounded so that the order of a sum seldom shows in it."""
    X = X.copy()
    np.nan_to_num(X.data if sparse.issparse(X) else X, copy=False)
    return np.frexp(X @ np.random.default_rng(0).random(X.shape[1]))[0].astype(np.float32)
