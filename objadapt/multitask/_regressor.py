"""Regression under any pointwise loss."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

from objadapt._utils.state import storable
from objadapt._utils.validation import check_choice, check_count, check_real
from objadapt.losses import PointwiseLoss
from objadapt.losses.by_name import as_loss
from objadapt.losses.traits import accepted_targets, shortcuts, traits
from objadapt.multitask._base import MultiTaskModel, MultiTaskRegression
from objadapt.multitask._inputs import Observed
from objadapt.multitask._penalties import Penalty
from objadapt.multitask._solvers.other_losses import Method, OtherLoss


class LossModel(MultiTaskModel):
    """A model that minimises 2 Σ ω loss + alpha Tr(W A Wᵀ)."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        loss: str | PointwiseLoss = "huber",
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
        alpha, tol = float(self.alpha), check_real("tol", self.tol, low=0)
        max_iter = None if self.max_iter is None else check_count("max_iter", self.max_iter)
        data, coupling = observed.data, self._coupling_matrix()
        if (y := accepted_targets([loss], data.y, data.weight)) is not data.y:
            data = replace(data, y=y)
        if shortcuts(loss).quadratic and self.solver == "auto":
            problem, steps = self._problem(observed.reduced, self._intercept()), []
        else:
            verbose = self.verbose and isinstance(coupling, Penalty)  # else the bar counts rounds
            link, intercept = traits(loss).link, self._intercept()
            offset = link(data.pooled_y()) if link and intercept == "coupled" else None
            method = Method(loss, self.solver, tol, max_iter, verbose, offset or 0.0)
            system, steps = partial(OtherLoss, method=method), method.steps
            problem = self._problem(data, intercept, system=system, offset=offset)
        self._keep(problem.solve(coupling, alpha, verbose=self.verbose))
        self.n_iter_ = max(sum(steps), 1)
        return self


@storable("MultiTaskRegressor")
class MultiTaskRegressor(MultiTaskRegression, LossModel):
    """Robust or quantile regression of related tasks.

    Minimises 2 Σ ω loss + alpha Tr(W A Wᵀ) over the observed targets. With the squared loss ½r²,
    that is `MultiTaskRidge`.

    Parameters
    ----------
    alpha, coupling
        As in `MultiTaskRidge`.
    loss : str or PointwiseLoss, default="huber"
        "huber", "absolute", "squared", an object such as ``Huber(delta=5)`` or ``Quantile(0.9)``,
        or a convex, differentiable loss of your own.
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
    n_iter_ : int
        The number of steps taken.
    """
