"""An estimator together with the preparation of a file's raw columns."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from objadapt._data.arrays import check_sample_weight
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, IndexArray, Seed, all_or_nothing
from objadapt.datasets.columns import apply_options, keep_marks
from objadapt.datasets.encoding import Encoding
from objadapt.datasets.frames import as_table, read_frame
from objadapt.datasets.loading import dense
from objadapt.datasets.options import ReadOptions
from objadapt.datasets.table import Table
from objadapt.datasets.targets import Columns
from objadapt.datasets.words import as_numbers
from objadapt.metrics.scoring import label_accuracy, regression_score
from objadapt.tabular._scaling import Scaling
from objadapt.tabular.habits import Habits
from objadapt.tabular.matching import require, with_names
from objadapt.tabular.plan import TablePlan, Wording
from objadapt.tabular.prepared import Answers, Prepared, Rows, class_codes
from objadapt.tabular.targets import TargetKind, encode_tasks, measure

_MOST_TASK_CELLS = 5e6


def _has_probabilities(model: "TableModel") -> bool:
    if not hasattr(model, "estimator_"):
        return True
    # A regression on 0 and 1 gives rough ones, but a model from 0.1.0 is left as it was.
    is_regression = "_habits" in vars(model) and model._target_scaling is not None
    return model.kind_ != "numbers" and (
        is_regression or hasattr(model.estimator_, "predict_proba")
    )


@storable("TableModel")
class TableModel(BaseEstimator):
    """A model of raw columns: what ``objadapt fit`` trains, and what its ``--out`` saves.

    It reads frames by the rules for files, matches columns by name, and keeps how it read each
    one. An array is matched by position.

    Parameters
    ----------
    estimator : {"auto", "margin", "limo", "ridge", "trees"} or estimator
        "auto" mixes a linear model, a kernel model and trees, in shares that are fitted out of
        fold. "margin" and "limo" are rankers with searched loss weights, "ridge" is
        `MultiTaskRidgeCV`, and "trees" is `AdaptBoost`, or `MultiTaskBoost` with tasks.
    id_column, task_column : str, optional
        The columns that name each row and its task. Neither is a feature.
    ignore : str or list
        The names or positions of other columns that are no features.
    columns, missing
        The kinds of some columns, and the words for no value, as in `objadapt.datasets.load`.
    prefer : str, optional
        The measure that wins a ranker's duels and has a say in the shares. By default it is
        "ranking_loss"; "micro_auc" if many rows have no label, and "macro_auc" for one label.
    sampler, n_duels, n_jobs, verbose, random_state
        As in `ObjectiveSearch`. An estimator gets only `n_jobs` and `random_state`, unless None.

    Attributes
    ----------
    estimator_ : estimator
        The fitted copy of `estimator`, which takes prepared features. For "auto" it is the linear
        model of the columns that are neither text nor dates.
    elements_, mix_ : dict
        The fitted models by name, and their shares.
    feature_names_in_, target_names_ : list of str
        The raw columns that it reads and predicts.
    columns_ : dict of str to str
        How each column, targets too, was read: "number", "category", "text", "tags", "date" or
        "ignore".
    kind_ : {"labels", "classes", "numbers"}
        Whether the targets are yes/no columns, one column of classes, or numbers.
    """

    estimator_: Any
    kind_: TargetKind
    _scaling: Scaling | None
    _target_scaling: Scaling | None
    _tasks: Encoding | None
    _task_position: int | None = None  # where in X an adopted estimator looks for the task
    _mix: Any = None
    _habits = Habits()  # of a model from 0.1.0

    def __init__(
        self,
        estimator: Any = "auto",
        *,
        id_column: str | None = None,
        task_column: str | None = None,
        ignore: Columns = (),
        columns: Mapping[str, str] | None = None,
        missing: Any = None,
        prefer: str | None = None,
        sampler: Any = "gp",
        n_duels: int = 20,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.estimator, self.prefer = estimator, prefer
        self.sampler, self.n_duels = sampler, n_duels
        self.id_column, self.task_column, self.ignore = id_column, task_column, ignore
        self.columns, self.missing = columns, missing
        self.n_jobs, self.verbose, self.random_state = n_jobs, verbose, random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a frame of raw features and one of raw targets, whose columns X may hold too."""
        table, answers = _paired(as_table("X", X), as_table("y", y), sample_weight)
        roles = [name for name in (self.id_column, self.task_column) if isinstance(name, str)]
        options = ReadOptions(columns=self.columns, missing=self.missing, verbatim=roles)
        for name in options.kinds:
            (table if answers.find(name) is None else answers).index(name, "columns")
        table, answers = read_frame(table, options), read_frame(answers, options)
        plan = TablePlan(self, table, answers, range(len(answers.names)), Wording())
        estimator = plan.estimator
        if plan.prefer:  # the command's test rows take no part in the search here either
            self._fit(plan, estimator, plan.train, mixes=False)
            estimator = plan.with_weights(self.estimator_)
        return self._fit(plan, estimator, plan.rows)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return a number, 0 or 1, or a category for each row and target; 1-D for one target."""
        columns = self._decode(self._respond(self._read(X)).guess)
        if len(columns) == 1:
            return columns[0]
        mixed = len({column.dtype.kind for column in columns}) > 1
        return np.column_stack([c.astype(object) for c in columns] if mixed else columns)

    @available_if(lambda self: getattr(self, "kind_", None) != "numbers")
    def decision_function(self, X: Any) -> FloatArray:
        """Return a score for each label or class: a margin, not a probability."""
        scores = self._respond(self._read(X)).scores
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> FloatArray:
        """Return the probability of each yes/no target, or of each class in `classes_`."""
        found = self._respond(self._read(X)).probabilities
        assert found is not None
        return (
            np.hstack([1 - found, found])
            if self.kind_ == "classes" and found.shape[1] == 1
            else found
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the mean R² of numeric targets, or else the share of rows without a mistake."""
        table, answers = self._read_both(X, y, sample_weight)
        score = regression_score if self.kind_ == "numbers" else label_accuracy
        return score(self._truth(answers), self._respond(table).guess, table.sample_weight)

    def evaluate(self, X: Any, y: Any, sample_weight: Any = None) -> dict[str, float]:
        """Return the measures that ``objadapt evaluate`` prints: all that these rows define."""
        return self._measure(*self._read_both(X, y, sample_weight))

    @property
    def columns_(self) -> dict[str, str]:
        """How each column was read."""
        kinds = dict.fromkeys(self._columns, "ignore")
        for part in filter(None, (self._features, self._tasks, self._targets)):
            kinds |= {name: part.kind(name) for name in part.names}
        return kinds

    @property
    def elements_(self) -> dict[str, Any]:
        """The fitted models by name."""
        return (
            self._mix.elements if self._mix else {type(self.estimator_).__name__: self.estimator_}
        )

    @property
    def mix_(self) -> dict[str, float]:
        """Each element's share."""
        return dict(self._mix.shares) if self._mix else dict.fromkeys(self.elements_, 1.0)

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes in the order of `predict_proba`, if the target is a column of them."""
        if self.kind_ != "classes":
            raise AttributeError("classes_ needs a target that is one column of classes")
        return as_numbers(self._targets.categories[self._targets.names[0]])

    @property
    def feature_names_in_(self) -> list[str]:
        """The raw columns that the features are made from."""
        return list(self._features.names)

    @property
    def target_names_(self) -> list[str]:
        """The raw columns that are predicted."""
        return list(self._targets.names)

    def _fit(
        self, plan: TablePlan, estimator: Any, rows: IndexArray | None, *, mixes: bool = True
    ) -> Self:
        """Fit to some rows, or to all if None, with the categories of all."""
        table, X, Y = plan.table, plan.X, plan.Y
        if rows is not None and len(rows) < len(table):
            table, X, Y = table.take(rows), X[rows], Y[rows]
        self._features, self._targets, self.kind_ = plan.features, plan.targets, plan.kind
        self._columns, self._named, self._habits = table.names, table.named, Habits.of(plan)
        self._tasks = self._mix = None
        if plan.task_column is not None:
            self._tasks = encode_tasks(table, table.names.index(plan.task_column))
        data = Rows(X, Y, table.sample_weight, self._task_ids(table))
        fitted = Prepared.fit(
            estimator, plan.kind, _plain_rows(data, plan), plan.unscaled[: plan.n_plain]
        )
        self.estimator_, self._scaling = fitted.estimator, fitted.scaling
        self._target_scaling = fitted.target_scaling
        if mixes and plan.mixes:
            from objadapt.tabular.mix.fitting import fit_mix  # which imports every model

            self._mix = fit_mix(plan, data, fitted)
        return self

    def _read(self, X: Any) -> Table:
        check_is_fitted(self, "estimator_")
        apply_options(table := as_table("X", X), self._habits.options())
        return self._match(table)

    def _read_both(self, X: Any, y: Any, sample_weight: Any) -> tuple[Table, Table]:
        table, names = self._read(X), self._targets.names
        named = self._named and names != [f"y{j + 1}" for j in range(len(names))]
        answers = with_names(as_table("y", y), [names], named)
        apply_options(answers, self._habits.options())
        keep_marks(answers, self._habits.marks)
        return _paired(table, answers, sample_weight)

    def _measure(self, table: Table, answers: Table) -> dict[str, float]:
        return measure(table, self.kind_, self._truth(answers), *self._respond(table)[:2])

    def _match(self, table: Table) -> Table:
        """Return `table` under the training data's column names."""
        targets, tasks = set(self._targets.names), self._tasks.names if self._tasks else ()
        needed = {*self._features.names, *tasks}
        layouts = [
            self._columns,
            [name for name in self._columns if name not in targets],
            [name for name in self._columns if name in needed],
        ]
        if self._habits.optional:
            layouts.append([name for name in layouts[-1] if name not in self._habits.optional])
        return self._habits.applied(with_names(table, layouts, self._named))

    def _encode(self, table: Table) -> Any:
        X = self._features.apply(table, require(table, self._features.names, "features"))
        self._habits.remark_on_range(table, self._features, X)
        return X

    def _truth(self, table: Table) -> FloatArray:
        columns = require(table, self._targets.names, "targets")
        return dense(table.source, self._targets.apply(table, columns, targets=True))

    def _task_ids(self, table: Table) -> dict[str, Any]:
        if self._tasks is None:
            return {}
        (name,), (j,) = self._tasks.names, require(table, self._tasks.names, "task column")
        codes = np.nan_to_num(self._tasks.codes(table, j, name), nan=-1).astype(np.intp)
        known = as_numbers(self._tasks.categories[name])
        unknown = known.min() - 1 if known.dtype.kind in "if" else ""
        return {"task": np.append(known, unknown)[codes]}

    def _respond(self, table: Table) -> Answers:
        return self._answer(self._encode(table), self._task_ids(table))

    def _answer(self, X: Any, ids: dict[str, Any], only: str | None = None) -> Answers:
        """Answer for encoded rows, by the whole model or by `only` one element."""
        found: Answers = self._mix.answer(X, ids, only) if self._mix else self._plain_answer(X, ids)
        for name in self._targets.categories:
            span = self._targets.spans()[name]
            if (count := span.stop - span.start) > 1:  # a row has just one of these categories
                found.guess[:, span] = found.scores[:, span].argmax(axis=1)[:, None] == np.arange(
                    count
                )
                if found.probabilities is not None:
                    shares = found.probabilities[:, span] + 1e-12
                    found.probabilities[:, span] = shares / shares.sum(axis=1, keepdims=True)
        return found

    def _plain_answer(self, X: Any, ids: dict[str, Any]) -> Answers:
        """Answer by `estimator_` alone."""
        width = sum(map(self._targets.width, self._targets.names))
        plain = Prepared(self.estimator_, self.kind_, width, self._scaling, self._target_scaling)
        return plain.answer(*self._with_task_column(X, ids))

    def _with_task_column(self, X: Any, ids: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        if self._task_position is None:
            return X, ids
        return np.insert(dense("X", X).astype(object), self._task_position, ids["task"], 1), {}

    def _outputs(self) -> list[tuple[str, slice]]:
        """Return the name and the encoded columns of each prediction. Each tag is one."""
        names, outputs = self._targets.output_names(targets=True), []
        for name, span in self._targets.spans().items():
            if name in self._targets.expanders:
                outputs += [(names[j], slice(j, j + 1)) for j in range(span.start, span.stop)]
            else:
                outputs.append((name, span))
        return outputs

    def _decode(self, guess: FloatArray) -> list[NDArray[Any]]:
        """Return each prediction's column."""
        columns = []
        for name, span in self._outputs():
            column = guess[:, span.start]
            if name in self._targets.categories:
                codes = class_codes(guess[:, span]).astype(np.intp)
                column = as_numbers(self._targets.categories[name]).take(codes, mode="clip")
            elif self.kind_ != "numbers":
                column = column.astype(np.int64)
            columns.append(column)
        return columns


def _plain_rows(rows: Rows, plan: TablePlan) -> Rows:
    """Return what `estimator_` is fitted to. Where it has no share in a mix, that is a sample."""
    n, width = len(rows.Y), plan.n_plain
    if plan.mixes and plan.trees_suffice(n) and n * width > _MOST_TASK_CELLS:
        rng = np.random.default_rng(plan.seed)
        rows = rows.take(np.flatnonzero(rng.random(n) < _MOST_TASK_CELLS / (n * width)))
    if width == rows.X.shape[1]:
        return rows
    X = rows.X[:, :width]
    is_small = not plan.unscaled[:width].any() and len(rows.Y) * width <= _MOST_TASK_CELLS
    return rows._replace(X=dense("X", X) if is_small else X)


def _paired(table: Table, answers: Table, sample_weight: Any) -> tuple[Table, Table]:
    if len(table) != len(answers):
        raise ValueError(f"y has {len(answers)} rows but X has {len(table)}; give one target a row")
    table.sample_weight = check_sample_weight(sample_weight, len(table))
    return table, answers
