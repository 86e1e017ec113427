"""A network on SARCOS: the best torque 1, with torque 2 at most 2% worse than a baseline's.

python bench/quality/within_limits.py [--cache FILE] [--splits FIRST LAST] [--only METHOD...]

The baseline is uncertainty weighting (Kendall et al. 2018), and errors are given over its own, on
the same rows. Each method's weights are trained with three new seeds, and scored on test rows.
The data are in the folder that OBJADAPT_DATA names. The cache keeps the peer's results.
"""

import argparse
import os
import time
from functools import partial
from pathlib import Path

import numpy as np
import optuna
import torch
from live_trainings import cached, fit

import objadapt as oa

N_RUNS = 30
N_REPEATS = 3
SLACK = 1.02
BOUNDS = {f"w{torque}": (1e-3, 10.0) for torque in range(2, 8)}  # torque 1 has the weight 1
EQUAL = dict.fromkeys(BOUNDS, 1.0)


class Split:
    def __init__(self, rows, seed):
        rng = np.random.default_rng(seed)
        rows = torch.tensor(rows[rng.permutation(len(rows))]).float()
        self.parts = {"training": rows[:400], "validation": rows[400:2400], "test": rows[2400:]}
        self.seeds = iter(rng.integers(2**31, size=2 * N_RUNS).tolist())
        self.repeats = [next(self.seeds) for _ in range(N_REPEATS)]
        self.seconds = 0.0  # spent on runs
        nets = [self.train(None, seed) for seed in self.repeats]
        self.baseline = {
            part: np.mean([self.errors(net, part) for net in nets], 0) for part in self.parts
        }

    def train(self, params, seed):
        X, Y = self.parts["training"].split(21, 1)
        weights = params and torch.tensor([1.0, *params.values()])

        def loss(net, size):
            squares = (net(X) - Y).square().mean(0)
            # With each task's variance at its optimum, uncertainty weighting is the sum of logs.
            return squares.log().sum() if params is None else squares @ weights

        return fit((21, 24, 7), loss, 200, 0.03, seed)

    def errors(self, net, part):
        X, Y = self.parts[part].split(21, 1)
        return (net(X) - Y).square().mean(0).sqrt().numpy()[:2]

    def run(self, params):
        began = time.process_time()
        errors = self.errors(self.train(params, next(self.seeds)), "validation")
        self.seconds += time.process_time() - began
        return dict(zip(["t1", "t2"], (errors / self.baseline["validation"]).tolist(), strict=True))


def with_tune(run, seed):
    return oa.tune(
        run,
        domain=oa.Box(BOUNDS, log=True),
        measure=dict,
        minimize="t1",
        limits={"t2": (None, SLACK)},
        n_runs=N_RUNS,
        named=True,
        start=EQUAL,
        random_state=seed,
    ).params


def with_optuna(run, seed):
    def objective(trial):
        found = run({name: trial.suggest_float(name, *BOUNDS[name], log=True) for name in BOUNDS})
        trial.set_constraint("t2", found["t2"] - SLACK)
        return found["t1"]

    study = optuna.create_study(sampler=optuna.samplers.GPSampler(seed=seed))
    study.enqueue_trial(EQUAL)
    study.optimize(objective, n_trials=N_RUNS)
    return min(study.trials, key=lambda t: (max(t.constraints["t2"], 0), t.value)).params


METHODS = {"equal": lambda run, seed: EQUAL, "Optuna GP": with_optuna, "tune": with_tune}


def outcome(rows, method, seed):
    """Return the two errors, and the processor's milliseconds for one suggestion."""
    split, began = Split(rows, seed), time.process_time()
    params = method(split.run, seed)
    seconds = time.process_time() - began - split.seconds
    errors = np.mean([split.errors(split.train(params, s), "test") for s in split.repeats], 0)
    return [*(errors / split.baseline["test"]).tolist(), 1000 * seconds / N_RUNS]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--splits", type=int, nargs=2, default=(0, 7))
    parser.add_argument("--only", nargs="+", choices=METHODS, default=list(METHODS))
    options = parser.parse_args()
    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    path = Path(os.environ["OBJADAPT_DATA"]) / "multitask/sarcos_test.csv"
    rows = np.loadtxt(path, delimiter=",", skiprows=1)
    rows = (rows - rows.mean(0)) / rows.std(0)
    print("| method | torque 1 | torque 2 | splits within the limit | ms a suggestion |")
    print("|---|--:|--:|--:|--:|")
    for name in options.only:
        cache = options.cache if name == "Optuna GP" else None
        t1, t2, ms = np.transpose(
            [
                cached(cache, f"{name} {seed}", partial(outcome, rows, METHODS[name], seed))
                for seed in range(options.splits[0], options.splits[1] + 1)
            ]
        )
        kept = f"{(t2 <= SLACK).sum()} of {len(t2)}"
        print(f"| {name} | {t1.mean():.3f} | {t2.mean():.3f} | {kept} | {np.median(ms):.1f} |")


if __name__ == "__main__":
    main()
