"""What is fixed when a study begins: its domain, sampler, start and seed."""

import inspect
import numbers
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from objadapt._utils import state
from objadapt._utils.validation import Seed, as_generator, draw_seed
from objadapt.bandits import DL2M, LinearThompson, PreferenceGP, RandomChallenger, Sampler
from objadapt.domains import Domain

SAMPLERS: dict[str, type[Sampler]] = {
    "gp": PreferenceGP,
    "dl2m": DL2M,
    "linear": LinearThompson,
    "random": RandomChallenger,
}


@dataclass(frozen=True)
class Setup:
    """The first row of a study's log.

    One of our samplers is kept by its name and settings and never by its inner state, so a later
    version of it can still take up the study. A user's own is kept in `custom`, in memory only.
    """

    domain: Domain
    sampler: str
    settings: dict[str, Any]
    start: list[float]
    seed: int
    custom: Sampler | None = None

    @classmethod
    def from_arguments(cls, domain: Any, sampler: Any, start: Any, random_state: Seed) -> Self:
        """Check the arguments of `Tuner`."""
        check_domain(domain)
        check_sampler(sampler, domain)
        if isinstance(sampler, str):
            sampler = SAMPLERS[sampler](domain)
        first = (sampler.start if start is None else domain.checked(start, "start")).tolist()
        seed = sampler.seed if random_state is None else draw_seed(as_generator(random_state))
        for name, kind in SAMPLERS.items():
            if type(sampler) is kind:
                return cls(domain, name, _settings(sampler), first, seed)
        return cls(domain, type(sampler).__name__, {}, first, seed, sampler.fresh())

    @classmethod
    def from_json(cls, data: Any, custom: Sampler | None = None) -> Self:
        """Rebuild what `to_json` returned."""
        match data:
            case {
                "domain": tree,
                "sampler": str(sampler),
                "settings": dict(settings),
                "start": list(start),
                "seed": int(seed),
            } if seed >= 0:
                domain = state.decode(tree, [])
                check_domain(domain)
                domain.checked(start, "start")
                return cls(domain, sampler, settings, start, seed, custom)
        raise ValueError("its description is malformed")

    def to_json(self) -> dict[str, Any]:
        """Return everything but `custom` as JSON values."""
        return {
            "domain": state.encode(self.domain, []),
            "sampler": self.sampler,
            "settings": self.settings,
            "start": self.start,
            "seed": self.seed,
        }

    def new_sampler(self) -> Sampler:
        """Return a sampler that has had no answer."""
        if self.custom is not None:
            return self.custom.fresh()
        if self.sampler not in SAMPLERS:
            raise ValueError(
                f"the study uses the sampler {self.sampler}, which is not part of this objadapt; "
                "reopen it with Tuner(domain, sampler=<an instance of it>, path=path)"
            )
        kind = SAMPLERS[self.sampler]
        return kind(self.domain, start=self.start, random_state=self.seed, **self.settings)

    def check_request(self, wanted: "Setup", path: Path, start: Any, random_state: Seed) -> None:
        """Raise if the arguments of a call that reopens this study describe another one."""
        for argument, stored, given in (
            ("domain", self.domain, wanted.domain),
            ("sampler", self.sampler, wanted.sampler),
            ("sampler settings", self.settings, wanted.settings),
            ("start", self.start, self.start if start is None else wanted.start),
        ):
            if stored != given:
                raise ValueError(
                    f"the study {path} has the {argument} {stored!r}, not {given!r}; "
                    "use Tuner.open(path) to go on with it, or another path for a new study"
                )
        if isinstance(random_state, numbers.Integral) and wanted.seed != self.seed:
            warnings.warn(
                f"the study {path} began with another random_state, and keeps that", stacklevel=3
            )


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
