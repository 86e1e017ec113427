"""LIMO's steps on a whole matrix, for given pairs."""

import numpy as np


def descend(X, steps, start, labelwise, instancewise, decay, base=0.0, gain=1.0):
    """Return the last matrix and the mean over the steps."""
    W, total = start.copy(), np.zeros_like(start)
    for row, p, q, label, with_it, without_it in steps:
        F = base + gain * W
        if row >= 0 and F[q] @ X[row] > F[p] @ X[row] - 1:
            W[p] = (1 - decay) * W[p] + labelwise * X[row]
            W[q] = (1 - decay) * W[q] - labelwise * X[row]
        F = base + gain * W
        if label >= 0 and F[label] @ X[without_it] > F[label] @ X[with_it] - 1:
            W[label] = (1 - decay) * W[label] + instancewise * (X[with_it] - X[without_it])
        total += W
    return W, total / len(steps)


def hinge(X, Y, W, weights):
    """Return LIMO's weighted hinge loss, averaged over the pairs as they are drawn."""
    F = X @ W.T
    by_row = [
        np.maximum(1 - f[y == 1, None] + f[y == 0], 0).mean()
        for f, y in zip(F, Y, strict=True)
        if 0 in y and 1 in y
    ]
    by_label = [
        np.mean([np.maximum(1 - f[p] + F[Y[:, p] == 0, p], 0).mean() for p in np.flatnonzero(y)])
        for f, y in zip(F, Y, strict=True)
        if 1 in y
    ]
    return weights[0] * np.mean(by_row) + weights[1] * np.mean(by_label)
