"""Made-up training problems with a known truth: plateaus, cliffs, ridges, edges and luck."""

import numpy as np

import objadapt as oa

KINDS = ("plateau", "ridge", "edge", "hills", "few matter", "balance")


class Landscape:
    """A log error over 2 to 8 log ranges. The seed draws its size, its shape and its luck."""

    def __init__(self, kind, seed):
        rng = np.random.default_rng([seed, KINDS.index(kind), 11])
        k = int(rng.integers(6, 9) if kind == "few matter" else rng.integers(2, 7))
        self.domain = oa.Box([(1e-3, 1e3)] * k, log=True)
        self.start = self.domain.sample(rng, 1)[0] if seed % 2 else self.domain.center
        self._shape = globals()["_" + kind.replace(" ", "_")](rng, k)
        draws = rng.random((2000, k))
        values = self._shape(draws)
        self._lowest, self.optimum = self._descend(draws[values.argmin()], rng)
        self._sorted = np.sort(values) - self._lowest
        self._luck = rng.choice([0, 0.1, 0.2, 0.4]) * np.median(self._sorted) / 2

    def regret(self, weights):
        return max(float(self._shape(self.domain.to_unit(weights)[None])[0]) - self._lowest, 0)

    def run(self, weights, rng):
        """The error of one run. Its luck has heavy tails."""
        return float(np.exp(self.regret(weights) + self._luck * rng.standard_t(5)))

    def random_regret(self, counts):
        """The mean regret of the run with the lowest error among so many random ones."""
        rng = np.random.default_rng(0)
        truth = rng.choice(self._sorted, (200, max(counts)))
        seen = truth + self._luck * rng.standard_t(5, truth.shape)
        return np.array([truth[np.arange(200), seen[:, :n].argmin(axis=1)].mean() for n in counts])

    def _descend(self, point, rng):
        for size in np.geomspace(0.3, 0.002, 20):
            near = np.vstack([point, point + size * rng.normal(size=(100, len(point)))]).clip(0, 1)
            values = self._shape(near)
            point = near[values.argmin()]
        return values.min(), 10 ** (6 * point - 3)


def _step(x):
    return (1 + np.tanh(x)) / 2


def _plateau(rng, k):
    """A regulariser does nothing while small, then helps, then wrecks the model."""
    best, gain, harm = rng.uniform(0.2, 0.85, k), rng.lognormal(-1, 0.8, k), rng.lognormal(0, 1, k)
    sign = rng.choice([-1, 1], k)

    def shape(u):
        past = sign * (u - best)
        return (harm * _step((past - 0.2) * 12) - gain * _step((past + 0.15) * 8)).sum(axis=1)

    return shape


def _ridge(rng, k):
    """An oblique valley, in which the error levels off far from the floor."""
    best = rng.uniform(0.15, 0.85, k)
    axes = np.linalg.qr(rng.normal(size=(k, k)))[0] * np.geomspace(1, 6, k)
    return lambda u: np.log1p((((u - best) @ axes) ** 2).sum(axis=1))


def _edge(rng, k):
    """Many weights are best at an end of their range, or near one."""
    peak, steep = rng.uniform(-0.3, 1.3, k), rng.lognormal(0, 0.7, k)
    return lambda u: (steep * np.sqrt(0.02 + (u - peak) ** 2)).sum(axis=1)


def _hills(rng, k):
    """A draw from a smooth random field, over a shallow bowl."""
    waves = rng.normal(size=(k, 60)) * rng.lognormal(1, 0.5, (k, 1))
    phases, best = rng.uniform(0, 2 * np.pi, 60), rng.uniform(0.2, 0.8, k)
    return lambda u: 0.08 * np.cos(u @ waves + phases).sum(axis=1) + ((u - best) ** 2).sum(axis=1)


def _few_matter(rng, k):
    shape = (_plateau, _ridge)[rng.integers(2)](rng, 2)
    return lambda u: shape(u[:, :2]) + 0.05 * ((u[:, 2:] - 0.4) ** 2).sum(axis=1)


def _balance(rng, k):
    """Each term suffers as its share of the loss falls, so only the ratios to a fixed one count."""
    scales, needs = rng.uniform(-2, 2, k), rng.lognormal(0, 1, k + 1)

    def shape(u):
        terms = np.column_stack([10 ** (6 * u - 3 + scales), np.ones(len(u))])
        shares = terms / terms.sum(axis=1, keepdims=True)
        return np.log((needs / (shares + 1e-3) ** 0.5).sum(axis=1))

    return shape
