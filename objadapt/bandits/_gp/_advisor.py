"""The questions that a study may put to the Gaussian process."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, ndtr

from objadapt._utils.validation import FloatArray
from objadapt.bandits._gp import _outlook, _search
from objadapt.bandits._gp._fit import evidence_of_effect, fit
from objadapt.bandits._gp._hyperprior import Hyperprior
from objadapt.bandits._gp._observations import observations
from objadapt.bandits._gp._posterior import Posterior
from objadapt.bandits._gp._space import Places, Space
from objadapt.bandits._untried import first_untried
from objadapt.bandits.evidence import Advisor, Evidence, Outlook
from objadapt.domains import Domain

_LEAN = 0.5  # towards good opponents: an sd of value is worth this much of the log of information
_MAX_OPPONENTS = 128  # the best so many are considered


class GPAdvisor(Advisor):
    """Fits the Gaussian process to the evidence, and keeps the latest fit."""

    def __init__(self, domain: Domain, start: FloatArray) -> None:
        self.domain, self._start = domain, start
        self._latest: tuple[Any, Posterior] | None = None

    @cached_property
    def _space(self) -> Space:
        return Space(self.domain, self._start)

    @cached_property
    def _hyperprior(self) -> Hyperprior:
        return Hyperprior(self._space.ordered)

    def posterior(self, evidence: Evidence) -> Posterior:
        """Return the model of the answers and the numbers."""
        key, latest = (list(evidence.answers), list(evidence.numbers)), self._latest
        if latest is None or latest[0] != key:  # read once, since another thread may replace it
            latest = self._latest = key, self._fitted(evidence)
        return latest[1]

    def values(self, evidence: Evidence, arms: Sequence[int]) -> FloatArray:
        """Return the expected value of a new run of each arm."""
        return self.posterior(evidence).values(self._places(evidence, arms))

    def propose(
        self, evidence: Evidence, rng: np.random.Generator, opponent: int | None = None
    ) -> FloatArray:
        """Return untried weights with the highest expected gain over `opponent` or the best arm."""
        space, posterior = self._space, self.posterior(evidence)
        judged = opponent is not None and not evidence.numbers
        if opponent is None:
            opponent = next(iter(self.leaders(evidence, 1)), 0)
        waiting = [arm for arm in evidence.pending if arm != opponent]
        best, pending, failed = np.split(
            self._places(evidence, [opponent, *waiting, *evidence.failed]).points,
            [1, 1 + len(waiting)],
        )
        gain = _search.gain_over(posterior, best[0], pending, failed, judged)
        weights, gains = _search.candidates(space, gain, best[0], _search.reach(evidence), rng)
        if len(pending) or len(failed):
            points = space.points(weights)
            gains *= _search.clearance(space, points, best, np.concatenate([pending, failed]))
        if len(failed):
            gains *= self._chance_of_training(evidence, points)
        ranked = weights[np.argsort(-gains, kind="stable")]
        taken = [evidence.arms[arm] for arm in (opponent, *waiting, *evidence.failed)]
        return first_untried(self.domain, ranked, evidence.arms, taken, rng)

    def opponent(self, evidence: Evidence, arm: int, others: Sequence[int]) -> int:
        """Return the one of `others` whose duel with `arm` teaches most, leaning to good ones."""
        order = np.argsort(-self.values(evidence, others), kind="stable")[:_MAX_OPPONENTS]
        arms, posterior = np.array([arm, *np.take(others, order)]), self.posterior(evidence)
        mean, covariance = posterior.joint(self._places(evidence, arms.tolist()), arms)
        unsure = np.maximum(covariance[0, 0] + covariance.diagonal() - 2 * covariance[0], 1e-12)
        total = unsure + posterior.noise
        information = np.log(unsure / total) - (mean - mean[0]) ** 2 / (2 * total)
        return int(arms[1 + (information + _LEAN * mean / (mean.std() + 1e-9))[1:].argmax()])

    def outlook(self, evidence: Evidence, best: int, rng: np.random.Generator) -> Outlook:
        """Say how sure `best` is to beat the start, where the optimum lies, and what matters."""
        space, posterior, data = self._space, self.posterior(evidence), observations(evidence)
        runs = self._places(evidence, data.arms.tolist())
        effect = float(expit(evidence_of_effect(data, runs, space.cap, self._hyperprior)))
        places = self._places(evidence, [best, 0])
        mean, covariance = posterior.joint(places)
        variance = max(covariance.trace() - 2 * covariance[0, 1], 1e-12)
        better = effect * ndtr((mean[0] - mean[1]) / variance**0.5) + (1 - effect) / 2
        same = np.array_equal(evidence.arms[best], evidence.arms[0])
        found, lead = _outlook.optima(space, posterior, places.take([0]), rng)
        shares, spread = _outlook.importance(space, posterior, rng)
        return Outlook(
            probability_better_than_start=0.0 if same else float(better),
            ranges=_outlook.ranges(space, found),
            importance=shares,
            at_edge=_outlook.edges(space, found),
            headroom=lead / spread,
            probability_of_effect=effect,
        )

    def _fitted(self, evidence: Evidence) -> Posterior:
        data = observations(evidence)
        runs = self._places(evidence, data.arms.tolist())
        return fit(data, runs, self._space.cap, self._hyperprior)

    def _chance_of_training(self, evidence: Evidence, points: FloatArray) -> FloatArray:
        """Fit the same model to +1 for each arm that was trained and −1 for each that failed."""
        numbers = [(arm, 1.0) for arm in evidence.contenders()]
        numbers += [(arm, -1.0) for arm in evidence.failed]
        data = observations(Evidence(evidence.arms, numbers=numbers))
        data = data._replace(seen=np.array([number for _, number in numbers]))
        runs = self._places(evidence, data.arms.tolist())
        model = fit(data, runs, self._space.cap, self._hyperprior)
        mean, variance = model.marginals(Places(points, np.zeros(len(points))))
        return ndtr(mean / np.sqrt(variance + model.luck))

    def _places(self, evidence: Evidence, arms: Sequence[int]) -> Places:
        weights = np.array([evidence.arms[arm] for arm in arms], dtype=np.float64)
        return self._space.places(weights.reshape(-1, self.domain.k))
