"""The default sampler: where to duel next, given the Gaussian process of `_gp_model`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from objadapt._core.duels.acquisition import Gain
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray
from objadapt.bandits._base import HistorySampler
from objadapt.bandits._gp_model import Duels, Posterior, extend, fit
from objadapt.domains.coordinates import geometry_of

_N_DRAWS, _N_CLIMBS, _N_STEPS = 48, 6, 20


@storable("PreferenceGP")
class PreferenceGP(HistorySampler):
    """Bayesian optimisation from duels: the best weights in the fewest answers.

    A Gaussian process models the value of the weights. Each duel sets the best arm shown so far
    against the challenger with the highest expected gain inside a trust region. The noise, a length
    scale for each weight and the trust region all adapt to the answers, so there is nothing to set.
    A step costs O(n³) in the number of answers; beyond about 1,000, use `LinearThompson`.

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

    # Each is a number of answers, and the model of that many.
    _anchor: tuple[int, Posterior] | None
    _latest: tuple[int, Posterior] | None

    def values(self, arms: ArrayLike) -> FloatArray:
        """Return the posterior mean of each row of weights, in units of the judge's noise."""
        return self._posterior().values(self._coordinates(self._checked_arms("arms", arms)))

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
        posterior = self._posterior()
        others = self._coordinates(np.concatenate([opponent[None], avoid]))

        # Suppose that open duels end as expected, and that failed arms lose clearly.
        gaps = posterior.values(others)
        gaps -= gaps[0]
        lost = slice(1 + len(pending), None)
        gaps[lost] = -np.maximum(np.abs(gaps[lost]), 2)
        supposed = posterior.supposing(others, gaps)

        points, gains = self._search(supposed.gain_over(len(posterior.duels.arms)), others[0], rng)
        weights = geometry_of(self.domain).from_unit(self._origin + self._spread * points)
        if len(avoid):
            gains *= np.minimum(self._clearance(weights, opponent, avoid) / 0.5, 1) ** 4
        # The ascent often ends in a corner that has been trained already.
        ranked, known = np.argsort(-gains, kind="stable"), supposed.duels.arms
        new = (i for i in ranked if np.abs(known - points[i]).max(axis=1).min() > 1e-9)
        return weights[next(new, ranked[0])]

    def _search(
        self, gain: Gain, centre: FloatArray, rng: np.random.Generator
    ) -> tuple[FloatArray, FloatArray]:
        """Return points around `centre` at many distances, the best of them climbed, and gains."""
        k, radius = self.domain.k, self._trust_radius()
        region = (radius * k**0.5, geometry_of(self.domain), self._origin, self._spread)
        sizes = radius * 2.0 ** rng.uniform(-6, 0.5, (_N_DRAWS, 1))
        draws, gains = gain.climb(centre + sizes * rng.standard_normal((_N_DRAWS, k)), 0, *region)
        best = np.argsort(-gains, kind="stable")[:_N_CLIMBS]
        peaks, heights = gain.climb(draws[best], _N_STEPS, *region)
        return np.concatenate([peaks, draws]), np.concatenate([heights, gains])

    def _trust_radius(self) -> float:
        """Return the reach along each coordinate. It is steady if one challenger in five wins."""
        radius = 1.0
        for _, _, outcome in self.duels:
            radius = min(max(radius * (1.3 if outcome >= 0 else 0.935), 0.1), 2.0)
        return radius

    def _posterior(self) -> Posterior:
        """Return the model of all the answers: a function of them alone, however it is cached."""
        n = len(self.duels)
        if self._latest is None or self._latest[0] != n:
            # The hyperparameters move slowly, so they may lag by up to an eighth of the answers.
            anchor = n - n % 2 ** max(n.bit_length() - 4, 0)
            anchored = self._anchor  # read once, since another thread may replace it
            if anchored is None or anchored[0] != anchor:
                anchored = self._anchor = anchor, fit(*self._observations(anchor))
            model = extend(anchored[1], *self._observations(n)) if n > anchor else anchored[1]
            self._latest = n, model
        return self._latest[1]

    def _observations(self, n: int) -> tuple[Duels, FloatArray]:
        duels = self.duels[:n] or [(self.start, self.start, 0)]  # which says nothing
        index: dict[bytes, int] = {}
        sides = [index.setdefault(w.tobytes(), len(index)) for a, b, _ in duels for w in (a, b)]
        arms = self._coordinates(np.frombuffer(b"".join(index)).reshape(len(index), -1))
        outcomes = np.array([outcome for _, _, outcome in duels], dtype=np.float64)
        return Duels(arms, np.array(sides, np.intp).reshape(-1, 2)), outcomes

    def _coordinates(self, weights: FloatArray) -> FloatArray:
        """Measure from the start, in standard deviations of a uniform draw from the domain."""
        return (geometry_of(self.domain).to_unit(weights) - self._origin) / self._spread

    def _reset(self) -> None:
        super()._reset()
        self._derive()

    def _derive(self) -> None:
        draws = self.domain.to_unit(self.domain.sample(np.random.default_rng(0), 256))
        self._origin = self.domain.to_unit(self.start)
        self._spread = float(np.sqrt(draws.var(axis=0).mean()))
        self._anchor = self._latest = None

    def __getstate__(self) -> dict[str, Any]:
        derived = ("_origin", "_spread", "_anchor", "_latest")
        return {name: value for name, value in vars(self).items() if name not in derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._derive()
