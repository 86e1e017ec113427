"""What the commands ask of a `TableModel`, on one table that holds features and targets."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from objadapt.datasets.encoding import Encoding
from objadapt.datasets.loading import feature_columns
from objadapt.datasets.table import Table
from objadapt.datasets.words import listed
from objadapt.metrics.by_name import MEASURES, find_measure
from objadapt.tabular._model import TableModel
from objadapt.tabular.plan import TablePlan, Wording, remark_on_blanks
from objadapt.tabular.prepared import Answers, EachTarget
from objadapt.tabular.report import mean_answers, noise_of_difference
from objadapt.tabular.targets import measure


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
        alone = clone(ridge).set_params(coupling=None)
        rivals["independent"] = alone if ridge is fitted else EachTarget(alone)
        details = {"model": type(ridge).__name__, "tasks": len(ridge.tasks_)}
        details.update(coupling=ridge.best_label_, alpha=ridge.alpha_)

    with warnings.catch_warnings(action="ignore"):  # of values and tasks that only these rows have
        X, ids, truth = plan.X[plan.test], learned._task_ids(test), plan.Y[plan.test]
        answers = {"learned": learned._answer(X, ids)}
        for name, rival in rivals.items():
            answers[name] = _fit(plan, rival, plan.train, mixes=False)._answer(X, ids)
        weight = None if test.sample_weight is None else plan.table.sample_weight[plan.train]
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


def options_for(model: TableModel, id_column: str | None) -> dict[str, Any]:
    """Return the `ReadOptions` that read a new file as the model's training file was."""
    kinds, habits = model.columns_, model._habits
    spelt = [name for name, kind in kinds.items() if kind not in ("number", "ignore")]
    spelt += filter(None, (id_column, model.id_column))
    return {
        "verbatim": spelt,
        "expected": list(kinds),
        "missing": habits.missing,
        "marks": habits.marks,
    }


def match(model: TableModel, table: Table, say: Wording) -> Table:
    """Return `table` under the model's column names."""
    if not (model._named or table.named):
        say.remark("the model was fitted without column names, so columns are matched by position")
    return model._match(table)


def _respond(model: TableModel, table: Table, say: Wording) -> Answers:
    X = model._encode(table)
    remark_on_blanks(model._features, X, say)
    return model._answer(X, model._task_ids(table))


def evaluate(model: TableModel, table: Table, say: Wording) -> dict[str, float]:
    """Return `TableModel.evaluate` of a matched table that holds its own targets."""
    answers = _respond(model, table, say)
    return measure(table, model.kind_, model._truth(table), answers.guess, answers.scores)


def predict(model: TableModel, table: Table, say: Wording) -> list[tuple[str, list[Any]]]:
    """Return a named column for each prediction, then yes/no scores, and then probabilities."""
    guess, scores, probabilities = _respond(model, table, say)
    outputs = model._outputs()
    columns = [(name, each) for (name, _), each in zip(outputs, model._decode(guess), strict=True)]
    for name, span in outputs if model.kind_ != "numbers" else ():
        if span.stop == span.start + 1:
            columns.append((f"{name}_score", scores[:, span.start]))
    for name, span in outputs if probabilities is not None else ():
        columns.append((f"{name}_probability", probabilities[:, span].max(axis=1)))
    return [(name, column.tolist()) for name, column in columns]


class BareEstimator:
    """An estimator that was fitted in Python, on features that need no preparation."""

    def __init__(self, saved: Any, task: str | None) -> None:
        self._estimator = estimator = getattr(saved, "best_estimator_", saved)
        self.names = names = list(map(str, getattr(estimator, "feature_names_in_", ())))
        at = getattr(estimator, "task_column", None)
        if at is not None:
            at = names.index(at) if isinstance(at, str) else at % estimator.n_features_in_
        self.task_position = at
        self.task = task or (names[at] if names and at is not None else None)

    def adopt(self, table: Table, taken: set[int], outputs: list[int], say: Wording) -> TableModel:
        """Return it as a model of `table`, whose columns `taken` and `outputs` are no features."""
        estimator, at = self._estimator, self.task_position
        model = TableModel(estimator, task_column=self.task)
        model.estimator_, model._task_position = estimator, at
        model._scaling = model._target_scaling = model._tasks = None
        if self.names and table.named:
            model._features = Encoding([name for j, name in enumerate(self.names) if j != at], {})
        else:
            say.remark(
                "the model or the file has no column names, so columns are matched by position"
            )
            count = estimator.n_features_in_ - (at is not None)
            model._features = _by_position(table, taken.union(outputs), count)
        if self.task is not None:
            known = list(map(str, getattr(estimator, "tasks_", [""])))
            model._tasks = Encoding([self.task], {self.task: known})
        warnings.filterwarnings("ignore", "X does not have valid feature names")  # matched above
        first = table.take(np.arange(1))
        X, ids = model._with_task_column(model._encode(first), model._task_ids(first))
        guess = estimator.predict(X, **ids)
        targets = Encoding.infer(table, outputs, targets=True)
        if not outputs:
            targets = Encoding([f"y{j + 1}" for j in range(guess.size)], {})
        elif guess.size not in (len(outputs), len(targets.output_names())):
            raise ValueError(
                f"the model predicts {guess.size} targets, but {table.source} has "
                f"{listed(targets.names)}; give the model's with --targets"
            )
        model._targets, model.kind_ = targets, "labels"
        if not is_classifier(estimator):
            model.kind_, targets.categories = "numbers", {}
        elif guess.ndim == 1 and estimator.classes_.tolist() != [0, 1]:
            classes = [str(each).removesuffix(".0") for each in estimator.classes_]
            model.kind_, targets.categories = "classes", {targets.names[0]: classes}
        return model


def _by_position(table: Table, taken: set[int], count: int) -> Encoding:
    features = Encoding.infer(table, feature_columns(table, taken))
    if table.open_ended and len(features.names) < count:
        raise ValueError(
            f"the model takes {count:,} features, and the last in {table.source} is number "
            f"{len(features.names):,}; end one row with that feature's INDEX:0, or, if the indices "
            "count from 0 and no row has that one, start a row with 0:0"
        )
    if (found := len(features.output_names())) != count:
        raise ValueError(
            f"the model takes {count:,} features, and {table.source} gives {found:,}; "
            "name its other columns with --targets, --id or --ignore"
        )
    return features
