"""The arms of a search: each is trained and marked once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from objadapt.adaptation._tune import Contest
from objadapt.adaptation.search._judges import Judge
from objadapt.adaptation.search._learner import Trainer
from objadapt.adaptation.study import Arm, Tuner

_MAX_KEPT_SCORES = 2**28  # bytes; beyond that, an arm's scores go when its models go


@dataclass(frozen=True)
class _Trial:
    """An arm's mark, and its model for each fold unless only the mark was needed."""

    mark: Any
    models: Sequence[Any] | None


class Trials:
    """Trains and marks each arm once, starting from the nearest arm whose models are kept."""

    def __init__(self, tuner: Tuner, trainers: Sequence[Trainer], judge: Judge) -> None:
        self.contest = Contest(tuner, self._trial, lambda a, b: judge.compare(a.mark, b.mark))
        self._trainers, self._judge = trainers, judge
        self._marks: dict[int, Any] = {}

    def models(self, arm: Arm) -> Sequence[Any]:
        """Return the arm's models."""
        return self.contest.model(arm).models or self._train(arm)

    def release(self) -> None:
        """Free the prepared data and the models now; the cycle through `contest` would delay it."""
        self._trainers = ()
        self.contest.models.clear()

    def numeric_marks(self) -> dict[int, float]:
        """Return each arm's measure or score, if that is what was judged."""
        return {arm: mark for arm, mark in self._marks.items() if isinstance(mark, float)}

    def _trial(self, arm: Arm) -> _Trial:
        if arm.id in self._marks:
            return _Trial(self._marks[arm.id], None)
        models = self._train(arm)
        mark = self._judge.mark(models)
        if getattr(mark, "nbytes", 0) * len(self._marks) < _MAX_KEPT_SCORES:
            self._marks[arm.id] = mark
        return _Trial(mark, models)

    def _train(self, arm: Arm) -> list[Any]:
        kept = {other: trial.models for other, trial in self.contest.models.items() if trial.models}
        nearest: Sequence[Any] = [None] * len(self._trainers)
        if kept:
            here, *others = self.contest.tuner.domain.to_unit(
                np.array([each.weights for each in (arm, *kept)])
            )
            nearest = list(kept.values())[np.linalg.norm(others - here, axis=1).argmin()]
        # Fold by fold, so that no model starts from one that has seen its validation rows.
        return [train(arm.weights, m) for train, m in zip(self._trainers, nearest, strict=True)]
