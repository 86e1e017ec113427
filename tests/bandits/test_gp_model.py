"""The fitted model, on evidence with a known truth."""

import numpy as np
import pytest
from scipy.special import ndtr

import objadapt as oa
from objadapt.bandits._gp import GPAdvisor, _fit
from objadapt.bandits.evidence import Evidence

BOX = oa.Box([(0, 1)] * 2)


def value(weights):
    return -8 * ((np.asarray(weights) - [0.7, 0.3]) ** 2).sum(axis=-1)


def advisor():
    return GPAdvisor(BOX, BOX.center)


def duels(n_runs, n_answers, luck=0.0):
    rng = np.random.default_rng(0)
    arms = BOX.sample(rng, n_runs)
    worth = value(arms) + luck * rng.normal(size=n_runs)
    a = rng.integers(n_runs, size=n_answers)
    b = (a + rng.integers(1, n_runs, size=n_answers)) % n_runs
    won = np.where(rng.random(n_answers) < ndtr(worth[a] - worth[b]), 1, -1)
    return Evidence(list(arms), list(map(tuple, np.c_[a, b, won].tolist()))), worth


def test_luck_is_inferred_from_numbers_and_from_answers():
    rng = np.random.default_rng(0)
    arms, draws = BOX.sample(rng, 60), rng.normal(size=60)
    steady, lucky = (
        advisor().posterior(Evidence(list(arms), numbers=[*enumerate(value(arms) + sd * draws)]))
        for sd in (0.02, 1)
    )
    assert lucky.luck > 10 * steady.luck
    steady, lucky = (advisor().posterior(duels(30, 400, sd)[0]) for sd in (0, 2))
    assert lucky.luck / lucky.noise > 5 * steady.luck / steady.noise


def test_a_long_study_is_fitted_about_as_the_exact_model_would(monkeypatch):
    evidence, truth = duels(150, 700, luck=0.3)
    arms = range(150)
    values, ranking = advisor().values(evidence, arms), advisor().ranking(evidence)
    monkeypatch.setattr(_fit, "_MAX_RUNS", 1000)
    monkeypatch.setattr(_fit, "_MAX_OBSERVATIONS", 1000)
    assert np.corrcoef(values, advisor().values(evidence, arms))[0, 1] > 0.99
    assert np.corrcoef(ranking.value, truth[ranking.arms])[0, 1] > 0.95


def test_matching_all_sites_at_once_reaches_the_same_posterior(monkeypatch):
    evidence = duels(20, 120, luck=0.5)[0]
    one_by_one = advisor().ranking(evidence)
    model = advisor()
    model.posterior(evidence)
    monkeypatch.setattr(_fit, "_MAX_RUNS", 5)
    at_once = model.ranking(evidence)
    for field in ("value", "sd"):
        ours, theirs = (getattr(r, field)[r.arms.argsort()] for r in (at_once, one_by_one))
        assert ours == pytest.approx(theirs, abs=0.05)
        assert (ours != theirs).any()


def test_only_the_order_of_numbers_matters():
    arms = BOX.sample(np.random.default_rng(0), 12)
    proposals = [
        advisor().propose(
            Evidence(list(arms), numbers=[*enumerate(warp(value(arms)))]), np.random.default_rng(1)
        )
        for warp in (lambda x: x, lambda x: 1e300 * np.exp(5 * x))
    ]
    assert proposals[0].tolist() == proposals[1].tolist()
