"""The kernels for whole loops, against NumPy, and all of them against exact arithmetic."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import objadapt as oa
from objadapt import kernels

pytestmark = pytest.mark.filterwarnings("error")
SEEDS = st.integers(0, 10**6)


def exact(array):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(array, float))


def exact_inverse(Z):
    both = np.hstack([Z, exact(np.eye(len(Z)))])
    for k in range(len(Z)):
        row = both[k] / both[k, k]
        both = both - np.outer(both[:, k], row)
        both[k] = row
    return both[:, len(Z) :]


def assert_close_in_any_units(P, expected, tol):
    size = np.sqrt(np.diag(expected).astype(float))
    assert np.abs((P - expected.astype(float)) / np.outer(size, size)).max() < tol


def unlike_columns(n, seed=0):
    """A constant, a Unix time over a year, a flag, and a tiny amount."""
    rng = np.random.default_rng(seed)
    X = np.c_[np.ones(n), 1.7e9 + 3e7 * rng.random(n), rng.random(n) < 0.3, 1e-6 * rng.random(n)]
    return X, X @ [2, 1e-8, 3, 1e6] + rng.normal(size=n)


@pytest.mark.parametrize("n", [60, 30_000])  # row by row, and through BLAS
def test_a_unix_time_beside_a_flag(n):
    X, y = unlike_columns(60)
    copies, E = n // 60, exact(X)
    expected = exact_inverse(exact(np.eye(4)) + copies * E.T @ E)
    coef = (expected @ (copies * E.T @ exact(y))).astype(float)
    X, y = np.tile(X, (copies, 1)), np.tile(y, copies)
    one, many, fitted, S = np.array([np.eye(4)] * 4)
    w, arms = np.zeros(4), kernels.RidgeArms(3, 4)
    for x, target in zip(X, y, strict=True):
        kernels.sherman_morrison(one, x)
        kernels.inverse_sqrt_update(S, x)
        arms.update(1, x, target)
    kernels.woodbury(many, X)
    kernels.recursive_least_squares(X, y, w, fitted)
    for P in one, many, fitted, S @ S.T:
        assert_close_in_any_units(P, expected, 1e-6)
    assert_allclose(w, coef, rtol=1e-6)
    assert_allclose(arms.coef_[1], coef, rtol=1e-9)
    assert arms.scores(X[0])[1][1] ** 2 == pytest.approx(float(E[0] @ expected @ E[0]), rel=1e-9)


def test_two_times_that_cancel_are_remarked_on():
    x = np.array([1.7e9, 1.7e9 + 60])
    for update in kernels.sherman_morrison, lambda P, x: kernels.woodbury(P, [x]):
        with pytest.warns(RuntimeWarning, match="precision is lost in Z_inv"):
            update(np.eye(2), x)
    with pytest.warns(RuntimeWarning, match="precision is lost in S"):
        kernels.inverse_sqrt_update(np.eye(2), 1e6 * x)
    with pytest.warns(RuntimeWarning, match="nearly singular"):
        kernels.ball_newton_step([0, 0], [1e-20, 0], [[1, 1], [1, 1 + 1e-15]])


def test_one_huge_value_leaves_a_usable_inverse():
    P = np.eye(1)
    kernels.sherman_morrison(P, np.array([1e9]))
    assert P[0, 0] == pytest.approx(1e-18, rel=1e-12, abs=0)


@pytest.mark.parametrize("forgetting", [1, 0.99])
@pytest.mark.parametrize(("dtype", "tol"), [(np.float64, 1e-10), (np.float32, 1e-6)])
def test_a_million_updates(forgetting, dtype, tol):
    rng, n = np.random.default_rng(0), 10**6
    X = rng.normal(size=(n, 3)) * [1, 1e5, 1e-2] + [3, 0, 0]
    y, w, P = X @ [1, 1e-5, 100] + rng.normal(size=n), np.zeros(3, dtype), np.eye(3, dtype=dtype)
    kernels.recursive_least_squares(X, y, w, P, forgetting)
    last = slice(0 if forgetting == 1 else -20_000, None)
    L = X[last].astype(np.longdouble)
    weighted = L.T * np.longdouble(forgetting) ** np.arange(len(L))[::-1]
    expected = exact_inverse(exact(weighted @ L + np.eye(3) * (forgetting == 1)))
    assert_close_in_any_units(P, expected, tol)
    assert_allclose(w, expected.astype(float) @ (weighted @ y[last]), rtol=10 * tol)


@given(SEEDS, st.integers(2, 40))
def test_an_inverse_from_numpy_can_be_updated_with_forgetting(seed, d):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(d, d))
    Z = np.eye(d) + A.T @ A
    P = np.linalg.inv(Z)  # symmetric to rounding only
    for x in rng.normal(size=(900, d)):
        Z, P = 0.95 * Z + np.outer(x, x), P / 0.95
        kernels.sherman_morrison(P, x)
    assert_allclose(P @ Z, np.eye(d), atol=1e-9)


def test_forgetting_without_news_is_named_and_changes_nothing():
    X, w, P = np.c_[np.ones(9000), np.zeros(9000)], np.zeros(2), np.eye(2)
    with pytest.raises(ValueError, match="column that stays 0"):
        kernels.recursive_least_squares(X, X[:, 0], w, P, 0.9)
    assert_array_equal(np.c_[w, P], np.c_[[0, 0], np.eye(2)])


@given(SEEDS, st.integers(1, 6), st.sampled_from([1.0, np.inf]), st.booleans())
def test_a_newton_step_in_any_units(seed, d, radius, signed):
    rng = np.random.default_rng(seed)
    A, unit = rng.normal(size=(d, d)), 10.0 ** rng.integers(0, 10, d)
    Z, grad = (A @ A.T + np.eye(d)) * np.outer(unit, unit), 9 * rng.normal(size=d) * unit
    t = kernels.ball_newton_step(np.zeros(d), grad, Z, radius=radius, nonnegative=signed)
    slope, free = (exact(Z) @ exact(t) + exact(grad)).astype(float), (t != 0)
    mu = 0
    if np.linalg.norm(t) > radius - 1e-9:
        mu = -np.sum(slope * t / unit**2) / np.sum((t / unit) ** 2)
    assert mu >= 0
    assert_allclose(((slope + mu * t) / unit)[free], 0, atol=1e-7)
    assert (slope[~free] >= 0).all()


@pytest.mark.parametrize(("n", "d"), [(0, 3), (5, 3), (20, 200), (900, 30)])
@pytest.mark.parametrize(("dtype", "tol"), [(np.float64, 1e-10), (np.float32, 1e-5)])
def test_woodbury_adds_rows_and_takes_them_back(n, d, dtype, tol):
    X, P = np.random.default_rng(0).normal(size=(n, d)) / 9, np.eye(d, dtype=dtype, order="F")
    Z = np.eye(d) + 0.5 * X.T @ X
    assert kernels.woodbury(P, X, 0.5) == pytest.approx(np.linalg.slogdet(Z)[1])
    assert_allclose(P, np.linalg.inv(Z), atol=tol)
    before = P.copy()
    if n:
        with pytest.raises(ValueError, match="not positive definite"):
            kernels.woodbury(P, X, -1e4)
        assert_array_equal(P, before)
    kernels.woodbury(P, X, -0.5)
    assert_allclose(P, np.eye(d), atol=10 * tol)


@given(SEEDS, st.integers(1, 9), st.sampled_from([1, 0.9, 0.5]))
def test_recursive_least_squares_equals_the_loop(seed, d, forgetting):
    rng = np.random.default_rng(seed)
    X, y, w, P = rng.normal(size=(60, d)), rng.normal(size=60), rng.normal(size=d), np.eye(d)
    Z, coef, errors = np.eye(d), w.copy(), []
    for x, target in zip(X, y, strict=True):
        errors.append(target - coef @ x)
        Z = forgetting * Z + np.outer(x, x)
        coef += np.linalg.solve(Z, x) * errors[-1]
    assert_allclose(kernels.recursive_least_squares(X, y, w, P, forgetting), errors, atol=1e-8)
    assert_allclose(w, coef, atol=1e-8)
    assert_allclose(P @ Z, np.eye(d), atol=1e-8)


@pytest.mark.parametrize("kernel", [kernels.sherman_morrison, kernels.inverse_sqrt_update])
@pytest.mark.parametrize("d", [1, 5, 70])
@pytest.mark.parametrize("kind", [np.float32, np.int64, np.int32, np.uint8, bool])
def test_float32_matrices_and_other_vectors(kernel, d, kind):
    single, double = np.eye(d, dtype=np.float32), np.eye(d)
    for x in np.random.default_rng(0).integers(2, size=(9, d)):
        gain = kernel(double, x.astype(float), 2.0)
        assert kernel(single, x.astype(kind), 2) == pytest.approx(gain, rel=1e-4)
    assert_allclose(single, double, atol=1e-6)


@given(SEEDS, st.integers(1, 19), st.integers(1, 6), st.booleans())
def test_ridge_arms_equal_a_ridge_for_each(seed, n_arms, d, shared):
    rng, arms = np.random.default_rng(seed), kernels.RidgeArms(n_arms, d, 0.5)
    Z, b = np.tile(0.5 * np.eye(d), (n_arms, 1, 1)), np.zeros((n_arms, d))
    for _ in range(25):
        x, arm, reward = rng.normal(size=d if shared else (n_arms, d)), rng.integers(n_arms), 0.7
        each = np.broadcast_to(x, b.shape)
        solved = np.linalg.solve(Z, each[..., None])[..., 0]
        expected = np.sum(solved * b, axis=1), np.sqrt(np.sum(solved * each, axis=1))
        assert_allclose(arms.scores(x), expected, atol=1e-12)
        arms.update(arm, x, reward)
        Z[arm] += np.outer(each[arm], each[arm])
        b[arm] += reward * each[arm]
    assert_allclose(arms.coef_, np.linalg.solve(Z, b[..., None])[..., 0], atol=1e-12)


def test_ridge_arms_are_saved(tmp_path):
    arms = kernels.RidgeArms(9, 2)
    arms.update(8, [1, 2], True)
    oa.save(arms, tmp_path / "arms.oa")
    for copy in oa.load(tmp_path / "arms.oa"), pickle.loads(pickle.dumps(arms)):
        assert_array_equal(copy.scores([3, 1]), arms.scores([3, 1]))


def frozen(array):
    array.flags.writeable = False
    return array


def rls(**changed):
    given = {"X": np.eye(2), "y": np.ones(2), "w": np.zeros(2), "Z_inv": np.eye(2)}
    return kernels.recursive_least_squares(**given | changed)


ARMS = kernels.RidgeArms(3, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rls(forgetting=0), "forgetting"),
        (lambda: rls(forgetting=1.1), "forgetting"),
        (lambda: rls(y=[1, np.nan]), "y contains NaN"),
        (lambda: rls(y=[1]), "y has 1 values"),
        (lambda: rls(w=[0, 0]), "w is updated in place"),
        (lambda: rls(w=np.zeros(3)), "w must have shape"),
        (lambda: rls(Z_inv=frozen(np.eye(2))), "read-only"),
        (lambda: rls(Z_inv=np.tri(2)), "not symmetric"),
        (lambda: rls(Z_inv=-np.eye(2)), "not positive definite"),
        (lambda: kernels.woodbury(np.eye(2), np.eye(3)), "X must have 2 columns"),
        (lambda: kernels.woodbury(np.eye(2, dtype=int), np.eye(2)), "float64 or float32"),
        (lambda: ARMS.update(3, [1, 2], 1), "arm"),
        (lambda: ARMS.update(-1, [1, 2], 1), "arm"),
        (lambda: ARMS.update(0, np.ones(2), np.nan), "reward contains NaN"),
        (lambda: ARMS.update(0, np.array([1, 1e200]), 1), "scale it"),
        (lambda: ARMS.scores(np.ones((2, 2))), "x must have shape"),
        (lambda: ARMS.scores(np.full((3, 2), np.nan)), "x contains NaN"),
        (lambda: kernels.RidgeArms(3, 2, 0), "lam"),
        (lambda: kernels.RidgeArms(10**6, 10**3), "GB"),
        (lambda: kernels.MaskedLeastSquares(np.eye(2), np.eye(3), np.eye(3)), "shapes"),
        (lambda: kernels.MaskedLeastSquares([[1]], [[np.nan]], [[1]]), "Y is NaN"),
        (lambda: kernels.MaskedLeastSquares([[np.nan]], [[1]], [[1]]), "X contains NaN"),
        (lambda: kernels.MaskedLeastSquares([[1]], [[1]], [[1]], dtype=int), "dtype"),
        (lambda: kernels.MaskedLeastSquares([[1]], [[1]], [[1]]).value([[1, 2]]), "W has shape"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
    assert not ARMS.coef_.any()


@pytest.mark.parametrize(("n", "density"), [(300, 0.5), (300, None), (8, 0.5), (30, 0.05)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("dtype", "tol"), [(np.float64, 1e-11), (np.float32, 1e-5)])
def test_a_prepared_problem_equals_the_formula(n, density, container, dtype, tol):
    rng = np.random.default_rng(0)
    X, W, Y = (rng.normal(size=shape) for shape in [(n, 5), (5, 4), (n, 4)])
    mask = rng.uniform(1, 2, (n, 1)) * (rng.random((n, 4)) < (density or 1))
    A, hidden = np.eye(4) + 0.3, np.where(mask > 0, Y, np.nan)
    arguments = container(X.astype(dtype)), hidden, container(mask)
    problem = kernels.MaskedLeastSquares(*arguments, dtype=dtype)
    expected = 2 * X.T @ ((X @ W - Y) * mask**2) + 0.2 * W @ A
    once = kernels.masked_gradient(arguments[0], W, *arguments[1:], A=A, lam=0.1, dtype=dtype)
    value = np.sum(((X @ W - Y) * mask) ** 2) + 0.1 * np.trace(W @ A @ W.T)
    X[:], hidden[:], mask[:] = 0, 0, 0  # the problem has its own copies
    for gradient in problem.gradient(W, A, 0.1), once:
        assert gradient.dtype == dtype
        assert_allclose(gradient, expected, atol=tol * abs(expected).max())
    assert problem.value(W, A, 0.1) == pytest.approx(value, rel=tol)
    step = rng.normal(size=W.shape)
    slope = (problem.value(W + step, A, 0.1) - problem.value(W - step, A, 0.1)) / 2
    assert slope == pytest.approx(np.vdot(expected, step), rel=100 * tol)


def test_the_value_of_a_nearly_perfect_fit_keeps_its_digits():
    (X, _), W = unlike_columns(500), np.array([[2, 1e-3, 3, 1e6]]).T
    problem = kernels.MaskedLeastSquares(X, X @ W + 0.01, np.ones((500, 1)), dtype=np.float32)
    assert problem.value(W) == pytest.approx(500 * 0.01**2, rel=1e-5)
