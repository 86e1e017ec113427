"""`tune` beside Optuna on networks that are really trained, with a new seed for each run.

python bench/quality/live_trainings.py [--cache FILE] [--seeds FIRST LAST] [--only TUNER...]

A tuner sees each run's validation error. The weights that it names are then trained with five new
seeds, and scored by their mean error on other rows. The cache keeps the peers' results.
"""

import argparse
import json
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import optuna
import torch
from sklearn.datasets import load_digits, load_sample_image
from torch.nn import functional as F

import objadapt as oa

N_RUNS = 30
N_REPEATS = 5


def fit(sizes, loss, steps, rate, seed):
    """Train a perceptron with Adam, and return it as a function."""
    torch.manual_seed(seed)
    layers = [torch.nn.Linear(a, b) for a, b in pairwise(sizes)]
    tensors = [tensor for layer in layers for tensor in layer.parameters()]

    def net(x):
        for layer in layers[:-1]:
            x = torch.relu(F.linear(x, layer.weight, layer.bias))
        return F.linear(x, layers[-1].weight, layers[-1].bias)

    adam = torch.optim.Adam(tensors, fused=True)
    for step in range(steps):
        adam.param_groups[0]["lr"] = rate * (1 - step / steps)
        adam.zero_grad()
        loss(net, sum(layer.weight.square().sum() for layer in layers)).backward()
        adam.step()
    return torch.no_grad()(net)


class Digits:
    """Digits from 50 labels, helped by 500 images without one. The error is the share missed."""

    bounds = dict.fromkeys(["consistency", "entropy", "balance", "reconstruction"], (1e-3, 1e2))
    bounds |= {"decay": (1e-6, 0.1)}

    def __init__(self):
        X, y = load_digits(return_X_y=True)
        order = np.random.default_rng(0).permutation(len(y))
        self.X, self.y = torch.tensor(X[order] / 8 - 0.6).float(), torch.tensor(y[order])
        self.rows = {"validation": slice(550, 1150), "test": slice(1150, None)}

    def train(self, w, seed):
        def loss(net, size):
            batch = self.X[torch.randint(50, 550, (64,))]
            out = net(torch.cat([self.X[:50], batch, batch + 0.5 * torch.randn(64, 64)]))
            log_p, noisy = out[50:114, :10].log_softmax(1), out[114:]
            p = log_p.exp()
            shares = p.mean(0)
            return (
                F.cross_entropy(out[:50, :10], self.y[:50])
                + w["consistency"] * F.cross_entropy(noisy[:, :10], p.detach())
                - w["entropy"] * (p * log_p).sum(1).mean()
                + w["balance"] * (shares * (shares + 1e-8).log()).sum()
                + w["reconstruction"] * F.mse_loss(noisy[:, 10:], batch)
                + w["decay"] * size
            )

        return fit((64, 32, 74), loss, 60, 0.03, seed)

    def error(self, net, part):
        rows = self.rows[part]
        return float((net(self.X[rows])[:, :10].argmax(1) != self.y[rows]).float().mean())


class Photo:
    """A patch of a photograph from a third of its noisy pixels. The error is the RMSE."""

    bounds = dict.fromkeys(["absolute", "variation", "bending"], (1e-4, 10))
    bounds |= {"decay": (1e-8, 1e-2)}

    def __init__(self):
        rng = np.random.default_rng(0)
        patch = load_sample_image("flower.jpg")[100:220, 200:320].mean(2) / 255
        patch = patch.reshape(20, 6, 20, 6).mean((1, 3)).ravel()
        patch = (patch - patch.mean()) / patch.std()
        angles = np.indices((20, 20)).reshape(2, -1).T @ rng.normal(0, 0.5, (2, 16))
        self.X = torch.tensor(np.hstack([np.sin(angles), np.cos(angles)])).float()
        self.truth = torch.tensor(patch).float()
        self.noisy = torch.tensor(patch + 0.2 * rng.standard_t(2, 400)).float()
        parts = torch.tensor(rng.permutation(400)).chunk(3)
        self.rows = dict(zip(["training", "validation", "test"], parts, strict=True))

    def train(self, w, seed):
        def loss(net, size):
            image = net(self.X).view(20, 20)
            misses = (image.view(-1) - self.noisy)[self.rows["training"]]
            slopes = torch.cat([image.diff(dim=0), image.diff(dim=1).T], 1)
            return (
                0.1 * misses.square().mean()
                + w["absolute"] * misses.abs().mean()
                + w["variation"] * slopes.abs().mean()
                + w["bending"] * slopes.diff(dim=0).square().mean()
                + w["decay"] * size
            )

        return fit((32, 32, 1), loss, 60, 0.03, seed)

    def error(self, net, part):
        return float((net(self.X)[:, 0] - self.truth)[self.rows[part]].square().mean().sqrt())


def with_tune(bounds, run, seed):
    domain = oa.Box(bounds, log=True)
    return oa.tune(
        run, domain=domain, minimize=float, n_runs=N_RUNS, named=True, random_state=seed
    ).params


def with_optuna(kind):
    def search(bounds, run, seed):
        def objective(trial):
            params = {name: trial.suggest_float(name, *bounds[name], log=True) for name in bounds}
            return np.log(run(params))

        study = optuna.create_study(sampler=kind()(seed=seed))
        study.enqueue_trial({name: float(np.sqrt(a * b)) for name, (a, b) in bounds.items()})
        study.optimize(objective, n_trials=N_RUNS)
        return study.best_params

    return search


PEERS = {
    "Optuna TPE": with_optuna(lambda: optuna.samplers.TPESampler),
    "Optuna GP": with_optuna(lambda: optuna.samplers.GPSampler),
}
TUNERS = {
    "start": lambda bounds, run, seed: {name: np.sqrt(a * b) for name, (a, b) in bounds.items()},
    **PEERS,
    "tune": with_tune,
    "OptunaSampler": with_optuna(lambda: oa.integrations.OptunaSampler),
}


def final_error(problem, tuner, seed):
    seeds = iter(np.random.default_rng(seed).integers(2**31, size=2 * N_RUNS).tolist())
    repeats = [next(seeds) for _ in range(N_REPEATS)]
    params = tuner(
        problem.bounds, lambda w: problem.error(problem.train(w, next(seeds)), "validation"), seed
    )
    return float(np.mean([problem.error(problem.train(params, s), "test") for s in repeats]))


def cached(path, key, compute):
    """Return `compute()`, or what it gave under this `key` before."""
    known = json.loads(path.read_text()) if path and path.exists() else {}
    if key not in known:
        known[key] = compute()
        if path:
            path.write_text(json.dumps(known))
    return known[key]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 9))
    parser.add_argument("--only", nargs="+", choices=TUNERS, default=list(TUNERS))
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # a strong decay makes them, and they are slow
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print("| problem | tuner | mean error | its standard error |\n|---|---|--:|--:|")
    for problem in (Digits(), Photo()):
        title = type(problem).__name__
        for name in options.only:
            errors = [
                cached(
                    options.cache if name in PEERS else None,
                    f"{title} {name} {seed}",
                    partial(final_error, problem, TUNERS[name], seed),
                )
                for seed in range(options.seeds[0], options.seeds[1] + 1)
            ]
            spread = np.std(errors, ddof=1) / np.sqrt(len(errors))
            print(f"| {title} | {name} | {np.mean(errors):.4f} | {spread:.4f} |", flush=True)


if __name__ == "__main__":
    main()
