"""The public kernels, with their checks on, beside the NumPy lines that they replace."""

import numpy as np
import pytest
from scipy.linalg.blas import dger
from scipy.optimize import brentq

from objadapt import kernels

SIZES = pytest.mark.parametrize("k", [10, 100, 1000])


def numpy_sherman_morrison(Z_inv, x):
    v = Z_inv @ x
    q = x @ v
    Z_inv -= np.outer(v, v / (1 + q))
    return np.log1p(q)


def blas_sherman_morrison(Z_inv, x):
    v = Z_inv @ x
    q = x @ v
    dger(-1 / (1 + q), v, v, a=Z_inv.T, overwrite_a=True)
    return np.log1p(q)


def numpy_inverse_sqrt_update(S, x):
    v = S.T @ x
    rho = np.sqrt(1 + v @ v)
    S -= np.outer(S @ v, v / (rho * (rho + 1)))
    return 2 * np.log(rho)


def numpy_ball_newton_step(theta, grad, Z):
    e, U = np.linalg.eigh(Z)
    b = U.T @ (Z @ theta - grad)
    mu = brentq(lambda m: ((b / (e + m)) ** 2).sum() - 1, 0, np.linalg.norm(b))
    return U @ (b / (e + mu))


def race_updates(race, job, who, update, k):
    xs = list(np.random.default_rng(0).normal(size=(200 if k < 1000 else 10, k)))
    matrix = np.eye(k)

    def run():
        for x in xs:
            update(matrix, x)

    race(job, who, run, rounds=30, per=len(xs))
    assert np.isfinite(matrix).all()
    assert np.trace(matrix) < k


@SIZES
@pytest.mark.parametrize("who", ["objadapt", "NumPy", "BLAS dger"])
def test_sherman_morrison(race, who, k):
    update = {
        "objadapt": kernels.sherman_morrison,
        "NumPy": numpy_sherman_morrison,
        "BLAS dger": blas_sherman_morrison,
    }[who]
    race_updates(race, f"sherman_morrison, d = {k}", who, update, k)


@SIZES
@pytest.mark.parametrize("who", ["objadapt", "NumPy"])
def test_inverse_sqrt_update(race, who, k):
    update = kernels.inverse_sqrt_update if who == "objadapt" else numpy_inverse_sqrt_update
    race_updates(race, f"inverse_sqrt_update, d = {k}", who, update, k)


@pytest.mark.parametrize("k", [10, 100])
@pytest.mark.parametrize("condition", [3, 10**6])
@pytest.mark.parametrize("who", ["objadapt", "NumPy eigh + brentq"])
def test_ball_newton_step(race, who, condition, k):
    rng = np.random.default_rng(0)
    Q = np.linalg.qr(rng.normal(size=(k, k)))[0]
    Z = (Q * np.geomspace(1, condition, k)) @ Q.T
    theta = np.ones(k) / k**0.5
    grad = -0.5 * theta + 0.1 * rng.normal(size=k) / k**0.5
    step = kernels.ball_newton_step if who == "objadapt" else numpy_ball_newton_step
    job = f"ball_newton_step, d = {k}, condition number {condition:,}"
    assert np.linalg.norm(race(job, who, lambda: step(theta, grad, Z))) == pytest.approx(1)
