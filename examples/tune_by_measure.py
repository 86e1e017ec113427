"""Tune the three loss terms of a hand-written training loop, judged by a measure.

The loop restores a noisy signal with steps in it. The measure is the mean absolute error on
readings that were held back, which none of the three terms optimises directly.
"""

import numpy as np

import objadapt as oa

rng = np.random.default_rng(0)
time = np.linspace(0, 1, 400)
truth = np.sin(7 * time) + 1.5 * (time > 0.35) - 2.0 * (time > 0.7)
readings = truth + 0.2 * rng.standard_t(3, len(time))
held_back = rng.random(len(time)) < 0.3


def train(weights):
    """Minimise  fit·Σ|x − reading| + jumps·Σ|x′| + bends·Σ(x″)²  by gradient descent with Adam."""
    fit, jumps, bends = weights
    x = np.interp(time, time[~held_back], readings[~held_back])
    mean, square = np.zeros_like(x), np.zeros_like(x)
    for rate in np.geomspace(0.05, 0.001, 300):
        gradient = fit * np.tanh(20 * (x - readings)) * ~held_back  # tanh: a smooth sign
        gradient += jumps * np.convolve(np.tanh(20 * np.diff(x)), [-1, 1])
        gradient += bends * np.convolve(2 * np.diff(x, 2), [1, -2, 1])
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 - square)
        x -= rate * mean / (np.sqrt(square) + 1e-8)
    return x


def error(x):
    return np.abs(x - readings)[held_back].mean()


domain = oa.Box({"fit": (0.1, 10), "jumps": (0.01, 10), "bends": (0.01, 100)}, log=True)
result = oa.tune(train, lambda a, b: error(a) < error(b), domain, n_duels=20, random_state=0)

for title, weights in (("start", domain.center), ("tuned", result.weights)):
    x = train(weights)
    shown = ", ".join(f"{name} {w:.3g}" for name, w in zip(domain.names, weights, strict=True))
    print(f"{title}: {shown}")
    print(f"       error {error(x):.3f} on held-back readings, {np.abs(x - truth).mean():.3f} true")
