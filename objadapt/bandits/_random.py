"""The baseline that every other sampler has to beat."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray
from objadapt.bandits._base import HistorySampler
from objadapt.bandits._untried import first_untried
from objadapt.domains.coordinates import discrete_weights


@storable("RandomChallenger")
class RandomChallenger(HistorySampler):
    """Random search: a uniform draw from the domain meets the last winner.

    Parameters
    ----------
    domain : Domain
        Where the weights live.
    start : array-like or dict, optional
        The first arm. By default the centre of the domain.
    random_state : int, Generator or RandomState, optional
        Seeds the challengers.
    """

    searches_discrete = True

    def recommend(self) -> FloatArray:
        """Return the last winner, or the first arm shown while there is none."""
        for a, b, outcome in reversed(self.duels):
            if outcome:
                return (a if outcome > 0 else b).copy()
        return (self.duels[0][1] if self.duels else self.start).copy()

    def values(self, arms: ArrayLike) -> FloatArray:
        """Return the number of the last duel that each row of weights won, or 0."""
        last_win = {
            (a if outcome > 0 else b).tobytes(): number
            for number, (a, b, outcome) in enumerate(self.duels, 1)
            if outcome
        }
        return np.array([last_win.get(w.tobytes(), 0.0) for w in self._checked_arms("arms", arms)])

    def challenger(
        self,
        rng: np.random.Generator,
        opponent: FloatArray,
        *,
        pending: Sequence[FloatArray] = (),
        failed: Sequence[FloatArray] = (),
    ) -> FloatArray:
        """Return a uniform draw, the clearest of a few if there are weights to keep away from."""
        avoid = self._checked_arms("pending and failed", [*pending, *failed])
        discrete = discrete_weights(self.domain)
        if not len(avoid) and len(discrete) < self.domain.k:
            return self.domain.sample(rng, 1)[0]
        draws = self.domain.sample(rng, 16)
        if len(avoid):
            clearance = np.minimum(self._clearance(draws, opponent, avoid), 0.5)
            draws = draws[np.argsort(-clearance, kind="stable")]
        if len(discrete) < self.domain.k:
            return draws[0]
        shown = [arm for a, b, _ in self.duels for arm in (a, b)]
        return first_untried(self.domain, draws, shown, [opponent, *avoid], rng)
