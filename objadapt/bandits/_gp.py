"""The default sampler."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray
from objadapt.bandits._base import HistorySampler
from objadapt.bandits._gp_model import C, Posterior, fit


@storable("PreferenceGP")
class PreferenceGP(HistorySampler):
    """Bayesian optimisation from duels: the best weights in the fewest answers."""

    def _reset(self) -> None:
        super()._reset()
        self._derive()

    def _derive(self) -> None:
        units = self.domain.to_unit(self.domain.sample(np.random.default_rng(0), 256))
        self._origin = self.domain.to_unit(self.start)
        self._origin += C["mid"] * (self.domain.to_unit(self.domain.center) - self._origin)
        self._spread = float(np.sqrt(units.var(axis=0).mean()))
        self._fitted: tuple[int, Posterior] | None = None

    def _coordinates(self, weights: Any) -> FloatArray:
        return (self.domain.to_unit(weights) - self._origin) / self._spread

    def _posterior(self) -> Posterior:
        if self._fitted is None or self._fitted[0] != len(self.duels):
            duels = self.duels or [(self.start, self.start, 0)]
            index: dict[bytes, int] = {}
            pairs = [[index.setdefault(w.tobytes(), len(index)) for w in duel[:2]] for duel in duels]
            arms = np.frombuffer(b"".join(index)).reshape(len(index), -1)
            outcomes = np.array([duel[2] for duel in duels], dtype=float)
            self._fitted = len(self.duels), fit(self._coordinates(arms), np.array(pairs, dtype=np.intp), outcomes)
        return self._fitted[1]

    def values(self, arms: ArrayLike) -> FloatArray:
        """Return the posterior mean of each row of weights, in units of the judge's noise."""
        return self._posterior().values(self._coordinates(self._checked_arms("arms", arms)))

    def _radius(self) -> float:
        radius = C["rad"]
        for _, _, outcome in self.duels:
            radius = min(max(radius * (C["up"] if outcome >= 0 else C["down"]), C["rmin"]), 2 * C["rad"])
        return radius * self.domain.k**0.5

    def challenger(
        self,
        rng: np.random.Generator,
        opponent: FloatArray,
        *,
        pending: Sequence[FloatArray] = (),
        failed: Sequence[FloatArray] = (),
    ) -> FloatArray:
        """Return the weights with the highest expected gain over `opponent`."""
        avoid = self._checked_arms("pending and failed", [*pending, *failed])
        posterior = self._posterior()
        others = self._coordinates(np.vstack([opponent, avoid]))
        pairs = np.column_stack([np.arange(len(others)), np.zeros(len(others), dtype=np.intp)])
        gaps = posterior.values(others)
        gaps -= gaps[0]
        gaps[1 + len(pending):] = np.minimum(gaps[1 + len(pending):], -2)
        gain = posterior.extended(others, pairs, np.full(len(others), C["ptau"]), gaps).gain_over(len(posterior.arms))
        centre, radius, k = others[0], self._radius(), self.domain.k

        def confine(offsets):
            offsets = offsets * (radius / np.maximum(np.sqrt((offsets**2).sum(axis=1, keepdims=True)), radius))
            units = self.domain._project((centre + offsets) * self._spread + self._origin)
            return (units - self._origin) / self._spread

        sizes = radius / k**0.5 * 2.0 ** rng.uniform(-5, 0.5, (C["pool"], 1))
        pool = confine(sizes * rng.standard_normal((C["pool"], k)))
        pool_gain, pool_slope = gain(pool)
        best = np.argsort(-pool_gain)[: C["starts"]]
        points, value, slope = pool[best], pool_gain[best], pool_slope[best]
        step = 0.5 * np.linalg.norm(points - centre, axis=1)
        for _ in range(C["steps"]):
            length = np.sqrt((slope**2).sum(axis=1)) + 1e-300
            trial = confine(points - centre + slope * (step / length)[:, None])
            trial_value, trial_slope = gain(trial)
            better = trial_value > value
            points[better], value[better], slope[better] = trial[better], trial_value[better], trial_slope[better]
            step *= np.where(better, 1.3, 0.4)
        points, value = np.vstack([points, pool]), np.concatenate([value, pool_gain])
        weights = self.domain._from_unit(points * self._spread + self._origin)
        value = np.where(cdist(points, posterior.arms).min(axis=1) < 1e-9, -1, value)
        if len(avoid):
            value *= np.minimum(self._clearance(weights, opponent, avoid) / C["clear"], 1) ** 4
        return weights[value.argmax()]

    def __getstate__(self) -> dict[str, Any]:
        derived = ("_origin", "_spread", "_fitted")
        return {name: value for name, value in vars(self).items() if name not in derived}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._derive()
