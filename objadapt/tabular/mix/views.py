"""The encoded features as each element wants them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, IndexArray, is_sparse
from objadapt.datasets.encoding import Encoding

_MOST_TAGS = 50  # that trees split one by one
_MOST_COLUMNS, _MOST_SPARSE_COLUMNS = 2000, 300
_SPARSE = 0.15  # the share of non-zeros, under which many columns are words or the like
_MOST_CELLS = 1e8


def as_dense(X: Any) -> FloatArray:
    """Return `X` as an array."""
    return X.toarray() if is_sparse(X) else X


@storable("TableCompactView")
@dataclass(eq=False)
class Compact:
    """Few columns: the `plain` ones of the matrix, then a code for each of the one-hot `groups`."""

    plain: IndexArray
    groups: list[tuple[int, int]]

    @classmethod
    def of(cls, features: Encoding, X: Any) -> Self | None:
        """Leave out text and long lists of tags; None if the rest suits only a linear model."""
        plain, groups = list[int](), []
        for name, span in features.spans().items():
            kind, width = features.kind(name), span.stop - span.start
            if kind == "category" and width > 1:
                groups.append((span.start, span.stop))
            elif kind != "text" and (kind != "tags" or width <= _MOST_TAGS):
                plain += range(span.start, span.stop)
        width, sample = len(plain) + len(groups), X[:: X.shape[0] // 500 + 1]
        if not 0 < width <= min(_MOST_COLUMNS, _MOST_CELLS / X.shape[0]):
            return None
        if len(plain) > _MOST_SPARSE_COLUMNS and (sample[:, plain] != 0).mean() < _SPARSE:
            return None
        return cls(np.array(plain, np.intp), groups)

    @property
    def categorical(self) -> list[int]:
        """The columns that hold codes."""
        return list(range(len(self.plain), len(self.plain) + len(self.groups)))

    def __call__(self, X: Any) -> FloatArray:
        """Return these columns of encoded rows."""
        out = np.empty((X.shape[0], len(self.plain) + len(self.groups)))
        out[:, : len(self.plain)] = as_dense(X[:, np.asarray(self.plain, np.intp)])
        for j, (start, stop) in zip(self.categorical, self.groups, strict=True):
            codes = X[:, start:stop] @ np.arange(1.0, stop - start + 1)
            out[:, j] = np.where(codes > 0, codes, np.nan)
        return out
