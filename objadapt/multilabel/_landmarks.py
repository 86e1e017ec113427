"""MarginRanker's Gaussian kernel, as features."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, check_sparse_structure, is_sparse
from objadapt.multilabel._features import squared_lengths

_SPANNED = 1e-10  # the squared distance from the other landmarks' span that counts as none
_BLOCK = 2048  # rows whose kernel values are held at a time


@storable("RankerLandmarks")
@dataclass(eq=False)
class Landmarks:
    """Prepared rows at which the kernel exp(−2d²/mean d²) is anchored.

    Prepared rows have a total variance of 1, so mean d² is 2, and the linear kernel has this one's
    trace.
    """

    rows: Any

    @classmethod
    def draw(
        cls, rows: Any, weight: FloatArray, count: int, rng: np.random.Generator
    ) -> tuple[Self, FloatArray]:
        """Choose among all `rows`, which makes the kernel exact, or among `count` (Nyström).

        Also returns the triangular matrix that turns kernel values into features whose inner
        product is the kernel.
        """
        if rows.shape[0] > count:
            arrival = rng.exponential(size=len(weight)) / weight
            rows = rows[np.sort(np.argpartition(arrival, count)[:count])]
        # Pivoting leaves out the rows that others already span, such as repeated ones.
        root, order, rank, _ = lapack.dpstrf(cls(rows)._kernel(rows), tol=_SPANNED)
        return cls(rows[order[:rank] - 1]), lapack.dtrtri(np.triu(root[:rank, :rank]))[0]

    def times(self, rows: Any, matrix: FloatArray) -> FloatArray:
        """Return the kernel between prepared `rows` and the landmarks, times `matrix`."""
        if is_sparse(self.rows):
            check_sparse_structure("the model's landmarks", self.rows)
        result = np.empty((rows.shape[0], matrix.shape[1]))
        for start in range(0, len(result), _BLOCK):
            block = slice(start, start + _BLOCK)
            np.matmul(self._kernel(rows[block]), matrix, out=result[block])
        return result

    def _kernel(self, rows: Any) -> FloatArray:
        exponent = rows @ self.rows.T
        exponent = exponent.toarray() if is_sparse(exponent) else exponent
        exponent *= 2
        exponent -= squared_lengths(rows)[:, None]
        exponent -= squared_lengths(self.rows)
        return np.exp(np.minimum(exponent, 0, out=exponent), out=exponent)
