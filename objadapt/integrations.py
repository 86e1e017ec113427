"""The default sampler inside Optuna. It needs the extra ``objadapt[optuna]``."""

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from objadapt._utils.validation import Seed, as_generator, draw_seed
from objadapt.bandits import PreferenceGP
from objadapt.bandits.advice import advisor_for
from objadapt.bandits.evidence import Evidence, Limit
from objadapt.domains import Box, Choice, Integer

try:
    import optuna
    from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
    from optuna.trial import FrozenTrial, TrialState
except ImportError:
    raise ImportError("this needs Optuna; run `pip install 'objadapt[optuna]'`") from None

__all__ = ["OptunaSampler"]

_Space = dict[str, Any]  # Optuna's distributions, by name
_MAX_STEPS = 10**9  # a range with more is searched as a float
_TURNS = threading.Lock()  # not the sampler's own, since Optuna's users pickle samplers


class OptunaSampler(optuna.samplers.BaseSampler):
    """An Optuna sampler that models each trial's luck: `PreferenceGP`, told the trials' values.

    It searches floats, integers and categories together, for one objective. A pruned trial counts
    as worse than all complete ones, a failed one steers the search away, and running ones are not
    repeated. A parameter that only some trials have is searched apart, over those trials.
    What a trial gives to ``set_constraint`` is a limit, which must be at most 0.

    Parameters
    ----------
    seed : int, Generator or RandomState, optional
        Makes the suggestions repeatable.

    Examples
    --------
    >>> import objadapt as oa
    >>> import optuna
    >>> study = optuna.create_study(sampler=oa.integrations.OptunaSampler(seed=0))
    >>> study.optimize(lambda trial: abs(trial.suggest_int("layers", 1, 8) - 3), n_trials=8)
    >>> study.best_params
    {'layers': 3}
    """

    def __init__(self, seed: Seed = None) -> None:
        self._seed = draw_seed(as_generator(seed))
        # Optuna stores a parameter only when it is asked for, so another thread could repeat it.
        self._promised: dict[tuple[str, int], dict[str, Any]] = {}

    def reseed_rng(self) -> None:
        """Do nothing: each trial has a random stream of its own, so threads need no new seed."""

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> _Space:
        """Return the parameters that every complete trial has, with their latest ranges."""
        if len(study.directions) > 1:
            raise ValueError("OptunaSampler takes one objective; make the others constraints")
        trials = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        trials = trials or study.get_trials(deepcopy=False, states=[TrialState.PRUNED])
        return {
            name: kind
            for name, kind in sorted(trials[-1].distributions.items() if trials else ())
            if not kind.single() and all(name in each.params for each in trials)
        }

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: _Space
    ) -> dict[str, Any]:
        """Return the setting with the highest expected gain over the best one so far."""
        if not search_space:
            return {}
        with _TURNS:
            params = self._proposal(study, trial, search_space)
            self._promised[study.study_name, trial.number] = params
        return params

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        """Return one parameter's value, from the trials that have it. The first is its middle."""
        return self._proposal(study, trial, {param_name: param_distribution})[param_name]

    def after_trial(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        state: TrialState,
        values: Sequence[float] | None,
    ) -> None:
        """Forget what was proposed, now that the trial has its parameters."""
        self._promised.pop((study.study_name, trial.number), None)

    def _proposal(self, study: optuna.Study, trial: FrozenTrial, space: _Space) -> dict[str, Any]:
        box = Box(
            {name: _bound(kind) for name, kind in space.items()},
            log=[name for name, kind in space.items() if getattr(kind, "log", False)],
        )
        arms, trials = [], []
        for each in study.get_trials(deepcopy=False):
            params = self._promised.get((study.study_name, each.number), {}) | each.params
            if each.number != trial.number and params.keys() >= space.keys():
                arms.append(np.array([_inner(space[name], params[name]) for name in space]))
                trials.append(each)
        rng = np.random.default_rng([self._seed, trial.number, len(trial.params)])
        if trials:
            advisor = advisor_for(PreferenceGP(box, start=arms[0].clip(box.low, box.high)))
            weights = advisor.propose(_evidence(study, trials, arms), rng)
        else:
            weights = box.sample(rng, 1)[0] if trial.number else box.center
        return {name: _outer(space[name], x) for name, x in zip(space, weights, strict=True)}


def _evidence(study: optuna.Study, trials: list[FrozenTrial], arms: list[Any]) -> Evidence:
    sign = 1 if study.direction == optuna.study.StudyDirection.MAXIMIZE else -1
    merits: dict[int, tuple[float, float]] = {}
    pending: list[int] = []
    failed: list[int] = []
    for arm, trial in enumerate(trials):
        if trial.state == TrialState.COMPLETE and math.isfinite(value := trial.values[0]):
            merits[arm] = math.inf, sign * value
        elif trial.state == TrialState.PRUNED:  # the further it came, the better
            step = trial.last_step
            value = math.nan if step is None else trial.intermediate_values[step]
            merits[arm] = (step or 0, sign * value) if math.isfinite(value) else (-math.inf, 0)
        else:
            (failed if trial.state.is_finished() else pending).append(arm)
    ranks = {merit: float(rank) for rank, merit in enumerate(sorted(set(merits.values())))}
    seen: dict[str, list[tuple[int, float]]] = {}
    for arm in merits:
        for name, value in getattr(trials[arm], "constraints", {}).items():  # since Optuna 5
            if math.isfinite(value):
                seen.setdefault(name, []).append((arm, value))
    return Evidence(
        arms,
        numbers=[(arm, ranks[merit]) for arm, merit in merits.items()],  # only their order counts
        pending=pending,
        failed=failed,
        limits=[Limit(name, -math.inf, 0, values) for name, values in seen.items()],
    )


def _n_steps(kind: Any) -> int | None:
    """Count the steps of a range that is searched by their number."""
    if kind.step is None or kind.log:
        return None
    count = round((kind.high - kind.low) / kind.step)
    return count if count <= _MAX_STEPS else None


def _bound(kind: Any) -> Any:
    if isinstance(kind, CategoricalDistribution):
        return Choice(range(len(kind.choices)))  # by index, since Optuna's may be any objects
    if (count := _n_steps(kind)) is not None:
        return Integer(0, count)
    is_whole = isinstance(kind, IntDistribution) and kind.log and kind.high <= _MAX_STEPS
    return Integer(kind.low, kind.high) if is_whole else (kind.low, kind.high)


def _inner(kind: Any, value: Any) -> float:
    number = float(kind.to_internal_repr(value))
    if isinstance(kind, CategoricalDistribution) or _n_steps(kind) is None:
        return number
    return float(round((number - kind.low) / kind.step))


def _outer(kind: Any, weight: float) -> Any:
    if isinstance(kind, CategoricalDistribution):
        return kind.choices[int(weight)]
    if kind.step is not None:
        steps = round(weight if _n_steps(kind) else (weight - kind.low) / kind.step)
        weight = kind.low + steps * kind.step
    return (
        kind.to_external_repr(min(max(weight, kind.low), kind.high)) if kind.step else float(weight)
    )
