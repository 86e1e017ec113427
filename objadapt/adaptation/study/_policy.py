"""Which arms are trained next, which meet, and which are best."""

import math
from collections.abc import Collection
from typing import NamedTuple, TypeAlias

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.adaptation.study._log import Ledger
from objadapt.adaptation.study._records import OUTCOMES, Arm, Event
from objadapt.bandits.evidence import Advisor, Evidence, Limit

Pick: TypeAlias = int | FloatArray  # a known arm, or the weights of a new one

_MAX_RACES = 5  # after losing so many to other processes, any choice that repeats none will do


class Pairing(NamedTuple):
    """A challenger and its opponent. `first` marks the first duel of the challenger's run."""

    a: Pick
    b: Pick
    first: bool


class Position:
    """A study at one moment, apart from its ledger, so that thinking about it needs no lock."""

    def __init__(self, ledger: Ledger, advisor: Advisor, meets_previous: bool) -> None:
        self.setup, self.advisor, self.arms = ledger.setup, advisor, list(ledger.arms)
        self.n_duels, self.evidence = len(ledger.duels), _evidence(ledger)
        self.reports = list(ledger.reports)
        self.failed, self.needless = set(ledger.failed), ledger.needless()
        # With a direction, an arm that was suggested waits for its number and not for a duel.
        elsewhere = ledger.awaited if ledger.setup.goal.direction else set()
        self.waiting = sorted(ledger.unmatched - elsewhere - self.needless)
        busy = {duel.a.id for duel in ledger.open.values()}
        self.owed = {arm: set(ledger.met[arm]) for arm in ledger.owed if arm not in busy}
        challengers = (a for a, _, _ in reversed(ledger.verdicts) if a not in self.failed)
        self._previous = next(challengers, None) if meets_previous else None

    def leaders(self, count: int) -> list[Arm]:
        """Return up to `count` live arms that have an answer or a number, the best first.

        While there is none, return the first live arm, if any.
        """
        found = self.advisor.leaders(self.evidence, count)
        if not found and (first := self._first_live(())) is not None:
            found = [first]
        return [self.arms[number] for number in found]

    def set_aside(self, arms: Collection[int]) -> None:
        """Let these arms be due no duel, since one is being shown."""
        self.waiting = [arm for arm in self.waiting if arm not in arms]
        self.owed = {arm: met for arm, met in self.owed.items() if arm not in arms}

    def known_pair(self, among: Collection[int] | None = None) -> Pairing | None:
        """Return a duel that is due and needs no new weights, if `among` these arms."""
        if self.owed:
            judged = [arm for arm in self.evidence.contenders() if among is None or arm in among]
            for arm, met in self.owed.items():
                others = [other for other in judged if other < arm and other not in met]
                if arm in judged and others:
                    return Pairing(arm, self.advisor.opponent(self.evidence, arm, others), False)
        waiting = [arm for arm in self.waiting if among is None or arm in among]
        if not waiting:
            return None
        opponent = self._opponent(among)
        waiting = [arm for arm in waiting if arm != opponent]
        return Pairing(waiting[0], opponent, True) if waiting and opponent is not None else None

    def next_pair(self) -> Pairing:
        """Return a challenger and its opponent."""
        if known := self.known_pair():
            return known
        # One stream for each duel: a suggestion owes nothing to how the earlier ones were drawn.
        rng = np.random.default_rng([self.setup.seed, self.n_duels + 1])
        evidence, opponent = self.evidence, self._opponent(None)
        if opponent is not None:
            return Pairing(self.advisor.propose(evidence, rng, opponent), opponent, True)
        b = self.advisor.propose(evidence, rng, 0)  # all have failed, so this once both are new
        evidence = evidence._replace(arms=[*evidence.arms, b])
        return Pairing(self.advisor.propose(evidence, rng, len(self.arms)), b, True)

    def next_weights(self) -> FloatArray:
        """Return the weights of a new arm that will have no duel."""
        rng = np.random.default_rng([self.setup.seed, 0, len(self.arms)])
        return self.advisor.propose(self.evidence, rng)

    def still_allows(self, ledger: Ledger, picks: list[Pick], races: int) -> bool:
        """Tell whether a choice made here may be logged now, after `races` that could not be.

        An answer that came meanwhile is no obstacle, or busy raters would hold up every trainer.
        """
        if ledger.setup.domain != self.setup.domain:
            return False
        if any(isinstance(pick, int) and pick in ledger.failed for pick in picks):
            return False
        new = [pick for pick in picks if not isinstance(pick, int)]
        if not new:
            return len(ledger.duels) == self.n_duels
        arrivals = ledger.weights[len(self.arms) :]
        repeats = any(np.array_equal(ours, theirs) for ours in new for theirs in arrivals)
        return not arrivals or (races >= _MAX_RACES and not repeats)

    def _opponent(self, among: Collection[int] | None) -> int | None:
        if self._previous is not None and (among is None or self._previous in among):
            return self._previous
        for arm in self.advisor.leaders(self.evidence, 1 if among is None else len(self.arms)):
            if among is None or arm in among:
                return arm
        if among is None:
            return self._first_live(self.needless)
        return min(set(among) - self.failed - self.needless, default=None)

    def _first_live(self, without: Collection[int]) -> int | None:
        live = (arm.id for arm in self.arms if arm.id not in self.failed and arm.id not in without)
        return next(live, None)


def first_untrained(ledger: Ledger) -> int | None:
    """Return the start or an added arm that is still to be suggested."""
    domain, untrained = ledger.setup.domain, sorted(ledger.fresh - ledger.needless())
    return next((arm for arm in untrained if domain.contains(ledger.weights[arm])), None)


def opening(ledger: Ledger, pairing: Pairing) -> list[Event]:
    """Return the events that open a duel: any new arms, and last the duel."""
    events: list[Event] = []
    a, b, first = pairing
    if not isinstance(b, int):
        events.append(new_arm(len(ledger.arms), b))
        b = len(ledger.arms)
    if not isinstance(a, int):
        known = ledger.live_arm_at(a)  # as at a corner of a box: no need to train it again
        if known is not None and known != b and known not in _pending(ledger):
            a, first = known, False
        else:
            events.append(new_arm(len(ledger.arms) + len(events), a))
            a = events[-1][1]["arm"]
    data = {"duel": len(ledger.duels) + 1, "a": a, "b": b}
    is_owed_more = first and (ledger.setup.goal.answers_per_run or 1) > 1
    return [*events, ("duel", data | {"first": True} if is_owed_more else data)]


def new_arm(number: int, weights: FloatArray, **marks: str | bool | None) -> Event:
    """Return the event for an arm, with those of the marks that are set."""
    marks = {key: mark for key, mark in marks.items() if mark is not None and mark is not False}
    return "arm", {"arm": number, "weights": weights.tolist(), **marks}


def _evidence(ledger: Ledger) -> Evidence:
    goal, limits = ledger.setup.goal, []
    for name, (low, high) in (goal.limits or {}).items():
        seen = [(arm, x) for arm, all_ in ledger.reports if (x := all_.get(name)) is not None]
        ends = -math.inf if low is None else low, math.inf if high is None else high
        limits.append(Limit(name, *ends, seen))
    return Evidence(
        arms=list(ledger.weights),
        answers=list(ledger.verdicts),
        numbers=list(ledger.numbers),
        pending=_pending(ledger),
        failed=sorted(ledger.failed),
        limits=limits,
        raters=() if goal.raters == "equal" else list(ledger.raters),
    )


def _pending(ledger: Ledger) -> list[int]:
    """Return the arms that the sampler has heard nothing about, and would repeat."""
    arms = [ledger.open[number].a.id for number in sorted(ledger.open)]
    for answer in reversed(ledger.answers.values()):
        if answer.answer in OUTCOMES:
            break
        arms.append(answer.duel.a.id)
    # In a study of answers, a suggested arm that has reported its measures is still unjudged.
    unjudged = ledger.unmatched - ledger.fresh
    return list(dict.fromkeys([*arms, *sorted(ledger.awaited | unjudged)]))
