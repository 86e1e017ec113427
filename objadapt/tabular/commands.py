"""What the commands ask of a `TableModel`, on one table that holds features and targets."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from objadapt.datasets.encoding import Encoding
from objadapt.datasets.loading import feature_columns
from objadapt.datasets.table import Table
from objadapt.datasets.words import listed
from objadapt.tabular._model import TableModel
from objadapt.tabular.plan import TablePlan, Wording, remark_on_blanks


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
    test = plan.table.take(plan.test)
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
        "test": {name: evaluate(model, test) for name, model in models.items()},
    }


def refit(plan: TablePlan, learned: TableModel) -> TableModel:
    """Return what `TableModel.fit` would, without repeating the search that `assess` made."""
    final = plan.with_weights(learned.estimator_) if plan.prefer else plan.estimator
    return _fit(plan, final, plan.rows)


def _fit(plan: TablePlan, estimator: Any, rows: Any) -> TableModel:
    model = TableModel(estimator, id_column=plan.id_column, task_column=plan.task_column)
    return model._fit(plan, estimator, rows)


def match(model: TableModel, table: Table, say: Wording) -> Table:
    """Return `table` under the model's column names, and remark on what it lacks."""
    if not (model._named or table.named):
        say.remark("the model was fitted without column names, so columns are matched by position")
    table = model._match(table)
    remark_on_blanks(model._features, model._encode(table), say)
    return table


def evaluate(model: TableModel, table: Table) -> dict[str, float]:
    """Return `TableModel.evaluate` of a matched table that holds its own targets."""
    return model._measure(table, table)


def predict(model: TableModel, table: Table) -> list[tuple[str, list[Any]]]:
    """Return a named column for each target, then one for each yes/no target's score."""
    guess, scores = model._respond(table)
    columns = list(zip(model.target_names_, model._decode(guess), strict=True))
    for name, span in model._targets.spans().items() if model.kind_ != "numbers" else ():
        if span.stop == span.start + 1:
            columns.append((f"{name}_score", scores[:, span.start]))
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
        guess = model._raw_output(table.take(np.arange(1)))[0]
        targets = Encoding.infer(table, outputs)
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
            f"{len(features.names):,}; end one row with that feature's INDEX:0"
        )
    if (found := len(features.output_names())) != count:
        raise ValueError(
            f"the model takes {count:,} features, and {table.source} gives {found:,}; "
            "name its other columns with --targets, --id or --ignore"
        )
    return features
