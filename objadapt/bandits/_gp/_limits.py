"""A limited measure as a Gaussian process of its own, with its own luck."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from objadapt._utils.validation import FloatArray
from objadapt.bandits._gp._posterior import Posterior
from objadapt.bandits._gp._space import Places
from objadapt.bandits.evidence import Limit

_LINEAR = 2.0  # the warp is about linear within so many typical distances from the limit


class LimitModel(NamedTuple):
    """The model of a warped measure, and the ends on its scale."""

    posterior: Posterior
    low: float
    high: float

    def chances(self, places: Places) -> FloatArray:
        """Return the probability that the expected measure at each place keeps the limit."""
        mean, variance = self.posterior.marginals(places)
        sd = np.sqrt(variance) + 1e-9
        return ndtr((mean - self.low) / sd) - ndtr((mean - self.high) / sd)


def warped_measure(limit: Limit) -> tuple[FloatArray, float, float]:
    """Return the measures and the two ends on a scale that suits the prior.

    It is linear near the limit and logarithmic far from it, where one diverged run would otherwise
    hide all detail. Ranks would not say how far the limit is. The allowed side is the upper one.
    """
    values = np.array([*(value for _, value in limit.seen), limit.low, limit.high])
    seen, ends = slice(-2), slice(-2, None)
    if (values[np.isfinite(values)] > 0).all():  # as errors are, whose luck is a share of them
        values = np.log(values, out=values, where=np.isfinite(values))
    values = values / 4  # so that no difference overflows
    values -= values[ends][np.isfinite(values[ends])].mean()
    distances = np.abs(values[seen])
    typical = np.median(distances) or distances.max() or 1.0
    with np.errstate(over="ignore"):
        steps = values / typical / _LINEAR
    values = np.arcsinh(np.where(np.isinf(values), values, steps.clip(-1e300, 1e300)))
    # The first few runs may lie close together, which must not make the limit seem out of reach.
    size = np.sqrt(values[seen].var() + (values[seen] ** 2).mean() / len(limit.seen)) or 1.0
    values = (values - values[seen].mean()) / (size if np.isinf(limit.high) else -size)
    return values[seen], values[ends].min(), values[ends].max()


def kept_so_far(limit: Limit, n_arms: int) -> FloatArray:
    """Return 1 for each arm whose mean measure keeps the limit, 0 if it does not, or else NaN."""
    arms, values = np.array(limit.seen).reshape(-1, 2).T
    counts = np.bincount(arms := arms.astype(np.intp), minlength=n_arms)
    means = np.bincount(arms, values / counts[arms], minlength=n_arms)
    return np.where(counts, (limit.low <= means) & (means <= limit.high), np.nan)
