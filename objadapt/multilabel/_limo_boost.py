"""Adapt-Boost on LIMO (Ding and Zhou, Algorithm 2 and section 5.2)."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.random import Generator

from objadapt._utils.validation import FloatArray
from objadapt.boosting import Round, printed_rounds
from objadapt.multilabel._limo_problem import LimoProblem

# The paper gives neither. bench/quality/limo_boost.py chose them, on validation rows.
N_ROUNDS = 6
STEP = 2 / 3


class LimoBoost:
    """Builds models for any weights from two elements, LIMO-label and LIMO-inst.

    All hypotheses are linear, so they are added and compared as matrices. A round spends its steps
    on four bursts of equal length: one estimates the residual, and three fit the candidates.
    """

    def __init__(
        self,
        problem: LimoProblem,
        elements: Sequence[FloatArray],
        n_rounds: int = N_ROUNDS,
        step: float = STEP,
    ) -> None:
        self.problem, self.n_rounds, self.step = problem, n_rounds, step
        # Line 8 compares inner products, so of two unequal elements it would favour the larger.
        sizes = [np.linalg.norm(element) for element in elements]
        self.elements = [f * (min(sizes) / size) for f, size in zip(elements, sizes, strict=True)]

    def train(
        self, weights: FloatArray, step_size: float, n_steps: int, rng: Generator, bar: Any
    ) -> FloatArray:
        """Return the model after all rounds, which take `n_steps` of LIMO's steps together."""
        burst = max(n_steps // (4 * self.n_rounds), 1)
        rounds = self.rounds(weights, step_size, burst, rng, bar)
        return next(islice(rounds, self.n_rounds - 1, None)).scores

    def rounds(
        self, weights: FloatArray, step_size: float, burst: int, rng: Generator, bar: Any
    ) -> Iterator[Round]:
        """Yield the rounds, with bursts of `burst` steps."""
        descend, model = self.problem.descend, np.zeros(self.problem.shape)

        def residual(F: FloatArray) -> FloatArray:
            # Minus the gradient of the weighted hinge at F, averaged over a sample of pairs.
            nonlocal model
            model, start = F, np.zeros_like(F)
            return descend(start, weights / burst, 0.0, burst, rng, bar, base=F, gain=0.0).last()

        def fit(R: FloatArray, i: int, element: FloatArray) -> tuple[None, FloatArray]:
            # A step moves f + h towards one pair's share of the residual. The pair is judged by the
            # model that this candidate would make, so the burst stops where no residual is left.
            start, moves, gain = element.copy(), step_size * weights, self.step * [1, *weights][i]
            h = descend(start, moves, step_size, burst, rng, bar, base=model, gain=gain).last()
            h -= element
            return None, h

        return printed_rounds(residual, fit, self.elements, weights, self.step)
