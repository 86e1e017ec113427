"""Boosting beside XGBoost, CatBoost and LightGBM: 100 trees of depth 6, on about 255 bins."""

from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.linear_model import Ridge

import objadapt as oa

US, XGBOOST, CATBOOST, LIGHTGBM = "objadapt", "XGBoost", "CatBoost", "LightGBM"
N = 100_000
LOSSES = [oa.losses.Squared(), oa.losses.Absolute(), oa.losses.Quantile(0.9)]


def booster(who, threads=1, quantile=None):
    if who == US:
        loss = oa.losses.Quantile(quantile) if quantile else "squared"
        return oa.AdaptBoost(loss, n_jobs=threads)
    peer = pytest.importorskip(who.lower())
    if who == XGBOOST:
        return peer.XGBRegressor(learning_rate=0.1, min_child_weight=20, n_jobs=threads)
    if who == CATBOOST:  # it reaches the others' error with fewer trees
        quiet = {"verbose": False, "allow_writing_files": False}
        return peer.CatBoostRegressor(57, 0.2, 6, thread_count=threads, **quiet)
    loss = {"objective": "quantile", "alpha": quantile} if quantile else {}
    return peer.LGBMRegressor(max_depth=6, num_leaves=64, n_jobs=threads, verbose=-1, **loss)


def friedman(n, d=50, seed=0):
    return make_friedman1(n, d, noise=1, random_state=seed)


def mse_on(X, y):
    return lambda model: f"test MSE {np.mean((model.predict(X) - y) ** 2):.3f}"


@pytest.fixture(scope="module")
def train():
    return friedman(N)


@pytest.fixture(scope="module")
def unseen():
    return friedman(20_000, seed=1)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("d", [50, 8])
def test_fit(turns, d, threads):
    data, job = friedman(N, d), f"Boost 100 trees, 100,000 × {d}"
    ours, *fits = (
        partial(booster(who, threads).fit, *data) for who in (US, XGBOOST, CATBOOST, LIGHTGBM)
    )
    peers = dict(zip((XGBOOST, CATBOOST, LIGHTGBM), fits, strict=True))
    if threads == 2:
        job, peers[f"{US}, one thread"] = job + ", two threads", partial(booster(US).fit, *data)
    turns(job, ours, peers, threads=threads, note=mse_on(*friedman(20_000, d, seed=1)))


def test_ten_times_the_rows(race):
    model, data = booster(US), friedman(10 * N)
    race("Boost 100 trees, 1,000,000 × 50", US, lambda: model.fit(*data), rounds=1)


def test_twenty_outputs(turns, train, unseen):
    """Each output is Friedman's function of its own order of the first five features."""

    def targets(X):
        rng = np.random.default_rng(0)
        a, b, c, d, e = X.T[np.transpose([rng.permutation(5) for _ in range(20)])]
        signal = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
        return signal.T + np.random.default_rng(len(X)).normal(size=(len(X), 20))

    peer = booster(XGBOOST).set_params(multi_strategy="multi_output_tree")
    ours, theirs = (partial(m.fit, train[0], targets(train[0])) for m in (booster(US), peer))
    job, note = "Boost 100 trees, 100,000 × 50, 20 outputs", mse_on(unseen[0], targets(unseen[0]))
    turns(job, ours, {"XGBoost multi_output_tree": theirs}, rounds=1, note=note)


@pytest.mark.parametrize("who", [US, LIGHTGBM])
def test_quantile(race, benchmark, train, unseen, who):
    model, X, y = booster(who, quantile=0.9), train[0][:20_000], train[1][:20_000]
    race(
        "Boost 100 trees for the 0.9-quantile, 20,000 × 50", who, lambda: model.fit(X, y), rounds=1
    )
    error = LOSSES[2].value(unseen[1], model.predict(unseen[0]))
    benchmark.extra_info["note"] = f"test loss {error:.3f}"


@pytest.mark.parametrize("who", [US, LIGHTGBM])
def test_sparse(race, who):
    rng = np.random.default_rng(0)
    X = sparse.random(20_000, 2_000, density=0.01, format="csr", random_state=rng)
    model, y = booster(who), X[:, :50] @ rng.normal(size=50) + 0.1 * rng.normal(size=20_000)
    race(
        "Boost 100 trees, sparse 20,000 × 2,000 with 1% stored",
        who,
        lambda: model.fit(X, y),
        rounds=1,
    )


@pytest.mark.parametrize(
    ("d", "n", "layout"), [(50, 1, "C"), (50, 20_000, "C"), (8, 20_000, "C"), (50, 20_000, "F")]
)
def test_predict(turns, d, n, layout):
    """CatBoost predicts fastest, above all from its own layout: float32, a column at a time."""
    data, X = friedman(20_000, d), friedman(n, d, seed=1)[0]
    X = np.asfortranarray(X, np.float32) if layout == "F" else X
    models = booster(US), booster(CATBOOST).set_params(iterations=100)
    ours, theirs = (partial(model.fit(*data).predict, X) for model in models)
    job = f"Predict {n:,} × {d} with 100 trees" + (", in float32 columns" if layout == "F" else "")
    turns(job, ours, {CATBOOST: partial(theirs, thread_count=1)}, rounds=21 if n > 1 else 300)


@pytest.mark.parametrize("who", [US, "scikit-learn Ridge"])
def test_ridge_residual(race, train, who):
    X, y = train
    fit = oa.ResidualFitter(X, "ridge", alpha=1).fit if who == US else lambda r: Ridge().fit(X, r)
    race("Fit one more residual by ridge, 100,000 × 50", who, lambda: fit(y), rounds=5)


@pytest.fixture(scope="module")
def sarcos(data_dir):
    table = np.loadtxt(data_dir / "multitask/sarcos_test.csv", delimiter=",", skiprows=1)
    y = table[:3336, 21]
    return table[:3336, :21], (y - y.mean()) / y.std()


@pytest.mark.parametrize("who", [US, "100 rounds from scratch"])
def test_adapt(race, sarcos, who):
    parent, weights = oa.AdaptBoost(LOSSES, n_jobs=1).fit(*sarcos), (0.1, 0.2, 2)

    def refit():
        return oa.AdaptBoost(LOSSES, weights, n_jobs=1).fit(*sarcos, elements=[])

    run = (lambda: parent.adapt(weights)) if who == US else refit
    race("Reach new loss weights, SARCOS", who, run, rounds=5)


@pytest.mark.parametrize(("who", "mode"), [(US, "boost"), ('adapt="refit"', "refit")])
def test_search(race, sarcos, who, mode):
    search = oa.ObjectiveSearch(oa.AdaptBoost(LOSSES, n_jobs=1), "rmse", adapt=mode, random_state=0)
    race(
        "Search three loss weights in 20 duels, SARCOS", who, lambda: search.fit(*sarcos), rounds=1
    )
