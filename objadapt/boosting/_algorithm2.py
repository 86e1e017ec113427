"""Algorithm 2 of Ding and Zhou, as printed."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from objadapt._utils.validation import FloatArray


class Round(NamedTuple):
    """F has grown by ``coefficient * (f[element] + hypothesis)`` and is now `scores`.

    The elements count from 1, since f⁰ = 0. A `hypothesis` of None is 0 too.
    """

    element: int
    hypothesis: Any
    coefficient: float
    scores: FloatArray


def printed_rounds(
    residual: Callable[[FloatArray], FloatArray],
    fit: Callable[[FloatArray, int, FloatArray], tuple[Any, FloatArray]],
    elements: Sequence[FloatArray],
    weights: Sequence[float] | FloatArray,
    step: float,
    *,
    shape: tuple[int, ...] | None = None,
    row_weight: FloatArray | float = 1.0,
) -> Iterator[Round]:
    """Yield the rounds of ε-boosting from F = 0, without end.

    Functions appear only as arrays to add and to take inner products of. These may be scores on
    the training rows or, for linear models, the coefficients themselves.

    Parameters
    ----------
    residual : callable
        ``residual(F)`` is R = −∇L_w(F).
    fit : callable
        ``fit(R, i, f)`` returns a hypothesis h for which f + h matches R, and h as an array.
    elements, weights : sequences of length K
        The element hypotheses f¹..fᴷ, and the weights of their losses.
    step : float
        The step size ε.
    shape : tuple, optional
        The shape of F. It is needed only if there are no elements.
    row_weight : array, optional
        The weights of the inner product.
    """
    F = np.zeros(shape or elements[0].shape)
    f, w = [F, *elements], [1.0, *weights]  # line 2
    while True:
        R = residual(F)  # line 4
        fits = [fit(R, i, f_i) for i, f_i in enumerate(f)]  # lines 5 to 7
        updates = [f_i + h for f_i, (_, h) in zip(f, fits, strict=True)]
        gains = [w_i * np.vdot(R * row_weight, u) for w_i, u in zip(w, updates, strict=True)]
        best = int(np.argmax(gains))  # line 8
        F = F + step * w[best] * updates[best]  # line 9
        yield Round(best, fits[best][0], step * w[best], F)
