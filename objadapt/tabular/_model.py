"""An estimator together with the preparation of a file's raw columns."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from objadapt._data.arrays import check_sample_weight
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, all_or_nothing
from objadapt.datasets.encoding import Encoding, all_categories, usable_features
from objadapt.datasets.frames import as_table
from objadapt.datasets.loading import dense
from objadapt.datasets.table import Table
from objadapt.datasets.words import as_numbers, listed, shown
from objadapt.tabular._matching import require, with_names
from objadapt.tabular._outputs import Kind, encode_targets
from objadapt.tabular._scaling import Scaling


@storable("TableModel")
class TableModel(BaseEstimator):
    """What ``objadapt fit --out`` saves: an estimator that takes a frame of the raw columns.

    It matches columns by name, keeps the training categories, and fills blank features with their
    training means. An array is matched by position.

    Parameters
    ----------
    estimator : estimator
        A ranker or a multi-task model. A regressor gets standardised features and targets.
    id_column, task_column : str, optional
        The columns that name each row and its task. Neither is a feature.

    Attributes
    ----------
    estimator_ : estimator
        The fitted copy of `estimator`, which takes prepared features.
    feature_names_in_, target_names_ : list of str
        The raw columns that it reads and predicts.
    kind_ : {"labels", "classes", "numbers"}
        Whether the targets are yes/no columns, one column of classes, or numbers.
    """

    estimator_: Any
    kind_: Kind
    _scaling: Scaling | None
    _target_scaling: Scaling | None
    _tasks: Encoding | None
    _task_position: int | None = None  # where in X an adopted estimator looks for the task

    def __init__(
        self, estimator: Any, *, id_column: str | None = None, task_column: str | None = None
    ) -> None:
        self.estimator = estimator
        self.id_column = id_column
        self.task_column = task_column

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a frame of raw features and one of raw targets."""
        table, answers = as_table("X", X), as_table("y", y)
        _check_same_rows(table, answers)
        table.sample_weight = check_sample_weight(sample_weight, len(table))
        roles = [name for name in (self.id_column, self.task_column) if name is not None]
        taken = set(require(table, roles, "columns"))
        if answers.named:
            taken.update(j for j in map(table.find, answers.names) if j is not None)
        inputs = usable_features(table, [j for j in range(len(table.names)) if j not in taken])
        outputs = range(len(answers.names))
        targets, kind = encode_targets(answers, outputs, is_classifier(self.estimator))
        return self._fit(table, Encoding.infer(table, inputs), answers, targets, kind)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return a number, 0 or 1, or a category for each row and target; 1-D for one target."""
        columns = self._decode(self._respond(self._read(X))[0])
        if len(columns) == 1:
            return columns[0]
        mixed = len({column.dtype.kind for column in columns}) > 1
        return np.column_stack([c.astype(object) for c in columns] if mixed else columns)

    @available_if(lambda self: getattr(self, "kind_", None) != "numbers")
    def decision_function(self, X: Any) -> FloatArray:
        """Return a score for each label or class: a margin, not a probability."""
        scores = self._respond(self._read(X))[1]
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the mean R² of numeric targets, or else the share of rows without a mistake."""
        table = self._read(X)
        answers = with_names(as_table("y", y), [self.target_names_], self._named)
        _check_same_rows(table, answers)
        weight = check_sample_weight(sample_weight, len(table))
        weight = np.ones(len(table)) if weight is None else weight
        truth, guess = self._truth(answers), self._respond(table)[0]
        seen = ~np.isnan(truth)
        if self.kind_ == "numbers":
            each = zip(truth.T, guess.T, seen.T, strict=True)
            return float(
                np.mean([r2_score(t[s], g[s], sample_weight=weight[s]) for t, g, s in each])
            )
        right = ((truth == guess) | ~seen).all(axis=1)
        return float(np.average(right, weights=weight * seen.any(axis=1)))

    @property
    def feature_names_in_(self) -> list[str]:
        """The raw columns that the features are made from."""
        return list(self._features.names)

    @property
    def target_names_(self) -> list[str]:
        """The raw columns that are predicted."""
        return list(self._targets.names)

    @all_or_nothing
    def _fit(
        self, table: Table, features: Encoding, answers: Table, targets: Encoding, kind: Kind
    ) -> Self:
        """Fit with encodings that may come from more rows than these."""
        self._features, self._targets = features, targets
        self._columns, self._named = table.names, table.named
        self._tasks = None
        if self.task_column is not None:
            self._tasks = encode_tasks(table, *require(table, [self.task_column], "task column"))
        Y = self._truth(answers)
        self.kind_ = kind
        X = self._encode(table)
        is_regressor = not is_classifier(self.estimator)
        self._scaling = Scaling.learn(X, standardise=is_regressor)
        self._target_scaling = Scaling.learn(Y, standardise=True) if is_regressor else None
        if self._target_scaling is not None:
            y = self._target_scaling.apply(Y, fill=False)
            y = y if self._tasks is None else y[:, 0]
        else:
            y = _class_codes(Y) if self.kind_ == "classes" else Y
        self.estimator_ = clone(self.estimator).fit(
            self._scaling.apply(X), y, sample_weight=table.sample_weight, **self._task_ids(table)
        )
        return self

    def _adopt(
        self, table: Table, features: Encoding, outputs: list[int], task_position: int | None
    ) -> Self:
        """Use `estimator` as it was fitted in Python, on features that need no preparation."""
        self.estimator_, self._features = self.estimator, features
        self._scaling = self._target_scaling = self._tasks = None
        self._task_position = task_position
        if self.task_column is not None:
            known = list(map(str, getattr(self.estimator, "tasks_", [""])))
            self._tasks = Encoding([self.task_column], {self.task_column: known})
        return self._adopt_targets(table, outputs)

    def _adopt_targets(self, table: Table, outputs: list[int]) -> Self:
        guess = self._raw_output(table.take(np.arange(1)))[0]
        count = guess.size
        self._targets = Encoding.infer(table, outputs)
        if outputs and count not in (len(outputs), len(self._targets.output_names())):
            raise ValueError(
                f"the model predicts {count} targets, but {table.source} has "
                f"{listed(self._targets.names)}; give the model's with --targets"
            )
        if not outputs:
            self._targets = Encoding([f"y{j + 1}" for j in range(count)], {})
        self.kind_ = "labels" if is_classifier(self.estimator) else "numbers"
        if self.kind_ == "numbers":
            self._targets = Encoding(self._targets.names, {})
        elif guess.ndim == 1 and self.estimator.classes_.tolist() != [0, 1]:
            classes = [str(each).removesuffix(".0") for each in self.estimator.classes_]
            self.kind_, self._targets.categories = "classes", {self._targets.names[0]: classes}
        return self

    def _read(self, X: Any) -> Table:
        check_is_fitted(self, "estimator_")
        return self._match(as_table("X", X))

    def _match(self, table: Table) -> Table:
        """Return `table` under the training data's column names."""
        targets, needed = set(self._targets.names), {*self._features.names, self.task_column}
        layouts = [
            self._columns,
            [name for name in self._columns if name not in targets],
            [name for name in self._columns if name in needed],
        ]
        return with_names(table, layouts, self._named)

    def _encode(self, table: Table) -> Any:
        return self._features.apply(table, require(table, self._features.names, "features"))

    def _truth(self, table: Table) -> FloatArray:
        columns = require(table, self._targets.names, "targets")
        return dense(table.source, self._targets.apply(table, columns))

    def _task_ids(self, table: Table) -> dict[str, Any]:
        if self._tasks is None:
            return {}
        (name,), (j,) = self._tasks.names, require(table, self._tasks.names, "task column")
        codes = np.nan_to_num(self._tasks.codes(table, j, name), nan=-1).astype(np.intp)
        known = as_numbers(self._tasks.categories[name])
        unknown = known.min() - 1 if known.dtype.kind in "if" else ""
        return {"task": np.append(known, unknown)[codes]}

    def _raw_output(self, table: Table) -> tuple[NDArray[Any], NDArray[Any]]:
        X = self._encode(table)
        X, ids = X if self._scaling is None else self._scaling.apply(X), self._task_ids(table)
        if self._task_position is not None:
            X = np.insert(
                dense(table.source, X).astype(object), self._task_position, ids.pop("task"), 1
            )
        guess = self.estimator_.predict(X, **ids)
        scored = hasattr(self.estimator_, "decision_function")
        return guess, self.estimator_.decision_function(X, **ids) if scored else guess

    def _respond(self, table: Table) -> tuple[FloatArray, FloatArray]:
        """Return the encoded predictions, and the scores that they come from."""
        guess, scores = (part.reshape(len(table), -1) for part in self._raw_output(table))
        if self._target_scaling is not None:
            guess = scores = self._target_scaling.undo(guess)
            if self.kind_ != "numbers":  # a regression on 0 and 1
                guess, scores = guess > 0.5, scores - 0.5
        elif self.kind_ == "classes":
            scores = self._class_scores(scores)
            guess = scores > 0
        guess = guess.astype(float)
        for span in self._targets.spans().values() if self._targets.categories else ():
            if (count := span.stop - span.start) > 1:  # a row has just one of these categories
                guess[:, span] = scores[:, span].argmax(axis=1, keepdims=True) == np.arange(count)
        return guess, scores

    def _class_scores(self, scores: FloatArray) -> FloatArray:
        """Give the classes that the training rows lacked a score below all others."""
        count = self._targets.width(self._targets.names[0])
        if scores.shape[1] == count:
            return scores
        scores = np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores
        full = np.repeat(scores.min(axis=1, keepdims=True) - 1, count, axis=1)
        full[:, self.estimator_.classes_.astype(np.intp)] = scores
        return full

    def _decode(self, guess: FloatArray) -> list[NDArray[Any]]:
        """Return each raw target's column."""
        columns = []
        for name, span in self._targets.spans().items():
            column = guess[:, span.start]
            if name in self._targets.categories:
                codes = _class_codes(guess[:, span]).astype(np.intp)
                column = as_numbers(self._targets.categories[name]).take(codes, mode="clip")
            elif self.kind_ != "numbers":
                column = column.astype(np.int64)
            columns.append(column)
        return columns


def encode_tasks(table: Table, j: int) -> Encoding:
    """Return the tasks in column `j`, as its categories."""
    name = table.names[j]
    tasks = Encoding([name], {name: all_categories(table, j)})
    if (blank := np.isnan(tasks.codes(table, j, name))).any():
        raise ValueError(
            f"{table.place(int(blank.argmax()))}: the task column {shown(name)} is blank; "
            "give each training row a task"
        )
    return tasks


def _class_codes(Y: FloatArray) -> FloatArray:
    return Y @ np.arange(Y.shape[1]) if Y.shape[1] > 1 else Y[:, 0]


def _check_same_rows(table: Table, answers: Table) -> None:
    if len(table) != len(answers):
        raise ValueError(f"y has {len(answers)} rows but X has {len(table)}; give one target a row")
