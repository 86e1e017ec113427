"""The baseline that every other sampler has to beat."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray
from objadapt.bandits._base import HistorySampler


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
        if not len(avoid):
            return self.domain.sample(rng, 1)[0]
        draws = self.domain.sample(rng, 16)
        return draws[np.minimum(self._clearance(draws, opponent, avoid), 0.5).argmax()]
