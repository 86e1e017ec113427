"""From a study's evidence to the model's runs, and what was observed about them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.bandits.evidence import Evidence, lists_winners

_GOLDEN = (5**0.5 - 1) / 2  # its multiples, modulo 1, spread evenly however many are taken


class Observations(NamedTuple):
    """Answers, then numbers. A pair holds an answer's two runs, or a number's run and −1."""

    arms: IndexArray  # the arm of each run; an arm's first run comes before its others
    pairs: IndexArray
    seen: FloatArray  # the outcome, or the warped number
    raters: IndexArray  # numbered by their first answers; −1 for a number, or if all count alike
    sides: FloatArray  # as in `Evidence.raters`

    @property
    def is_number(self) -> NDArray[np.bool_]:
        """Which observations are numbers."""
        return self.pairs[:, 1] < 0

    @property
    def is_tie(self) -> NDArray[np.bool_]:
        """Which observations are ties."""
        return (self.seen == 0) & ~self.is_number

    def take(self, chosen: IndexArray) -> tuple["Observations", IndexArray]:
        """Return some of the observations, and the numbers here of the runs that they are about."""
        pairs = self.pairs[chosen]
        kept = np.unique(pairs[pairs >= 0])
        pairs = np.where(pairs < 0, -1, kept.searchsorted(pairs))
        rest = self.seen[chosen], self.raters[chosen], self.sides[chosen]
        return Observations(self.arms[kept], pairs, *rest), kept

    def most_telling(self, n_runs: int, n_observations: int) -> IndexArray:
        """Choose observations within these limits: the latest, the best, and some of the rest."""
        count = len(self.seen)
        urgency = np.empty(count)
        for kind, merit in ((~self.is_number, np.arange(count)), (self.is_number, self.seen)):
            urgency[kind] = np.argsort(np.argsort(-merit[kind], kind="stable"))
        urgency = np.minimum(urgency, np.arange(count) * _GOLDEN % 1 * count)
        order = np.argsort(urgency, kind="stable")
        runs, first = np.unique(self.pairs[order].ravel(), return_index=True)
        kept = runs[np.argsort(first)]
        within = np.isin(self.pairs[order], [-1, *kept[kept >= 0][:n_runs]]).all(axis=1)
        return np.sort(order[within][:n_observations])


def observations(evidence: Evidence, *, warp: bool = True) -> Observations:
    """Return the data by runs: the start's and each observed arm's first, then repeats."""
    answers = np.array(evidence.answers, dtype=np.intp).reshape(-1, 3)
    numbers = np.array(evidence.numbers, dtype=np.float64).reshape(-1, 2)
    reported = numbers[:, 0].astype(np.intp)
    observed = np.zeros(len(evidence.arms), dtype=bool)
    observed[0] = observed[answers[:, :2]] = observed[reported] = True
    arms, run_of = np.flatnonzero(observed), observed.cumsum(dtype=np.intp) - 1
    pairs, seen = run_of[answers[:, :2]], answers[:, 2].astype(np.float64)
    if len(numbers):
        repeated = np.ones(len(reported), dtype=bool)
        repeated[np.unique(reported, return_index=True)[1]] = False
        runs = np.where(repeated, len(arms) + repeated.cumsum() - 1, run_of[reported])
        arms = np.concatenate([arms, reported[repeated]])
        pairs = np.concatenate([pairs, np.column_stack([runs, np.full(len(runs), -1)])])
        seen = np.concatenate([seen, warped(numbers[:, 1]) if warp else numbers[:, 1]])
    raters, sides = np.full(len(seen), -1, dtype=np.intp), np.zeros(len(seen))
    if n := len(evidence.raters):
        index: dict[str | None, int] = {}
        raters[:n] = [index.setdefault(who, len(index)) for who, _ in evidence.raters]
        sides[:n] = [side for _, side in evidence.raters]
        if lists_winners(seen[:n] * sides[:n]):
            sides[:] = 0
    return Observations(arms, np.ascontiguousarray(pairs), seen, raters, sides)


def warped(values: FloatArray) -> FloatArray:
    """Return the normal scores of the ranks, which no scale or outlier can upset."""
    ordered = np.sort(values)
    ranks = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")
    return ndtri(ranks / (2 * len(values)))
