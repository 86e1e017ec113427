"""A saved model on a file's table."""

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
