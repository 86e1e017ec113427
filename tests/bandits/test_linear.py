import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference.newton import BETA, PaperDL2M, arm_of
from scipy.special import expit, ndtr

import objadapt as oa

DOMAINS = [
    oa.Sphere(5),
    oa.PositiveSphere(5),
    oa.ShiftedBall(4, 2.0),
    oa.Simplex(5),
    oa.Box([(0.1, 10)] * 4, log=True),
]


@pytest.mark.parametrize("domain", DOMAINS, ids=repr)
@pytest.mark.parametrize("options", [{"c": 1.0}, {"exploration": "theorem", "lam": 0.1}], ids=str)
def test_theta_follows_scipys_solution_of_eq_3(domain, options):
    rng = np.random.default_rng(0)
    truth = np.array([0.5, -0.3, 0.4, 0.2, -0.6])  # negative where θ may not be
    ours = oa.DL2M(domain, random_state=0, **options)
    paper = PaperDL2M(domain, ours.lam)
    on_the_ball = held_at_zero = 0
    for duel in range(150):
        a, b = ours.ask()
        lead = (arm_of(domain, a)[0] - arm_of(domain, b)[0]) @ truth
        outcome = 0 if duel % 7 == 3 else 1 if rng.random() < expit(30 * lead) else -1
        ours.tell(a, b, outcome)
        paper.tell(a, b, outcome)
        assert_allclose(ours.theta_, paper.theta, rtol=0, atol=1e-7)
        on_the_ball += np.linalg.norm(ours.theta_) > 1 - 1e-9
        held_at_zero += (ours.theta_ == 0).any()
    assert on_the_ball > 20
    assert held_at_zero > 20 or isinstance(domain, oa.Sphere)


def test_many_weights_with_an_ill_conditioned_z():
    domain, rng = oa.PositiveSphere(40), np.random.default_rng(0)
    ours, paper = oa.DL2M(domain, lam=1e-5), PaperDL2M(domain, 1e-5)
    for a, b in domain.sample(rng, 100).reshape(50, 2, 40):
        for sampler in (ours, paper):
            sampler.tell(a, b, 1 if a[0] > b[0] else -1)
        assert_allclose(ours.theta_, paper.theta, rtol=0, atol=1e-7)


@pytest.mark.parametrize("horizon", [None, 50])
def test_kappa_follows_remark_1_and_theorem_1(horizon):
    domain = oa.Sphere(3)
    practical = oa.DL2M(domain, c=0.3, lam=2)
    theorem = oa.DL2M(domain, lam=2, exploration="theorem", delta=0.1, horizon=horizon)
    paper = PaperDL2M(domain, 2)
    for t, (a, b) in enumerate(domain.sample(np.random.default_rng(0), 40).reshape(20, 2, 3), 1):
        D, s = np.linalg.slogdet(paper.Z / 2)[1], max(t - 1, 2)
        delta = 0.1 / (4 * (horizon or 2 ** np.ceil(np.log2(t))))
        logarithm = np.log(2 * np.ceil(2 * np.log(s)) * s**2 / delta)
        gamma = 2 + 16 + (8 / BETA + 32 / 3) * logarithm + 2 / BETA * D
        assert practical._state.kappa == pytest.approx(min(0.15, 0.3 * np.sqrt(D)))
        assert theorem._state.kappa == pytest.approx(np.sqrt(gamma))
        for sampler in (practical, theorem, paper):
            sampler.tell(a, b, 1)


def test_challengers_scatter_around_theta_with_covariance_kappa_squared_over_z():
    domain = oa.Sphere(3)
    sampler, paper = oa.DL2M(domain, c=0.01, random_state=0), PaperDL2M(domain)
    for _ in range(30):
        for learner in (sampler, paper):
            learner.tell(np.array([0.6, 0.0, 0.8]), np.array([-0.6, 0.8, 0.0]), 1)
            learner.tell(np.array([0.0, 0.0, 1.0]), np.array([0.0, 0.0, -1.0]), 1)
    draws = np.array([sampler.ask()[0] for _ in range(20_000)])
    tangent = np.eye(3) - np.outer(paper.theta, paper.theta)
    assert_allclose(draws.mean(axis=0), paper.theta, atol=1e-4)
    assert_allclose(
        np.cov(draws.T) / 0.005**2, tangent @ np.linalg.inv(paper.Z) @ tangent, atol=0.02
    )


@pytest.mark.parametrize("kind", [oa.DL2M, oa.LinearThompson])
def test_each_challenger_meets_the_one_before(kind):
    sampler = kind(oa.Simplex(3), start=[1, 0, 0], random_state=0)
    previous = [1, 0, 0]
    for outcome in (-1, 0, 1, -1):
        a, b = sampler.ask()
        assert b.tolist() == previous
        sampler.tell(a, b, outcome)
        previous = a.tolist()


@pytest.mark.parametrize("outcome", [1, -1])
def test_thompson_update_has_the_moments_of_the_exact_posterior(outcome):
    sampler = oa.LinearThompson(oa.Sphere(2))
    sampler.tell([0.6, 0.8], [0.8, 0.6], 1)
    S, x = sampler._state.get("S"), np.array([0.96, 0.28]) - [1, 0]
    grid = np.stack(np.meshgrid(*[np.linspace(-7, 7, 500)] * 2), axis=-1).reshape(-1, 2)
    thetas = sampler.theta_ + grid @ S.T
    lapse = sampler._LAPSE
    likelihood = lapse + (1 - 2 * lapse) * ndtr(outcome * thetas @ x)
    weights = np.exp(-(grid**2).sum(axis=1) / 2) * likelihood
    sampler.tell([0.96, 0.28], [1, 0], outcome)
    S = sampler._state.get("S")
    assert_allclose(sampler.theta_, np.average(thetas, axis=0, weights=weights), rtol=1e-5)
    assert_allclose(S @ S.T, np.cov(thetas.T, aweights=weights, bias=True), rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"c": 0}, "c must be"),
        ({"lam": -1}, "lam must be"),
        ({"exploration": "ucb"}, "exploration must be one of"),
        ({"delta": 1}, "delta must be"),
        ({"horizon": 0}, "horizon must be"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(ValueError, match=message):
        oa.DL2M(oa.Sphere(2), **options)
