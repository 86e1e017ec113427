"""Least squares with a given alpha: linear, and with a kernel."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from objadapt._data.arrays import as_floats
from objadapt._data.containers import is_dask
from objadapt._utils.state import storable
from objadapt._utils.validation import all_or_nothing, check_real
from objadapt.multitask._base import MultiTaskRegression
from objadapt.multitask._couplings import read_matrix, scaling_of
from objadapt.multitask._data import Complete, Data
from objadapt.multitask._moments import Moments
from objadapt.multitask._problem import Problem
from objadapt.multitask._solvers.choice import CoupledErrors
from objadapt.multitask._stats import TaskStats, check_stats


class _LeastSquares(MultiTaskRegression):
    """A model that prepares a whole `Problem`, so that each coupling reuses its factors."""

    def _prepare(self, X: Any, y: Any, sample_weight: Any, task: Any = None) -> tuple[Problem]:
        return (self._problem(self._read(X, y, sample_weight, task).data, self._intercept()),)

    def _solve(self, problem: Problem) -> Self:
        penalty, alpha = self._coupling_matrix(), float(self.alpha)
        return self._keep(problem.solve(penalty, alpha, verbose=self.verbose))


@storable("MultiTaskRidge")
class MultiTaskRidge(_LeastSquares):
    """Ridge regression of related tasks.

    Minimises Σ ω (prediction - y)² + alpha Tr(W A Wᵀ) over the observed targets, exactly. Without a
    coupling it equals scikit-learn's `Ridge`. Dask input is reduced on its cluster.

    Parameters
    ----------
    alpha : float, default=1.0
        The weight of the penalty.
    coupling : None, "learned", a coupling object or a T x T matrix
        The matrix A: `Isotropic`, `Graph`, `Clusters`, `Learned`, `Mixture`, or any positive
        semi-definite matrix. None is the identity. A DataFrame or a dict is aligned by task id.
    fit_intercept : bool or "coupled", default=True
        True gives each task a free intercept. "coupled" centres y on its pooled mean and penalises
        the intercepts like a feature, which suits tasks with few rows.
    intercept_alpha : float, optional
        Couples the intercepts under a penalty of their own, in place of `alpha`. They are then the
        tasks' levels at the mean of X, so an offset in X changes nothing. 0 leaves them free.
    feature_scales : array-like of shape (d,), optional
        The penalty is on ``coef_ / feature_scales``, as if X had been multiplied by them. A scale
        of 0 leaves the feature out.
    task_weight : None or "mean"
        "mean" divides ω by the task's total, so that every task counts alike.
    error_coupling : T x T matrix, optional
        A positive definite P that turns the first term into Tr(E P Eᵀ), for the errors E of a
        complete Y. The inverse of the noise covariance is the usual choice.
    task_column : str or int, optional
        The column of X that holds the task ids, and is no feature.
    unknown_task : {"mean", "error"}, default="mean"
        What an id that `fit` did not see gets: the mean of the tasks' predictions, or an error.
    n_jobs : int, optional
        Threads for the masked products of large problems. It does not change the result.
    verbose : bool, default=False
        Show a progress bar while a coupling is learned.

    Attributes
    ----------
    coef_ : ndarray of shape (T, d)
    intercept_ : ndarray of shape (T,)
    tasks_ : ndarray of shape (T,)
        The sorted ids, or the columns of Y in their order.
    coupling_ : ndarray of shape (T, T)
        The matrix A.
    loss_curve_ : ndarray
        With a learned coupling, the objective after each round.

    Examples
    --------
    >>> from objadapt import Isotropic
    >>> model = MultiTaskRidge(coupling=Isotropic(1.0), fit_intercept=False)
    >>> model.fit([[1.0], [1.0]], [1.0, 3.0], task=["a", "b"]).coef_
    array([[1.5],
           [2.5]])
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        coupling: Any = None,
        fit_intercept: bool | str = True,
        intercept_alpha: float | None = None,
        feature_scales: ArrayLike | None = None,
        task_weight: str | None = None,
        error_coupling: Any = None,
        task_column: str | int | None = None,
        unknown_task: str = "mean",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.coupling = coupling
        self.fit_intercept = fit_intercept
        self.intercept_alpha = intercept_alpha
        self.feature_scales = feature_scales
        self.task_weight = task_weight
        self.error_coupling = error_coupling
        self.task_column = task_column
        self.unknown_task = unknown_task
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit_stats(self, stats: TaskStats) -> Self:
        """Fit from the statistics of the rows, with the same result as `fit` on the rows.

        Parameters
        ----------
        stats : TaskStats
        """
        self._check_options()
        return self._solve(self._stats_problem(stats))

    @all_or_nothing
    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        task: ArrayLike | None = None,
    ) -> Self:
        """Add rows, which may bring new tasks. The result equals `fit` on all rows so far.

        Each call solves again; to add many chunks, sum their `TaskStats` and call `fit_stats`.

        Parameters
        ----------
        X, y, sample_weight, task
            As in `fit`.
        """
        stats = self._summarise(X, y, sample_weight, task)
        if not hasattr(self, "coef_"):
            return self.fit_stats(stats)
        if self._stats is None:
            raise ValueError(
                "partial_fit needs the earlier rows' statistics, which fit neither saves with "
                "the model nor forms for wide data; use partial_fit or fit_stats from the start"
            )
        return self.fit_stats(self._stats._plus(stats, type(self).__name__))

    def _summarise(self, X: Any, y: Any, sample_weight: Any, task: Any) -> TaskStats:
        self._check_options()
        self._intercept()  # before a long pass over the rows
        return TaskStats.from_arrays(
            X, y, task, sample_weight=sample_weight, task_column=self.task_column
        )

    def _prepare(self, X: Any, y: Any, sample_weight: Any, task: Any = None) -> tuple[Problem]:
        if is_dask(X):
            return (self._stats_problem(self._summarise(X, y, sample_weight, task)),)
        observed = self._read(X, y, sample_weight, task)
        source = observed.reduced
        self._stats, self._saves_stats = None, False
        if isinstance(source, Moments):
            self._stats = TaskStats(source, observed.tasks, observed.layout)
        return (self._ridge_problem(source if self.error_coupling is None else observed.data),)

    def _stats_problem(self, stats: TaskStats) -> Problem:
        complete = check_stats(stats, self.task_column)._with_tasks(self._named_tasks())
        self._begin(stats._layout, complete.tasks)
        self._stats, self._saves_stats = stats, True
        return self._ridge_problem(complete._moments)

    def _ridge_problem(self, source: Data | Moments) -> Problem:
        options = self._scaling(source.n_features)
        if self.error_coupling is not None:
            if not (
                isinstance(source, Complete) or (isinstance(source, Moments) and source.shared)
            ):
                raise ValueError(
                    "error_coupling mixes the errors of one row, so it needs every task at every "
                    "row; pass a Y without NaN, no task ids, and no tasks beyond its columns"
                )
            P = read_matrix("error_coupling", self.error_coupling, self.tasks_)
            if P.singular:
                raise ValueError("error_coupling is not positive definite; add to its diagonal")
            options["system"] = partial(CoupledErrors, P=P.dense())
        return self._problem(source, self._intercept(), **options)

    def _scaling(self, n_features: int) -> dict[str, Any]:
        """Return `feature_scales` and `intercept_alpha` as options of a `Problem`."""
        scales, ratio = scaling_of(self.coupling, self._intercept(), n_features).values()
        scales = scales if self.feature_scales is None else self.feature_scales
        if self.intercept_alpha is not None:
            if self._intercept() is False:
                raise ValueError("intercept_alpha needs an intercept, but fit_intercept is False")
            if (ratio := check_real("intercept_alpha", self.intercept_alpha, low=0)) > 0:
                ratio /= check_real(
                    "alpha, beside an intercept_alpha,", self.alpha, low=0, strict=True
                )
        if scales is not None:
            scales = as_floats("feature_scales", scales, ndim=1)
            if len(scales) != n_features or scales.min() < 0:
                raise ValueError(
                    f"feature_scales must hold a value of at least 0 for each of the {n_features} "
                    f"features; got {len(scales)}, from {scales.min(initial=np.inf):g} up"
                )
        return {"scales": scales, "intercept_ratio": ratio}

    def __getstate__(self) -> dict[str, Any]:
        # The statistics are d times the size of the model, and give away a small task's rows.
        state = dict(super().__getstate__())
        return state if state.get("_saves_stats", True) else state | {"_stats": None}


@storable("MultiTaskKernelRidge")
class MultiTaskKernelRidge(_LeastSquares):
    """Kernel ridge regression of related tasks.

    Minimises Σ ω (prediction - y)² + alpha Σ A[t, s] ⟨f_t, f_s⟩ over the observed targets. Without
    a coupling it equals scikit-learn's `KernelRidge`. It holds the n x n kernel matrix; for more
    rows, put `Nystroem` before `MultiTaskRidge`.

    Parameters
    ----------
    alpha, coupling
        As in `MultiTaskRidge`.
    kernel : str or callable, default="rbf"
        One of scikit-learn's pairwise kernels, or "precomputed".
    gamma : float or "scale", optional
        The kernel's scale. None is its own default, 1 / d for "rbf". "scale" is that default on
        standardised columns, for features in different units.
    fit_intercept : bool or "coupled", default=False
        As in `MultiTaskRidge`.
    kernel_params : dict, optional
        The kernel's other arguments, such as ``{"degree": 2}``.
    task_weight, task_column, unknown_task, n_jobs, verbose
        As in `MultiTaskRidge`.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (T, n)
        Task t predicts ``kernel(x, X_fit_) @ dual_coef_[t] + intercept_[t]``.
    X_fit_ : ndarray or sparse matrix of shape (n, d)
    intercept_, tasks_, coupling_, loss_curve_
        As in `MultiTaskRidge`.
    """

    _needs_kernel = True

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        coupling: Any = None,
        kernel: Any = "rbf",
        gamma: float | str | None = None,
        fit_intercept: bool | str = False,
        kernel_params: Mapping[str, Any] | None = None,
        task_weight: str | None = None,
        task_column: str | int | None = None,
        unknown_task: str = "mean",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.alpha = alpha
        self.coupling = coupling
        self.kernel = kernel
        self.gamma = gamma
        self.fit_intercept = fit_intercept
        self.kernel_params = kernel_params
        self.task_weight = task_weight
        self.task_column = task_column
        self.unknown_task = unknown_task
        self.n_jobs = n_jobs
        self.verbose = verbose
