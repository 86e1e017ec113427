"""The weighted sum of the losses on fixed targets: its value, its residual and line searches."""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from objadapt._core.shared.crew import Crew
from objadapt._core.trees import rounds
from objadapt._core.trees.line_search import LineSearches
from objadapt._utils.parallel import Team
from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.losses import Loss
from objadapt.losses.traits import is_pointwise, shortcuts

ROUNDING = 1e-12  # a sum this small beside its terms is only their rounding error
ROUGH, FINE = 1e-2, 1e-3  # tolerances of a line search; later steps make up for what it leaves
_THREADS_FROM = 12_000  # entries
_NEWTON_STEPS = 2.0  # the longest wary step


class WeightedLoss:
    """L_w(F) = Σ weights · losses, for `y` of shape (n_outputs, n_rows) and positive row weights.

    The compiled losses are evaluated together, in one pass. The others get `y` and the scores as
    the user would write them: a row for each row, and 1-D if `flat`. A NaN in `y` is a gap, which
    only pointwise losses take.
    """

    def __init__(
        self,
        losses: Sequence[Loss],
        weights: Sequence[float] | FloatArray,
        y: FloatArray,
        row_weight: FloatArray,
        flat: bool,
        team: Team | None = None,
    ) -> None:
        self.y, self.row_weight, self.flat = np.ascontiguousarray(y), row_weight, flat
        self.team = team if y.size >= _THREADS_FROM else None
        self.has_gaps = bool(np.isnan(y).any())
        self.total_weight = float(row_weight.sum())
        self.weighted = [(loss, float(w)) for loss, w in zip(losses, weights, strict=True)]
        self.active = [(loss, w) for loss, w in self.weighted if w]
        self.scale = sum(w for _, w in self.active)
        known = [(shortcuts(loss), loss, w) for loss, w in self.active]
        self.terms = np.array([[*s.term, w] for s, _, w in known if s.term])
        self.others = [(loss, w) for s, loss, w in known if not s.term]
        self.quadratic = all(s.quadratic for s, _, _ in known) and not self.has_gaps
        self.saturates = all(s.dual_box and not s.dual_box.kappa for s, _, _ in known)
        self.may_level_off = any(s.may_level_off for s, _, _ in known)
        self.largest_step = max(s.largest_step for s, _, _ in known)
        self.pointwise = all(is_pointwise(loss) for loss, _ in self.active)

    def crew(self) -> Crew | None:
        """Return the threads for a pass over the entries, if there are enough of these."""
        return self.team.crew() if self.team else None

    def reordered(self, order: IndexArray) -> Self:
        """Return the same objective with its rows in another order."""
        other = copy(self)
        other.y, other.row_weight = self.y.take(order, axis=1), self.row_weight.take(order)
        return other

    def value(self, F: FloatArray) -> float:
        """Return L_w(F), averaged over the rows."""
        total = 0.0
        if len(self.terms):
            F = np.ascontiguousarray(F)
            total = rounds.total(self.terms, self.y, F, self.row_weight, self.crew())
            total /= self.total_weight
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
        if len(self.terms):
            terms = self.terms * (1, 1, -1)
            R = rounds.gradients(terms, self.y, np.ascontiguousarray(F), self.crew())
        else:
            R = np.zeros(F.shape)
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
        wary: bool = False,
    ) -> FloatArray:
        """Return the steps t, up to `limit`, that minimise Σ L_w(F + tH) + ½·curvature·t².

        `starts` cuts the flattened scores into segments, each with its own step. There can be
        more than one only if the objective is pointwise. A `wary` step goes little further than
        Newton's, since the loss of a few rows may fall for ever, as Poisson's does on zeros.
        """
        n, everywhere = len(starts) - 1, np.ones(len(starts) - 1, np.uint8)
        line = self.y, np.ascontiguousarray(F), H.ravel(), (H * self.row_weight).ravel(), starts

        def slopes(steps: FloatArray, wanted: Any) -> FloatArray:
            out = np.zeros(n)
            if len(self.terms):
                out = rounds.slopes(self.terms, *line, steps, wanted, self.crew())
            if self.others:
                out += self._other_slopes(F, H, starts, steps)
            return out if curvature is None else out + curvature * steps

        first = slopes(np.zeros(n), everywhere)
        guesses, limits = np.full(n, guess, float), np.full(n, limit, float)
        if wary:
            near = 1e-4 * guesses  # two points beyond 0, where a kink is likeliest
            rise = slopes(2 * near, everywhere) - slopes(near, everywhere)
            curved = rise > ROUNDING * abs(first)
            newton = near[curved] * -first[curved] / rise[curved]
            limits[curved] = np.minimum(limits[curved], _NEWTON_STEPS * newton)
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

    def _as_given(self, *arrays: FloatArray) -> list[FloatArray]:
        views = [array[0] if self.flat else array.T for array in arrays]
        for view in views:
            view.flags.writeable = False
        return views

    def _value_of(self, loss: Any, F: FloatArray) -> float:
        y, f = self._as_given(self.y, F)
        if is_pointwise(loss):
            values = self._each_entry(loss, "entry_values", y, f)
            return (values @ self.row_weight).sum() / self.total_weight
        value = loss.value(y, f, self.row_weight)
        if np.ndim(value) != 0 or value is None:
            raise ValueError(f"value of the loss {loss!r} must return one number")
        return value

    def _gradient_of(self, loss: Any, F: FloatArray) -> FloatArray:
        y, f = self._as_given(self.y, F)
        if is_pointwise(loss):
            return self._each_entry(loss, "entry_gradients", y, f)
        gradient = _checked_output(loss, "gradient", loss.gradient(y, f, self.row_weight), f)
        return gradient * (self.total_weight / self.row_weight)

    def _each_entry(self, loss: Loss, method: str, y: FloatArray, f: FloatArray) -> FloatArray:
        if not self.has_gaps:
            return _checked_output(loss, method, getattr(loss, method)(y, f), f)
        seen, out = ~np.isnan(y), np.zeros(y.shape)
        found = getattr(loss, method)(y[seen], f[seen])
        out[seen] = _checked_output(loss, method, found, f[seen])[0]
        return out.reshape(len(f), -1).T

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
