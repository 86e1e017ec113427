import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize, minimize_scalar

from objadapt.boosting._mixing import best_mix
from objadapt.boosting._objective import WeightedLoss
from objadapt.losses import Absolute, Huber, LabelwiseMargin, Logistic, Quantile, Squared

LOSSES = [Squared(), Absolute(), Huber(0.5), Quantile(0.8), Logistic(), LabelwiseMargin()]


def problem(seed, weights, n=600):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=(3, n)).astype(float)
    return WeightedLoss(LOSSES, weights, y, rng.uniform(0.5, 2, n), False), rng.normal(size=y.shape)


def test_value_and_residual_are_those_of_the_losses():
    weights = [1, 2, 0, 3, 0.5, 4]
    objective, F = problem(0, weights)
    args, pairs = (
        (objective.y.T, F.T, objective.row_weight),
        list(zip(weights, LOSSES, strict=True)),
    )
    assert_allclose(objective.contributions(F), [w * loss.value(*args) for w, loss in pairs])
    assert_allclose(objective.value(F), objective.contributions(F).sum())
    gradient = sum(w * loss.gradient(*args) for w, loss in pairs)
    share = objective.row_weight / objective.total_weight
    assert_allclose(-objective.residual(F) * share, gradient.T, atol=1e-15)


@given(seed=st.integers(0, 99), loss=st.integers(0, 5), power=st.integers(-12, 12))
def test_the_line_search_finds_the_minimum_from_any_guess(seed, loss, power):
    objective, F = problem(seed, np.eye(6)[loss])
    H = objective.residual(F) + np.random.default_rng(0).normal(size=F.shape)
    (step,) = objective.best_steps(F, H, np.intp([0, F.size]), 10.0**power, tolerance=1e-7)
    best = minimize_scalar(lambda t: objective.value(F + t * H), bracket=(0, 1))
    assert objective.value(F + step * H) <= best.fun + 1e-7


def test_the_line_search_keeps_to_its_limit_and_never_climbs():
    objective, F = problem(0, np.eye(6)[0])
    R = objective.residual(F)
    assert objective.best_step(F, R, 1e-3, limit=0.25) == 0.25
    assert objective.best_step(F, -R, 1) == 0


@pytest.mark.parametrize("caps", [None, np.ones(3), np.array([0.2, 1, 1])])
def test_the_mix_is_as_good_as_a_general_solvers(caps):
    objective, _ = problem(0, [1, 0, 3, 0, 0, 0])
    noise = np.random.default_rng(1).normal(size=(3, *objective.y.shape))
    models = 0.7 * objective.y + 2 + noise * np.array([0.1, 0.2, 0.6])[:, None, None]

    def value(p):
        return objective.value(np.tensordot(p[:3], models, 1) + p[3:, None])

    bounds = None if caps is None else [(0, cap) for cap in caps] + [(None, None)] * 3
    constraints = () if caps is None else {"type": "ineq", "fun": lambda p: 1 - p[:3].sum()}
    best = minimize(value, np.zeros(6), method="SLSQP", bounds=bounds, constraints=constraints)
    alpha, constant = best_mix(objective, models, caps)
    assert_allclose(value(np.append(alpha, constant)), best.fun, rtol=2e-3)
    assert caps is None or ((alpha >= 0).all() and (alpha <= caps + 1e-12).all())
