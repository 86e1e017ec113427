"""What the pictures of a study share: the marks of its arms, and the scales of its weights."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from objadapt._utils.text import rounded
from objadapt._utils.validation import FloatArray
from objadapt.adaptation.study import Tuner
from objadapt.domains import Box, Choice, Domain, ShiftedBall, Sphere
from objadapt.domains.coordinates import discrete_weights
from objadapt.plot._canvas import as_label

# By colour and by shape, so that the picture also works in grey. Later ones are drawn on top.
STYLES: dict[str, dict[str, Any]] = {
    "not judged": {"color": "0.55", "marker": "o", "mfc": "none", "ms": 5, "ls": ":", "lw": 0.8},
    "reported": {"color": "#0072B2", "marker": "o", "ms": 4, "ls": "-", "lw": 0.6},
    "never won": {"color": "0.65", "marker": "o", "ms": 4, "ls": "-", "lw": 0.6},
    "won a duel": {"color": "#0072B2", "marker": "s", "ms": 5, "ls": "-", "lw": 1.2},
    "failed": {"color": "black", "marker": "x", "ms": 6, "ls": "--", "lw": 0.6},
    "best so far": {"color": "#D55E00", "marker": "*", "ms": 15, "ls": "-", "lw": 2.5},
}
_BEYOND = 0.1  # the share of a range by which an arm may be drawn outside it


def tuner_of(study: Any) -> Tuner:
    """Return the tuner that `study` is or has."""
    tuner = getattr(study, "tuner_", getattr(study, "tuner", study))
    if not isinstance(tuner, Tuner):
        raise TypeError(
            "study must be a Tuner, the result of tune, or a fitted ObjectiveSearch; "
            f"got {type(study).__name__}"
        )
    return tuner


class Scale(NamedTuple):
    """One weight's range. A place in it is 0 at the low end and 1 at the high end."""

    low: float
    high: float
    log: bool = False
    is_whole: bool = False
    choices: tuple[str, ...] = ()

    @classmethod
    def of(cls, domain: Domain, column: int) -> Self:
        """Return the scale of one of the domain's weights."""
        if isinstance(domain, Box):
            entry = discrete_weights(domain).get(column)
            choices = tuple(map(as_label, entry.choices)) if isinstance(entry, Choice) else ()
            return cls(
                domain.low[column], domain.high[column], domain.log[column], bool(entry), choices
            )
        if isinstance(domain, ShiftedBall):
            return cls(0, 2 * domain.radius)
        return cls(-1 if isinstance(domain, Sphere) else 0, 1)

    def in_view(self, weights: ArrayLike) -> FloatArray:
        """Return the weights, with those far outside the range brought near it."""
        return np.clip(weights, *self.weight(np.array([-_BEYOND, 1 + _BEYOND])))

    def place(self, weights: ArrayLike) -> FloatArray:
        """Return where the weights are drawn."""
        scale: Any = np.log if self.log else np.asarray
        low, high = scale([self.low, self.high])
        return (scale(self.in_view(weights)) - low) / (high - low)

    def weight(self, places: FloatArray) -> FloatArray:
        """Return the weights at these places."""
        if self.log:
            return np.exp(np.log(self.low) * (1 - places) + np.log(self.high) * places)
        return self.low + (self.high - self.low) * places

    def marks(self) -> list[tuple[float, str]]:
        """Return the place and the text of each choice, or of the two ends."""
        texts = self.choices or (rounded(self.low, 3), rounded(self.high, 3))
        return [(i / (len(texts) - 1), text) for i, text in enumerate(texts)]
