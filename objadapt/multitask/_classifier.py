"""Classification as multi-task regression: one task a class, a label, or a group of rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from objadapt._data.arrays import as_number_table, check_finite
from objadapt._data.containers import in_memory
from objadapt._data.labels import MISSING, as_codes, has_signs
from objadapt._data.missing import missing
from objadapt._data.targets import as_targets
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray
from objadapt.losses import Loss, PointwiseLoss
from objadapt.losses.traits import log_odds, traits
from objadapt.metrics.scoring import class_accuracy, label_accuracy
from objadapt.multitask import _ids
from objadapt.multitask._inputs import check_observed, column_ids
from objadapt.multitask._regressor import LossModel


def _is_logistic(model: "MultiTaskClassifier") -> bool:
    loss = model.loss
    return loss == "logistic" or (isinstance(loss, Loss) and traits(loss).link is log_odds)


@storable("MultiTaskClassifier")
class MultiTaskClassifier(ClassifierMixin, LossModel):
    """Related classes, labels or binary tasks, learned together.

    The shape of y says what a task is:

    - one label a row: each class against the rest. The coupling relates the classes;
    - an n x T table of 0 and 1 (or -1 and 1): each column;
    - one of two labels a row, with task ids: each id.

    NaN or a mask means not observed. With the squared loss and no coupling it equals scikit-learn's
    `RidgeClassifier`.

    Parameters
    ----------
    alpha, coupling
        As in `MultiTaskRegressor`, so `alpha` may be "auto". `Isotropic` moves all classes'
        squared-loss scores alike, so it cannot change a multiclass prediction.
    loss : {"squared", "logistic"} or PointwiseLoss, default="squared"
        Targets are 0 and 1 for the logistic loss, and -1 and 1 for any other. With the logistic
        loss, `alpha` is 1 / C of scikit-learn's `LogisticRegression`.
    kernel, solver, gamma, kernel_params, tol, max_iter, verbose
        As in `MultiTaskRegressor`.
    fit_intercept, task_weight, task_column, unknown_task, n_jobs
        As in `MultiTaskRidge`.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels; for a table, the numbers of its columns.
    coef_, intercept_, tasks_, coupling_, loss_curve_, n_iter_
        As in `MultiTaskRegressor`. Two classes without ids or a coupling make a single task.
    """

    def __init__(
        self,
        alpha: float | str = 1.0,
        *,
        loss: str | PointwiseLoss = "squared",
        coupling: Any = None,
        kernel: Any = None,
        solver: str = "auto",
        gamma: float | str | None = None,
        kernel_params: Mapping[str, Any] | None = None,
        fit_intercept: bool | str = True,
        task_weight: str | None = None,
        task_column: str | int | None = None,
        unknown_task: str = "mean",
        tol: float = 1e-10,
        max_iter: int | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            alpha,
            loss=loss,
            coupling=coupling,
            kernel=kernel,
            solver=solver,
            gamma=gamma,
            kernel_params=kernel_params,
            fit_intercept=fit_intercept,
            task_weight=task_weight,
            task_column=task_column,
            unknown_task=unknown_task,
            tol=tol,
            max_iter=max_iter,
            n_jobs=n_jobs,
            verbose=verbose,
        )

    def _prepare(self, X: Any, y: Any, sample_weight: Any, task: Any = None) -> tuple[Any, ...]:
        loss, y = self._checked_loss(), in_memory(y)
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        has_ids = task is not None or self.task_column is not None
        labels = as_targets("y", np.array(y, object) if isinstance(y, list | tuple) else y)
        table = _as_label_table(labels, has_ids)
        self._is_table = table is not None
        tasks: _ids.Ids | None
        if table is not None:
            positive = np.where(table[0] == MISSING, np.nan, table[0])
            dtype = y.dtype if isinstance(y, np.ndarray) and y.dtype.kind in "biuf" else int
            self._answers = np.array([table[1], 1], dtype)
            classes, tasks = np.arange(positive.shape[1]), column_ids(y, positive.shape[1])
        else:
            classes, positive = _read_classes(labels, has_ids)
            given = (y if np.ma.isMaskedArray(y) else labels).dtype  # a mask makes objects
            classes = classes.astype(given) if given.kind in "iuf" else classes
            self._answers, tasks = classes, None if has_ids else classes[1:]
            if not has_ids and (len(classes) > 2 or self.coupling is not None):
                each = positive[:, None] == np.arange(len(classes))  # one against the rest
                tasks, positive = classes, np.where(np.isnan(positive)[:, None], np.nan, each)
        targets = positive if traits(loss).labels else 2 * positive - 1
        observed = self._read(X, targets, sample_weight, task, tasks)
        self.classes_ = classes
        return (observed,)

    def decision_function(self, X: Any, *, task: ArrayLike | None = None) -> FloatArray:
        """Return the scores: one a row for a choice of two, else one for each class or label.

        Parameters
        ----------
        X, task
            As in `MultiTaskRidge.predict`.
        """
        scores = self._scores(X, task)
        if self._is_table or self._layout.n_outputs is None:
            return scores
        if task is not None:
            raise ValueError("the model was fitted without task ids, so leave task out")
        return (scores[:, 1] - scores[:, 0]) / 2 if scores.shape[1:] == (2,) else scores

    def predict(self, X: Any, *, task: ArrayLike | None = None) -> NDArray[Any]:
        """Return the class with the highest score, or for a table whether each score is above 0.

        Parameters
        ----------
        X, task
            As in `MultiTaskRidge.predict`.
        """
        scores = self.decision_function(X, task=task)
        yes_or_no = self._is_table or scores.ndim == 1
        return self._answers[(scores > 0).astype(np.intp) if yes_or_no else scores.argmax(axis=1)]

    @available_if(_is_logistic)
    def predict_proba(self, X: Any, *, task: ArrayLike | None = None) -> FloatArray:
        """Return the probability of each class, or of each label of a table. Logistic loss only.

        Parameters
        ----------
        X, task
            As in `MultiTaskRidge.predict`.
        """
        scores = self.decision_function(X, task=task)
        if self._is_table:
            return special.expit(scores)
        if scores.ndim == 1:
            return special.expit(np.column_stack([-scores, scores]))
        return special.softmax(special.log_expit(scores), axis=1)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        task: ArrayLike | None = None,
    ) -> float:
        """Return the share of rows whose observed labels are all predicted correctly.

        Parameters
        ----------
        X, y, sample_weight, task
            As in `fit`.
        """
        predicted = self.predict(X, task=task)
        if self._is_table:
            return label_accuracy(self._in_fitted_order(y), predicted, sample_weight)
        if isinstance(y, list | tuple) and predicted.dtype == object:
            y = np.array(y, object)  # NumPy would turn [1, "a"] into strings
        return class_accuracy(y, predicted, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _as_label_table(labels: NDArray[Any], has_ids: bool) -> tuple[NDArray[Any], int] | None:
    """Return a table's codes and the value that says no in it, or None if these are classes."""
    if labels.ndim < 2 or (has_ids and labels.shape[1] == 1):
        return None
    try:
        table = as_number_table("y", labels)
        return as_codes("y", table), -1 if has_signs(table) else 0
    except (TypeError, ValueError) as error:
        if labels.shape[1:] == (1,):
            return None
        raise type(error)(
            f"Unknown label type: a 2-D y must hold -1 and 1, or 0 and 1, and several classes need "
            f"a 1-D y. {error}"
        ) from None


def _read_classes(labels: NDArray[Any], has_ids: bool) -> tuple[NDArray[Any], FloatArray]:
    """Return the sorted classes, and each row's position among them, or NaN if it has none."""
    labels = labels[:, 0] if labels.ndim == 2 else labels
    if labels.ndim != 1:
        raise ValueError(f"y must hold one label for each row; got shape {labels.shape}")
    if labels.dtype.kind == "f":
        check_finite("y", labels, allow_nan=True)
    known, codes = ~missing(labels), np.full(len(labels), np.nan)
    check_observed(known)
    classes, codes[known] = _ids.encode(_ids.as_ids("y", labels[known]))  # they may be task ids
    if classes.dtype.kind == "f":
        raise ValueError(
            "Unknown label type: y is continuous; use MultiTaskRegressor, or give classes"
        )
    if len(classes) < 2:
        raise ValueError(
            f"y has only 1 class, {_ids.show(classes)}; a classifier needs two or more"
        )
    if has_ids and len(classes) > 2:
        raise ValueError(
            f"y has {len(classes)} classes, but tasks with ids must be binary: the coupling "
            "relates either tasks or classes. Fit one model for each class, or leave the ids out"
        )
    return classes, codes
