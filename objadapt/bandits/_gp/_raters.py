"""How far each rater can be trusted, and to which side they lean.

A rater takes the left with probability Φ(reliability·gap/noise + lean). Each answer is checked
against what all the others say about its gap, and the traits are posterior means on a grid.
"""

from typing import NamedTuple, Self

import numpy as np

from objadapt._core.duels.propagation import log_chances
from objadapt._utils.validation import FloatArray
from objadapt.bandits._gp._observations import Observations

LAPSE = 0.025  # the share of answers taken to be slips, so that one cannot wreck the fit
LOGITS = 1.702  # Φ(x) is within 0.01 of the logistic function of so many times x

# Most raters are alike and fair, a few guess, and a rare one has the keys the wrong way round.
_RELIABILITIES = np.array([-1, 0, 0.15, 0.35, 0.6, 0.8, 1, 1.25, 1.6, 2.2])
_SHARES = np.array([0.002, 0.03, 0.02, 0.028, 0.07, 0.2, 0.37, 0.19, 0.07, 0.02])
_LEANS = np.array([-2.4, -1.7, -1.2, -0.8, -0.5, -0.25, 0, 0.25, 0.5, 0.8, 1.2, 1.7, 2.4])
_LEAN_SHARES = np.array([1, 2, 4, 6, 10, 17, 320, 17, 10, 6, 4, 2, 1]) / 400


class RaterTraits(NamedTuple):
    """Each rater's reliability and lean. The last entries are those of anyone else."""

    reliability: FloatArray
    lean: FloatArray

    @classmethod
    def typical(cls, n_raters: int = 0) -> Self:
        """Return the traits of raters of whom nothing is known."""
        return cls(np.ones(n_raters + 1), np.zeros(n_raters + 1))

    def of(self, data: Observations) -> tuple[FloatArray, FloatArray]:
        """Return each observation's reliability, and its lean towards the first run."""
        known = np.minimum(data.raters, len(self.lean) - 1)
        return self.reliability[known], self.lean[known] * data.sides


def estimate_traits(
    data: Observations, gap: FloatArray, unsure: FloatArray, noise: float
) -> RaterTraits:
    """Return the traits, given the mean and the variance of each gap without its own answer."""
    order = np.argsort(data.raters, kind="stable")
    raters, starts = np.unique(data.raters[order], return_index=True)
    traits = RaterTraits.typical(data.raters.max(initial=-1) + 1)
    # A lone rater's unreliability is the judge's noise.
    is_alone = (raters >= 0).sum() == 1
    reliabilities, shares = (np.ones(1), np.ones(1)) if is_alone else (_RELIABILITIES, _SHARES)
    for rater, own in zip(raters, np.split(order, starts[1:]), strict=True):
        if rater < 0:
            continue
        answers = gap[own], unsure[own], data.seen[own], data.sides[own]
        logs = log_chances(*answers, reliabilities / noise, _LEANS, LAPSE)
        chances = np.exp(logs - logs.max()) * shares[:, None] * _LEAN_SHARES
        chances /= chances.sum()
        traits.reliability[rater] = chances.sum(axis=1) @ reliabilities
        traits.lean[rater] = chances.sum(axis=0) @ _LEANS if data.sides[own].any() else 0
    return traits
