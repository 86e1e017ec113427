"""How a study gets advice from any sampler."""

import copy
from typing import cast

from objadapt.bandits._base import Sampler
from objadapt.bandits._gp import GPAdvisor, PreferenceGP
from objadapt.bandits._random import RandomChallenger
from objadapt.bandits._replay import RandomAdvisor, ReplayAdvisor
from objadapt.bandits.evidence import Advisor
from objadapt.domains import Domain
from objadapt.domains.widening import carried


def advisor_for(sampler: Sampler) -> Advisor:
    """Return an advisor with the settings of `sampler`, which is left as it is."""
    # By exact type: a subclass may have its own `values` or `challenger`.
    if type(sampler) is PreferenceGP:
        return GPAdvisor(sampler.domain, sampler.start)
    return (RandomAdvisor if type(sampler) is RandomChallenger else ReplayAdvisor)(sampler.fresh())


def model_of(advisor: Advisor) -> GPAdvisor:
    """Return the Gaussian process's view of a study, whichever sampler has chosen its arms."""
    return advisor.model if isinstance(advisor, ReplayAdvisor) else cast("GPAdvisor", advisor)


def widened(sampler: Sampler, domain: Domain) -> Sampler:
    """Return a sampler with the same settings and no answers, on a domain that holds its own."""
    moved = copy.copy(sampler)
    moved.domain, moved.start = domain, carried(sampler.domain, domain, sampler.start)
    return moved.fresh()
