"""The Gaussian process as a sampler of its own, outside a study."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray
from objadapt.bandits._base import TURNS, HistorySampler
from objadapt.bandits._gp._advisor import GPAdvisor
from objadapt.bandits.evidence import Evidence
from objadapt.domains import Weights

_MAX_WAITING = 32  # older challengers without an answer are taken to be abandoned


@storable("PreferenceGP", version=2)
class PreferenceGP(HistorySampler):
    """Bayesian optimisation from duels and numbers: the best weights in the fewest runs.

    A Gaussian process models the expected value of the weights, and each run adds luck of its own.
    The challenger has the highest expected gain over the best arm shown so far. The luck, the
    judge's noise and the relevance of each weight are all inferred, so there is nothing to set.

    Used on its own, it takes equal weights to be one run. A `Tuner` tells runs apart, and can
    report numbers.

    Parameters
    ----------
    domain : Domain
        Where the weights live.
    start : array-like or dict, optional
        The first arm, and the first guess at the optimum. By default the centre of the domain.
    random_state : int, Generator or RandomState, optional
        Seeds the challengers.

    Examples
    --------
    >>> import objadapt as oa
    >>> sampler = oa.PreferenceGP(oa.Box([(0, 10)]), random_state=0)
    >>> for _ in range(15):
    ...     a, b = sampler.ask()
    ...     sampler.tell(a, b, 1 if abs(a[0] - 7) < abs(b[0] - 7) else -1)
    >>> round(sampler.recommend()[0])
    7
    """

    searches_discrete = True
    _waiting: list[FloatArray]

    def ask(self) -> tuple[FloatArray, FloatArray]:
        """Return a challenger away from those still unanswered, then the best arm shown so far."""
        while True:
            turn, opponent = self._n_asked, self.recommend()
            rng = np.random.default_rng([self.seed, turn])
            challenger = self.challenger(rng, opponent, pending=self._waiting)
            with TURNS:
                if turn == self._n_asked:  # or else another thread has taken this challenger
                    self._waiting = [*self._waiting, challenger.copy()][-_MAX_WAITING:]
                    self._n_asked += 1
                    return challenger, opponent

    def tell(self, a: Weights, b: Weights, outcome: int) -> None:
        """Learn from one duel: +1 if `a` is better, -1 if `b` is, and 0 for a tie."""
        duel = self._checked_duel(a, b, outcome)
        told = (duel[0].tobytes(), duel[1].tobytes())
        with TURNS:
            self.duels.append(duel)
            left = [weights for weights in self._waiting if weights.tobytes() not in told]
            # Weights that were rounded before training match none, and answer the oldest.
            self._waiting = left if len(left) < len(self._waiting) else left[1:]

    def values(self, arms: ArrayLike) -> FloatArray:
        """Return the posterior mean of each row of weights, in units of the judge's noise."""
        evidence, asked = self._evidence(self._checked_arms("arms", arms))
        noise = self._advisor.posterior(evidence).noise
        return self._advisor.values(evidence, asked) / noise**0.5

    def challenger(
        self,
        rng: np.random.Generator,
        opponent: FloatArray,
        *,
        pending: Sequence[FloatArray] = (),
        failed: Sequence[FloatArray] = (),
    ) -> FloatArray:
        """Return new weights with the highest expected gain over `opponent`."""
        opponent = self.domain.checked(opponent, "opponent")
        avoid = self._checked_arms("pending and failed", [*pending, *failed])
        evidence, (best, *others) = self._evidence(np.concatenate([opponent[None], avoid]))
        evidence = evidence._replace(pending=others[: len(pending)], failed=others[len(pending) :])
        return self._advisor.propose(evidence, rng, best)

    def _evidence(self, more: FloatArray) -> tuple[Evidence, list[int]]:
        """Return the duels as evidence, and the numbers that it gives to the rows of `more`."""
        index = {self.start.tobytes(): 0}

        def arm(weights: FloatArray) -> int:
            return index.setdefault(weights.tobytes(), len(index))

        answers = [(arm(a), arm(b), outcome) for a, b, outcome in self.duels]
        asked = [arm(weights) for weights in more]
        arms = np.frombuffer(b"".join(index)).reshape(len(index), -1)
        return Evidence(list(arms), answers), asked

    def _reset(self) -> None:
        super()._reset()
        self._waiting = []
        self._advisor = GPAdvisor(self.domain, self.start)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_advisor"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._advisor = GPAdvisor(self.domain, self.start)

    @staticmethod
    def _migrate(state: dict[str, Any], version: int) -> dict[str, Any]:
        return state | {"_waiting": []}
