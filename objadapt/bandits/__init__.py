"""Samplers: they propose duels between weights and learn from the answers, in memory."""

from objadapt.bandits._base import HistorySampler, Sampler
from objadapt.bandits._linear import DL2M, LinearThompson
from objadapt.bandits._random import RandomChallenger

__all__ = ["DL2M", "HistorySampler", "LinearThompson", "RandomChallenger", "Sampler"]
