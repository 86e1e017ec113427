"""What the commands ask of a `TableModel`, on one table that holds features and targets."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from objadapt.datasets.encoding import Encoding
from objadapt.datasets.loading import feature_columns
from objadapt.datasets.table import Table
from objadapt.datasets.words import listed
from objadapt.tabular._model import TableModel
from objadapt.tabular.plan import Wording, remark_on_blanks
from objadapt.tabular.prepared import Answers
from objadapt.tabular.targets import measure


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
    if probabilities is not None:
        columns += [(f"{name}_probability", probabilities[:, s].max(axis=1)) for name, s in outputs]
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
