"""Intercepts that let a ranker without any choose among classes."""

import numpy as np
from scipy.optimize import minimize

from objadapt._data.labels import Codes
from objadapt._utils.validation import FloatArray

_RIDGE = 1e-6  # keeps the optimum finite if the classes are separable


def fit_offsets(scores: FloatArray, one_hot: Codes, weights: FloatArray | None) -> FloatArray:
    """Return the b for which softmax(a·(scores + b)) fits the classes best, over all a > 0."""
    share = np.ones(len(scores)) if weights is None else weights / weights.max()
    share /= share.sum()
    scores = scores - scores.mean(axis=1, keepdims=True)
    centre = share @ scores
    unit = np.abs(scores - centre).max() or 1.0
    z = (scores - centre) / unit

    def objective(point: FloatArray) -> tuple[float, FloatArray]:
        logits = point[0] * z + point[1:]
        logits -= logits.max(axis=1, keepdims=True)
        odds = np.exp(logits)
        total = odds.sum(axis=1)
        loss = share @ (np.log(total) - (logits * one_hot).sum(axis=1))
        residual = (odds / total[:, None] - one_hot) * share[:, None]
        gradient = np.r_[np.vdot(residual, z), residual.sum(axis=0)]
        return loss + _RIDGE * point @ point / 2, gradient + _RIDGE * point

    start = np.r_[1.0, np.zeros(len(centre))]
    bounds = [(1e-3, None)] + [(None, None)] * len(centre)
    point = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return unit * point[1:] / point[0] - centre
