"""Thresholds that turn scores into labels, fitted for one of the four label measures."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import lsq_linear

from objadapt._core.measures import cuts
from objadapt._data.labels import MISSING, Codes
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, check_choice
from objadapt.multilabel._calibration import Calibration, row_features

LABEL_MEASURES = ("micro_f1", "macro_f1", "instance_f1", "hamming_loss")

# For one label's cut: how fast trust in a cut falls with each standard error of F1 that it loses,
# and the spread of the prior on log(predicted positives / true positives).
_TRUST = 3.0
_PRIOR_SPREAD = 2.0


@storable("Thresholds")
@dataclass(eq=False)
class Thresholds:
    """Label l is predicted where its score exceeds ``by_label[l] + by_row · (top, mean)``.

    `top` and `mean` are the highest and the mean score of the row. With a `calibration`, the scores
    are first turned into log-odds.
    """

    by_label: FloatArray
    by_row: FloatArray
    calibration: Calibration | None = None

    def apply(self, scores: FloatArray) -> NDArray[np.int_]:
        """Return the 0/1 labels for a (rows, labels) array of scores."""
        if self.calibration is not None:
            scores = self.calibration(scores)
        if self.by_row.any():
            scores = scores - (row_features(scores) @ self.by_row)[:, None]
        return (scores > self.by_label).astype(int)


def fit_thresholds(
    measure: str, scores: FloatArray, codes: Codes, weights: FloatArray | None = None
) -> Thresholds:
    """Fit thresholds for `measure` to (rows, labels) scores, their targets and positive weights.

    Micro-F1 gets one threshold in all, macro-F1 one a label, and the other two one a row.
    """
    check_choice("threshold", measure, LABEL_MEASURES)
    if not np.isfinite(scores).all():
        raise ValueError("the scores are not finite; use smaller weights or features")
    if weights is not None:
        weights = np.maximum(weights / weights.max(), 1e-100)
        weights /= weights.mean()
    by_row = np.zeros(2)
    if measure == "macro_f1":
        columns = zip(scores.T, codes.T, strict=True)
        return Thresholds(np.array([_label_cut(*column, weights) for column in columns]), by_row)
    if measure == "micro_f1" or scores.shape[1] == 1:
        cut = _common_cut(measure, scores, codes, weights)
    else:
        cut, by_row = _row_cuts(measure, scores, codes, weights)
    return Thresholds(np.full(scores.shape[1], cut), by_row)


def _common_cut(
    measure: str, scores: FloatArray, codes: Codes, weights: FloatArray | None
) -> float:
    """Return the single cut with the fewest errors, or else with the best F1 of all entries."""
    spread = None if weights is None else np.repeat(weights, scores.shape[1])
    accepted, rejected, hits, alarms = cuts.curve(codes.ravel(), scores.ravel(), spread)
    if hits[-1] == 0:
        return np.inf
    value = hits - alarms if measure == "hamming_loss" else hits / (hits + alarms + hits[-1])
    best = value.argmax()
    return _between(accepted[best], rejected[best])


def _label_cut(scores: FloatArray, codes: Codes, weights: FloatArray | None) -> float:
    """Return a mean of one label's cuts, each counted by how plausibly it has the best F1.

    The cut that is best on a few positives is mostly noise. This mean is that cut if it makes no
    error, and approaches it as the positives grow in number.
    """
    rows = np.flatnonzero(codes < MISSING)
    rows = rows[np.argsort(scores[rows])[::-1]]
    positive, ranked = codes[rows], scores[rows]
    if positive.all() or not positive.any():
        return -np.inf if positive.any() else np.inf
    weight = np.ones(len(rows)) if weights is None else weights[rows]
    last = np.flatnonzero(np.append(ranked[:-1] > ranked[1:], True))  # of each run of equal scores
    hits, size = np.cumsum(weight * positive)[last], np.cumsum(weight)[last]
    f1 = 2 * hits / (size + hits[-1])
    best = f1.argmax()
    if best == len(last) - 1:
        return -np.inf
    if f1[best] > 1 - 1e-12:
        return _between(ranked[last[best]], ranked[last[best] + 1])

    error = np.sqrt(f1[best] * (1 - f1[best]) / hits[-1])
    log_prior = -0.5 * (np.log(size / hits[-1]) / _PRIOR_SPREAD) ** 2
    log_belief = _TRUST * (f1 - f1[best]) / error + log_prior
    belief = (np.exp(log_belief - log_belief.max()) * np.diff(size, prepend=0) / size)[:-1]
    middles = ranked[last[:-1]] / 2 + ranked[last[:-1] + 1] / 2
    return float(middles @ (belief / belief.sum())) if belief.any() else float(middles[best])


def _row_cuts(
    measure: str, scores: FloatArray, codes: Codes, weights: FloatArray | None
) -> tuple[float, FloatArray]:
    """Regress each row's best cut on its top and mean score, then find the best constant part.

    Return the constant and the two slopes. These are 0 if one cut for all rows does as well.
    """
    if not (codes == 1).any():
        return np.inf, np.zeros(2)
    weight = np.ones(len(scores)) if weights is None else weights
    head, gain, count = _row_outcomes(measure, scores, codes)
    rows, best = np.arange(len(head)), gain.argmax(axis=1)
    edges = np.column_stack([head[:, 0], head, head[:, -1]])
    ideal = edges[rows, best] / 2 + edges[rows, best + 1] / 2

    features = row_features(scores)
    slopes = _bounded_slopes(features, ideal, weight)
    gain, count = gain * weight[:, None], count * weight[:, None]
    flat_value, flat_cut = _best_shift(head, gain, count)
    value, cut = _best_shift(head - (features @ slopes)[:, None], gain, count)
    return (cut, slopes) if value > flat_value + 1e-12 else (flat_cut, np.zeros(2))


def _bounded_slopes(features: FloatArray, target: FloatArray, weight: FloatArray) -> FloatArray:
    """Return least-squares slopes from 0 to 1.

    A model may hold its rows' mean score nearly constant. A free slope on it would be huge, and
    would magnify any difference between the models of the folds and the final one.
    """
    table = np.column_stack([features, target])
    table = (table - np.average(table, axis=0, weights=weight)) * np.sqrt(weight)[:, None]
    table /= np.abs(table).max() or 1
    return lsq_linear(table[:, :-1], table[:, -1], bounds=(0, 1), method="bvls").x


def _row_outcomes(
    measure: str, scores: FloatArray, codes: Codes
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each row's highest scores, descending, and the outcome of predicting k = 0, 1, ...

    An outcome is what the row adds to the numerator and to the denominator of the measure.
    """
    n_positives = (codes == 1).sum(axis=1, keepdims=True)
    depth = max(n_positives.max() + 1, int(4 * n_positives.mean()) + 8)  # deeper cuts are useless
    if codes.max() == MISSING:  # these count for nothing, so they need not fill the head
        scores = np.where(codes == MISSING, scores.min(axis=1, keepdims=True), scores)
    order = np.argsort(scores, axis=1)[:, ::-1][:, :depth]
    ranked = np.take_along_axis(codes, order, axis=1)
    hits, size = (
        np.pad(np.cumsum(mask, axis=1, dtype=float), [(0, 0), (1, 0)])
        for mask in (ranked == 1, ranked < MISSING)
    )
    head = np.take_along_axis(scores, order, axis=1)
    if measure == "hamming_loss":
        return head, 2 * hits - size, np.ones_like(hits)
    return head, 2 * hits / np.maximum(size + n_positives, 1), np.minimum(size + n_positives, 1)


def _best_shift(head: FloatArray, gain: FloatArray, count: FloatArray) -> tuple[float, float]:
    """Return the largest ratio of total gain to total count that one cut reaches, and that cut."""
    order = np.argsort(head, axis=None)[::-1]
    edges = np.r_[np.inf, head.ravel()[order], -np.inf]
    gains, counts = (
        np.cumsum(np.r_[table[:, 0].sum(), np.diff(table).ravel()[order]])
        for table in (gain, count)
    )
    value = np.where(edges[:-1] > edges[1:], gains / counts, -np.inf)  # no cut parts equal scores
    best = value.argmax()
    return float(value[best]), _between(edges[best], edges[best + 1])


def _between(accepted: float, rejected: float) -> float:
    """Return a cut that `accepted` exceeds and `rejected` does not: halfway, if there is room."""
    if np.isinf(accepted):
        return float(rejected)
    middle = accepted / 2 + rejected / 2
    return float(middle if middle < accepted else rejected)
