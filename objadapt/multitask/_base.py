"""What the estimators share: their common options, their fitted state, and prediction."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from objadapt._data.arrays import as_floats
from objadapt._data.containers import column_labels, in_memory, in_order
from objadapt._data.features import check_columns
from objadapt._data.grading import drowns_columns, warn_of_drowning
from objadapt._data.masked import MaskedProducts
from objadapt._data.targets import read_numbers
from objadapt._utils.parallel import count_threads
from objadapt._utils.validation import (
    FloatArray,
    IndexArray,
    all_or_nothing,
    check_choice,
    check_memory,
    check_real,
)
from objadapt.domains import Box
from objadapt.metrics.scoring import regression_score
from objadapt.multitask import _ids
from objadapt.multitask._couplings import Mixture, as_coupling
from objadapt.multitask._data import Data, divide
from objadapt.multitask._ids import Ids
from objadapt.multitask._inputs import (
    Layout,
    Observed,
    read_rows,
    read_task_column,
    read_training_data,
)
from objadapt.multitask._moments import Moments
from objadapt.multitask._penalties import Penalty, Unknown
from objadapt.multitask._problem import Fit, Problem

# Kernel values are computed for this many pairs of rows at a time.
_KERNEL_CHUNK = 1 << 22
_KERNELS_WITH_GAMMA = ("rbf", "laplacian", "poly", "polynomial", "sigmoid", "chi2")
_BY_DISTANCE = ("rbf", "laplacian")
# A spread this far from 1 makes the default gamma useless.
_UNLIKE_UNITS = 5.0
# A deviation whose square is below this share of all the functions' squares is rounding.
_SAME_AS_MEAN = 1e-22
# A precomputed kernel may be this far from symmetric, as one computed in float32 is.
_ASYMMETRY = 1e-5
# Up to this many tasks, A takes under a megabyte, and may be built just to be shown.
_SHOWN_TASKS = 300


def _has_mixture(model: Any) -> bool:
    return isinstance(model.coupling, Mixture)


def _trains_mixture(model: Any) -> bool:
    """Tell whether a search may go round `fit`: not if a user's subclass has its own."""
    return _has_mixture(model) and type(model).fit.__module__.startswith("objadapt.")


def cosines(coef: FloatArray, lowered: FloatArray) -> FloatArray:
    """Return the cosines of functions less their mean; ``coef @ lowered.T`` are their products."""
    products = (coef - coef.mean(axis=0)) @ (lowered - lowered.mean(axis=0)).T
    squares = products.diagonal()
    norms = np.sqrt(np.where(squares > _SAME_AS_MEAN * abs(np.vdot(coef, lowered)), squares, 0))
    result = divide((products + products.T) / 2, np.outer(norms, norms)).clip(-1, 1)
    np.fill_diagonal(result, 1)
    return result


class CoupledModel(BaseEstimator):
    """An estimator with a coupling. Its `fit` is ``self._solve(*self._prepare(...))``."""

    coupling: Any
    tasks_: Ids
    _penalty: Penalty
    _prepare: Callable[..., tuple[Any, ...]]  # all that does not depend on a Mixture's weights
    _solve: Callable[..., Any]  # the rest, which leaves its arguments as they are
    adapt_modes = ("refit",)

    @property
    def coupling_(self) -> FloatArray:
        """The T x T penalty matrix A, built on access. Alike tasks have negative entries."""
        check_is_fitted(self)
        return self._penalty.dense()

    def __dir__(self) -> list[str]:
        # scikit-learn's dir and notebook display read every attribute that is listed.
        hidden = {"coupling_"} if len(getattr(self, "tasks_", ())) > _SHOWN_TASKS else set()
        return [name for name in set(object.__dir__(self)) - hidden if hasattr(self, name)]

    @available_if(_has_mixture)
    def weight_domain(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Box:
        """Return where `ObjectiveSearch` looks for the weights of a `Mixture`: 1e-3 to 1e3 each."""
        return Box([(1e-3, 1e3)] * len(self.coupling._parts()), log=True)

    @available_if(_trains_mixture)
    def weight_trainer(
        self, X: Any, y: Any, sample_weight: Any = None, *, mode: str = "refit", **fit_params: Any
    ) -> Callable[[FloatArray, Any], Self]:
        """Prepare the data once, and return ``train(weights, nearest)``, as `Adaptable` asks.

        ``train`` gives what `fit` would with those weights in the `Mixture`.
        """
        check_choice("mode", mode, self.adapt_modes)
        unfitted, reader = clone(self), clone(self)
        prepared = reader._prepare(X, y, sample_weight, **fit_params)

        def train(weights: FloatArray, nearest: Any = None) -> Any:
            model = clone(unfitted).set_params(coupling__weights=weights)
            vars(model).update(vars(reader) | vars(model))
            return model._solve(*prepared)

        return train

    def _coupling_matrix(self) -> Penalty | Unknown:
        return as_coupling(self.coupling)._penalty(self.tasks_)


class MultiTaskModel(CoupledModel):
    """A linear or kernel function for each task.

    The options below have these values in the estimators that do not offer them.
    """

    alpha: Any
    fit_intercept: bool | str
    kernel: Any = None
    gamma: Any = None
    kernel_params: Mapping[str, Any] | None = None
    task_weight: str | None = None
    task_column: str | int | None = None
    unknown_task: str = "mean"
    n_jobs: int | None = None
    verbose: bool = False
    _needs_kernel = _chooses_alpha = _scales_by_default = False
    _kernel_scales: FloatArray | None = None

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
        X : array-like, frame, sparse matrix or Dask collection of shape (n, d)
            The features; use 0 where a task lacks one.
        y : array-like of shape (n, T) or (n,)
            One column a task, or one value a row if the rows have ids. NaN means not observed.
        sample_weight : array-like of shape (n,), optional
            Each row's ω.
        task : array-like of shape (n,), optional
            Each row's task: any labels.
        """
        return self._solve(*self._prepare(X, y, sample_weight, task))

    def _check_options(self) -> None:
        if self._chooses_alpha and isinstance(self.alpha, str):
            check_choice("alpha", self.alpha, ["auto"])
        elif hasattr(self, "alpha"):
            check_real("alpha", self.alpha, low=0)
        if (self.kernel is not None or self._needs_kernel) and not callable(self.kernel):
            check_choice("kernel", self.kernel, [*kernel_metrics(), "precomputed"])
        if self.gamma is not None and not (isinstance(self.gamma, str) and self.gamma == "scale"):
            check_real("gamma", self.gamma, low=0)
        if not isinstance(self.kernel_params, Mapping | None):
            raise TypeError(f"kernel_params must be a dict or None; got {self.kernel_params!r}")
        if self.kernel == "precomputed" and self.task_column is not None:
            raise ValueError("a precomputed kernel has no task_column; pass task= instead")
        check_choice("task_weight", self.task_weight, [None, "mean"])
        check_choice("unknown_task", self.unknown_task, ["mean", "error"])
        count_threads(self.n_jobs)

    def _intercept(self, *words: str) -> bool | str:
        """Return `fit_intercept` as a Python bool, "coupled", or one of `words`."""
        if isinstance(self.fit_intercept, bool | np.bool_):
            return bool(self.fit_intercept)
        if isinstance(self.fit_intercept, str) and self.fit_intercept in ("coupled", *words):
            return self.fit_intercept
        choices = ", ".join(map(repr, (True, False, "coupled", *words)))
        raise ValueError(f"fit_intercept must be one of {choices}; got {self.fit_intercept!r}")

    def _named_tasks(self) -> Ids:
        return as_coupling(self.coupling)._named_tasks()

    def _prepare(self, X: Any, y: Any, sample_weight: Any, task: Any = None) -> tuple[Any, ...]:
        return (self._read(X, y, sample_weight, task),)

    def _read(
        self, X: Any, y: Any, sample_weight: Any, task: Any, columns: Ids | None = None
    ) -> Observed:
        """Check the options and the data, forget the last fit, and apply the kernel.

        `columns` are ids for the columns of `y`, in place of its own.
        """
        self._check_options()
        observed = read_training_data(X, y, sample_weight, task, self.task_column)
        tasks = observed.tasks if columns is None else columns
        observed = replace(observed, tasks=tasks).with_tasks(self._named_tasks())
        self._begin(observed.layout, observed.tasks)
        data = replace(observed.data, n_jobs=self.n_jobs)
        if self.kernel is not None:
            data = replace(data, X=self._training_kernel(data.X), is_kernel=True)
        return replace(observed, data=data)

    def _begin(self, layout: Layout, tasks: Ids) -> None:
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        self._layout, self.n_features_in_, self.tasks_ = layout, layout.n_columns, tasks
        if layout.column_names is not None:
            self.feature_names_in_ = np.array(layout.column_names, object)

    def _problem(
        self, source: Data | Moments, fit_intercept: bool | str, **options: Any
    ) -> Problem:
        mean_penalty = 0.0 if self.kernel in (None, "linear") else 1.0
        return Problem(
            source, fit_intercept, self.task_weight, mean_penalty=mean_penalty, **options
        )

    def _keep(self, fit: Fit) -> Self:
        setattr(self, "coef_" if self.kernel is None else "dual_coef_", fit.solution.coef)
        self.intercept_, self._penalty = fit.solution.intercept, fit.penalty
        if fit.curve:
            self.loss_curve_ = np.array(fit.curve)
        return self

    def _training_kernel(self, X: Any) -> FloatArray:
        n = X.shape[0]
        cure = "use a linear model, MultiTaskBoost, or a sample of the rows"
        check_memory(f"a kernel model of {n:,} rows", 3 * 8.0 * n * n, cure)
        self.X_fit_, self._kernel_scales = X.copy(), self._column_scales(X)
        K = self._kernel_rows(self.X_fit_)
        if self.kernel == "linear" and drowns_columns(X, centre=False, penalty=1.0):
            warn_of_drowning()
        if self.kernel == "precomputed" and (
            K.shape[0] != K.shape[1] or np.abs(K - K.T).max() > _ASYMMETRY * np.abs(K).max()
        ):
            raise ValueError(f"a precomputed kernel X must be square and symmetric; got {K.shape}")
        return K

    def _column_scales(self, X: Any) -> FloatArray | None:
        """Return factors that give the columns one spread, if `gamma` asks for that."""
        stated = self.gamma is not None or self.kernel_params
        if self.gamma != "scale" and (
            stated or not self._scales_by_default or self.kernel not in _BY_DISTANCE
        ):
            return None
        mean = np.asarray(X.mean(axis=0)).ravel()
        spread = (
            np.sqrt((X.power(2).mean(axis=0) - mean**2).clip(min=0))
            if sparse.issparse(X)
            else X.std(axis=0)
        )
        spread = np.where(spread > 1e-12 * np.abs(mean), spread, 0)
        if self.gamma != "scale" and 1 / _UNLIKE_UNITS < spread.max() < _UNLIKE_UNITS:
            return None
        return divide(np.ones(1), spread)

    def _kernel_rows(self, X: Any) -> FloatArray:
        """Return the kernel between the rows of `X` and the training rows."""
        if self.kernel == "precomputed":
            return X.toarray() if sparse.issparse(X) else X
        options = dict(self.kernel_params or {})
        if self.gamma not in (None, "scale") and self.kernel in _KERNELS_WITH_GAMMA:
            options["gamma"] = self.gamma
        train = self.X_fit_
        if self.kernel in ("chi2", "additive_chi2", "laplacian") or callable(self.kernel):
            X, train = (M.toarray() if sparse.issparse(M) else M for M in (X, train))
        if self.kernel in _BY_DISTANCE and not sparse.issparse(train):
            origin = train.mean(axis=0)  # or |a|² − 2ab + |b|² would lose its digits
            X, train = np.asarray(X - origin), train - origin
        if self._kernel_scales is not None:
            X, train = (M @ sparse.diags(self._kernel_scales) for M in (X, train))
        K = pairwise_kernels(X, train, self.kernel, **options)
        return as_floats("the kernel of X", K)

    def task_similarity(self) -> FloatArray:
        """Return the cosines between the tasks' functions, after taking away their mean.

        Intercepts are left out. A task that equals the mean has a cosine of 0 with the others.

        Returns
        -------
        ndarray of shape (T, T)
            In the order of ``tasks_``.
        """
        check_is_fitted(self)
        if hasattr(self, "coef_"):
            return cosines(self.coef_, self.coef_)
        return cosines(self.dual_coef_, self.dual_coef_ @ self._kernel_rows(self.X_fit_))

    def task_ids(self, X: Any) -> Ids | None:
        """Return each row's id from `task_column`, if there is one. It needs no fit."""
        return None if self.task_column is None else read_task_column(X, self.task_column)[0]

    def _scores(self, X: Any, task: Any) -> FloatArray:
        """Return one value a row if the rows have ids, and otherwise one for each column of Y."""
        return self._scores_of(*self._rows_to_score(X, task))

    def _rows_to_score(self, X: Any, task: Any) -> tuple[Any, IndexArray | None]:
        """Return the features, and what `_task_codes` makes of the ids if there are any."""
        check_is_fitted(self)
        X, layout = in_memory(X), self._layout
        if is_frame := column_labels(X) is not None:  # first: the names say more of what is wrong
            check_columns(self, X, reset=False)
        features, ids, _ = read_rows(X, task, layout.task_column)
        if not is_frame:
            width = features.shape[1] + (layout.task_column is not None)
            check_columns(self, np.empty((0, width)), reset=False)
        if ids is None and layout.n_outputs is None:
            raise ValueError(
                "the model was fitted with task ids, so it needs each row's id: pass task=, or, "
                "inside a Pipeline or GridSearchCV, keep the ids in X and set task_column"
            )
        return features, None if ids is None else self._task_codes(ids)

    def _scores_of(self, features: Any, codes: IndexArray | None) -> FloatArray:
        if hasattr(self, "coef_"):
            scores = self._apply(self.coef_, features, codes)
        else:
            step, parts = max(_KERNEL_CHUNK // self.dual_coef_.shape[1], 1), []
            for first in range(0, features.shape[0], step):
                rows = slice(first, first + step)
                own = None if codes is None else codes[rows]
                parts.append(self._apply(self.dual_coef_, self._kernel_rows(features[rows]), own))
            scores = np.concatenate(parts)
        return scores[:, 0] if codes is None and self._layout.flat else scores

    def _task_codes(self, ids: Ids) -> IndexArray:
        """Return each row's position in ``tasks_``, or T for an unknown task."""
        check_choice("unknown_task", self.unknown_task, ["mean", "error"])
        codes = _ids.locate(self.tasks_, ids, ordered=self._layout.n_outputs is None)
        if self.unknown_task == "error" and (codes < 0).any():
            _ids.check_same_kind("task", self.tasks_, ids)
            raise ValueError(
                f"the task {_ids.show(_ids.encode(ids[codes < 0])[0])} was not seen in fit; "
                'name it in the coupling, or set unknown_task="mean"'
            )
        if (codes < 0).all():
            _ids.report_no_match(self.tasks_, ids)
        return np.where(codes < 0, len(self.tasks_), codes)

    def _in_fitted_order(self, y: Any) -> Any:
        """Return a frame of targets with its columns in the order that `fit` saw."""
        return in_order(
            "y", in_memory(y), self.tasks_[: self._layout.n_outputs or 0].tolist() or None
        )

    def _apply(self, coef: FloatArray, X: Any, codes: IndexArray | None) -> FloatArray:
        if codes is None:
            outputs = slice(self._layout.n_outputs)
            return X @ coef[outputs].T + self.intercept_[outputs]
        new = codes == len(coef)
        known = np.where(new, 0, codes)
        products = MaskedProducts(X, np.arange(len(codes) + 1), known, len(coef), self.n_jobs)
        scores = products.sample(coef) + self.intercept_[known]
        if new.any():
            mean = np.full(len(coef), 1 / len(coef)) @ coef
            scores[new] = X[new] @ mean + self.intercept_.mean()
        return scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        tags.target_tags.multi_output = True
        return tags


class MultiTaskRegression(RegressorMixin, MultiTaskModel):
    """A model whose scores are its predictions."""

    def predict(self, X: Any, *, task: ArrayLike | None = None) -> FloatArray:
        """Predict the targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            The features, and the ids if `task_column` is set.
        task : array-like of shape (n,), optional
            Each row's task. A model that was fitted with ids needs them.

        Returns
        -------
        ndarray of shape (n,) or (n, T)
            One value a row if the rows have ids, and otherwise shaped like the y of `fit`.
        """
        return self._scores(X, task)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        task: ArrayLike | None = None,
    ) -> float:
        """Return R² over the observed targets: pooled if rows have ids, else the columns' mean.

        A constant column is left out, unless all are. A frame's columns are matched by name.

        Parameters
        ----------
        X, y, sample_weight, task
            As in `fit`.
        """
        predicted = self.predict(X, task=task)
        Y = read_numbers(self._in_fitted_order(y), len(predicted))
        return regression_score(Y, predicted, sample_weight)
