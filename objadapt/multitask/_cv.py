"""Least squares with alpha, the coupling and the intercept chosen from the data."""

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
from objadapt.multitask._couplings import Coupling, Mixture, as_coupling
from objadapt.multitask._data import Complete, Data, Entries
from objadapt.multitask._folds import Fold, FoldStats, complementary, fold_rows, row_fold, splits_of
from objadapt.multitask._ids import Ids
from objadapt.multitask._inputs import Observed, check_observed, read_rows
from objadapt.multitask._moments import Moments
from objadapt.multitask._search import Candidates, PenaltySearch, Sample
from objadapt.multitask._solvers import mixed
from objadapt.multitask._solvers.choice import choose_form
from objadapt.multitask._solvers.leave_one_out import Intercept
from objadapt.multitask._spread import Spread, spread_of
from objadapt.multitask._stats import TaskStats, check_stats

_DEFAULT_FOLDS = 5


class _CrossValidated(MultiTaskRegression):
    """The search that both estimators run."""

    alphas: ArrayLike | None
    cv: Any
    _spread: Spread | None = None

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
    ) -> tuple[Sample]:
        self._check_options()
        if groups is not None and not hasattr(self.cv, "split"):
            raise ValueError("groups needs a splitter that uses them; set cv=GroupKFold(5)")
        if is_dask(X) and self.kernel is None:
            return (self._from_dask(X, y, sample_weight, task, groups),)
        X = in_memory(X)
        observed = self._read(X, y, sample_weight, task)
        data = observed.data
        folds = partial(
            self._folds, observed, groups, partial(read_rows, X, task, self.task_column)
        )
        if isinstance(data, Entries) and self._by_likelihood(data.counts, data.n_features):
            return (Sample("likelihood", data, data.counts, folds, data),)
        if self.cv is None and self._can_leave_one_out(data):
            return (Sample("leave-one-out", observed.reduced, data.counts, folds, data),)
        whole, made = folds()
        return (Sample("folds", whole, data.counts, lambda: (whole, made)),)

    def _folds(
        self, observed: Observed, groups: Any, read: Any
    ) -> tuple[Data | Moments, list[Fold]]:
        data, form, k = observed.data, choose_form(observed.data), self._n_folds()
        n = data.X.shape[0]
        if k is None:
            splits = splits_of(self.cv, n, groups, lambda: read()[1])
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

    def _by_likelihood(self, counts: Any, n_features: int) -> bool:
        stated = self.alphas, self.cv, self._given_couplings(), self.task_weight, self.kernel
        enough = bool(np.count_nonzero(counts) > 1 and counts.sum() > 2)
        return all(each is None for each in stated) and enough and mixed.fits(counts, n_features)

    def _can_leave_one_out(self, data: Data) -> bool:
        if not isinstance(data, Complete) or np.count_nonzero(data.weight) < 2:
            return False
        fixed = all(as_coupling(coupling)._is_fixed for coupling in self._given_couplings() or [])
        return fixed and choose_form(data) != "matrix-free"

    def _from_dask(self, X: Any, y: Any, sample_weight: Any, task: Any, groups: Any) -> Sample:
        from objadapt.multitask._dask import Chunks

        chunks, named = Chunks(X, y, sample_weight, task, self.task_column), self._named_tasks()
        if (k := self._n_folds()) is not None:
            stats = chunks.total(partial(FoldStats.of, k=k))
            whole, folds = complementary(self._moments(stats.folds(named)))
            counts = stats.counts_of(self.tasks_)[:, 1]
            likely = not whole.shared and self._by_likelihood(counts, whole.n_features)
            return Sample(
                "likelihood" if likely else "folds", whole, counts, lambda: (whole, folds)
            )
        n = sum(chunks.sizes())
        splits = splits_of(self.cv, n, in_memory(groups), chunks.ids)
        whole, *parts = self._moments(chunks.totals(TaskStats._of, [np.arange(n), *chain(*splits)]))
        return Sample.of_statistics(whole, list(map(Fold, parts[::2], parts[1::2])))

    def _moments(self, parts: Sequence[TaskStats]) -> list[Moments]:
        """Begin a fit to `parts`, and return their statistics over one list of tasks."""
        total = reduce(TaskStats.__add__, parts)._with_tasks(self._named_tasks())
        check_observed(total.counts)
        self._begin(total._layout, total.tasks)
        return [part._on(total.tasks) for part in parts]

    def _solve(self, sample: Sample) -> Self:
        candidates = Candidates(self._given_couplings(), self._given_alphas(), self._modes())
        search = PenaltySearch(sample, self.tasks_, self._problem, self.task_weight, self.verbose)
        choice = search.run(candidates)
        self.alphas_, self.cv_errors_ = choice.alphas, choice.errors
        self.alpha_, self.fit_intercept_ = choice.alpha, choice.intercept
        self.best_coupling_ = clone(choice.coupling, safe=False)
        self.best_label_, self.best_error_ = choice.label, choice.error
        if self.kernel is None:
            self._spread = spread_of(sample, choice, self.task_weight)
        return self._keep(choice.fit)


@storable("MultiTaskRidgeCV")
class MultiTaskRidgeCV(_CrossValidated):
    """`MultiTaskRidge` that chooses its penalties, the coupling and the intercept.

    By default, tasks with rows of their own get their penalties by marginal likelihood, as in a
    mixed model, and tasks that share their rows by leaving one row out. A learned coupling is tried
    where that fit shows room for one. With `alphas`, `coupling`, `cv` or `task_weight`, the
    candidates are cross-validated.

    Parameters
    ----------
    alphas : array-like, optional
        The values to try. None takes two a decade, over a range that follows the scale of the data.
    coupling : "auto", a coupling, or a list of couplings
        "auto" chooses among independent, isotropic and learned couplings.
    cv : int, splitter or list of splits, optional
        A count gives each task's rows to the folds in turn. A stratified splitter stratifies by
        task. Where None needs folds, there are 5.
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
    intercept_alpha_, feature_scales_
        Likewise, or None if the marginal likelihood did not choose. `best_coupling_` brings them
        along, so the three above are enough.
    alphas_ : ndarray
        The values tried, in ascending order.
    cv_errors_ : dict of str to ndarray
        For each coupling and intercept tried, the validation mean squared error at `alphas_`.
        "auto" skips alphas far from a path's minimum, which get NaN.
    best_label_, best_error_
        The key of the chosen path, and the chosen model's error.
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

    @property
    def intercept_alpha_(self) -> float | None:
        """The intercepts' penalty, if the marginal likelihood chose one."""
        ratio = getattr(self.best_coupling_, "intercept_ratio", None)
        return None if ratio is None else ratio * self.alpha_

    @property
    def feature_scales_(self) -> FloatArray | None:
        """The features' scales, if the marginal likelihood chose them."""
        return getattr(self.best_coupling_, "feature_scales", None)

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
        return self._solve(Sample.of_statistics(*complementary(parts)))

    def predict(self, X: Any, *, task: ArrayLike | None = None, return_std: bool = False) -> Any:
        """Predict the targets.

        Parameters
        ----------
        X, task
            As in `MultiTaskRidge.predict`.
        return_std : bool, default=False
            Also return the standard deviation of a new observation of average weight: the noise,
            and the doubt about its task's function.

        Returns
        -------
        prediction : ndarray of shape (n,) or (n, T)
        std : ndarray of the same shape
            Only with `return_std`.
        """
        features, codes = self._rows_to_score(X, task)
        predicted = self._scores_of(features, codes)
        if not return_std:
            return predicted
        if self._spread is None:
            raise ValueError(
                "return_std needs what objadapt 0.1.0 did not save; fit the model again"
            )
        return predicted, self._spread.std(features, codes, self._layout.n_outputs).reshape(
            predicted.shape
        )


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
        As in `MultiTaskKernelRidge`. They are not searched. A `gamma` of None becomes "scale"
        if the widest column's standard deviation is above 5 or below 0.2.
    fit_intercept : bool, "coupled" or "auto", default=True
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

    _needs_kernel = _scales_by_default = True

    def __init__(
        self,
        alphas: ArrayLike | None = None,
        *,
        coupling: Any = "auto",
        cv: Any = None,
        kernel: Any = "rbf",
        gamma: float | str | None = None,
        fit_intercept: bool | str = True,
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
