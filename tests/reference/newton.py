"""Eq. 3 solved with SciPy alone, and DL²M written straight from the paper."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import brentq, nnls
from scipy.special import expit

BETA = 1 / (2 * (np.e + 1))


def newton_step(theta, grad, Z, radius=1.0, nonnegative=None):
    """Brent's method on the ball's multiplier, around SciPy's non-negative least squares."""
    n = len(theta)
    signed = np.broadcast_to(False if nonnegative is None else nonnegative, n)
    b = Z @ theta - grad
    order = np.argsort(signed, kind="stable")
    free = n - signed.sum()

    def minimiser(mu):
        # With the free coordinates first, the triangular factor separates the two kinds.
        R = cholesky((Z + mu * np.eye(n))[np.ix_(order, order)])
        c = solve_triangular(R, b[order], trans="T")
        if free < n:
            c[free:] = R[free:, free:] @ nnls(R[free:, free:], c[free:], maxiter=100 * n)[0]
        return solve_triangular(R, c)[np.argsort(order)]

    def excess(mu):
        return np.linalg.norm(minimiser(mu)) - radius

    if excess(0) <= 0:
        return minimiser(0)
    return minimiser(brentq(excess, 0, 2 * np.linalg.norm(b) / radius, xtol=1e-15, rtol=1e-15))


def arm_of(domain, weights):
    """Remark 3's point on the sphere, and the mask of its non-negative coordinates."""
    kind, k = type(domain).__name__, domain.k
    if kind in ("Sphere", "PositiveSphere", "Simplex"):
        return weights / np.linalg.norm(weights), np.full(k, kind != "Sphere")
    if kind == "ShiftedBall":
        u = weights / domain.radius - 1
    else:
        cube = 2 * domain.to_unit(weights) - 1
        u = cube * np.abs(cube).max() / (np.linalg.norm(cube) or 1)
    return np.append(u, np.sqrt(max(1 - u @ u, 0))), np.arange(k + 1) == k


class PaperDL2M:
    def __init__(self, domain, lam=1.0):
        n = len(arm_of(domain, domain.center)[0])
        self.domain, self.theta, self.Z = domain, np.zeros(n), lam * np.eye(n)

    def tell(self, a, b, outcome):
        (u, signed), (v, _) = arm_of(self.domain, a), arm_of(self.domain, b)
        x = u - v
        self.Z = self.Z + BETA / 2 * np.outer(x, x)
        answers = [outcome] if outcome else [1, -1]
        grad = np.mean([-r * x * expit(-r * x @ self.theta) for r in answers], axis=0)
        self.theta = newton_step(self.theta, grad, self.Z, nonnegative=signed)
