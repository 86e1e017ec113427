"""Plain NumPy twins of the masked and Gram kernels."""

import numpy as np


def masked_gradient(X, W, Y, mask, A=None, lam=0.0):
    residual = np.where(mask != 0, X @ W - Y, 0) * mask**2
    return 2 * X.T @ residual + 2 * lam * (W if A is None else W @ A)


def task_moments(X, y, weight):
    Z = np.column_stack([X, y])
    mean = weight @ Z / weight.sum()
    return weight.sum(), mean, (Z - mean).T * weight @ (Z - mean)
