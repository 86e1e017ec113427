"""The compiled pointwise losses. With r = y − f throughout."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy  # which loads `special` on first use
from numpy.typing import NDArray

from objadapt._core.shared import losses as kernel
from objadapt._data.arrays import as_floats
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, check_real
from objadapt.losses._base import DualBox, PointwiseLoss, Shortcuts, Traits, check_same_shape


class CompiledLoss(PointwiseLoss):
    """A pointwise loss that the kernel knows."""

    @abstractmethod
    def _shortcuts(self) -> Shortcuts:
        """Check the parameters, and return the kernel's term with whatever else is known."""

    def entry_values(self, y: FloatArray, f: FloatArray) -> FloatArray:
        """Return the loss of each entry; NaN where the target or the score is NaN."""
        return self._apply(kernel.values, y, f)

    def entry_gradients(self, y: FloatArray, f: FloatArray) -> FloatArray:
        """Return the derivative of each entry's loss in its score; 0 at a kink."""
        return self._apply(kernel.gradients, y, f)

    def _apply(self, function: Callable[..., None], y: FloatArray, f: FloatArray) -> FloatArray:
        y, f = _entries("y", y), _entries("f", f)
        check_same_shape(y, f)
        out = np.empty(y.shape)
        function(np.array([[*self._shortcuts().term, 1.0]]), y.ravel(), f.ravel(), out.reshape(-1))
        return out


def _entries(name: str, value: FloatArray) -> FloatArray:
    """Convert `value` if it must be. Solvers call this in their loops, so theirs is not scanned."""
    ready = type(value) is np.ndarray and value.dtype == np.float64 and value.flags.aligned
    return value if ready else as_floats(name, value, allow_nan=True)


@storable("Squared")
class Squared(CompiledLoss):
    """The squared loss ½r², with r = y − f. It fits the mean."""

    def _shortcuts(self) -> Shortcuts:
        return Shortcuts((kernel.SQUARED, 0.0), quadratic=True, may_level_off=False)


@storable("Absolute")
class Absolute(CompiledLoss):
    """The absolute loss |r|, with r = y − f. It fits the median."""

    _traits = Traits(kink=True)

    def _shortcuts(self) -> Shortcuts:
        return Shortcuts(
            (kernel.ABSOLUTE, 0.0), dual_box=DualBox(-1.0, 1.0, 0.0), may_level_off=False
        )


@storable("Huber")
class Huber(CompiledLoss):
    """Huber's loss: ½r² up to |r| = δ and δ(|r| − δ/2) beyond, with r = y − f.

    Parameters
    ----------
    delta : float, default=1.0
        The size of error, in the units of y, from which the loss grows only linearly.
    """

    def __init__(self, delta: float = 1.0) -> None:
        self.delta = delta
        self._shortcuts()

    def _shortcuts(self) -> Shortcuts:
        delta = check_real("delta", self.delta, low=0, strict=True)
        return Shortcuts(
            (kernel.HUBER, delta),
            dual_box=DualBox(-delta, delta, 1.0),
            curvature=lambda y, f: (np.abs(y - f) <= delta).astype(np.float64),
            may_level_off=False,
        )


@storable("Quantile")
class Quantile(CompiledLoss):
    """The pinball loss max(qr, (q − 1)r), with r = y − f. It fits the q-quantile.

    Parameters
    ----------
    q : float
        The quantile, strictly between 0 and 1.
    """

    _traits = Traits(kink=True)

    def __init__(self, q: float) -> None:
        self.q = q
        self._shortcuts()

    def _shortcuts(self) -> Shortcuts:
        q = check_real("q", self.q, low=0, high=1, strict=True)
        return Shortcuts((kernel.QUANTILE, q), dual_box=DualBox(q - 1, q, 0.0), may_level_off=False)


def log_odds(share: float) -> float:
    """Return the logit, which is kept finite for targets that are all 0 or all 1."""
    return scipy.special.logit(np.clip(share, 1e-12, 1 - 1e-12))


def probability(f: FloatArray) -> FloatArray:
    """Return the probability whose log-odds are `f`."""
    return scipy.special.expit(f)


@storable("Logistic")
class Logistic(CompiledLoss):
    """The logistic loss log(1 + exp f) − yf, for y in {0, 1}. It fits the log-odds."""

    _traits = Traits(labels=True, link=log_odds, inverse_link=probability)

    def _shortcuts(self) -> Shortcuts:
        return Shortcuts(
            (kernel.LOGISTIC, 0.0),
            curvature=lambda y, f: scipy.special.expit(f) * scipy.special.expit(-f),
            typical_curvature=0.1,  # p(1 − p) is ¼ at most, and less once the model is fitted
            largest_step=1.0,  # the limit of Newton's step on rows that all have one label
            may_level_off=False,
        )


def log_mean(mean: Any) -> Any:
    """Return the logarithm, which is kept finite for counts that are all 0."""
    return np.log(np.where(mean > 0, mean, 1e-12))[()]


def exp_score(f: FloatArray) -> FloatArray:
    """Return exp f, capped where the kernel's losses go on along their tangent."""
    return np.exp(np.minimum(f, 300.0))


@storable("Poisson")
class Poisson(CompiledLoss):
    """Half the Poisson deviance, exp f − y − y(f − log y), for y ≥ 0. It fits the log of the mean.

    It suits counts. For a rate, such as claims a year, give the exposure as `sample_weight`.
    """

    _traits = Traits(link=log_mean, inverse_link=exp_score)

    def check_targets(self, y: FloatArray) -> None:
        """Raise ValueError if a target is negative."""
        _refuse(self, y, np.less(y, 0), "counts or rates of 0 or more")

    def _shortcuts(self) -> Shortcuts:
        return Shortcuts((kernel.POISSON, 0.0), curvature=lambda y, f: exp_score(f))


@storable("Gamma")
class Gamma(CompiledLoss):
    """Half the Gamma deviance, y/exp f − 1 + f − log y, for y > 0. It fits the log of the mean.

    It suits amounts whose errors grow in proportion to their size, such as costs and durations.
    """

    _traits = Traits(link=log_mean, inverse_link=exp_score)

    def check_targets(self, y: FloatArray) -> None:
        """Raise ValueError unless every target is positive."""
        _refuse(self, y, np.less_equal(y, 0), "targets above 0")

    def _shortcuts(self) -> Shortcuts:
        return Shortcuts((kernel.GAMMA, 0.0), curvature=lambda y, f: y * exp_score(-f))


def _refuse(loss: CompiledLoss, y: FloatArray, bad: NDArray[np.bool_], need: str) -> None:
    if bad.any():
        at = np.unravel_index(bad.argmax(), bad.shape)
        column = f" in column {at[1]}" if bad.ndim == 2 and bad.shape[1] > 1 else ""
        raise ValueError(
            f"y holds {np.asarray(y)[at]:g}{column}, but {loss!r} needs {need}; correct it, or "
            "choose another loss"
        )
