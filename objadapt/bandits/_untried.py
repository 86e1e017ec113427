"""Not suggesting a setting twice: a search often ends in a corner, or on a whole number."""

from collections.abc import Sequence

import numpy as np

from objadapt._utils.validation import FloatArray
from objadapt.domains import Domain
from objadapt.domains.coordinates import all_settings

_N_DRAWS = 64  # if at most half of the settings are tried, one of these is not


def first_untried(
    domain: Domain,
    ranked: FloatArray,
    tried: Sequence[FloatArray],
    taken: Sequence[FloatArray],
    rng: np.random.Generator,
) -> FloatArray:
    """Return the first row of `ranked` that is neither tried nor taken, or else any such setting.

    Once there is none, a setting is run again, which measures luck: if possible, none of `taken`.
    """
    known = np.array([*tried, *taken], dtype=np.float64)
    with np.errstate(invalid="ignore"):  # weights outside a log range may have no logarithm
        units = domain.to_unit(known)

        def first_new(rows: FloatArray, units: FloatArray) -> FloatArray | None:
            for row in rows:
                if not (np.abs(units - domain.to_unit(row)).max(axis=1) < 1e-13).any():
                    return row.copy()
            return None

        if (row := first_new(ranked, units)) is not None:
            return row
        settings = all_settings(domain, most=2 * len(known))
        spare = domain.sample(rng, _N_DRAWS) if settings is None else rng.permutation(settings)
        if (row := first_new(spare, units)) is not None:
            return row
        row = first_new(np.concatenate([ranked, spare]), units[len(tried) :])
    return ranked[0].copy() if row is None else row
