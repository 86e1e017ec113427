import numpy as np
import pytest
from numpy.testing import assert_allclose
from quality import judges
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.special import ndtr
from scipy.stats import multivariate_normal, norm

import objadapt as oa
from objadapt.bandits import _gp_model as gp


def kernel(prior, x, y):
    left, right = np.hstack([x, x**2]), np.hstack([y, y**2])
    rbf = np.exp(-cdist(x * prior.scale, y * prior.scale, "sqeuclidean") / 2)
    return (left * prior.variance) @ right.T + prior.wiggle * rbf


def prior_gaps(prior, arms, pairs):
    D = np.eye(len(arms))[pairs[:, 0]] - np.eye(len(arms))[pairs[:, 1]]
    return D @ np.hstack([arms, arms**2]) @ prior.mean, D @ kernel(prior, arms, arms) @ D.T


def problem(n, k=3):
    rng = np.random.default_rng(n)
    arms = rng.normal(size=(n // 2 + 2, k))
    pairs = np.array([rng.choice(len(arms), 2, replace=False) for _ in range(n)], dtype=np.intp)
    logs = gp.hyperprior(k)[0] + 0.3 * rng.normal(size=k + 4)
    return logs, gp.Duels(arms, pairs), rng.uniform(0.1, 1, n), rng.normal(size=n)


@pytest.mark.parametrize("n", [1, 5, 32, 70])
def test_the_posterior_equals_gaussian_regression_on_the_sites(n):
    logs, duels, tau, nu = problem(n)
    posterior = gp.Posterior(gp.Prior.at(logs), duels, tau, nu)
    mean, K = prior_gaps(posterior.prior, duels.arms, duels.pairs)
    gain = np.linalg.solve(K + np.diag(1 / tau), K).T
    assert_allclose(posterior.mean, mean + gain @ (nu / tau - mean), atol=1e-9)
    assert_allclose(posterior.covariance, K - gain @ K, atol=1e-9)
    values = posterior.values(duels.arms)
    assert_allclose(values[duels.pairs] @ [1, -1], posterior.mean, atol=1e-8)


def test_ep_is_close_to_the_exact_posterior():
    logs, duels, _, _ = problem(6)
    logs[0] = -1
    outcomes = np.array([1.0, -1, 1, 0, 1, -1])
    posterior = gp.Posterior(gp.Prior.at(logs), duels, np.zeros(6), np.zeros(6))
    for _ in range(10):
        posterior.refine(outcomes)
    prior = prior_gaps(posterior.prior, duels.arms, duels.pairs)
    gaps = np.random.default_rng(0).multivariate_normal(*prior, size=300_000, check_valid="ignore")
    decided = gp.LAPSE + (1 - 2 * gp.LAPSE) * ndtr(outcomes * gaps)
    weights = np.where(outcomes == 0, np.exp(-(gaps**2) / np.pi), decided).prod(axis=1)
    exact = np.average(gaps, axis=0, weights=weights)
    spread = np.sqrt(np.average((gaps - exact) ** 2, axis=0, weights=weights))
    assert_allclose(posterior.mean / spread, exact / spread, atol=0.15)
    assert_allclose(np.sqrt(np.diag(posterior.covariance)), spread, rtol=0.2)


def test_the_evidence_gradient_matches_finite_differences():
    logs, duels, tau, nu = problem(12)

    def evidence(logs):
        mean, K = prior_gaps(gp.Prior.at(logs), duels.arms, duels.pairs)
        return multivariate_normal(mean, K + np.diag(1 / tau)).logpdf(nu / tau)

    gradient = gp.Posterior(gp.Prior.at(logs), duels, tau, nu).evidence_gradient()
    assert_allclose(gradient, approx_fprime(logs, evidence, 1e-6), atol=1e-4)


def test_the_gain_equals_its_formula_and_its_gradient_finite_differences():
    logs, duels, tau, nu = problem(12)
    prior = gp.Prior.at(logs)
    gain = gp.Posterior(prior, duels, tau, nu).gain_over(2)

    def formula(z):
        pairs = np.vstack([duels.pairs, [len(duels.arms), 2]])
        mean, K = prior_gaps(prior, np.vstack([duels.arms, z]), pairs)
        pull = np.linalg.solve(K[:-1, :-1] + np.diag(1 / tau), K[-1, :-1])
        gap, variance = mean[-1] + pull @ (nu / tau - mean[:-1]), K[-1, -1] - pull @ K[-1, :-1]
        spread = variance / np.sqrt(variance + gp._LOOK_NOISE)
        return gap * norm.cdf(gap / spread) + spread * norm.pdf(gap / spread)

    for z in duels.arms[2] + 0.5 * np.random.default_rng(0).normal(size=(5, 3)):
        value, gradient = gain.at(z)
        assert value == pytest.approx(formula(z), abs=1e-9)
        assert_allclose(gradient, approx_fprime(z, formula, 1e-7), atol=1e-4)


def after(judge, n_answers, kind=oa.PreferenceGP, seed=0):
    sampler = kind(judge.domain, start=judge.start, random_state=seed)
    for _ in range(n_answers):
        a, b = sampler.ask()
        sampler.tell(a, b, judge(a, b))
    return sampler


@pytest.mark.parametrize(
    "make", [judges.linear, judges.careless, judges.ties, judges.log_peak, judges.edge]
)
def test_it_halves_the_regret_of_random_search(make):
    def regret(kind):
        runs = [(make(4, s), after(make(4, s), 30, kind, s)) for s in range(5)]
        return np.median([judge.regret(sampler.recommend()) for judge, sampler in runs])

    assert regret(oa.PreferenceGP) < regret(oa.RandomChallenger) / 2


def test_it_learns_the_noise_and_which_weights_matter():
    exact, noisy = (after(make(3, 0), 60)._posterior() for make in (judges.exact, judges.noisy))
    assert exact.prior.mean.sum() < 3 * noisy.prior.mean.sum() < 0
    judge = judges.two_matter(5, 0)
    sampler = oa.PreferenceGP(judge.domain)
    for a, b in judge.domain.sample(np.random.default_rng(0), 120).reshape(60, 2, 5):
        sampler.tell(a, b, judge(a, b))
    scale = sampler._posterior().prior.scale
    assert scale[:2].min() > scale[2:].max()


def test_the_trust_region_follows_the_challengers_luck():
    radii = []
    for outcome in (-1, 1):
        sampler = oa.PreferenceGP(oa.Box([(0, 1)] * 2), random_state=0)
        for _ in range(10):
            sampler.tell(*sampler.ask(), outcome)
        radii.append(sampler._trust_radius())
    assert radii[0] < sampler.fresh()._trust_radius() < radii[1]


def test_no_arm_is_proposed_twice_when_the_optimum_is_a_corner():
    judge = judges.Judge(oa.Box([(0, 1)] * 2), lambda w: w.sum(), 1e9, 0)
    sampler = after(judge, 25)
    assert sampler.recommend().tolist() == [0, 0]
    assert len({a.tobytes() for a, _, _ in sampler.duels}) == 25


def test_it_works_its_way_along_a_region_that_fails():
    tuner = oa.Tuner(oa.Box([(0, 1)] * 2), start=[0.3, 0.3], random_state=0)
    for _ in range(40):
        duel = tuner.ask()
        if duel.a.weights[0] > 0.6:
            tuner.fail(duel.a)
        else:
            a, b = (np.linalg.norm(arm.weights - [0.8, 0.8]) for arm in (duel.a, duel.b))
            tuner.tell(duel, "a" if a < b else "b")
    assert len(tuner.history) >= 20
    assert np.linalg.norm(tuner.best().weights - [0.6, 0.8]) < 0.15


@pytest.mark.parametrize("seed", range(2))
def test_one_slip_does_not_undo_what_the_other_answers_taught(seed):
    best, worst = np.array([0.7, 0.3]), np.array([0.0, 1.0])
    sampler = oa.PreferenceGP(oa.Box([(0, 1)] * 2))
    for a, b in np.random.default_rng(seed).random((63, 2, 2)):
        sampler.tell(a, b, 1 if np.linalg.norm(a - best) < np.linalg.norm(b - best) else -1)
    before = np.subtract(*sampler.values([best, worst]))
    sampler.tell(worst, best, 1)
    assert np.subtract(*sampler.values([best, worst])) > before / 2 > 0
