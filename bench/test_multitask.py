"""The multi-task models and the masked gradient beside their peers."""

import functools
import tracemalloc

import numpy as np
import pytest
from quality import grouped
from scipy import sparse
from sklearn.datasets import make_multilabel_classification
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, QuantileRegressor, Ridge, RidgeCV

import objadapt as oa
from objadapt.kernels import masked_gradient

ALPHAS = np.logspace(-2, 4, 30)


@functools.lru_cache(1)
def related(n, d, n_tasks):
    rng = np.random.default_rng(0)
    X, W = rng.normal(size=(n, d)), rng.normal(size=(d, 1)) + 0.3 * rng.normal(size=(d, n_tasks))
    return X, W, X @ W / np.sqrt(d) + rng.normal(size=(n, n_tasks))


@pytest.fixture(scope="module")
def school(data_dir):
    table = np.loadtxt(data_dir / "multitask/school.csv", delimiter=",", skiprows=1)
    X = table[:, 2:]
    return (X - X.mean(axis=0)) / X.std(axis=0), table[:, 1].copy(), table[:, 0].astype(int)


def one_fit_a_task(make_model, X, y, task):
    return [make_model().fit(X[own], y[own]) for own in (task == t for t in np.unique(task))]


@pytest.mark.parametrize("who", ["objadapt", "NumPy, dense", "NumPy and SciPy, sparse"])
@pytest.mark.parametrize("observed", ["one task a row", "5% observed", "50% observed"])
def test_masked_gradient(race, observed, who):
    (X, W, Y), rng = related(20_000, 200, 200), np.random.default_rng(1)
    if observed == "one task a row":
        dense = np.eye(200)[rng.integers(200, size=len(X))]
    else:
        dense = 1.0 * (rng.random(Y.shape) < int(observed.split("%")[0]) / 100)
    mask, squared = sparse.csr_array(dense), dense**2
    by_task = sparse.csc_array(mask)
    rows, tasks = mask.nonzero()

    def gather_from_the_product():
        residual = (X @ W - Y)[rows, tasks] * mask.data**2
        return 2 * (sparse.csr_array((residual, mask.indices, mask.indptr)).T @ X).T + 0.2 * W

    def task_by_task():
        gradient = 0.2 * W
        for t in range(200):
            entries = slice(*by_task.indptr[t : t + 2])
            own = by_task.indices[entries]
            features = X[own]
            gradient[:, t] += (
                2 * (features @ W[:, t] - Y[own, t]) * by_task.data[entries] ** 2 @ features
            )
        return gradient

    function = {
        "objadapt": lambda: masked_gradient(X, W, Y, mask, lam=0.1),
        "NumPy, dense": lambda: 2 * X.T @ ((X @ W - Y) * squared) + 0.2 * W,
        # Whichever of the two is faster at that density.
        "NumPy and SciPy, sparse": gather_from_the_product if "50" in observed else task_by_task,
    }[who]
    result = race(f"Masked gradient, 20,000 × 200, 200 tasks, {observed}", who, function, rounds=5)
    np.testing.assert_allclose(result, 2 * X.T @ ((X @ W - Y) * squared) + 0.2 * W, atol=1e-6)


def test_school_ridge(turns, school):
    """The peer eliminates the tasks' mean by hand, and checks nothing."""
    X, y, task = school
    model = oa.MultiTaskRidge(100.0, coupling=oa.Isotropic(0.99))

    def by_blocks():
        own = [task == t for t in np.unique(task)]
        Z, eye = [X[rows] - X[rows].mean(axis=0) for rows in own], np.eye(X.shape[1])
        grams = np.array([z.T @ z for z in Z])
        moments = np.array([y[rows] @ z for rows, z in zip(own, Z, strict=True)])
        inverses = np.linalg.inv(grams + 100 * eye)
        alone = np.einsum("tij,tj->ti", inverses, moments)
        mean = np.linalg.solve(eye - 99 * inverses.mean(axis=0), alone.mean(axis=0))
        return alone + 99 * inverses @ mean

    def ours():
        return model.fit(X, y, task=task).coef_

    job = "Ridge for the 139 tasks of School, isotropic, at a given penalty"
    found = turns(job, ours, {"NumPy, the same model by blocks": by_blocks}, rounds=21)
    np.testing.assert_allclose(*found.values(), atol=1e-8)


def beside_gpboost(turns, job, X, y, task, rounds):
    pytest.importorskip("gpboost")
    test = np.random.default_rng(0).random(len(y)) < 0.25
    X = X[:, grouped.independent_columns(X[~test])]
    data = X[~test], y[~test], task[~test], X[test], task[test]
    ours, theirs = (functools.partial(f, *data) for f in (grouped.ours, grouped.random_intercept))

    def note(predicted):
        return f"R² {oa.metrics.r2(y[test], predicted):.3f}"

    turns(job, ours, {"GPBoost, a random intercept": theirs}, rounds=rounds, note=note)


def test_school_search(turns, school):
    beside_gpboost(turns, "Choose the penalties for School, fit and predict", *school, rounds=21)


def test_wide_search(turns):
    (X, _, Y), task = related(10_000, 200, 100), np.arange(10_000) % 100
    job = "Choose the penalties, fit and predict, 10,000 × 200, 100 tasks"
    beside_gpboost(turns, job, X, Y[np.arange(len(X)), task], task, rounds=5)


@pytest.mark.parametrize("who", ["objadapt", "scikit-learn, 139 uncoupled fits"])
def test_school_quantiles(race, school, who):
    X, y, task = school
    model = oa.MultiTaskRegressor(10.0, loss=oa.losses.Quantile(0.9), coupling=oa.Isotropic(0.99))
    ours = functools.partial(model.fit, X, y, task=task)
    theirs = functools.partial(
        one_fit_a_task, lambda: QuantileRegressor(quantile=0.9, alpha=0.01), *school
    )
    race(
        "The 90% quantile for the tasks of School",
        who,
        ours if who == "objadapt" else theirs,
        rounds=2,
    )


@pytest.mark.parametrize("who", ["objadapt", "scikit-learn"])
@pytest.mark.parametrize("couplings", ["one coupling", "objadapt also chooses the coupling"])
def test_linear_path(race, couplings, who):
    X, _, Y = related(10_000, 500, 50)
    ours = oa.MultiTaskRidgeCV(
        ALPHAS, coupling=oa.Isotropic(0.9) if couplings == "one coupling" else "auto"
    )
    model = ours if who == "objadapt" else RidgeCV(ALPHAS)
    race(f"30 alphas, 10,000 × 500, 50 tasks, {couplings}", who, lambda: model.fit(X, Y), rounds=1)


@pytest.mark.parametrize("who", ["objadapt", "himalaya"])
def test_kernel_path(race, who):
    X, _, Y = related(2000, 20, 50)
    model = oa.MultiTaskKernelRidgeCV(ALPHAS)
    if who == "himalaya":
        model = pytest.importorskip("himalaya.kernel_ridge").KernelRidgeCV(ALPHAS, kernel="rbf")
    race("30 alphas, RBF kernel, 2,000 rows, 50 tasks", who, lambda: model.fit(X, Y), rounds=1)


@pytest.mark.parametrize("who", ["objadapt", "scikit-learn"])
@pytest.mark.parametrize("name", ["Ridge", "Kernel ridge"])
def test_without_a_coupling(race, name, who):
    shape, ours, theirs = {
        "Ridge": ((10_000, 500, 50), oa.MultiTaskRidge, Ridge),
        "Kernel ridge": (
            (2000, 20, 50),
            oa.MultiTaskKernelRidge,
            lambda: KernelRidge(kernel="rbf"),
        ),
    }[name]
    (X, _, Y), model = related(*shape), ours() if who == "objadapt" else theirs()
    job = "{} without a coupling, {:,} × {}, {} tasks".format(name, *shape)
    race(job, who, lambda: model.fit(X, Y), rounds=3)


@pytest.mark.parametrize("who", ["objadapt", "scikit-learn, a fit a label"])
def test_logistic_labels(race, who):
    X, Y = make_multilabel_classification(5000, 50, n_classes=20, random_state=0)

    def theirs():
        return [LogisticRegression(solver="newton-cholesky").fit(X, y) for y in Y.T]

    ours = functools.partial(oa.MultiTaskClassifier(loss="logistic").fit, X, Y)
    race(
        "Logistic regression, 5,000 × 50, 20 labels",
        who,
        ours if who == "objadapt" else theirs,
        rounds=3,
    )


@pytest.mark.parametrize("n", [100_000, 1_000_000])
def test_many_tasks(race, benchmark, n):
    rng = np.random.default_rng(0)
    X, y, task = rng.normal(size=(n, 20)), rng.normal(size=n), rng.integers(n // 100, size=n)
    fit = functools.partial(oa.MultiTaskRidge(coupling=oa.Isotropic(0.9)).fit, X, y, task=task)
    tracemalloc.start()
    fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    race(f"Isotropic ridge, {n:,} × 20, {n // 100:,} tasks", "objadapt", fit, rounds=5)
    benchmark.extra_info["note"] = f"{peak / 1e6:.0f} MB beyond the input"
    assert peak < 1e9
