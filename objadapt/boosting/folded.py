"""Newton boosting on several folds in step. It stops by itself, and scores rows out of fold.

A lane is one model in the making: one for each fold, and a last one for all the rows. The lanes
share the binned features, since a held-out row just has weight 0 and rides along. The result is a
mean of the lanes, half of it the last, which does better than either the folds or a refit alone.
"""

from collections.abc import Sequence
from copy import copy
from typing import Any, Protocol, Self

import numpy as np

from objadapt._core.trees.rounds import add_leaves
from objadapt._data.splits import Split
from objadapt._utils.parallel import Team
from objadapt._utils.validation import FloatArray
from objadapt.boosting._mixing import best_mix, shift_to_best
from objadapt.boosting._objective import FINE, WeightedLoss
from objadapt.boosting.trees.forest import Forest
from objadapt.boosting.trees.learner import TreeLearner
from objadapt.losses import Loss
from objadapt.losses.traits import traits, working_curvature

_BLOCK = 10  # rounds between two looks at the held-out rows
_PATIENCE = 2  # blocks without progress, and one more for every ten that have passed
_LEAST_GAIN = 5e-4  # of the held-out loss, for a block to count as progress
_LONGEST_STEP = 0.5  # of a leaf under a link, where Newton's step can be huge
_MANY_LEVELS = 12  # with more, some subset of a column's categories always seems to gain
_WIDE = 50  # features, from which 63 bins do as well as 255


def styles_of_tree(
    X: FloatArray, weight: FloatArray, categorical: list[int], depths: Sequence[int], team: Team
) -> list[TreeLearner]:
    """Return a learner for each depth, without and with the columns of many categories."""
    d = X.shape[1]
    first = TreeLearner(X, weight, team, 1.0, 1, 2, 255 if d < _WIDE else 63, categorical)
    many = [j for j in categorical if np.fmax.reduce(X[:, j], initial=0) >= _MANY_LEVELS]
    styles = []
    for depth in depths:
        for withheld in [many, []] if 0 < len(many) < d else [[]]:
            styles.append(style := copy(first))
            style.max_depth, style.withheld = min(depth, len(X)), withheld
            style.max_features = min(1.0, 30 / d)
            if depth > 4:  # deep trees gain from differing
                style.subsample, style.max_features = 0.8, min(0.7, 20 / d)
    return styles


class Part(Protocol):
    """Another term of the model, which is fitted again as the trees grow. It never changes."""

    def refitted(self, run: "FoldedTrees") -> "Part":
        """Return the term that suits the trees now, and bring ``run.F`` up to date."""


class FoldedTrees:
    """The state of a run. `F` has each lane's scores, of shape (n_lanes, n_outputs, n_rows)."""

    def __init__(
        self,
        styles: list[TreeLearner],
        losses: Sequence[Loss],
        weights: FloatArray,
        y: FloatArray,
        splits: list[Split],
        rng: np.random.Generator,
    ) -> None:
        self.styles, self.y, self.rng = styles, np.ascontiguousarray(y), rng
        self.weight, self.folds = styles[0].weight, [test for _, test in splits]
        self.rows = np.concatenate(self.folds)
        self.lanes = [self.weight * np.bincount(rows, minlength=y.shape[1]) for rows, _ in splits]
        self.shares = np.full(len(splits), 1 / len(splits))
        if min(len(train) for train, _ in splits) < 0.85 * y.shape[1]:  # else it would add nothing
            self.lanes.append(self.weight)
            self.shares = np.append(self.shares / 2, 0.5)
        self._judge_by(losses, weights)
        self.level = best_mix(self.objective, np.empty((0, *y.shape)), None)[1]
        self.F = np.zeros((len(self.lanes), *y.shape)) + self.level
        self.trees: list[Forest] = []
        self.part: Any = None

    def _judge_by(self, losses: Sequence[Loss], weights: FloatArray) -> None:
        self.objective = WeightedLoss(losses, weights, self.y, self.weight, len(self.y) == 1)
        self._held_out = self.objective.reordered(self.rows)
        self._held_out.total_weight = float(self.weight[self.rows].sum())
        self._has_link = any(traits(loss).link for loss, _ in self.objective.active)
        self._merit: Any = 0.0
        self._blocks_to_trial, self.curve = 0, list[float]()

    def fork(self, losses: Sequence[Loss], weights: FloatArray) -> Self:
        """Return a run that goes on from here under another objective."""
        other = copy(self)
        other.trees = list(self.trees)
        other.rng = np.random.default_rng(len(self.trees))
        other._judge_by(losses, weights)
        shift = shift_to_best(other._held_out, self.out_of_fold(), FINE)
        other.F, other.level = other.F + shift, self.level + shift
        return other

    @property
    def n_rounds(self) -> int:
        """The trees of each lane."""
        return len(self.trees) // len(self.lanes)

    def out_of_fold(self) -> FloatArray:
        """Return the scores of `rows`, each from the lane that has not seen it."""
        return np.hstack([F[:, rows] for F, rows in zip(self.F, self.folds, strict=False)])

    def forest(self) -> Forest | None:
        """Return the mean of the lanes' trees."""
        if not self.trees:
            return None
        leaves = [len(tree.values) for tree in self.trees]
        return Forest.total(self.trees).scaled(
            np.tile(self.shares, self.n_rounds).repeat(leaves)[None]
        )

    def newton(self, F: FloatArray) -> tuple[FloatArray, FloatArray | None]:
        """Return the residual and the rows' curvatures, on the scale at which these average 1."""
        residual, active = self.objective.residual(F), self.objective.active
        h: Any = sum(w * working_curvature(loss, self.y, F) for loss, w in active)
        if isinstance(h, float):
            return residual if h == 1 else residual / h, None
        h = h.mean(axis=0) if len(h) > 1 else h[0]
        mean = h.mean() or 1.0
        return residual / mean, np.maximum(h / mean, 1e-9)

    def boost(self, rate: float, most: int, team: Team, bar: Any) -> Self:
        """Add at most `most` rounds, and keep as many as the held-out rows favour."""
        first, due, stalled = self.n_rounds, 0.0, 0
        while True:
            done = self.n_rounds - first
            if self.part is not None and done >= due:
                self.part, due = self.part.refitted(self), 1.4 * done
            value, least = self._held_out.value(self.out_of_fold()), min(self.curve, default=np.inf)
            stalled = 0 if value < least - _LEAST_GAIN * abs(value) else stalled + 1
            self.curve.append(value)
            if value < least:
                best = self.F.copy(), len(self.trees), self.part, len(self.curve)
            if done >= most or stalled >= _PATIENCE + done // (10 * _BLOCK):
                break
            self._block(rate, count := min(_BLOCK, most - done), team)
            bar.update(count)
        self.F, count, self.part, looks = best
        del self.trees[count:], self.curve[looks:]
        return self

    def _block(self, rate: float, count: int, team: Team) -> None:
        """Now and then try each style for a round. Go on with the one that has gained most."""
        if 1 < len(self.styles) <= count and self._blocks_to_trial <= 0:
            values = [self.curve[-1]]
            for style in self.styles:
                self._round(style, rate, team)
                values.append(self._held_out.value(self.out_of_fold()))
            gains = -np.diff(values)
            self._merit = self._merit / 2 + (gains - gains.max()) / (np.ptp(gains) or 1)
            count, self._blocks_to_trial = count - len(gains), 1 + self.n_rounds // (10 * _BLOCK)
        self._blocks_to_trial -= 1
        for _ in range(count):
            self._round(self.styles[int(np.argmax(self._merit))], rate, team)

    def _round(self, style: TreeLearner, rate: float, team: Team) -> None:
        for F, weight in zip(self.F, self.lanes, strict=True):
            residual, curvature = self.newton(F)
            fit: Any = style.grow(residual, weight, self.rng, team, curvature)
            values = fit.hypothesis.values
            values *= rate
            if self._has_link:
                values.clip(-_LONGEST_STEP, _LONGEST_STEP, out=values)
            add_leaves(F, np.ascontiguousarray(values.T), fit.leaf, None)
            self.trees.append(fit.hypothesis)
