"""Simulated judges: a hidden optimum, and noisy A/B answers about it."""

import numpy as np
from scipy.special import expit

import objadapt as oa


class Judge:
    """Prefers the arm with the smaller regret, with probability σ(sharpness × the difference).

    A share `careless` of the answers are coin flips, and differences under `tie` are ties.
    """

    def __init__(self, domain, regret, sharpness, seed, *, careless=0.0, tie=0.0, start=None):
        self.domain, self.regret, self.sharpness, self.start = domain, regret, sharpness, start
        self.careless, self.tie = careless, tie
        self.noise = np.random.default_rng([seed, domain.k, 7])

    def __call__(self, a, b):
        lead = self.regret(b) - self.regret(a)
        if abs(lead) < self.tie:
            return 0
        chance = self.careless / 2 + (1 - self.careless) * expit(self.sharpness * lead)
        return 1 if self.noise.random() < chance else -1


def linear(k, seed):
    direction = np.abs(np.random.default_rng([seed, k, True]).normal(size=k))
    optimum = direction / np.linalg.norm(direction)
    return Judge(oa.PositiveSphere(k), lambda w: 1 - w @ optimum, 100, seed)


def quadratic(k, seed, sharpness=20, **options):
    optimum = np.random.default_rng([seed, k, False]).uniform(0.4, 1.6, k)
    return Judge(_box(k), lambda w: ((w - optimum) ** 2).sum(), sharpness, seed, **options)


def noisy(k, seed):
    return quadratic(k, seed, sharpness=4)


def exact(k, seed):
    return quadratic(k, seed, sharpness=1e9)


def careless(k, seed):
    return quadratic(k, seed, careless=0.2)


def ties(k, seed):
    return quadratic(k, seed, tie=0.05)


def corner_start(k, seed):
    return quadratic(k, seed, start=np.zeros(k))


def valley(k, seed):
    """Narrow and curved: each weight's best value is a parabola in the one before."""
    optimum = np.random.default_rng([seed, k, 2]).uniform(0.3, 1.7, k)

    def regret(w):
        d = w - optimum
        return (0.5 * d[:-1] ** 2 + 4 * (d[1:] - 1.5 * d[:-1] ** 2 - 0.5 * d[:-1]) ** 2).sum()

    return Judge(_box(k), regret, 20, seed)


def rotated(k, seed):
    """A bowl, 25 times as steep in one oblique direction as in another."""
    rng = np.random.default_rng([seed, k, 3])
    optimum = rng.uniform(0.2, 1.8, k)
    axes = np.linalg.qr(rng.normal(size=(k, k)))[0] * np.geomspace(0.4, 2, k)
    return Judge(_box(k), lambda w: (((w - optimum) @ axes) ** 2).sum(), 20, seed)


def edge(k, seed):
    """About half of the weights are best at an end of their range."""
    peak = np.random.default_rng([seed, k, 4]).uniform(-1, 3, k)
    floor = ((np.clip(peak, 0, 2) - peak) ** 2).sum()
    return Judge(_box(k), lambda w: ((w - peak) ** 2).sum() - floor, 10, seed)


def two_matter(k, seed):
    optimum = np.random.default_rng([seed, k, 5]).uniform(0.2, 1.8, 2)
    return Judge(_box(k), lambda w: ((w[:2] - optimum) ** 2).sum(), 40, seed)


def log_peak(k, seed):
    """A peak in ranges of six orders of magnitude, with flat ground far from it."""
    optimum = np.random.default_rng([seed, k, 6]).uniform(-2.3, 2.3, k)
    domain = oa.Box([(1e-3, 1e3)] * k, log=True)
    return Judge(domain, lambda w: 1 - np.exp(-((np.log10(w) - optimum) ** 2).mean() / 2), 50, seed)


def cone(k, seed):
    """Not smooth, and on the simplex."""
    optimum = np.random.default_rng([seed, k, 8]).dirichlet(np.ones(k))
    return Judge(oa.Simplex(k), lambda w: np.abs(w - optimum).sum(), 30, seed)


def bumpy(k, seed):
    """A bowl with ripples deep enough to make local optima."""
    optimum = np.random.default_rng([seed, k, 9]).uniform(0.2, 1.8, k)

    def regret(w):
        return ((w - optimum) ** 2 + 0.15 * (1 - np.cos(9 * (w - optimum)))).sum()

    return Judge(_box(k), regret, 20, seed)


def _box(k):
    return oa.Box([(0, 2)] * k)
