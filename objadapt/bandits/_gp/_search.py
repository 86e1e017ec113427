"""Where to run next: the weights with the highest expected gain over the best arm."""

from collections.abc import Callable

import numpy as np

from objadapt._core.duels.acquisition import Gain
from objadapt._utils.validation import FloatArray
from objadapt.bandits._gp._posterior import Posterior
from objadapt.bandits._gp._space import Places, Space
from objadapt.bandits.evidence import Evidence
from objadapt.domains.coordinates import all_settings

_N_NEAR, _N_ANYWHERE, _N_CLIMBS, _N_STEPS = 48, 32, 4, 16
# The share of the luck's variance that is taken to blur a new run. It is below the true 2, since a
# run also teaches about weights other than its own.
_LUCK_BLUR = 0.5
_GROW, _SHRINK = 1.3, 0.935  # the reach is steady if one run in five is the best so far
_MIN_REACH, _MAX_REACH = 0.3, 2.0
_REFINEMENTS, _N_REFINED = np.geomspace(0.6, 0.04, 6), 16
_MAX_SUPPOSED = 64  # pending and failed arms, each
_MEMORY = 256  # answers; the reach has long forgotten earlier ones


def reach(evidence: Evidence) -> float:
    """Return how far a step may go along each coordinate. It grows while new runs win."""
    wins, newest, record = [], 0, -np.inf
    scored = {arm for arm, _ in evidence.numbers}
    for a, b, outcome in evidence.answers[-_MEMORY:]:
        if max(a, b) > newest and max(a, b) not in scored:
            newest = max(a, b)
            wins.append(outcome * (a - b) >= 0)
    for i, (_, value) in enumerate(evidence.numbers):
        if i:
            wins.append(value >= record)
        record = max(record, value)
    radius = 1.0
    for won in wins:
        radius = min(max(radius * (_GROW if won else _SHRINK), _MIN_REACH), _MAX_REACH)
    return radius


def gain_over(
    posterior: Posterior, best: FloatArray, pending: FloatArray, failed: FloatArray, judged: bool
) -> Gain:
    """Return the gain over a point, if pending ones end as expected and failed ones lose.

    `judged` tells whether a judge's noise will blur the new run.
    """
    points = np.concatenate([best[None], pending[-_MAX_SUPPOSED:], failed[-_MAX_SUPPOSED:]])
    places = Places(points, np.zeros(len(points)))
    blur = posterior.noise * judged + _LUCK_BLUR * posterior.luck
    extended = posterior.including(places)
    if len(points) > 1:
        values = posterior.values(places)
        lost = np.arange(1, len(points)) > len(pending[-_MAX_SUPPOSED:])
        shifts = -2 * np.maximum(values[1:] - values[0], 0) * lost
        extended = extended.supposing(len(points) - 1, shifts, blur + 1e-6)
    return Gain(extended.prior, extended.alpha, extended.precision, len(posterior.arms), blur)


def candidates(
    space: Space, gain: Gain, best: FloatArray, radius: float, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Return weights around the point `best` at many distances, some climbed, and their gains."""
    if (settings := all_settings(space.domain, most=2048)) is not None:
        return settings, gain.at(space.points(settings))
    limit = radius * space.k**0.5
    steps = space.points(space.domain.sample(rng, _N_ANYWHERE)) - best
    lengths = np.linalg.norm(steps * space.movable, axis=1, keepdims=True)
    steps *= 1 - space.movable * (1 - limit / np.maximum(lengths, limit))
    near = space.around(best, radius * 2.0 ** rng.uniform(-6, 0.5, _N_NEAR), rng)
    draws = np.concatenate([near, space.weights(best + steps)])
    points = space.points(draws)
    gains = gain.at(points)
    starts = points[np.argsort(-gains, kind="stable")[:_N_CLIMBS]]
    region = (limit, space.geometry, space.origin, space.spread, space.movable)
    peaks = space.weights(gain.climb(starts, _N_STEPS, *region))
    return np.concatenate([peaks, draws]), np.concatenate([gain.at(space.points(peaks)), gains])


def allowed_candidates(
    space: Space,
    merit: Callable[[FloatArray], FloatArray],
    weights: FloatArray,
    radius: float,
    rng: np.random.Generator,
) -> tuple[FloatArray, FloatArray]:
    """Improve on `weights` by shrinking random steps from the best so far, and return the merits.

    Under limits the best point lies on a steep edge, where the gain's own gradient is of no use.
    """
    merits = merit(space.points(weights))
    for size in radius * _REFINEMENTS:
        centres = space.points(weights[np.argsort(-merits, kind="stable")[:_N_CLIMBS]])
        sizes = size * 2.0 ** rng.uniform(-1.5, 0.5, _N_CLIMBS * _N_REFINED)
        more = space.around(centres.repeat(_N_REFINED, axis=0), sizes, rng)
        weights, merits = (
            np.concatenate([weights, more]),
            np.append(merits, merit(space.points(more))),
        )
    return weights, merits


def clearance(space: Space, points: FloatArray, best: FloatArray, avoid: FloatArray) -> FloatArray:
    """Return a factor that falls to 0 at points much nearer to one of `avoid` than to `best`."""
    others = np.concatenate([best, avoid[-2 * _MAX_SUPPOSED :]])
    squares = np.minimum((points[:, None] - others) ** 2, space.cap).sum(axis=2)
    return np.minimum(4 * squares[:, 1:].min(axis=1) / (squares[:, 0] + 1e-12), 1) ** 2
