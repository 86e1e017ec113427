"""From a ranker's scores to log-odds, fitted on rows that it has not seen.

A ranker may shift a row's scores, or a label's, at no cost to its own losses. So the log-odds draw
on the row's top and mean score. Each label also gets an offset, a slope, and weights on the
leading components of all the scores. Those are shrunk, since most labels have few positives.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from objadapt._data.labels import MISSING, Codes
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray

_OFFSET_SD, _SLOPE_SD, _SHARED_SD = 0.7, 0.3, 10.0  # for scores of unit spread
_CROSS_SD = 0.85  # over the root of the number of labels, as a component's spread grows with it
# A model may hold its rows' mean score nearly constant. A free slope on that would be huge, and
# would magnify any difference between the models of the folds and the final one.
_SHARED_PRECISION = np.array([_SHARED_SD] * 3 + [1.0, 0.5]) ** -2.0
_COMPONENTS = 8
_MOST_ENTRIES = 1_000_000
_TINY, _TINY_SD = 40, 1.0  # such rows are judged by their own model, so the prior must hold it back
_MAX_STEPS, _REWEIGHED = 40, range(3, 6)


@storable("RankerCalibration")
@dataclass(eq=False)
class Calibration:
    """Label l has the log-odds ``slope[l] * score + offset[l] + by_row · (top, mean)``.

    To these is added ``scores @ components @ loadings``.
    """

    slope: FloatArray
    offset: FloatArray
    by_row: FloatArray
    components: FloatArray
    loadings: FloatArray

    def __call__(self, scores: FloatArray) -> FloatArray:
        logits = scores * self.slope
        logits += self.offset
        logits += (row_features(scores) @ self.by_row)[:, None]
        logits += scores @ self.components @ self.loadings
        return logits


def row_features(scores: FloatArray) -> FloatArray:
    """Return each row's highest and mean score."""
    return np.column_stack([scores.max(axis=1), scores.mean(axis=1)])


def calibrate(
    scores: FloatArray, codes: Codes, weights: FloatArray | None, all_codes: Codes
) -> Calibration:
    """Fit labels by Newton's method. `all_codes` of the training rows give the base rates."""
    rows = slice(None, None, scores.size // _MOST_ENTRIES + 1)
    scores, codes, n_labels = scores[rows], codes[rows], scores.shape[1]
    weight = (codes < MISSING) * (1.0 if weights is None else _relative(weights[rows])[:, None])
    unit = float((scores - scores.mean(axis=0)).std()) or 1.0
    centre, y = scores.mean(), codes == 1
    s, rest = (scores - centre) / unit, (row_features(scores) - centre) / unit * (n_labels > 1)
    base = np.log(((all_codes == 1).sum(axis=0) + 0.5) / ((all_codes == 0).sum(axis=0) + 0.5))
    middle, components = s.mean(axis=0), _leading_components(s)
    U = np.column_stack([np.ones(len(s)), (s - middle) @ components])
    pairs, r = (U[:, :, None] * U[:, None]).reshape(len(U), -1), U.shape[1]
    # A label's slope and weights on U are its own, plus `spread` times the first three shared ones.
    spread = np.zeros((n_labels, 1 + r, 3))
    spread[:, 0, 0], spread[:, 1, 1], spread[:, 1, 2] = 1, 1, base
    own_precision = (
        np.array([_SLOPE_SD, _OFFSET_SD, *[_CROSS_SD / n_labels**0.5] * (r - 1)]) ** -2.0
    )

    def evaluate(own: FloatArray, shared: FloatArray) -> tuple[float, FloatArray]:
        total = (own + spread @ shared[:3]).T
        z = s * total[0] + U @ total[1:] + (rest @ shared[3:])[:, None]
        tail = np.exp(-np.abs(z))
        loss = np.vdot(weight, np.log1p(tail) + np.maximum(z, 0) - y * z)
        prior = np.sum(own**2 @ own_precision) + shared**2 @ _SHARED_PRECISION
        return loss + prior / 2, np.where(z > 0, 1, tail) / (1 + tail)

    own, shared = np.zeros((n_labels, 1 + r)), np.array([0.5, 0, 1, 0, 0])
    value, p = evaluate(own, shared)
    for turn in range(_MAX_STEPS):
        g, h = weight * (p - y), weight * p * (1 - p)
        hs = h * s
        gradient = np.column_stack([np.einsum("il,il->l", g, s), g.T @ U])
        H = np.empty((n_labels, 1 + r, 1 + r))
        H[:, 0, 0], H[:, 1:, 1:] = np.einsum("il,il->l", hs, s), (h.T @ pairs).reshape(-1, r, r)
        H[:, 0, 1:] = H[:, 1:, 0] = hs.T @ U
        if turn in _REWEIGHED:  # by MacKay's rule: unrelated labels would only add noise
            variance = np.linalg.inv(H + np.diag(own_precision)).diagonal(axis1=1, axis2=2)[:, 2:]
            wanted = np.sum(1 - own_precision[2] * variance) / (np.sum(own[:, 2:] ** 2) + 1e-12)
            own_precision[2:] = np.clip(wanted, own_precision[2] / 4, own_precision[2] * 20)
            value = evaluate(own, shared)[0]
        with_rest = np.dstack([np.column_stack([hs.T @ f, h.T @ (U * f[:, None])]) for f in rest.T])
        B = np.concatenate([H @ spread, with_rest], axis=2)
        C = np.diag(_SHARED_PRECISION)
        C[:3] += np.einsum("lai,laj->ij", spread, B)
        C[3:, :3], C[3:, 3:] = C[:3, 3:].T, C[3:, 3:] + rest.T * h.sum(axis=1) @ rest
        g_shared = np.r_[np.einsum("lai,la->i", spread, gradient), g.sum(axis=1) @ rest]
        g_shared, g_own = g_shared + shared * _SHARED_PRECISION, gradient + own * own_precision
        solved = np.linalg.solve(H + np.diag(own_precision), np.dstack([B, g_own]))
        reduced = np.einsum("lai,laj->ij", B, solved)  # the labels' own parts are eliminated
        d_shared = np.linalg.solve(C - reduced[:, :5], g_shared - reduced[:, 5])
        d_own = solved[..., 5] - solved[..., :5] @ d_shared
        if (
            turn > _REWEIGHED[-1]
            and g_shared @ d_shared + np.vdot(g_own, d_own) < 1e-4 * value + 1e-3
        ):
            break
        for step in 0.5 ** np.arange(20):
            tried = evaluate(own - step * d_own, shared - step * d_shared)
            if tried[0] <= value + 1e-9 * abs(value):
                break
        own, shared, (value, p) = own - step * d_own, shared - step * d_shared, tried
    total, by_row = (own + spread @ shared[:3]).T, shared[3:] * (n_labels > 1) / unit
    slope, loadings = total[0] / unit, total[2:] / unit
    offset = total[1] - centre * (slope + by_row.sum())
    offset -= (centre + unit * middle) @ components @ loadings
    return Calibration(slope, offset, by_row, components, loadings)


def _leading_components(scores: FloatArray) -> FloatArray:
    scores = scores - scores.mean(axis=0)
    if scores.shape[1] <= _COMPONENTS:
        return np.eye(scores.shape[1])
    basis = scores[:: len(scores) // _COMPONENTS + 1].T
    for _ in range(3):  # they need not be exact
        basis = np.linalg.qr(scores.T @ (scores @ basis))[0]
    return basis


def calibrate_classes(
    scores: FloatArray, one_hot: Codes, weights: FloatArray | None
) -> Calibration:
    """Fit only the temperature of a softmax, so that the likeliest class has the top score."""
    weight, precision = np.ones(len(scores)) if weights is None else weights, _TINY_SD**-2
    if not is_tiny(weight):
        weight, precision = _relative(weight), _SHARED_SD**-2
    gaps = scores - scores.max(axis=1, keepdims=True)
    unit = float(-np.average(gaps.mean(axis=1), weights=weight)) or 1.0
    gaps, slope = gaps / unit, 0.1
    truth = np.einsum("il,il->i", gaps, one_hot)
    for _ in range(_MAX_STEPS):  # the curvature falls as the slope grows, so no step overshoots
        p = special.softmax(slope * gaps.T, axis=0).T
        mean = np.einsum("il,il->i", p, gaps)
        curvature = weight @ (np.einsum("il,il,il->i", p, gaps, gaps) - mean**2) + precision
        step = (weight @ (truth - mean) - slope * precision) / curvature
        slope = max(slope + step, slope / 4)
        if abs(step) < 1e-2 * slope:
            break
    none = np.zeros((gaps.shape[1], 0))
    return Calibration(
        np.full(len(none), slope / unit), np.zeros(len(none)), np.zeros(2), none, none.T
    )


def is_tiny(weight: FloatArray) -> bool:
    """Tell whether rows of these weights are too few to hold any out."""
    return bool(max(len(weight), weight.sum()) < _TINY)


def _relative(weights: FloatArray) -> FloatArray:
    weights = weights / weights.max()
    return weights / weights.mean()
