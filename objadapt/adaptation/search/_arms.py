"""The search's loop: each arm is trained on every fold, from the nearest earlier one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from objadapt.adaptation._failures import remark
from objadapt.adaptation._judging import Criterion, Trained, check_finite_measures
from objadapt.adaptation._kept import KeptRuns
from objadapt.adaptation._loops import DuelLoop
from objadapt.adaptation._protocol import WeightTrainer
from objadapt.adaptation.search._jury import Jury
from objadapt.adaptation.study import Arm, Tuner, keeps_limits


def run_duels(
    tuner: Tuner, trainers: Sequence[WeightTrainer], jury: Jury, n_duels: int, verbose: bool | int
) -> Any:
    """Run the duels, and return the best arm's model for the first fold."""
    kept = KeptRuns()

    def train(arm: Arm) -> Trained:
        nearest = [None] * len(trainers)
        if kept.models:
            weights = np.array([each.weights for each in (arm, *kept.models)])
            here, *others = tuner.domain.to_unit(weights)
            nearest = list(kept.models.values())[np.linalg.norm(others - here, axis=1).argmin()]
        # Fold by fold, so that no model starts from one that has seen its validation rows.
        models = [fit(arm.weights, model) for fit, model in zip(trainers, nearest, strict=True)]
        shown, measures = jury.evaluate(models)
        check_finite_measures(measures, [jury.name, *tuner.limits])
        return Trained(models, shown, measures)

    DuelLoop(tuner, train, Criterion(jury.compare), kept).run(n_duels=n_duels, verbose=verbose)
    best = tuner.best()
    if best not in kept.models:
        kept.add(best, run := train(best))
        if run.measures and best.id not in tuner.measures:  # there has been no duel
            tuner.report(best, run.measures)
    if not keeps_limits(tuner):
        remark(f"no arm kept the limits {tuner.limits}; the search took the likeliest to")
    return kept.models[best][0]
