"""The tree learner: one histogram tree for all the outputs."""

from typing import Any

import numpy as np

from objadapt._core.trees.tree_growth import PANEL, Grower
from objadapt._utils.parallel import Team
from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.boosting._weak import FeatureMatrix, Leaves, WeakFit
from objadapt.boosting.trees._binning import bin_features
from objadapt.boosting.trees._forest import Forest

_MOST_OUTPUTS = 63  # beyond these, the splits are chosen on a sketch of the outputs
_SKETCH = 23  # random projections; like 63, a multiple of 8 with the weight's own sum
_THREADS_FROM = 200_000  # additions in a scan; below that, waking a thread costs more
_SLICE = 200_000_000  # additions in one call of the kernel, at most


class TreeLearner:
    """Depth-limited trees whose leaves hold the sum of their residuals over (weight + alpha)."""

    def __init__(
        self,
        X: FeatureMatrix,
        weight: FloatArray,
        team: Team,
        alpha: float,
        max_depth: int | None,
        min_samples_leaf: int,
        max_bins: int,
    ) -> None:
        self.weight, self.alpha = weight, alpha
        self.max_depth = min(max_depth or len(weight), len(weight))
        # Weights count as repeats, but small ones, such as shares, must still fill a leaf.
        self.min_weight = min_samples_leaf * min(weight.mean(), 1) * (1 - 1e-9)  # for rounding
        self.bins = bin_features(X, weight, self.min_weight, max_bins, team)
        self.values_a_row = getattr(X, "nnz", X.size) / len(weight)

    def fit(self, residual: FloatArray, rng: np.random.Generator, team: Team) -> WeakFit:
        """Grow a tree on `residual`."""
        if len(residual) <= _MOST_OUTPUTS:
            return self._weak_fit(*self._grow(residual, team))
        # Random projections have the same gains in expectation, and far smaller histograms.
        sketch = rng.standard_normal((_SKETCH, len(residual))) @ residual
        nodes, _, order = self._grow(sketch, team)
        leaves = _leaves_in_row_order(nodes)
        weight, starts = self.weight[order], nodes[leaves, -1]
        sums = np.add.reduceat(residual.take(order, axis=1) * weight, starts, axis=1)
        values = np.zeros((len(nodes), len(residual)))
        values[leaves] = (sums / (np.add.reduceat(weight, starts) + self.alpha)).T
        return self._weak_fit(nodes, values, order)

    def _grow(self, residual: FloatArray, team: Team) -> tuple[IndexArray, FloatArray, Any]:
        cost_a_row = self.values_a_row * (1 + len(residual) // 2)
        parts = self._parts(max(team.n_threads, int(cost_a_row * len(self.weight) / _SLICE)))
        each_part = range(len(parts) - 1)
        grower = Grower(
            self.bins, residual, self.weight, parts, self.max_depth, self.min_weight, self.alpha
        )
        while n_rows := grower.advance():
            if n_rows * cost_a_row >= _THREADS_FROM:
                team.map(grower.scan, each_part)
            else:
                for part in each_part:
                    grower.scan(part)
        return grower.result()

    def _parts(self, n_parts: int) -> IndexArray:
        """Share out the features in whole panels."""
        d = len(self.bins.columns)
        panels = -(-d // PANEL)
        n_parts = min(n_parts, panels)
        return np.append(np.arange(n_parts) * panels // n_parts * PANEL, d).astype(np.intp)

    def _weak_fit(self, nodes: IndexArray, values: FloatArray, order: IndexArray) -> WeakFit:
        feature, last_bin, nan_left, child, start = nodes.T
        is_leaf = feature < 0
        leaves = _leaves_in_row_order(nodes)
        child[leaves] = np.arange(len(leaves))
        tree = Forest(
            roots=np.zeros(1, np.int32),
            feature=np.where(is_leaf, -1, self.bins.columns[feature]).astype(np.int32),
            threshold=self.bins.edges[self.bins.offsets[feature] + last_bin],
            nan_left=nan_left.astype(np.uint8),
            child=child.astype(np.int32),
            values=values[leaves],
        )
        rows = Leaves(order.astype(np.intp), np.append(start[leaves], len(order)), tree.values.T)
        return WeakFit(tree, spread(rows.values, rows), rows)


def _leaves_in_row_order(nodes: IndexArray) -> IndexArray:
    (leaves,) = (nodes[:, 0] < 0).nonzero()
    return leaves[nodes[leaves, -1].argsort()]


def spread(values: FloatArray, leaves: Leaves) -> FloatArray:
    """Give each row the values, of shape (n_outputs, n_leaves), of its leaf."""
    leaf = np.empty_like(leaves.order)
    leaf[leaves.order] = np.arange(values.shape[1]).repeat(np.diff(leaves.starts))
    return values.take(leaf, axis=1)
