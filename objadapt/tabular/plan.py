"""From a table and a `TableModel`'s settings to each column's role, the estimator and the rows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier

from objadapt._data.splits import hold_out
from objadapt._utils.parallel import count_threads
from objadapt._utils.validation import FloatArray, IndexArray, as_generator, check_choice, draw_seed
from objadapt.datasets.encoding import Encoding, why_unusable
from objadapt.datasets.loading import dense, feature_columns
from objadapt.datasets.table import Table, warn
from objadapt.datasets.targets import find_columns
from objadapt.datasets.words import is_id_name, shown
from objadapt.metrics.by_name import MEASURES, check_measure
from objadapt.tabular.targets import encode_targets, encode_tasks

_RANKERS = ("margin", "limo")
_WITHIN_A_ROW = ("ranking_loss", "coverage", "average_precision", "one_error", "instance_auc")
_TEST_ONE_IN = 5  # so this is also the fewest rows that can be split
_FEW_ROWS = 1000  # below this, one validation set is too noisy to judge a duel
_FEW_CLASSES = 30  # more whole numbers than this are surely amounts


class Wording(NamedTuple):
    """What messages call the settings, and where they go. The defaults are for Python."""

    prefer: str = "prefer"
    task: str = "task_column"
    model: str = "estimator={!r}"
    targets: str = "y"
    ignore: str = "ignore"
    remark: Callable[[str], None] = lambda text: None
    warn: Callable[[str], None] = warn


class TablePlan:
    """What a `TableModel` is to learn from `table` and the columns `outputs` of `answers`.

    Making one checks all that can be checked before training. `estimator` is unfitted. If it was
    chosen by name, `rows` are the usable rows, and `train` and `test` divide them.
    """

    def __init__(
        self, settings: Any, table: Table, answers: Table, outputs: Sequence[int], say: Wording
    ) -> None:
        count_threads(settings.n_jobs)
        self.table, self.answers, self._settings, self._say = table, answers, settings, say
        self.id_column = _spelt(table, settings.id_column, "id_column")
        self.task_column = _spelt(table, settings.task_column, say.task)
        self.rows: IndexArray | None = None
        self.prefer: str | None = None  # what judges the duels, if weights are searched for
        model = settings.estimator
        if not hasattr(model, "fit"):
            check_choice("estimator", model, ("auto", *_RANKERS, "ridge", "trees"))
        inputs = self._inputs(outputs, guess_id=isinstance(model, str))
        self.features = Encoding.infer(table, inputs)
        if isinstance(model, str):
            remark_on_blanks(self.features, self.features.apply(table, inputs), say)
            self.targets, self.kind = encode_targets(answers, outputs, model in _RANKERS)
            Y = dense(answers.source, self.targets.apply(answers, outputs))
            self.prefer = self._preference(model, Y)
            seed, rng = settings.random_state, as_generator(settings.random_state)
            self.seed = int(seed) if isinstance(seed, int | np.integer) else draw_seed(rng)
            self._split(self._usable_rows(Y), Y, rng)
            self.estimator = self._named_estimator(model)
        elif settings.prefer is not None:
            raise ValueError("prefer is for a model given by name; give an ObjectiveSearch instead")
        else:
            self.targets, self.kind = encode_targets(answers, outputs, is_classifier(model))
            given = {"n_jobs", "random_state"} & model.get_params().keys()
            passed = {key: value for key in given if (value := getattr(settings, key)) is not None}
            self.estimator = clone(model).set_params(**passed)

    def with_weights(self, search: Any) -> Any:
        """Return the unfitted ranker, with the weights that a fitted search found."""
        return clone(search.estimator).set_params(weights=tuple(search.best_params_.values()))

    def _inputs(self, outputs: Sequence[int], guess_id: bool) -> list[int]:
        table, answers, say, ignore = self.table, self.answers, self._say, self._settings.ignore
        roles = list(filter(None, (self.id_column, self.task_column)))
        taken = {j for part in (roles, ignore) for j in find_columns(table, part, say.ignore)}
        for j in outputs:
            name = answers.names[j]
            if guess_id and j in answers.levels and (reason := why_unusable(answers, j)):
                raise ValueError(f"the target {shown(name)} is {reason}; check {say.targets}")
            if answers is table:
                taken.add(j)
            elif answers.named and (same := table.find(name)) is not None:
                taken.add(same)
                if not np.array_equal(table.column(same), answers.column(j), equal_nan=True):
                    say.warn(f"X's {shown(name)} is named like a target, and so is no feature")
        if guess_id and self.id_column is None and (found := _find_id(table, taken)) is not None:
            self.id_column = table.names[found]
            say.warn(f"{shown(self.id_column)} is taken as the id column, and is no feature")
            taken.add(found)
        if not (inputs := feature_columns(table, taken)):
            raise ValueError(
                f"{table.source} has no column left to be a feature (ids, dates and free text are "
                f"none); check {say.targets} and {say.ignore}"
            )
        return inputs

    def _preference(self, model: str, Y: FloatArray) -> str | None:
        """Return the measure that judges a ranker's duels, or None for another model."""
        say, prefer, has_task = self._say, self._settings.prefer, self.task_column is not None
        if not has_task and model in ("auto", *_RANKERS) and self.kind != "numbers":
            prefer = prefer or ("macro_auc" if Y.shape[1] == 1 else "ranking_loss")
            check_measure(say.prefer, prefer, MEASURES)
            if Y.shape[1] == 1 and (prefer in _WITHIN_A_ROW or prefer not in MEASURES):
                raise ValueError(
                    f"{say.prefer} {prefer} compares the labels of a row, and there is only one; "
                    "use macro_auc, micro_f1 or hamming_loss"
                )
            return prefer
        if has_task and model not in ("auto", "ridge"):
            raise ValueError(
                f"{say.task} needs the multi-task model; leave out {say.model.format(model)}"
            )
        if has_task and Y.shape[1] > 1:
            raise ValueError(
                f"{say.task} takes one target that is a number or a yes/no; fit each target by "
                f"itself, or leave out {say.task} to make each target a task"
            )
        fix = say.model.format("margin")
        if prefer not in (None, "r2", "rmse"):
            raise ValueError(
                f"{say.prefer} {prefer} is for a ranker, but numeric targets and {say.task} get "
                "the multi-task model, which minimises squared error; leave it out, or, if the "
                f"numbers are classes, give {fix}"
            )
        if model == "auto" and not has_task and Y.shape[1] == 1:
            values = np.unique(Y[~np.isnan(Y)])
            if len(values) <= _FEW_CLASSES and not (values % 1).any():
                say.remark(f"the target is read as a number; if its values are classes, give {fix}")
        return None

    def _usable_rows(self, Y: FloatArray) -> IndexArray:
        usable, source = ~np.isnan(Y).all(axis=1), self.answers.source
        if not usable.all():
            self._say.remark(f"left out {counted(int((~usable).sum()), 'row')} without a target")
        if self.table.sample_weight is not None:
            usable &= self.table.sample_weight > 0
        if usable.sum() < _TEST_ONE_IN:
            raise ValueError(
                f"{source} has {counted(int(usable.sum()), 'row')} with a target, too few to "
                f"both train and test; give at least {_TEST_ONE_IN}"
            )
        if not (np.fmax.reduce(Y[usable]) > np.fmin.reduce(Y[usable])).any():
            raise ValueError(
                f"{source}: the targets are the same in every row that has them, so there is "
                "nothing to learn. A blank cell means unknown; write 0 or no where it means no"
            )
        return np.flatnonzero(usable)

    def _split(self, rows: IndexArray, Y: FloatArray, rng: np.random.Generator) -> None:
        """Set the test rows aside, evenly over the tasks or classes."""
        strata = np.zeros(len(Y))
        if self.task_column is not None:
            task = self.table.names.index(self.task_column)
            encode_tasks(self.table.take(rows), task)  # raises for a row without a task
            strata = self.table.column(task)
        elif self.kind != "numbers" and len(self.targets.names) == 1:
            strata = Y @ np.arange(1, Y.shape[1] + 1)
        split = hold_out(len(rows), len(rows) // _TEST_ONE_IN, rng, strata[rows], centred=True)
        self.rows, self.train, self.test = rows, rows[split[0]], rows[split[1]]

    def _named_estimator(self, model: str) -> Any:
        # Not at the top, where loading any saved model would wait for them all.
        from objadapt.adaptation import ObjectiveSearch
        from objadapt.boosting import AdaptBoost
        from objadapt.multilabel import LIMO, MarginRanker
        from objadapt.multitask import MultiTaskRidgeCV

        settings, seed = self._settings, self.seed
        n_jobs, verbose = settings.n_jobs, settings.verbose
        if model == "trees":
            return AdaptBoost("squared", n_jobs=n_jobs, verbose=verbose, random_state=seed)
        if self.prefer is None:
            return MultiTaskRidgeCV(n_jobs=n_jobs, verbose=verbose)
        ranker = LIMO() if model == "limo" else MarginRanker(n_jobs=n_jobs)
        if check_measure("prefer", self.prefer).needs_labels:
            ranker.set_params(threshold=self.prefer)
        return ObjectiveSearch(
            ranker.set_params(random_state=seed),
            self.prefer,
            n_duels=settings.n_duels,
            sampler=settings.sampler,
            cv=3 if len(self.train) < _FEW_ROWS else None,
            verbose=verbose,
            random_state=seed,
        )


def _spelt(table: Table, name: str | None, argument: str) -> str | None:
    return None if name is None else table.names[table.index(str(name), argument)]


def _find_id(table: Table, taken: set[int]) -> int | None:
    """Return a column that is called an id and differs in every row."""
    for j, name in enumerate(() if table.open_ended else table.names):
        if j not in taken and is_id_name(name):
            column = table.column(j)
            if not (column % 1).any() and len(np.unique(column)) == len(table):
                return j
    return None


def remark_on_blanks(features: Encoding, X: Any, say: Wording) -> None:
    """Say how many raw cells behind the encoded `X` are blank."""
    if n := features.count_blanks(X):
        say.remark(f"filled {counted(n, 'missing feature value')} with the training rows' means")


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "1,024 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
