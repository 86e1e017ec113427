import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from objadapt.kernels import inverse_sqrt_update, sherman_morrison

both = pytest.mark.parametrize("kernel", [sherman_morrison, inverse_sqrt_update])


def problem(d, seed=0):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(d, d))
    return A @ A.T / d + np.eye(d), rng.normal(size=d)


@given(st.integers(1, 90), st.integers(0, 99), st.floats(0, 50))
def test_updates_equal_inverting_again(d, seed, scale):
    Z, x = problem(d, seed)
    after = Z + scale * np.outer(x, x)
    gain = np.linalg.slogdet(after)[1] - np.linalg.slogdet(Z)[1]
    Z_inv = np.linalg.inv(Z)
    S = np.linalg.cholesky(Z_inv) @ np.linalg.qr(Z)[0]
    assert sherman_morrison(Z_inv, x, scale) == pytest.approx(gain, abs=1e-10)
    assert inverse_sqrt_update(S, x, scale) == pytest.approx(gain, abs=1e-10)
    assert_allclose(Z_inv, np.linalg.inv(after), atol=1e-11)
    assert_allclose(S @ S.T, np.linalg.inv(after), atol=1e-11)


def test_no_drift_after_200_000_updates():
    xs = np.random.default_rng(0).normal(size=(200_000, 20))
    S, Z_inv = np.eye(20), np.eye(20)
    for x in xs:
        inverse_sqrt_update(S, x)
        sherman_morrison(Z_inv, x)
    Z = np.eye(20) + xs.T @ xs
    assert np.abs(S @ S.T @ Z - np.eye(20)).max() < 1e-9
    assert np.abs(Z_inv @ Z - np.eye(20)).max() < 1e-9
    assert_array_equal(Z_inv, Z_inv.T)


@both
def test_a_negative_scale_undoes_an_update(kernel):
    matrix, x = np.eye(4), problem(4)[1]
    assert kernel(matrix, x, 2) == pytest.approx(-kernel(matrix, x, -2))
    assert_allclose(matrix, np.eye(4), atol=1e-12)


@both
@pytest.mark.parametrize(
    "view",
    [lambda s: s[1], lambda s: s[1].T, lambda s: s[:, :, 1], lambda s: s[1, ::-1, ::-1]],
    ids=["slice", "fortran", "strided", "reversed"],
)
def test_views_are_updated_in_place(kernel, view):
    Z, x = problem(3)
    stack, expected = np.full((3, 3, 3), 7.0), np.full((3, 3, 3), 7.0)
    view(stack)[...] = Z
    kernel(view(stack), x)
    kernel(Z, x)
    view(expected)[...] = Z
    assert_array_equal(stack, expected)


@both
@pytest.mark.parametrize(
    "x",
    [
        [1, 2, 3],
        np.array([[1.0], [2.0], [3.0]]),
        np.float32([1, 2, 3]),
        np.array([3.0, 0, 2, 0, 1])[::-2],
        np.array([1, 2, 3], dtype=">f8"),
        np.frombuffer(b"." + np.array([1.0, 2, 3]).tobytes(), offset=1),
    ],
)
def test_kinds_of_x(kernel, x):
    ours, expected = np.eye(3), np.eye(3)
    assert kernel(ours, x, np.float32(2)) == kernel(expected, np.array([1.0, 2, 3]), 2.0)
    assert_array_equal(ours, expected)


@both
def test_x_may_be_a_row_of_the_matrix(kernel):
    Z = problem(5)[0]
    expected = Z.copy()
    kernel(expected, Z[0].copy())
    kernel(Z, Z[0])
    assert_array_equal(Z, expected)


@both
@pytest.mark.parametrize(
    ("matrix", "x", "scale", "error", "message"),
    [
        (np.eye(2).tolist(), [1, 1], 1, TypeError, "in place"),
        (np.eye(2, dtype=np.float16), [1, 1], 1, TypeError, "float64"),
        (np.eye(2, dtype=int), [1, 1], 1, TypeError, "float64"),
        (np.broadcast_to(np.eye(2), (2, 2)), [1, 1], 1, ValueError, "read-only"),
        (np.ones((2, 3)), [1, 1], 1, ValueError, "square"),
        (np.eye(0), [], 1, ValueError, "non-empty"),
        (np.eye(2), np.ones(3), 1.0, ValueError, r"x must have shape \(2,\)"),
        (np.eye(2), np.array([1, np.nan]), 1.0, ValueError, "x contains NaN"),
        (np.eye(2), np.ones(2), np.inf, ValueError, "scale must be finite"),
        (np.eye(2), np.ones(2), "1", TypeError, "scale"),
        (np.eye(2), np.ones(2), -0.5, ValueError, "not positive definite"),
        (np.eye(2), np.full(2, 1e200), 1.0, ValueError, "overflows"),
        (np.diag([1, np.inf]), np.array([1.0, 0]), 1.0, ValueError, "NaN or infinity"),
    ],
)
def test_bad_input_changes_nothing(kernel, matrix, x, scale, error, message):
    before = np.array(matrix)
    with pytest.raises(error, match=message):
        kernel(matrix, x, scale)
    assert_array_equal(matrix, before)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 0], [0, -1]], "not positive definite"),
        ([[1, 2], [2, 1]], "not positive definite"),
        ([[1, 0.5], [0, 1]], "not symmetric"),
    ],
)
def test_sherman_morrison_refuses_what_is_no_inverse(matrix, message):
    with pytest.raises(ValueError, match=message):
        sherman_morrison(np.array(matrix, dtype=float), [1, -1])
