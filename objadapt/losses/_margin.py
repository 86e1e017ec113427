"""The two ranking losses: a squared hinge on pairs of a positive and a negative entry."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from objadapt._core.rankers import margin as kernel
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray
from objadapt.losses._base import Loss, Traits


class _Margin(Loss):
    _traits = Traits(labels=True)

    @abstractmethod
    def _term(self, targets: kernel.Targets, scores: FloatArray, slopes: FloatArray) -> float:
        """Return the loss, and put its gradient in the zeroed `slopes`."""

    def value(self, y: ArrayLike, f: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the loss, averaged over the rows."""
        return self._evaluate(y, f, sample_weight)[0]

    def gradient(
        self, y: ArrayLike, f: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> FloatArray:
        """Return the derivative of `value` in `f`, with the shape of `f`."""
        return np.ascontiguousarray(self._evaluate(y, f, sample_weight)[1])

    def _evaluate(
        self, y: ArrayLike, f: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[float, FloatArray]:
        y, f, share = self._checked(y, f, sample_weight)
        labels = y.reshape(len(y), -1)
        targets = kernel.Targets(labels == 1, labels == 0, share)
        scores, slopes = np.zeros(targets.shape), np.zeros(targets.shape)
        scores[:, : labels.shape[1]] = f.reshape(labels.shape)
        value = self._term(targets, scores, slopes)
        return value, slopes[:, : labels.shape[1]].reshape(f.shape)


@storable("LabelwiseMargin")
class LabelwiseMargin(_Margin):
    """Ask each row's positive labels to score at least 1 above its negative labels.

    A row's loss is the mean of ½·max(0, 1 − f_p + f_q)² over its positive labels p and negative
    labels q, and 0 if it lacks either kind. It is a convex stand-in for the ranking loss.
    """

    def check_targets(self, y: FloatArray) -> None:
        """Raise ValueError unless `y` holds 0 and 1, in at least two columns."""
        if np.ndim(y) != 2 or y.shape[1] < 2:
            raise ValueError(
                f"y has shape {np.shape(y)}, but {self!r} compares the labels of a row; give one "
                "column a label, or use InstancewiseMargin() for a single label"
            )
        super().check_targets(y)

    def _term(self, targets: kernel.Targets, scores: FloatArray, slopes: FloatArray) -> float:
        values = np.empty(targets.n_blocks)
        kernel.row_terms(targets, 1.0, 0.0, 0.0, scores, slopes, None, values, 0, len(values))
        return float(values.sum())


@storable("InstancewiseMargin")
class InstancewiseMargin(_Margin):
    """Ask each label's positive rows to score at least 1 above its negative rows.

    Row i's loss is the mean of ½·max(0, 1 − f_ip + f_jp)² over its positive labels p and, for each,
    over the rows j that lack p. `sample_weight` weights both i and j. It is a convex stand-in for
    one minus the AUC of each label, and takes about linear time: the pairs are never formed.
    """

    def _term(self, targets: kernel.Targets, scores: FloatArray, slopes: FloatArray) -> float:
        values, curvature = np.zeros((2, scores.shape[1]))
        kernel.label_term(targets, 1.0, scores, slopes, curvature, values, 0, targets.n_labels)
        return float(values.sum())
