"""Adapt-Boost against boosting from scratch, on the seven standardised torques of SARCOS.

    OBJADAPT_DATA=... python bench/quality/boosting.py [--splits N] [--only adapt|search]

Split s permutes the 4,449 rows with ``default_rng(s)`` and tests on the last quarter.
"""

import argparse
import os
import time
from itertools import product
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import objadapt as oa

LOSSES = [oa.losses.Squared(), oa.losses.Absolute(), oa.losses.Quantile(0.9)]
NEW_WEIGHTS = [(0.1, 0.2, 2), (2, 0.3, 0.1), (0.2, 2, 0.5), (5, 0.01, 0.01), (0.01, 0.01, 5)]


def problems(n_splits):
    path = Path(os.environ["OBJADAPT_DATA"], "multitask", "sarcos_test.csv")
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    for seed, torque in product(range(n_splits), range(7)):
        X, y = table[:, :21], table[:, 21 + torque]
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) * 3 // 4])
        y = (y - y[train].mean()) / y[train].std()
        yield seed, X[train], y[train], X[test], y[test]


def objective(weights, y, scores):
    return sum(w * loss.value(y, scores) for w, loss in zip(weights, LOSSES, strict=True))


def adapt_table(n_splits):
    results = {weights: [] for weights in NEW_WEIGHTS}
    for _, X, y, X_test, y_test in problems(n_splits):
        parent = oa.AdaptBoost(LOSSES).fit(X, y)
        for weights, rows in results.items():
            scratch = oa.AdaptBoost(LOSSES, weights).fit(X, y, elements=[])
            child = parent.adapt(weights)
            training = child.loss_curve_ / scratch.loss_curve_[-1]
            reached = np.flatnonzero(training <= 1.005)
            ours, theirs = (objective(weights, y_test, m.predict(X_test)) for m in (child, scratch))
            rows.append((reached[0] if len(reached) else np.inf, training[-1], ours / theirs))
    print("| new weights | rounds needed | training, worst | held out, mean | held out, worst |")
    print("|---|---|---|---|---|")
    for weights, rows in results.items():
        rounds, training, held_out = np.transpose(rows)
        print(
            f"| {weights} | {rounds.max():.0f} | {training.max():.3f} | {held_out.mean():.3f} "
            f"| {held_out.max():.3f} |"
        )


def rmse(y, scores):
    return np.sqrt(np.mean((scores - y) ** 2))


def lopsided(y, scores):
    """The mean absolute error, with a shortfall counted four times."""
    return np.mean(np.maximum(scores - y, 4 * (y - scores)))


def run_search(mode, measure, with_validation, seed, X, y, X_test, y_test):
    def prefer(y, a, b):
        return measure(y, a) < measure(y, b)

    n = len(y) * 3 // 4 if with_validation else len(y)
    validation = {"X_val": X[n:], "y_val": y[n:]} if with_validation else {}
    search = oa.ObjectiveSearch(oa.AdaptBoost(LOSSES), prefer, adapt=mode, random_state=seed)
    start = time.process_time()
    search.fit(X[:n], y[:n], **validation)
    return time.process_time() - start, measure(y_test, search.predict(X_test))


def search_table(n_splits):
    print(
        "| judge | `X_val` | time, all runs | time, worst | test error, mean | test error, worst |"
    )
    print("|---|---|---|---|---|---|")
    for measure, with_validation in product((rmse, lopsided), (True, False)):
        runs = [
            [run_search(mode, measure, with_validation, *problem) for mode in ("boost", "refit")]
            for problem in problems(n_splits)
        ]
        boost, refit = np.swapaxes(runs, 0, 1)
        times, errors = (boost / refit).T
        print(
            f"| {measure.__name__} | {'given' if with_validation else 'none'} "
            f"| {boost[:, 0].sum() / refit[:, 0].sum():.2f} | {times.max():.2f} "
            f"| {errors.mean():.3f} | {errors.max():.3f} |",
            flush=True,
        )


if __name__ == "__main__":
    tables = {"adapt": adapt_table, "search": search_table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--only", choices=tables)
    options = parser.parse_args()
    with threadpool_limits(1):
        for name in [options.only] if options.only else tables:
            tables[name](options.splits)
            print()
