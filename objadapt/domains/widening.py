"""Weights beyond a domain, and their way into a wider one."""

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.domains._base import Domain, Weights
from objadapt.domains._box import Bound, Box
from objadapt.domains._discrete import Choice, Integer


def checked_outside(domain: Domain, weights: Weights, name: str = "weights") -> FloatArray:
    """As `Domain.checked`, but for any ranges. A choice must still be one of the domain's."""
    return domain._as_point(weights, name).copy()


def check_widening(old: Domain, new: Domain) -> None:
    """Raise ValueError, with the cause, unless `new` holds every point of `old`.

    The names and the choices may come in another order, and a range may change its `log`.
    """
    if not (isinstance(old, Box) and isinstance(new, Box)):
        if new != old:
            raise ValueError(f"only a Box can be widened, to a Box; got {new!r} for {old!r}")
        return
    if set(new.names) != set(old.names):
        raise ValueError(
            f"the wider domain has the names {list(new.names)}; give exactly {list(old.names)}"
        )
    wider = new.bounds
    for name, bound in old.bounds.items():
        if fault := _narrowing(bound, wider[name]):
            raise ValueError(f"{name!r} cannot go from {bound!r} to {wider[name]!r}: {fault}")


def carried(old: Domain, new: Domain, weights: FloatArray) -> FloatArray:
    """Return one point of `old`, or rows of them, as `new` orders its names and choices."""
    if not (isinstance(old, Box) and isinstance(new, Box)):
        return np.array(weights, dtype=np.float64)
    moved = np.asarray(weights, dtype=np.float64).take([*map(old.names.index, new.names)], axis=-1)
    before = old.bounds
    for i, choice in new._choices.items():
        if isinstance(earlier := before[new.names[i]], Choice):
            indices = np.array([choice.index(option) for option in earlier.choices])
            moved[..., i] = indices[moved[..., i].astype(np.intp)]
    return moved


def _narrowing(old: Bound, new: Bound) -> str | None:
    match old, new:
        case Choice(), Choice():
            dropped = [old.choices[i] for key, i in old._indices.items() if key not in new._indices]
            return f"that narrows it, by dropping {dropped}" if dropped else None
        case (Integer(low=a, high=b), Integer(low=c, high=d)) | ((a, b), (c, d)):
            return None if c <= a and b <= d else "that narrows it; the range must hold the old one"
    return "a float, an Integer and a Choice each keep their kind"
