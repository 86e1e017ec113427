"""Fitting the Gaussian process: expectation propagation (EP), and the prior's sizes."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from objadapt._core.duels.preference import Prior
from objadapt._core.duels.propagation import Sites, answer_sites
from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.bandits._gp._hyperprior import Hyperprior
from objadapt.bandits._gp._observations import Observations
from objadapt.bandits._gp._posterior import Posterior
from objadapt.bandits._gp._raters import LAPSE, RaterTraits, estimate_traits
from objadapt.bandits._gp._space import Places

_N_STEPS = 6  # on the sizes; their prior keeps the optimum near
_N_THOROUGH = 24  # for the evidence, which one overshoot in the last of a few steps would ruin
_EXACT = 1e5  # the precision of a number: its noise is the run's luck, so this is for rounding
_LEVEL = 4.0  # warped numbers have mean 0, and the first guess may lie well above or below that
_MAX_RUNS, _MAX_OBSERVATIONS = 128, 512  # in the exact model, whose cost is runs² × observations
_BLOCK = 512  # further observations that are taken in at once
_MAX_COMPLETED = 2000  # runs; a sweep over so many takes a second
_N_SWEEPS, _DAMPING = 14, 0.7
# Half a win and half a loss is best explained by a judge who guesses, but good judges call ties
# too. So each tie also takes this power of the noise's sd off the evidence.
_TIE_DISCOUNT = 0.25
_ALL_TIES = 2.0  # the log odds against any effect that a study of nothing but ties gives


def fit(data: Observations, runs: Places, cap: FloatArray, hyperprior: Hyperprior) -> Posterior:
    """Fit the model. It always starts from the prior, so it depends on the observations alone."""
    core, kept, rest = _split(data)
    posterior = _fit_exactly(core, runs.take(kept), cap, hyperprior)[0]
    return _take_in(posterior, data, runs, kept, rest) if len(rest) else posterior


def completed(posterior: Posterior, data: Observations, runs: Places) -> Posterior:
    """Return the exact model with the same sizes, in which every run has its own luck.

    All sites are matched at once, so a sweep costs runs³ however many answers there are.
    """
    n, (a, b) = len(data.arms), data.pairs.T
    if (len(data.seen) <= _MAX_OBSERVATIONS and n <= _MAX_RUNS) or n > _MAX_COMPLETED:
        return posterior
    posterior = replace(posterior, runs=runs, arms=data.arms)
    prior_mean, prior_covariance = posterior.prior_moments(runs, posterior.luck)
    traits, noise, is_number = posterior.traits, posterior.noise**0.5, data.is_number
    tau, nu = _EXACT * is_number, _EXACT * is_number * data.seen
    for sweep in range(_N_SWEEPS + 1):
        # A last row and column of zeros is what the −1 in a number's pair picks.
        sites, pulls = np.zeros((n + 1, n + 1)), np.zeros(n + 1)
        for rows, columns, sign in ((a, a, 1), (b, b, 1), (a, b, -1), (b, a, -1)):
            np.add.at(sites, (rows, columns), sign * tau)
        np.add.at(pulls, a, nu)
        np.add.at(pulls, b, -nu)
        sites, pulls = sites[:n, :n], pulls[:n] - sites[:n, :n] @ prior_mean
        spread = np.linalg.solve(np.eye(n) + prior_covariance @ sites, prior_covariance)
        if sweep == _N_SWEEPS:
            break
        mean, spread = np.append(prior_mean + spread @ pulls, 0), np.pad(spread, (0, 1))
        unsure = np.maximum(spread[a, a] + spread[b, b] - 2 * spread[a, b], 0)
        rest = np.maximum(1 - tau * unsure, 1e-9)
        gap, unsure = (mean[a] - mean[b] - unsure * nu) / rest, unsure / rest
        if sweep and sweep % 3 == 0:
            traits = estimate_traits(data, gap, unsure, noise)
        reliability, lean = traits.of(data)
        matched = answer_sites(gap, unsure, data.seen, reliability / noise, lean, LAPSE)
        step = _DAMPING * ~is_number
        tau, nu = tau + step * (matched[0] - tau), nu + step * (matched[1] - nu)
    alpha, precision = pulls - sites @ (spread @ pulls), sites - sites @ spread @ sites
    return replace(posterior, alpha=alpha, precision=precision, traits=traits)


def evidence_of_effect(
    data: Observations, runs: Places, cap: FloatArray, hyperprior: Hyperprior
) -> float:
    """Return the log of the Bayes factor for weights that matter, over luck and noise alone."""
    if data.is_tie.any():  # the model would count each as a sign of a judge who guesses
        doubt = _ALL_TIES * float(data.is_tie.mean()) ** 2
        if data.is_tie.all():
            return -doubt
        rest, decided = data.take(np.flatnonzero(~data.is_tie))
        return evidence_of_effect(rest, runs.take(decided), cap, hyperprior) - doubt
    core, kept, _ = _split(data)
    n, sites, chances = len(core.arms), _new_sites(core), []
    for noise in (0.1, 1.0, 10.0):  # from a judge who sees the luck to one who guesses
        sites.condition(np.zeros(n), np.eye(n))
        for _ in range(3):
            sites.refine(noise)
        chances.append(sites.log_evidence(noise))
    return _fit_exactly(core, runs.take(kept), cap, hyperprior, _N_THOROUGH)[1] - max(chances)


def _split(data: Observations) -> tuple[Observations, IndexArray, IndexArray]:
    """Return what the exact model takes, the numbers of its runs, and the other observations."""
    everything = np.arange(len(data.seen))
    if len(data.arms) <= _MAX_RUNS and len(data.seen) <= _MAX_OBSERVATIONS:
        return data, np.arange(len(data.arms)), everything[:0]
    chosen = data.most_telling(_MAX_RUNS, _MAX_OBSERVATIONS)
    return *data.take(chosen), np.delete(everything, chosen)


def _new_sites(data: Observations) -> Sites:
    tau = np.where(data.is_number, _EXACT, 0.0)
    return Sites(len(data.arms), data.pairs, data.seen, tau, tau * data.seen, LAPSE)


def _fit_exactly(
    data: Observations,
    runs: Places,
    cap: FloatArray,
    hyperprior: Hyperprior,
    n_steps: int = _N_STEPS,
) -> tuple[Posterior, float]:
    """Interleave sweeps of EP with steps towards the likeliest sizes. Also return their score."""
    level, surprise = _LEVEL * data.is_number.any(), runs.shared_surprise(runs)
    sites, traits = _new_sites(data), RaterTraits.typical()
    has_raters = data.raters.max(initial=-1) >= 0
    place = step = np.zeros(len(hyperprior.directions))
    limit = place + 0.5
    for turn in range(n_steps + 1):
        sizes = hyperprior.sizes(place)
        prior, noise = Prior(runs.points, cap, sizes[:-2], level), sizes[-1] ** 0.5
        mean, covariance = prior.moments(sizes[-2])
        sites.condition(mean, covariance + surprise)
        for _ in range(2 if turn in (0, n_steps) else 1):
            sites.refine(noise)
        if has_raters and turn:  # the first fit is too rough to blame anyone
            traits = estimate_traits(data, *sites.cavities(), noise)
            sites.weigh(*traits.of(data))
            sites.refine(noise)
        alpha, precision, by_noise = sites.dual(noise)
        if turn == n_steps:
            break
        gradient = np.append(prior.evidence_gradient(alpha, precision), by_noise)
        gradient[-2:] *= sizes[-2:]
        gradient[-1] -= _TIE_DISCOUNT * data.is_tie.sum() / 2
        # Newton's step for the hyperprior alone, capped by limits that halve on an overshoot.
        wanted = hyperprior.directions @ gradient - place
        limit = np.where(wanted * step < 0, np.minimum(limit, np.abs(step)) / 2, 1.15 * limit)
        step = np.minimum(np.maximum(wanted, -limit), limit)
        place = place + step
    posterior = Posterior(runs, data.arms, cap, sizes, level, alpha, precision, traits)
    return posterior, sites.log_evidence(noise) - float(place @ place) / 2


def _take_in(
    posterior: Posterior, data: Observations, runs: Places, kept: IndexArray, rest: IndexArray
) -> Posterior:
    """Add the observations that the exact model left out, at a cost linear in their number.

    Each other run is its regression on the kept ones, plus a remainder that counts as noise. In
    units that make the kept runs' prior standard normal, that is Bayesian linear regression.
    """
    n = len(kept)
    mean, variance, c = posterior.across(runs)
    c[kept, np.arange(n)] += posterior.luck
    root = np.linalg.cholesky(c[kept] + np.eye(n) / _EXACT)
    unroot = solve_triangular(root, np.eye(n), lower=True)
    features = c @ unroot.T
    remainder = np.maximum(variance + posterior.luck - (features**2).sum(axis=1), 0)
    # A last row of zeros is what the −1 in a number's pair picks.
    features = np.vstack([features, np.zeros(n)])
    mean, remainder = np.append(mean, 0), np.append(remainder, 0)

    shift, spread = root.T @ posterior.alpha, np.eye(n) - root.T @ posterior.precision @ root
    reliability, lean = posterior.traits.of(data)
    scale = reliability / posterior.noise**0.5
    n_blocks = -(-len(rest) // _BLOCK)
    for block in (rest[i::n_blocks] for i in range(n_blocks)):
        (a, b), seen = data.pairs[block].T, data.seen[block]
        x, blur = features[a] - features[b], remainder[a] + remainder[b]
        gap, unsure = mean[a] - mean[b] + x @ shift, np.maximum((x @ spread * x).sum(axis=1), 0)
        tau, nu = answer_sites(gap, unsure + blur, seen, scale[block], lean[block], LAPSE)
        tau, nu = np.where(b < 0, _EXACT, tau), np.where(b < 0, _EXACT * seen, nu)
        tau, pull = tau / (1 + tau * blur), (nu - tau * gap) / (1 + tau * blur)
        spread = np.linalg.solve(np.eye(n) + spread @ (x.T * tau @ x), spread)
        shift = shift + spread @ (pull @ x)
    precision = unroot.T @ (np.eye(n) - (spread + spread.T) / 2) @ unroot
    return replace(posterior, alpha=shift @ unroot, precision=precision)
