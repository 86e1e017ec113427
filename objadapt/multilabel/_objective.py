"""The data's part of MarginRanker's objective, as a function of the coefficients."""

from functools import partial

import numpy as np

from objadapt._core.rankers import margin
from objadapt._utils.parallel import Team
from objadapt._utils.validation import FloatArray
from objadapt.multilabel._design import AnyDesign, Array
from objadapt.multilabel._preconditioner import Preconditioner, Spectrum

_ENTRY_COST = 30  # of a pass over the terms, in multiply-adds a score


class MarginLoss:
    """The four terms of the scores ΦW, times `weights`: label-wise, instance-wise, top, squared.

    `scores` and `slopes` are buffers of the targets' shape. After `value`, they hold ΦW and the
    loss's gradient in it.
    """

    preconditioner: Preconditioner

    def __init__(
        self,
        design: AnyDesign,
        spectrum: Spectrum,
        targets: margin.Targets,
        weights: FloatArray,
        scores: Array,
        slopes: Array,
        team: Team,
    ) -> None:
        self._design, self._spectrum, self._targets = design, spectrum, targets
        self._weights, self._team = weights.tolist(), team
        self._scores, self._slopes = scores, slopes

    def value(self, coef: Array, *, refresh: bool) -> float:
        """Return the loss at `coef`. With `refresh`, fit `preconditioner` to its curvature."""
        labelwise, instancewise, top, squared = self._weights
        targets, arrays = self._targets, (self._scores, self._slopes)
        width, dtype, cost = targets.shape[1], coef.dtype, _ENTRY_COST * self._scores.size
        self._design.forward(coef, self._scores, self._team)

        by_block, by_label = np.empty(targets.n_blocks), np.zeros(width)
        row_bends = np.empty((targets.n_blocks, width), dtype) if refresh else None
        label_bends = np.zeros(width, dtype)
        rows = partial(
            margin.row_terms, targets, labelwise, top, squared, *arrays, row_bends, by_block
        )
        self._team.share(rows, targets.n_blocks, cost)
        if instancewise:
            self._add_label_term(instancewise, label_bends, by_label)

        value = float(by_block.sum() + by_label.sum())
        if row_bends is not None and np.isfinite(value):
            self.preconditioner = Preconditioner(
                self._spectrum, row_bends.sum(axis=0) + label_bends
            )
        return value

    def _add_label_term(self, weight: float, bends: Array, values: FloatArray) -> None:
        targets, n_labels = self._targets, self._targets.n_labels
        cost = _ENTRY_COST * len(self._scores) * n_labels

        def of_stripes(start: int, stop: int) -> None:
            labels = start * margin.LANES, min(stop * margin.LANES, n_labels)
            margin.label_term(targets, weight, self._scores, self._slopes, bends, values, *labels)

        def of_labels(start: int, stop: int) -> Array:
            slopes = np.zeros_like(self._slopes) if start else self._slopes
            margin.label_term(targets, weight, self._scores, slopes, bends, values, start, stop)
            return slopes

        if targets.n_stripes > 1:
            self._team.share(of_stripes, targets.n_stripes, cost)
        else:
            for slopes in self._team.share(of_labels, n_labels, cost)[1:]:
                self._slopes += slopes

    def gradient(self, out: Array) -> None:
        """Write the gradient at the coefficients that `value` saw last."""
        self._design.backward(self._slopes, out, self._team)
