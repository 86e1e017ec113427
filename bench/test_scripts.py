"""Whole scripts, before and after the changes that docs/speedups.md shows."""

from functools import cache, partial

import numpy as np
import pytest
import sklearn.metrics
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

import objadapt.metrics
from objadapt import kernels
from objadapt.experiments.protocol import load_set

THREADS = pytest.mark.parametrize("threads", [1, 2])
ON = {1: "", 2: ", two threads"}


@cache
def bandit(n_arms=104, d=32, rounds=5000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rounds, d)) / d**0.5
    return X, X @ rng.normal(size=(d, n_arms)) + 0.1 * rng.normal(size=(rounds, n_arms))


def linucb_numpy(X, rewards):
    n_arms, d = rewards.shape[1], X.shape[1]
    inverses, theta, total = np.tile(np.eye(d), (n_arms, 1, 1)), np.zeros((n_arms, d)), 0.0
    stacked = inverses.reshape(-1, d)
    for x, reward in zip(X, rewards, strict=True):
        V = (stacked @ x).reshape(n_arms, d)
        q, mean = V @ x, theta @ x
        arm = (mean + np.sqrt(q)).argmax()
        gain = V[arm] / (1 + q[arm])
        inverses[arm] -= np.outer(gain, V[arm])
        theta[arm] += gain * (reward[arm] - mean[arm])
        total += reward[arm]
    return total / len(X)


def linucb(X, rewards):
    arms, total = kernels.RidgeArms(rewards.shape[1], X.shape[1]), 0.0
    for x, reward in zip(X, rewards, strict=True):
        mean, width = arms.scores(x)
        arm = (mean + width).argmax()
        arms.update(arm, x, reward[arm])
        total += reward[arm]
    return total / len(X)


@THREADS
def test_linucb(turns, threads):
    job = f"LinUCB, 104 arms, d = 32, 5,000 rounds{ON[threads]}"
    ours, theirs = (partial(script, *bandit()) for script in (linucb, linucb_numpy))
    turns(job, ours, {"NumPy": theirs}, rounds=9, threads=threads, note="reward {:.2f}".format)


@pytest.mark.parametrize("n_arms", [1040, 10_400])
def test_many_arms(race, n_arms):
    script = partial(linucb, *bandit(n_arms, rounds=300))
    race(f"A round of LinUCB, {n_arms:,} arms, d = 32", "objadapt", script, rounds=3, per=300)


@THREADS
def test_recursive_least_squares(turns, threads):
    X, rewards = bandit(1, rounds=20_000)
    y = rewards[:, 0]

    def theirs():
        w, P, errors = np.zeros(32), np.eye(32), np.empty(len(y))
        for i, x in enumerate(X):
            v, errors[i] = P @ x, y[i] - w @ x
            total = 0.99 + x @ v
            w += v * (errors[i] / total)
            v /= total**0.5  # the product below is then symmetric, without which P blows up
            P -= np.outer(v, v)
            P /= 0.99
        return errors

    def ours():
        return kernels.recursive_least_squares(X, y, np.zeros(32), np.eye(32), 0.99)

    job = f"Recursive least squares, 20,000 × 32, forgetting 0.99{ON[threads]}"
    assert_allclose(*turns(job, ours, {"NumPy": theirs}, threads=threads).values(), atol=1e-8)


@cache
def masked(share):
    rng = np.random.default_rng(0)
    X, W, Y = (rng.standard_normal((n, 200), np.float32) for n in (20_000, 200, 20_000))
    return X, W, Y, (rng.random(Y.shape) < share).astype(np.float32)


def dense_gradient(X, W, Y, mask):
    return 2 * (X.T @ ((X @ W - Y) * mask))


@pytest.mark.parametrize("prepared", [False, True])
@pytest.mark.parametrize("share", [0.005, 0.05, 0.2, 0.5])
def test_masked_gradient(turns, share, prepared):
    X, W, Y, mask = masked(share)
    ours = partial(kernels.masked_gradient, X, W, Y, mask, dtype=np.float32)
    if prepared:
        ours = partial(kernels.MaskedLeastSquares(X, Y, mask, dtype=np.float32).gradient, W)
    job = f"Masked gradient in float32, 20,000 × 200, 200 tasks, {100 * share:g}% observed, "
    peers = {"NumPy, dense": partial(dense_gradient, X, W, Y, mask)}
    results = turns(job + ("prepared" if prepared else "one call"), ours, peers, rounds=11)
    assert_allclose(*results.values(), atol=1e-5 * abs(results["objadapt"]).max())


@THREADS
def test_masked_descent(turns, threads):
    X, start, Y, mask = masked(0.5)

    def descend(gradient):
        W = start.copy()
        for _ in range(100):
            W -= 1e-5 * gradient(W)
        return W

    def ours():
        problem = kernels.MaskedLeastSquares(X, Y, mask, dtype=np.float32)
        return descend(problem.gradient)

    job = f"100 steps of that gradient at 50%, with the preparation{ON[threads]}"
    peers = {"NumPy, dense": lambda: descend(lambda W: dense_gradient(X, W, Y, mask))}
    assert_allclose(*turns(job, ours, peers, rounds=2, threads=threads).values(), atol=1e-5)


def evaluate(metrics, X, Y):
    found = []
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        scores = Ridge(30.0).fit(X[train], Y[train]).predict(X[test])
        found.append(metrics.roc_auc_score(Y[test], scores))
        found.append(metrics.f1_score(Y[test], scores > 0.3, average="macro"))
        found.append(metrics.label_ranking_average_precision_score(Y[test], scores))
        found.append(metrics.ndcg_score(Y[test], scores, k=5))
    return found


@pytest.mark.parametrize(("dtype", "threads"), [("float64", 1), ("float32", 1), ("float32", 2)])
def test_enron(turns, data_dir, dtype, threads):
    X, Y = load_set("enron", data_dir)
    X, Y = X.toarray().astype(dtype), Y[:, Y.sum(axis=0) >= 30].astype(int)
    ours, theirs = (partial(evaluate, m, X, Y) for m in (objadapt.metrics, sklearn.metrics))
    job = f"Five folds of ridge on enron in {dtype}, with four measures{ON[threads]}"
    assert_allclose(*turns(job, ours, {"scikit-learn": theirs}, threads=threads).values(), 1e-6)
