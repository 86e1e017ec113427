"""Least squares with alpha, the coupling and the intercept chosen by cross-validation."""

import numbers
from collections.abc import Mapping, Sequence
from functools import partial, reduce
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from objadapt._data.arrays import as_floats
from objadapt._data.containers import in_memory, is_dask
from objadapt._data.splits import cross_validation
from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray, all_or_nothing, check_count
from objadapt.multitask._base import MultiTaskRegression
from objadapt.multitask._couplings import Coupling, Isotropic, Mixture, as_coupling
from objadapt.multitask._data import Complete, Data
from objadapt.multitask._folds import Fold, FoldStats, complementary, fold_rows, row_fold, splits_of
from objadapt.multitask._ids import Ids
from objadapt.multitask._inputs import check_observed, read_rows
from objadapt.multitask._moments import Moments
from objadapt.multitask._problem import Problem
from objadapt.multitask._selection import (
    Scales,
    automatic_couplings,
    fold_errors,
    leave_one_out_errors,
)
from objadapt.multitask._solvers.choice import choose_form
from objadapt.multitask._solvers.leave_one_out import Intercept
from objadapt.multitask._stats import TaskStats, check_stats

_DEFAULT_FOLDS = 5
# Errors within this share of the least are equal, so the order of a sum cannot change the choice.
_TIE = 1e-9

# All of the data, and either its folds or the rows to leave out one at a time.
Validation = tuple[Data | Moments, list[Fold] | Data]


class _CrossValidated(MultiTaskRegression):
    """The search that both estimators run."""

    alphas: ArrayLike | None
    cv: Any

    @all_or_nothing
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        task: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Choose the settings, and fit them to all rows.

        Parameters
        ----------
        X, y, sample_weight, task
            As in `MultiTaskRidge.fit`.
        groups : array-like of shape (n,), optional
            For a splitter such as `GroupKFold`.
        """
        return self._solve(*self._prepare(X, y, sample_weight, task, groups))

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, task: Any = None, groups: Any = None
    ) -> Validation:
        self._check_options()
        if groups is not None and not hasattr(self.cv, "split"):
            raise ValueError("groups needs a splitter that uses them; set cv=GroupKFold(5)")
        if is_dask(X) and self.kernel is None:
            return self._from_dask(X, y, sample_weight, task, groups)
        X = in_memory(X)
        observed = self._read(X, y, sample_weight, task)
        data, form, k = observed.data, choose_form(observed.data), self._n_folds()
        if self.cv is None and self._can_leave_one_out(data) and form != "matrix-free":
            return observed.reduced, data
        n = data.X.shape[0]
        if k is None:
            splits = splits_of(self.cv, n, groups, lambda: read_rows(X, task, self.task_column)[1])
        elif form == "primal":
            return complementary([Moments.of(data.rows(rows)) for rows in fold_rows(observed, k)])
        else:
            splits = cross_validation(fold_rows(observed, k), n)
        if form != "primal":
            return data, [row_fold(data, *split) for split in splits]
        folds = [Fold(*(Moments.of(data.rows(rows)) for rows in split)) for split in splits]
        return Moments.of(data), folds

    def _check_options(self) -> None:
        super()._check_options()
        self._modes(), self._given_alphas(), self._n_folds()

    def _modes(self) -> list[Intercept]:
        mode = self._intercept("auto")
        return [True, "coupled"] if mode == "auto" else [mode]

    def _given_alphas(self) -> FloatArray | None:
        if self.alphas is None:
            return None
        alphas = np.unique(as_floats("alphas", self.alphas, ndim=(0, 1)))
        if not len(alphas) or alphas[0] < 0:
            raise ValueError(
                f"alphas must be one or more values of at least 0; got {self.alphas!r}"
            )
        return alphas

    def _n_folds(self) -> int | None:
        """Return the number of folds, or None if `cv` gives the splits."""
        if isinstance(self.cv, numbers.Number):
            return check_count("cv", self.cv, low=2)
        return _DEFAULT_FOLDS if self.cv is None else None

    def _given_couplings(self) -> list[Any] | None:
        """Return the couplings to choose from, or None for "auto"."""
        if isinstance(self.coupling, str) and self.coupling == "auto":
            return None
        is_list = isinstance(self.coupling, list | tuple) and any(
            isinstance(item, Coupling | str | None) or np.ndim(item) == 2 for item in self.coupling
        )
        return list(self.coupling) if is_list else [self.coupling]

    def _named_tasks(self) -> Ids:
        return Mixture(self._given_couplings() or [None], None)._named_tasks()

    def _can_leave_one_out(self, data: Data) -> bool:
        if not isinstance(data, Complete) or np.count_nonzero(data.weight) < 2:
            return False
        given = self._given_couplings()
        if given is None:
            return self.kernel is not None or data.n_tasks == 1
        return all(as_coupling(coupling)._is_fixed for coupling in given)

    def _from_dask(self, X: Any, y: Any, sample_weight: Any, task: Any, groups: Any) -> Validation:
        from objadapt.multitask._dask import Chunks

        chunks, named = Chunks(X, y, sample_weight, task, self.task_column), self._named_tasks()
        if (k := self._n_folds()) is not None:
            return complementary(
                self._moments(chunks.total(partial(FoldStats.of, k=k)).folds(named))
            )
        n = sum(chunks.sizes())
        splits = splits_of(self.cv, n, in_memory(groups), chunks.ids)
        whole, *parts = self._moments(chunks.totals(TaskStats._of, [np.arange(n), *chain(*splits)]))
        return whole, list(map(Fold, parts[::2], parts[1::2]))

    def _moments(self, parts: Sequence[TaskStats]) -> list[Moments]:
        """Begin a fit to `parts`, and return their statistics over one list of tasks."""
        total = reduce(TaskStats.__add__, parts)._with_tasks(self._named_tasks())
        check_observed(total.counts)
        self._begin(total._layout, total.tasks)
        return [part._on(total.tasks) for part in parts]

    def _solve(self, whole: Data | Moments, validation: list[Fold] | Data) -> Self:
        """Try every candidate on the folds, or by leaving out single rows, and fit the best."""
        tasks, scales = self.tasks_, Scales.of(whole, self.task_weight)
        given, modes = self._given_couplings(), self._modes()
        couplings = given or automatic_couplings(len(tasks), scales, learned=self.kernel is None)
        penalties = [as_coupling(coupling)._penalty(tasks) for coupling in couplings]
        alphas = self._given_alphas()
        self.alphas_ = (
            scales.alphas(penalties if given else penalties[:1]) if alphas is None else alphas
        )
        problems: dict[Intercept, Problem] = {}
        if isinstance(validation, Data):
            problems = {mode: self._problem(whole, mode) for mode in modes}
            errors = leave_one_out_errors(
                validation, whole, problems, penalties, self.alphas_, self.verbose
            )
        else:
            errors = fold_errors(
                self._usable(validation),
                self._problem,
                modes,
                penalties,
                self.alphas_,
                local=given is None,
                verbose=self.verbose,
            )
        if not np.isfinite(errors).any():
            raise ValueError("the validation errors overflow float64; scale X and y nearer to 1")

        first = np.argmax(errors <= np.nanmin(errors) * (1 + _TIE))
        m, c, a = map(int, np.unravel_index(first, errors.shape))
        labels = _labels(couplings, modes)
        self.cv_errors_ = dict(zip(labels, errors.reshape(len(labels), -1), strict=True))
        self.alpha_, self.fit_intercept_ = float(self.alphas_[a]), modes[m]
        self.best_coupling_ = clone(couplings[c], safe=False)
        self.best_label_, self.best_error_ = labels[m * len(couplings) + c], float(errors[m, c, a])
        problem = problems.get(modes[m]) or self._problem(whole, modes[m])
        return self._keep(problem.solve(penalties[c], self.alpha_, verbose=self.verbose))

    def _usable(self, folds: list[Fold]) -> list[Fold]:
        usable = [fold for fold in folds if all(part.task_weights.any() for part in fold)]
        if not usable:
            raise ValueError(
                "no fold of cv has observed targets both to train on and to test on; "
                "cross-validation needs more than 1 sample"
            )
        if self.task_weight == "mean":
            return [Fold(train, test.mean_weighted()) for train, test in usable]
        return usable


def _labels(couplings: list[Any], modes: list[Intercept]) -> list[str]:
    """Name each pair of an intercept and a coupling."""
    names: list[str] = []
    for coupling in couplings:
        if isinstance(coupling, Isotropic):
            name = f"Isotropic({coupling.strength:g})"
        elif isinstance(coupling, Coupling | str):
            name = type(as_coupling(coupling)).__name__
        else:
            name = "independent" if coupling is None else "matrix"
        names.append(f"{name} #{len(names) + 1}" if name in names else name)
    suffixes = [""] if len(modes) == 1 else [", free intercept", ", coupled intercept"]
    return [name + suffix for suffix in suffixes for name in names]


@storable("MultiTaskRidgeCV")
class MultiTaskRidgeCV(_CrossValidated):
    """`MultiTaskRidge` that chooses alpha, the coupling and the intercept by cross-validation.

    The rows are read once, and every candidate is fitted and tested on the folds' statistics.

    Parameters
    ----------
    alphas : array-like, optional
        The values to try. None takes two a decade, over a range that follows the scale of the data.
    coupling : "auto", a coupling, or a list of couplings
        "auto" tries independent tasks, five isotropic strengths and a learned coupling.
    cv : int, splitter or list of splits, optional
        None leaves one row out at a time if Y is complete, in memory, and no coupling is learned;
        otherwise it is 5. A count gives each task's rows to the folds in turn. A stratified
        splitter stratifies by task.
    fit_intercept : "auto", bool or "coupled", default="auto"
        "auto" tries True and "coupled".
    task_weight, task_column, unknown_task, n_jobs
        As in `MultiTaskRidge`.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    alpha_, best_coupling_, fit_intercept_
        The choice, as arguments for `MultiTaskRidge`.
    alphas_ : ndarray
        The values tried, in ascending order.
    cv_errors_ : dict of str to ndarray
        For each coupling and intercept, the validation mean squared error at each of `alphas_`.
        "auto" skips alphas far from a path's minimum, which get NaN.
    best_label_, best_error_
        The key of the chosen path, and its least error.
    coef_, intercept_, tasks_, coupling_, loss_curve_
        As in `MultiTaskRidge`.
    """

    def __init__(
        self,
        alphas: ArrayLike | None = None,
        *,
        coupling: Any = "auto",
        cv: Any = None,
        fit_intercept: bool | str = "auto",
        task_weight: str | None = None,
        task_column: str | int | None = None,
        unknown_task: str = "mean",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.alphas = alphas
        self.coupling = coupling
        self.cv = cv
        self.fit_intercept = fit_intercept
        self.task_weight = task_weight
        self.task_column = task_column
        self.unknown_task = unknown_task
        self.n_jobs = n_jobs
        self.verbose = verbose

    @all_or_nothing
    def fit_stats(self, folds: Sequence[TaskStats]) -> Self:
        """Cross-validate on the statistics of two or more folds, and fit to their sum.

        Parameters
        ----------
        folds : list of TaskStats
            They take the place of `cv`.
        """
        self._check_options()
        if not isinstance(folds, list | tuple) or len(folds) < 2:
            raise TypeError("folds must be a list of two or more TaskStats, one for each fold")
        parts = self._moments([check_stats(fold, self.task_column) for fold in folds])
        return self._solve(*complementary(parts))


@storable("MultiTaskKernelRidgeCV")
class MultiTaskKernelRidgeCV(_CrossValidated):
    """`MultiTaskKernelRidge` that chooses alpha and the coupling by cross-validation.

    For a complete Y, one eigendecomposition of the kernel gives every leave-one-out error.

    Parameters
    ----------
    alphas, cv
        As in `MultiTaskRidgeCV`.
    coupling : "auto", a coupling, or a list of couplings
        "auto" tries independent tasks and five isotropic strengths. A learned coupling takes folds
        and far longer, so it is tried only on request.
    kernel, gamma, kernel_params
        As in `MultiTaskKernelRidge`. They are not searched.
    fit_intercept : bool, "coupled" or "auto", default=False
        "auto" tries True and "coupled".
    task_weight, task_column, unknown_task, n_jobs, verbose
        As in `MultiTaskRidge`.

    Attributes
    ----------
    alpha_, best_coupling_, fit_intercept_, alphas_, cv_errors_, best_label_, best_error_
        As in `MultiTaskRidgeCV`.
    dual_coef_, X_fit_, intercept_, tasks_, coupling_
        As in `MultiTaskKernelRidge`.
    """

    _needs_kernel = True

    def __init__(
        self,
        alphas: ArrayLike | None = None,
        *,
        coupling: Any = "auto",
        cv: Any = None,
        kernel: Any = "rbf",
        gamma: float | None = None,
        fit_intercept: bool | str = False,
        kernel_params: Mapping[str, Any] | None = None,
        task_weight: str | None = None,
        task_column: str | int | None = None,
        unknown_task: str = "mean",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.alphas = alphas
        self.coupling = coupling
        self.cv = cv
        self.kernel = kernel
        self.gamma = gamma
        self.fit_intercept = fit_intercept
        self.kernel_params = kernel_params
        self.task_weight = task_weight
        self.task_column = task_column
        self.unknown_task = unknown_task
        self.n_jobs = n_jobs
        self.verbose = verbose
