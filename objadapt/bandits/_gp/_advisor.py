"""The questions that a study may put to the Gaussian process."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy.special import expit, ndtr

from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.bandits._gp import _outlook, _ranking, _search
from objadapt.bandits._gp._fit import completed, evidence_of_effect, fit
from objadapt.bandits._gp._hyperprior import Hyperprior
from objadapt.bandits._gp._limits import LimitModel, kept_so_far, warped_measure
from objadapt.bandits._gp._observations import Observations, observations
from objadapt.bandits._gp._posterior import Posterior
from objadapt.bandits._gp._raters import LOGITS
from objadapt.bandits._gp._space import Places, Space
from objadapt.bandits._untried import first_untried
from objadapt.bandits.evidence import Advisor, Evidence, Outlook, Ranking
from objadapt.domains import Domain

_T = TypeVar("_T")

_MAX_OPPONENTS = 128  # the best so many are considered
_TRUSTED = 0.6  # an arm is trusted to keep the limits from this probability on
# Nothing is ever learned where runs fail, so the gain there stays large, and must be outweighed.
_CAUTION = 8
_BINDS = 0.05  # a limit binds if it costs this share of the value's sd over the domain


class GPAdvisor(Advisor):
    """Fits the Gaussian process to the evidence, and keeps the latest fits."""

    def __init__(self, domain: Domain, start: FloatArray) -> None:
        self.domain, self._start = domain, start
        self._latest: dict[str, tuple[Any, Any]] = {}

    @cached_property
    def _space(self) -> Space:
        return Space(self.domain, self._start)

    @cached_property
    def _hyperprior(self) -> Hyperprior:
        return Hyperprior(self._space.ordered)

    def posterior(self, evidence: Evidence) -> Posterior:
        """Return the model of the answers and the numbers."""
        if all(who is None for who, _ in evidence.raters):
            evidence = evidence._replace(raters=())  # nameless answers may be anyone's
        return self._kept("value", _key(evidence), lambda: self._fitted(evidence))

    def values(self, evidence: Evidence, arms: Sequence[int]) -> FloatArray:
        """Return the expected value of a new run of each arm."""
        return self.posterior(evidence).values(self._places(evidence, arms))

    def shortfalls(self, evidence: Evidence, arms: Sequence[int]) -> FloatArray:
        """Return 0 for each arm that is trusted to keep the limits, and more the less it is.

        It is above 1 for an arm whose own runs have broken one, or have not been measured.
        """
        chances = self._chances(evidence, self._places(evidence, arms)).prod(axis=0)
        kept = [
            kept_so_far(limit, len(evidence.arms))[list(arms)] == 1 for limit in evidence.limits
        ]
        has_kept = np.all(kept, axis=0)
        return np.where(has_kept, np.maximum(_TRUSTED - chances, 0), 2 - chances)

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
        radius = _search.reach(evidence)
        weights, gains = _search.candidates(space, gain, best[0], radius, rng)
        if any(limit.seen for limit in evidence.limits):
            has_allowed = self.shortfalls(evidence, [opponent])[0] < 1

            def merit(points: FloatArray) -> FloatArray:
                chances = self._chances(evidence, Places(points, np.zeros(len(points))))
                return chances.prod(axis=0) * (gain.at(points) if has_allowed else 1)

            weights, gains = _search.allowed_candidates(space, merit, weights, radius, rng)
        if len(pending) or len(failed):
            points = space.points(weights)
            gains *= _search.clearance(space, points, best, np.concatenate([pending, failed]))
        if len(failed):
            gains *= self._chance_of_training(evidence, points) ** _CAUTION
        ranked = weights[np.argsort(-gains, kind="stable")]
        taken = [evidence.arms[arm] for arm in (opponent, *waiting, *evidence.failed)]
        return first_untried(self.domain, ranked, evidence.arms, taken, rng)

    def opponent(self, evidence: Evidence, arm: int, others: Sequence[int]) -> int:
        """Return the one of `others` whose duel with `arm` teaches most, leaning to good ones."""
        order = np.argsort(-self.values(evidence, others), kind="stable")[:_MAX_OPPONENTS]
        arms = np.array([arm, *np.take(others, order)])
        return int(arms[1 + self._worth_of_duels(evidence, arms)[0, 1:].argmax()])

    def most_useful_duel(
        self, evidence: Evidence, arms: Sequence[int], avoid: Collection[tuple[int, int]]
    ) -> tuple[int, int] | None:
        """Return the two of `arms` whose duel teaches most, unless every pair is to be avoided."""
        order = np.argsort(-self.values(evidence, arms), kind="stable")[:_MAX_OPPONENTS]
        worth = self._worth_of_duels(evidence, best := np.take(arms, order))
        firsts, seconds = np.triu_indices(len(best), 1)
        for i in np.argsort(-worth[firsts, seconds], kind="stable"):
            a, b = int(best[firsts[i]]), int(best[seconds[i]])
            if (a, b) not in avoid and (b, a) not in avoid:
                return a, b
        return None

    def ranking(self, evidence: Evidence) -> Ranking:
        """Rank the contenders: by their expected number, or else by their runs' worth in logits."""
        arms = np.array(evidence.contenders())
        places = self._places(evidence, arms.tolist())
        if evidence.numbers:
            found = _ranking.ranked(arms, *self.posterior(evidence).joint(places))
            return _ranking.unwarped(found, np.array([number for _, number in evidence.numbers]))
        posterior = self._completed(evidence)
        mean, covariance = posterior.joint(places, arms)
        unit = LOGITS / posterior.noise**0.5
        return _ranking.ranked(arms, unit * (mean - mean.mean()), unit**2 * covariance)

    def worth_of_runs(self, evidence: Evidence) -> FloatArray:
        """Return the expected value of each arm's first run, with its luck where that is known."""
        arms = np.arange(len(evidence.arms))
        return self._completed(evidence).joint(self._places(evidence, arms.tolist()), arms)[0]

    def rater_traits(self, evidence: Evidence) -> dict[str | None, tuple[float, float]]:
        """Return each rater's reliability, and their lean to the left in logits."""
        raters = dict.fromkeys(who for who, _ in evidence.raters)
        reliability, lean = self._completed(evidence).traits
        known = np.minimum(np.arange(len(raters)), len(lean) - 1)
        traits = zip(reliability[known].tolist(), (LOGITS * lean[known]).tolist(), strict=True)
        return dict(zip(raters, traits, strict=True))

    def outlook(self, evidence: Evidence, best: int, rng: np.random.Generator) -> Outlook:
        """Say how sure `best` is to beat the start, where the optimum lies, and what matters."""
        space, posterior, data = self._space, self.posterior(evidence), observations(evidence)
        runs = self._runs(evidence, data)
        effect = float(expit(evidence_of_effect(data, runs, space.cap, self._hyperprior)))
        places = self._places(evidence, [best, 0])
        mean, covariance = posterior.joint(places)
        variance = max(covariance.trace() - 2 * covariance[0, 1], 1e-12)
        better = effect * ndtr((mean[0] - mean[1]) / variance**0.5) + (1 - effect) / 2
        same = np.array_equal(evidence.arms[best], evidence.arms[0])
        models = self._limit_models(evidence)
        here = places.take([0])
        found, lead, costs = _outlook.optima(space, posterior, [*models.values()], here, rng)
        shares, spread = _outlook.importance(space, posterior, rng)
        chances = self._chances(evidence, here)[:, 0].tolist()
        binds = costs.max(initial=0) > _BINDS * spread
        return Outlook(
            probability_better_than_start=0.0 if same else float(better),
            ranges=_outlook.ranges(space, found),
            importance=shares,
            at_edge=_outlook.edges(space, found),
            headroom=lead / spread,
            probability_of_effect=effect,
            limits={limit.name: p for limit, p in zip(evidence.limits, chances, strict=True)},
            binding=list(models)[costs.argmax()] if binds else None,
            keeps_limits=not evidence.limits or bool(self.shortfalls(evidence, [best])[0] < 1),
        )

    def _kept(self, name: str, key: Any, compute: Callable[[], _T]) -> _T:
        latest = self._latest.get(name)  # read once, since another thread may replace it
        if latest is None or latest[0] != key:
            latest = self._latest[name] = key, compute()
        return latest[1]

    def _fitted(self, evidence: Evidence, *, warp: bool = True) -> Posterior:
        data = observations(evidence, warp=warp)
        return fit(data, self._runs(evidence, data), self._space.cap, self._hyperprior)

    def _completed(self, evidence: Evidence) -> Posterior:
        def compute() -> Posterior:
            data = observations(evidence)
            return completed(self.posterior(evidence), data, self._runs(evidence, data))

        return self._kept("completed", _key(evidence), compute)

    def _limit_models(self, evidence: Evidence) -> dict[str, LimitModel]:
        """Return a model for each limited measure that has been seen."""

        def compute() -> dict[str, LimitModel]:
            models = {}
            for limit in (limit for limit in evidence.limits if limit.seen):
                values, low, high = warped_measure(limit)
                numbers = list(zip((arm for arm, _ in limit.seen), values, strict=True))
                posterior = self._fitted(Evidence(evidence.arms, numbers=numbers), warp=False)
                models[limit.name] = LimitModel(posterior, low, high)
            return models

        return self._kept("limits", list(evidence.limits), compute)

    def _chances(self, evidence: Evidence, places: Places) -> FloatArray:
        """Return the probability of keeping each limit (rows) at each place."""
        models = self._limit_models(evidence)
        chances = np.full((len(evidence.limits), len(places.points)), 0.5)
        for row, limit in zip(chances, evidence.limits, strict=True):
            if limit.seen:
                row[:] = models[limit.name].chances(places)
        return chances

    def _chance_of_training(self, evidence: Evidence, points: FloatArray) -> FloatArray:
        """Fit the same model to +1 for each arm that was trained and −1 for each that failed."""
        numbers = [(arm, 1.0) for arm in evidence.contenders()]
        numbers += [(arm, -1.0) for arm in evidence.failed]
        model = self._fitted(Evidence(evidence.arms, numbers=numbers), warp=False)
        mean, variance = model.marginals(Places(points, np.zeros(len(points))))
        return ndtr(mean / np.sqrt(variance + model.luck))

    def _worth_of_duels(self, evidence: Evidence, arms: IndexArray) -> FloatArray:
        posterior = self.posterior(evidence)
        mean, covariance = posterior.joint(self._places(evidence, arms.tolist()), arms)
        return _ranking.worth_of_duels(mean, covariance, posterior.noise)

    def _runs(self, evidence: Evidence, data: Observations) -> Places:
        return self._places(evidence, data.arms.tolist())

    def _places(self, evidence: Evidence, arms: Sequence[int]) -> Places:
        weights = np.array([evidence.arms[arm] for arm in arms], dtype=np.float64)
        return self._space.places(weights.reshape(-1, self.domain.k))


def _key(evidence: Evidence) -> tuple[Any, ...]:
    """Return all that a fit of the value depends on."""
    return list(evidence.answers), list(evidence.numbers), list(evidence.raters)
