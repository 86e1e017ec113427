"""Which arms meet next and which are best, given a study's state."""

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.adaptation.study._log import OUTCOMES, Answer, Arm, Event, Ledger
from objadapt.adaptation.study._setup import Setup
from objadapt.bandits import Sampler


class Policy:
    """A sampler that is kept in step with a ledger. It changes nothing in the ledger."""

    def __init__(self, setup: Setup, ledger: Ledger) -> None:
        self._setup = setup
        self._ledger = ledger
        self._sampler = setup.new_sampler()
        self._told: list[Answer] | None = ledger.verdicts
        self._n_told = 0

    def leaders(self, count: int) -> list[Arm]:
        """Return up to `count` live arms of answered duels, the best first.

        While there is none, return the first live arm, if any.
        """
        ledger = self._ledger
        judged = {arm.id for each in ledger.verdicts for arm in (each.duel.a, each.duel.b)}
        arms = [ledger.arms[number] for number in sorted(judged - ledger.failed)]
        if not arms:
            return [arm for arm in ledger.arms if arm.id not in ledger.failed][:1]
        values = self._informed_sampler().values(np.array([arm._values for arm in arms]))
        return [arms[i] for i in np.argsort(-values, kind="stable")[:count]]

    def next_pair(self, events: list[Event]) -> tuple[int, int]:
        """Return the ids of a challenger and its opponent, and append any new arm to `events`."""
        ledger = self._ledger
        # One stream for each duel: a suggestion owes nothing to how the earlier ones were drawn.
        rng = np.random.default_rng([self._setup.seed, len(ledger.duels) + 1])
        opponent = self._opponent()
        if opponent is None:  # all have failed, so this once both arms are new
            weights = self._suggest(rng, ledger.arms[0].weights)
            b = self._new_arm(weights, events)
            return self._new_arm(self._suggest(rng, weights), events), b
        if waiting := ledger.unmatched - {opponent.id}:
            return min(waiting), opponent.id
        weights = self._suggest(rng, opponent.weights)
        known = ledger.live_arm_at(weights)  # as at a corner of a box: no need to train it again
        if known is not None and known.id != opponent.id and known not in self._pending():
            return known.id, opponent.id
        return self._new_arm(weights, events), opponent.id

    def _opponent(self) -> Arm | None:
        if self._sampler.meets_previous:
            for answer in reversed(self._ledger.verdicts):
                if answer.duel.a.id not in self._ledger.failed:
                    return answer.duel.a
        return next(iter(self.leaders(1)), None)

    def _pending(self) -> list[Arm]:
        """Return the challengers that the sampler has heard nothing about, and would repeat."""
        ledger = self._ledger
        arms = [ledger.open[number].a for number in sorted(ledger.open)]
        for answer in reversed(ledger.answers.values()):
            if answer.answer in OUTCOMES:
                break
            arms.append(answer.duel.a)
        return arms

    def _suggest(self, rng: np.random.Generator, opponent: FloatArray) -> FloatArray:
        ledger = self._ledger
        weights = self._informed_sampler().challenger(
            rng,
            opponent,
            pending=[arm.weights for arm in self._pending()],
            failed=[ledger.arms[number].weights for number in sorted(ledger.failed)],
        )
        return ledger.domain.checked(weights, "the sampler's challenger")

    def _new_arm(self, weights: FloatArray, events: list[Event]) -> int:
        number = len(self._ledger.arms) + len(events)
        events.append(("arm", {"arm": number, "weights": weights.tolist()}))
        return number

    def _informed_sampler(self) -> Sampler:
        """Tell the sampler the new answers, or a fresh one all of them after an undo."""
        verdicts = self._ledger.verdicts
        if self._told is not verdicts:
            self._sampler, self._n_told = self._setup.new_sampler(), 0
        self._told = None  # so that an interruption here leads to a fresh sampler as well
        for answer in verdicts[self._n_told :]:
            self._sampler.tell(
                answer.duel.a.weights, answer.duel.b.weights, OUTCOMES[answer.answer]
            )
        self._n_told, self._told = len(verdicts), verdicts
        return self._sampler
