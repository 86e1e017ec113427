import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference.newton import newton_step
from scipy.optimize import minimize

from objadapt.kernels import ball_newton_step


def problem(d, condition, pull, seed):
    rng = np.random.default_rng(seed)
    Q = np.linalg.qr(rng.normal(size=(d, d)))[0]
    Z = (Q * np.geomspace(1, condition, d)) @ Q.T
    theta = rng.normal(size=d)
    return theta / np.linalg.norm(theta), pull * rng.normal(size=d), Z, rng.random(d) < 0.6


@settings(max_examples=300)
@given(
    d=st.sampled_from([1, 2, 3, 5, 10, 30, 60]),
    condition=st.sampled_from([1, 3, 1e2, 1e4, 1e6]),
    pull=st.sampled_from([0, 1e-3, 1, 1e3, 1e7]),
    radius=st.sampled_from([0.01, 1, 30]),
    signs=st.sampled_from(["none", "all", "some"]),
    seed=st.integers(0, 999),
)
def test_equals_scipy(d, condition, pull, radius, signs, seed):
    theta, grad, Z, mask = problem(d, condition, pull, seed)
    nonnegative = {"none": None, "all": True, "some": mask}[signs]
    step = ball_newton_step(theta, grad, Z, radius=radius, nonnegative=nonnegative)
    assert_allclose(step, newton_step(theta, grad, Z, radius, nonnegative), rtol=0, atol=1e-7)
    assert np.linalg.norm(step) <= radius * (1 + 1e-15)
    assert nonnegative is None or (step[nonnegative] >= 0).all()


def test_the_oracle_agrees_with_a_general_optimiser():
    theta, grad, Z, mask = problem(6, 30, 10, 3)
    result = minimize(
        lambda t: (t - theta) @ Z @ (t - theta) / 2 + grad @ (t - theta),
        np.zeros(6),
        bounds=[(0 if signed else None, None) for signed in mask],
        constraints={"type": "ineq", "fun": lambda t: 1 - t @ t},
        tol=1e-14,
    )
    expected = newton_step(theta, grad, Z, nonnegative=mask)
    assert_allclose(result.x, expected, atol=1e-5)
    assert np.linalg.norm(expected) == pytest.approx(1)
    assert np.abs(expected[mask]).min() < 1e-12


def test_known_answers():
    assert_allclose(ball_newton_step([0, 0], [-3, -4], np.eye(2)), [0.6, 0.8])
    assert_allclose(ball_newton_step([0, 0], [-3, 4], np.eye(2), nonnegative=True), [1, 0])
    assert_allclose(ball_newton_step([0, 0], [-3, 4], 2 * np.eye(2), radius=np.inf), [1.5, -2])
    assert_array_equal(ball_newton_step([0, 0], [3, 4], np.eye(2), nonnegative=True), [0, 0])


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_the_scale_of_the_objective_does_not_matter(scale):
    theta, grad, Z, _ = problem(5, 100, 10, 0)
    step = ball_newton_step(theta, scale * grad, scale * Z)
    assert_allclose(step, ball_newton_step(theta, grad, Z), atol=1e-12)


def test_kinds_of_input():
    theta, grad, Z, mask = problem(5, 10, 10, 0)
    expected = ball_newton_step(theta, grad, Z, nonnegative=mask)
    for convert in (np.ndarray.tolist, np.float32, np.asfortranarray):
        arguments = map(convert, (theta, grad, Z))
        step = ball_newton_step(*arguments, radius=1, nonnegative=mask.tolist())
        assert_allclose(step, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"Z": [[1, 2], [2, 1]]}, ValueError, "not positive definite"),
        ({"Z": np.zeros((2, 2))}, ValueError, "not positive definite"),
        ({"Z": -np.eye(2)}, ValueError, "not positive definite"),
        ({"Z": [[1, 0.5], [0, 1]]}, ValueError, "not symmetric"),
        ({"Z": np.array([[1, np.nan], [0, 1]])}, ValueError, "Z contains NaN"),
        ({"Z": np.diag([1, np.inf])}, ValueError, "Z contains"),
        ({"Z": np.ones((2, 3))}, ValueError, "square"),
        ({"theta": np.zeros(3)}, ValueError, "theta must have shape"),
        ({"grad": np.array([0, np.inf])}, ValueError, "grad contains infinity"),
        ({"grad": np.full(2, 1e300)}, ValueError, "overflows"),
        ({"radius": 0.0}, ValueError, "radius"),
        ({"radius": np.nan}, ValueError, "radius"),
        ({"nonnegative": [0, 1]}, TypeError, "boolean mask"),
        ({"nonnegative": [True]}, ValueError, "nonnegative has 1"),
    ],
)
def test_bad_input(change, error, message):
    with pytest.raises(error, match=message):
        ball_newton_step(**{"theta": np.zeros(2), "grad": np.ones(2), "Z": np.eye(2), **change})
