"""An estimator together with the preparation of a file's raw columns."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from objadapt._data.arrays import check_sample_weight
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, IndexArray, Seed, all_or_nothing
from objadapt.datasets.encoding import Encoding
from objadapt.datasets.frames import as_table, find_numbers
from objadapt.datasets.loading import dense
from objadapt.datasets.table import Table
from objadapt.datasets.targets import Columns
from objadapt.datasets.words import as_numbers
from objadapt.metrics.scoring import label_accuracy, regression_score
from objadapt.tabular._scaling import Scaling
from objadapt.tabular.matching import require, with_names
from objadapt.tabular.plan import TablePlan, Wording
from objadapt.tabular.targets import TargetKind, encode_tasks, measure


@storable("TableModel")
class TableModel(BaseEstimator):
    """A model of raw columns: what ``objadapt fit`` trains, and what its ``--out`` saves.

    It reads frames by the rules for files, matches columns by name, keeps the training categories,
    and fills blank features with their training means. An array is matched by position.

    Parameters
    ----------
    estimator : {"auto", "margin", "limo", "ridge", "trees"} or estimator
        "margin" and "limo" are rankers with searched loss weights, "ridge" is `MultiTaskRidgeCV`,
        and "trees" is `AdaptBoost`. "auto" is "ridge" for numbers or tasks, and else "margin".
    id_column, task_column : str, optional
        The columns that name each row and its task. Neither is a feature.
    ignore : str or list
        The names or positions of other columns that are no features.
    prefer : str, optional
        The measure that wins a ranker's duels: "ranking_loss", or "macro_auc" for one label.
    sampler, n_duels, n_jobs, verbose, random_state
        As in `ObjectiveSearch`. An estimator gets only `n_jobs` and `random_state`, unless None.

    Attributes
    ----------
    estimator_ : estimator
        The fitted copy of `estimator`, which takes prepared features.
    feature_names_in_, target_names_ : list of str
        The raw columns that it reads and predicts.
    columns_ : dict of str to str
        How each column, targets too, was read: as a "number" or a "category", or else "ignore".
    kind_ : {"labels", "classes", "numbers"}
        Whether the targets are yes/no columns, one column of classes, or numbers.
    """

    estimator_: Any
    kind_: TargetKind
    _scaling: Scaling | None
    _target_scaling: Scaling | None
    _tasks: Encoding | None
    _task_position: int | None = None  # where in X an adopted estimator looks for the task

    def __init__(
        self,
        estimator: Any = "auto",
        *,
        id_column: str | None = None,
        task_column: str | None = None,
        ignore: Columns = (),
        prefer: str | None = None,
        sampler: Any = "gp",
        n_duels: int = 20,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.estimator, self.prefer, self.sampler, self.n_duels = (
            estimator,
            prefer,
            sampler,
            n_duels,
        )
        self.id_column, self.task_column, self.ignore = id_column, task_column, ignore
        self.n_jobs, self.verbose, self.random_state = n_jobs, verbose, random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a frame of raw features and one of raw targets, whose columns X may hold too."""
        table, answers = _paired(as_table("X", X), as_table("y", y), sample_weight)
        find_numbers(table, verbatim=[self.id_column, self.task_column])
        find_numbers(answers)
        plan = TablePlan(self, table, answers, range(len(answers.names)), Wording())
        estimator = plan.estimator
        if plan.prefer:  # the command's test rows take no part in the search here either
            estimator = plan.with_weights(self._fit(plan, estimator, plan.train).estimator_)
        return self._fit(plan, estimator, plan.rows)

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
        table, answers = self._read_both(X, y, sample_weight)
        score = regression_score if self.kind_ == "numbers" else label_accuracy
        return score(self._truth(answers), self._respond(table)[0], table.sample_weight)

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> dict[str, float]:
        """Return the measures that ``objadapt evaluate`` prints: all that these rows define."""
        return self._measure(*self._read_both(X, y, sample_weight))

    @property
    def columns_(self) -> dict[str, str]:
        """How each column was read."""
        kinds = dict.fromkeys(self._columns, "ignore")
        for part in filter(None, (self._features, self._tasks, self._targets)):
            kinds |= {n: "category" if n in part.categories else "number" for n in part.names}
        return kinds

    @property
    def feature_names_in_(self) -> list[str]:
        """The raw columns that the features are made from."""
        return list(self._features.names)

    @property
    def target_names_(self) -> list[str]:
        """The raw columns that are predicted."""
        return list(self._targets.names)

    def _fit(self, plan: TablePlan, estimator: Any, rows: IndexArray | None) -> Self:
        """Fit to some rows, or to all if None, with the categories of all."""
        table, answers = plan.table, plan.answers
        if rows is not None:
            table = table.take(rows)
            answers = table if answers is plan.table else answers.take(rows)
        self._features, self._targets, self.kind_ = plan.features, plan.targets, plan.kind
        self._columns, self._named = table.names, table.named
        self._tasks = None
        if plan.task_column is not None:
            self._tasks = encode_tasks(table, table.names.index(plan.task_column))
        Y, X = self._truth(answers), self._encode(table)
        is_regressor = not is_classifier(estimator)
        self._scaling = Scaling.learn(X, standardise=is_regressor)
        self._target_scaling = Scaling.learn(Y, standardise=True) if is_regressor else None
        if self._target_scaling is not None:
            y = self._target_scaling.apply(Y, fill=False)
            y = y if self._tasks is None else y[:, 0]
        else:
            y = _class_codes(Y) if self.kind_ == "classes" else Y
        self.estimator_ = clone(estimator).fit(
            self._scaling.apply(X), y, sample_weight=table.sample_weight, **self._task_ids(table)
        )
        return self

    def _read(self, X: Any) -> Table:
        check_is_fitted(self, "estimator_")
        return self._match(as_table("X", X))

    def _read_both(self, X: Any, y: Any, sample_weight: Any) -> tuple[Table, Table]:
        table, names = self._read(X), self._targets.names
        named = self._named and names != [f"y{j + 1}" for j in range(len(names))]
        return _paired(table, with_names(as_table("y", y), [names], named), sample_weight)

    def _measure(self, table: Table, answers: Table) -> dict[str, float]:
        return measure(table, self.kind_, self._truth(answers), *self._respond(table))

    def _match(self, table: Table) -> Table:
        """Return `table` under the training data's column names."""
        targets, tasks = set(self._targets.names), self._tasks.names if self._tasks else ()
        needed = {*self._features.names, *tasks}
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


def _class_codes(Y: FloatArray) -> FloatArray:
    return Y @ np.arange(Y.shape[1]) if Y.shape[1] > 1 else Y[:, 0]


def _paired(table: Table, answers: Table, sample_weight: Any) -> tuple[Table, Table]:
    if len(table) != len(answers):
        raise ValueError(f"y has {len(answers)} rows but X has {len(table)}; give one target a row")
    table.sample_weight = check_sample_weight(sample_weight, len(table))
    return table, answers
