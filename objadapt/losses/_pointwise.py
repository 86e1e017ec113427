"""The five compiled pointwise losses. With r = y − f throughout."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from objadapt._core.shared import losses as kernel
from objadapt._data.arrays import as_floats
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, check_real
from objadapt.losses._base import PointwiseLoss, check_same_shape


class CompiledLoss(PointwiseLoss):
    """A pointwise loss that the kernel knows."""

    @abstractmethod
    def _term(self) -> tuple[int, float]:
        """Return the kernel's kind of loss and its checked parameter."""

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
        function(np.array([[*self._term(), 1.0]]), y.ravel(), f.ravel(), out.reshape(-1))
        return out


def _entries(name: str, value: FloatArray) -> FloatArray:
    """Convert `value` if it must be. Solvers call this in their loops, so theirs is not scanned."""
    if type(value) is np.ndarray and value.dtype == np.float64 and value.flags.aligned:
        return value
    return as_floats(name, value, allow_nan=True)


@storable("Squared")
class Squared(CompiledLoss):
    """The squared loss ½r², with r = y − f. It fits the mean."""

    def _term(self) -> tuple[int, float]:
        return kernel.SQUARED, 0.0


@storable("Absolute")
class Absolute(CompiledLoss):
    """The absolute loss |r|, with r = y − f. It fits the median."""

    def _term(self) -> tuple[int, float]:
        return kernel.ABSOLUTE, 0.0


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
        self._term()

    def _term(self) -> tuple[int, float]:
        return kernel.HUBER, check_real("delta", self.delta, low=0, strict=True)


@storable("Quantile")
class Quantile(CompiledLoss):
    """The pinball loss max(qr, (q − 1)r), with r = y − f. It fits the q-quantile.

    Parameters
    ----------
    q : float
        The quantile, strictly between 0 and 1.
    """

    def __init__(self, q: float) -> None:
        self.q = q
        self._term()

    def _term(self) -> tuple[int, float]:
        return kernel.QUANTILE, check_real("q", self.q, low=0, high=1, strict=True)


@storable("Logistic")
class Logistic(CompiledLoss):
    """The logistic loss log(1 + exp f) − yf, for y in {0, 1}. It fits the log-odds."""

    def _term(self) -> tuple[int, float]:
        return kernel.LOGISTIC, 0.0

    def check_targets(self, y: FloatArray) -> None:
        """Raise ValueError unless every target is 0 or 1. NaN, for a missing one, passes."""
        y = np.asarray(y)
        other = y[(y != 0) & (y != 1) & ~np.isnan(y)]
        if other.size:
            raise ValueError(f"y holds {other[0]:g}, but the logistic loss needs 0 and 1; recode y")
