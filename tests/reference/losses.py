"""The pointwise losses as they are defined, in NumPy."""

import numpy as np
from scipy.special import expit


def values(loss, y, f):
    r = y - f
    match type(loss).__name__:
        case "Squared":
            return r**2 / 2
        case "Absolute":
            return abs(r)
        case "Huber":
            return np.where(abs(r) <= loss.delta, r**2 / 2, loss.delta * (abs(r) - loss.delta / 2))
        case "Quantile":
            return np.maximum(loss.q * r, (loss.q - 1) * r)
        case "Logistic":
            return np.logaddexp(0, f) - y * f


def gradients(loss, y, f):
    r = y - f
    match type(loss).__name__:
        case "Squared":
            return -r
        case "Absolute":
            return -np.sign(r)
        case "Huber":
            return -np.clip(r, -loss.delta, loss.delta)
        case "Quantile":
            return (1 - loss.q) * (r < 0) - loss.q * (r > 0)
        case "Logistic":
            return expit(f) - y
