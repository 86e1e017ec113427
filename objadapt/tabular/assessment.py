"""What `fit` does: train on most rows, measure on the others, and refit to all."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone

from objadapt.metrics.by_name import MEASURES, find_measure
from objadapt.tabular._model import TableModel
from objadapt.tabular.plan import TablePlan
from objadapt.tabular.prepared import Answers, EachTarget
from objadapt.tabular.report import mean_answers, noise_of_difference
from objadapt.tabular.targets import measure

_MOST_WORK = 30_000_000  # tasks times features cubed, for each alpha and fold


def assess(plan: TablePlan) -> tuple[TableModel, dict[str, Any]]:
    """Return the model of the training rows, and its test measures beside those of its rivals."""
    learned, test = _fit(plan, plan.estimator, plan.train), plan.table.take(plan.test)
    fitted, rivals = learned.estimator_, {}
    details: dict[str, Any] = {"model": type(fitted).__name__}
    if plan.prefer:
        ranker, weights = fitted.estimator, fitted.best_params_
        rivals["default"] = ranker
        details = {
            "model": type(ranker).__name__,
            "prefer": plan.prefer,
            "sampler": fitted.sampler,
            "duels": fitted.n_duels,
            "weights": weights,
            "default_weights": dict(zip(weights, np.asarray(ranker.weights).tolist(), strict=True)),
        }
    elif hasattr(ridge := getattr(fitted, "estimators_", [fitted])[0], "best_label_"):
        alone = _independent(plan, ridge, ridge is fitted)
        rivals["independent"] = alone if ridge is fitted else EachTarget(alone)
        details = {"model": type(ridge).__name__, "tasks": len(ridge.tasks_)}
        details.update(coupling=ridge.best_label_, alpha=ridge.alpha_)

    with warnings.catch_warnings(action="ignore"):  # of values and tasks that only these rows have
        X, ids, truth = plan.X[plan.test], learned._task_ids(test), plan.Y[plan.test]
        answers = {"learned": learned._answer(X, ids)}
        for name, rival in rivals.items():
            answers[name] = _fit(plan, rival, plan.train, mixes=False)._answer(X, ids)
        weight = (
            plan.table.take(plan.train).sample_weight if test.sample_weight is not None else None
        )
        others = {"mean": mean_answers(plan.kind, plan.Y[plan.train], weight, len(test))}
        if plan.mixes:
            alone = len(learned.elements_) == 1
            others |= {
                name: answers["learned"] if alone else learned._answer(X, ids, name)
                for name in learned.elements_
            }
        coupled = learned._plain_answer(X, ids) if "independent" in answers else None
    judge = main_measure(plan)

    def measures(each: Answers) -> dict[str, float]:
        return measure(test, plan.kind, truth, each.guess, each.scores)

    def noise(first: Answers, second: Answers) -> float | None:
        return (
            0.0
            if first is second
            else noise_of_difference(judge, truth, first, second, test.sample_weight)
        )

    report = {
        "data": plan.table.source,
        "rows": len(plan.table),
        "features": plan.n_plain,
        "targets": plan.targets.names,
        "kind": plan.kind,
        "train_rows": len(plan.train),
        "test_rows": len(plan.test),
        "seed": plan.seed,
        **details,
        "test": {name: measures(each) for name, each in answers.items()},
        "columns": learned.columns_,
        "all_features": plan.X.shape[1],
        "outputs": [name for name, _ in learned._outputs()],
        "mix": learned.mix_,
        "mean": measures(others["mean"]),
        "measure": judge,
        "noise": {
            name: noise(answers["learned"], each)
            for name, each in (answers | others).items()
            if name != "learned"
        },
    }
    report["elements"] = {
        name: report["test"]["learned"] if each is answers["learned"] else measures(each)
        for name, each in others.items()
        if name != "mean"
    }
    if coupled is not None and details["tasks"] > 1:
        report["sharing"] = {
            "coupled": measures(coupled).get(judge),
            "independent": report["test"]["independent"].get(judge),
            "noise": noise(coupled, answers["independent"]),
        }
    return learned, report


def _independent(plan: TablePlan, ridge: Any, is_alone: bool) -> Any:
    """Return `ridge` without a coupling. Of many tasks, a few choose the penalty for all."""
    from objadapt.multitask import MultiTaskRidge

    search, most = (
        clone(ridge).set_params(coupling=None),
        max(_MOST_WORK // ridge.n_features_in_**3, 10),
    )
    if plan.task_column is None or len(ridge.tasks_) <= most:
        return search
    task = plan.table.column(plan.table.names.index(plan.task_column))[plan.train]
    tasks = np.unique(task)
    few = plan.train[np.isin(task, tasks[:: len(tasks) // most + 1])]
    chosen = _fit(plan, search if is_alone else EachTarget(search), few, mixes=False).estimator_
    chosen = chosen if is_alone else chosen.estimators_[0]
    return MultiTaskRidge(chosen.alpha_, fit_intercept=chosen.fit_intercept_)


def main_measure(plan: TablePlan) -> str:
    """Return the measure by which a report compares."""
    if plan.kind == "numbers":
        return plan.settings.prefer or "r2"
    stated = plan.settings.prefer if find_measure(plan.settings.prefer, MEASURES) else None
    return plan.prefer or stated or "macro_auc"


def refit(plan: TablePlan, learned: TableModel) -> TableModel:
    """Return what `TableModel.fit` would, without repeating the search that `assess` made."""
    final = plan.with_weights(learned.estimator_) if plan.prefer else plan.estimator
    return _fit(plan, final, plan.rows)


def _fit(plan: TablePlan, estimator: Any, rows: Any, *, mixes: bool = True) -> TableModel:
    model = TableModel(estimator, id_column=plan.id_column, task_column=plan.task_column)
    kinds = {plan.table.names[j]: kind for j, kind in plan.table.kinds.items() if kind != "ignore"}
    model.set_params(columns=kinds or None, missing=plan.table.missing)
    if plan.mixes and mixes:  # so that a clone gives the same model
        shared = {name: getattr(plan.settings, name) for name in ("prefer", "sampler", "n_duels")}
        model.set_params(estimator="auto", random_state=plan.seed, **shared)
    return model._fit(plan, estimator, rows, mixes=mixes)
