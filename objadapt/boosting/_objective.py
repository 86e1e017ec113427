"""The weighted sum of the losses on fixed targets: its value, its residual and line searches."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from objadapt._core.shared import losses as kernel
from objadapt._core.trees.line_search import LineSearches
from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.losses import Loss
from objadapt.losses.traits import is_pointwise, shortcuts

ROUNDING = 1e-12  # a sum this small beside its terms is only their rounding error
ROUGH, FINE = 1e-2, 1e-3  # tolerances of a line search; later steps make up for what it leaves


class WeightedLoss:
    """L_w(F) = Σ weights · losses, for `y` of shape (n_outputs, n_rows) and positive row weights.

    The compiled losses are evaluated together, in one pass. The others get `y` and the scores as
    the user would write them: a row for each row, and 1-D if `flat`.
    """

    def __init__(
        self,
        losses: Sequence[Loss],
        weights: Sequence[float] | FloatArray,
        y: FloatArray,
        row_weight: FloatArray,
        flat: bool,
    ) -> None:
        self.y, self.row_weight, self.flat = y, row_weight, flat
        self.total_weight = float(row_weight.sum())
        self.weighted = [(loss, float(w)) for loss, w in zip(losses, weights, strict=True)]
        self.active = [(loss, w) for loss, w in self.weighted if w]
        self.scale = sum(w for _, w in self.active)
        known = [(shortcuts(loss), loss, w) for loss, w in self.active]
        self.terms = np.array([[*s.term, w] for s, _, w in known if s.term])
        self.others = [(loss, w) for s, loss, w in known if not s.term]
        self.quadratic = all(s.quadratic for s, _, _ in known)
        self.largest_step = max(s.largest_step for s, _, _ in known)
        self.pointwise = all(is_pointwise(loss) for loss, _ in self.active)

    def reordered(self, order: IndexArray) -> Self:
        """Return the same objective with its rows in another order."""
        other = copy(self)
        other.y, other.row_weight = self.y.take(order, axis=1), self.row_weight.take(order)
        return other

    def value(self, F: FloatArray) -> float:
        """Return L_w(F), averaged over the rows."""
        total = 0.0
        if len(self.terms):
            total = (self._compiled(kernel.values, F) @ self.row_weight).sum() / self.total_weight
        for loss, w in self.others:
            total += w * self._value_of(loss, F)
        if not np.isfinite(total):
            self._raise_not_finite("value", lambda loss: self._value_of(loss, F))
        return float(total)

    def contributions(self, F: FloatArray) -> FloatArray:
        """Return each loss's term of `value`."""
        return np.array([w and w * self._value_of(loss, F) for loss, w in self.weighted])

    def residual(self, F: FloatArray) -> FloatArray:
        """Return −∇L_w(F), for the loss summed over the rows, without the rows' weights."""
        R = self._compiled(kernel.gradients, F, sign=-1) if len(self.terms) else np.zeros(F.shape)
        for loss, w in self.others:
            R -= w * self._gradient_of(loss, F)
        if self.others and not np.isfinite(R).all():
            self._raise_not_finite("gradient", lambda loss: self._gradient_of(loss, F))
        return R

    def best_steps(
        self,
        F: FloatArray,
        H: FloatArray,
        starts: IndexArray,
        guess: ArrayLike,
        *,
        limit: ArrayLike = np.inf,
        curvature: FloatArray | None = None,
        tolerance: float = ROUGH,
    ) -> FloatArray:
        """Return the steps t, up to `limit`, that minimise Σ L_w(F + tH) + ½·curvature·t².

        `starts` cuts the flattened scores into segments, each with its own step. There can be
        more than one only if the objective is pointwise.
        """
        n = len(starts) - 1
        flat = (self.y.ravel(), F.ravel(), H.ravel(), (H * self.row_weight).ravel())

        def slopes(steps: FloatArray, wanted: Any) -> FloatArray:
            out = np.zeros(n)
            if len(self.terms):
                kernel.slopes(self.terms, *flat, starts, steps, wanted, out)
            if self.others:
                out += self._other_slopes(F, H, starts, steps)
            return out if curvature is None else out + curvature * steps

        first = slopes(np.zeros(n), np.ones(n, np.uint8))
        guesses, limits = np.full(n, guess, float), np.full(n, limit, float)
        searches = LineSearches(first, guesses, limits, tolerance)
        while searches.update(slopes(searches.steps, searches.wanted)):
            pass
        return searches.steps

    def best_step(self, F: FloatArray, H: FloatArray, guess: float, limit: float = np.inf) -> float:
        """Return the one step along `H` that is best for all the entries together."""
        return float(self.best_steps(F, H, np.array([0, F.size], np.intp), guess, limit=limit)[0])

    def best_output_steps(self, F: FloatArray, H: FloatArray, tol: float = FINE) -> FloatArray:
        """Return a column of steps along `H`: one for each output, if they can be told apart."""
        starts = np.arange(0, F.size + 1, F.shape[1] if self.pointwise else F.size, dtype=np.intp)
        steps = self.best_steps(F, H, starts, 1 / self.scale, tolerance=tol)
        return np.full(len(F), steps)[:, None]

    def _other_slopes(
        self, F: FloatArray, H: FloatArray, starts: IndexArray, steps: FloatArray
    ) -> FloatArray:
        with np.errstate(all="ignore"):  # a trial may overshoot the range of a loss
            moved = F + steps.repeat(np.diff(starts)).reshape(F.shape) * H
            gradient = sum(w * self._gradient_of(loss, moved) for loss, w in self.others)
            terms = (gradient * H * self.row_weight).ravel()
            slopes, sizes = (np.add.reduceat(each, starts[:-1]) for each in (terms, abs(terms)))
            # Along a direction that a loss ignores, as a ranking does a shift, only rounding is
            # left, and following it would never end.
            return np.where(abs(slopes) < ROUNDING * sizes, 0, slopes)

    def _compiled(self, function: Callable[..., None], F: FloatArray, sign: int = 1) -> FloatArray:
        out = np.empty(F.shape)
        terms = self.terms if sign > 0 else self.terms * (1, 1, -1)
        function(terms, self.y.ravel(), F.ravel(), out.reshape(-1))
        return out

    def _as_given(self, *arrays: FloatArray) -> list[FloatArray]:
        views = [array[0] if self.flat else array.T for array in arrays]
        for view in views:
            view.flags.writeable = False
        return views

    def _value_of(self, loss: Any, F: FloatArray) -> float:
        y, f = self._as_given(self.y, F)
        if is_pointwise(loss):
            values = _checked_output(loss, "entry_values", loss.entry_values(y, f), f)
            return (values @ self.row_weight).sum() / self.total_weight
        value = loss.value(y, f, self.row_weight)
        if np.ndim(value) != 0 or value is None:
            raise ValueError(f"value of the loss {loss!r} must return one number")
        return value

    def _gradient_of(self, loss: Any, F: FloatArray) -> FloatArray:
        y, f = self._as_given(self.y, F)
        if is_pointwise(loss):
            return _checked_output(loss, "entry_gradients", loss.entry_gradients(y, f), f)
        gradient = _checked_output(loss, "gradient", loss.gradient(y, f, self.row_weight), f)
        return gradient * (self.total_weight / self.row_weight)

    def _raise_not_finite(self, what: str, evaluate: Callable[[Loss], Any]) -> NoReturn:
        with np.errstate(all="ignore"):
            causes = [loss for loss, _ in self.active if not np.isfinite(evaluate(loss)).all()]
        subject = f"the loss {causes[0]!r}" if causes else "the weighted sum of the losses"
        raise ValueError(
            f"{subject} returned a NaN or infinite {what}; check that it is defined for every "
            "score, that y and the weights are not huge, and that a float step is small enough"
        )


def _checked_output(loss: Loss, method: str, result: Any, f: FloatArray) -> FloatArray:
    if np.shape(result) != f.shape:
        raise ValueError(
            f"{method} of the loss {loss!r} returned shape {np.shape(result)}; it must return one "
            f"number for each score, shape {f.shape}"
        )
    return np.asarray(result, np.float64).reshape(len(f), -1).T
