"""The two base classes of a loss, and what a loss tells the solvers about itself."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from objadapt._data.arrays import as_floats, check_sample_weight
from objadapt._utils.validation import FloatArray, all_or_nothing


class Traits(NamedTuple):
    """What a loss's targets and scores mean. A subclass inherits these, whatever it overrides."""

    labels: bool = False  # the targets are 0 and 1
    link: Callable[[float], float] | None = None  # mean of y to best constant; None in y's units
    inverse_link: Callable[[FloatArray], FloatArray] | None = None  # scores to the mean of y
    kink: bool = False  # the derivative jumps at f = y


class DualBox(NamedTuple):
    """A loss of r = y − f, as max (u r − κu²/2) over low ≤ u ≤ high: piecewise linear if κ = 0."""

    low: float
    high: float
    kappa: float


class Shortcuts(NamedTuple):
    """What follows from a loss's formula, and so does not hold in a subclass that changes it."""

    term: tuple[float, ...] = ()  # the kernel's kind of loss and its parameter, if it is compiled
    quadratic: bool = False  # it is ½r², so one least-squares fit minimises it
    dual_box: DualBox | None = None
    curvature: Callable[[FloatArray, FloatArray], FloatArray] | None = None  # of (y, f)
    typical_curvature: float = 1.0
    largest_step: float = np.inf  # in the score, for rows whose loss has no minimum
    may_level_off: bool = True  # rows may have no minimum, and `largest_step` does not see to it


class Loss(ABC):
    """A loss of targets `y` and scores `f`, summed over the outputs and averaged over the rows.

    Subclass `PointwiseLoss` if each entry has a loss of its own. Subclass this, and write `value`
    and `gradient`, if entries are compared with one another, as in a ranking loss. As in
    scikit-learn, ``__init__`` stores each argument under its own name.
    """

    _traits = Traits()

    @abstractmethod
    def value(self, y: ArrayLike, f: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the loss.

        Parameters
        ----------
        y, f : array-like of shape (n_rows,) or (n_rows, n_outputs)
            The targets and the scores.
        sample_weight : array-like of shape (n_rows,), optional
            The weights of the average over the rows.
        """

    @abstractmethod
    def gradient(
        self, y: ArrayLike, f: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> FloatArray:
        """Return the derivative of `value` in `f`, with the shape of `f`."""

    def check_targets(self, y: FloatArray) -> None:
        """Raise ValueError if the loss is not defined for `y`. Estimators call this in `fit`."""
        y = np.asarray(y)
        if self._traits.labels and (other := y[(y != 0) & (y != 1) & ~np.isnan(y)]).size:
            raise ValueError(f"y holds {other[0]:g}, but {self!r} needs 0 and 1; recode y")

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments by name."""
        arguments = inspect.signature(type(self)).parameters.values()
        names = [a.name for a in arguments if a.kind not in (a.VAR_POSITIONAL, a.VAR_KEYWORD)]
        return {name: getattr(self, name) for name in names}

    @all_or_nothing
    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's arguments."""
        current = self.get_params()
        if unknown := sorted(params.keys() - current.keys()):
            known = ", ".join(current) or "none"
            raise ValueError(f"{type(self).__name__} has no parameter {unknown[0]}; it has {known}")
        type(self).__init__(self, **(current | params))  # so that its checks run again
        return self

    def __repr__(self) -> str:
        try:
            arguments = ", ".join(f"{name}={value!r}" for name, value in self.get_params().items())
        except AttributeError:  # error messages must be able to name any subclass
            arguments = "..."
        return f"{type(self).__name__}({arguments})"

    def _checked(
        self, y: ArrayLike, f: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return `y` and `f` as arrays of one shape, and each row's share of the average."""
        y, f = as_floats("y", y, ndim=(1, 2)), as_floats("f", f, ndim=(1, 2))
        check_same_shape(y, f)
        if not y.size:
            raise ValueError(f"y is empty, with shape {y.shape}; give at least one target")
        self.check_targets(y)
        weight = check_sample_weight(sample_weight, len(y))
        return y, f, np.full(len(y), 1 / len(y)) if weight is None else weight / weight.sum()


class PointwiseLoss(Loss):
    """A loss that applies one function to each pair of a target and its score.

    A subclass writes `entry_values` and `entry_gradients`. They get two float64 arrays of the same
    shape, which may hold any selection of the entries in any order, and must not change them.

    Examples
    --------
    >>> class LogCosh(PointwiseLoss):
    ...     def entry_values(self, y, f):
    ...         return np.logaddexp(f - y, y - f) - np.log(2)
    ...
    ...     def entry_gradients(self, y, f):
    ...         return np.tanh(f - y)
    """

    @abstractmethod
    def entry_values(self, y: FloatArray, f: FloatArray) -> FloatArray:
        """Return the loss of each entry."""

    @abstractmethod
    def entry_gradients(self, y: FloatArray, f: FloatArray) -> FloatArray:
        """Return the derivative of each entry's loss in its score."""

    def value(self, y: ArrayLike, f: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the entries' losses, summed over the outputs and averaged over the rows."""
        y, f, share = self._checked(y, f, sample_weight)
        return float(np.sum(share @ self.entry_values(y, f)))

    def gradient(
        self, y: ArrayLike, f: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> FloatArray:
        """Return the derivative of `value` in `f`, with the shape of `f`."""
        y, f, share = self._checked(y, f, sample_weight)
        return self.entry_gradients(y, f) * (share if y.ndim == 1 else share[:, None])


def check_same_shape(y: FloatArray, f: FloatArray) -> None:
    """Raise unless there is one score for each target."""
    if y.shape != f.shape:
        raise ValueError(f"y has shape {y.shape} and f has {f.shape}; give one score a target")
