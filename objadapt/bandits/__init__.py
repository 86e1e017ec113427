"""Samplers: they propose duels between weights and learn from the answers, in memory."""

from objadapt.bandits._base import HistorySampler, Sampler
from objadapt.bandits._gp import PreferenceGP
from objadapt.bandits._linear import DL2M, LinearThompson
from objadapt.bandits._random import RandomChallenger

__all__ = [
    "DL2M",
    "HistorySampler",
    "LinearThompson",
    "PreferenceGP",
    "RandomChallenger",
    "Sampler",
]
