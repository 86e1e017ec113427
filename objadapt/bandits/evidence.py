"""What a study tells its sampler, and what it may ask."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.domains import Domain


class Limit(NamedTuple):
    """The ends, which may be infinite, that a measure must keep to, and what it has been."""

    name: str
    low: float
    high: float
    seen: Sequence[tuple[int, float]]  # an arm and its measure, once for each run


class Evidence(NamedTuple):
    """A study at one moment. An arm is named by its place in `arms`, and arm 0 is the start.

    An arm's answers and its first number are about one run, and share that run's luck. Each
    further number is about a further run, and so is another arm with the same weights. Nothing
    here may change once it has been handed over.
    """

    arms: Sequence[FloatArray]  # the weights, which may lie outside the domain
    answers: Sequence[tuple[int, int, int]] = ()  # a, b, and +1 if a won, −1 if b did, 0 for a tie
    numbers: Sequence[tuple[int, float]] = ()  # an arm and a finite result: higher is better
    pending: Sequence[int] = ()  # arms whose results are awaited
    failed: Sequence[int] = ()
    limits: Sequence[Limit] = ()
    # For each answer: who gave it, and +1 if a was on the left, −1 if b was, 0 without sides.
    # Empty if all answers count alike.
    raters: Sequence[tuple[str | None, int]] = ()

    def contenders(self) -> list[int]:
        """Return the arms that have an answer or a number and have not failed, in order."""
        judged = {arm for a, b, _ in self.answers for arm in (a, b)}
        return sorted(judged.union(arm for arm, _ in self.numbers).difference(self.failed))


def lists_winners(lefts_won: FloatArray) -> bool:
    """Tell whether the same side won every duel, and so the sides are not as they were shown."""
    return not ((lefts_won > 0).any() and (lefts_won < 0).any())


class Outlook(NamedTuple):
    """What the evidence says about the best arm and the optimum."""

    probability_better_than_start: float  # of the best arm's expected value; 0 if it is the start
    ranges: dict[str, Any]  # (low, high), or a list of choices: it holds the optimum 4 times in 5
    importance: dict[str, float]  # shares of the value's variance over the domain, with sum 1
    at_edge: dict[str, str]  # "low" or "high", where the optimum probably lies at or past that end
    headroom: float  # the optimum's expected lead over the best arm, over the sd of the domain
    probability_of_effect: float  # that the weights matter at all, beside luck
    limits: dict[str, float]  # the probability that the best arm's expected measure keeps each
    binding: str | None  # the limit without which the optimum would gain most, if any
    keeps_limits: bool  # whether the best arm has kept them all, or is likely to


class Ranking(NamedTuple):
    """The contenders, the best first, and what is believed about each."""

    arms: IndexArray
    value: FloatArray
    sd: FloatArray
    probability_best: FloatArray


class Advisor(ABC):
    """What a study asks of its sampler.

    Each reply is a function of the arguments alone, so an undo or a replayed log needs no care.
    An advisor serves one study on one domain, whose arms keep their weights.
    """

    domain: Domain

    @abstractmethod
    def values(self, evidence: Evidence, arms: Sequence[int]) -> FloatArray:
        """Return a value for each of these arms: the larger, the better it is believed to be."""

    def leaders(self, evidence: Evidence, count: int) -> list[int]:
        """Return up to `count` of the contenders, the best that keeps the limits first."""
        if not (arms := evidence.contenders()):
            return []
        shortfalls = self.shortfalls(evidence, arms) if evidence.limits else np.zeros(len(arms))
        return [arms[i] for i in np.lexsort([-self.values(evidence, arms), shortfalls])[:count]]

    @abstractmethod
    def shortfalls(self, evidence: Evidence, arms: Sequence[int]) -> FloatArray:
        """Return 0 for each arm that is trusted to keep the limits, and more the less it is."""

    @abstractmethod
    def propose(
        self, evidence: Evidence, rng: np.random.Generator, opponent: int | None = None
    ) -> FloatArray:
        """Return the weights to train next, for a duel with `opponent` or else for a number.

        They lie in the domain, away from pending and failed arms. They may equal an earlier arm's
        once every setting has been tried, or if the sampler is not one that avoids that.
        """

    @abstractmethod
    def opponent(self, evidence: Evidence, arm: int, others: Sequence[int]) -> int:
        """Return the one of `others`, of which there must be some, that `arm` should meet next."""
