"""MarginRanker's terms pair by pair. Each returns its value, gradient and Hessian's diagonal."""

import numpy as np
from scipy.special import logsumexp


def _zeros(F):
    return 0.0, np.zeros(F.shape), np.zeros(F.shape)


def _positives(Y, row_weight):
    """Each positive entry, with its row's weight over the row's number of positives."""
    for i, p in np.argwhere(Y == 1):
        yield i, p, row_weight[i] / (Y[i] == 1).sum()


def labelwise(Y, F, row_weight):
    value, gradient, curvature = _zeros(F)
    for i, p, share in _positives(Y, row_weight):
        rivals = Y[i] == 0
        hinge, c = np.maximum(0, 1 - F[i, p] + F[i, rivals]), share / max(rivals.sum(), 1)
        value += c * (hinge**2).sum() / 2
        for total, part, sign in (gradient, c * hinge, -1), (curvature, c * (hinge > 0), 1):
            total[i, rivals] += part
            total[i, p] += sign * part.sum()
    return value, gradient, curvature


def instancewise(Y, F, row_weight):
    value, gradient, curvature = _zeros(F)
    for i, p, share in _positives(Y, row_weight):
        rivals = (Y[:, p] == 0) & (row_weight > 0)
        hinge = np.maximum(0, 1 - F[i, p] + F[rivals, p])
        c = share * row_weight[rivals] / row_weight[rivals].sum()
        value += (c * hinge**2).sum() / 2
        for total, part, sign in (gradient, c * hinge, -1), (curvature, c * (hinge > 0), 1):
            total[rivals, p] += part
            total[i, p] += sign * part.sum()
    return value, gradient, curvature


def top(Y, F, row_weight):
    value, gradient, curvature = _zeros(F)
    for i, p, share in _positives(Y, row_weight):
        field = np.append(p, np.flatnonzero(Y[i] == 0))
        normaliser = logsumexp(F[i, field])
        chance = np.exp(F[i, field] - normaliser)
        value += share * (normaliser - F[i, p])
        gradient[i, field] += share * (chance - (field == p))
        curvature[i, field] += share * chance * (1 - chance)
    return value, gradient, curvature


def squared(Y, F, row_weight):
    weight, error = row_weight[:, None] * ~np.isnan(Y), np.nan_to_num(F - Y)
    return (weight * error**2).sum() / 2, weight * error, weight


TERMS = labelwise, instancewise, top, squared


def objective(Phi, Y, weights, row_weight):
    """Return the function from the flattened W to the whole objective and its gradient."""
    cardinality = row_weight @ (Y == 1).sum(axis=1) / row_weight.sum()
    factors = np.divide(weights, (1, 1, 1, cardinality))

    def evaluate(flat):
        W = flat.reshape(Phi.shape[1], -1)
        parts = [term(Y, Phi @ W, row_weight) for term in TERMS]
        value = sum(c * part[0] for c, part in zip(factors, parts, strict=True))
        slopes = sum(c * part[1] for c, part in zip(factors, parts, strict=True))
        return flat @ flat / 2 + value, (W + Phi.T @ slopes).ravel()

    return evaluate
