"""MultiTaskBoost."""

import numbers
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from objadapt._data.containers import column_labels, in_memory, in_order
from objadapt._data.features import check_columns, read_features
from objadapt._data.splits import Split, cross_validation, default_splits, random_folds, read_splits
from objadapt._utils.parallel import Team
from objadapt._utils.progress import progress_bar
from objadapt._utils.state import storable
from objadapt._utils.validation import (
    FloatArray,
    IndexArray,
    Seed,
    all_or_nothing,
    as_generator,
    check_choice,
    check_count,
    check_memory,
    check_real,
    draw_seed,
    is_sparse,
)
from objadapt.boosting import AdaptBoost, check_losses, check_targets, check_weights
from objadapt.boosting.folded import FoldedTrees, styles_of_tree
from objadapt.boosting.trees.categories import MOST_LEVELS, Categories
from objadapt.domains import Box
from objadapt.losses import Loss
from objadapt.losses.traits import is_pointwise, traits
from objadapt.metrics.scoring import regression_score
from objadapt.multitask import _ids
from objadapt.multitask._boost.linear_features import LinearFeatures
from objadapt.multitask._boost.linear_part import LinearPart, linear_scores
from objadapt.multitask._cv import MultiTaskRidgeCV
from objadapt.multitask._inputs import check_one_id_a_row, read_task_column, split_ids

_FEW_ROUNDS = 30


@storable("MultiTaskBoost")
class MultiTaskBoost(RegressorMixin, BaseEstimator):
    """Trees that all tasks share, plus a coupled linear part for each: trees(x) + w_t·x + b_t.

    The linear part lies under the penalty Tr(W A Wᵀ). Its strength and the number of rounds are
    chosen from the data, so there is little to tune.

    Parameters
    ----------
    losses : str, PointwiseLoss or a list of them, default="squared"
        Such as "logistic", "poisson" or ``["squared", Quantile(0.9)]``.
    weights : array-like of shape (n_losses,), optional
        The losses' weights, by default 1 each.
    coupling : "auto", a coupling, or False, default="auto"
        As in `MultiTaskRidgeCV`. False leaves the linear part out.
    task_column : str or int, optional
        The column of X that holds each row's task.
    categorical_features : "auto", None or list, default="auto"
        As in `AdaptBoost`.
    max_depth : int or sequence of int, default=(3, 6)
        The held-out rows choose among these as the rounds go on.
    learning_rate : float, default=0.1
        The share of its Newton step that a tree takes.
    max_rounds : int, default=2000
        It stops earlier when the held-out loss no longer falls.
    cv : int, splitter or list of splits, optional
        The rows to hold out. None is three folds, even over the tasks, or a tenth of a long table.
    n_jobs : int, optional
        Threads, by default every core. The result does not depend on it.
    verbose : bool, default=False
        Show a progress bar.
    random_state : int, Generator, RandomState or None
        The source of the folds, and of the rows and columns that each tree sees.

    Attributes
    ----------
    tasks_ : ndarray or None
        The sorted task ids, if the rows have any.
    n_rounds_ : int
        The rounds that were kept.
    validation_curve_ : ndarray
        The held-out objective, before the first round and after every tenth.
    """

    adapt_modes = ("warm",)
    tasks_: Any
    _run: FoldedTrees | None
    _categories: Categories | None
    _task_position: int | None

    def __init__(
        self,
        losses: Any = "squared",
        weights: ArrayLike | None = None,
        *,
        coupling: Any = "auto",
        task_column: str | int | None = None,
        categorical_features: Any = "auto",
        max_depth: int | Sequence[int] = (3, 6),
        learning_rate: float = 0.1,
        max_rounds: int = 2000,
        cv: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.losses = losses
        self.weights = weights
        self.coupling = coupling
        self.task_column = task_column
        self.categorical_features = categorical_features
        self.max_depth = max_depth
        self.learning_rate = learning_rate
        self.max_rounds = max_rounds
        self.cv = cv
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        task: ArrayLike | None = None,
    ) -> Self:
        """Fit all tasks together.

        Parameters
        ----------
        X : array-like, frame or sparse matrix of shape (n, d)
            The features. They may be NaN or infinite.
        y : array-like of shape (n,) or (n, n_outputs)
            The targets. A table may have gaps, as NaN. Without ids, each column is a task.
        sample_weight : array-like of shape (n,), optional
            The rows' weights.
        task : array-like of shape (n,), optional
            Each row's task: any labels.
        """
        losses, weights = self._objective()
        depths = [check_count("max_depth", depth) for depth in np.ravel(self.max_depth).tolist()]
        rng = np.random.default_rng(draw_seed(as_generator(self.random_state)))
        X, ids = self._read(X, task, reset=True)
        self._target_names = column_labels(y)
        Y, weight, self._flat = check_targets(y, sample_weight, len(X), losses, "MultiTaskBoost")
        splits, self._kept, self._n_rows = self._splits(weight > 0, ids, rng), weight > 0, len(X)
        if not self._kept.all():
            X, Y, weight = X[self._kept], Y[:, self._kept], weight[self._kept]
            ids = None if ids is None else ids[self._kept]
        codes = self._learn_tasks(ids)
        categorical = list(self._categories.levels if self._categories else ())
        with Team(self.n_jobs, every_core=True) as team:
            grouped = categorical + [X.shape[1]] * self._splits_tasks
            styles = styles_of_tree(self._with_task(X, codes), weight, grouped, depths or [1], team)
            run, self._linear = FoldedTrees(styles, losses, weights, Y, splits, rng), None
            if self.coupling is not False:
                tasks = np.zeros(1) if self.tasks_ is None else self.tasks_
                self._linear = LinearFeatures.choose(X, categorical, Y, len(tasks))
                run.part = LinearPart(self._linear(X), codes, tasks, self.coupling)
            return self._boost(run, self.max_rounds, team)

    def adapt(self, weights: ArrayLike | None, n_rounds: int = _FEW_ROUNDS) -> Self:
        """Return a new model for other weights, which goes on from this one and leaves it as it is.

        Parameters
        ----------
        weights : array-like of shape (n_losses,)
            The new weights.
        n_rounds : int, default=30
            The most rounds to add.
        """
        run, child = self._training_state("adapt"), copy(self)
        child.weights = copy(weights)
        with Team(self.n_jobs, every_core=True) as team:
            return child._boost(run.fork(*child._objective()), n_rounds, team)

    def predict(self, X: Any, *, task: ArrayLike | None = None) -> FloatArray:
        """Predict on the scale of y: probabilities under the logistic loss, rates under Poisson's.

        Parameters
        ----------
        X, task
            As in `fit`. A task that was not seen gets the mean of the tasks.
        """
        check_is_fitted(self)
        X, ids = self._read(X, task, reset=False)
        codes = self._codes(ids)
        F = np.zeros((len(self._level), len(X))) + self._level
        if self._forest is not None:
            with Team(self.n_jobs, every_core=True) as team:
                F += self._forest.scores(self._with_task(X, codes), team)
        if self._linear is not None:
            F += linear_scores(self._coef, self._linear(X), codes)
        return self._as_y(F)

    def out_of_fold(self) -> FloatArray:
        """Return each training row's prediction by a fold that held it out, or NaN if none did."""
        run = self._training_state("out_of_fold")
        F = np.full((len(run.y), self._n_rows), np.nan)
        F[:, np.flatnonzero(self._kept)[run.rows]] = run.out_of_fold()
        return self._as_y(F)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        task: ArrayLike | None = None,
    ) -> float:
        """Return the mean R² of the targets. A frame's are matched by name, and NaN is left out.

        Parameters
        ----------
        X, y, sample_weight, task
            As in `fit`.
        """
        guess = self.predict(X, task=task)
        return regression_score(in_order("y", y, self._target_names), guess, sample_weight)

    def task_ids(self, X: Any) -> Any:
        """Return each row's id from `task_column`, if there is one. It needs no fit."""
        return None if self.task_column is None else read_task_column(X, self.task_column)[0]

    def weight_domain(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Box:
        """Return the ranges of the weights, as `AdaptBoost` does."""
        return AdaptBoost(self.losses).weight_domain(
            np.zeros((len(np.asarray(y)), 1)), y, sample_weight
        )

    def weight_trainer(
        self, X: Any, y: ArrayLike, sample_weight: Any = None, *, mode: str, task: Any = None
    ) -> Callable[[ArrayLike, Any], Self]:
        """Return ``train(weights, nearest)``; see `Adaptable`. "warm" calls `adapt`."""
        check_choice("mode", mode, ("warm", "refit"))
        template, styles = clone(self), list[Any]()

        def train(weights: ArrayLike, nearest: Any = None) -> Any:
            run = getattr(nearest, "_run", None)
            if mode == "warm" and run and any(run.styles is own for own in styles):
                return nearest.adapt(weights)
            model = clone(template).set_params(weights=weights).fit(X, y, sample_weight, task=task)
            styles.append(model._run.styles)
            return model

        return train

    def _objective(self) -> tuple[list[Loss], FloatArray]:
        losses = check_losses(self.losses)
        if others := [loss for loss in losses if not is_pointwise(loss)]:
            raise TypeError(
                f"{others[0]!r} compares entries, which folds would part; use AdaptBoost"
            )
        return losses, check_weights(self.weights, len(losses))

    def _read(self, X: Any, task: Any, *, reset: bool) -> tuple[FloatArray, Any]:
        X, stated = in_memory(X), self.categorical_features
        if is_frame := column_labels(X) is not None:
            check_columns(self, X, reset=reset)
        X, ids, at = split_ids(X, task, self.task_column if reset else self._task_position)
        if reset:
            if at is not None and np.ndim(stated) == 1:  # the positions count the task's column
                stated = [j for j in stated if j not in (at, self.task_column)]
                stated = [j if isinstance(j, str) else j - (j > at) for j in stated]
            self._task_position, self._categories = at, Categories.of(X, stated)
        if is_sparse(X):
            check_memory(
                "a dense X", 8 * X.shape[0] * X.shape[1], "use MultiTaskRidgeCV or AdaptBoost"
            )
        if self._categories is None:
            X = read_features(X, allow_nan=True, allow_inf=True)
        if not is_frame:
            width = np.shape(X)[1] + (self._task_position is not None)
            check_columns(self, np.empty((0, width)), reset=reset)
        X = X if self._categories is None else self._categories.encode(X)
        check_one_id_a_row(ids, X.shape[0])
        return X.toarray() if is_sparse(X) else X, ids

    def _splits(self, kept: Any, ids: Any, rng: np.random.Generator) -> list[Split]:
        n = int(kept.sum())
        if n < 2:
            raise ValueError("MultiTaskBoost holds rows out, so 1 sample is too few; give more")
        strata = None if ids is None else _ids.encode(ids[kept])[1]
        if self.cv is None:
            return default_splits(n, rng, strata)
        if isinstance(self.cv, numbers.Number):
            return cross_validation(
                random_folds(n, check_count("cv", self.cv, low=2, high=n), rng, strata), n
            )
        pairs = self.cv.split(kept, ids, ids) if hasattr(self.cv, "split") else self.cv
        place = np.cumsum(kept) - 1
        splits = [(place[a[kept[a]]], place[b[kept[b]]]) for a, b in read_splits(pairs, len(kept))]
        if not all(len(train) and len(test) for train, test in splits):
            raise ValueError("cv gave a split without rows to train on or to judge on")
        return splits

    def _learn_tasks(self, ids: Any) -> IndexArray | None:
        self.tasks_, self._splits_tasks = None, False
        if ids is not None:
            coupling = None if self.coupling is False else self.coupling
            named = MultiTaskRidgeCV(coupling=coupling)._named_tasks()
            self.tasks_ = _ids.encode(_ids.extended(_ids.encode(ids)[0], named))[0]
            self._splits_tasks = 1 < len(self.tasks_) <= MOST_LEVELS
            return _ids.locate(self.tasks_, ids)
        return None

    def _codes(self, ids: Any) -> IndexArray | None:
        """Return each row's position in ``tasks_``, or T for an unknown task."""
        if (ids is None) != (self.tasks_ is None):
            how = (
                "without task ids, so leave task out"
                if self.tasks_ is None
                else "with task ids, so pass task="
            )
            raise ValueError(f"the model was fitted {how}")
        if self.tasks_ is None:
            return None
        codes = _ids.locate(self.tasks_, ids, ordered=True)
        if (codes < 0).all():
            _ids.report_no_match(self.tasks_, ids)
        return np.where(codes < 0, len(self.tasks_), codes)

    def _with_task(self, X: FloatArray, codes: Any) -> FloatArray:
        """Let the trees bend a task's own curve, if a split can tell the tasks apart."""
        if not self._splits_tasks:
            return X
        return np.column_stack([X, np.where(codes < len(self.tasks_), codes, np.nan)])

    def _boost(self, run: FoldedTrees, most: int, team: Team) -> Self:
        rate = check_real("learning_rate", self.learning_rate, low=0, strict=True)
        with progress_bar(None, "boosting", self.verbose, unit="round") as bar:
            run.boost(rate, check_count("the number of rounds", most, low=0), team, bar)
        self._run, self._level, self._forest = run, run.level, run.forest()
        self.n_rounds_, self.validation_curve_ = run.n_rounds, np.array(run.curve)
        self._fitted_losses = [loss for loss, _ in run.objective.active]
        if run.part is not None:
            coef = np.tensordot(run.shares, run.part.coefs, 1)
            self._coef = np.concatenate([coef, coef.mean(axis=1, keepdims=True)], axis=1)
        return self

    def _as_y(self, F: FloatArray) -> FloatArray:
        for inverse in filter(None, (traits(loss).inverse_link for loss in self._fitted_losses)):
            F = inverse(F)
            break
        return F[0] if self._flat else np.ascontiguousarray(F.T)

    def _training_state(self, method: str) -> FoldedTrees:
        check_is_fitted(self)
        if self._run is None:
            raise ValueError(
                f"{method} needs the training data, which a saved model lacks; fit again"
            )
        return self._run

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | {"_run": None, "_kept": None} if "_run" in state else state

    def __copy__(self) -> Self:
        other = type(self).__new__(type(self))
        other.__dict__.update(vars(self))  # unlike a pickle, it can still adapt
        return other

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.target_tags.multi_output = True
        return tags
