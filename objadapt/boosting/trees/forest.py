"""Fitted trees, as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from objadapt._core.trees.tree_predict import Predictor
from objadapt._utils.parallel import Team
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray
from objadapt.boosting._weak import FeatureMatrix, slices

_SLICE = 2**19  # rows times trees in one call of the kernel, and values made dense at a time
_NO_SUBSETS = np.empty((0, 32), np.uint8)
# Packing the trees takes longer than a few rows do. Kept here, it stays out of pickles and files.
_PACKED: WeakKeyDictionary["Forest", tuple[int, Predictor]] = WeakKeyDictionary()


@storable("Forest")
@dataclass(eq=False, repr=False)
class Forest:
    """A sum of trees, laid out as `Predictor` describes; `values` is (n_leaves, n_outputs)."""

    roots: NDArray[np.int32]
    feature: NDArray[np.int32]
    threshold: FloatArray
    nan_left: NDArray[np.uint8]
    child: NDArray[np.int32]
    values: FloatArray
    subsets: NDArray[np.uint8] | None = None

    def scores(self, X: FeatureMatrix, team: Team) -> FloatArray:
        """Return the sum of the trees on `X`."""
        if is_sparse := sparse.issparse(X):  # keep only the columns that some tree reads
            # The cast refuses floats from a damaged file: a NaN index would crash SciPy.
            used = np.unique(self.feature.clip(min=0)).astype(np.intp, casting="safe")
            X = X[:, used]
            feature = np.where(self.feature < 0, -1, used.searchsorted(self.feature))
            predictor = self._pack(feature.astype(np.int32), len(used))
        else:
            predictor = self._packed(X.shape[1])
        out = np.zeros((X.shape[0], self.values.shape[1]))
        team.map(
            lambda rows: predictor.add(X[rows].toarray() if is_sparse else X[rows], out[rows]),
            slices(len(out), _whole_blocks(_SLICE / max(len(self.roots), X.shape[1]))),
        )
        return out.T

    def _packed(self, n_features: int) -> Predictor:
        known = _PACKED.get(self)
        if known is None or known[0] != n_features:
            known = _PACKED[self] = n_features, self._pack(self.feature, n_features)
        return known[1]

    def _pack(self, feature: NDArray[np.int32], n_features: int) -> Predictor:
        nodes = feature, self.threshold, self.nan_left, self.child
        subsets = _NO_SUBSETS if self.subsets is None else self.subsets
        return Predictor(self.roots, *nodes, self.values, subsets, n_features)

    def with_values(self, values: FloatArray) -> Self:
        """Return the same trees with other leaves."""
        nodes = self.feature, self.threshold, self.nan_left, self.child
        return type(self)(self.roots, *nodes, np.ascontiguousarray(values), self.subsets)

    def scaled(self, factors: FloatArray) -> Self:
        """Multiply the leaves by `factors`, of shape (n_outputs, 1) or (n_outputs, n_leaves)."""
        return self.with_values(self.values * factors.T)

    @classmethod
    def total(cls, terms: Sequence[Self]) -> Self:
        """Return the trees of all the `terms` as one forest."""
        roots, child, n_nodes, n_leaves = [], [], 0, 0
        for term in terms:
            roots.append(term.roots + n_nodes)
            child.append(term.child + np.where(term.feature < 0, n_leaves, n_nodes))
            n_nodes, n_leaves = n_nodes + len(term.feature), n_leaves + len(term.values)
        return cls(
            roots=np.concatenate(roots, dtype=np.int32),
            feature=np.concatenate([term.feature for term in terms]),
            threshold=np.concatenate([term.threshold for term in terms]),
            nan_left=np.concatenate([term.nan_left for term in terms]),
            child=np.concatenate(child, dtype=np.int32),
            values=np.concatenate([term.values for term in terms]),
            subsets=np.concatenate(
                [_NO_SUBSETS, *(t.subsets for t in terms if t.subsets is not None)]
            ),
        )


def _whole_blocks(n_rows: float) -> float:
    """Round to the 256 rows that the kernel sweeps at a time, unless even 32 are too many."""
    return n_rows if n_rows < 32 else -(-n_rows // 256) * 256
