"""Classification as multi-task regression: one task a class, a label, or a group of rows."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from objadapt._data.arrays import as_floats, check_sample_weight
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, all_or_nothing
from objadapt.losses import Logistic, PointwiseLoss
from objadapt.multitask import _ids
from objadapt.multitask._inputs import column_ids, computed, no_observations, read_targets
from objadapt.multitask._regressor import LossModel


def _is_logistic(model: "MultiTaskClassifier") -> bool:
    return isinstance(model.loss, Logistic) or model.loss == "logistic"


@storable("MultiTaskClassifier")
class MultiTaskClassifier(ClassifierMixin, LossModel):
    """Related classes, labels or binary tasks, learned together.

    The shape of y says what a task is:

    - one label a row: each class against the rest. The coupling relates the classes;
    - an n x T table of 0 and 1 (or -1 and 1): each column;
    - one of two labels a row, with task ids: each id.

    NaN means not observed. With the squared loss and no coupling it equals scikit-learn's
    `RidgeClassifier`.

    Parameters
    ----------
    alpha, coupling
        As in `MultiTaskRidge`. `Isotropic` moves all classes' squared-loss scores alike, so it
        cannot change a multiclass prediction.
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
        alpha: float = 1.0,
        *,
        loss: str | PointwiseLoss = "squared",
        coupling: Any = None,
        kernel: Any = None,
        solver: str = "auto",
        gamma: float | None = None,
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
        X, sample_weight, task
            As in `MultiTaskRidge.fit`.
        y : array-like of shape (n,) or (n, T)
            One label a row, or a table of 0 and 1.
        """
        loss, y = self._checked_loss(), computed(y)
        if y is None:
            raise ValueError("fit requires y to be passed, but the target y is None")
        has_ids = task is not None or self.task_column is not None
        self._is_table = _shape(y)[1:] > (1,) or (_is_one_label_table(y) and not has_ids)
        tasks: _ids.Ids | None
        if self._is_table:
            positive, self._answers = _read_table(y)
            classes, tasks = np.arange(positive.shape[1]), column_ids(y, positive.shape[1])
        else:
            classes, positive = _read_labels(y)
            _check_classes(classes, has_ids)
            self._answers, tasks = classes, None if has_ids else classes[1:]
            if not has_ids and (len(classes) > 2 or self.coupling is not None):
                tasks, positive = classes, _one_against_the_rest(positive, len(classes))
        targets = positive if isinstance(loss, Logistic) else 2 * positive - 1
        observed = self._read(X, targets, sample_weight, task, tasks)
        self.classes_ = classes
        return self._minimise(observed, loss)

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
        predicted, y = self.predict(X, task=task), computed(y)
        n = len(predicted)
        if self._is_table:
            truth = _read_table(read_targets(y, n, per_task=False).reshape(n, -1))[0]
            codes = (predicted == self._answers[1]).reshape(n, -1)
        else:
            classes, truth = _read_labels(y)
            _ids.check_same_kind("y", self.classes_, classes)
            truth, codes = truth[:, None], _ids.locate(classes, predicted)[:, None]
        if truth.shape != codes.shape:
            raise ValueError(f"y has shape {truth.shape}, but the predictions have {codes.shape}")
        weight, missing = check_sample_weight(computed(sample_weight), n), np.isnan(truth)
        share = np.where(missing.all(axis=1), 0.0, 1.0 if weight is None else weight)
        if not share.any():
            raise no_observations()
        return float(np.average(((truth == codes) | missing).all(axis=1), weights=share))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def _shape(y: Any) -> tuple[int, ...]:
    return tuple(y.shape) if hasattr(y, "shape") else np.asarray(y, object).shape


def _is_one_label_table(y: Any) -> bool:
    if _shape(y)[1:] != (1,):
        return False
    try:
        _read_table(y)
    except (TypeError, ValueError):
        return False
    return True


def _read_table(y: Any) -> tuple[FloatArray, NDArray[Any]]:
    """Return a table of labels as 0, 1 and NaN, and the values that stand for no and yes in it."""
    Y = as_floats("y", y, ndim=2, allow_nan=True)
    no = -1 if (Y == -1).any() else 0
    other = Y[(no != Y) & (Y != 1) & ~np.isnan(Y)]
    if other.size:
        raise ValueError(
            f"Unknown label type: a 2-D y must hold {no} and 1, or NaN, but has {other[0]:g}; for "
            "several classes pass a 1-D y"
        )
    dtype = y.dtype if isinstance(y, np.ndarray) and y.dtype.kind in "biuf" else np.int64
    return Y.clip(min=0), np.array([no, 1], dtype)


def _read_labels(y: Any) -> tuple[NDArray[Any], FloatArray]:
    """Return the sorted classes, and each row's position among them, or NaN if it has none."""
    labels = np.asarray(y, object) if isinstance(y, list | tuple) else np.asarray(y)
    if labels.shape[1:] == (1,):
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"y must hold one label for each row; got shape {labels.shape}")
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported in y; give integers or strings")
    if labels.dtype.kind == "O":
        known = ~np.array([_ids.is_missing(label) for label in labels], bool)
    else:
        known = labels == labels
    if labels.dtype.kind == "f" and np.isinf(labels).any():
        raise ValueError("y contains infinity; use NaN for a label that is not known")
    if not known.any():
        raise no_observations()
    classes, positions = _ids.encode(_ids.as_ids("y", labels[known]))
    if classes.dtype.kind == "f":
        raise ValueError(
            "Unknown label type: y is continuous; use MultiTaskRegressor, or give classes"
        )
    codes = np.full(len(labels), np.nan)
    codes[known] = positions
    return classes.astype(labels.dtype) if labels.dtype.kind in "iuf" else classes, codes


def _one_against_the_rest(codes: FloatArray, n_classes: int) -> FloatArray:
    return np.where(np.isnan(codes)[:, None], np.nan, codes[:, None] == np.arange(n_classes))


def _check_classes(classes: NDArray[Any], has_ids: bool) -> None:
    if len(classes) < 2:
        raise ValueError(
            f"y has only 1 class, {_ids.show(classes)}; a classifier needs two or more"
        )
    if has_ids and len(classes) > 2:
        raise ValueError(
            f"y has {len(classes)} classes, but tasks with ids must be binary: the coupling "
            "relates either tasks or classes. Fit one model for each class, or leave the ids out"
        )
