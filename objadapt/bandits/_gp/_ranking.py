"""The runs in order, with their uncertainty, and the duels that would sharpen that order."""

import numpy as np

from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.bandits._gp._observations import warped
from objadapt.bandits._gp._outlook import draws_of
from objadapt.bandits.evidence import Ranking

_N_DRAWS, _MAX_DRAWN = 4000, 256  # only the likeliest so many arms are given a chance to be best
_LEAN = 0.5  # towards good runs: an sd of value is worth this much of the log of information


def ranked(arms: IndexArray, mean: FloatArray, covariance: FloatArray) -> Ranking:
    """Return the arms by their lead over the average one."""
    variance = covariance.diagonal() - 2 * covariance.mean(axis=0) + covariance.mean()
    sd, chances = np.sqrt(np.maximum(variance, 0)), np.zeros(len(arms))
    likely = np.argsort(-mean - 3 * sd, kind="stable")[:_MAX_DRAWN]
    rng = np.random.default_rng(0)
    draws = draws_of(mean[likely], covariance[np.ix_(likely, likely)], _N_DRAWS, rng)
    # Arms with the same weights are level to within rounding, and share the chance.
    wins = draws >= draws.max(axis=1, keepdims=True) - 1e-6
    chances[likely] = (wins / wins.sum(axis=1, keepdims=True)).mean(axis=0)
    order = np.argsort(-mean, kind="stable")
    return Ranking(arms[order], mean[order], sd[order], chances[order])


def unwarped(ranking: Ranking, numbers: FloatArray) -> Ranking:
    """Return a ranking in the units of the numbers whose normal scores it is in."""
    levels, first = np.unique(numbers, return_index=True)
    if len(levels) < 2:
        return ranking._replace(value=np.full(len(ranking.arms), levels[0]), sd=0 * ranking.sd)
    scores = warped(numbers)[first]

    def back(values: FloatArray) -> FloatArray:
        i = scores.searchsorted(values).clip(1, len(scores) - 1)  # the ends go straight on
        share = (values - scores[i - 1]) / (scores[i] - scores[i - 1])
        return (1 - share) * levels[i - 1] + share * levels[i]

    sd = back(ranking.value + ranking.sd) / 2 - back(ranking.value - ranking.sd) / 2
    return ranking._replace(value=back(ranking.value), sd=sd)


def worth_of_duels(mean: FloatArray, covariance: FloatArray, noise: float) -> FloatArray:
    """Score each pair of runs by what their duel would teach, leaning to good runs."""
    variance = covariance.diagonal()
    unsure = np.maximum(variance[:, None] + variance - 2 * covariance, 1e-12)
    total, merit = unsure + noise, _LEAN * mean / (mean.std() + 1e-9)
    information = np.log(unsure / total) - (mean[:, None] - mean) ** 2 / (2 * total)
    return information + merit[:, None] + merit
