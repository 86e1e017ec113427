"""What the model says about the optimum and about each weight, from draws of the posterior."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.bandits._gp._limits import LimitModel
from objadapt.bandits._gp._posterior import Posterior
from objadapt.bandits._gp._space import Places, Space
from objadapt.domains import Box, Choice
from objadapt.domains.coordinates import discrete_weights

_COVERAGE = 0.8
_N_POINTS, _N_DRAWS, _N_ROUNDS = 256, 512, 3
_EDGE = 0.05  # the share of a range that counts as its end
_BREACH = 1e4  # the price of a limit's breach: only where nothing keeps it does the least one win


def draws_of(
    mean: FloatArray, covariance: FloatArray, count: int, rng: np.random.Generator
) -> FloatArray:
    """Return rows from a normal distribution, whose covariance may be singular."""
    variances, axes = np.linalg.eigh(covariance)
    root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T  # the same for any signs of axes
    return mean + rng.standard_normal((count, len(mean))) @ root


def optima(
    space: Space,
    posterior: Posterior,
    limits: Sequence[LimitModel],
    best: Places,
    rng: np.random.Generator,
) -> tuple[FloatArray, float, FloatArray]:
    """Return the best allowed weights of many plausible functions, and their mean lead over `best`.

    Also return what the optimum would gain without each limit. The functions are drawn at a finite
    set of weights, which each round moves to where the last round's optima lay.
    """
    sizes = 2.0 ** rng.uniform(-5, 1, _N_POINTS)
    weights, rows = space.around(best.points[0], sizes, rng), np.arange(_N_DRAWS)
    for _ in range(_N_ROUNDS):
        weights = np.unique(np.vstack([weights, space.domain.sample(rng, _N_POINTS // 2)]), axis=0)
        places = Places(*map(np.concatenate, zip(best, space.places(weights), strict=True)))
        draws = draws_of(*posterior.joint(places), _N_DRAWS, rng)
        leads, breaches = draws[:, 1:] - draws[:, :1], []
        for limit in limits:
            measures = draws_of(*limit.posterior.joint(places), _N_DRAWS, rng)[:, 1:]
            breaches.append(_BREACH * np.abs(measures - measures.clip(limit.low, limit.high)))
        merits = leads - sum(breaches)
        chosen = merits.argmax(axis=1)
        centres = space.points(found := weights[chosen])
        width = centres[:, space.ordered].std(axis=0).mean() if space.ordered.any() else 0
        sizes = (width + 0.01) * 2.0 ** rng.uniform(-2, 0, _N_POINTS)
        weights = space.around(centres[:_N_POINTS], sizes, rng)
    lead = leads[rows, chosen]
    costs = [np.median(leads[rows, (merits + each).argmax(axis=1)] - lead) for each in breaches]
    return found, float(np.maximum(lead, 0).mean()), np.array(costs)


def ranges(space: Space, found: FloatArray) -> dict[str, Any]:
    """Return the central range of each weight among the optima, or its likeliest choices."""
    domain, discrete = space.domain, discrete_weights(space.domain)
    tail = (1 - _COVERAGE) / 2
    lows, highs = np.quantile(found, [tail, 1 - tail], axis=0, method="nearest").tolist()
    result: dict[str, Any] = {}
    for i, name in enumerate(domain.names):
        if isinstance(entry := discrete.get(i), Choice):
            shares = np.bincount(found[:, i].astype(np.intp)) / len(found)
            order = np.argsort(-shares, kind="stable")
            count = 1 + (shares[order].cumsum() < _COVERAGE).sum()
            result[name] = [entry.choices[index] for index in order[:count]]
        else:
            result[name] = (lows[i], highs[i]) if entry is None else (int(lows[i]), int(highs[i]))
    return result


def edges(space: Space, found: FloatArray) -> dict[str, str]:
    """Return the ranges of a box at whose "low" or "high" end most of the optima lie."""
    if not isinstance(box := space.domain, Box):
        return {}
    units, (low, high) = box.to_unit(found), box.to_unit(np.array([box.low, box.high]))
    near = {"low": units <= low + _EDGE, "high": units >= high - _EDGE}
    return {
        name: end
        for i, name in enumerate(box.names)
        for end, there in near.items()
        if space.ordered[i] and there[:, i].mean() > 0.5
    }


def importance(
    space: Space, posterior: Posterior, rng: np.random.Generator
) -> tuple[dict[str, float], float]:
    """Return each weight's share of the total effects (Jansen 1999), and the value's sd."""
    base, other = (space.places(space.domain.sample(rng, _N_DRAWS)) for _ in range(2))
    values, effects = posterior.values(base), np.empty(space.k)
    for i in range(space.k):
        points = np.where(np.arange(space.k) == i, other.points, base.points)
        effects[i] = np.mean((posterior.values(base._replace(points=points)) - values) ** 2)
    shares = (effects + 1e-12) / (effects + 1e-12).sum()
    spread = np.sqrt(values.var() + posterior.marginals(base)[1].mean())
    return dict(zip(space.domain.names, shares.tolist(), strict=True)), float(spread)
