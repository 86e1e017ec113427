"""One run of Adapt-Boost: mix what is already fitted, then add rounds."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from objadapt._utils.parallel import Team
from objadapt._utils.progress import progress_bar
from objadapt._utils.validation import FloatArray
from objadapt.boosting._algorithm2 import Round, printed_rounds
from objadapt.boosting._ensemble import Ensemble, is_linear
from objadapt.boosting._line_search_rounds import searched_rounds
from objadapt.boosting._mixing import best_mix, lean_to_weights, mixed
from objadapt.boosting._objective import WeightedLoss
from objadapt.boosting._training_set import RowSet, TrainingSet
from objadapt.boosting._weak import WeakFit
from objadapt.losses import Loss

_INHERITED_STAGES = 3  # so that a chain of adaptations does not get ever slower to predict
# A parent has had more rounds on these rows than the elements, so its training loss is too low.
_PARENT_SHARE = 0.5


class Boosted(NamedTuple):
    """The fitted function, and the objective before the first round and after each."""

    ensemble: Ensemble
    loss_curve: FloatArray
    validation_curve: FloatArray | None


@dataclass
class Run:
    """The checked settings of a run. A `step` of None is the line search."""

    data: TrainingSet
    elements: list[Any]
    losses: list[Loss]
    weights: FloatArray
    flat: bool
    step: float | None
    learning_rate: float
    patience: int
    rng: np.random.Generator
    team: Team

    def boost(self, parent: Ensemble | None, n_rounds: int, verbose: bool) -> Boosted:
        """Start from the elements and `parent`, which is built on the same ones, and boost."""
        rows, objective = self.data.rows, self._objective(self.data.rows)
        if self.step is None:
            start, F = self._mix(objective, parent)
            free = list(rows.elements) if all(map(is_linear, self.elements)) else []
            settings = self.data.settings
            options = self.learning_rate, settings.alpha, settings.is_tree
            rounds = searched_rounds(objective, self._fit, F, free, *options)
        else:
            start = Ensemble(np.zeros((len(rows.y), 1)), np.zeros(len(self.elements)))
            F = np.zeros(rows.y.shape)
            rounds = self._printed(objective, self.step)

        held_out = self.data.held_out and _HeldOut(self, self.data.held_out, start)
        curve, taken = [objective.value(F)], []
        with progress_bar(n_rounds, "boosting", verbose, unit="round") as bar:
            for new in islice(rounds, n_rounds):
                curve.append(objective.value(new.scores))
                taken.append((new.element, new.hypothesis, new.coefficient))
                bar.update()
                if held_out and held_out.rounds_since_best(new) >= self.patience:
                    break
        if not held_out:
            return Boosted(_with_rounds(start, taken), np.array(curve), None)
        best = int(np.argmin(held_out.curve))
        curves = (np.array(curve[: best + 1]), np.array(held_out.curve[: best + 1]))
        return Boosted(_with_rounds(start, taken[:best]), *curves)

    def _objective(self, rows: RowSet) -> WeightedLoss:
        return WeightedLoss(self.losses, self.weights, rows.y, rows.weight, self.flat, self.team)

    def _fit(self, residual: FloatArray) -> WeakFit:
        return self.data.learner.fit(residual, self.rng, self.team)

    def _mix(self, objective: WeightedLoss, parent: Ensemble | None) -> tuple[Ensemble, FloatArray]:
        """Solve Eq. 8 for α alone, with the parent as one more element. Return F and its scores."""
        rows, k = self.data.rows, len(self.elements)
        models, free = rows.elements, all(map(is_linear, self.elements))
        if parent is not None:
            parent = parent.pruned(rows.X, _INHERITED_STAGES, self.team)
            models = np.concatenate([models, [parent.scores(rows.X, rows.elements, self.team)]])
            free = free and parent.is_linear(self.elements)
        caps = np.ones(len(models))
        caps[k:] = _PARENT_SHARE if k else 1
        alpha, constant = best_mix(objective, models, None if free else caps)
        if k and not free:
            alpha, constant = lean_to_weights(objective, models, alpha, constant, k)
        start = Ensemble(constant, alpha[:k])
        F = mixed(alpha, models) + constant
        return start if parent is None else start.plus(float(alpha[k]), parent), F

    def _printed(self, objective: WeightedLoss, step: float) -> Iterator[Round]:
        def fit(R: FloatArray, i: int, f: FloatArray) -> tuple[Any, FloatArray]:
            h = self._fit(R - f)
            return h.hypothesis, h.on_rows()

        rows = self.data.rows
        return printed_rounds(
            objective.residual,
            fit,
            list(rows.elements),
            self.weights if self.elements else [],
            step,
            shape=rows.y.shape,
            row_weight=rows.weight,
        )


class _HeldOut:
    """Follows the objective on the held-out rows."""

    def __init__(self, run: Run, rows: RowSet, start: Ensemble) -> None:
        self.rows, self.objective, self.team = rows, run._objective(rows), run.team
        self.F = start.scores(rows.X, rows.elements, run.team)
        self.curve = [self.objective.value(self.F)]

    def rounds_since_best(self, new: Round) -> int:
        if new.element:
            self.F += new.coefficient * self.rows.elements[new.element - 1]
        if new.hypothesis is not None:
            self.F += new.coefficient * new.hypothesis.scores(self.rows.X, self.team)
        self.curve.append(self.objective.value(self.F))
        return len(self.curve) - 1 - int(np.argmin(self.curve))


def _with_rounds(start: Ensemble, rounds: list[tuple[int, Any, float]]) -> Ensemble:
    """Return `start` plus the rounds, whose hypotheses become one new stage."""
    mix, terms = np.append(0.0, start.mix), []
    for element, hypothesis, coefficient in rounds:
        mix[element] += coefficient
        if hypothesis is not None:
            terms.append(hypothesis.scaled(np.array([[coefficient]])))
    stage = [(1.0, type(terms[0]).total(terms))] if terms else []
    return Ensemble(start.intercept, mix[1:], start.stages + stage)
