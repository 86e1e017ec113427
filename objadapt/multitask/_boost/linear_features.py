"""The columns of the linear part. The trees see all the columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, IndexArray

_MOST_COLUMNS = 32  # each task's solve costs their cube
_MOST_VALUES = 5e6  # in the tasks' Gram matrices
_FEW_LEVELS = 12
_SAMPLE = 50_000


@storable("BoostedLinearFeatures")
@dataclass(eq=False)
class LinearFeatures:
    """Standardised numbers, and then a flag for each of `codes` in its `flagged` column."""

    numbers: IndexArray
    mean: FloatArray  # which NaN counts as
    spread: FloatArray
    limits: FloatArray  # the lowest and the highest value, which the infinities count as
    flagged: IndexArray
    codes: FloatArray

    @classmethod
    def choose(cls, X: FloatArray, categorical: Sequence[int], y: FloatArray, n_tasks: int) -> Self:
        """Keep the columns that are most correlated with the rows of `y`, as many as is cheap."""
        step = len(X) // _SAMPLE + 1
        X, y = X[::step], np.ma.masked_invalid(y[:, ::step])
        numbers = np.setdiff1d(np.arange(X.shape[1]), np.array(categorical, np.intp))
        values = np.ma.masked_invalid(X[:, numbers])
        mean, spread, *limits = (
            measure(axis=0).filled(0)
            for measure in (values.mean, values.std, values.min, values.max)
        )
        levels = {j: np.unique(X[~np.isnan(X[:, j]), j]) for j in categorical}
        flags = [
            (j, c) for j, v in levels.items() if len(v) <= _FEW_LEVELS for c in v[len(v) < 3 :]
        ]
        flagged, codes = np.array(flags, float).reshape(-1, 2).T
        every = cls(numbers, mean, spread, np.array(limits), flagged.astype(np.intp), codes)
        every = every._only(np.r_[spread > 1e-12 * np.abs(mean), np.ones(len(codes), bool)])
        Z = every(X)[:, : len(every.numbers) + len(codes)]
        y = ((y - y.mean(axis=1)[:, None]) / y.std(axis=1)[:, None]).filled(0)
        merit = np.square(y @ Z).sum(axis=0) / (Z.var(axis=0) + 1e-300)
        most = int(np.clip((_MOST_VALUES / n_tasks) ** 0.5, 1, _MOST_COLUMNS))
        return every._only(np.argsort(np.argsort(-merit, kind="stable")) < most)

    def _only(self, kept: np.ndarray) -> Self:
        a, b = np.split(kept, [len(self.numbers)])
        numbers = self.numbers[a], self.mean[a], self.spread[a], self.limits[:, a]
        return type(self)(*numbers, self.flagged[b], self.codes[b])

    def __call__(self, X: FloatArray) -> FloatArray:
        values = X.take(self.numbers, axis=1)
        if not np.isfinite(values).all():
            values = np.where(np.isinf(values), values.clip(*self.limits), values)
            values = np.where(np.isnan(values), self.mean, values)
        flags = X.take(self.flagged, axis=1) == self.codes
        Z = np.hstack([(values - self.mean) / self.spread, flags])
        return Z if Z.shape[1] else np.zeros((len(X), 1))
