"""What solvers ask of a loss. They never look at its type."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from objadapt._data.labels import has_signs
from objadapt._utils.validation import FloatArray
from objadapt.losses._base import DualBox as DualBox
from objadapt.losses._base import Loss, PointwiseLoss, Shortcuts, Traits
from objadapt.losses._pointwise import CompiledLoss
from objadapt.losses._pointwise import log_mean as log_mean
from objadapt.losses._pointwise import log_odds as log_odds

_DIFFERENCE = 1e-5  # of the mean error; about the cube root of ε, which suits central differences


def traits(loss: Loss) -> Traits:
    """Return what the loss's targets and scores mean."""
    return loss._traits


def shortcuts(loss: Loss) -> Shortcuts:
    """Return what is known of the loss's formula: nothing, if a user has written any of it."""
    formula = ("value", "gradient", "entry_values", "entry_gradients")
    if isinstance(loss, CompiledLoss) and _inherits(loss, CompiledLoss, *formula):
        return loss._shortcuts()
    return Shortcuts()


def is_pointwise(loss: Loss) -> bool:
    """Tell whether the loss is the sum of its `entry_values`."""
    return _inherits(loss, PointwiseLoss, "value", "gradient")


def curvatures(loss: PointwiseLoss, y: FloatArray, f: FloatArray) -> FloatArray:
    """Return each entry's second derivative in `f`, by differences if the loss does not know it."""
    if exact := shortcuts(loss).curvature:
        return exact(y, f)
    # Under a link, the errors are not in the units of the scores.
    step = _DIFFERENCE * min(np.abs(y - f).mean() or 1.0, 1 + np.abs(f).mean())
    return (loss.entry_gradients(y, f + step) - loss.entry_gradients(y, f - step)) / (2 * step)


def working_curvature(loss: Any, y: FloatArray, f: FloatArray) -> FloatArray | float:
    """Return the curvature for a Newton step of a model, which moves many entries at once.

    Under a link it is each entry's own. Otherwise it is one mean, over a span as wide as the
    typical error, so that a kink has a curvature too.
    """
    known = shortcuts(loss)
    if known.quadratic:
        return 1.0
    if known.curvature and traits(loss).link:
        return known.curvature(np.nan_to_num(y), f)
    seen = ~np.isnan(y)
    y, f = y[seen], f[seen]
    errors = np.abs(y - f)
    span = float(np.median(errors) or errors.mean() or 1.0) if known.term else 0.0
    for step in (span, 1e-3, 1.0) if span else (1e-3, float(np.median(errors)), 1.0):
        rise = loss.entry_gradients(y, f + step) - loss.entry_gradients(y, f - step)
        if step and np.mean(rise) > 0:
            return float(np.mean(rise) / (2 * step))
    return 1.0


def accepted_targets(
    losses: Sequence[Loss], y: FloatArray, weight: FloatArray | float = 1.0
) -> FloatArray:
    """Return `y` if the losses accept it. If one needs 0 and 1, and `y` is -1 and 1, recode it."""
    for loss in losses:
        try:
            loss.check_targets(y)
        except ValueError:
            if loss._traits.labels and has_signs(np.where(weight > 0, y, np.nan)):
                return accepted_targets(losses, y.clip(min=0))
            raise
    return y


def _inherits(loss: Loss, base: type, *methods: str) -> bool:
    return all(getattr(type(loss), name, None) is getattr(base, name) for name in methods)
