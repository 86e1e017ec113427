import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import sgd as reference
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR
from sklearn.tree import ExtraTreeRegressor

from objadapt import ResidualFitter
from objadapt._core.trees.sgd import descend

CONTAINERS = [np.asarray, sparse.csr_matrix]


def problem(n, d, outputs=2):
    rng = np.random.default_rng(0)
    X = rng.normal(1, size=(n, d)) * (rng.random((n, d)) < 0.6)
    R = X @ rng.normal(size=(d, outputs)) + rng.normal(3, size=(n, outputs))
    return X, R, rng.uniform(0, 2, n) * (np.arange(n) != 3)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("shape", [(60, 8), (12, 30)])
@pytest.mark.parametrize("alpha", [0, 2.5])
def test_ridge_equals_scikit_learns(container, shape, alpha):
    X, R, weight = problem(*shape)
    ours = ResidualFitter(container(X), "ridge", alpha=alpha, sample_weight=weight).fit(R)
    theirs = Ridge(alpha, solver="svd") if alpha else LinearRegression()
    theirs.fit(X[weight > 0], R[weight > 0], weight[weight > 0])
    assert_allclose(ours.predict(container(X + 1)), theirs.predict(X + 1), atol=1e-9)


@pytest.mark.parametrize("container", CONTAINERS)
def test_ridge_without_a_penalty_takes_redundant_features_in_any_units(container):
    X, R, _ = problem(60, 4)
    odd = np.c_[X * [1e-9, 1, 1, 1e9], X[:, 1] + X[:, 2], np.full(60, 0.1), np.zeros(60)]
    ours = ResidualFitter(container(odd), "ridge").fit(R).predict(odd)
    assert_allclose(ours, LinearRegression().fit(X, R).predict(X), atol=1e-8)


@pytest.mark.parametrize("dense", [True, False])
@pytest.mark.parametrize("penalty", [0, 0.3, 1e12])
def test_sgd_equals_its_plain_twin(dense, penalty):
    X, R, _ = problem(20, 5)
    X[4] = 0
    rng, csr = np.random.default_rng(0), sparse.csr_array(X)
    start, shift = rng.normal(size=(2, 5)), X.mean(axis=0)
    steps = (R.T.copy(), rng.integers(20, size=90).astype(np.intp), rng.random(90), penalty)
    matrix = (csr.data, csr.indices.astype(np.intp), csr.indptr.astype(np.intp))
    coef = start.copy()
    starts = np.arange(21, dtype=np.intp) * 5
    descend(coef, *((X.ravel(), None, starts) if dense else matrix), shift, *steps)
    assert_allclose(coef, reference.descend(start, X - shift, *steps), rtol=1e-8)
    with pytest.raises(ValueError, match="out of range"):
        descend(coef, matrix[0], matrix[1] + 1, matrix[2], shift, *steps)


def test_a_burst_of_sgd_comes_close_to_least_squares_in_any_units():
    X, R, weight = problem(500, 6)
    best = LinearRegression().fit(X, R, weight).predict(X)
    X = X * 10.0 ** np.arange(-3, 3)
    dense, csr = (
        ResidualFitter(f(X), "sgd", sample_weight=weight, random_state=0).fit(R).predict(X)
        for f in CONTAINERS
    )
    assert np.mean((dense - best) ** 2) < 0.01 * best.var()
    assert_allclose(csr, dense, atol=1e-9)


def test_a_regressor_for_one_output_is_fitted_to_each():
    X, R, weight = problem(40, 3)
    ours = ResidualFitter(X, SVR(gamma=1), sample_weight=weight).fit(R).predict(X)
    kept = weight > 0
    assert_allclose(ours[:, 1], SVR(gamma=1).fit(X[kept], R[kept, 1], weight[kept]).predict(X))


def test_a_regressor_is_cloned_and_seeded():
    X, R, _ = problem(40, 3)
    tree = ExtraTreeRegressor(max_depth=2)
    a, b = (ResidualFitter(X, tree, random_state=1).fit(R[:, 0]).predict(X) for _ in "ab")
    assert_array_equal(a, b)
    assert tree.random_state is None
    assert not hasattr(tree, "tree_")


X, R, WEIGHT = problem(30, 2)
FRAME = pd.DataFrame(X, columns=["a", "b"])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ResidualFitter(X[:, 0]), ValueError, "X must be 2-D"),
        (lambda: ResidualFitter(X[:0]), ValueError, "at least one row"),
        (lambda: ResidualFitter(X + np.inf, "ridge"), ValueError, "X contains infinity"),
        (lambda: ResidualFitter(X * np.nan, "ridge"), ValueError, "X contains NaN"),
        (lambda: ResidualFitter(X, "forest"), ValueError, "learner must be"),
        (lambda: ResidualFitter(X, Ridge), TypeError, "learner must be"),
        (lambda: ResidualFitter(X, LogisticRegression()), TypeError, "regressor"),
        (lambda: ResidualFitter(X, max_bins=256), ValueError, "max_bins"),
        (
            lambda: ResidualFitter(X, KNeighborsRegressor(), sample_weight=WEIGHT),
            ValueError,
            "none",
        ),
        (lambda: ResidualFitter(sparse.eye(20_000), "ridge"), ValueError, "use 'sgd'"),
        (lambda: ResidualFitter(X).fit(R[1:]), ValueError, "each of the 30 rows"),
        (lambda: ResidualFitter(X).fit(R * np.nan), ValueError, "residual contains NaN"),
        (lambda: ResidualFitter(X).fit(np.full(30, 1e308)), ValueError, "too large"),
        (lambda: ResidualFitter(X).fit(R).predict(X[:, :1]), ValueError, "1 features"),
        (lambda: ResidualFitter(X, "sgd").fit(R).predict(X * np.nan), ValueError, "NaN"),
        (lambda: ResidualFitter(FRAME).fit(R).predict(FRAME[["b", "a"]]), ValueError, "columns"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
