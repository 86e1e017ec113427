"""The prepared training data, which a model shares with those adapted from it."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse

from objadapt._data.splits import hold_out
from objadapt._utils.parallel import Team
from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.boosting._weak import FeatureMatrix, WeakLearner
from objadapt.boosting.learners.settings import LearnerSettings


@dataclass(eq=False, repr=False)
class RowSet:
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
        """Copy the rows at `index`, which is sorted: the caller may reuse its arrays."""
        y, none = y.take(index, axis=1), np.empty((0, len(y), len(index)))
        if len(index) == len(weight):
            return cls(None, X.copy(), y, weight.copy(), none)
        return cls(index, X[index], y, weight[index], none)

    def with_elements(self, scores: FloatArray) -> Self:
        """Return these rows with their part of `scores`, which covers all of the caller's."""
        return replace(self, elements=scores if self.index is None else scores.take(self.index, 2))


@dataclass(eq=False, repr=False)
class TrainingSet:
    """The rows to fit, a learner prepared for them, and any rows held out for early stopping."""

    rows: RowSet
    held_out: RowSet | None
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
            kept, held = hold_out(len(index), n_held_out, np.random.default_rng(seed))
            index, held_out = index[kept], RowSet.pick(X, y, weight, index[held])
        rows = RowSet.pick(X, y, weight, index)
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
        as_sparse = sparse.issparse(mine.X) or sparse.issparse(theirs.X)
        has_rows = _row_bytes(theirs.X, as_sparse) <= _row_bytes(mine.X, as_sparse)
        return has_rows and bool(np.isin(theirs.y[0], mine.y[0]).all())

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self  # it never changes


def _row_bytes(X: FeatureMatrix, as_sparse: bool) -> set[bytes]:
    if not as_sparse:
        return set(map(np.ndarray.tobytes, X))
    X = sparse.csr_array(X, copy=True)
    X.eliminate_zeros()
    entries = np.column_stack([X.indices, X.data])
    return {entries[start:stop].tobytes() for start, stop in pairwise(X.indptr.tolist())}
