"""A study's evidence for a sampler that knows only duels between weights of its domain."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from objadapt._utils.validation import FloatArray
from objadapt.bandits._base import Sampler
from objadapt.bandits._gp import GPAdvisor
from objadapt.bandits._untried import first_untried
from objadapt.bandits.evidence import Advisor, Evidence
from objadapt.domains.coordinates import discrete_weights, inside

Verdict: TypeAlias = tuple[int, int, int]


class ReplayAdvisor(Advisor):
    """Tells a sampler the answers, and each number as a duel with an earlier one.

    The sampler never hears of an arm outside its domain. Such an arm ranks just above the best
    arm that it has beaten on balance.
    """

    def __init__(self, sampler: Sampler) -> None:
        self.domain, self._blank = sampler.domain, sampler
        # The duels told, and their sampler. A caller takes it out, so threads never share one,
        # and one that is interrupted half-way is never seen again.
        self._idle: list[tuple[list[Verdict], Sampler]] = []
        self.model = GPAdvisor(sampler.domain, sampler.start)  # for what the sampler cannot say

    def shortfalls(self, evidence: Evidence, arms: Sequence[int]) -> FloatArray:
        """Ask the Gaussian process, since the sampler knows nothing of limits."""
        return self.model.shortfalls(evidence, arms)

    def values(self, evidence: Evidence, arms: Sequence[int]) -> FloatArray:
        """Return the sampler's values or, in a study of numbers alone, each arm's mean."""
        if evidence.numbers and not evidence.answers:
            means = _means(evidence)
            return np.array([means.get(arm, -np.inf) for arm in arms])
        duels, every = self._duels(evidence), np.array(evidence.arms)
        within = inside(self.domain, every)
        asked = np.array(arms, dtype=np.intp)
        if not within[asked].all():
            asked = np.array(sorted({*arms, *evidence.contenders()}), dtype=np.intp)
        values, asked = np.full(len(every), -np.inf), asked[within[asked]]
        if len(asked):
            with self._informed(evidence, duels) as sampler:
                values[asked] = sampler.values(every[asked])
        if not within.all():
            _rank_outsiders(values, within, duels)
        return values[list(arms)]

    def propose(
        self, evidence: Evidence, rng: np.random.Generator, opponent: int | None = None
    ) -> FloatArray:
        """Return the sampler's challenger, which meets the start in place of an arm outside."""
        if opponent is None:
            opponent = next(iter(self.leaders(evidence, 1)), 0)
        rival = next(iter(self._weights(evidence, [opponent])), self._blank.start.copy())
        pending = self._weights(evidence, evidence.pending)
        failed = self._weights(evidence, evidence.failed)
        with self._informed(evidence, self._duels(evidence)) as sampler:
            weights = sampler.challenger(rng, rival, pending=pending, failed=failed)
        return self.domain.checked(weights, "the sampler's challenger")

    def opponent(self, evidence: Evidence, arm: int, others: Sequence[int]) -> int:
        """Return the best of `others`."""
        return others[int(self.values(evidence, others).argmax())]

    def _weights(self, evidence: Evidence, arms: Sequence[int]) -> list[FloatArray]:
        rows = np.array([evidence.arms[arm] for arm in arms]).reshape(-1, self.domain.k)
        return list(rows[inside(self.domain, rows)])

    def _duels(self, evidence: Evidence) -> list[Verdict]:
        """Return the answers, and a duel of each number with the best, or the last, before it."""
        duels = list(evidence.answers)
        for i, (arm, value) in enumerate(evidence.numbers):
            if not i:
                rival, bar = arm, value
            if arm != rival:
                duels.append((arm, rival, int(value > bar) - int(value < bar)))
            if value > bar or self._blank.meets_previous:
                rival, bar = arm, value
        return duels

    @contextmanager
    def _informed(self, evidence: Evidence, duels: list[Verdict]) -> Iterator[Sampler]:
        """Lend a sampler that has been told these duels: a fresh one, after an undo."""
        try:
            told, sampler = self._idle.pop()
        except IndexError:
            told, sampler = [], self._blank.fresh()
        if duels[: len(told)] != told:
            told, sampler = [], self._blank.fresh()
        for a, b, outcome in duels[len(told) :]:
            if len(pair := self._weights(evidence, [a, b])) == 2:
                sampler.tell(pair[0], pair[1], outcome)
        yield sampler
        self._idle = [(duels, sampler)]


class RandomAdvisor(ReplayAdvisor):
    """Random search, whose best arm is the last winner. A step's time never grows."""

    def leaders(self, evidence: Evidence, count: int) -> list[int]:
        """Return up to `count` of the contenders, the latest winners first."""
        if count == 1 and not (evidence.numbers or evidence.limits):
            for a, b, outcome in reversed(evidence.answers):
                if outcome and (winner := a if outcome > 0 else b) not in evidence.failed:
                    return [winner]
        return super().leaders(evidence, count)

    def values(self, evidence: Evidence, arms: Sequence[int]) -> FloatArray:
        """Return the number of each arm's last win or, in a study of numbers alone, its mean."""
        if evidence.numbers and not evidence.answers:
            return super().values(evidence, arms)
        duels = enumerate(self._duels(evidence), 1)
        last_win = {a if outcome > 0 else b: i for i, (a, b, outcome) in duels if outcome}
        return np.array([last_win.get(arm, 0) for arm in arms], dtype=np.float64)

    def propose(
        self, evidence: Evidence, rng: np.random.Generator, opponent: int | None = None
    ) -> FloatArray:
        """Return a uniform draw, and of whole numbers and choices an untried one."""
        rival = self._weights(evidence, [] if opponent is None else [opponent])
        pending = self._weights(evidence, evidence.pending)
        failed = self._weights(evidence, evidence.failed)
        near = rival[0] if rival else self._blank.start
        weights = self._blank.challenger(rng, near, pending=pending, failed=failed)
        if len(discrete_weights(self.domain)) < self.domain.k:
            return weights
        taken = [*rival, *pending, *failed]
        return first_untried(self.domain, weights[None], evidence.arms, taken, rng)


def _means(evidence: Evidence) -> dict[int, float]:
    results: dict[int, list[float]] = {}
    for arm, value in evidence.numbers:
        results.setdefault(arm, []).append(value)
    return {arm: sum(x / len(values) for x in values) for arm, values in results.items()}


def _rank_outsiders(values: FloatArray, within: NDArray[np.bool_], duels: list[Verdict]) -> None:
    """Raise the value of each arm outside the domain to just above those of the arms it beat."""
    balance: Counter[tuple[int, int]] = Counter()
    for a, b, outcome in duels:
        balance.update({(a, b): outcome, (b, a): -outcome})
    wins = [(a, b) for (a, b), lead in balance.items() if lead > 0 and not within[a]]
    for _ in range(2):  # the second pass is for those that beat another outsider
        for a, b in wins:
            values[a] = max(values[a], np.nextafter(values[b], np.inf))
