"""MarginRanker's fitted function from raw rows to scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from objadapt._core.rankers.margin import LANES
from objadapt._utils.parallel import Team
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, is_sparse
from objadapt.multilabel._design import DesignMatrix, to_stripes
from objadapt.multilabel._features import Features
from objadapt.multilabel._landmarks import Landmarks


class PreparedRows:
    """Checked raw rows as `features` makes them, for every scorer that shares those."""

    def __init__(self, features: Features, X: Any) -> None:
        self.features, self.rows = features, features.transform(X)
        (n_rows, n_columns), self.design = self.rows.shape, None
        if is_sparse(self.rows) and self.rows.nnz > 16 * n_columns:  # enough to pay for stripes
            self.design = DesignMatrix(
                self.rows, np.zeros(n_columns), np.empty((n_rows, 0)), np.float64
            )


@storable("RankerScorer")
@dataclass(eq=False)
class Scorer:
    """The preparation of the features, a linear map of them, and the kernel's part if any."""

    features: Features
    coef: FloatArray  # (prepared features, labels)
    intercept: FloatArray
    landmarks: Landmarks | None
    dual_coef: FloatArray  # (landmarks, labels)

    def __call__(self, prepared: PreparedRows, n_jobs: int | None) -> FloatArray:
        if prepared.design is None:
            scores = prepared.rows @ self.coef
            scores += self.intercept
        else:
            coef = to_stripes(self.coef, np.float64, self.intercept)
            scores = np.empty((prepared.design.n_rows, len(coef) * LANES))
            with Team(n_jobs) as team:
                prepared.design.forward(coef, scores, team)
            scores = np.ascontiguousarray(scores[:, : len(self.intercept)])
        if self.landmarks is not None:
            scores += self.landmarks.times(prepared.rows, self.dual_coef)
        return scores
