"""Train on most of a table's rows, and report on the others."""

from typing import Any

import numpy as np
from sklearn.base import clone

from objadapt.tabular._model import TableModel
from objadapt.tabular.plan import TablePlan


def assess(plan: TablePlan) -> tuple[TableModel, dict[str, Any]]:
    """Return the model of the training rows, and its test measures beside an untuned model's."""
    models = {"learned": _fit(plan, plan.estimator, plan.train)}
    fitted = models["learned"].estimator_
    details: dict[str, Any] = {"model": type(fitted).__name__}
    if plan.prefer:
        ranker, weights = fitted.estimator, fitted.best_params_
        models["default"] = _fit(plan, ranker, plan.train)
        details = {
            "model": type(ranker).__name__,
            "prefer": plan.prefer,
            "sampler": fitted.sampler,
            "duels": fitted.n_duels,
            "weights": weights,
            "default_weights": dict(zip(weights, np.asarray(ranker.weights).tolist(), strict=True)),
        }
    elif hasattr(fitted, "tasks_"):
        models["independent"] = _fit(plan, clone(fitted).set_params(coupling=None), plan.train)
        details.update(tasks=len(fitted.tasks_), coupling=fitted.best_label_, alpha=fitted.alpha_)
    test = plan.table.take(plan.test), plan.answers.take(plan.test)
    return models["learned"], {
        "data": plan.table.source,
        "rows": len(plan.table),
        "features": len(plan.features.output_names()),
        "targets": plan.targets.names,
        "kind": plan.kind,
        "train_rows": len(plan.train),
        "test_rows": len(plan.test),
        "seed": plan.seed,
        **details,
        "test": {name: model._measure(*test) for name, model in models.items()},
    }


def refit(plan: TablePlan, learned: TableModel) -> TableModel:
    """Return what `TableModel.fit` would, without repeating the search that `assess` made."""
    final = plan.with_weights(learned.estimator_) if plan.prefer else plan.estimator
    return _fit(plan, final, plan.rows)


def _fit(plan: TablePlan, estimator: Any, rows: Any) -> TableModel:
    model = TableModel(estimator, id_column=plan.id_column, task_column=plan.task_column)
    return model._fit(plan, estimator, rows)
