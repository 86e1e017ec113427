"""Regression under any pointwise loss."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from objadapt._utils.state import storable
from objadapt._utils.validation import check_choice, check_count, check_real
from objadapt.losses import PointwiseLoss
from objadapt.losses.by_name import as_loss
from objadapt.losses.traits import accepted_targets, shortcuts, traits
from objadapt.multitask import _auto
from objadapt.multitask._base import MultiTaskModel, MultiTaskRegression
from objadapt.multitask._couplings import as_coupling, scaling_of
from objadapt.multitask._inputs import Observed
from objadapt.multitask._penalties import Penalty
from objadapt.multitask._problem import Problem
from objadapt.multitask._solvers.other_losses import Method, OtherLoss

_ROUGH_TOL = 1e-5  # enough for a held-out loss


class LossModel(MultiTaskModel):
    """A model that minimises 2 Σ ω loss + alpha Tr(W A Wᵀ)."""

    _chooses_alpha = True

    def __init__(
        self,
        alpha: float | str = 1.0,
        *,
        loss: str | PointwiseLoss = "huber",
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
        self.alpha = alpha
        self.loss = loss
        self.coupling = coupling
        self.kernel = kernel
        self.solver = solver
        self.gamma = gamma
        self.kernel_params = kernel_params
        self.fit_intercept = fit_intercept
        self.task_weight = task_weight
        self.task_column = task_column
        self.unknown_task = unknown_task
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _checked_loss(self) -> PointwiseLoss:
        loss = as_loss(self.loss)
        if not isinstance(loss, PointwiseLoss):
            raise TypeError(
                f"loss must be a PointwiseLoss, which gives each target a loss of its own; "
                f"got {loss!r}"
            )
        check_choice("solver", self.solver, ["auto", "lbfgs", "gd"])
        if self.solver != "auto" and traits(loss).kink:
            raise ValueError(
                f'solver={self.solver!r} stalls at the kink of {loss!r}; use solver="auto"'
            )
        return loss

    def _solve(self, observed: Observed) -> Self:
        loss = self._checked_loss()
        tol, steps = check_real("tol", self.tol, low=0), list[int]()
        max_iter = None if self.max_iter is None else check_count("max_iter", self.max_iter)
        if (
            y := accepted_targets([loss], observed.data.y, observed.data.weight)
        ) is not observed.data.y:
            observed = replace(observed, data=replace(observed.data, y=y))
        data, coupling = observed.data, self._coupling_matrix()
        verbose = self.verbose and isinstance(coupling, Penalty)  # else the bar counts rounds
        method = Method(loss, self.solver, tol, max_iter, verbose, 0.0, steps)
        chosen = _auto.Penalties(self.alpha, self.coupling, self._intercept())
        if isinstance(self.alpha, str):
            chosen = self._choose(observed, method, chosen)
            self.alpha_, self.fit_intercept_ = chosen.alpha, chosen.intercept
            self.best_coupling_ = clone(chosen.coupling, safe=False)
            coupling = as_coupling(chosen.coupling)._penalty(self.tasks_)
        problem = self._loss_problem(
            observed.reduced if _is_ridge(method) else data, method, chosen
        )
        self._keep(problem.solve(coupling, float(chosen.alpha), verbose=self.verbose))
        self.n_iter_ = max(sum(steps), 1)
        return self

    def _choose(
        self, observed: Observed, method: Method, stated: _auto.Penalties
    ) -> _auto.Penalties:
        data: Any = observed.data
        is_free = self.coupling is None and self.task_weight is None
        if is_free and observed.layout.n_outputs is None and _auto.has_likelihood(data):
            return _auto.by_likelihood(data, method.loss, stated.intercept)
        rough = replace(method, tol=max(method.tol, _ROUGH_TOL), verbose=False, steps=[])
        solver = partial(self._loss_problem, method=rough, chosen=stated)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return stated._replace(
                alpha=_auto.by_folds(observed, method.loss, solver, self.coupling)
            )

    def _loss_problem(self, source: Any, method: Method, chosen: _auto.Penalties) -> Problem:
        options = scaling_of(chosen.coupling, chosen.intercept, source.n_features)
        if not _is_ridge(method):
            link = traits(method.loss).link
            offset = link(source.pooled_y()) if link and chosen.intercept == "coupled" else None
            system = partial(OtherLoss, method=replace(method, offset=offset or 0.0))
            options.update(system=system, offset=offset)
        return self._problem(source, chosen.intercept, **options)


def _is_ridge(method: Method) -> bool:
    return shortcuts(method.loss).quadratic and method.solver == "auto"


@storable("MultiTaskRegressor")
class MultiTaskRegressor(MultiTaskRegression, LossModel):
    """Robust or quantile regression of related tasks.

    Minimises 2 Σ ω loss + alpha Tr(W A Wᵀ) over the observed targets. With the squared loss ½r²,
    that is `MultiTaskRidge`.

    Parameters
    ----------
    alpha : float or "auto", default=1.0
        "auto" chooses it on four folds. For rows with task ids and no stated coupling, it also
        chooses how far the tasks and their intercepts are pulled together, by marginal likelihood.
    coupling
        As in `MultiTaskRidge`.
    loss : str or PointwiseLoss, default="huber"
        "huber", "absolute", "squared", "poisson", "gamma", an object such as ``Huber(delta=5)`` or
        ``Quantile(0.9)``, or a convex, differentiable loss of your own. Under "poisson" and "gamma"
        it predicts the logarithm of the mean.
    kernel : str or callable, optional
        None is a linear model.
    solver : {"auto", "lbfgs", "gd"}, default="auto"
        "auto" is Newton's method, L-BFGS for very many features, or an interior-point method for a
        loss with a kink. "gd" is the lecture's plain gradient iteration, and far slower.
    gamma, kernel_params
        As in `MultiTaskKernelRidge`.
    fit_intercept, task_weight, task_column, unknown_task, n_jobs
        As in `MultiTaskRidge`.
    tol : float, default=1e-10
        Stop at this relative size of the gradient, or of the objective's distance from its minimum.
    max_iter : int, optional
        The most steps. None is 200 for the Newton and interior-point methods, 20,000 for L-BFGS and
        100,000 for "gd". A solver that stops short warns, and keeps its result.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    coef_, intercept_, tasks_, coupling_, loss_curve_
        As in `MultiTaskRidge`. With a kernel, `dual_coef_` and `X_fit_` replace `coef_`.
    alpha_, best_coupling_, fit_intercept_
        With ``alpha="auto"``, the choice, as arguments that give the same model.
    n_iter_ : int
        The number of steps taken.
    """
