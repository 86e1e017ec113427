"""A domain as a sampler sees it: many rows at once, and which weights are discrete."""

import math

import numpy as np
from numpy.typing import NDArray

from objadapt._core.duels.geometry import Geometry
from objadapt._utils.validation import FloatArray
from objadapt.domains._base import Domain
from objadapt.domains._box import Box
from objadapt.domains._discrete import Choice, Integer


def geometry_of(domain: Domain) -> Geometry:
    """Return the compiled maps between weights, unit coordinates and arms. They do not round."""
    return domain._geometry


def from_unit(domain: Domain, units: FloatArray) -> FloatArray:
    """Return the weights nearest to each row of unit coordinates, rounded where they must be."""
    return domain._from_unit(units)


def inside(domain: Domain, rows: FloatArray) -> NDArray[np.bool_]:
    """Tell for each row of weights whether the domain holds it."""
    return domain._inside(rows)


def discrete_weights(domain: Domain) -> dict[int, Integer | Choice]:
    """Return the integers and choices of a domain, by position."""
    return domain._discrete if isinstance(domain, Box) else {}


def all_settings(domain: Domain, most: int) -> FloatArray | None:
    """Return every point of a domain of integers and choices, or None if there are over `most`."""
    if not isinstance(domain, Box) or len(domain._discrete) < domain.k:
        return None
    counts = domain.high - domain.low + 1
    if math.prod(counts.tolist()) > most:
        return None
    return np.ascontiguousarray(
        np.indices(counts.astype(int).tolist()).reshape(domain.k, -1).T + domain.low
    )
