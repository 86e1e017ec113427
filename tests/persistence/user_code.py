"""What a user might have written. The pickles in saved/ name this module, so it must not move."""

import numpy as np

import objadapt as oa


class LogCosh(oa.losses.PointwiseLoss):
    def __init__(self, scale=1.0):
        self.scale = scale

    def entry_values(self, y, f):
        return self.scale * (np.logaddexp(f - y, y - f) - np.log(2))

    def entry_gradients(self, y, f):
        return self.scale * np.tanh(f - y)


class Spread(oa.losses.Loss):
    """The variance of the errors."""

    def value(self, y, f, sample_weight=None):
        return float(np.var(f - y))

    def gradient(self, y, f, sample_weight=None):
        return 2 * (f - y - np.mean(f - y)) / np.size(y)


class Mean:
    """An element from another library."""

    def predict(self, X):
        return np.mean(X, axis=1)


def smaller_worst_error(y, a, b):
    return bool(np.abs(a - y).max() < np.abs(b - y).max())


def quadratic_kernel(a, b):
    return (1 + a @ b) ** 2
