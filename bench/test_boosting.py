"""Boosting beside scikit-learn's and LightGBM's, all with depth 6, 255 bins and 20 rows a leaf."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge

import objadapt as oa

US, SKLEARN, LIGHTGBM = "objadapt", "HistGradientBoostingRegressor", "LightGBM"
N = 100_000
LOSSES = [oa.losses.Squared(), oa.losses.Absolute(), oa.losses.Quantile(0.9)]


def booster(who, quantile=None):
    if who == US:
        return oa.AdaptBoost(oa.losses.Quantile(quantile) if quantile else "squared")
    if who == SKLEARN:
        return HistGradientBoostingRegressor(max_depth=6, max_leaf_nodes=None, early_stopping=False)
    loss = {"objective": "quantile", "alpha": quantile} if quantile else {}
    lightgbm = pytest.importorskip("lightgbm")
    return lightgbm.LGBMRegressor(max_depth=6, num_leaves=64, n_jobs=1, verbose=-1, **loss)


def friedman(n, seed=0):
    return make_friedman1(n, 50, noise=1, random_state=seed)


@pytest.fixture(scope="module")
def train():
    return friedman(N)


@pytest.fixture(scope="module")
def unseen():
    return friedman(20_000, seed=1)


@pytest.mark.parametrize("who", [US, SKLEARN, LIGHTGBM])
def test_fit(race, benchmark, train, unseen, who):
    model = booster(who)
    race("Boost 100 trees, 100,000 × 50", who, lambda: model.fit(*train), rounds=2)
    error = np.mean((model.predict(unseen[0]) - unseen[1]) ** 2)
    benchmark.extra_info["note"] = f"test MSE {error:.3f}"


@pytest.mark.parametrize("n_jobs", [2, 1])
def test_two_threads(race, train, n_jobs):
    model, who = booster(US).set_params(n_jobs=n_jobs), US if n_jobs == 2 else f"{US}, one thread"
    race(
        "Boost 100 trees, 100,000 × 50, with two threads", who, lambda: model.fit(*train), rounds=3
    )


def test_ten_times_the_rows(race):
    model, data = booster(US), friedman(10 * N)
    race("Boost 100 trees, 1,000,000 × 50", US, lambda: model.fit(*data), rounds=1)


@pytest.mark.parametrize("who", [US, SKLEARN, LIGHTGBM])
def test_twenty_outputs(race, benchmark, train, unseen, who):
    """Each output is Friedman's function of its own order of the first five features."""

    def targets(X):
        rng = np.random.default_rng(0)
        a, b, c, d, e = X.T[np.transpose([rng.permutation(5) for _ in range(20)])]
        signal = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
        return signal.T + np.random.default_rng(len(X)).normal(size=(len(X), 20))

    # A peer fits one output at a time, so one is enough to time it.
    model, outputs = booster(who), slice(None) if who == US else 0
    X, Y = train[0], np.ascontiguousarray(targets(train[0])[:, outputs])
    job = "Boost 100 trees, 100,000 × 50, 20 outputs (time an output)"
    race(job, who, lambda: model.fit(X, Y), rounds=1, per=Y.size // N)
    errors = model.predict(unseen[0]) - targets(unseen[0])[:, outputs]
    benchmark.extra_info["note"] = (
        f"test MSE {np.mean(errors.reshape(len(errors), -1)[:, 0] ** 2):.3f}"
    )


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


@pytest.mark.parametrize("who", [US, LIGHTGBM])
@pytest.mark.parametrize(("n", "rows"), [(1, "one row"), (20_000, "20,000 rows")])
def test_predict(race, train, unseen, who, n, rows):
    model, X = booster(who).fit(train[0][:5000], train[1][:5000]), unseen[0][:n]
    predict = model.predict if who == US else lambda X: model.booster_.predict(X, num_threads=1)
    race(f"Predict {rows} with 100 trees", who, lambda: predict(X), rounds=3 if n > 1 else 300)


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
    parent, weights = oa.AdaptBoost(LOSSES).fit(*sarcos), (0.1, 0.2, 2)

    def refit():
        return oa.AdaptBoost(LOSSES, weights).fit(*sarcos, elements=[])

    run = (lambda: parent.adapt(weights)) if who == US else refit
    race("Reach new loss weights, SARCOS", who, run, rounds=5)


@pytest.mark.parametrize(("who", "mode"), [(US, "boost"), ('adapt="refit"', "refit")])
def test_search(race, sarcos, who, mode):
    search = oa.ObjectiveSearch(oa.AdaptBoost(LOSSES), "rmse", adapt=mode, random_state=0)
    race(
        "Search three loss weights in 20 duels, SARCOS", who, lambda: search.fit(*sarcos), rounds=1
    )
