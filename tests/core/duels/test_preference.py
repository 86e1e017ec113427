import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import preference as twin
from scipy.optimize import approx_fprime
from scipy.special import ndtr
from scipy.stats import multivariate_normal, norm

from objadapt._core.duels.acquisition import Gain
from objadapt._core.duels.preference import Prior
from objadapt._core.duels.propagation import Sites, answer_sites, log_chances

CAP, LEVEL, LUCK, LAPSE = np.array([np.inf, np.inf, 1.5]), 0.7, 0.05, 0.025


class Problem:
    """Random runs, and sites on their gaps and on a few of their values."""

    def __init__(self, m):
        rng = np.random.default_rng(m)
        self.n = n = m // 2 + 2
        self.points, self.sizes = rng.normal(size=(n, 3)), rng.uniform(0.05, 0.4, 19)
        self.pairs = np.array([rng.choice(n, 2, replace=False) for _ in range(m)], dtype=np.intp)
        self.pairs[4::5, 1] = -1
        self.tau, self.nu = rng.uniform(0.1, 1, m), rng.normal(size=m)
        self.seen = np.resize([1.0, -1, 1, 0], m)
        self.D, self.prior = twin.gaps(self.pairs, n), Prior(self.points, CAP, self.sizes, LEVEL)

    def moments(self, sizes, points, luck=LUCK):
        lucks = np.diag(luck * (np.arange(len(points)) < self.n))
        return twin.mean(sizes, points), twin.covariance(sizes, CAP, LEVEL, points, points) + lucks

    def sites(self):
        sites = Sites(self.n, self.pairs, self.seen, self.tau, self.nu, LAPSE)
        sites.condition(*(posterior := self.prior.moments(LUCK)))
        return sites, posterior


@pytest.mark.parametrize("m", [1, 5, 32, 70])
def test_the_posterior_equals_gaussian_regression_on_the_sites(m):
    p = Problem(m)
    sites, (mean, covariance) = p.sites()
    prior_mean, K = p.moments(p.sizes, p.points)
    expected = twin.conditioned(prior_mean, K, p.D, p.tau, p.nu)
    alpha, precision, _ = sites.dual(1)
    for got in ((mean, covariance), (prior_mean + K @ alpha, K - K @ precision @ K)):
        assert_allclose(got[0], expected[0], atol=1e-9)
        assert_allclose(got[1], expected[1], atol=1e-9)
    others = p.points[::-1] + 0.3
    mean, variance, across = p.prior.across(others)
    assert_allclose(mean, twin.mean(p.sizes, others))
    assert_allclose(variance, twin.covariance(p.sizes, CAP, LEVEL, others, others).diagonal())
    assert_allclose(across, twin.covariance(p.sizes, CAP, LEVEL, others, p.points))


def test_ep_is_close_to_the_exact_posterior_and_evidence():
    p, noise = Problem(4), 0.8
    sites, (mean, covariance) = p.sites()
    for _ in range(10):
        sites.refine(noise)
    draws = np.random.default_rng(0).multivariate_normal(*p.moments(p.sizes, p.points), 200_000)
    gaps = draws @ p.D.T / noise
    decided = LAPSE + (1 - 2 * LAPSE) * ndtr(p.seen * gaps)
    weights = np.where(p.seen == 0, norm.pdf(gaps, scale=(np.pi / 2) ** 0.5), decided).prod(axis=1)
    exact = np.average(draws, axis=0, weights=weights)
    spread = np.sqrt(np.average((draws - exact) ** 2, axis=0, weights=weights))
    assert_allclose(mean / spread, exact / spread, atol=0.1)
    assert_allclose(np.sqrt(covariance.diagonal()), spread, rtol=0.1)
    assert sites.log_evidence(noise) == pytest.approx(np.log(weights.mean()), abs=0.1)


def test_the_evidence_gradient_matches_finite_differences():
    p = Problem(12)

    def evidence(x):
        mean, K = p.moments(np.exp(x[:-1]), p.points, x[-1])
        total = p.D @ K @ p.D.T + np.diag(1 / p.tau)
        return multivariate_normal(p.D @ mean, total).logpdf(p.nu / p.tau)

    expected = approx_fprime(np.append(np.log(p.sizes), LUCK), evidence, 1e-6)
    assert_allclose(p.prior.evidence_gradient(*p.sites()[0].dual(1)[:2]), expected, atol=1e-4)


def test_the_gain_equals_its_formula_and_its_gradient_finite_differences():
    p, blur = Problem(12), 0.3
    gain = Gain(p.prior, *p.sites()[0].dual(1)[:2], 2, blur)
    D = np.pad(p.D, [(0, 0), (0, 2)])

    def formula(z):
        prior = p.moments(p.sizes, np.vstack([p.points, z, p.points[2]]))
        mean, K = twin.conditioned(*prior, D, p.tau, p.nu)
        gap, variance = mean[-2] - mean[-1], K[-2, -2] + K[-1, -1] - 2 * K[-1, -2]
        spread = variance / np.sqrt(variance + blur)
        return gap * norm.cdf(gap / spread) + spread * norm.pdf(gap / spread)

    for z in p.points[2] + np.random.default_rng(0).normal(size=(5, 3)):
        assert gain.at(z[None])[0] == pytest.approx(formula(z), abs=1e-9)
        assert_allclose(gain.gradient(z), approx_fprime(z, formula, 1e-7), atol=1e-4)


def test_shapes_and_indices_are_checked():
    p = Problem(5)
    with pytest.raises(ValueError, match="unknown run"):
        Sites(2, p.pairs + 1, p.seen, p.tau, p.nu, LAPSE)
    with pytest.raises(ValueError, match="do not match"):
        Prior(p.points, CAP, p.sizes[1:], LEVEL)
    with pytest.raises(ValueError, match="3 coordinates"):
        p.prior.across(np.zeros((1, 2)))
    with pytest.raises(ValueError, match="must be about"):
        Gain(p.prior, np.zeros(p.n), np.eye(p.n), p.n, 0.1)


def likelihood(gaps, outcome, scale=1.0, lean=0.0):
    seen = scale * gaps + lean
    if outcome == 0:
        return norm.pdf(seen, scale=(np.pi / 2) ** 0.5)
    return LAPSE + (1 - 2 * LAPSE) * ndtr(outcome * seen)


@pytest.mark.parametrize("outcome", [1.0, -1.0, 0.0])
def test_one_answers_site_and_chance_equal_quadrature(outcome):
    mean, variance, scale, lean = 0.3, 0.5, 1.4, -0.4
    gaps = np.linspace(-8, 8, 4001)
    mass = norm.pdf(gaps, mean, variance**0.5) * likelihood(gaps, outcome, scale, lean)
    first = np.average(gaps, weights=mass)
    second = np.average((gaps - first) ** 2, weights=mass)
    arrays = [np.array([x]) for x in (mean, variance, outcome)]
    (tau,), (nu,) = answer_sites(*arrays, np.array([scale]), np.array([lean]), LAPSE)
    assert (tau, nu) == pytest.approx((1 / second - 1 / variance, first / second - mean / variance))
    chances = log_chances(*arrays, -np.ones(1), np.array([0, scale]), np.array([-lean]), LAPSE)
    expected = [likelihood(0, outcome, 0, lean), mass.sum() * (gaps[1] - gaps[0])]
    assert_allclose(np.exp(chances[:, 0]), expected)


@pytest.mark.parametrize("seen", [[1.0, -1, 1, 1], [0.0, 0, 1, -1]])
def test_the_evidence_by_the_judges_noise_matches_finite_differences(seen):
    p = Problem(4)
    p.seen = np.array(seen)

    def converged(variance):
        sites = p.sites()[0]
        sites.weigh(np.array([1, 0.6, 1.3, 1]), np.array([0, 0.4, -0.2, 0]))
        for _ in range(40):
            sites.refine(variance**0.5)
        return sites

    def evidence(x):
        return converged(x[0]).log_evidence(x[0] ** 0.5)

    assert converged(2.0).dual(2**0.5)[2] == pytest.approx(approx_fprime([2.0], evidence)[0], 1e-3)


def test_a_cavity_is_the_posterior_without_that_site():
    p = Problem(4)
    means, variances = p.sites()[0].cavities()
    for i, row in enumerate(p.D):
        rest = (np.delete(x, i, axis=0) for x in (p.D, p.tau, p.nu))
        mean, K = twin.conditioned(*p.moments(p.sizes, p.points), *rest)
        assert (means[i], variances[i]) == pytest.approx((row @ mean, row @ K @ row))
