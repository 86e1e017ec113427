"""Six small real trainings, on which the default sampler's constants were chosen.

``python bench/quality/small_models.py FOLDER`` trains each 300 times, and writes the tables from
which `trainings.TrainingProblem` makes stand-ins. Each function returns an error on new data.
"""

import json
import sys
from functools import cache
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.datasets import load_diabetes, load_digits
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from trainings import TrainingProblem


@cache
def digits():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    return (X[order] - X.mean(axis=0)) / 16, y[order]


def adam(gradients, params, rate, steps):
    moments = [(np.zeros_like(p), np.zeros_like(p)) for p in params]
    for t in range(1, steps + 1):
        for p, g, (m, v) in zip(params, gradients(*params), moments, strict=True):
            m += 0.1 * (g - m)
            v += 0.01 * (g * g - v)
            p -= rate * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.99**t)) + 1e-8)
    return params


def semi_supervised(rng, entropy, balance, consistency, decay):
    """Softmax regression on 40 labelled digits and 300 others."""
    X, y = digits()
    labelled, targets, others = X[:40], np.eye(10)[y[:40]], X[40 + rng.permutation(700)[:300]]
    steps = others - others[np.argsort(cdist(others, others), axis=1)[:, 1]]
    rough = steps.T @ steps / len(steps)

    def gradients(W):
        p = softmax(others @ W, axis=1)
        by_p = balance * np.log(p.mean(axis=0) + 1e-9) - entropy * np.log(p + 1e-9)
        pull = others.T @ (p * (by_p - (p * by_p).sum(axis=1, keepdims=True))) / len(p)
        fit = labelled.T @ (softmax(labelled @ W, axis=1) - targets) / 40
        return [fit + pull + consistency * rough @ W + decay * W]

    (W,) = adam(gradients, [0.01 * rng.normal(size=(64, 10))], 0.15, 50)
    return np.mean((X[800:] @ W).argmax(axis=1) != y[800:])


def deblur(rng, variation, curvature, sparsity):
    """A blurred signal of steps and bumps, with the same noise in every run."""
    t = np.linspace(0, 1, 160)
    clean = (abs(t - 0.2) < 0.08) + np.exp(-(((t - 0.55) / 0.05) ** 2)) + (t > 0.8) * (1 - t) * 4
    blur, first = gaussian_filter1d(np.eye(160), 4), np.diff(np.eye(160), axis=0)
    seen, second = (
        blur @ clean + 0.08 * np.random.default_rng(0).normal(size=160),
        np.diff(first.T).T,
    )

    def gradients(x):
        edges = variation * np.tanh(100 * first @ x) @ first + sparsity * np.tanh(100 * x)
        return [(blur @ x - seen) @ blur + edges + curvature * second @ x @ second]

    return np.std(adam(gradients, [seen.copy()], 0.01, 120)[0] - clean)


def oscillator(rng, initial, data, decay, rate):
    """Tanh features fitted to u'' + u' + 40u = 0, u(0) = 1, u'(0) = 0 and six noisy points."""
    t, omega = np.linspace(0, 2, 60), np.sqrt(39.75)
    exact = np.exp(-t / 2) * (np.cos(omega * t) + np.sin(omega * t) / (2 * omega))
    slopes = rng.uniform(2, 5, 40)
    h = np.tanh(slopes * (t[:, None] - np.linspace(-0.2, 2.2, 40)))
    speed = slopes * (1 - h * h)
    residual, begin = (speed - 2 * slopes * h * speed) / 40 + h, np.array([h[0], speed[0] / 6])
    at, seen = h[5::10], exact[5::10] + 0.15 * np.random.default_rng(1).normal(size=6)
    A = residual.T @ residual / 60 + initial * begin.T @ begin + data * at.T @ at / 6
    A, b = A + decay * np.eye(40), initial * h[0] + data * seen @ at / 6
    (w,) = adam(lambda w: [A @ w - b], [0.1 * rng.normal(size=40)], rate, 300)
    return np.linalg.norm(h @ w - exact) / np.linalg.norm(exact)


def autoencoder(rng, reconstruction, sparsity, decay, noise, rate):
    """A classifier of 60 digits, whose hidden layer also reconstructs 100 more."""
    X, y = digits()
    rows, targets = X[:160], np.eye(10)[y[:60]]

    def gradients(U, V, W):
        noisy = rows + noise * (rng.random(rows.shape) - 0.5)
        h = np.maximum(noisy @ U, 0)
        wrong, off = (softmax(h[:60] @ W, axis=1) - targets) / 60, (h @ V - rows) / 160
        by_h = reconstruction * off @ V.T + sparsity / 160
        by_h[:60] += wrong @ W.T
        by_U = noisy.T @ (by_h * (h > 0))
        return (
            by_U + decay * U,
            reconstruction * h.T @ off + decay * V,
            h[:60].T @ wrong + decay * W,
        )

    params = [0.15 * rng.normal(size=shape) for shape in ((64, 24), (24, 64), (24, 10))]
    U, _, W = adam(gradients, params, rate, 60)
    return np.mean((softmax(np.maximum(X[800:] @ U, 0) @ W, axis=1) - np.eye(10)[y[800:]]) ** 2)


def inpainting(rng, rows, columns, smoothness, rate):
    """A factorisation of rank 12 fills in the two thirds of 150 digits that are hidden."""
    X = digits()[0][:150]
    shown = np.random.default_rng(0).random(X.shape) < 1 / 3
    line = np.diff(np.eye(8), axis=0).T @ np.diff(np.eye(8), axis=0)
    grid = np.kron(line, np.eye(8)) + 0.2 * np.kron(np.eye(8), line)

    def gradients(U, V):
        off = (U @ V - X) * shown
        return off @ V.T + rows * U, U.T @ off + columns * V + smoothness * V @ grid

    U, V = adam(gradients, [0.1 * rng.normal(size=s) for s in ((150, 12), (12, 64))], rate, 80)
    return np.std((U @ V - X)[~shown])


def kernel_ridge(rng, alpha, body, serum, linear):
    """A linear and an RBF kernel on a random 150 rows of the diabetes data."""
    X, y = load_diabetes(return_X_y=True)
    X, y, rows = X / X.std(axis=0), (y - y.mean()) / y.std(), rng.permutation(200)[:150]
    Z = X * np.sqrt(np.repeat([body, serum], [4, 6]))
    K = np.exp(-cdist(Z, Z[rows], "sqeuclidean")) + linear * X @ X[rows].T
    return np.std(K[200:] @ np.linalg.solve(K[rows] + alpha * np.eye(150), y[rows]) - y[200:])


BOUNDS = {
    semi_supervised: [(1e-3, 30), (1e-3, 100), (1e-4, 10), (1e-6, 1)],
    deblur: [(1e-4, 10), (1e-3, 100), (1e-5, 1)],
    oscillator: [(1e-4, 100), (1e-4, 100), (1e-8, 0.1), (1e-3, 1)],
    autoencoder: [(1e-3, 100), (1e-5, 1), (1e-6, 0.1), (0.01, 3), (1e-3, 0.3)],
    inpainting: [(1e-3, 30), (1e-3, 30), (1e-3, 100), (1e-3, 1)],
    kernel_ridge: [(1e-3, 100), (1e-4, 10), (1e-4, 10), (1e-5, 1)],
}


def write_table(train, folder):
    """Train at 200 random weights and 100 near the best of them. Return the stand-in's facts."""
    rng, (low, high) = np.random.default_rng(0), np.array(BOUNDS[train]).T

    def errors(units):
        return [train(rng, *weights) for weights in low * (high / low) ** units]

    units = rng.random((200, len(low)))
    near = units[np.argsort(found := errors(units))[:20]].repeat(5, axis=0)
    near = (near + 0.12 * rng.normal(size=near.shape)).clip(0, 1)
    units, found = np.vstack([units, near]), np.append(found, errors(near))
    table = np.column_stack([low * (high / low) ** units, found])
    names = train.__code__.co_varnames[1 : 1 + len(low)]
    np.savetxt(folder / f"{train.__name__}.csv", table, delimiter=",", header=",".join(names))
    kernel = 1.0 * kernels.Matern([0.5] * len(low), (0.1, 10), nu=2.5) + kernels.WhiteKernel(0.05)
    fitted = GaussianProcessRegressor(kernel, normalize_y=True).fit(units, np.log(found)).kernel_
    return {
        "bounds": dict(zip(names, BOUNDS[train], strict=True)),
        "lengths": fitted.k1.k2.length_scale.tolist(),
        "nugget": fitted.k2.noise_level / fitted.k1.k1.constant_value,
        "seed_matters": train is not deblur,
        "lowest": 0.0,
        "random": [1.0, 1.0],
    }


def baselines(problem):
    """Return the lowest expected log error, and random search's regret after 20 and 40 runs."""
    rng, (low, high) = np.random.default_rng(0), np.array(list(problem.bounds.values())).T
    draws = low * (high / low) ** rng.random((2000, len(low)))
    truth, seen = np.array([(problem.regret(w), problem.run(w, rng)) for w in draws]).T
    best = draws[truth.argmin()]
    for size in np.geomspace(0.2, 0.005, 500):
        step = (best * (high / low) ** (size * rng.normal(size=len(low)))).clip(low, high)
        best = min(best, step, key=problem.regret)
    lowest, picks = problem.regret(best), rng.integers(len(draws), size=(1000, 40))
    winners = [picks[np.arange(1000), seen[picks[:, :n]].argmin(axis=1)] for n in (20, 40)]
    return {"lowest": lowest, "random": (truth[winners].mean(axis=1) - lowest).tolist()}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    facts = {train.__name__: write_table(train, folder) for train in BOUNDS}
    (folder / "problems.json").write_text(json.dumps(facts))
    facts = {name: facts[name] | baselines(TrainingProblem(name, folder)) for name in facts}
    (folder / "problems.json").write_text(json.dumps(facts))
