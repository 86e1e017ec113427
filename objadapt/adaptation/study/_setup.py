"""What describes a study: its domain, sampler, start, seed and goal."""

import inspect
import numbers
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from objadapt._utils import state
from objadapt._utils.validation import Seed, as_generator, draw_seed
from objadapt.adaptation.study._goal import Goal, mismatch
from objadapt.bandits import DL2M, LinearThompson, PreferenceGP, RandomChallenger, Sampler
from objadapt.bandits.advice import widened
from objadapt.domains import Domain

SAMPLERS: dict[str, type[Sampler]] = {
    "gp": PreferenceGP,
    "dl2m": DL2M,
    "linear": LinearThompson,
    "random": RandomChallenger,
}


@dataclass(frozen=True)
class Setup:
    """The first row of a study's log, with the changes that later rows have made.

    One of our samplers is kept by its name and settings and never by its inner state, so a later
    version of it can still take up the study. A user's own is kept by its class's name alone.
    """

    domain: Domain
    sampler: str
    settings: dict[str, Any]
    start: list[float]
    seed: int
    goal: Goal

    @classmethod
    def from_arguments(
        cls, domain: Any, sampler: Any, start: Any, random_state: Seed, goal: Goal
    ) -> tuple[Self, Sampler | None]:
        """Check the arguments of `Tuner`. Also return the sampler, if it is the user's own."""
        check_domain(domain)
        check_sampler(sampler, domain)
        if isinstance(sampler, str):
            sampler = SAMPLERS[sampler](domain)
        first = (sampler.start if start is None else domain.checked(start, "start")).tolist()
        seed = sampler.seed if random_state is None else draw_seed(as_generator(random_state))
        for name, kind in SAMPLERS.items():
            if type(sampler) is kind:
                return cls(domain, name, _settings(sampler), first, seed, goal), None
        return cls(domain, type(sampler).__name__, {}, first, seed, goal), sampler.fresh()

    @classmethod
    def from_json(cls, data: Any) -> Self:
        """Rebuild what `to_json` returned."""
        match data:
            case {
                "domain": tree,
                "sampler": str(sampler),
                "settings": dict(settings),
                "start": list(start),
                "seed": int(seed),
            } if seed >= 0:
                domain = decode_domain(tree)
                domain.checked(start, "start")
                goal = Goal.checked(**data.get("goal", {}))  # format 1 has none
                return cls(domain, sampler, settings, start, seed, goal)
        raise ValueError("its description is malformed")

    def to_json(self) -> dict[str, Any]:
        """Return the fields as JSON values."""
        return {
            "domain": state.encode(self.domain, []),
            "sampler": self.sampler,
            "settings": self.settings,
            "start": self.start,
            "seed": self.seed,
            "goal": self.goal.to_json(),
        }

    def new_sampler(self, custom: Sampler | None) -> Sampler:
        """Return a sampler that has had no answer. `custom` is the user's own, if there is one."""
        if custom is not None and type(custom).__name__ == self.sampler:
            return custom.fresh() if custom.domain == self.domain else widened(custom, self.domain)
        if self.sampler not in SAMPLERS:
            raise ValueError(
                f"the study uses the sampler {self.sampler}, which is not part of this objadapt; "
                "reopen it with Tuner(domain, sampler=<an instance of it>, path=path)"
            )
        kind = SAMPLERS[self.sampler]
        return kind(self.domain, start=self.start, random_state=self.seed, **self.settings)

    def check_among(self, setups: Sequence["Setup"], where: str, start: Any, seed: Seed) -> None:
        """Raise if these arguments of a call that reopens a study describe another one.

        What the study has had earlier is accepted, so that the call that began it still opens it.
        """
        now, changed = setups[-1], []
        for what, field, cure in (
            ("domain", "domain", ", and its widen() for wider ranges"),
            ("sampler", "sampler", ", and its set_sampler() for another sampler"),
            ("sampler settings", "settings", ", and its set_sampler() for other settings"),
        ):
            stored, given = getattr(now, field), getattr(self, field)
            if all(getattr(setup, field) != given for setup in setups):
                raise mismatch(where, what, stored, given, cure)
            if stored != given:
                changed.append(f"the {what} {stored!r}")
        first = now.domain.params(np.array(now.start))
        if start is not None and first != self.domain.params(np.array(self.start)):
            raise mismatch(where, "start", now.start, self.start)
        if changed:
            message = f"the study {where} now has {' and '.join(changed)}, and keeps that"
            warnings.warn(message, stacklevel=3)
        if isinstance(seed, numbers.Integral) and self.seed != now.seed:
            message = f"the study {where} began with another random_state, and keeps that"
            warnings.warn(message, stacklevel=3)


def decode_domain(tree: Any) -> Domain:
    """Rebuild a domain from the log."""
    domain: Domain = state.decode(tree, [])
    check_domain(domain)
    return domain


def _settings(sampler: Sampler) -> dict[str, Any]:
    """Return what a built-in sampler's constructor takes beyond what every sampler's does."""
    own, common = (inspect.signature(kind).parameters for kind in (type(sampler), Sampler))
    return {name: getattr(sampler, name) for name in own if name not in common}


def check_domain(domain: Any) -> None:
    """Raise unless `domain` is one."""
    if not isinstance(domain, Domain):
        raise TypeError(
            f"domain must be a domain, such as Box({{'name': (low, high)}}); got {domain!r}"
        )


def check_sampler(sampler: Any, domain: Domain) -> None:
    """Raise unless `sampler` is a known name, or an unused sampler on `domain`."""
    if not isinstance(sampler, Sampler):
        if not isinstance(sampler, str) or sampler not in SAMPLERS:
            raise (ValueError if isinstance(sampler, str) else TypeError)(
                f"sampler must be one of {', '.join(map(repr, SAMPLERS))}, or a sampler instance; "
                f"got {sampler!r}"
            )
    elif sampler.domain != domain:
        raise ValueError(f"sampler was made for {sampler.domain!r}, not {domain!r}; use one domain")
    elif sampler.n_answers:
        raise ValueError("sampler has already been told answers; give a new one")
