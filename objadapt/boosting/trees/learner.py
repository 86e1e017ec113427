"""The tree learner: one histogram tree for all the outputs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from objadapt._core.trees.tree_growth import Grower
from objadapt._utils.parallel import Team
from objadapt._utils.validation import FloatArray
from objadapt.boosting._weak import FeatureMatrix, WeakFit
from objadapt.boosting.trees._binning import bin_features
from objadapt.boosting.trees.forest import Forest

_MOST_OUTPUTS = 63  # beyond these, the splits are chosen on a sketch of the outputs
_SKETCH = 23  # random projections; like 63, a multiple of 8 with the weight's own sum
_WORK_A_THREAD = 50_000  # additions at a tree's root; with fewer, meeting costs more than it saves
_VALUES_A_BIN = 16  # for each shard of the rows, or merging their histograms would not pay


class TreeLearner:
    """Depth-limited trees whose leaves hold the sum of their residuals over (weight + alpha)."""

    subsample = max_features = 1.0
    smoothing = 0.0
    withheld: Sequence[int] = ()  # features that no tree may split

    def __init__(
        self,
        X: FeatureMatrix,
        weight: FloatArray,
        team: Team,
        alpha: float,
        max_depth: int | None,
        min_samples_leaf: int,
        max_bins: int,
        categorical: Sequence[int] = (),
        subsample: float = 1.0,
        max_features: float = 1.0,
    ) -> None:
        self.weight, self.alpha = weight, alpha
        self.subsample, self.max_features = subsample, max_features
        self.max_depth = min(max_depth or len(weight), len(weight))
        # Weights count as repeats, but small ones, such as shares, must still fill a leaf.
        unit = min(weight.mean(), 1)
        self.min_weight = min_samples_leaf * unit * (1 - 1e-9)  # for rounding
        self.smoothing = (min_samples_leaf - 1) * unit / 2
        self.bins = bin_features(X, weight, self.min_weight, max_bins, categorical, team)
        self.values_a_row = getattr(X, "nnz", X.size) / len(weight)

    def fit(self, residual: FloatArray, rng: np.random.Generator, team: Team) -> WeakFit:
        """Grow a tree on `residual`."""
        return self.grow(residual, self.weight, rng, team)

    def grow(
        self,
        residual: FloatArray,
        weight: FloatArray,
        rng: np.random.Generator,
        team: Team,
        curvature: FloatArray | None = None,
    ) -> WeakFit:
        """Grow a tree on the rows with `weight`, and send all rows to their leaves.

        With each row's `curvature`, a leaf takes Newton's step.
        """
        d, min_weight = len(self.bins.columns), self.min_weight
        features = np.arange(d, dtype=np.intp)
        if self.max_features < 1:
            features = np.sort(rng.permutation(features)[: math.ceil(self.max_features * d)])
        if len(self.withheld):
            features = features[~np.isin(features, self.withheld, kind="table")]
        if self.subsample < 1:
            weight = weight * (rng.random(len(weight)) < self.subsample)
        if curvature is not None:
            min_weight *= max(curvature.mean(), 1e-300)
        target = residual
        if len(residual) > _MOST_OUTPUTS:
            # Random projections have the same gains in expectation, and far smaller histograms.
            target = rng.standard_normal((_SKETCH, len(residual))) @ residual
        grower, shared = team.kept((self, len(target)), lambda: self._grower(len(target), team))
        crew = team.crew() if shared else None
        arrays, leaf = grower.grow(target, weight, curvature, features, min_weight, crew)
        tree = Forest(np.zeros(1, np.int32), *arrays)
        fit = WeakFit(tree, tree.values.T, leaf)
        if target is residual:
            return fit
        return with_leaves_for(fit, residual, weight, self.alpha, curvature)

    def _grower(self, n_outputs: int, team: Team) -> tuple[Grower, bool]:
        """Return room to grow trees, and whether they are large enough for threads."""
        n, n_bins = len(self.weight), len(self.bins.edges)
        work = int((n * self.values_a_row + n_bins) * (1 + n_outputs // 2) / _WORK_A_THREAD)
        parts = min(team.n_threads, work) if work > 1 else 1
        shards = min(parts, int(n * self.values_a_row / n_bins / _VALUES_A_BIN))
        shards = shards if 2 * shards > parts else 1  # else each part counts its own features
        limits = self.max_depth, self.alpha, self.smoothing
        return Grower(self.bins, n, n_outputs, *limits, shards, parts), parts > 1


def with_leaves_for(
    fit: WeakFit, residual: FloatArray, weight: FloatArray, alpha: float, curvature: Any = None
) -> WeakFit:
    """Return the tree of `fit` with the leaves that it would have for `residual`."""
    n, n_leaves = len(weight), fit.values.shape[1]
    members = sparse.csc_array((weight, fit.leaf, np.arange(n + 1)), (n_leaves, n))
    mass = members @ (np.ones(n) if curvature is None else curvature) + alpha
    values = members @ residual.T / np.where(mass > 0, mass, 1)[:, None]
    tree: Any = fit.hypothesis
    return WeakFit(tree.with_values(values), values.T, fit.leaf)
