"""Thresholds that turn scores into labels, fitted for one of the four label measures."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from objadapt._core import cuts
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray
from objadapt.metrics._inputs import Codes

LABEL_MEASURES = ("micro_f1", "macro_f1", "instance_f1", "hamming_loss")


@storable("Thresholds")
@dataclass(eq=False)
class Thresholds:
    """Label l is predicted where its score exceeds ``by_label[l] + by_row · (top, mean)``.

    `top` and `mean` are the highest and the mean score of the row.
    """

    by_label: FloatArray
    by_row: FloatArray

    def apply(self, scores: FloatArray) -> NDArray[np.int64]:
        """Return the 0/1 labels for a (rows, labels) array of scores."""
        if self.by_row.any():
            scores = scores - (_row_features(scores) @ self.by_row)[:, None]
        return (scores > self.by_label).astype(np.int64)


def fit_thresholds(
    measure: str, scores: FloatArray, codes: Codes, weights: FloatArray | None = None
) -> Thresholds:
    """Fit thresholds for `measure` to (rows, labels) scores, their targets and positive weights."""
    n_labels = scores.shape[1]
    spread = None if weights is None else np.repeat(weights, n_labels)
    above, below, hits, alarms = cuts.curve(codes.ravel(), np.ravel(scores), spread)
    best = (
        hits - alarms if measure == "hamming_loss" else hits / (hits + alarms + hits[-1] + 1e-300)
    ).argmax()
    return Thresholds(np.full(n_labels, below[best]), np.zeros(2))


def _row_features(scores: FloatArray) -> FloatArray:
    return np.column_stack([scores.max(axis=1), scores.mean(axis=1)])
