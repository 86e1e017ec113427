"""The Gaussian process prior, and its posterior under normal sites, in plain NumPy."""

import numpy as np


def mean(sizes, x):
    return -(x**2) @ sizes[-x.shape[1] :]


def covariance(sizes, cap, level, x, y):
    k = x.shape[1]
    (slope, bend, own, reach, joint), wiggle = sizes[: 5 * k].reshape(5, k), sizes[5 * k]
    squares = np.minimum((x[:, None] - y) ** 2, cap)
    smooth = (1 + reach * squares) ** -2 @ own + wiggle * (1 + squares @ joint) ** -2
    return level + (x * slope) @ y.T + (x**2 * bend) @ (y**2).T + smooth


def gaps(pairs, n):
    """The matrix that turns the runs' values into what is observed; −1 stands for no run."""
    rows = np.eye(n + 1, n)
    return rows[pairs[:, 0]] - rows[pairs[:, 1]]


def conditioned(mean, covariance, D, tau, nu):
    gain = np.linalg.solve(D @ covariance @ D.T + np.diag(1 / tau), D @ covariance).T
    return mean + gain @ (nu / tau - D @ mean), covariance - gain @ D @ covariance
