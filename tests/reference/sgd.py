"""Implicit SGD on the squared loss, on dense rows."""


def descend(coef, Z, targets, rows, rates, penalty):
    for i, rate in zip(rows, rates, strict=True):
        error = targets[:, [i]] - coef @ Z[[i]].T
        coef = (coef + rate * error * Z[i] / (1 + rate * Z[i] @ Z[i])) / (1 + rate * penalty)
    return coef
