"""From a table and a `TableModel`'s settings to each column's role, the estimator and the rows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from objadapt._data.splits import PLENTY, hold_out
from objadapt._utils.parallel import count_threads
from objadapt._utils.validation import FloatArray, IndexArray, as_generator, check_choice, draw_seed
from objadapt.datasets.encoding import Encoding
from objadapt.datasets.kinds import date_doubt, feature_kind, is_counter, plain_kind, why_unusable
from objadapt.datasets.loading import dense, feature_columns
from objadapt.datasets.options import stating
from objadapt.datasets.table import Table, warn
from objadapt.datasets.targets import find_columns
from objadapt.datasets.words import counted, is_id_name, listed, shown
from objadapt.metrics.by_name import MEASURES, check_measure
from objadapt.tabular.prepared import EachTarget
from objadapt.tabular.targets import encode_targets, encode_tasks

_RANKERS = ("margin", "limo")
_WITHIN_A_ROW = ("ranking_loss", "coverage", "average_precision", "one_error", "instance_auc")
_NUMERIC = (None, "r2", "rmse")
_MANY_UNRANKED = 0.2
_WIDE = 254  # matrix columns of one raw column, which is more than a tree can tell apart
_MOST_DENSE = 5e7  # cells, most of them the zeros of one-hot columns
_WIDE_ALPHAS = (0.3, 1.0, 3.0, 10.0, 30.0)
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
    chosen by name, `rows` are the usable rows, and `train` and `test` divide them. `X` and `Y` are
    all the rows, encoded. In a mix, `estimator` sees the first `n_plain` columns of `X`.
    """

    def __init__(
        self, settings: Any, table: Table, answers: Table, outputs: Sequence[int], say: Wording
    ) -> None:
        count_threads(settings.n_jobs)
        self.table, self.answers, self.settings, self._say = table, answers, settings, say
        self.id_column = _spelt(table, settings.id_column, "id_column")
        self.task_column = _spelt(table, settings.task_column, say.task)
        self.rows: IndexArray | None = None
        self.prefer: str | None = None  # what judges the duels, if weights are searched for
        model = settings.estimator
        if not hasattr(model, "fit"):
            check_choice("estimator", model, ("auto", *_RANKERS, "ridge", "trees"))
        self.mixes = isinstance(model, str) and model == "auto"
        self._encode_features(self._inputs(outputs, guess=isinstance(model, str)))
        if isinstance(model, str):
            remark_on_blanks(self.features, self.X, say)
            self.targets, self.kind = encode_targets(answers, outputs, model in _RANKERS)
        elif settings.prefer is not None:
            raise ValueError("prefer is for a model given by name; give an ObjectiveSearch instead")
        else:
            self.targets, self.kind = encode_targets(answers, outputs, is_classifier(model))
        self.Y = dense(answers.source, self.targets.apply(answers, outputs, targets=True))
        if isinstance(model, str):
            seed, rng = settings.random_state, as_generator(settings.random_state)
            self.seed = int(seed) if isinstance(seed, int | np.integer) else draw_seed(rng)
            self.prefer = self._preference(model, self.Y)
            self._split(self._usable_rows(self.Y), self.Y, rng)
            self.estimator = self._named_estimator(
                model, self.wide and self.n_plain == self.X.shape[1]
            )
            self.linear_element = self._named_estimator(model, self.wide, as_element=True)
        else:
            given = {"n_jobs", "random_state"} & model.get_params().keys()
            passed = {key: value for key in given if (value := getattr(settings, key)) is not None}
            self.estimator = clone(model).set_params(**passed)

    def with_weights(self, search: Any) -> Any:
        """Return the unfitted ranker, with the weights that a fitted search found."""
        return clone(search.estimator).set_params(weights=tuple(search.best_params_.values()))

    def trees_suffice(self, n_rows: int) -> bool:
        """Tell whether the trees' own linear part makes a linear element not worth its cost."""
        return self.task_column is not None and not self.wide and n_rows > PLENTY

    def _inputs(self, outputs: Sequence[int], guess: bool) -> dict[int, str | None]:
        """Return the feature columns, each with its kind unless that is plain."""
        table, answers, say, ignore = self.table, self.answers, self._say, self.settings.ignore
        roles = list(filter(None, (self.id_column, self.task_column)))
        taken = {j for part in (roles, ignore) for j in find_columns(table, part, say.ignore)}
        for j in outputs:
            name = answers.names[j]
            if guess and (reason := why_unusable(answers, j)) and not plain_kind(answers, j):
                cure = stating(name, "category")
                raise ValueError(
                    f"the target {shown(name)} is {reason}; check {say.targets}, or give {cure}"
                )
            if answers is table:
                taken.add(j)
            elif answers.named and (same := table.find(name)) is not None:
                taken.add(same)
                if not np.array_equal(table.column(same), answers.column(j), equal_nan=True):
                    say.warn(f"X's {shown(name)} is named like a target, and so is no feature")
        if guess and self.id_column is None and (found := _find_id(table, taken)) is not None:
            self.id_column = table.names[found]
            say.warn(f"{shown(self.id_column)} is taken as the id column, and is no feature")
            taken.add(found)
        if not guess and not self._takes_sparse():  # text would break what takes only an array
            inputs = feature_columns(table, taken)
            kinds = {j: plain_kind(table, j) for j in inputs}
        else:
            kinds = {j: feature_kind(table, j) for j in range(len(table.names)) if j not in taken}
        kinds = {j: kind for j, kind in kinds.items() if kind != "ignore"}
        for j in [j for j in kinds if guess and is_counter(table, j)]:
            if len(kinds) > 1:
                kinds.pop(j)
                cure = stating(table.names[j], "number")
                table.warn(j, f"is left out: it counts the rows; to use it, give {cure}")
        if not kinds:
            doubts = [
                text
                for j in range(len(table.names))
                if j not in taken and (text := date_doubt(table, j))
            ]
            raise ValueError(
                f"{table.source} has no column left to be a feature (an id is none); "
                + next(iter(doubts), f"check {say.targets} and {say.ignore}")
            )
        return kinds

    def _takes_sparse(self) -> bool:
        model = self.settings.estimator
        return hasattr(model, "__sklearn_tags__") and get_tags(model).input_tags.sparse

    def _encode_features(self, kinds: dict[int, str | None]) -> None:
        """Encode all the rows once. The columns that `load` would leave out come last."""
        table = self.table
        extras = [
            j
            for j, kind in kinds.items()
            if (kind or "").startswith(("date", "text"))
            or (kind != "number" and why_unusable(table, j))
        ]
        inputs = sorted(kinds, key=set(extras).__contains__)
        self.features = features = Encoding.infer(table, inputs, kinds)
        self.optional = [table.names[j] for j in extras]
        widths = np.array(list(map(features.width, features.names)))
        is_long = np.array([features.kind(name) == "text" for name in features.names]) | (
            widths > _WIDE
        )
        self.unscaled, self.wide = is_long.repeat(widths), bool(is_long.any())
        is_huge = len(table) * widths.sum() > _MOST_DENSE and widths.sum() > 3 * len(widths)
        if (self.wide or is_huge) and (
            isinstance(self.settings.estimator, str) or self._takes_sparse()
        ):
            features.sparse = True
        n_plain = int(widths[: len(inputs) - len(extras)].sum())
        self.n_plain = n_plain if self.mixes and n_plain else int(widths.sum())
        self.X = features.apply(table, inputs)

    def _preference(self, model: str, Y: FloatArray) -> str | None:
        """Return the measure that judges a ranker's duels, or None for another model."""
        say, prefer, has_task = self._say, self.settings.prefer, self.task_column is not None
        if has_task and model in _RANKERS:
            raise ValueError(
                f"{say.task} needs a multi-task model; leave out {say.model.format(model)}"
            )
        if (
            model in ("auto", *_RANKERS)
            and self.kind != "numbers"
            and not (has_task and prefer in _NUMERIC)
        ):
            prefer = prefer or _default_judge(Y)
            check_measure(say.prefer, prefer, MEASURES)
            if Y.shape[1] == 1 and (prefer in _WITHIN_A_ROW or prefer not in MEASURES):
                raise ValueError(
                    f"{say.prefer} {prefer} compares the labels of a row, and there is only one; "
                    "use macro_auc, micro_f1 or hamming_loss"
                )
            return None if has_task else prefer
        fix = say.model.format("margin")
        if prefer not in _NUMERIC:
            raise ValueError(
                f"{say.prefer} {prefer} is for a ranker, but this model minimises squared error; "
                f"leave it out, or, if the numbers are classes, give {fix}"
            )
        if model == "auto" and not has_task and Y.shape[1] == 1:
            values = np.unique(Y[~np.isnan(Y)])
            if len(values) <= _FEW_CLASSES and not (values % 1).any():
                cure = stating(self.targets.names[0], "category")
                say.remark(
                    f"the target is read as a number; if its values are classes, give {cure}"
                )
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
                f"{source}: the targets ({listed(self.targets.names)}) are the same in every row "
                "that has them, so there is nothing to learn. A blank cell means unknown; write 0 "
                "or no where it means no"
            )
        return np.flatnonzero(usable)

    def _split(self, rows: IndexArray, Y: FloatArray, rng: np.random.Generator) -> None:
        """Set the test rows aside, evenly over the tasks or classes."""
        strata = np.zeros(len(Y))
        if self.task_column is not None:
            task = self.table.names.index(self.task_column)
            encode_tasks(self.table.take(rows), task)  # raises for a row without a task
            strata = self.table.column(task)
        elif self.kind != "numbers" and len(self.targets.names) == 1 and not self.targets.expanders:
            strata = Y @ np.arange(1, Y.shape[1] + 1)
        split = hold_out(len(rows), len(rows) // _TEST_ONE_IN, rng, strata[rows], centred=True)
        self.rows, self.train, self.test = rows, rows[split[0]], rows[split[1]]

    def _named_estimator(self, model: str, wide: bool, as_element: bool = False) -> Any:
        # Not at the top, where loading any saved model would wait for them all.
        from objadapt.adaptation import ObjectiveSearch
        from objadapt.boosting import AdaptBoost
        from objadapt.multilabel import LIMO, MarginRanker
        from objadapt.multitask import Isotropic, MultiTaskBoost, MultiTaskRidgeCV

        settings, seed = self.settings, self.seed
        n_jobs, verbose = settings.n_jobs, settings.verbose
        has_ids = self.task_column is not None and not (as_element and wide)
        if model == "trees":
            trees = MultiTaskBoost if has_ids else AdaptBoost
            return trees("squared", n_jobs=n_jobs, verbose=verbose, random_state=seed)
        if self.prefer is None:
            ridge = MultiTaskRidgeCV(n_jobs=n_jobs, verbose=verbose)
            if wide:  # a whole path would take minutes, and these columns have a known scale
                coupling = Isotropic(0.99) if has_ids else None
                ridge.set_params(alphas=_WIDE_ALPHAS, coupling=coupling, cv=3, fit_intercept=True)
            return EachTarget(ridge) if has_ids and self.Y.shape[1] > 1 else ridge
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


def _default_judge(Y: FloatArray) -> str:
    """Ranking a row's labels says nothing of rows that have none, or all."""
    if Y.shape[1] == 1:
        return "macro_auc"
    unranked = ~((Y == 1).any(axis=1) & (Y == 0).any(axis=1))
    return (
        "micro_auc"
        if unranked[~np.isnan(Y).all(axis=1)].mean() > _MANY_UNRANKED
        else "ranking_loss"
    )


def _spelt(table: Table, name: str | None, argument: str) -> str | None:
    return None if name is None else table.names[table.index(str(name), argument)]


def _find_id(table: Table, taken: set[int]) -> int | None:
    """Return a column that is called an id and differs in every row."""
    for j, name in enumerate(() if table.open_ended else table.names):
        if j not in taken and j not in table.kinds and is_id_name(name):
            column = table.column(j)
            if not (column % 1).any() and len(np.unique(column)) == len(table):
                return j
    return None


def remark_on_blanks(features: Encoding, X: Any, say: Wording) -> None:
    """Say how many raw cells behind the encoded `X` are blank."""
    if n := features.count_blanks(X):
        say.remark(f"filled {counted(n, 'missing feature value')} with the training rows' means")
