"""The default sampler: a Gaussian process over the value of the weights, with luck in each run."""

from objadapt.bandits._gp._advisor import GPAdvisor
from objadapt.bandits._gp._sampler import PreferenceGP

__all__ = ["GPAdvisor", "PreferenceGP"]
