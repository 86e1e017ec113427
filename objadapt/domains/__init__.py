"""Domains: where the weights live."""

from objadapt.domains._base import Domain
from objadapt.domains._base import Weights as Weights
from objadapt.domains._box import Box
from objadapt.domains._discrete import Choice, Integer
from objadapt.domains._shapes import PositiveSphere, ShiftedBall, Simplex, Sphere

__all__ = [
    "Box",
    "Choice",
    "Domain",
    "Integer",
    "PositiveSphere",
    "ShiftedBall",
    "Simplex",
    "Sphere",
]
